//! The state of a running trial, and the steps that all task formats share: running the agent, and
//! saving its trajectory, its patch and the graders' output.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use harness_agent::Agent;
use harness_base::{Error, Result, blocking};
use harness_config::Settings;
use harness_history::Sessions;
use harness_loop::{Event, Status, StopCause, TurnResult};
use harness_models::{Finish, Model};
use tokio_util::sync::CancellationToken;

use crate::{Actor, Turn};

/// A trial in progress. Its notes and its turn end up in the [`Trial`](crate::Trial).
pub(crate) struct Attempt<'a> {
    pub(crate) settings: &'a Settings,
    pub(crate) actor: &'a Actor,
    pub(crate) cancel: &'a CancellationToken,
    /// The folder that receives the trial's files.
    pub(crate) folder: PathBuf,
    pub(crate) notes: Vec<String>,
    pub(crate) turn: Option<Turn>,
}

impl Attempt<'_> {
    /// Runs one turn, and returns the agent and its answer. The agent's subprocesses are still
    /// running. A turn that ended at a limit or with a refusal is graded as it stands, but a
    /// provider outage is an error.
    pub(crate) async fn act(
        &mut self,
        model: &dyn Model,
        settings: &Settings,
        message: harness_prompt::Task,
    ) -> Result<(Agent, String)> {
        let was_refused = Arc::new(AtomicBool::new(false));
        let on_reply = Arc::clone(&was_refused);
        let listener = move |event: &Event| {
            if let Event::Reply(reply) = event {
                on_reply.store(reply.finish == Finish::Filtered, Relaxed);
            }
        };
        let mut agent = Agent::load(settings, None, listener).await?;
        let start = Instant::now();
        let result = agent.run(model, message, self.cancel).await;
        self.turn = Some(Turn::of(&result, start.elapsed().as_secs_f64()));
        let sessions = Sessions::new(settings);
        let id = result.session.clone();
        let folder = self.folder.to_path_buf();
        if let Err(error) = blocking(move || save_exports(&sessions, &id, &folder)).await {
            self.notes.push(format!("Its trajectory or patch was not saved: {error}"));
        }
        let error = result.error();
        let TurnResult { status, limit, usage, answer, models, .. } = result;
        let has_no_price = limit == Some(StopCause::Cost) && usage.cost.is_none();
        let is_outage =
            models.is_empty() || (status == Status::Failed && !was_refused.load(Relaxed));
        if is_outage || has_no_price || status == Status::Cancelled {
            return Err(error.unwrap_or_else(|| Error::failed("no model answered")));
        }
        Ok((agent, answer))
    }

    /// Appends `text` to the trial's `grader.txt`.
    pub(crate) fn log(&self, text: &str) -> Result<()> {
        let path = self.folder.join("grader.txt");
        let mut file = fs_err::OpenOptions::new().append(true).create(true).open(path)?;
        Ok(writeln!(file, "{}", text.trim_end())?)
    }
}

/// Saves the trajectory and the patch of a trial's session in `folder`.
fn save_exports(sessions: &Sessions, id: &str, folder: &Path) -> Result<()> {
    harness_fs::write_private(
        &folder.join("trajectory.json"),
        format!("{:#}\n", sessions.atif(id)?),
    )?;
    let patch = sessions.patch(id)?.text;
    if !patch.is_empty() {
        harness_fs::write_private(&folder.join("changes.patch"), patch)?;
    }
    Ok(())
}
