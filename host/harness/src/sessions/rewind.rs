//! Undo and redo. The logs are the only record of what is done and undone.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use harness_agent::{Change, Event, Session, SessionError, Stored};
use harness_sandbox::Folders;
use harness_snapshots::{Limits, Project, Store, Tracker};
use jiff::Timestamp;
use serde::Serialize;

use super::Sessions;
use super::turns::{self, Turn};
use crate::{Error, Result, Settings};

/// How often a turn that may be changing the project shows that it lives.
pub(crate) const PULSE_INTERVAL: Duration = Duration::from_millis(100);
/// A killed turn's processes may write until they too are gone.
const AFTERMATH: Duration = Duration::from_millis(50);
/// A file's time can lag behind the clock.
const CLOCK_SLACK: Duration = Duration::from_secs(2);
const NAMED_AT_MOST: usize = 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    Undo,
    Redo,
}

/// What an undo or a redo did.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Reversal {
    /// The session of the turn.
    pub session: String,
    /// Its number there, from 1.
    pub turn: u32,
    /// The start of its message.
    pub task: String,
    /// The files that were `restored`, `removed` or `created`.
    pub changed: Vec<Affected>,
    /// The files that stay as they are, each with why.
    pub left: Vec<Affected>,
}

/// A file, and a word on it.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Affected {
    /// Relative to the project, if it is in there.
    pub path: String,
    /// What was done to it, or why nothing was.
    pub note: String,
}

#[derive(Debug)]
pub(crate) struct Rewinder {
    settings: Settings,
    folders: Arc<Folders>,
    store: Store,
    limits: Limits,
}

/// The turn to take, among those seen so far.
#[derive(Default)]
struct Choice {
    last_done: Option<(Timestamp, Stored, Turn)>,
    last_undone: Option<(Timestamp, Stored, Turn)>,
    /// Of the last turn in place that changed something which is covered.
    last_kept: Option<Timestamp>,
}

impl Sessions {
    /// Takes back the changes of the latest turn in this project that has any. If a file has changed
    /// since, it fails and changes nothing, or `partly` leaves out that file.
    pub fn undo(&self, partly: bool) -> Result<Reversal> {
        self.rewind(Direction::Undo, partly)
    }

    /// Reverses the last undo, unless a turn has changed files since.
    pub fn redo(&self, partly: bool) -> Result<Reversal> {
        self.rewind(Direction::Redo, partly)
    }

    /// Completes the record of a turn that was killed. Fails if it still runs.
    pub(super) fn recover(&self, stored: &Stored) -> Result<()> {
        let Some(folder) = stored.project().filter(|_| stored.pulse().exists()) else {
            return Ok(());
        };
        let session = hold(stored.clone(), &folder)?;
        let folders = Settings { folder, ..self.settings.clone() }.open_folders()?;
        Rewinder::new(&self.settings, Arc::new(folders)).recover(&session)
    }

    fn rewind(&self, direction: Direction, partly: bool) -> Result<Reversal> {
        let rewinder = Rewinder::new(&self.settings, Arc::new(self.settings.open_folders()?));
        let project = rewinder.folders.project();
        let mut choice = Choice::default();
        for stored in self.of_project(project)? {
            // No turn of this session, or of the older ones, can be later.
            if choice.last_kept.is_some_and(|time| stored.updated + CLOCK_SLACK < time) {
                break;
            }
            self.recover(&stored)?;
            choice.consider(&stored)?;
        }
        let (stored, turn) = choice.take(direction)?;
        let session = hold(stored, project)?;
        let (event, reversal) = rewinder.rewind(session.id(), turn, direction, partly)?;
        session.emit(&event)?;
        Ok(reversal)
    }
}

impl Rewinder {
    pub(crate) fn new(settings: &Settings, folders: Arc<Folders>) -> Self {
        Self {
            folders,
            store: settings.home.snapshots(),
            limits: settings.snapshots,
            settings: settings.clone(),
        }
    }

