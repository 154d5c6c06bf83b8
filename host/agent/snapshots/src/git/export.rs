//! Writes out what an undo took away in git's folders.

use std::io;
use std::path::{Path, PathBuf};

use harness_fs::Digest;

use super::changes::{GitChanges, GitStep, RepositoryChanges};
use super::state::{INDEX, STASH};
use crate::{Project, Version};

impl Project<'_> {
    /// Writes into `folder` the refs, stashes and index that `undo` replaced, laid out as in `.git`.
    /// Git may since have pruned their objects, so those that the `turn` made are added, and so
    /// are the indexes from before it that undo did not put back. Returns whether there was anything
    /// to write.
    pub fn export_git(&self, folder: &Path, undo: GitStep, turn: &[GitStep]) -> io::Result<bool> {
        let backwards: Vec<_> =
            turn.iter().rev().map(|[before, after]| [*after, *before]).collect();
        let made = GitChanges::of(self.store(), &backwards)?;
        let undone = GitChanges::of(self.store(), &[undo])?;
        let mut has_written = self.export_earlier_indexes(folder, &undone, turn)?;
        for (git_folder, changes) in &undone.repositories {
            let folder = subfolder_for(changes, folder);
            let refs = changes.refs.iter();
            let mut files: Vec<_> = refs
                .filter_map(|(name, values)| {
                    Some((folder.join(name), values[0].as_ref()?.to_bytes()))
                })
                .collect();
            let stashes = changes.logs.get(Path::new(STASH)).filter(|it| !it.removed.is_empty());
            files
                .extend(stashes.map(|it| (folder.join("logs").join(STASH), it.removed.to_bytes())));
            let index = changes.index.first().and_then(|it| it.before);
            if files.is_empty() && index.is_none() {
                continue;
            }
            has_written = true;
            files.iter().try_for_each(|(path, content)| self.write_bytes(path, content))?;
            let objects =
                made.repositories.get(git_folder).into_iter().flat_map(|it| &it.removed_objects);
            let objects = objects.filter_map(|(path, object)| Some((&**path, object.kept?)));
            for (path, sha256) in objects.chain(index.map(|it| (Path::new(INDEX), it))) {
                self.write(&folder.join(path), Version::File { sha256, mode: 0o644 })?;
            }
        }
        Ok(has_written)
    }

    /// Writes the index as the user left it before the turn, and between its steps.
    fn export_earlier_indexes(
        &self,
        folder: &Path,
        undone: &GitChanges<'_>,
        turn: &[GitStep],
    ) -> io::Result<bool> {
        let mut has_written = false;
        for (git_folder, changes) in &GitChanges::of(self.store(), turn)?.repositories {
            let undo = undone.repositories.get(git_folder).and_then(|it| it.index.last());
            let is_wanted = |index: &Digest| {
                let is_own = changes.index.iter().any(|step| step.after == Some(*index));
                !is_own
                    && undo.is_none_or(|it| it.after != Some(*index))
                    && self.store().is_intact(*index)
            };
            let indexes = changes.index.iter().filter_map(|step| step.before).filter(is_wanted);
            for (number, sha256) in (1..).zip(indexes) {
                let path = subfolder_for(changes, folder).join(format!("earlier-index-{number}"));
                self.write(&path, Version::File { sha256, mode: 0o644 })?;
                has_written = true;
            }
        }
        Ok(has_written)
    }
}

fn subfolder_for(changes: &RepositoryChanges, folder: &Path) -> PathBuf {
    let names = changes.before.iter().take(1).flat_map(|it| &it.path.0);
    folder.iter().chain(names.filter(|it| *it != ".git")).collect()
}
