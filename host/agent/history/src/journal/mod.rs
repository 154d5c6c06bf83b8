//! Logs the changes to the project from a turn's first write to its end, and who made them. A turn
//! that only reads takes no snapshot, and so has no overhead.
//!
//! The project is scanned whenever the turn starts or stops running anything, so each scan covers
//! a time that was all the turn's or all the user's.

mod activity;
mod tracking;
mod unfinished;

use std::sync::{Arc, Mutex, Weak};

use harness_base::{CallId, Error, Result, blocking, lock};
use harness_config::Settings;
use harness_fs::Folders;
use harness_jail::{Process, State as ProcessState, Status};
use harness_loop::{CommandRun, Event, Recorder};
use harness_runtime::{StartedProcess, WriteObserver, command_line};
use tokio_util::sync::CancellationToken;

use self::activity::Activity;
use self::tracking::Tracking;

/// Takes a snapshot before a turn's first write, and logs the changed files around each write.
pub struct Journal {
    settings: Arc<Settings>,
    folders: Arc<Folders>,
    recorder: Recorder,
    state: tokio::sync::Mutex<State>,
    activity: Mutex<Activity>,
    /// Why undo could not cover any further write of this turn.
    failure: Mutex<Option<Error>>,
    this: Weak<Self>,
}

#[derive(Debug, Default)]
enum State {
    /// Nothing is tracked: no turn is running, or the session is read-only.
    #[default]
    Off,
    BeforeFirstWrite,
    Tracking(Box<Tracking>),
}

impl Journal {
    pub fn new(settings: &Settings, folders: Arc<Folders>, recorder: Recorder) -> Arc<Self> {
        Arc::new_cyclic(|this| Self {
            settings: Arc::new(settings.clone()),
            state: tokio::sync::Mutex::default(),
            activity: Mutex::default(),
            failure: Mutex::default(),
            this: Weak::clone(this),
            folders,
            recorder,
        })
    }

    pub async fn begin_turn(&self) {
        let mut state = self.state.lock().await;
        *lock(&self.activity) = Activity::default();
        *state = if self.settings.read_only { State::Off } else { State::BeforeFirstWrite };
    }

    /// Returns why the turn must stop, if undo cannot cover what it would write.
    pub fn failure(&self) -> Option<Error> {
        lock(&self.failure).clone()
    }

    pub async fn end_turn(&self) {
        let mut state = self.state.lock().await;
        if let State::Tracking(mut tracking) = std::mem::take(&mut *state) {
            let recorder = self.recorder.clone();
            let has_failed = self.failure().is_some();
            let finished = blocking(move || {
                if let Some(error) = tracking.scan(None).err().filter(|_| !has_failed) {
                    recorder.notify(format!("Undo may not cover the end of this turn: {error}"));
                }
                tracking.finish();
                Ok(tracking)
            });
            let tracking = finished.await;
            // Closing an inotify watch blocks for milliseconds, so nothing waits for that.
            tokio::task::spawn_blocking(move || drop(tracking));
        }
        let background = lock(&self.activity).last_running.take();
        if let Some(process) = background.filter(|it| it.status().state != ProcessState::Running) {
            self.log_command(None, process);
        }
        *lock(&self.failure) = None;
    }

    /// Logs how a command stands, for the turn's receipt.
    fn log_command(&self, sub_agent: Option<&str>, process: Arc<Process>) {
        let Status { id, argv, state, exit_code, .. } = process.status();
        let mut command = command_line(&argv);
        harness_secrets::known().mask_text(&mut command);
        let exit_code = exit_code.filter(|_| state == ProcessState::Exited);
        let run = CommandRun::new(id, command, state.name(), exit_code);
        self.recorder.for_agent(sub_agent).emit_best_effort(&Event::CommandRan(run));
        lock(&self.activity).last_running = (state == ProcessState::Running).then_some(process);
    }

