//! The thread that monitors one process. It saves the output, enforces the timeout and the limits,
//! forwards signals and publishes the final state.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::{Duration, Instant};

use harness_base::lock;
use harness_jail_limits::Watchdog;
use harness_secrets::OutputMask;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::Signal;
use serde::{Deserialize, Serialize};

use super::record::Records;
use super::{Process, State};
use crate::hints::{self, Failure};
use crate::jail::Jail;
use crate::wire::{self, ReaperEvent};
use crate::{Command, Spec};

pub(super) const SIGNALS: [(&str, Signal); 17] = [
    ("HUP", Signal::HUP),
    ("INT", Signal::INT),
    ("QUIT", Signal::QUIT),
    ("ILL", Signal::ILL),
    ("ABRT", Signal::ABORT),
    ("BUS", Signal::BUS),
    ("FPE", Signal::FPE),
    ("KILL", Signal::KILL),
    ("USR1", Signal::USR1),
    ("SEGV", Signal::SEGV),
    ("USR2", Signal::USR2),
    ("PIPE", Signal::PIPE),
    ("ALRM", Signal::ALARM),
    ("TERM", Signal::TERM),
    ("CONT", Signal::CONT),
    ("STOP", Signal::STOP),
    ("SYS", Signal::SYS),
];
pub(super) const ENDING_SIGNALS: [Signal; 5] =
    [Signal::HUP, Signal::INT, Signal::QUIT, Signal::TERM, Signal::KILL];
/// The delay between TERM and KILL, so that a program such as git can remove its lock file.
const GRACE_PERIOD: Duration = Duration::from_secs(1);
/// A process that exits this soon after a terminating signal counts as cancelled by it.
const SIGNAL_EXIT_WINDOW: Duration = Duration::from_secs(2);
/// In a terminal these signals are sent as keystrokes, so that only the foreground job gets them.
const KEYS: [(Signal, u8); 2] = [(Signal::INT, 0x03), (Signal::QUIT, 0x1C)];
/// After this long a KILL counts as failed, as when a command has suspended its reaper.
const KILL_TIMEOUT: Duration = Duration::from_secs(5);
const CHUNK_BYTES: usize = 64 << 10;
/// Enough chunks to drain a full pipe.
const DRAIN_CHUNKS: usize = 32;
/// How much of the end of a command's output is searched for hints.
const HINT_TAIL_BYTES: u64 = 8 << 10;
const JAIL_LOST: &str =
    "Its jail was ended, with every process in it. The next command gets a new one.";

/// A message from a [`Process`] handle to its monitor thread.
#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Request {
    Signal(i32),
    /// Ends the process, and gives it this final state.
    Stop(State),
    /// The process was sent input, so a later exit is not attributed to an earlier signal.
    Typed,
    Pause,
    Resume,
}

pub(super) struct Monitor {
    pub(super) process: Arc<Process>,
    pub(super) command: Command,
    pub(super) jail: Arc<Jail>,
    pub(super) spec: Arc<Spec>,
    pub(super) secrets: OutputMask,
    pub(super) records: Arc<Records>,
    pub(super) reaper: UnixStream,
    pub(super) watchdog: Option<Watchdog>,
    pub(super) requests: UnixStream,
    /// The process's output stream, or `None` once that has closed.
    pub(super) output: Option<File>,
}

/// What the monitor knows about the process's progress towards its end.
#[derive(Default)]
struct Progress {
    /// The final state to report, once the process is being stopped.
    stopping: Option<State>,
    signalled: Option<(Signal, Instant)>,
    has_ended: bool,
    timer: Option<(Instant, Timer)>,
    /// How many pauses are in force, and the time that was left when the first began.
    pauses: usize,
    time_left: Option<Duration>,
}

#[derive(Clone, Copy)]
enum Timer {
    Deadline,
    Kill,
    GiveUp,
}

impl Monitor {
    pub(super) fn start(self) -> io::Result<()> {
        let process = Arc::clone(&self.process);
        let deadline = self.command.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let progress =
            Progress { timer: deadline.map(|at| (at, Timer::Deadline)), ..Progress::default() };
        *lock(&process.monitor) =
            Some(std::thread::Builder::new().spawn(move || self.run(progress))?);
        Ok(())
    }

