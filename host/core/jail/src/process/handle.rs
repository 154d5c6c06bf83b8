//! The handle through which callers read, write to, signal and wait for one process.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex, Weak};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use harness_base::lock;
use rustix::process::Signal;
use tokio::sync::watch;

use super::monitor::{ENDING_SIGNALS, Request, SIGNALS};
use super::output::Output;
use super::record::Record;
use super::{ProcessError, State, Status};
use crate::jail::Jail;
use crate::{Command, wire};

const MAX_READ_BYTES: u64 = 8 << 20;
/// How long a write waits for a process that is not reading its input.
const INPUT_TIMEOUT: Duration = Duration::from_secs(3);
const INPUT_RETRY: Duration = Duration::from_millis(5);
const MAX_NOTES: usize = 32;
const END_OF_FILE: u8 = 4;
const LEFT_RUNNING: &str =
    "It left processes running, which last until it is cancelled or the session ends.";

/// A running or finished process of the session.
#[derive(Debug)]
pub struct Process {
    pub(super) id: String,
    pub(super) owner: String,
    started: Instant,
    pub(super) is_terminal: bool,
    pub(super) status: watch::Sender<Status>,
    pub(super) output: Mutex<Output>,
    pub(super) input: Mutex<Option<File>>,
    /// The socket to its monitor thread. It is open while the process or any descendant runs.
    pub(super) requests: Mutex<Option<UnixStream>>,
    pub(super) monitor: Mutex<Option<JoinHandle<()>>>,
    jail: Weak<Jail>,
}

/// Keeps a process paused until it is dropped. See [`Process::pause`].
#[derive(Debug)]
pub struct Paused<'a>(&'a Process);

impl Drop for Paused<'_> {
    fn drop(&mut self) {
        self.0.request(Request::Resume);
    }
}

impl Process {
    /// Creates the handle of a new process. Also returns the monitor's end of the request socket.
    pub(super) fn running(
        id: String,
        owner: &str,
        command: &Command,
        output: Output,
        input: File,
        jail: &Arc<Jail>,
    ) -> io::Result<(Arc<Self>, UnixStream)> {
        let (ours, monitor_end) = UnixStream::pair()?;
        let status = Status { id, argv: command.argv.clone(), ..Status::default() };
        let process = Self {
            is_terminal: command.terminal.is_some(),
            input: Some(input).into(),
            requests: Some(ours).into(),
            jail: Arc::downgrade(jail),
            ..Self::new(owner.to_owned(), status, output)
        };
        Ok((Arc::new(process), monitor_end))
    }

    /// Restores a process from an earlier run. If its end was not recorded, the harness was killed.
    pub(super) fn ended(Record { owner, mut status, .. }: Record, mut output: Output) -> Self {
        if status.state == State::Running {
            status.state = State::SessionClosed;
        }
        output.printed = output.printed.max(status.output_bytes);
        status.output_bytes = output.printed;
        Self::new(owner, status, output)
    }

    fn new(owner: String, status: Status, output: Output) -> Self {
        Self {
            id: status.id.clone(),
            owner,
            started: Instant::now(),
            is_terminal: false,
            status: watch::Sender::new(status),
            output: output.into(),
            input: Mutex::default(),
            requests: Mutex::default(),
            monitor: Mutex::default(),
            jail: Weak::new(),
        }
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn status(&self) -> Status {
        let mut status = self.status.borrow().clone();
        status.notes.extend(lock(&self.output).notes());
        if status.state == State::Running {
            status.elapsed_ms = self.elapsed_ms();
        } else if status.has_leftovers {
            status.notes.push(LEFT_RUNNING.to_owned());
        }
        status
    }

    /// Returns what the user could grant so that the command would work, once its end has been
    /// reported. Each privilege is returned only once.
    pub fn take_needs(&self) -> Vec<harness_base::Privilege> {
        let mut needs = Vec::new();
        self.status.send_if_modified(|status| {
            if status.is_end_known {
                needs = std::mem::take(&mut status.needs);
            }
            false
        });
        needs
    }

    /// Adds a note to the status, unless it is a duplicate or the status has too many notes.
    pub fn note(&self, note: String) {
        self.status.send_if_modified(|Status { notes, .. }| {
            match notes.len() {
                _ if notes.contains(&note) => {}
                ..MAX_NOTES => notes.push(note),
                MAX_NOTES => notes.push("More notes are left out.".to_owned()),
                _ => {}
            }
            false
        });
    }

    pub async fn wait_for_end(&self, limit: Duration) {
        self.wait(limit, |status| status.state != State::Running).await;
    }

    /// Waits until more than `beyond` bytes are printed, the process and its descendants have
    /// ended, or `limit` has passed.
    pub async fn wait_for_output(&self, beyond: u64, limit: Duration) {
        self.wait(limit, |status| status.output_bytes > beyond || !status.is_alive()).await;
    }

    /// Waits until the process and its descendants have ended.
    pub async fn wait_until_gone(&self) {
        self.wait(Duration::MAX, |status| !status.is_alive()).await;
    }

    /// Stops the clock of the process's timeout while the user is asked something. A process that has
    /// a timeout is suspended too, so that it does not give up by itself.
    pub fn pause(&self) -> Paused<'_> {
        self.request(Request::Pause);
        Paused(self)
    }

