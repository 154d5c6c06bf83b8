//! Starts, tracks and ends the processes of one session.

mod connections;
mod git;
mod handle;
mod monitor;
mod output;
mod record;
mod secrets;

use std::net::TcpStream;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};
use std::{fmt, io};

use harness_base::{DeferredError, lock};
use harness_jail_plan::join_truncated;

pub use self::handle::{Paused, Process};
use self::monitor::Monitor;
use self::output::OutputQuota;
use self::record::Records;
pub use self::record::{State, Status};
pub use self::secrets::register_revealed;
use crate::jail::{Jail, Spawned};
use crate::jails::Jails;
use crate::loopback::{Connections, Loopback, Servers};
use crate::{Command, JailError, Limits, Network, Notify, Spec};

/// Linux's limit on the size of one argument or environment variable.
const MAX_WORD_KIB: usize = 128;
const MAX_COMMAND_KIB: usize = 1024;
const MAX_LISTED: usize = 8;

/// Why an operation on a process failed. The messages are written for the model.
#[derive(Debug, thiserror::Error)]
pub enum ProcessError {
    #[error("No command can run until the user mends this: {0}\n{hint}", hint = .0.hint())]
    Jail(#[from] JailError),
    #[error(
        "The limit of {} at once (max_processes) is reached. Cancel one first: {running}.", harness_base::pluralize(.limit, "process")
    )]
    TooMany { limit: usize, running: String },
    #[error("{program} could not start: {source}.")]
    Start { program: String, source: io::Error },
    #[error("There is no process {id:?}. {known}")]
    Unknown { id: String, known: String },
    #[error("{id} takes no more input: {why}.")]
    NoInput { id: String, why: &'static str },
    #[error("{id} is not reading its input: it took {taken} of {}.", harness_base::pluralize(.of, "byte"))]
    NotReading { id: String, taken: usize, of: usize },
    #[error(
        "The output of {0} was dropped for newer output, at the session's limit (max_session_output_mib)."
    )]
    Dropped(String),
    #[error("{0}")]
    Invalid(String),
    #[error("The session's record of its processes cannot be used: {0}")]
    Io(#[from] io::Error),
}

/// Owns a session's processes and jails. Dropping it ends them all.
pub struct Processes {
    spec: Arc<Spec>,
    limits: Limits,
    notify: Notify,
    records: Arc<Records>,
    /// Limits how much output the session keeps on disk.
    quota: Arc<OutputQuota>,
    /// Every process of the session, oldest first.
    all: Mutex<Vec<Arc<Process>>>,
    /// This lock is held for as long as a process takes to start.
    jails: Mutex<Jails>,
    servers: Arc<Servers>,
}

impl Processes {
    /// Reads what earlier runs of the session left in `folder`. No jail is started yet.
    pub fn open(spec: Spec, limits: Limits, folder: PathBuf, notify: Notify) -> io::Result<Self> {
        let records = Arc::new(Records::new(folder));
        let quota = Arc::new(OutputQuota::new(limits));
        let earlier = records.read()?.into_iter().map(|record| {
            let output = quota.reopen(records.output_of(&record.status.id));
            Arc::new(Process::ended(record, output))
        });
        let spec = Arc::new(spec);
        Ok(Self {
            all: Mutex::new(earlier.collect()),
            jails: Jails::new(Arc::clone(&spec), Arc::clone(&notify)).into(),
            servers: Arc::default(),
            spec,
            limits,
            notify,
            records,
            quota,
        })
    }

    /// Whether every command has the network, so that none need ask.
    pub fn has_network(&self) -> bool {
        self.spec.allow_net || self.spec.mode == crate::Mode::Off
    }

    /// Changes which files later commands can reach. This blocks while a jail is built or shut down.
    pub fn replace_spec(&self, spec: Spec) {
        lock(&self.jails).replace_spec(Arc::new(spec));
    }

    /// Returns the files that commands can read, unless they run in a container or with no jail, or
    /// cannot run at all. This blocks while a jail is built.
    pub fn readable_files(&self) -> Option<harness_fs::JailFiles> {
        if matches!(self.spec.mode, crate::Mode::Container | crate::Mode::Off) {
            return None;
        }
        let mut jails = lock(&self.jails);
        jails.get(self.has_network(), None).ok()?.readable_files(&jails.spec)
    }

    /// Starts a process for the package `owner`. This blocks while a jail is built. It also
    /// returns the connections that the caller must serve.
    pub fn start(
        &self,
        owner: &str,
        command: &Command,
    ) -> Result<(Arc<Process>, Connections), ProcessError> {
        self.start_with(owner, command, None).inspect_err(|error| {
            if let ProcessError::Io(error) | ProcessError::Jail(JailError::Io(error)) = error
                && matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
            {
                self.records.failure.note(error);
            }
        })
    }

