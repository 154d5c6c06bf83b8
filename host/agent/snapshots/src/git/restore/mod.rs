//! Takes back what a turn did to git's folders.

mod files;
mod refs;

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use harness_fs::Digest;

use super::changes::{GitChanges, GitStep, RepositoryChanges};
use super::query::{GitCommand, Query};
use super::scan::{GitCache, GitScan};
use super::state::{GitState, INDEX, Repository, shared_folder};
use crate::budget::Budget;
use crate::{FilePath, Project, Store};

/// How far a restore goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum GitMode {
    /// It brings back what was destroyed, and keeps the turn's commits, branches and stashes.
    KeepCommits,
    /// It also puts every ref back where it was.
    MoveBranches,
    /// It reverses an earlier restore, but deletes nothing that this brought back.
    Redo,
}

/// What a restore did, in sentences for the user.
#[derive(Debug, Default)]
pub struct GitOutcome {
    pub done: Vec<String>,
    /// What the turn did that stays, unless the mode is [`GitMode::MoveBranches`].
    pub kept: Vec<String>,
    /// What could not be restored, or needs a look.
    pub warnings: Vec<String>,
    /// The refs, reflogs and indexes before and after, from which a redo works.
    pub step: Option<GitStep>,
}

/// The restore of one git folder.
struct Restore<'a> {
    store: &'a Store,
    changes: &'a RepositoryChanges,
    /// The git folder as the turn first found it.
    first: &'a Repository,
    base: Project<'a>,
    query: Query<'a>,
    mode: GitMode,
    /// Names the git folder in a sentence, unless it is the project's own.
    place: String,
    /// The full paths of the refs that stay as the user has changed them, in any git folder so far.
    left_refs: &'a mut BTreeSet<PathBuf>,
    outcome: &'a mut GitOutcome,
}

impl GitChanges<'_> {
    /// Restores the git folders. Running it again after a failure goes on from where it stopped.
    pub fn restore(
        &self,
        project: &Path,
        mode: GitMode,
        git: GitCommand<'_>,
    ) -> io::Result<GitOutcome> {
        let mut outcome = GitOutcome::default();
        if self.repositories.is_empty() && self.removed_pointers.is_empty() {
            return Ok(outcome);
        }
        let before = self.state_now()?;
        let mut left_refs = BTreeSet::new();
        // A git folder sorts before those of its worktrees, which need its objects and refs.
        for (folder, changes) in &self.repositories {
            let Some(first) = changes.before.first() else { continue };
            let mut restore = Restore {
                base: Project::at(&first.base.0, self.store)?,
                query: Query { git, folder },
                place: place_of(first),
                left_refs: &mut left_refs,
                outcome: &mut outcome,
                store: self.store,
                changes,
                first,
                mode,
            };
            restore.run().map_err(|error| {
                io::Error::new(error.kind(), format!("{}: {error}", FilePath(folder.clone())))
            })?;
        }
        if mode != GitMode::Redo {
            self.restore_pointers(project, &mut outcome)?;
        }
        outcome.step = Some([before.save(self.store)?, self.state_now()?.save(self.store)?]);
        Ok(outcome)
    }

    fn state_now(&self) -> io::Result<GitState> {
        let firsts = self.repositories.values().filter_map(|it| it.before.first());
        let mut state = GitState::default();
        for repository in firsts.flat_map(with_shared) {
            if state.find(&repository.folder()).is_none() {
                state.repositories.push(files_now(self.store, &repository)?);
            }
        }
        Ok(state)
    }
}

