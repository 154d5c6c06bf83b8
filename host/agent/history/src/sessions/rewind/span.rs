//! Takes the files back to before one of a conversation's turns, by undoing it and every later one.

use std::collections::BTreeSet;

use harness_base::{Error, Result};
use harness_loop::Event;
use harness_session::StoredSession;
use harness_snapshots::{GitChanges, Project, Store};

use super::choice::Choice;
use super::files::FilePlan;
use super::{Reversal, RewindOptions, Rewinder};
use crate::sessions::Sessions;
use crate::sessions::fork::no_such_turn;
use crate::sessions::turns::{self, Turn};

/// What the turns from one of them on have changed, as far as that is still in place.
#[derive(Debug)]
pub struct ChangesSince {
    /// The paths of the files.
    pub files: Vec<String>,
    /// Those of them that the project's ignore rules cover.
    pub ignored: BTreeSet<String>,
    /// Whether those turns changed a branch, a tag or a stash.
    pub has_commits: bool,
}

impl Sessions {
    /// Returns what a rewind to before the turn `first` would take back. Fails if there is no such turn.
    pub fn changes_since(&self, id: &str, first: u32) -> Result<ChangesSince> {
        let store = super::snapshot_store(&self.settings);
        let all = Turn::joined(&turns_to_undo(&self.stored(id)?, first, &store, true)?);
        let files = || all.changes.iter().filter(|it| !it.is_of_folder());
        let ignored_paths = all.ignored_paths();
        let ignored =
            files().filter(|it| it.path.0.ancestors().any(|it| ignored_paths.contains(it)));
        Ok(ChangesSince {
            ignored: ignored.map(|it| it.path.to_string()).collect(),
            files: files().map(|it| it.path.to_string()).collect(),
            has_commits: all.has_commits_in_place(&store)?,
        })
    }
}

impl Rewinder {
    /// Undoes the turn `first` and every later one, the latest first, and passes the events of each to
    /// `log`. If that would overwrite a change of the user's, fails before any turn is undone, unless
    /// `partly` is set.
    pub fn undo_since(
        &self,
        stored: &StoredSession,
        first: u32,
        options: RewindOptions,
        mut log: impl FnMut(Event),
    ) -> Result<Vec<Reversal>> {
        let turns = turns_to_undo(stored, first, &self.store, options.git)?;
        if !options.partly {
            self.check_conflicts(&Choice::of(stored, Turn::joined(&turns)), options)?;
        }
        // What cannot be taken back is now only reported, so that no turn stops the rest.
        let options = RewindOptions { partly: true, ..options };
        // The chat may go on in a fork, where these turns do not exist.
        let git_advice =
            format!("type `/resume {}` and then `/rewind {first} both --git`", stored.id);
        let mut reversals = Vec::new();
        for turn in turns.into_iter().rev() {
            let git = GitChanges::of(&self.store, &turn.git_steps)?;
            if !turn.changes.is_empty() || !git.is_empty(&self.git_command()) {
                let (events, reversal) =
                    self.rewind(Choice::of(stored, turn), options, &git_advice)?;
                events.into_iter().for_each(&mut log);
                reversals.push(reversal);
            }
        }
        Ok(reversals)
    }

    fn check_conflicts(&self, all: &Choice, options: RewindOptions) -> Result<()> {
        let _no_sweep = self.store.lock_shared()?;
        let git = GitChanges::of(&self.store, &all.turn.git_steps)?;
        let project = Project::open(&self.folders, &self.store)?;
        let mut names = FilePlan::conflicts(self, &project, all, &git);
        if options.git {
            names.extend(git.conflicts()?);
        }
        if names.is_empty() {
            return Ok(());
        }
        Err(Error::failed(format_args!(
            "nothing is rewound, as that would overwrite your own later changes to: {}",
            super::join_truncated(names, super::MAX_NAMED)
        ))
        .with_hint("With --partly, your changes stay and the other files go back. Or rewind only the conversation."))
    }
}

/// Returns the turns from `first` on that could write and are not undone. With `moves_branches`, those
/// whose undo kept their commits count too.
fn turns_to_undo(
    stored: &StoredSession,
    first: u32,
    store: &Store,
    moves_branches: bool,
) -> Result<Vec<Turn>> {
    let turns = turns::as_last_reversed(stored)?;
    if !(1..=turns.len() as u32).contains(&first) {
        return Err(no_such_turn(first, turns.len() as u32));
    }
    let mut chosen = Vec::new();
    for turn in turns.into_iter().filter(|it| it.number >= first && it.snapshot.is_some()) {
        if turn.undone.is_none() || moves_branches && turn.has_commits_in_place(store)? {
            chosen.push(turn);
        }
    }
    Ok(chosen)
}
