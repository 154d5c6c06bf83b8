//! `harness run` and `harness research`.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use harness_agent::Agent;
use harness_base::{AgentMode, Error, Result};
use harness_config::{KEYS, Settings};
use harness_history::{Sessions, Traces};
use harness_loop::{Event, Status};
use harness_models::Model;
use harness_prompt::Task;
use harness_providers::configured_model;
use harness_schema::OutputSchema;

use super::answer_file::AnswerFile;
use super::{chat, steps};
use crate::arguments::{Chat, Run};
use crate::consent::Consent;
use crate::{interrupt, terminal};

#[derive(Debug, Clone, Copy)]
pub enum Job {
    Task,
    Research,
}

pub struct Printing {
    pub json: bool,
    pub traces: Option<Traces>,
    pub answer_file: Option<AnswerFile>,
}

pub async fn run(mut run: Run, job: Job) -> Result<Status> {
    // `--images` consumes every argument after it, including a task that comes last.
    let last = || {
        run.images
            .pop()
            .filter(|it| !it.exists())
            .and_then(|it| it.into_os_string().into_string().ok())
    };
    let typed = run.task.or_else(last);
    if run.chat {
        let text = typed.unwrap_or_default();
        let first = if matches!(job, Job::Research) { format!("/research {text}") } else { text };
        let flags = Chat { latest: run.latest, resume: run.session.map(Some), agent: run.agent };
        return chat::with_task(flags, first, &run.images).await;
    }
    match (job, run.until.as_deref().map(str::trim)) {
        (Job::Research, Some(_)) => {
            return Err(Error::usage("research changes nothing that --until could check")
                .with_hint("Use `harness run`."));
        }
        (Job::Research, _) if run.output_schema.is_some() => {
            return Err(Error::usage("research answers in prose, so it takes no --output-schema")
                .with_hint("Follow it with `harness run --continue --output-schema FILE`."));
        }
        (_, Some("")) => {
            return Err(Error::usage("--until has no command")
                .with_hint("Give one, such as --until 'test -s report.md'."));
        }
        _ => {}
    }
    let trace_dir = run.agent.trace_dir.take();
    let settings = Settings::load(run.agent.options())?;
    let schema = match job {
        Job::Task => output_schema(&settings, run.output_schema)?,
        Job::Research => None,
    };
    let output = run.output.or(settings.layers.get(&KEYS.output)?.map(|set| set.to_path()));
    let answer_file = output.map(|path| AnswerFile::prepare(&settings, &path)).transpose()?;
    let model = configured_model(&settings)?;
    let is_piped = typed.as_deref() == Some("-");
    if is_piped && run.stdin {
        return Err(Error::usage("stdin cannot be both the task and --stdin")
            .with_hint("Give the task as an argument."));
    } else if !is_piped && !run.stdin && has_input() {
        terminal::note("What is on stdin is not read. --stdin attaches it.");
    }
    let text = crate::commands::or_stdin(typed.unwrap_or_default())?;
    let is_literal = run.literal && !text.trim().is_empty();
    let task = if is_literal { text.into() } else { Task::compose(&settings, &text)? };
    let task = with_images(task, &settings, &run.images)?;
    let task =
        if run.stdin { task.with_text("stdin", &crate::commands::read_stdin()?) } else { task };
    let mut task = run.until.into_iter().fold(task, Task::until);
    task.output_schema = schema;
    let session =
        if run.latest { Some(Sessions::new(&settings).find(None)?.id) } else { run.session };
    let traces = trace_dir.map(|folder| Traces::new(&settings, &folder)).transpose()?;

    let printing = Printing { json: run.json, traces, answer_file };
    one_turn(&settings, session.as_deref(), (job, &*model, task), printing).await
}

/// Attaches the files of `--images`. With `--workspace-root`, which is ResearchHarness's flag, they are
/// also copied to where its users look for them.
pub fn with_images(task: Task, settings: &Settings, paths: &[PathBuf]) -> Result<Task> {
    match settings.options.creates_folder {
        true => task.with_copied_pictures(settings, paths),
        false => task.with_picture_files(settings, paths),
    }
}

/// Reads the schema that the flag names, or else the setting.
pub fn output_schema(settings: &Settings, flag: Option<PathBuf>) -> Result<Option<OutputSchema>> {
    let path = flag.or(settings.layers.get(&KEYS.output_schema)?.map(|set| set.to_path()));
    path.map(|path| OutputSchema::read(&path)).transpose()
}

/// Whether stdin has data to read. An empty pipe may be inherited from a parent that will never write.
fn has_input() -> bool {
    let stdin = std::io::stdin();
    !stdin.is_terminal() && rustix::io::ioctl_fionread(&stdin).is_ok_and(|bytes| bytes > 0)
}

/// Runs one turn, and prints it as steps and an answer, or as JSON events.
pub async fn one_turn(
    settings: &Settings,
    session: Option<&str>,
    (job, model, mut task): (Job, &dyn Model, Task),
    Printing { json, traces, answer_file }: Printing,
) -> Result<Status> {
    // The first event that could not be printed.
    let (cancel, unprinted) = (interrupt::on_signal()?, Arc::<OnceLock<Error>>::default());
    let mut agent = if json {
        let unprinted = Arc::clone(&unprinted);
        let print = move |event: &Event| {
            if let Err(error) = terminal::json(event) {
                unprinted.get_or_init(|| error.into());
            }
        };
        Agent::load_for(&mut task, settings, session, print).await?
    } else {
        Agent::load_for(&mut task, settings, session, steps::listener()).await?
    };
    // A run asks nothing otherwise, even in a terminal.
    if settings.mode == AgentMode::Ask {
        agent = agent.with_permissions(Consent { yes: false });
    }
    let result = match job {
        Job::Task => agent.run(model, task, &cancel).await,
        Job::Research => agent.research(model, task, &cancel).await,
    };
    let report = || {
        if !json && !result.answer.is_empty() {
            terminal::data(&result.answer)?;
        }
        traces.iter().try_for_each(|traces| traces.write_last_turn(&result.session).map(drop))?;
        unprinted.get().map_or(Ok(result.status), |error| Err(error.clone()))
    };
    let status = report();
    crate::commands::show_remarks(agent.close());
    match answer_file.filter(|_| result.status == Status::Done) {
        Some(file) => file.write(&result.answer).and(status),
        None => status,
    }
}