    fn run(mut self, mut progress: Progress) {
        let mut chunk = vec![0; CHUNK_BYTES];
        let is_lost = loop {
            let next_check = self.watchdog.as_ref().and_then(Watchdog::next_check);
            let wake_at = progress.timer.map(|(at, _)| at).into_iter().chain(next_check).min();
            let [event, request, output] = self.wait(wake_at);
            self.enforce_limits(event, &mut progress);
            if output {
                self.save(&mut chunk, 1);
            }
            if request && let Ok(request) = wire::receive(&self.requests) {
                self.serve(request, &mut progress);
            }
            match event.then(|| wire::receive(&self.reaper)) {
                Some(Ok(ReaperEvent::Ended { code, signal, alone })) => {
                    self.note_end(code, signal, &mut progress);
                    if alone {
                        break false;
                    } else if progress.stopping.is_none() {
                        self.save(&mut chunk, DRAIN_CHUNKS);
                        self.publish_state(State::Exited, true);
                    }
                }
                Some(Ok(ReaperEvent::Gone)) => break false,
                Some(_) => break true,
                None => {}
            }
            match progress.timer.take_if(|(at, _)| *at <= Instant::now()) {
                Some((_, Timer::Deadline)) => self.stop(State::Timeout, &mut progress),
                Some((_, Timer::Kill)) => self.kill(&mut progress),
                Some((_, Timer::GiveUp)) => break true,
                None => {}
            }
        };

        if is_lost {
            self.jail.tear_down();
            self.process.status.send_modify(|status| status.notes.push(JAIL_LOST.to_owned()));
        } else if progress.stopping.is_some() {
            self.jail.kill_leftovers(&self.process.id);
        }
        self.save(&mut chunk, DRAIN_CHUNKS);
        let last = self.secrets.finish();
        self.store(&last);
        lock(&self.process.output).finish();
        // Shut the socket down first, so that no sender stays blocked while it holds the lock.
        let _ = self.requests.shutdown(std::net::Shutdown::Both);
        *lock(&self.process.requests) = None;
        self.publish_state(
            progress.stopping.unwrap_or(if progress.has_ended {
                State::Exited
            } else {
                State::Cancelled
            }),
            false,
        );
        // Detach this thread, or a session of many commands would keep every thread's stack.
        drop(self.process.monitor.try_lock().map(|mut monitor| monitor.take()));
    }

    /// Polls the reaper's socket, the requests and the output, and returns which are readable.
    fn wait(&self, until: Option<Instant>) -> [bool; 3] {
        let sources = [self.reaper.as_fd(), self.requests.as_fd()].into_iter();
        let sources = sources.chain(self.output.as_ref().map(AsFd::as_fd));
        let mut polled: Vec<_> =
            sources.map(|it| PollFd::from_borrowed_fd(it, PollFlags::IN)).collect();
        let left = until
            .and_then(|at| Timespec::try_from(at.saturating_duration_since(Instant::now())).ok());
        let _ = poll(&mut polled, left.as_ref());
        std::array::from_fn(|index| polled.get(index).is_some_and(|it| !it.revents().is_empty()))
    }

    fn save(&mut self, chunk: &mut [u8], most_chunks: usize) {
        for _ in 0..most_chunks {
            match self.output.as_mut().map(|output| output.read(chunk)) {
                Some(Ok(length @ 1..)) => {
                    let masked = self.secrets.mask(&chunk[..length]);
                    self.store(&masked);
                }
                Some(Err(error)) if error.kind() == io::ErrorKind::WouldBlock => return,
                Some(Err(error)) if error.kind() == io::ErrorKind::Interrupted => {}
                // A terminal reports its end as an error, not as EOF.
                _ => return self.output = None,
            }
        }
    }

    fn store(&self, bytes: &[u8]) {
        if !bytes.is_empty() {
            let mut output = lock(&self.process.output);
            output.append(bytes).iter().for_each(|error| self.records.failure.note(error));
            self.process.status.send_modify(|status| status.output_bytes = output.printed);
        }
    }

    fn serve(&self, request: Request, progress: &mut Progress) {
        match request {
            Request::Typed => progress.signalled = None,
            Request::Pause => self.pause(progress),
            Request::Resume => self.resume(progress),
            Request::Stop(state) => self.stop(state, progress),
            Request::Signal(number) => match Signal::from_named_raw(number) {
                Some(Signal::KILL) => {
                    progress.stopping.get_or_insert(State::Cancelled);
                    self.kill(progress);
                }
                Some(signal) if progress.has_ended && ENDING_SIGNALS.contains(&signal) => {
                    self.stop(State::Cancelled, progress)
                }
                Some(signal) => {
                    match KEYS
                        .iter()
                        .find(|(known, _)| *known == signal && self.process.is_terminal)
                    {
                        Some((_, key)) => self.process.press(*key),
                        None => self.signal(signal),
                    }
                    if ENDING_SIGNALS.contains(&signal) {
                        progress.signalled = Some((signal, Instant::now()));
                    }
                }
                None => {}
            },
        }
    }