    /// Returns where a failure to store a process's output or record is left.
    pub fn storage_failure(&self) -> Arc<DeferredError> {
        Arc::clone(&self.records.failure)
    }

    /// Starts a program that speaks a protocol on stdio, and returns it with its stdout and stdin.
    /// Only its stderr is stored as its output.
    pub fn start_with_pipes(
        &self,
        command: &Command,
    ) -> Result<(Arc<Process>, (OwnedFd, OwnedFd)), ProcessError> {
        let (stdout, theirs) = io::pipe()?;
        let (process, _) = self.start_with("", command, Some(theirs.into()))?;
        // A process that has already ended has no stdin, so return a pipe with no reader.
        let stdin = lock(&process.input)
            .take()
            .map_or_else(|| io::pipe().map(|it| it.1.into()), |it| Ok(it.into()))?;
        Ok((process, (stdout.into(), stdin)))
    }

    fn start_with(
        &self,
        owner: &str,
        command: &Command,
        stdout: Option<OwnedFd>,
    ) -> Result<(Arc<Process>, Connections), ProcessError> {
        check(command).map_err(ProcessError::Invalid)?;
        let paths = command.paths.as_ref();
        if let Some(paths) = paths.filter(|_| !self.spec.confines_files()) {
            return Err(JailError::PathsUnjailed(paths.explanation.clone()).into());
        }
        let mut jails = self.jails_for(command);
        let is_offline = command.proxy != crate::ProxyUse::Open;
        if jails.spec.is_offline != is_offline {
            Arc::make_mut(&mut jails.spec).is_offline = is_offline;
        }
        let id = self.next_id()?;
        let (jail, listener) = match command.network {
            Network::Filtered { sees_folders } => {
                jails.filtered(sees_folders, paths).map(|(jail, proxy)| (jail, Some(proxy)))?
            }
            network => (jails.get(network == Network::Host || self.has_network(), paths)?, None),
        };

        let failed = |source| ProcessError::Start { program: command.argv[0].clone(), source };
        let (Spawned { reaper, streams, watchdog }, connections) =
            self.spawn_connected(&jail, &id, command, stdout, listener).map_err(failed)?;

        let output = self.quota.create(self.records.output_of(&id));
        let (process, requests) =
            Process::running(id, owner, command, output, streams.input, &jail)?;
        self.records.append(&process.record())?;
        let spec = Arc::clone(&jails.spec);
        let records = Arc::clone(&self.records);
        Monitor {
            process: Arc::clone(&process),
            secrets: secrets::mask_for(&spec),
            jail,
            spec,
            records,
            reaper,
            watchdog,
            requests,
            output: Some(streams.output),
            command: command.clone(),
        }
        .start()?;
        lock(&self.all).push(Arc::clone(&process));
        Ok((process, connections))
    }

    /// Returns the loopback that `command` will get. This blocks while a jail is built.
    pub fn loopback(&self, command: &Command) -> Result<Loopback, JailError> {
        Ok(Loopback::of(&self.jails_for(command).get(self.has_network(), command.paths.as_ref())?))
    }

