//! Logs the changes that a turn makes to the project, from its first write to its end. A turn that
//! only reads takes no snapshot, and so has no overhead.

use std::sync::Arc;
use std::time::SystemTime;

use harness_base::{CallId, Error, blocking};
use harness_config::Settings;
use harness_fs::Folders;
use harness_loop::{Event, Recorder};
use harness_runtime::WriteObserver;
use harness_snapshots::{Limits, Store, Tracker};
use tokio::sync::Mutex;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::sessions::{HEARTBEAT_INTERVAL, snapshot_limits, snapshot_store};

const PAST_CAP: &str = "The project has more than undo keeps, so some of its files are not covered. Raise max_snapshot_mib, or have .gitignore name what is generated.";

/// Takes a snapshot before a turn's first write, and logs the changed files after each write.
#[derive(Debug)]
pub struct Journal {
    folders: Arc<Folders>,
    store: Store,
    limits: Limits,
    is_read_only: bool,
    recorder: Recorder,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
enum State {
    /// Nothing is tracked: no turn is running, the session is read-only, or tracking has failed.
    #[default]
    Off,
    BeforeFirstWrite,
    Tracking {
        tracker: Box<Tracker>,
        heartbeat: DropGuard,
    },
}

impl Journal {
    pub fn new(settings: &Settings, folders: Arc<Folders>, recorder: Recorder) -> Self {
        let store = snapshot_store(settings);
        let limits = snapshot_limits(settings);
        Self {
            store,
            limits,
            is_read_only: settings.read_only,
            state: Mutex::default(),
            folders,
            recorder,
        }
    }

    pub async fn begin_turn(&self) {
        *self.state.lock().await =
            if self.is_read_only { State::Off } else { State::BeforeFirstWrite };
    }

    pub async fn end_turn(&self) {
        self.after_write(None).await;
        if let State::Tracking { mut tracker, .. } = std::mem::take(&mut *self.state.lock().await) {
            tracker.save();
            let _ = fs_err::remove_file(self.recorder.session().stored().heartbeat_path());
            // Closing an inotify watch blocks for milliseconds, so drop the tracker off the
            // runtime.
            tokio::task::spawn_blocking(move || drop(tracker));
        }
    }

    fn give_up(&self, what: &str, error: &Error) -> State {
        self.recorder.notify(format!("Undo cannot cover {what}: {}", error.message()));
        State::Off
    }
}

#[async_trait::async_trait]
impl WriteObserver for Journal {
    async fn before_write(&self, cancel: &CancellationToken) {
        let mut state = self.state.lock().await;
        if !matches!(*state, State::BeforeFirstWrite) {
            return;
        }
        let folders = Arc::clone(&self.folders);
        let store = self.store.clone();
        let limits = self.limits;
        let recorder = self.recorder.clone();
        let stop = cancel.clone();
        let taken = blocking(move || {
            let mut tracker = Box::new(Tracker::open(folders, store, limits)?);
            if tracker.is_new() {
                recorder.emit_best_effort(&Event::Activity {
                    message: "copying the project, for undo".to_owned(),
                });
            }
            let tree = tracker.snapshot(&stop)?;
            let heartbeat = fs_err::File::create(recorder.session().stored().heartbeat_path())?;
            recorder.emit(&Event::Snapshot { tree })?;
            Ok((tracker, heartbeat))
        });
        *state = match taken.await {
            Ok((tracker, heartbeat)) => {
                if tracker.has_passed_cap() {
                    self.recorder.notify(PAST_CAP);
                }
                State::Tracking { tracker, heartbeat: start_heartbeat(heartbeat) }
            }
            Err(_) if cancel.is_cancelled() => State::Off,
            Err(error) => self.give_up("this turn", &error),
        };
    }

    async fn after_write(&self, call: Option<CallId>) {
        let mut state = self.state.lock().await;
        let State::Tracking { mut tracker, heartbeat } = std::mem::take(&mut *state) else {
            return;
        };
        let recorder = self.recorder.clone();
        // The event is emitted off the runtime too, since a listener may compute its diff.
        let logged = blocking(move || {
            let was_past_cap = tracker.has_passed_cap();
            let changes = tracker.changes()?;
            if tracker.has_passed_cap() && !was_past_cap {
                recorder.notify(PAST_CAP);
            }
            if !changes.is_empty() {
                let caller =
                    recorder.for_agent(call.as_ref().and_then(|call| call.agent.as_deref()));
                caller.emit(&Event::FilesChanged { call: call.map(|call| call.id), changes })?;
            }
            Ok(tracker)
        });
        *state = match logged.await {
            Ok(tracker) => State::Tracking { tracker, heartbeat },
            Err(error) => self.give_up("the rest of this turn", &error),
        };
    }
}

/// Updates the heartbeat file's mtime until the guard is dropped. If the process is killed, that
/// time separates the turn's changes from later ones.
fn start_heartbeat(heartbeat: fs_err::File) -> DropGuard {
    let stop = CancellationToken::new();
    tokio::spawn(stop.clone().run_until_cancelled_owned(async move {
        while heartbeat.file().set_modified(SystemTime::now()).is_ok() {
            tokio::time::sleep(HEARTBEAT_INTERVAL).await;
        }
    }));
    stop.drop_guard()
}