    fn pause(&self, progress: &mut Progress) {
        progress.pauses += 1;
        if let Some((at, _)) = progress.timer.take_if(|(_, timer)| matches!(timer, Timer::Deadline))
        {
            progress.time_left = Some(at.saturating_duration_since(Instant::now()));
            // A shell in a terminal would take a suspended job for one that the user put aside.
            if !self.process.is_terminal {
                self.signal(Signal::STOP);
            }
        }
    }

    fn resume(&self, progress: &mut Progress) {
        progress.pauses = progress.pauses.saturating_sub(1);
        if let Some(left) = progress.time_left.take_if(|_| progress.pauses == 0) {
            self.signal(Signal::CONT);
            if progress.stopping.is_none() && !progress.has_ended {
                progress.timer = Instant::now().checked_add(left).map(|at| (at, Timer::Deadline));
            }
        }
    }

    fn stop(&self, state: State, progress: &mut Progress) {
        if progress.stopping.is_none() {
            let keeps_its_exit = progress.has_ended && state == State::SessionClosed;
            progress.stopping = Some(if keeps_its_exit { State::Exited } else { state });
            self.signal(Signal::TERM);
            if progress.time_left.take().is_some() {
                self.signal(Signal::CONT);
            }
            // An interactive shell ignores TERM.
            if self.process.is_terminal {
                self.signal(Signal::HUP);
            }
            progress.timer = Some((Instant::now() + GRACE_PERIOD, Timer::Kill));
        }
    }

    fn enforce_limits(&mut self, has_ended: bool, progress: &mut Progress) {
        if let Some(excess) = self.watchdog.as_mut().and_then(|it| it.check(has_ended)) {
            self.process.note(excess.to_string());
            progress.stopping.get_or_insert(State::Exited);
            self.kill(progress);
        }
    }

    fn kill(&self, progress: &mut Progress) {
        self.signal(Signal::KILL);
        progress.timer = Some((Instant::now() + KILL_TIMEOUT, Timer::GiveUp));
    }

    fn signal(&self, signal: Signal) {
        self.jail.signal(&self.process.id, &self.reaper, signal);
    }

    fn note_end(&self, code: Option<i32>, signal: Option<i32>, progress: &mut Progress) {
        progress.has_ended = true;
        if progress.stopping.is_none() {
            let is_cancelled = progress.signalled.is_some_and(|(sent, at)| {
                signal == Some(sent.as_raw()) || at.elapsed() < SIGNAL_EXIT_WINDOW
            });
            progress.stopping = is_cancelled.then_some(State::Cancelled);
            progress.timer = is_cancelled.then(|| (Instant::now() + GRACE_PERIOD, Timer::Kill));
        }
        let name = |number: i32| {
            let known = SIGNALS.iter().find(|(_, signal)| signal.as_raw() == number);
            known.map_or_else(|| number.to_string(), |(name, _)| (*name).to_owned())
        };
        let elapsed_ms = self.process.elapsed_ms();
        self.process.status.send_modify(|status| {
            // As in a shell, death by a signal gives the exit code 128 plus the signal's number.
            status.exit_code = code.or(signal.map(|signal| 128 + signal));
            (status.signal, status.elapsed_ms) = (signal.map(name), elapsed_ms);
        });
    }

    /// Records and publishes the process's new state, with any hints, and closes its
    /// input.
    fn publish_state(&self, state: State, has_leftovers: bool) {
        let mut record = self.process.record();
        let known_notes = record.status.notes.len();
        if record.status.state == State::Running && matches!(state, State::Exited | State::Timeout)
        {
            let start = record.status.output_bytes.saturating_sub(HINT_TAIL_BYTES);
            let (_, tail) = self.process.read(start, HINT_TAIL_BYTES).unwrap_or_default();
            let failure = Failure {
                spec: &self.spec,
                plan: &self.jail.plan,
                command: &self.command,
                exit_code: record.status.exit_code,
                has_cgroup: self.watchdog.as_ref().is_some_and(Watchdog::has_cgroup),
                printed: &hints::errors_in(&tail, &self.command, record.status.exit_code),
            };
            record.status.notes.extend(failure.hints());
            record.status.needs = failure.needs();
        }
        (record.status.state, record.status.has_leftovers) = (state, has_leftovers);
        if let Err(error) = self.records.append(&record) {
            self.records.failure.note(&error);
            record.status.notes.push(format!("Its end could not be recorded: {error}."));
        }
        self.process.status.send_modify(|status| {
            // The proxy may have added a note meanwhile.
            record.status.notes.extend(status.notes.drain(known_notes..));
            *status = record.status;
        });
        *lock(&self.process.input) = None;
    }
}