    fn jails_for(&self, command: &Command) -> MutexGuard<'_, Jails> {
        let mut jails = lock(&self.jails);
        jails.set_read_only(self.spec.read_only || command.read_only);
        jails
    }

    /// Whether a server that is not the session's listens at `port` on the user's loopback.
    pub fn is_users_port(&self, port: u16) -> bool {
        self.servers.is_users(port)
    }

    /// Whether one of the session's commands listens at `port`, as far as is known.
    pub fn has_server(&self, port: u16) -> bool {
        self.servers.is_listening(port)
    }

    /// Connects to the server that one of the session's commands runs at `port`. It never reaches a
    /// server of the user's. This blocks for a moment.
    pub fn connect_to_server(&self, port: u16) -> io::Result<TcpStream> {
        self.servers.connect(port)
    }

    /// Returns the processes that the package `owner` started, oldest first.
    pub fn of(&self, owner: &str) -> Vec<Arc<Process>> {
        lock(&self.all).iter().filter(|process| process.owner == owner).cloned().collect()
    }

    pub fn find(&self, owner: &str, id: &str) -> Result<Arc<Process>, ProcessError> {
        let all = lock(&self.all);
        let own = all.iter().rev().filter(|process| process.owner == owner);
        own.clone().find(|process| process.id == id).cloned().ok_or_else(|| {
            let latest: Vec<_> = own.take(MAX_LISTED).map(|process| process.id.as_str()).collect();
            let known = match latest.as_slice() {
                [] => "None was started in this session.".to_owned(),
                latest => format!("The latest are: {}.", latest.join(", ")),
            };
            ProcessError::Unknown { id: id.to_owned(), known }
        })
    }

    /// Returns a process's status, and marks its end as known if it has ended. If watched files
    /// have changed, it also notifies the user and adds a note for the model.
    pub fn status(&self, process: &Process) -> Status {
        let mut status = process.status();
        if status.state != State::Running {
            process.status.send_modify(|status| status.is_end_known = true);
        }
        // Do not block while another call builds a jail. A later check will find the change.
        if let Some(change) =
            self.jails.try_lock().ok().and_then(|mut jails| self.change_notice(&mut jails))
        {
            (self.notify)(&change);
            status.notes.push(change);
        }
        status
    }

    /// Returns the processes that ended because an earlier run of the session closed, and whose end
    /// the model does not know of. Each is returned only once.
    pub fn take_lost(&self) -> io::Result<Vec<Status>> {
        let mut lost = Vec::new();
        for process in lock(&self.all).iter() {
            let status = process.status.borrow().clone();
            if status.state == State::SessionClosed && !status.is_end_known {
                process.status.send_modify(|status| status.is_end_known = true);
                self.records.append(&process.record())?;
                lost.push(status);
            }
        }
        Ok(lost)
    }

    /// Starts the jail that commands get, and returns it with the notices about it.
    pub(crate) fn describe(&self) -> Result<(Arc<Jail>, Vec<String>), JailError> {
        let mut jails = lock(&self.jails);
        Ok((jails.get(self.has_network(), None)?, jails.notices.clone()))
    }

    /// Ends every process and jail, and returns notices about that for the user.
    pub fn close(&self) -> Vec<String> {
        let ids: Vec<_> =
            lock(&self.all).iter().filter(|it| it.is_alive()).map(|it| it.id.clone()).collect();
        let ended =
            (!ids.is_empty()).then(|| format!("Ended with the session: {}.", ids.join(", ")));
        ended.into_iter().chain(self.close_quietly()).collect()
    }

    /// Like [`Self::close`], but does not list the processes that it ended. It still returns a
    /// notice if watched files have changed.
    pub fn close_quietly(&self) -> Option<String> {
        let mut jails = lock(&self.jails);
        let all = lock(&self.all).clone();
        all.iter().filter(|it| it.is_alive()).for_each(|it| it.stop(State::SessionClosed));
        all.iter().for_each(|process| process.join());
        // Check first, because closing a jail removes its placeholder files, which is a change.
        let change = self.change_notice(&mut jails);
        jails.close();
        change
    }

    fn change_notice(&self, jails: &mut Jails) -> Option<String> {
        let names: Vec<_> = jails
            .change_detector
            .changed()
            .iter()
            .map(|path| self.spec.display_path(path))
            .collect();
        (!names.is_empty()).then(|| {
            format!("These changed while commands ran, and decide what git, harness or a shell runs outside the jail: {}. They should be checked.", join_truncated(names, MAX_LISTED))
        })
    }

    fn next_id(&self) -> Result<String, ProcessError> {
        let all = lock(&self.all);
        let living: Vec<_> =
            all.iter().filter(|it| it.is_alive()).map(|it| it.id.as_str()).collect();
        if living.len() >= self.limits.processes {
            return Err(ProcessError::TooMany {
                limit: self.limits.processes,
                running: living.join(", "),
            });
        }
        let last = all.last().and_then(|process| process.id.get(1..)?.parse().ok());
        Ok(format!("p{}", last.unwrap_or(0_u64) + 1))
    }
}

fn check(Command { argv, env, .. }: &Command) -> Result<(), String> {
    let words = || argv.iter().chain(env.iter().flat_map(|(name, value)| [name, value]));
    if argv.first().is_none_or(String::is_empty) {
        Err("A command needs a program.".to_owned())
    } else if words().any(|word| word.contains('\0')) {
        Err("A command and its variables cannot hold a NUL.".to_owned())
    } else if let Some((name, _)) =
        env.iter().find(|(name, _)| name.is_empty() || name.contains('='))
    {
        Err(format!("{name:?} cannot be a variable's name."))
    } else if words().any(|word| word.len() >= MAX_WORD_KIB << 10)
        || words().map(|word| word.len() + 8).sum::<usize>() > MAX_COMMAND_KIB << 10
    {
        Err(format!(
            "A command or a variable has at most {MAX_WORD_KIB} KiB, and all together {MAX_COMMAND_KIB} KiB. Write it to a file, and run that."
        ))
    } else {
        Ok(())
    }
}

impl Drop for Processes {
    fn drop(&mut self) {
        self.close();
    }
}

impl fmt::Debug for Processes {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Processes").field("spec", &self.spec).finish_non_exhaustive()
    }
}
