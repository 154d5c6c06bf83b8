//! The thread that follows one process: it saves the output, keeps the deadline, and settles the state.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::Signal;
use serde::{Deserialize, Serialize};

use super::record::Records;
use super::{Command, Process, State};
use crate::hints::Failure;
use crate::jail::Jail;
use crate::wire::{self, News};
use crate::{Spec, lock};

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
/// Between TERM and KILL, so that git, for one, can remove its lock.
const GRACE: Duration = Duration::from_secs(1);
/// A process that exits this soon after a signal has ended of it.
const AFTERMATH: Duration = Duration::from_secs(2);
/// In a terminal these are for the job in front, not those behind it, so they go as their keys.
const KEYS: [(Signal, u8); 2] = [(Signal::INT, 0x03), (Signal::QUIT, 0x1C)];
/// After this a KILL has failed, as when a command has stopped its keeper.
const KILL_TIMEOUT: Duration = Duration::from_secs(5);
const CHUNK_BYTES: usize = 64 << 10;
/// More than a pipe holds.
const DRAIN_CHUNKS: usize = 32;
const EXPLAINED_BYTES: u64 = 8 << 10;
const JAIL_LOST: &str =
    "Its jail was ended, with every process in it. The next command gets a new one.";

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Request {
    Signal(i32),
    /// End it, in this state.
    Stop(State),
    /// It got input, so it has outlived any signal.
    Typed,
}

pub(super) struct Pump {
    pub(super) process: Arc<Process>,
    pub(super) command: Command,
    pub(super) jail: Arc<Jail>,
    pub(super) spec: Arc<Spec>,
    pub(super) records: Arc<Records>,
    pub(super) keeper: UnixStream,
    pub(super) requests: UnixStream,
    /// `None` once it has ended.
    pub(super) output: Option<File>,
}

/// How the process stands.
#[derive(Default)]
struct Course {
    /// The state that it is being ended in.
    stopping: Option<State>,
    signalled: Option<(Signal, Instant)>,
    has_ended: bool,
    alarm: Option<(Instant, Alarm)>,
}

#[derive(Clone, Copy)]
enum Alarm {
    Deadline,
    Kill,
    GiveUp,
}

impl Pump {
    pub(super) fn start(self) -> io::Result<()> {
        let process = Arc::clone(&self.process);
        let deadline = self.command.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let course =
            Course { alarm: deadline.map(|at| (at, Alarm::Deadline)), ..Course::default() };
        *lock(&process.pump) = Some(std::thread::Builder::new().spawn(move || self.run(course))?);
        Ok(())
    }

    fn run(mut self, mut course: Course) {
        let mut chunk = vec![0; CHUNK_BYTES];
        let is_lost = loop {
            let [news, request, output] = self.wait(course.alarm.map(|(at, _)| at));
            if output {
                self.save(&mut chunk, 1);
            }
            if request && let Ok(request) = wire::receive(&self.requests) {
                self.serve(request, &mut course);
            }
            match news.then(|| wire::receive(&self.keeper)) {
                Some(Ok(News::Ended { code, signal, alone })) => {
                    self.note_end(code, signal, &mut course);
                    if alone {
                        break false;
                    } else if course.stopping.is_none() {
                        self.save(&mut chunk, DRAIN_CHUNKS);
                        self.settle(State::Exited, true);
                    }
                }
                Some(Ok(News::Gone)) => break false,
                Some(_) => break true,
                None => {}
            }
            match course.alarm.take_if(|(at, _)| *at <= Instant::now()) {
                Some((_, Alarm::Deadline)) => self.stop(State::Timeout, &mut course),
                Some((_, Alarm::Kill)) => self.kill(&mut course),
                Some((_, Alarm::GiveUp)) => break true,
                None => {}
            }
        };

        if is_lost {
            self.jail.tear_down();
            self.process.status.send_modify(|status| status.notes.push(JAIL_LOST.to_owned()));
        } else if course.stopping.is_some() {
            self.jail.sweep(&self.process.id);
        }
        self.save(&mut chunk, DRAIN_CHUNKS);
        lock(&self.process.output).finish();
        // Closed first, so that no request is left waiting for a reader.
        let _ = self.requests.shutdown(std::net::Shutdown::Both);
        *lock(&self.process.requests) = None;
        self.settle(
            course.stopping.unwrap_or(if course.has_ended {
                State::Exited
            } else {
                State::Cancelled
            }),
            false,
        );
        // Or else a session of many commands would keep each one's stack.
        drop(self.process.pump.try_lock().map(|mut pump| pump.take()));
    }

