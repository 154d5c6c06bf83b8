//! The part of an undo or a redo that concerns the project's files.

use std::collections::BTreeSet;

use harness_base::{Error, Result};
use harness_jail::join_truncated;
use harness_snapshots::{Change, GitChanges, Project, Unkept, Version};

use super::choice::Choice;
use super::{Affected, Direction, RewindOptions, Rewinder};
use crate::losses::{MAX_NAMED, obstacle};
use crate::sessions::turns::Turn;

const MOVED_WITHOUT_COPY: &str = "moved here, and undo has no other copy of it";

#[derive(Debug, Default)]
pub(super) struct FilePlan {
    /// The changes to make, sorted by path.
    changes: Vec<Change>,
    /// Changes that replace a file of which there is no copy, so that it is renamed first.
    displacing: Vec<Change>,
    pub(super) left: Vec<Affected>,
}

impl FilePlan {
    /// Works out what to change. Fails on a conflict with the user's changes, unless `partly` is set.
    pub(super) fn new(
        rewinder: &Rewinder,
        project: &Project<'_>,
        choice: &Choice,
        git: &GitChanges<'_>,
        options: RewindOptions,
    ) -> Result<Self> {
        let mut plan = Self::with_conflicts(rewinder, project, choice, git, options);
        let shared = plan.shared_with_user(&choice.turn);
        if !shared.is_empty() && options.direction == Direction::Undo && !options.partly {
            return Err(Error::failed(format_args!(
                "nothing is undone, as both you and that turn changed: {}",
                join_truncated(shared, MAX_NAMED)
            ))
            .with_hint(
                "With --partly, each goes back to what you last saved, and the rest is undone.",
            ));
        }
        plan.drop_conflicts(project, options)?;
        Ok(plan)
    }

    /// Names the files that keep a turn from being undone whole, since the user has changed them too.
    pub(super) fn conflicts(
        rewinder: &Rewinder,
        project: &Project<'_>,
        choice: &Choice,
        git: &GitChanges<'_>,
    ) -> Vec<String> {
        let plan = Self::with_conflicts(rewinder, project, choice, git, RewindOptions::undo(false));
        let changed = project.conflicts(&plan.changes).into_iter().map(|it| it.path.to_string());
        BTreeSet::from_iter(changed.chain(plan.shared_with_user(&choice.turn)))
            .into_iter()
            .collect()
    }

    fn shared_with_user(&self, turn: &Turn) -> Vec<String> {
        let shared = self.changes.iter().filter(|it| turn.shared.contains(&it.path));
        shared.map(|it| it.path.to_string()).collect()
    }

    fn with_conflicts(
        rewinder: &Rewinder,
        project: &Project<'_>,
        Choice { turn, skipped_folders, .. }: &Choice,
        git: &GitChanges<'_>,
        options: RewindOptions,
    ) -> Self {
        let mut plan = Self::default();
        let to_reverse: Vec<_> = match (&turn.undone, options.direction) {
            (None, _) => turn.changes.iter().collect(),
            (Some((_, undo)), Direction::Redo) => undo.iter().collect(),
            (Some(_), Direction::Undo) => return plan,
        };
        let moved = project.moved_without_copy(&to_reverse);
        for change in to_reverse {
            match obstacle(&rewinder.store, change) {
                None if moved.contains(&&change.path) => match change.before {
                    Some(Version::File { .. } | Version::Link { .. }) => {
                        plan.displacing.push(change.reversed())
                    }
                    _ => plan.left.push(Affected::new(&change.path, MOVED_WITHOUT_COPY)),
                },
                None => plan.changes.push(change.reversed()),
                Some(_) if git.covers(rewinder.folders.project(), change) => {}
                Some(_) if was_displaced(change) && !rewinder.store.has_lost(change.before) => {
                    plan.displacing.push(change.reversed())
                }
                Some(why) => plan.left.push(Affected::new(&change.path, why)),
            }
        }
        plan.left.extend(skipped_folders.iter().map(|(path, why)| Affected::new(path, why)));

        if !options.partly {
            plan.leave_ignored_conflicts(project, turn, options.direction);
        }
        plan
    }

    /// Leaves the ignored files that both the turn and the user wrote. These are mostly logs and
    /// reports, which must not hold up the rest.
    fn leave_ignored_conflicts(
        &mut self,
        project: &Project<'_>,
        turn: &Turn,
        direction: Direction,
    ) {
        let ignored = turn.ignored_paths();
        let is_written_and_ignored = |change: &&Change| {
            change.path.0.ancestors().any(|path| ignored.contains(path))
                && turn
                    .changes
                    .get(&change.path)
                    .is_some_and(|it| matches!(it.after, Some(Version::File { .. })))
        };
        let candidates: Vec<_> =
            self.changes.iter().filter(is_written_and_ignored).cloned().collect();
        let is_shared =
            |it: &&Change| direction == Direction::Undo && turn.shared.contains(&it.path);
        let conflicts = project.conflicts(&candidates).into_iter();
        let paths: BTreeSet<_> =
            conflicts.chain(candidates.iter().filter(is_shared)).map(|it| &it.path).collect();
        self.left.extend(
            paths.iter().map(|path| Affected::new(path, "ignored, and you changed it too")),
        );
        self.changes.retain(|it| !paths.contains(&it.path));
    }

    fn drop_conflicts(&mut self, project: &Project<'_>, options: RewindOptions) -> Result<()> {
        // Repeat, because skipping one change can make another conflict, as with a file and its
        // folder.
        loop {
            let conflicts = project.conflicts(&self.changes).into_iter();
            let paths: Vec<_> = conflicts.map(|it| it.path.clone()).collect();
            if paths.is_empty() {
                return Ok(());
            } else if !options.partly {
                return Err(options.conflict_error(paths.iter().map(ToString::to_string).collect()));
            }
            self.left.extend(paths.iter().map(|path| Affected::new(path, "changed since")));
            self.changes.retain(|it| paths.binary_search(&it.path).is_err());
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.displacing.is_empty()
    }

    /// Makes the changes, and returns them. Adds a note for each file that was renamed.
    pub(super) fn apply(
        &self,
        project: &Project<'_>,
        notes: &mut Vec<String>,
    ) -> std::io::Result<Vec<Change>> {
        project.apply(&self.changes)?;
        for change in &self.displacing {
            notes.extend(project.set_aside(&change.path)?.map(|aside| {
                format!("Undo has no copy of the turn's {}, so that is now {aside}.", change.path)
            }));
            project.apply(&[Change { before: None, ..change.clone() }])?;
        }
        let mut all = [&*self.changes, &self.displacing].concat();
        all.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(all)
    }
}

/// Returns whether a kept file gave way to one that could not be kept.
fn was_displaced(change: &Change) -> bool {
    use Unkept::{MovedIn, NoRoom, OverCap, TooLarge};
    matches!(change.before, Some(Version::File { .. } | Version::Link { .. }))
        && matches!(change.after, Some(Version::Unkept(MovedIn | NoRoom | OverCap | TooLarge)))
}
