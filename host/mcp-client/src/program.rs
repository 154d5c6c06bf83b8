//! A server on stdio. Its jail is its own, so the model's commands can reach neither it nor its keys.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use harness_jail::{Command, Limits, Notify, Process, Processes, Spec, State};
use tempfile::TempDir;
use tokio::net::unix::pipe;

const LIMITS: Limits = Limits { processes: 4, process_output_mib: 1, session_output_mib: 4 };
const QUOTED_BYTES: u64 = 1000;
/// Its pipe can close a moment before its end is known.
const LAST_MOMENT: Duration = Duration::from_millis(300);

#[derive(Debug)]
pub struct Program {
    processes: Processes,
    command: Command,
    /// For what it prints on stderr.
    _records: TempDir,
}

/// It does not outlive this.
pub(crate) struct Running(Arc<Process>);

impl Program {
    /// Starts nothing yet.
    pub fn new(spec: Spec, command: Command, notify: Notify) -> io::Result<Self> {
        let records = TempDir::with_prefix("harness-mcp-")?;
        Ok(Self {
            processes: Processes::open(spec, LIMITS, records.path().join("records"), notify)?,
            command,
            _records: records,
        })
    }

    pub(crate) async fn start(
        self: Arc<Self>,
    ) -> io::Result<(Running, (pipe::Receiver, pipe::Sender))> {
        let start = move || {
            self.processes.start_with_pipes(&self.command).map(|(it, pipes)| (Running(it), pipes))
        };
        let (process, (output, input)) =
            tokio::task::spawn_blocking(start).await?.map_err(io::Error::other)?;
        Ok((process, (pipe::Receiver::from_owned_fd(output)?, pipe::Sender::from_owned_fd(input)?)))
    }

    pub(crate) fn values_of_variables(&self) -> impl Iterator<Item = &str> {
        self.command.env.iter().map(|(_, value)| value.as_str())
    }

    pub(crate) fn close(&self) -> Vec<String> {
        self.processes.close_quietly().into_iter().collect()
    }
}

impl Running {
    /// Lines on how it ended and what it printed, if it did.
    pub(crate) async fn last_words(&self) -> String {
        self.0.wait_for_end(LAST_MOMENT).await;
        let status = self.0.status();
        let (_, tail) = self
            .0
            .read(status.output_bytes.saturating_sub(QUOTED_BYTES), QUOTED_BYTES)
            .unwrap_or_default();
        let tail = String::from_utf8_lossy(&tail);
        let ended = status
            .exit_code
            .filter(|_| status.state != State::Running)
            .map(|code| format!("\nIt exited with {code}."));
        let printed = (!tail.trim().is_empty()).then(|| format!("\nIt printed: {}", tail.trim()));
        ended.into_iter().chain(printed).collect()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.0.ask_to_end();
    }
}
