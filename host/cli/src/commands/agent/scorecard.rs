//! Trials, reports and comparisons, for a person to read.

use std::collections::BTreeMap;
use std::io;

use anstyle::Style;
use harness_bench::{Comparison, Performer, Report, Score, TaskScore, Trial, Verdict};
use harness_display::duration;
use harness_loop::Status;

use crate::terminal::{self, BAD, DIM, GOOD, WARNING, excerpt, pluralize};

const UNKNOWN: &str = "-";
const NAME_CHARS: usize = 60;

/// Prints one line for a trial that has just ended.
pub fn trial(place: &str, trial: &Trial) {
    let mark = match trial.verdict {
        Verdict::Passed => (GOOD, "✓ "),
        Verdict::Failed => (BAD, "✗ "),
        Verdict::Error => (WARNING, "! "),
    };
    let repeat = if trial.repeat > 1 { format!(" #{}", trial.repeat) } else { String::new() };
    let name = excerpt(&trial.task, NAME_CHARS) + &repeat;
    let reason = trial.reason.as_ref().map(|it| format!("  {}", excerpt(it, 200)));
    terminal::say(&[(DIM, place), mark, (Style::new(), &name), (DIM, &reason.unwrap_or_default())]);
}

pub fn report(Report { setup, score, tasks }: &Report) -> io::Result<()> {
    let heading = ["task", "passed", "steps", "tokens", "cost", "time", ""].map(str::to_owned);
    let rows = tasks.iter().map(|task| row(&task.name, &task.score));
    terminal::table([heading].into_iter().chain(rows).chain([row("all", score)]))?;
    terminal::data("")?;

    let rate = score.pass_rate.zip(score.interval).map(|(rate, interval)| {
        let ([low, high], tasks) = (interval.map(percent), score.tasks_graded as u64);
        format!("{} (95% interval {low} to {high}, {})", percent(rate), pluralize(tasks, "task"))
    });
    let rate = rate.unwrap_or_else(|| "none, as nothing was graded".to_owned());
    let mut facts = vec![
        ("suite", setup.suite.clone()),
        (
            "pass rate",
            [Some(&*rate), label(setup.performer)]
                .into_iter()
                .flatten()
                .collect::<Vec<_>>()
                .join("  "),
        ),
    ];
    let is_partial = |trial: &Trial| trial.reward.is_some_and(|it| it != 0.0 && it != 1.0);
    if tasks.iter().flat_map(|it| &it.trials).any(is_partial) {
        facts.extend(score.mean_reward.map(|it| ("mean reward", format!("{it:.3}"))));
    }
    // The agent's work may be what broke the grading.
    let was_worked_on = |it: &&Trial| {
        !it.is_graded()
            && it.turn.as_ref().is_some_and(|it| it.status != Status::Failed && it.steps > 0)
    };
    let doubtful = tasks.iter().flat_map(|it| &it.trials).filter(was_worked_on).count();
    if doubtful > 0 {
        let (trials, passed, all) =
            (pluralize(doubtful as u64, "trial"), score.passed, score.graded() + doubtful);
        facts.push((
            "at worst",
            format!("{passed} of {all} passed, if the agent broke the grading of {trials}"),
        ));
    }
    facts.extend(setup.model.clone().map(|model| ("model", model)));
    let others = score.models.iter().filter(|it| Some(*it) != setup.model.as_ref());
    facts.extend(others.map(|model| ("also answered", model.clone())));
    facts.extend([("harness", setup.harness.clone()), ("prompt", setup.prompt_sha256.clone())]);
    let packages = setup.packages.iter();
    facts.extend(
        packages.map(|it| ("package", format!("{} {} {}", it.name, it.version, it.sha256))),
    );
    terminal::table(facts.into_iter().map(|(name, value)| [name.to_owned(), value]))?;

    let errors =
        |trial: &Trial| trial.reason.iter().filter(|_| !trial.is_graded()).cloned().collect();
    remarks("Not counted, as the set-up failed:", tasks, errors)?;
    remarks("Notes:", tasks, |trial| trial.notes.clone())
}

