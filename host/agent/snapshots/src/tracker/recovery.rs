//! Works out what a turn changed in its last moments, after it was killed. Only the files' times can
//! tell that from what the user has changed since.

use std::collections::HashSet;
use std::io;
use std::ops::Range;
use std::time::SystemTime;

use harness_fs::{Digest, beneath};
use tokio_util::sync::CancellationToken;

use super::Tracker;
use crate::budget::Budget;
use crate::git::GitState;
use crate::keep::Origins;
use crate::report::Found;
use crate::scan::Pass;
use crate::tree::Folder;
use crate::{Change, Changes, Project, Unkept, Version, store};

impl Tracker {
    /// Returns the changes that a turn made between its last record and `end`, when it was killed.
    /// `recorded` has what it and the user had changed until then, and `git_state` is the last one
    /// logged. [`Self::git_state`] is then the state at `end`. Also removes the temporary files of
    /// the turn's unfinished writes.
    pub fn recover(
        &mut self,
        snapshot: Digest,
        recorded: &[Changes],
        git_state: Option<Digest>,
        Range { start, end }: Range<SystemTime>,
    ) -> io::Result<Changes> {
        self.origins = Origins::of(&self.index.root, start);
        self.budget = Budget::of(self.limits.bytes.saturating_mul(2));
        self.index.root = Folder::load(&self.store, snapshot)?;
        recorded.iter().for_each(|changes| replay(changes, &mut self.index.root));
        self.git_state = git_state;
        self.index.git.forget_resized_packs(&self.store);
        let mut found = self.scan(Pass::Turn, &CancellationToken::new())?;
        if let (Some(earlier), Some(now)) = (git_state, self.git_state) {
            let mut state = GitState::load(&self.store, now)?;
            state.drop_later(&self.store, &GitState::load(&self.store, earlier)?, end)?;
            self.git_state = Some(state.save(&self.store)?);
        }

        let project = Project::open(&self.folders, &self.store)?;
        let is_later = |it: &Change| project.changed_at(&it.path).is_none_or(|time| time > end);
        let new = || found.iter().map(|it| &it.change).filter(|it| it.before.is_none());
        // Files keep their old timestamps when their folder is moved, so all that is under a path
        // that appeared after the turn is the user's too.
        let later: HashSet<_> =
            new().filter(|it| is_later(it)).map(|it| it.path.0.clone()).collect();
        let came_later = |it: &Change| it.path.0.ancestors().any(|path| later.contains(path));
        let content = |version: Option<Version>| version.as_ref().and_then(store::content_of);
        let moved: HashSet<_> =
            new().filter(|it| came_later(it)).filter_map(|it| content(it.after)).collect();
        found.retain(|Found { change, .. }| match change.after {
            // A removal leaves only its folder's time, which any later change there overwrites. In
            // doubt it is the turn's, since bringing a file back destroys nothing.
            None => {
                !is_later(change) || !content(change.before).is_some_and(|it| moved.contains(&it))
            }
            Some(_) => change.unkept().is_none() && !is_later(change) && !came_later(change),
        });
        // A folder that the user moved away stays away with its files.
        let emptied: HashSet<_> = (found.iter().filter(|it| !it.change.is_of_folder()))
            .flat_map(|it| it.change.path.0.ancestors().map(ToOwned::to_owned))
            .collect();
        found.retain(|Found { change, .. }| {
            let is_removed_folder = change.after.is_none() && change.is_of_folder();
            !is_removed_folder || !is_later(change) || emptied.contains(&change.path.0)
        });

        let is_temporary =
            |it: &mut Found| it.change.path.0.file_name().is_some_and(beneath::is_temporary_name);
        for Found { change, .. } in found.extract_if(.., is_temporary) {
            project.remove(&change.path.0, false)?;
        }
        Ok(Changes::of(found, [], &self.index.root))
    }
}

fn replay(changes: &Changes, tree: &mut Folder) {
    let plain = changes.listed.iter().filter(|it| it.unkept().is_none()).map(|it| (it, None));
    let mut all: Vec<_> =
        plain.chain(changes.backups.iter().map(|it| (it, Some(Unkept::Ignored)))).collect();
    all.sort_by_key(|(change, _)| &change.path);
    for (Change { path, after, .. }, backup) in all {
        let is_kept = !matches!(after, Some(Version::Unkept(_)));
        tree.set(&path.0, *after, backup.filter(|_| is_kept));
    }
}
