//! `harness bench`.

use harness_base::{Result, pluralize, shell_word};
use harness_bench::{
    Actor, Bench, BenchOptions, Comparison, OutputFolder, Progress, Report, StopReason, Suite,
    Trial,
};
use harness_config::Settings;
use harness_history::Traces;
use harness_loop::Status;
use harness_prompt::load_catalog;
use harness_providers::configured_model;
use serde_json::json;

use super::scorecard;
use crate::arguments::{self, BenchCommand, Control, Format};
use crate::{interrupt, terminal};

pub async fn execute(mut flags: arguments::Bench) -> Result<Status> {
    let format = flags.format;
    if let Some(BenchCommand::Compare { a, b }) = flags.command {
        let comparison = Comparison::of(&Report::read(&a)?, &Report::read(&b)?);
        if format.json {
            terminal::json(&comparison)?
        } else {
            scorecard::comparison(&comparison)?
        }
        return Ok(Status::Done);
    }
    let trace_dir = flags.agent.trace_dir.take();
    let settings = Settings::load(flags.agent.options())?;
    let catalog = load_catalog(&settings).await?;
    let Some(wanted) = flags.suite else {
        return list(Suite::names(&settings, &catalog)?.into_iter().map(|it| (it, None)), format);
    };
    let listed = flags.task_list.as_deref().map(Suite::read_task_list).transpose()?;
    let only = (listed.is_some() || !flags.task.is_empty())
        .then(|| [flags.task, listed.unwrap_or_default()].concat());
    let suite = Suite::open(&wanted, only.as_deref(), &settings, &catalog)?;
    if flags.list {
        let tasks = suite.tasks.iter();
        return list(
            tasks.map(|it| (it.name.clone(), it.problem().map(ToString::to_string))),
            format,
        );
    }

    let runs = settings.home.bench_runs();
    let plan = BenchOptions {
        actor: match flags.control {
            Some(Control::Reference) => Actor::Reference,
            Some(Control::Untouched) => Actor::Untouched,
            None => Actor::Model(configured_model(&settings)?),
        },
        is_scripted: flags.scripted,
        repeats: flags.repeat,
        jobs: flags.jobs,
        max_total_cost: flags.max_total_cost,
        output: match flags.output {
            Some(folder) => OutputFolder::At(folder),
            None if flags.resume => OutputFolder::LatestIn(runs),
            None => OutputFolder::NewIn(runs),
        },
    };
    let traces = trace_dir.as_ref().map(|folder| Traces::new(&settings, folder)).transpose()?;
    let bench = Bench::open(settings.with_private_paths(trace_dir), &catalog, suite, plan)?;
    // Each trial starts its own MCP servers.
    drop(catalog);
    run(&bench, traces, format).await
}

async fn run(bench: &Bench, traces: Option<Traces>, format: Format) -> Result<Status> {
    bench.notices.iter().for_each(|notice| terminal::note(notice));
    let Progress { done, all } = bench.progress();
    if done > 0 {
        terminal::note(&format!("Going on: {done} of {} graded already.", pluralize(all, "trial")));
    }
    let (cancel, bar) = (interrupt::on_signal()?, terminal::progress_bar(done, all));
    let on_trial = |trial: &Trial| {
        bar.inc(1);
        let place = format!("[{}/{all}] ", bar.position());
        bar.suspend(|| {
            scorecard::trial(&place, trial);
            if let Some((traces, turn)) = traces.as_ref().zip(trial.turn.as_ref())
                && let Err(error) = traces.write_last_turn(&turn.session)
            {
                terminal::warning(&error.to_string());
            }
        });
    };
    let ended = bench.run(&cancel, &on_trial).await;
    bar.finish_and_clear();
    let (report, halt) = ended?;
    if format.json {
        terminal::json(&report)?
    } else {
        scorecard::report(&report)?
    }

    match halt {
        Some(StopReason::Budget(spent)) => terminal::warning(&format!(
            "stopped at the budget, having spent ${spent:.4}\nRaise --max-total-cost to go on."
        )),
        Some(StopReason::UnknownCost) => terminal::warning(
            "stopped, as the model's cost is not known\nGive it a `price` in config.toml, or leave out --max-total-cost.",
        ),
        Some(StopReason::Cancelled) | None => {}
    }
    let folder = shell_word(&bench.folder().to_string_lossy());
    terminal::note(&match report.score.errors + report.score.not_run {
        0 => format!("The report and each trial's files are in {folder}"),
        _ => format!("To run what is not graded, repeat the command with --output {folder}"),
    });
    Ok(match halt {
        Some(StopReason::Cancelled) => Status::Cancelled,
        _ if report.score.errors > 0 => Status::Failed,
        Some(_) => Status::Limit,
        None => Status::Done,
    })
}

/// Prints the names, each with the reason why it cannot run, if there is one.
fn list(named: impl Iterator<Item = (String, Option<String>)>, format: Format) -> Result<Status> {
    if format.json {
        let rows = named.map(|(name, problem)| json!({"name": name, "problem": problem}));
        terminal::json(&rows.collect::<Vec<_>>())?;
    } else {
        let short = |problem: Option<String>| terminal::excerpt(&problem.unwrap_or_default(), 300);
        terminal::table(named.map(|(name, problem)| [name, short(problem)]))?;
    }
    Ok(Status::Done)
}
