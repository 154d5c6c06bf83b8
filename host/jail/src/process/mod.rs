//! The processes of one session.

mod handle;
mod output;
mod pump;
mod record;

use std::net::TcpListener;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fmt, io};

pub use self::handle::Process;
use self::output::Ledger;
use self::pump::Pump;
use self::record::Records;
pub use self::record::{State, Status};
use crate::jails::Jails;
use crate::{JailError, Kind, Limits, Notify, Spec, lock, some_of};

/// Linux's limit on one argument or variable.
const MAX_WORD_KIB: usize = 128;
const MAX_COMMAND_KIB: usize = 1024;
const NAMED_AT_MOST: usize = 8;

#[derive(Debug, Clone, Default)]
pub struct Command {
    /// The program `$SHELL` is the jail's shell.
    pub argv: Vec<String>,
    /// A real path.
    pub workdir: PathBuf,
    pub env: Vec<(String, String)>,
    /// Columns and rows.
    pub terminal: Option<(u16, u16)>,
    pub network: Network,
    pub timeout: Option<Duration>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Network {
    /// What the user gave every command.
    #[default]
    Standard,
    /// The caller has the user's leave for this.
    Host,
    /// Only a proxy that the caller serves, in a jail of the command's own.
    Filtered { sees_folders: bool },
}

/// Each is a message for the model.
#[derive(Debug, thiserror::Error)]
pub enum ProcessError {
    #[error("No command can run until the user mends this: {0}")]
    Jail(#[from] JailError),
    #[error(
        "The limit of {limit} processes at once (max_processes) is reached. Cancel one first: {running}."
    )]
    TooMany { limit: usize, running: String },
    #[error("{program} could not start: {source}.")]
    Start { program: String, source: io::Error },
    #[error("There is no process {id:?}. {known}")]
    Unknown { id: String, known: String },
    #[error("{id} takes no more input: {why}.")]
    NoInput { id: String, why: &'static str },
    #[error("{id} is not reading its input: it took {taken} of these {of} bytes.")]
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

/// No process outlives this.
pub struct Processes {
    spec: Arc<Spec>,
    limits: Limits,
    notify: Notify,
    records: Arc<Records>,
    ledger: Arc<Ledger>,
    /// Oldest first.
    all: Mutex<Vec<Arc<Process>>>,
    /// Held while a process starts.
    jails: Mutex<Jails>,
}

impl Processes {
    /// Reads what earlier runs of the session left in `folder`. No jail is started yet.
    pub fn open(spec: Spec, limits: Limits, folder: PathBuf, notify: Notify) -> io::Result<Self> {
        let (records, ledger) = (Arc::new(Records::new(folder)), Arc::new(Ledger::new(limits)));
        let earlier = records.read()?.into_iter().map(|record| {
            let output = ledger.reopen(records.output_of(&record.status.id));
            Arc::new(Process::ended(record, output))
        });
        let spec = Arc::new(spec);
        Ok(Self {
            all: Mutex::new(earlier.collect()),
            jails: Jails::new(Arc::clone(&spec), Arc::clone(&notify)).into(),
            spec,
            limits,
            notify,
            records,
            ledger,
        })
    }

    /// Whether every command has the network, so that none need ask.
    pub fn has_network(&self) -> bool {
        self.spec.allow_net || self.spec.mode == crate::Mode::Off
    }

    /// Starts a process for the package `owner`. This blocks while a jail is built. For a filtered
    /// command it also returns the listener that is its only way out.
    pub fn start(
        &self,
        owner: &str,
        command: &Command,
    ) -> Result<(Arc<Process>, Option<TcpListener>), ProcessError> {
        self.start_with(owner, command, None)
    }

    /// For a program that speaks a protocol. The caller gets its stdout and its stdin, and its output is
    /// only its stderr.
    pub fn start_with_pipes(
        &self,
        command: &Command,
    ) -> Result<(Arc<Process>, (OwnedFd, OwnedFd)), ProcessError> {
        let (stdout, theirs) = io::pipe()?;
        let (process, _) = self.start_with("", command, Some(theirs.into()))?;
        // One that has ended already has no input, and is like one that reads none.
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
    ) -> Result<(Arc<Process>, Option<TcpListener>), ProcessError> {
        check(command).map_err(ProcessError::Invalid)?;
        let mut jails = lock(&self.jails);
        let id = self.next_id()?;
        let (jail, listener) = match command.network {
            Network::Filtered { sees_folders } => {
                jails.filtered(sees_folders).map(|(jail, listener)| (jail, Some(listener)))?
            }
            network => (jails.get(network == Network::Host || self.has_network())?, None),
        };

        let failed = |source| ProcessError::Start { program: command.argv[0].clone(), source };
        let (keeper, ends) = jail.spawn(&id, command, stdout).map_err(failed)?;

        let output = self.ledger.create(self.records.output_of(&id));
        let (process, requests) = Process::running(id, owner, command, output, ends.input, &jail)?;
        self.records.append(&process.record())?;
        let (spec, records) = (Arc::clone(&self.spec), Arc::clone(&self.records));
        Pump {
            process: Arc::clone(&process),
            jail,
            spec,
            records,
            keeper,
            requests,
            output: Some(ends.output),
            command: command.clone(),
        }
        .start()?;
        lock(&self.all).push(Arc::clone(&process));
        Ok((process, listener))
    }

    /// Oldest first.
    pub fn of(&self, owner: &str) -> Vec<Arc<Process>> {
        lock(&self.all).iter().filter(|process| process.owner == owner).cloned().collect()
    }

    pub fn find(&self, owner: &str, id: &str) -> Result<Arc<Process>, ProcessError> {
        let all = lock(&self.all);
        let own = all.iter().rev().filter(|process| process.owner == owner);
        own.clone().find(|process| process.id == id).cloned().ok_or_else(|| {
            let latest: Vec<_> =
                own.take(NAMED_AT_MOST).map(|process| process.id.as_str()).collect();
            let known = match latest.as_slice() {
                [] => "None was started in this session.".to_owned(),
                latest => format!("The latest are: {}.", latest.join(", ")),
            };
            ProcessError::Unknown { id: id.to_owned(), known }
        })
    }

    /// A process's status. Meanwhile the user is told of what the tripwire caught, and the model too.
    pub fn status(&self, process: &Process) -> Status {
        let mut status = process.status();
        if status.state != State::Running {
            process.status.send_modify(|status| status.is_end_known = true);
        }
        // Another call may be building a jail, and a later look will do.
        if let Some(change) =
            self.jails.try_lock().ok().and_then(|mut jails| self.change(&mut jails))
        {
            (self.notify)(&change);
            status.notes.push(change);
        }
        status
    }

    /// Those that ended with an earlier run of the session. Each is returned once.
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

    /// The jail that commands get, and what the user was told of it.
    pub(crate) fn describe(&self) -> Result<(Kind, Vec<String>), JailError> {
        let mut jails = lock(&self.jails);
        Ok((jails.get(self.has_network())?.plan.kind, jails.remarks.clone()))
    }

    /// Ends every process and jail, and returns what the user should hear of that.
    pub fn close(&self) -> Vec<String> {
        let ids: Vec<_> =
            lock(&self.all).iter().filter(|it| it.is_alive()).map(|it| it.id.clone()).collect();
        let ended =
            (!ids.is_empty()).then(|| format!("Ended with the session: {}.", ids.join(", ")));
        ended.into_iter().chain(self.close_quietly()).collect()
    }

    /// The same where it is no news that they ran. It still tells of what the tripwire caught.
    pub fn close_quietly(&self) -> Option<String> {
        let mut jails = lock(&self.jails);
        let all = lock(&self.all).clone();
        all.iter().filter(|it| it.is_alive()).for_each(|it| it.stop(State::SessionClosed));
        all.iter().for_each(|process| process.join());
        // Before the jail takes its placeholders away.
        let change = self.change(&mut jails);
        jails.close();
        change
    }

    fn change(&self, jails: &mut Jails) -> Option<String> {
        let names: Vec<_> =
            jails.tripwire.changed().iter().map(|path| self.spec.shown(path)).collect();
        (!names.is_empty()).then(|| {
            format!("These changed while commands ran, and decide what git or harness runs outside the jail: {}. They should be checked.", some_of(names, NAMED_AT_MOST))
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