    /// Logs what has changed. The events are emitted off the runtime too, since a listener may
    /// compute a diff.
    async fn scan(&self, state: &mut State, call: Option<CallId>) {
        let mut tracking = match std::mem::take(state) {
            State::Tracking(tracking) => tracking,
            other => return *state = other,
        };
        let scanned = blocking(move || Ok((tracking.scan(call), tracking))).await;
        let outcome = scanned.and_then(|(outcome, tracking)| {
            *state = State::Tracking(tracking);
            outcome
        });
        outcome.unwrap_or_else(|error| self.fail(error));
    }

    /// Changes the activity, and scans if the turn has thereby started or stopped running.
    async fn update(&self, call: Option<CallId>, change: impl FnOnce(&mut Activity)) {
        let mut state = self.state.lock().await;
        change(&mut lock(&self.activity));
        let is_running = lock(&self.activity).is_running();
        if matches!(&*state, State::Tracking(it) if it.heartbeat.is_beating() != is_running) {
            self.scan(&mut state, call).await;
            state.set_running(is_running);
        }
    }

    fn fail(&self, error: Error) {
        lock(&self.failure).get_or_insert(error.context("stopped before the next change to files"));
    }

    /// Scans when a process that outlives its call has ended.
    fn await_end(&self, process: Arc<Process>) {
        let journal = Weak::clone(&self.this);
        tokio::spawn(async move {
            process.wait_until_gone().await;
            if let Some(journal) = journal.upgrade() {
                journal.update(None, |_| {}).await;
            }
        });
    }
}

impl State {
    fn set_running(&mut self, is_running: bool) {
        if let Self::Tracking(tracking) = self {
            tracking.heartbeat.set_beating(is_running);
        }
    }
}

#[async_trait::async_trait]
impl WriteObserver for Journal {
    async fn before_write(&self, call: Option<CallId>, cancel: &CancellationToken) -> Result<()> {
        let mut state = self.state.lock().await;
        self.failure().map_or(Ok(()), Err)?;
        match &*state {
            State::Off => return Ok(()),
            State::BeforeFirstWrite => {
                let settings = Arc::clone(&self.settings);
                let folders = Arc::clone(&self.folders);
                let recorder = self.recorder.clone();
                let stop = cancel.clone();
                match blocking(move || Tracking::start(&settings, folders, recorder, &stop)).await {
                    Ok(tracking) => *state = State::Tracking(Box::new(tracking)),
                    Err(_) if cancel.is_cancelled() => {}
                    Err(error) => self.fail(error),
                }
            }
            // What another call is changing is logged when that call ends.
            State::Tracking(it)
                if it.heartbeat.is_beating() && lock(&self.activity).has_calls() => {}
            State::Tracking(_) => self.scan(&mut state, None).await,
        }
        self.failure().map_or(Ok(()), Err)?;
        lock(&self.activity).start_call(call);
        state.set_running(true);
        Ok(())
    }

    async fn after_write(&self, call: Option<CallId>) {
        let mut state = self.state.lock().await;
        let started = lock(&self.activity).end_call(&call);
        let leftovers: Vec<_> = started.iter().filter(|it| it.is_alive()).cloned().collect();
        let agent = call.as_ref().and_then(|it| it.agent.clone());
        // This is read before the scan, or a process's last writes could fall between the two.
        let is_running = lock(&self.activity).is_running();
        self.scan(&mut state, call).await;
        state.set_running(is_running);
        leftovers.into_iter().for_each(|process| self.await_end(process));
        if !matches!(*state, State::Off) {
            started.into_iter().for_each(|process| self.log_command(agent.as_deref(), process));
        }
    }

    fn process_started(&self, started: StartedProcess) {
        lock(&self.activity).start_process(started);
    }

    async fn before_question(&self, call: CallId) {
        self.update(Some(call.clone()), |activity| activity.start_question(&call)).await;
    }

    async fn after_question(&self, call: CallId) {
        self.update(None, |activity| activity.end_question(&call)).await;
    }
}

impl std::fmt::Debug for Journal {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Journal").field("state", &self.state).finish_non_exhaustive()
    }
}