    /// If the last turn was killed while it could change files, logs what it changed at the end.
    pub(crate) fn recover(&self, session: &Session) -> Result<()> {
        let pulse = session.stored().pulse();
        let Ok(last_beat) = pulse.metadata().and_then(|it| it.modified()) else { return Ok(()) };
        let recovered = match turns::of(session.stored())?.pop() {
            Some(Turn { snapshot: Some(tree), changes, time, .. }) => {
                let tracker =
                    Tracker::open(Arc::clone(&self.folders), self.store.clone(), self.limits);
                let start = SystemTime::UNIX_EPOCH + time.as_duration().unsigned_abs();
                tracker.and_then(|it| {
                    it.recover(tree, &changes, start..last_beat + PULSE_INTERVAL + AFTERMATH)
                })
            }
            _ => Ok(Vec::new()),
        };
        if let Some(changes) = recovered.as_ref().ok().filter(|it| !it.is_empty()).cloned() {
            session.emit(&Event::FilesChanged { call: None, changes })?;
        }
        fs_err::remove_file(pulse)?;
        Ok(recovered.map(drop)?)
    }

    /// For a session that the caller holds, and so must log the event in.
    pub(crate) fn rewind_within(
        &self,
        stored: &Stored,
        direction: Direction,
        partly: bool,
    ) -> Result<(Event, Reversal)> {
        let mut choice = Choice::default();
        choice.consider(stored)?;
        self.rewind(&stored.id, choice.take(direction)?.1, direction, partly)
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
        // To leave out one change can put another in conflict, as with a file and its folder.
        while let conflicts = project.conflicts(&changes).into_iter().cloned().collect::<Vec<_>>()
            && !conflicts.is_empty()
        {
            if !partly {
                return Err(refusal(&conflicts, direction));
            }
            left.extend(conflicts.iter().map(|it| affected(it, "changed since")));
            changes
                .retain(|it| conflicts.binary_search_by(|other| other.path.cmp(&it.path)).is_err());
        }
        // This can bring back settings that a tool wrote, which must not pass for the user's.
        let _write_windows = self.settings.open_write_windows(&self.folders)?;
        project.apply(&changes).map_err(|error| {
            Error::failed(format_args!(
                "{error}\nMend that and try again, which goes on from where this stopped."
            ))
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

impl Choice {
    fn consider(&mut self, stored: &Stored) -> Result<()> {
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

    fn take(self, direction: Direction) -> Result<(Stored, Turn)> {
        let nothing = |message| Err(Error::failed(message));
        match (direction, self.last_done, self.last_undone) {
            (Direction::Undo, Some((_, stored, turn)), _) => Ok((stored, turn)),
            (Direction::Undo, None, _) => nothing(
                "there is nothing to undo\nNo turn that ran in this folder has changes that are still in place. Undo does not cover `harness call`.",
            ),
            (Direction::Redo, _, Some((time, stored, turn))) if self.last_kept < Some(time) => {
                Ok((stored, turn))
            }
            (Direction::Redo, ..) => nothing(
                "there is nothing to redo\nOnly an undo can be redone, and only until a turn changes files again.",
            ),
        }
    }
}

fn hold(stored: Stored, project: &Path) -> Result<Session> {
    match Session::resume(stored, project, Box::new(|_| {})) {
        Err(SessionError::Busy(id)) => Err(Error::failed(format_args!(
            "the session {id} is open in another process\nUse /undo and /redo there, or wait for it to end."
        ))),
        opened => Ok(opened?.0),
    }
}

fn refusal(conflicts: &[Change], direction: Direction) -> Error {
    let mut names: Vec<_> =
        conflicts.iter().take(NAMED_AT_MOST).map(|it| it.path.to_string()).collect();
    names.extend(
        (conflicts.len() > NAMED_AT_MOST)
            .then(|| format!("{} more", conflicts.len() - NAMED_AT_MOST)),
    );
    let (done, since) = match direction {
        Direction::Undo => ("undone", "that turn"),
        Direction::Redo => ("redone", "the undo"),
    };
    Error::failed(format_args!(
        "nothing is {done}, as it would overwrite what has changed since {since}: {}\nWith --partly, that stays as it is and the rest is {done}.",
        names.join(", ")
    ))
}
