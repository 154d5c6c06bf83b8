//! Runs the user's own scripts in the session's jail.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use harness_base::{AgentMode, Asker, CallId, Result};
use harness_jail::{Command, Process, State};
use harness_session::Activity;
use tokio_util::sync::CancellationToken;

use super::Router;
use crate::approvals::Requester;
use crate::shell::{self, CommandOutcome};
use crate::{StartedProcess, live_output};

/// The id under which a command that the user typed reports its output.
pub const USER_CALL_ID: &str = "user";
/// How much of the end of such a command's output is returned.
const KEPT_BYTES: u64 = 256 << 10;

impl Router {
    /// Runs the check of an answer. Fails if it cannot be started, or is cancelled.
    pub async fn run_check(
        &self,
        script: &str,
        timeout: Duration,
        cancel: &CancellationToken,
    ) -> Result<CommandOutcome> {
        let read_only = self.modes.take_effect(&self.session) == AgentMode::Plan;
        let command = Command { timeout: Some(timeout), read_only, ..self.command_for(script) };
        shell::outcome_of(&*self.run_to_end(command, None, cancel).await?)
    }

    /// Runs a command that the user typed. It is theirs, so the mode does not apply to it. If it is
    /// cancelled, what it printed until then is returned. Fails if it cannot be started.
    pub async fn run_users_command(
        &self,
        script: &str,
        cancel: &CancellationToken,
    ) -> Result<CommandOutcome> {
        let requester = Requester {
            asker: Asker::new("harness", "your command"),
            call: CallId { agent: None, id: USER_CALL_ID.to_owned() },
            audit: Arc::clone(self.session.audit()),
        };
        self.provenance().add_users_words(script);
        let process = self.run_to_end(self.command_for(script), Some(requester), cancel).await?;
        Ok(readable_outcome(&process))
    }

    /// Runs a query of the harness's own, with the granted folders read-only.
    pub async fn run_query(
        &self,
        script: &str,
        cancel: &CancellationToken,
    ) -> Result<CommandOutcome> {
        let read_only = self.settings.jail.mode != harness_jail::Mode::Off;
        let command = Command { read_only, ..self.command_for(script) };
        Ok(readable_outcome(&*self.run_to_end(command, None, cancel).await?))
    }

    fn command_for(&self, script: &str) -> Command {
        shell::command(script, self.folders.project())
    }

    /// Without a `requester`, the user is asked nothing and sees no output.
    async fn run_to_end(
        &self,
        command: Command,
        requester: Option<Requester>,
        cancel: &CancellationToken,
    ) -> Result<Arc<Process>> {
        self.before_write(None, cancel).await?;
        self.provenance().see_private("the output of a command");
        self.session.audit().record("", Activity::Ran, &crate::command_line(&command.argv));
        let started = Arc::new(OnceLock::new());
        let start = {
            let (network, modes) = (Arc::clone(&self.network), Arc::clone(&self.modes));
            let (started, requester) = (Arc::clone(&started), requester.clone());
            move || {
                let process = network.start("", command.clone(), requester)?.process;
                modes.track(&command, &process);
                Ok(Arc::clone(started.get_or_init(|| process)))
            }
        };
        let running = shell::run(start, cancel);
        let process = match &requester {
            Some(Requester { call, .. }) => tokio::select! {
                process = running => process,
                never = live_output::report(&self.session, call, || started.get().cloned()) => match never {},
            },
            None => running.await,
        };
        if let (Some(observer), Ok(process)) = (&self.observer, &process) {
            let process = Arc::clone(process);
            observer.process_started(StartedProcess { call: None, process, is_background: false });
        }
        let git_notes = match &requester {
            Some(requester) => self.git_config.settle(requester, cancel).await,
            None => self.git_config.settle_without_asking(),
        };
        git_notes.into_iter().for_each(|note| self.session.notify(note));
        self.after_write(None).await;
        process
    }
}

/// Returns how a process ended, with its output as a person reads it and the jail's notes after that.
fn readable_outcome(process: &Process) -> CommandOutcome {
    let status = process.status();
    let (tail, has_more) = live_output::readable_tail(process, KEPT_BYTES);
    let cut = has_more.then(|| format!("[Only the end of {} bytes is kept.]", status.output_bytes));
    let notes = status.notes.iter().map(|note| format!("[{note}]"));
    let tail = Some(tail.trim_end_matches('\n').to_owned()).filter(|it| !it.is_empty());
    CommandOutcome {
        exit_code: status.exit_code.filter(|_| status.state == State::Exited),
        timed_out: false,
        output: cut.into_iter().chain(tail).chain(notes).collect::<Vec<_>>().join("\n"),
    }
}
