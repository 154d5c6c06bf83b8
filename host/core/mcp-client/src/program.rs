//! Runs an MCP server as a subprocess on stdio. It has a jail of its own, so the model's commands
//! can reach neither it nor its keys.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use harness_jail::{Command, CommandLimits, Limits, Notify, Process, Processes, Spec, State};
use tempfile::TempDir;
use tokio::net::unix::pipe;

const LIMITS: Limits = Limits { processes: 4, process_output_mib: 1, session_output_mib: 4 };
const STDERR_TAIL_BYTES: u64 = 1000;
/// How long to wait for the exit status, since the pipe can close just before that is known.
const EXIT_WAIT: Duration = Duration::from_millis(300);

/// The command of a stdio server, and the jail that it runs in.
#[derive(Debug)]
pub struct Program {
    processes: Processes,
    command: Command,
    /// The folder that stores the server's stderr.
    _records: TempDir,
}

/// A server's running process. Dropping this ends the process.
pub(crate) struct ServerProcess(Arc<Process>);

impl Program {
    /// Prepares to run `command`. Neither the jail nor the process is started yet.
    pub fn new(spec: Spec, command: Command, notify: Notify) -> io::Result<Self> {
        // The user's limits are for the model's commands, and may be too tight for a server.
        let spec = Spec { command_limits: CommandLimits::default(), ..spec };
        let records = TempDir::with_prefix("harness-mcp-")?;
        Ok(Self {
            processes: Processes::open(spec, LIMITS, records.path().join("records"), notify)?,
            command,
            _records: records,
        })
    }

    pub(crate) async fn start(
        self: Arc<Self>,
    ) -> io::Result<(ServerProcess, (pipe::Receiver, pipe::Sender))> {
        let start = move || {
            self.processes
                .start_with_pipes(&self.command)
                .map(|(it, pipes)| (ServerProcess(it), pipes))
        };
        let (process, (output, input)) =
            tokio::task::spawn_blocking(start).await?.map_err(io::Error::other)?;
        Ok((process, (pipe::Receiver::from_owned_fd(output)?, pipe::Sender::from_owned_fd(input)?)))
    }

    pub(crate) fn env_values(&self) -> impl Iterator<Item = &str> {
        self.command.env.iter().map(|(_, value)| value.as_str())
    }

    pub(crate) fn close(&self) -> Vec<String> {
        self.processes.close_quietly().into_iter().collect()
    }
}

impl ServerProcess {
    /// Returns lines with the exit code, if the process has ended, and the tail of its stderr.
    pub(crate) async fn exit_details(&self) -> String {
        self.0.wait_for_end(EXIT_WAIT).await;
        let status = self.0.status();
        let (_, tail) = self
            .0
            .read(status.output_bytes.saturating_sub(STDERR_TAIL_BYTES), STDERR_TAIL_BYTES)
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

impl Drop for ServerProcess {
    fn drop(&mut self) {
        self.0.request_stop();
    }
}
