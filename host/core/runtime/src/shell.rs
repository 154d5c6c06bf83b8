//! Runs a command of the user's, as opposed to the model's, to completion in the jail.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use harness_base::{Error, Result, blocking};
use harness_config::Settings;
use harness_jail::{Command, Engine, Process, ProcessError, Processes, SHELL, State};
use tokio_util::sync::CancellationToken;

const KEPT_BYTES: u64 = 64 << 10;

/// How a command ended.
#[derive(Debug)]
pub struct CommandOutcome {
    /// The exit code, or `None` if a signal or the timeout ended the command.
    pub exit_code: Option<i32>,
    /// Whether the timeout ended the command.
    pub timed_out: bool,
    /// The tail of its stdout and stderr, combined.
    pub output: String,
}

impl CommandOutcome {
    /// Describes how the command ended, as a phrase that follows "it".
    pub fn describe(&self) -> String {
        match self.exit_code {
            _ if self.timed_out => "was stopped at its time limit".to_owned(),
            Some(code) => format!("exited with status {code}"),
            None => "was ended by a signal".to_owned(),
        }
    }
}

/// Runs a script in the project, in a new jail that is removed afterwards.
pub async fn run_in_new_jail(
    settings: &Settings,
    script: &str,
    timeout: Duration,
    cancel: &CancellationToken,
) -> Result<CommandOutcome> {
    let folders = Arc::new(settings.open_folders()?);
    let records = tempfile::tempdir()?;
    let _write_windows = settings.open_write_windows(&folders)?;
    let processes = Processes::open(
        settings.jail_spec(&folders),
        settings.jail.limits,
        records.path().join("all"),
        Arc::new(|_| {}),
    )?;
    let processes = Arc::new(processes);
    let own = Arc::clone(&processes);
    let command = Command { timeout: Some(timeout), ..command(script, folders.project()) };
    let process = run(move || Ok(own.start("", &command)?.0), cancel).await;
    let ended = process.and_then(|process| outcome_of(&process));
    tokio::task::spawn_blocking(move || processes.close()).await.map_err(Error::from_source)?;
    ended
}

/// Describes in a few words the jail that commands would get. This may run a program for some milliseconds.
pub fn describe_jail(settings: &Settings) -> Result<String> {
    let kind = harness_jail::predict_kind(&settings.jail_spec(&Arc::new(settings.open_folders()?)));
    let network = if settings.jail.allow_net { ", with network" } else { "" };
    Ok(format!("{kind}{network}{}", if settings.read_only { ", read-only" } else { "" }))
}

/// Finds the container engine that the settings name, or else the first that works, by running it.
pub fn container_engine(settings: &Settings) -> Result<Engine> {
    Ok(Engine::choose(&settings.jail_spec(&Arc::new(settings.open_folders()?)))?)
}

pub(crate) fn command(script: &str, folder: &Path) -> Command {
    let argv = [SHELL, "-c", script].map(str::to_owned).into();
    Command { argv, workdir: folder.to_owned(), ..Command::default() }
}

/// Starts a process with no input, and returns it once it has ended or was cancelled.
pub(crate) async fn run(
    start: impl FnOnce() -> Result<Arc<Process>, ProcessError> + Send + 'static,
    cancel: &CancellationToken,
) -> Result<Arc<Process>> {
    let process = blocking(move || start().map_err(Error::from_source)).await?;
    process.close_input();
    if cancel.run_until_cancelled(process.wait_for_end(Duration::MAX)).await.is_none() {
        let cancelled = Arc::clone(&process);
        tokio::task::spawn_blocking(move || cancelled.cancel())
            .await
            .map_err(Error::from_source)?;
    }
    Ok(process)
}

/// Returns how a process ended. Fails if it was cancelled.
pub(crate) fn outcome_of(process: &Process) -> Result<CommandOutcome> {
    let status = process.status();
    if status.state == State::Cancelled {
        return Err(Error::failed("cancelled"));
    }
    let start = status.output_bytes.saturating_sub(KEPT_BYTES);
    let (_, printed) = process.read(start, KEPT_BYTES).unwrap_or_default();
    let timed_out = status.state == State::Timeout;
    Ok(CommandOutcome {
        exit_code: status.exit_code.filter(|_| !timed_out),
        output: String::from_utf8_lossy(&printed).into_owned(),
        timed_out,
    })
}
