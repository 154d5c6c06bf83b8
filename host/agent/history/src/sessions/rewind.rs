//! Implements undo and redo. The session logs are the only record of which turns are undone.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use harness_base::{Error, Result};
use harness_config::Settings;
use harness_fs::Folders;
use harness_loop::{Event, Recorder};
use harness_session::{SessionError, StoredSession};
use harness_snapshots::{Change, Limits, Project, Store, Tracker};
use jiff::Timestamp;
use serde::Serialize;

use super::turns::{self, Turn};
use super::{Sessions, snapshot_limits, snapshot_store};

/// How often a turn that may be changing the project updates its heartbeat file.
pub(crate) const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(100);
/// How long a killed turn's subprocesses may keep writing before they exit too.
const KILL_GRACE: Duration = Duration::from_millis(50);
/// The allowance for file timestamps that lag behind the clock.
const CLOCK_SLACK: Duration = Duration::from_secs(2);
const MAX_LISTED_CONFLICTS: usize = 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Undo,
    Redo,
}

/// What an undo or a redo did.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Reversal {
    /// The id of the session that the turn belongs to.
    pub session: String,
    /// The turn's number in that session, counted from 1.
    pub turn: u32,
    /// The start of the turn's message.
    pub task: String,
    /// The files that were `restored`, `removed` or `created`.
    pub changed: Vec<Affected>,
    /// The files that were left unchanged, each with the reason.
    pub left: Vec<Affected>,
}

/// A file in a [`Reversal`], with a note on what happened to it.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Affected {
    /// The file's path, relative to the project if the file is inside it.
    pub path: String,
    /// What was done to it, or why nothing was.
    pub note: String,
}

/// Undoes and redoes the turns of one project. Its operations do blocking I/O.
#[derive(Debug, Clone)]
pub struct Rewinder {
    settings: Settings,
    folders: Arc<Folders>,
    store: Store,
    limits: Limits,
}

/// The best candidates for undo and for redo among the turns seen so far.
#[derive(Default)]
struct Candidates {
    last_done: Option<(Timestamp, StoredSession, Turn)>,
    last_undone: Option<(Timestamp, StoredSession, Turn)>,
    /// The time of the latest turn that is not undone and changed a file that snapshots cover.
    last_kept: Option<Timestamp>,
}

impl Sessions {
    /// Undoes the project's latest turn that has changes. If a file has changed since then, fails
    /// without changing anything, or skips that file if `partly` is set.
    pub fn undo(&self, partly: bool) -> Result<Reversal> {
        self.rewind(Direction::Undo, partly)
    }

    /// Reverses the last undo, unless a turn has changed files since.
    pub fn redo(&self, partly: bool) -> Result<Reversal> {
        self.rewind(Direction::Redo, partly)
    }

    /// Completes the log of a turn that was killed. Fails if the turn is still running.
    pub(super) fn recover(&self, stored: &StoredSession) -> Result<()> {
        let Some(folder) = stored.project().filter(|_| stored.heartbeat_path().exists()) else {
            return Ok(());
        };
        let recorder = lock_session(stored.clone(), &folder)?;
        let folders = Settings { folder, ..self.settings.clone() }.open_folders()?;
        Rewinder::new(&self.settings, Arc::new(folders)).recover(&recorder)
    }

    fn rewind(&self, direction: Direction, partly: bool) -> Result<Reversal> {
        let rewinder = Rewinder::new(&self.settings, Arc::new(self.settings.open_folders()?));
        let project = rewinder.folders.project();
        let mut candidates = Candidates::default();
        for stored in self.of_project(project)? {
            // No turn of this session, or of the older ones, can be later.
            if candidates.last_kept.is_some_and(|time| stored.updated + CLOCK_SLACK < time) {
                break;
            }
            self.recover(&stored)?;
            candidates.consider(&stored)?;
        }
        let (stored, turn) = candidates.take(direction)?;
        let recorder = lock_session(stored, project)?;
        let (event, reversal) =
            rewinder.rewind(recorder.session().id(), turn, direction, partly)?;
        recorder.emit(&event)?;
        Ok(reversal)
    }
}

impl Rewinder {
    pub fn new(settings: &Settings, folders: Arc<Folders>) -> Self {
        // A rewind writes even if tools may not.
        let settings = Settings { read_only: false, ..settings.clone() };
        Self {
            folders,
            store: snapshot_store(&settings),
            limits: snapshot_limits(&settings),
            settings,
        }
    }

    /// If the last turn was killed while it could change files, logs what it changed at the end.
    pub fn recover(&self, recorder: &Recorder) -> Result<()> {
        let session = recorder.session();
        let heartbeat = session.stored().heartbeat_path();
        let Ok(last_beat) = heartbeat.metadata().and_then(|it| it.modified()) else {
            return Ok(());
        };
        let recovered = match turns::of(session.stored())?.pop() {
            Some(Turn { snapshot: Some(tree), changes, time, .. }) => {
                let tracker =
                    Tracker::open(Arc::clone(&self.folders), self.store.clone(), self.limits);
                let start = SystemTime::UNIX_EPOCH + time.as_duration().unsigned_abs();
                tracker.and_then(|it| {
                    it.recover(tree, &changes, start..last_beat + HEARTBEAT_INTERVAL + KILL_GRACE)
                })
            }
            _ => Ok(Vec::new()),
        };
        if let Some(changes) = recovered.as_ref().ok().filter(|it| !it.is_empty()).cloned() {
            recorder.emit(&Event::FilesChanged { call: None, changes })?;
        }
        fs_err::remove_file(heartbeat)?;
        Ok(recovered.map(drop)?)
    }

