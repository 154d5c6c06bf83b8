//! Implements `process`: checks the capability, and passes
//! each operation to the session's [`harness_jail::Processes`]. A package sees only the
//! processes that it started.

use std::sync::Arc;
use std::time::Duration;

use harness_jail::{Process, ProcessError, Status};
use wasmtime::Result;

use super::Instance;
use crate::bindings::process::{self, Command, Network, Output, ProcessStatus};
use crate::call::Commands;
use crate::trace::Need;

const NOT_GRANTED: &str = "The `process` capability was not granted to this package. If it declares it, the user can install it again.";
const READ_ONLY: &str = "A read-only tool cannot start, write to or signal a process.";
const NO_PROXY: &str =
    "A filtered command needs the `hosts` capability, which this package was not granted.";

type Reply<T> = Result<Result<T, String>>;

/// A process that does not outlive the call that started it.
pub(crate) struct Foreground(Arc<Process>);

impl Drop for Foreground {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

impl Instance {
    fn commands(&self) -> Result<&Arc<dyn Commands>, String> {
        self.call.commands.as_ref().ok_or_else(|| NOT_GRANTED.to_owned())
    }

    fn may_control(&self) -> Result<&Arc<dyn Commands>, String> {
        let commands = self.commands()?;
        self.call.capabilities.process.then_some(commands).ok_or_else(|| READ_ONLY.to_owned())
    }

    async fn launch(&mut self, command: Command) -> Result<String, String> {
        let commands = Arc::clone(self.may_control()?);
        let folders = self.call.folders.as_ref().ok_or(NOT_GRANTED)?;
        let permit = match command.network {
            Network::Filtered => Some(self.call.permit.clone().ok_or(NO_PROXY)?),
            _ => None,
        };
        let workdir = command.workdir.as_deref().unwrap_or(".");
        let workdir = folders
            .locate_within_or_above(self.call.paths.as_ref(), workdir)
            .and_then(|folder| folder.open_as_folder().map(|_| folder.real));
        let jailed = harness_jail::Command {
            workdir: workdir.map_err(|error| error.for_model())?,
            argv: command.argv,
            env: command.env,
            terminal: command.terminal.map(|size| (size.columns, size.rows)),
            timeout: command.timeout_ms.map(Duration::from_millis),
            proxy: harness_jail::ProxyUse::None,
            read_only: false,
            paths: None,
            network: match command.network {
                Network::Standard => harness_jail::Network::Standard,
                Network::Host => harness_jail::Network::Host,
                Network::Filtered => {
                    harness_jail::Network::Filtered { sees_folders: command.workdir.is_some() }
                }
            },
        };
        let approved = self.clock.pause_for(commands.approve(jailed, permit.as_deref())).await?;

        // The drop guard is created inside the blocking task, so that a process which starts after
        // the call is cancelled is ended too.
        let starting = tokio::task::spawn_blocking(move || {
            let permit = permit.as_deref().cloned();
            let process = commands.start(approved, permit, command.background)?;
            Ok::<_, ProcessError>((
                process.id().to_owned(),
                (!command.background).then(|| Foreground(process)),
            ))
        });
        let started = self.clock.pause_for(starting).await.map_err(|panic| panic.to_string())?;
        let (id, guard) = started.map_err(|error| error.to_string())?;
        self.foreground.extend(guard);
        Ok(id)
    }
}

fn find(commands: Result<&Arc<dyn Commands>, String>, id: &str) -> Result<Arc<Process>, String> {
    let commands = commands?;
    commands.processes().find(commands.owner(), id).map_err(|error| error.to_string())
}

impl process::Host for Instance {
    async fn start(&mut self, command: Command) -> Reply<String> {
        command.workdir.iter().for_each(|workdir| self.call.context.report_path(workdir));
        let argv = command.argv.clone();
        let started = self.launch(command).await;
        self.call.trace(
            Need::Process,
            || format!("run {}", argv.join(" ")),
            started.as_ref().err(),
        );
        Ok(started)
    }

    async fn write(&mut self, id: String, data: Vec<u8>) -> Reply<()> {
        let commands = self.may_control().cloned();
        let clock = self.clock.clone();
        let writing = async {
            let commands = commands?;
            let process = find(Ok(&commands), &id)?;
            commands.approve_input(&process, &data).await?;
            process.write(&data).await.map_err(|error| error.to_string())
        };
        Ok(clock.pause_for(writing).await)
    }

    fn close_input(&mut self, id: String) -> Reply<()> {
        Ok(find(self.may_control(), &id).map(|process| process.close_input()))
    }

    async fn read(&mut self, id: String, offset: u64, length: u64, wait_ms: u64) -> Reply<Output> {
        let process = find(self.commands(), &id);
        let clock = self.clock.clone();
        let reading = async {
            let process = process?;
            clock.pause_for(process.wait_for_output(offset, Duration::from_millis(wait_ms))).await;
            let (offset, data) = process.read(offset, length).map_err(|error| error.to_string())?;
            Ok(Output { offset, data })
        };
        Ok(reading.await)
    }

    async fn status(&mut self, id: String, wait_ms: u64) -> Reply<ProcessStatus> {
        let commands = self.commands().cloned();
        let clock = self.clock.clone();
        let asking = async {
            let commands = commands?;
            let process = find(Ok(&commands), &id)?;
            clock.pause_for(process.wait_for_end(Duration::from_millis(wait_ms))).await;
            Ok(commands.processes().status(&process).into())
        };
        Ok(asking.await)
    }

    fn statuses(&mut self) -> Reply<Vec<ProcessStatus>> {
        let all = self.commands().map(|commands| commands.processes().of(commands.owner()));
        Ok(all.map(|all| all.iter().map(|process| process.status().into()).collect()))
    }

    fn signal(&mut self, id: String, name: String) -> Reply<()> {
        let process = find(self.may_control(), &id);
        Ok(process.and_then(|process| process.signal(&name).map_err(|error| error.to_string())))
    }
}

impl From<Status> for ProcessStatus {
    fn from(status: Status) -> Self {
        let Status { id, argv, state, exit_code, signal, output_bytes, elapsed_ms, notes, .. } =
            status;
        let state = state.name().to_owned();
        Self { id, argv, state, exit_code, signal, output_bytes, elapsed_ms, notes }
    }
}
