//! `harness run` and `harness research`.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use harness::model::Model;
use harness::{Agent, CancellationToken, Error, Event, Result, Sessions, Settings, Status, Task};

use super::chat;
use crate::arguments::Run;
use crate::{interrupt, steps, terminal};

#[derive(Debug, Clone, Copy)]
pub enum Job {
    Task,
    Research,
}

/// An agent whose turns are printed, as steps and an answer or as events.
pub struct Runner {
    pub agent: Agent,
    traces: Option<Traces>,
    /// With `--json`, the first event that could not be printed.
    unprinted: Option<Arc<OnceLock<Error>>>,
    /// For the first turn, since a signal may come while the agent is opened.
    cancel: Option<CancellationToken>,
}

/// Where `--trace-dir` points.
#[derive(Clone)]
pub struct Traces {
    sessions: Sessions,
    folder: PathBuf,
}

pub async fn run(mut run: Run, job: Job) -> Result<Status> {
    // `--images` takes every word after it, and so a task that comes last.
    let last = || {
        run.images
            .pop()
            .filter(|it| !it.exists())
            .and_then(|it| it.into_os_string().into_string().ok())
    };
    let typed = run.task.or_else(last);
    let trace_dir = run.agent.trace_dir.take();
    let settings = Settings::load(run.agent.options())?;
    let model = settings.model()?;
    let task = Task::compose(&settings, &super::or_stdin(typed.unwrap_or_default())?)?;
    let task =
        run.images.iter().try_fold(task, |task, path| task.with_picture_file(&settings, path))?;
    let session =
        if run.latest { Some(Sessions::new(&settings).find(None)?.id) } else { run.session };
    if run.chat {
        chat::require_terminal()?;
    }

    let mut runner =
        Runner::open(&settings, session.as_deref(), trace_dir.as_deref(), run.json).await?;
    if run.chat {
        return chat::converse(runner, &settings, &*model, Some((job, task))).await;
    }
    let status = runner.turn(job, &*model, task).await;
    runner.close();
    status
}

impl Runner {
    pub async fn open(
        settings: &Settings,
        session: Option<&str>,
        trace_dir: Option<&Path>,
        json: bool,
    ) -> Result<Self> {
        let traces = trace_dir.map(|folder| Traces::new(settings, folder)).transpose()?;
        let (cancel, unprinted) =
            (Some(interrupt::on_signal()?), json.then(Arc::<OnceLock<Error>>::default));
        let agent = match unprinted.clone() {
            Some(unprinted) => {
                let print = move |event: &Event| {
                    if let Err(error) = terminal::json(event) {
                        unprinted.get_or_init(|| error.into());
                    }
                };
                super::open_agent(settings, session, print).await?
            }
            None => super::open_agent(settings, session, steps::listener()).await?,
        };
        Ok(Self { agent, traces, unprinted, cancel })
    }

    pub async fn turn(&mut self, job: Job, model: &dyn Model, task: Task) -> Result<Status> {
        let cancel = self.next_cancel()?;
        let result = match job {
            Job::Task => self.agent.run(model, task, &cancel).await,
            Job::Research => self.agent.research(model, task, &cancel).await,
        };
        if self.unprinted.is_none() && !result.answer.is_empty() {
            terminal::data(&result.answer)?;
        }
        self.traces.iter().try_for_each(|traces| traces.write_last_turn(&result.session))?;
        self.unprinted
            .as_ref()
            .and_then(|it| it.get())
            .map_or(Ok(result.status), |error| Err(error.clone()))
    }

    /// What the next signal sets.
    pub fn next_cancel(&mut self) -> Result<CancellationToken> {
        Ok(self.cancel.take().map_or_else(interrupt::on_signal, Ok)?)
    }

    pub fn close(self) {
        super::close_agent(self.agent);
    }
}

impl Traces {
    /// Makes the folder, so that a wrong one costs no turn.
    pub fn new(settings: &Settings, folder: &Path) -> Result<Self> {
        std::fs::create_dir_all(folder).map_err(|error| {
            Error::usage(format_args!(
                "--trace-dir {} cannot be made: {error}\nName a folder.",
                folder.display()
            ))
        })?;
        Ok(Self { sessions: Sessions::new(settings), folder: folder.to_owned() })
    }

    pub fn write_last_turn(&self, session: &str) -> Result<()> {
        let write = || {
            self.sessions.write_traces(
                session,
                self.sessions.find(Some(session))?.turns,
                &self.folder,
            )
        };
        write().map(drop).map_err(|error| {
            Error::failed(format_args!(
                "the trace cannot be written: {error}\nThe session is kept, so `harness sessions export {session} --trace-dir DIR` can write it later."
            ))
        })
    }
}
