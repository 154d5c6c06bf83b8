//! Scans the project for the journal, and logs what it finds. All of this blocks.

use std::io;
use std::sync::Arc;

use harness_base::{CallId, Error, Result};
use harness_config::Settings;
use harness_fs::{Digest, Folders};
use harness_loop::{Event, Recorder};
use harness_snapshots::{Author, Changes, GitChanges, GitStep, NetChanges, Store, Tracker};
use tokio_util::sync::CancellationToken;

use super::unfinished::UnfinishedTurns;
use crate::heartbeat::Heartbeat;
use crate::logging::{log_changes, log_git};
use crate::losses;
use crate::sessions::{Sessions, open_tracker, snapshot_store};

const PAST_CAP: &str = "The project has more than undo keeps, so some of its files are not covered. Raise max_snapshot_mib, or have .gitignore name what is generated.";
const MAKE_ROOM: &str = "Make room on that disk, or lower max_snapshot_mib, then go on. `harness sessions prune --older-than DAYS` removes old sessions and their copies.";

/// A turn from its snapshot on.
#[derive(Debug)]
pub(super) struct Tracking {
    /// It beats for as long as the next changes to be found may be the turn's.
    pub(super) heartbeat: Heartbeat,
    tracker: Tracker,
    folders: Arc<Folders>,
    store: Store,
    recorder: Recorder,
    changes: NetChanges,
    git_steps: Vec<GitStep>,
}

impl Tracking {
    /// Takes the turn's snapshot.
    pub(super) fn start(
        settings: &Settings,
        folders: Arc<Folders>,
        recorder: Recorder,
        cancel: &CancellationToken,
    ) -> Result<Self> {
        let store = snapshot_store(settings);
        let failed = |error| store_error(&store, error);
        let unfinished = UnfinishedTurns::of(&store, folders.project());
        for id in unfinished.sessions() {
            // This fails for a turn that is still running, which needs nothing.
            let _ = Sessions::new(settings).complete_log_of(&id);
        }
        let mut tracker = open_tracker(settings, &folders).map_err(failed)?;
        if tracker.is_new() {
            let message = "copying the project, for undo".to_owned();
            recorder.emit_best_effort(&Event::Activity { message });
        }
        let tree = tracker.snapshot(cancel).map_err(failed)?;
        let heartbeat = Heartbeat::create(&recorder.session().stored().heartbeat_path())?;
        unfinished.add(recorder.session().stored()).map_err(failed)?;
        recorder.emit(&Event::Snapshot { tree })?;
        log_git(&recorder, [None, tracker.git_state()], Author::User)?;
        if tracker.has_passed_cap() {
            recorder.notify(PAST_CAP);
        }
        let (changes, git_steps) = Default::default();
        Ok(Self { heartbeat, tracker, folders, store, recorder, changes, git_steps })
    }

    /// Logs what has changed since the last scan. Fails, after that, if a copy could not be written.
    pub(super) fn scan(&mut self, call: Option<CallId>) -> Result<()> {
        let author = if self.heartbeat.is_beating() { Author::Turn } else { Author::User };
        let was_past_cap = self.tracker.has_passed_cap();
        let git_before = self.tracker.git_state();
        let changes = self.tracker.changes(author)?;
        if self.tracker.has_passed_cap() && !was_past_cap {
            self.recorder.notify(PAST_CAP);
        }
        self.record_git(git_before, author)?;
        if author == Author::Turn {
            self.changes.add_own(changes.for_undo().cloned());
            log_changes(&self.recorder, call, changes)?;
        } else if !changes.is_empty() {
            let Changes { listed, backups } = changes;
            self.recorder.emit(&Event::UserEdited { changes: listed, backups })?;
        }
        self.tracker.take_failure().map_or(Ok(()), |error| Err(store_error(&self.store, error)))
    }

    fn record_git(&mut self, before: Option<Digest>, author: Author) -> Result<()> {
        let states = [before, self.tracker.git_state()];
        log_git(&self.recorder, states, author)?;
        if let ([Some(before), Some(after)], Author::Turn) = (states, author) {
            self.git_steps.extend((before != after).then_some([before, after]));
        }
        Ok(())
    }

    /// Tells the user what the turn destroyed for good, and saves the index.
    pub(super) fn finish(&mut self) {
        let git_before = self.tracker.git_state();
        self.tracker.check_packs();
        // A log that cannot be written fails the turn at its last event.
        let _ = self.record_git(git_before, Author::Turn);
        let git = GitChanges::of(&self.store, &self.git_steps).ok();
        let project = self.folders.project();
        if let Some(notice) = losses::notice(&self.store, project, &self.changes, git.as_ref()) {
            self.recorder.notify(notice);
        }
        self.tracker.save();
        let _ = fs_err::remove_file(self.recorder.session().stored().heartbeat_path());
        UnfinishedTurns::of(&self.store, project).remove(self.recorder.session().id());
    }
}

fn store_error(store: &Store, error: io::Error) -> Error {
    let full = |cause: &str| {
        let folder = store.folder().display();
        Error::failed(format_args!("undo cannot keep copies in {folder}: {cause}"))
            .with_hint(MAKE_ROOM)
    };
    let explained = match error.kind() {
        io::ErrorKind::StorageFull => full("No space left on device"),
        io::ErrorKind::QuotaExceeded => full("Disk quota exceeded"),
        _ => Error::failed(format_args!("undo cannot keep copies: {error}"))
            .with_hint("Mend that, then go on."),
    };
    explained.with_source(error)
}
