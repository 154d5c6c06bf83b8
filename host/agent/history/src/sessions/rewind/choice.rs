//! Chooses the turn to undo or to redo.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use harness_base::{Error, Result};
use harness_fs::Digest;
use harness_session::StoredSession;
use harness_snapshots::{FilePath, GitChanges, Project, Unkept};
use jiff::Timestamp;

use super::{Direction, RewindOptions, Rewinder};
use crate::sessions::turns::Turn;

/// How far the timestamps of files lag behind the clock.
const TICK: Duration = Duration::from_millis(10);

/// The turns of the sessions that were read so far.
#[derive(Default)]
pub(super) struct Candidates {
    /// The turns that could write, by the time and the hash of their snapshot.
    turns: BTreeMap<(Timestamp, Option<Digest>), (StoredSession, Turn)>,
}

pub(super) struct Choice {
    pub(super) session: StoredSession,
    pub(super) turn: Turn,
    /// For a turn with no logged change, the folders that snapshots skip and that it changed.
    pub(super) skipped_folders: Vec<(FilePath, Unkept)>,
    /// The titles of the later turns that could write, but changed nothing.
    pub(super) passed_over: Vec<String>,
}

impl Choice {
    pub(super) fn of(session: &StoredSession, turn: Turn) -> Self {
        Self {
            session: session.clone(),
            turn,
            skipped_folders: Vec::new(),
            passed_over: Vec::new(),
        }
    }
}

impl Candidates {
    pub(super) fn add(&mut self, session: &StoredSession, turns: Vec<Turn>) {
        for turn in turns.into_iter().filter(|turn| turn.snapshot.is_some()) {
            // A fork has copies of its original's turns. The copy that was last undone or redone counts.
            let key = (turn.time, turn.snapshot);
            if self.turns.get(&key).is_none_or(|(_, copy)| copy.last_reversed < turn.last_reversed)
            {
                self.turns.insert(key, (session.clone(), turn));
            }
        }
    }

    /// Returns the time of the latest turn that is not undone and changed a file that snapshots cover.
    pub(super) fn last_kept(&self) -> Option<Timestamp> {
        let is_kept = |turn: &&Turn| {
            turn.undone.is_none() && turn.changes.iter().any(|it| it.unkept().is_none())
        };
        self.turns.values().rev().map(|(_, turn)| turn).find(is_kept).map(|turn| turn.time)
    }

    pub(super) fn choose(self, rewinder: &Rewinder, options: RewindOptions) -> Result<Choice> {
        match options.direction {
            Direction::Undo => self.choose_to_undo(rewinder, options.git),
            Direction::Redo => self.choose_to_redo(),
        }
    }

    fn choose_to_undo(mut self, rewinder: &Rewinder, moves_branches: bool) -> Result<Choice> {
        let mut passed_over = Vec::new();
        while let Some((_, (session, turn))) = self.turns.pop_last() {
            let git = || GitChanges::of(&rewinder.store, &turn.git_steps);
            let mut skipped_folders = Vec::new();
            if turn.undone.is_some() {
                // An undo that kept the turn's commits can be completed.
                if !moves_branches || !turn.has_commits_in_place(&rewinder.store)? {
                    continue;
                }
            } else if turn.changes.is_empty() && git()?.is_empty(&rewinder.git_command()) {
                skipped_folders = rewinder.skipped_folders_changed_by(&turn)?;
                if skipped_folders.is_empty() {
                    passed_over.push(turn.title);
                    continue;
                }
            }
            return Ok(Choice { session, turn, skipped_folders, passed_over });
        }
        Err(Error::failed("there is nothing to undo").with_hint(
            "No turn that ran in this folder has changes that are still in place. Undo does not cover `harness call`.",
        ))
    }

    fn choose_to_redo(self) -> Result<Choice> {
        let undone_at = |(_, turn): &(_, Turn)| turn.undone.as_ref().map(|(time, _)| *time);
        let last_kept = self.last_kept();
        match self.turns.into_values().max_by_key(undone_at) {
            Some(last) if last_kept < undone_at(&last) => Ok(Choice::of(&last.0, last.1)),
            _ => Err(Error::failed("there is nothing to redo").with_hint(
                "Only an undo can be redone, and only until a turn changes files again.",
            )),
        }
    }
}

impl Rewinder {
    /// To look through `node_modules` after each call would be too slow, so it is done only here,
    /// before a turn is taken to have changed nothing.
    fn skipped_folders_changed_by(&self, turn: &Turn) -> Result<Vec<(FilePath, Unkept)>> {
        let Some(tree) = turn.snapshot else { return Ok(Vec::new()) };
        let Range { start, end } = turn.span();
        let project = Project::at(self.folders.project(), &self.store)?;
        Ok(project.unkept_folders_changed(tree, &(start - TICK..end + TICK))?)
    }
}