pub fn comparison(it: &Comparison) -> io::Result<()> {
    let pair = |name: &str, values: [Option<f64>; 2], show: fn(f64) -> String| {
        let [a, b] = values.map(|value| value.map_or(UNKNOWN.to_owned(), show));
        [name.to_owned(), a, b]
    };
    let differences = it.differences.iter().map(|it| {
        let [a, b] = [&it.a, &it.b].map(|value| excerpt(value.as_deref().unwrap_or(UNKNOWN), 40));
        [it.what.clone(), a, b]
    });
    let figures = [
        pair("pass rate", it.pass_rate, percent),
        pair("steps a trial", it.steps, |steps| format!("{steps:.1}")),
        pair("tokens a trial", it.tokens, |tokens| format!("{tokens:.0}")),
        pair("cost a trial", it.cost, dollars),
        pair("time a trial", it.seconds, time),
    ];
    let changes = it.changes.iter().map(|change| {
        pair(
            &format!("  {}", excerpt(&change.task, NAME_CHARS)),
            change.pass_rate.map(Some),
            percent,
        )
    });
    let [pass_rate, rest @ ..] = figures;
    let rows = [["", "A", "B"].map(str::to_owned)].into_iter().chain(differences);
    terminal::table(rows.chain([pass_rate]).chain(changes).chain(rest))?;

    let better = it.changes.iter().filter(|it| it.pass_rate[1] > it.pass_rate[0]).count();
    terminal::data(&format!(
        "\nOf {} graded in both, B did better on {better} and worse on {}: p = {:.3} by the sign test{}.",
        pluralize(it.paired as u64, "task"),
        it.changes.len() - better,
        it.p_value,
        if it.p_value < 0.05 { "" } else { ", which may well be chance" }
    ))?;
    if !it.left_out.is_empty() {
        terminal::data(&format!(
            "Left out, as changed or not graded in both: {}",
            some_of(&it.left_out)
        ))?;
    }
    let labels = ["A", "B"].into_iter().zip(it.performers.map(label));
    labels
        .filter_map(|(side, label)| Some(format!("{side} is {}", label?)))
        .try_for_each(|it| terminal::data(&it))
}

fn row(name: &str, score: &Score) -> [String; 7] {
    let missing = [(score.errors, "with a failed set-up"), (score.not_run, "not run")];
    let missing = missing.iter().filter(|(count, _)| *count > 0);
    [
        excerpt(name, NAME_CHARS),
        format!("{}/{}", score.passed, score.graded()),
        score.steps.to_string(),
        (score.input_tokens + score.output_tokens).to_string(),
        score.cost.map_or(UNKNOWN.to_owned(), dollars),
        time(score.seconds),
        missing.map(|(count, what)| format!("{count} {what}")).collect::<Vec<_>>().join(", "),
    ]
}

/// Prints each distinct remark once, after the names of the tasks that it applies to.
fn remarks(heading: &str, tasks: &[TaskScore], of: fn(&Trial) -> Vec<String>) -> io::Result<()> {
    let mut about = BTreeMap::<_, Vec<_>>::new();
    for task in tasks {
        for text in task.trials.iter().flat_map(of) {
            let names = about.entry(text).or_default();
            names.extend(Some(task.name.clone()).filter(|it| names.last() != Some(it)));
        }
    }
    if !about.is_empty() {
        terminal::data(&format!("\n{heading}"))?;
    }
    about.iter().try_for_each(|(text, names)| {
        let text = terminal::escape_controls(text).replace('\n', "\n    ");
        terminal::data(&format!("  {}: {text}", some_of(names)))
    })
}

fn some_of(names: &[String]) -> String {
    let shown: Vec<_> = names.iter().take(5).map(|it| excerpt(it, NAME_CHARS)).collect();
    match names.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

fn label(performer: Performer) -> Option<&'static str> {
    Some(match performer {
        Performer::Model => return None,
        Performer::Scripted => "SCRIPTED: no model earned this",
        Performer::Reference => "CONTROL: the reference solutions, with no model",
        Performer::Untouched => "CONTROL: the tasks untouched, with no model",
    })
}

fn percent(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}

fn dollars(cost: f64) -> String {
    format!("${cost:.4}")
}

fn time(seconds: f64) -> String {
    duration((seconds * 1000.0) as u64)
}