impl Restore<'_> {
    fn run(&mut self) -> io::Result<()> {
        if self.mode != GitMode::Redo {
            self.restore_folder()?;
            self.restore_packed_refs()?;
            self.restore_objects()?;
        }
        self.restore_exclude()?;
        self.restore_reflogs()?;
        self.restore_refs()?;
        self.restore_stashes()?;
        self.restore_index()
    }

    /// Puts back the earliest index that belongs to the commit that is now checked out, unless the
    /// user has staged something since.
    fn restore_index(&mut self) -> io::Result<()> {
        if self.changes.index.is_empty() {
            return Ok(());
        }
        let now = self.now_with_shared()?;
        let head = now.head_commit(self.store, self.query.folder)?;
        let index = now.find(self.query.folder).and_then(|it| it.file(INDEX));
        let staged = |index: Option<Digest>| index.map(|it| self.query.staged(self.store, it));

        // Go back from what is staged now, for as long as each step leads to the one after it.
        let current = staged(index);
        let mut reached = current;
        let mut wanted = None;
        // What was staged before the earliest change on this commit, if that cannot be reached.
        let mut missed = None;
        for step in self.changes.index.iter().rev() {
            let (before, after) = (staged(step.before), staged(step.after));
            if step.head == head && before != after {
                missed = (after != reached).then_some(before);
            }
            if after == reached {
                reached = before;
                if step.head == head || index.is_none() && wanted.is_none() {
                    wanted = Some((step.before, reached));
                }
            }
        }
        let outcome = wanted.map_or(current, |(_, staged)| staged);
        if self.mode != GitMode::Redo {
            self.warn_of_index(missed.is_some_and(|it| it != outcome));
        }
        match wanted.filter(|(_, staged)| *staged != current) {
            Some((Some(index), _)) if self.store.is_intact(index) => {
                self.base.link(&self.path(INDEX), index)?;
            }
            Some((None, _)) if self.mode != GitMode::Redo => {
                self.base.remove(&self.path(INDEX), false)?;
            }
            _ => return Ok(()),
        }
        self.done("Restored what was staged");
        Ok(())
    }

    fn warn_of_index(&mut self, has_changed_since: bool) {
        let place = &self.place;
        if self.changes.has_lost_index(self.store) {
            self.outcome.warnings.push(format!(
                "Undo has no copy of what was staged{place}, as the index was written in place. If git cannot read it, remove it and run `git reset`."
            ));
        } else if has_changed_since {
            self.outcome.warnings.push(format!(
                "You have staged something{place} since, so what the turn staged or unstaged stays that way. Check `git status`. Once the turn is undone, `harness sessions recover` writes out the earlier index."
            ));
        }
    }

    fn now_with_shared(&self) -> io::Result<GitState> {
        let repositories = with_shared(self.first).map(|it| files_now(self.store, &it));
        Ok(GitState { repositories: repositories.collect::<io::Result<_>>()?, pointers: vec![] })
    }

    fn now(&self) -> io::Result<Repository> {
        files_now(self.store, self.first)
    }

    /// Returns the path of a file in the git folder, relative to the base.
    fn path(&self, inside: impl AsRef<Path>) -> PathBuf {
        self.first.path.0.join(inside)
    }

    fn has(&self, inside: impl AsRef<Path>) -> bool {
        self.base.stat_at(&self.path(inside)).is_some()
    }

    fn done(&mut self, what: impl std::fmt::Display) {
        self.outcome.done.push(format!("{what}{}.", self.place));
    }
}

fn files_now(store: &Store, like: &Repository) -> io::Result<Repository> {
    let budget = Budget::of(u64::MAX);
    let now = GitScan::new(store, &budget, None, &GitCache::default()).files_of(like);
    budget.take_failure().map_or(Ok(now), Err)
}

/// Returns a git folder and, if it is a linked worktree's, the one with its refs.
fn with_shared(repository: &Repository) -> impl Iterator<Item = Repository> + use<> {
    let shared = FilePath(shared_folder(&repository.path.0).to_owned());
    let shared =
        (shared != repository.path).then(|| Repository { path: shared, ..repository.clone() });
    std::iter::once(repository.clone()).chain(shared)
}

fn place_of(repository: &Repository) -> String {
    match repository.path.0 == Path::new(".git") {
        true => String::new(),
        false => format!(" in {}", repository.path),
    }
}

fn count(number: usize, one: &str, many: &str) -> String {
    format!("{number} {}", if number == 1 { one } else { many })
}