    /// Undoes or redoes a turn of a session that the caller has open. The caller must log the
    /// returned event.
    pub fn rewind_within(
        &self,
        stored: &StoredSession,
        direction: Direction,
        partly: bool,
    ) -> Result<(Event, Reversal)> {
        let mut candidates = Candidates::default();
        candidates.consider(stored)?;
        self.rewind(&stored.id, candidates.take(direction)?.1, direction, partly)
    }

    fn rewind(
        &self,
        session: &str,
        turn: Turn,
        direction: Direction,
        partly: bool,
    ) -> Result<(Event, Reversal)> {
        let wanted: Vec<_> = match &turn.undone {
            Some((_, undo)) => undo.iter().map(Change::reversed).collect(),
            None => turn.changes.iter().map(Change::reversed).collect(),
        };
        let affected = |change: &Change, note: &str| Affected {
            path: change.path.to_string(),
            note: note.to_owned(),
        };
        let uncovered = |change: &Change| {
            let loss =
                if change.before.is_none() { ", and the turn removed or moved it" } else { "" };
            Some(affected(change, &format!("{}{loss}", change.unkept()?)))
        };
        let mut left: Vec<_> = wanted.iter().filter_map(uncovered).collect();
        let mut changes: Vec<_> = wanted.into_iter().filter(|it| it.unkept().is_none()).collect();

        let project = Project::open(&self.folders, &self.store)?;
        // Repeat, because skipping one change can make another conflict, as with a file and its
        // folder.
        while let conflicts = project.conflicts(&changes).into_iter().cloned().collect::<Vec<_>>()
            && !conflicts.is_empty()
        {
            if !partly {
                return Err(conflict_error(&conflicts, direction));
            }
            left.extend(conflicts.iter().map(|it| affected(it, "changed since")));
            changes
                .retain(|it| conflicts.binary_search_by(|other| other.path.cmp(&it.path)).is_err());
        }
        // This can bring back settings that a tool wrote, which must not pass for the user's.
        let _write_windows = self.settings.open_write_windows(&self.folders)?;
        project.apply(&changes).map_err(|error| {
            Error::from(error)
                .with_hint("Mend that and try again, which goes on from where this stopped.")
        })?;

        let note = |change: &Change| match (change.before, change.after) {
            (None, _) if direction == Direction::Redo => affected(change, "created"),
            (_, None) => affected(change, "removed"),
            _ => affected(change, "restored"),
        };
        let changed = changes.iter().filter(|it| !it.is_of_folder()).map(note).collect();
        let reversal = Reversal {
            session: session.to_owned(),
            turn: turn.number,
            task: turn.title,
            changed,
            left,
        };
        let event = match direction {
            Direction::Undo => Event::Undone { turn: turn.number, changes },
            Direction::Redo => Event::Redone { turn: turn.number, changes },
        };
        Ok((event, reversal))
    }
}

impl Candidates {
    fn consider(&mut self, stored: &StoredSession) -> Result<()> {
        for turn in turns::of(stored)?.into_iter().filter(|turn| !turn.changes.is_empty()) {
            if turn.undone.is_none() && turn.changes.iter().any(|it| it.unkept().is_none()) {
                self.last_kept = self.last_kept.max(Some(turn.time));
            }
            let (time, last) = match &turn.undone {
                Some((time, _)) => (*time, &mut self.last_undone),
                None => (turn.time, &mut self.last_done),
            };
            if last.as_ref().is_none_or(|(latest, ..)| time >= *latest) {
                *last = Some((time, stored.clone(), turn));
            }
        }
        Ok(())
    }

    fn take(self, direction: Direction) -> Result<(StoredSession, Turn)> {
        let nothing = |message, hint| Err(Error::failed(message).with_hint(hint));
        match (direction, self.last_done, self.last_undone) {
            (Direction::Undo, Some((_, stored, turn)), _) => Ok((stored, turn)),
            (Direction::Undo, None, _) => nothing(
                "there is nothing to undo",
                "No turn that ran in this folder has changes that are still in place. Undo does not cover `harness call`.",
            ),
            (Direction::Redo, _, Some((time, stored, turn))) if self.last_kept < Some(time) => {
                Ok((stored, turn))
            }
            (Direction::Redo, ..) => nothing(
                "there is nothing to redo",
                "Only an undo can be redone, and only until a turn changes files again.",
            ),
        }
    }
}

fn lock_session(stored: StoredSession, project: &Path) -> Result<Recorder> {
    match Recorder::resume(stored, project, Arc::new(|_| {})) {
        Err(SessionError::Busy(id)) => {
            Err(Error::failed(format_args!("the session {id} is open in another process"))
                .with_hint("Use /undo and /redo there, or wait for it to end."))
        }
        opened => Ok(opened?.0),
    }
}

fn conflict_error(conflicts: &[Change], direction: Direction) -> Error {
    let mut names: Vec<_> =
        conflicts.iter().take(MAX_LISTED_CONFLICTS).map(|it| it.path.to_string()).collect();
    names.extend(
        (conflicts.len() > MAX_LISTED_CONFLICTS)
            .then(|| format!("{} more", conflicts.len() - MAX_LISTED_CONFLICTS)),
    );
    let (done, since) = match direction {
        Direction::Undo => ("undone", "that turn"),
        Direction::Redo => ("redone", "the undo"),
    };
    Error::failed(format_args!(
        "nothing is {done}, as it would overwrite what has changed since {since}: {}",
        names.join(", ")
    ))
    .with_hint(format_args!("With --partly, that stays as it is and the rest is {done}."))
}