    /// Which of the keeper, the requests and the output can be read.
    fn wait(&self, until: Option<Instant>) -> [bool; 3] {
        let sources = [self.keeper.as_fd(), self.requests.as_fd()].into_iter();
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
                    let mut output = lock(&self.process.output);
                    output.append(&chunk[..length]);
                    self.process.status.send_modify(|status| status.output_bytes = output.printed);
                }
                Some(Err(error)) if error.kind() == io::ErrorKind::WouldBlock => return,
                Some(Err(error)) if error.kind() == io::ErrorKind::Interrupted => {}
                // A terminal ends with an error.
                _ => return self.output = None,
            }
        }
    }

    fn serve(&self, request: Request, course: &mut Course) {
        match request {
            Request::Typed => course.signalled = None,
            Request::Stop(state) => self.stop(state, course),
            Request::Signal(number) => match Signal::from_named_raw(number) {
                Some(Signal::KILL) => {
                    course.stopping.get_or_insert(State::Cancelled);
                    self.kill(course);
                }
                Some(signal) if course.has_ended && ENDING_SIGNALS.contains(&signal) => {
                    self.stop(State::Cancelled, course)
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
                        course.signalled = Some((signal, Instant::now()));
                    }
                }
                None => {}
            },
        }
    }

    fn stop(&self, state: State, course: &mut Course) {
        if course.stopping.is_none() {
            let keeps_its_exit = course.has_ended && state == State::SessionClosed;
            course.stopping = Some(if keeps_its_exit { State::Exited } else { state });
            self.signal(Signal::TERM);
            // An interactive shell ignores TERM.
            if self.process.is_terminal {
                self.signal(Signal::HUP);
            }
            course.alarm = Some((Instant::now() + GRACE, Alarm::Kill));
        }
    }

    fn kill(&self, course: &mut Course) {
        self.signal(Signal::KILL);
        course.alarm = Some((Instant::now() + KILL_TIMEOUT, Alarm::GiveUp));
    }

    fn signal(&self, signal: Signal) {
        self.jail.signal(&self.process.id, &self.keeper, signal);
    }

    fn note_end(&self, code: Option<i32>, signal: Option<i32>, course: &mut Course) {
        course.has_ended = true;
        if course.stopping.is_none() {
            let is_cancelled = course.signalled.is_some_and(|(sent, at)| {
                signal == Some(sent.as_raw()) || at.elapsed() < AFTERMATH
            });
            course.stopping = is_cancelled.then_some(State::Cancelled);
            course.alarm = is_cancelled.then(|| (Instant::now() + GRACE, Alarm::Kill));
        }
        let name = |number: i32| {
            let known = SIGNALS.iter().find(|(_, signal)| signal.as_raw() == number);
            known.map_or_else(|| number.to_string(), |(name, _)| (*name).to_owned())
        };
        let elapsed_ms = self.process.elapsed_ms();
        self.process.status.send_modify(|status| {
            // As a shell gives it.
            status.exit_code = code.or(signal.map(|signal| 128 + signal));
            (status.signal, status.elapsed_ms) = (signal.map(name), elapsed_ms);
        });
    }

    fn settle(&self, state: State, lingers: bool) {
        let mut record = self.process.record();
        if record.status.state == State::Running
            && matches!(state, State::Exited | State::Timeout)
            && record.status.exit_code != Some(0)
        {
            let start = record.status.output_bytes.saturating_sub(EXPLAINED_BYTES);
            let (_, tail) = self.process.read(start, EXPLAINED_BYTES).unwrap_or_default();
            let failure = Failure {
                spec: &self.spec,
                plan: &self.jail.plan,
                command: &self.command,
                exit_code: record.status.exit_code,
                printed: &String::from_utf8_lossy(&tail),
            };
            record.status.notes.extend(failure.hints());
        }
        (record.status.state, record.status.lingers) = (state, lingers);
        if let Err(error) = self.records.append(&record) {
            record.status.notes.push(format!("Its end could not be recorded: {error}."));
        }
        self.process.status.send_replace(record.status);
        *lock(&self.process.input) = None;
    }
}