    /// Reads stored output. Also returns where the bytes start, which is after `offset` if the
    /// bytes there were not kept.
    pub fn read(&self, offset: u64, length: u64) -> Result<(u64, Vec<u8>), ProcessError> {
        lock(&self.output).read(offset, length.min(MAX_READ_BYTES)).map_err(|error| {
            match error.kind() {
                io::ErrorKind::NotFound => ProcessError::Dropped(self.id.clone()),
                _ => error.into(),
            }
        })
    }

    pub async fn write(&self, data: &[u8]) -> Result<(), ProcessError> {
        let refuse = |why| ProcessError::NoInput { id: self.id.clone(), why };
        self.request(Request::Typed);
        let mut taken = 0;
        let mut last_taken = Instant::now();
        loop {
            let written = lock(&self.input).as_mut().map(|input| input.write(&data[taken..]));
            match written {
                None if self.status.borrow().state != State::Running => {
                    return Err(refuse("it has ended"));
                }
                Some(Ok(bytes)) if taken + bytes == data.len() => return Ok(()),
                Some(Ok(bytes)) => (taken, last_taken) = (taken + bytes, Instant::now()),
                Some(Err(error)) if error.kind() == io::ErrorKind::WouldBlock => {
                    if last_taken.elapsed() > INPUT_TIMEOUT {
                        return Err(ProcessError::NotReading {
                            id: self.id.clone(),
                            taken,
                            of: data.len(),
                        });
                    }
                    tokio::time::sleep(INPUT_RETRY).await;
                }
                Some(Err(_)) | None => return Err(refuse("its input is closed")),
            }
        }
    }

    /// Closes stdin. A terminal stays open instead, and is sent Ctrl+D.
    pub fn close_input(&self) {
        if self.is_terminal { self.press(END_OF_FILE) } else { *lock(&self.input) = None }
    }

    pub(super) fn press(&self, key: u8) {
        let _ = lock(&self.input).as_mut().map(|terminal| terminal.write(&[key]));
    }

    /// Signals the process and all its descendants. If it has exited but left descendants, a
    /// terminating signal sets its state back to running until they end.
    pub fn signal(&self, name: &str) -> Result<(), ProcessError> {
        let upper = name.trim().to_uppercase();
        let wanted = upper.strip_prefix("SIG").unwrap_or(&upper);
        let is_wanted = |(known, signal): &&(&str, Signal)| {
            *known == wanted || signal.as_raw().to_string() == wanted
        };
        let (_, signal) = SIGNALS.iter().find(is_wanted).ok_or_else(|| {
            ProcessError::Invalid(format!(
                "There is no signal {name:?}. Use INT, TERM, KILL, HUP or another such name."
            ))
        })?;
        if ENDING_SIGNALS.contains(signal) {
            if let Some(jail) = self.jail.upgrade().filter(|_| !self.is_alive()) {
                jail.kill_leftovers(&self.id);
            }
            self.status.send_modify(|status| {
                if std::mem::take(&mut status.has_leftovers) {
                    status.state = State::Running;
                }
            });
        }
        self.request(Request::Signal(signal.as_raw()));
        Ok(())
    }

    /// Ends the process if it is still running, and blocks until it is gone.
    pub fn cancel(&self) {
        if self.status.borrow().state == State::Running {
            self.stop(State::Cancelled);
            self.join();
        }
    }

    /// Starts to end the process and any descendants that it left running. Does not wait.
    pub fn request_stop(&self) {
        self.stop(State::Cancelled);
    }

    pub(super) fn stop(&self, state: State) {
        self.request(Request::Stop(state));
    }

    pub(super) fn join(&self) {
        let mut monitor = lock(&self.monitor);
        let _ = monitor.take().map(JoinHandle::join);
    }

    /// Whether the process or any of its descendants is running.
    pub fn is_alive(&self) -> bool {
        self.status.borrow().is_alive()
    }

    pub(super) fn record(&self) -> Record {
        Record::new(&self.owner, self.status.borrow().clone())
    }

    pub(super) fn elapsed_ms(&self) -> u64 {
        self.started.elapsed().as_millis() as u64
    }

    async fn wait(&self, limit: Duration, is_due: impl Fn(&Status) -> bool) {
        if !limit.is_zero() {
            let _ = tokio::time::timeout(limit, self.status.subscribe().wait_for(is_due)).await;
        }
    }

    fn request(&self, request: Request) {
        if let Some(monitor) = &*lock(&self.requests) {
            let _ = wire::send(monitor, &request);
        }
    }
}
