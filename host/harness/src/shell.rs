//! A command of the user's, as opposed to the model's, run to its end in the jail.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use harness_jail::{Command, Processes, SHELL, State};
use tokio_util::sync::CancellationToken;

use crate::{Error, Result, Settings};

const KEPT_BYTES: u64 = 64 << 10;

/// How a command ended.
#[derive(Debug)]
pub struct Ended {
    /// `None` if a signal or its time limit ended it.
    pub exit_code: Option<i32>,
    /// Whether its time limit did.
    pub timed_out: bool,
    /// The end of what it printed, on both streams.
    pub output: String,
}

impl Ended {
    /// Completes "it …".
    pub fn in_words(&self) -> String {
        match self.exit_code {
            _ if self.timed_out => "was stopped at its time limit".to_owned(),
            Some(code) => format!("exited with status {code}"),
            None => "was ended by a signal".to_owned(),
        }
    }
}

#[doc(hidden)]
impl Settings {
    /// Runs a script in the project, in a jail that is new and is gone afterwards.
    pub async fn run_in_jail(
        &self,
        script: &str,
        timeout: Duration,
        cancel: &CancellationToken,
    ) -> Result<Ended> {
        let (folders, records) = (Arc::new(self.open_folders()?), tempfile::tempdir()?);
        let _write_windows = self.open_write_windows(&folders)?;
        let (spec, limits) = (self.jail_spec(&folders), self.jail.limits);
        let processes =
            Arc::new(Processes::open(spec, limits, records.path().join("all"), Arc::new(|_| {}))?);
        let ended = run(&processes, script, folders.project(), timeout, cancel).await;
        tokio::task::spawn_blocking(move || processes.close()).await.map_err(Error::failed)?;
        ended
    }
}

/// Fails if it cannot be started, or on a cancel.
pub(crate) async fn run(
    processes: &Arc<Processes>,
    script: &str,
    folder: &Path,
    timeout: Duration,
    cancel: &CancellationToken,
) -> Result<Ended> {
    let command = Command {
        argv: [SHELL, "-c", script].map(str::to_owned).into(),
        workdir: folder.to_owned(),
        timeout: Some(timeout),
        ..Command::default()
    };
    let processes = Arc::clone(processes);
    let started = tokio::task::spawn_blocking(move || processes.start("", &command));
    let (process, _) = started.await.map_err(Error::failed)?.map_err(Error::failed)?;
    process.close_input();
    if cancel.run_until_cancelled(process.wait_for_end(Duration::MAX)).await.is_none() {
        tokio::task::spawn_blocking(move || process.cancel()).await.map_err(Error::failed)?;
        return Err(Error::failed("cancelled"));
    }
    let status = process.status();
    let start = status.output_bytes.saturating_sub(KEPT_BYTES);
    let (_, printed) = process.read(start, KEPT_BYTES).unwrap_or_default();
    let timed_out = status.state == State::Timeout;
    Ok(Ended {
        exit_code: status.exit_code.filter(|_| !timed_out),
        output: String::from_utf8_lossy(&printed).into_owned(),
        timed_out,
    })
}
