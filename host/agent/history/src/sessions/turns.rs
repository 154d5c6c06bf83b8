//! Reads from a session's log what each turn did to the project.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;
use std::time::SystemTime;

use harness_base::Result;
use harness_fs::Digest;
use harness_loop::{Event, Record};
use harness_session::StoredSession;
use harness_snapshots::{
    Change, Changes, FilePath, GitChanges, GitStep, NetChanges, Store, Unkept, Version,
};
use jiff::Timestamp;

const EVENTS: [&str; 10] = [
    "turn_started",
    "snapshot",
    "backed_up",
    "files_changed",
    "user_edited",
    "git_recorded",
    "turn_result",
    "git_rewound",
    "undone",
    "redone",
];

#[derive(Debug, Default)]
pub(super) struct Turn {
    /// The turn's number, counted from 1.
    pub(super) number: u32,
    pub(super) title: String,
    /// The snapshot that was taken before the turn's first write.
    pub(super) snapshot: Option<Digest>,
    /// When the snapshot was taken, or when the turn started if it has none.
    pub(super) time: Timestamp,
    /// When the turn ended, unless it was killed.
    ended: Option<Timestamp>,
    /// The turn's own changes, each from the last version that was not its doing.
    pub(super) changes: NetChanges,
    /// The files that the user changed between two changes of the turn's.
    pub(super) shared: BTreeSet<FilePath>,
    /// All that changed since the snapshot, whoever did it.
    pub(super) scans: Vec<Changes>,
    pub(super) git_steps: Vec<GitStep>,
    pub(super) last_git_state: Option<Digest>,
    /// If the turn is currently undone, the time of the undo and the changes that the undo made.
    pub(super) undone: Option<(Timestamp, Vec<Change>)>,
    /// When the turn was last undone or redone.
    pub(super) last_reversed: Option<Timestamp>,
    /// What undo has done to git's folders.
    pub(super) git_undone: Vec<GitStep>,
    /// Whether that includes moving branches back.
    pub(super) has_moved_branches: bool,
    /// The changes of a `backed_up` event, until the `files_changed` that they belong to.
    backups: Option<Vec<Change>>,
}

pub(super) fn of(stored: &StoredSession) -> Result<Vec<Turn>> {
    let mut turns = Vec::<Turn>::new();
    for record in harness_loop::records(stored, &EVENTS)? {
        let Record { agent, time, event, .. } = record?;
        let turn = match &event {
            Event::TurnStarted { .. } | Event::TurnResult(_) if agent.is_some() => continue,
            Event::TurnStarted { content, .. } => {
                let number = turns.len() as u32 + 1;
                turns.push(Turn { number, title: super::title(content), time, ..Turn::default() });
                continue;
            }
            Event::Undone { turn, .. }
            | Event::Redone { turn, .. }
            | Event::GitRewound { turn, .. } => turns.iter_mut().find(|it| it.number == *turn),
            _ => turns.last_mut(),
        };
        if let Some(turn) = turn {
            turn.apply(event, time);
        }
    }
    Ok(turns)
}

/// Like [`of`], but a turn that was undone or redone later in a fork or an original is as it is there.
pub(super) fn as_last_reversed(stored: &StoredSession) -> Result<Vec<Turn>> {
    let mut turns = of(stored)?;
    for relative in stored.relatives()? {
        // A relative with a damaged log must not keep this session from undoing.
        for (turn, copy) in turns.iter_mut().zip(of(&relative).unwrap_or_default()) {
            let is_same = (turn.time, turn.snapshot) == (copy.time, copy.snapshot);
            if is_same && turn.last_reversed < copy.last_reversed {
                *turn = copy;
            }
        }
    }
    Ok(turns)
}

impl Turn {
    /// Returns what `turns` did together, as if they were one. Of an undone turn, only git's part counts.
    pub(super) fn joined(turns: &[Self]) -> Self {
        let mut all = Self::default();
        for turn in turns {
            all.git_steps.extend(&turn.git_steps);
            if turn.undone.is_none() {
                all.shared.extend(all.changes.add_own(turn.changes.iter().cloned()));
                all.shared.extend(turn.shared.iter().cloned());
                all.scans.extend(turn.scans.iter().cloned());
            }
        }
        all
    }

    /// Returns the time from the snapshot to the turn's end, or to now if it has none.
    pub(super) fn span(&self) -> Range<SystemTime> {
        let convert = |time: Timestamp| SystemTime::UNIX_EPOCH + time.as_duration().unsigned_abs();
        convert(self.time)..self.ended.map_or_else(SystemTime::now, convert)
    }

