//! Logs what a turn changes in the project, from its first write to its end. A turn that only reads
//! costs nothing here.

use std::io;
use std::sync::Arc;
use std::time::SystemTime;

use harness_agent::{Event, Recorder, Session};
use harness_sandbox::Folders;
use harness_snapshots::{Limits, Store, Tracker};
use tokio::sync::Mutex;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::Settings;
use crate::sessions::PULSE_INTERVAL;

const PAST_CAP: &str = "The project has more than undo keeps, so some of its files are not covered. Raise max_snapshot_mib, or have .gitignore name what is generated.";

pub(crate) struct Journal {
    folders: Arc<Folders>,
    store: Store,
    limits: Limits,
    is_read_only: bool,
    session: Arc<Session>,
    state: Mutex<State>,
}

#[derive(Default)]
enum State {
    /// Between turns, or after a failure.
    #[default]
    Off,
    BeforeFirstWrite,
    Tracking {
        tracker: Box<Tracker>,
        pulse: DropGuard,
    },
}

impl Journal {
    pub(super) fn new(settings: &Settings, folders: Arc<Folders>, session: Arc<Session>) -> Self {
        let (store, limits) = (settings.home.snapshots(), settings.snapshots);
        Self {
            store,
            limits,
            is_read_only: settings.read_only,
            state: Mutex::default(),
            folders,
            session,
        }
    }

    pub(crate) async fn begin_turn(&self) {
        *self.state.lock().await =
            if self.is_read_only { State::Off } else { State::BeforeFirstWrite };
    }

    pub(super) async fn before_write(&self, cancel: &CancellationToken) {
        let mut state = self.state.lock().await;
        if !matches!(*state, State::BeforeFirstWrite) {
            return;
        }
        let (folders, store, limits) = (Arc::clone(&self.folders), self.store.clone(), self.limits);
        let (session, stop) = (Arc::clone(&self.session), cancel.clone());
        let taken = blocking(move || {
            let mut tracker = Box::new(Tracker::open(folders, store, limits)?);
            if tracker.is_new() {
                session
                    .tell(&Event::Activity { message: "copying the project, for undo".to_owned() });
            }
            let tree = tracker.snapshot(&stop)?;
            let pulse = fs_err::File::create(session.stored().pulse())?;
            session.emit(&Event::Snapshot { tree }).map_err(io::Error::other)?;
            Ok((tracker, pulse))
        });
        *state = match taken.await {
            Ok((tracker, pulse)) => {
                if tracker.has_passed_cap() {
                    self.session.notify(PAST_CAP);
                }
                State::Tracking { tracker, pulse: keep_touching(pulse) }
            }
            Err(_) if cancel.is_cancelled() => State::Off,
            Err(error) => self.give_up("this turn", &error),
        };
    }

    /// With the agent and the id of the call that has just ended, if one has.
    pub(super) async fn record(&self, call: Option<(&Recorder, &str)>) {
        let mut state = self.state.lock().await;
        let State::Tracking { mut tracker, pulse } = std::mem::take(&mut *state) else { return };
        let was_past_cap = tracker.has_passed_cap();
        let looked = blocking(move || Ok((tracker.changes()?, tracker))).await;
        let logged = looked.and_then(|(changes, tracker)| {
            if tracker.has_passed_cap() && !was_past_cap {
                self.session.notify(PAST_CAP);
            }
            if !changes.is_empty() {
                let event =
                    Event::FilesChanged { call: call.map(|(_, id)| id.to_owned()), changes };
                let logged =
                    call.map_or_else(|| self.session.emit(&event), |(agent, _)| agent.emit(&event));
                logged.map_err(io::Error::other)?;
            }
            Ok(tracker)
        });
        *state = match logged {
            Ok(tracker) => State::Tracking { tracker, pulse },
            Err(error) => self.give_up("the rest of this turn", &error),
        };
    }

    pub(super) async fn end_turn(&self) {
        self.record(None).await;
        if let State::Tracking { mut tracker, .. } = std::mem::take(&mut *self.state.lock().await) {
            tracker.save();
            let _ = fs_err::remove_file(self.session.stored().pulse());
            // To close a watch takes the kernel milliseconds.
            tokio::task::spawn_blocking(move || drop(tracker));
        }
    }

    fn give_up(&self, what: &str, error: &io::Error) -> State {
        let error = error.to_string();
        self.session.notify(format!(
            "Undo cannot cover {what}: {}",
            error.lines().next().unwrap_or_default()
        ));
        State::Off
    }
}

/// After a kill, the file's time tells the turn's changes from those made later.
fn keep_touching(pulse: fs_err::File) -> DropGuard {
    let stop = CancellationToken::new();
    tokio::spawn(stop.clone().run_until_cancelled_owned(async move {
        while pulse.file().set_modified(SystemTime::now()).is_ok() {
            tokio::time::sleep(PULSE_INTERVAL).await;
        }
    }));
    stop.drop_guard()
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await?
}