    /// Returns the ignored files and folders in which the turn changed something.
    pub(super) fn ignored_paths(&self) -> BTreeSet<&Path> {
        let listed = self.scans.iter().flat_map(|it| &it.listed);
        let ignored = listed.filter(|it| it.after == Some(Version::Unkept(Unkept::Ignored)));
        ignored.map(|it| &*it.path.0).collect()
    }

    /// Returns whether an undo with `--git` would still have a branch, a tag or a stash to move back.
    pub(super) fn has_commits_in_place(&self, store: &Store) -> Result<bool> {
        Ok(!self.has_moved_branches
            && GitChanges::of(store, &self.git_steps)?.has_moves_in_place()?)
    }

    /// Returns whether the turn is undone, but not its change to `path`.
    pub(super) fn was_left_by_undo(&self, path: &FilePath) -> bool {
        let undo = self.undone.as_ref();
        undo.is_some_and(|(_, changes)| changes.binary_search_by(|it| it.path.cmp(path)).is_err())
    }

    fn apply(&mut self, event: Event, time: Timestamp) {
        if matches!(event, Event::Undone { .. } | Event::Redone { .. } | Event::GitRewound { .. }) {
            self.last_reversed = Some(time);
        }
        match event {
            Event::Snapshot { tree } => (self.snapshot, self.time) = (Some(tree), time),
            Event::BackedUp { changes } => self.backups = Some(changes),
            Event::FilesChanged { changes: listed, .. } => {
                // A log from before there were backups names what is unkept only here.
                let unkept = || listed.iter().filter(|it| it.unkept().is_some()).cloned().collect();
                let changes =
                    Changes { backups: self.backups.take().unwrap_or_else(unkept), listed };
                self.shared.extend(self.changes.add_own(changes.for_undo().cloned()));
                self.scans.push(changes);
            }
            Event::UserEdited { changes: listed, backups } => {
                self.scans.push(Changes { listed, backups })
            }
            Event::GitRecorded { state, by_turn } => {
                let before = self.last_git_state.replace(state).filter(|_| by_turn);
                self.git_steps.extend(before.map(|before| [before, state]));
            }
            Event::TurnResult(_) => self.ended = Some(time),
            Event::GitRewound { states, moved_branches, .. } => {
                self.git_undone.push(states);
                self.has_moved_branches |= moved_branches;
            }
            Event::Undone { changes, .. } => self.undone = Some((time, changes)),
            Event::Redone { .. } => {
                (self.undone, self.git_undone, self.has_moved_branches) = Default::default()
            }
            _ => {}
        }
    }
}

/// Follows a log, to show the backups in its undos and redos as unkept, as `files_changed` does.
#[derive(Debug, Default)]
pub(super) struct ListedChanges {
    backed_up: BTreeSet<FilePath>,
    /// Each content that was listed for a path. A file may have been small before it grew.
    listed: BTreeSet<(FilePath, Digest)>,
}

impl ListedChanges {
    /// Returns the changes that the agent, an undo or a redo made in `event`.
    pub(super) fn of(&mut self, event: &Event) -> Vec<Change> {
        let content = |change: &Change, version| match version {
            Some(Version::File { sha256, .. }) => Some((change.path.clone(), sha256)),
            _ => None,
        };
        match event {
            Event::BackedUp { changes } => {
                self.backed_up.extend(changes.iter().map(|it| it.path.clone()));
                Vec::new()
            }
            Event::FilesChanged { changes, .. } => {
                let sides =
                    changes.iter().flat_map(|it| [content(it, it.before), content(it, it.after)]);
                self.listed.extend(sides.flatten());
                changes.clone()
            }
            Event::Undone { changes, .. } | Event::Redone { changes, .. } => {
                let as_listed = |change: &Change| {
                    let side = |version: Option<Version>| match content(change, version) {
                        _ if !self.backed_up.contains(&change.path) => version,
                        Some(content) if self.listed.contains(&content) => version,
                        _ => version.and(Some(Version::Unkept(Unkept::Ignored))),
                    };
                    Change {
                        path: change.path.clone(),
                        before: side(change.before),
                        after: side(change.after),
                    }
                };
                changes.iter().map(as_listed).collect()
            }
            _ => Vec::new(),
        }
    }
}
