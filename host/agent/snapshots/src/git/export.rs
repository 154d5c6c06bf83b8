//! Writes out what an undo took away in git's folders.

use std::io;
use std::path::{Path, PathBuf};

use super::changes::{GitChanges, GitStep};
use super::state::{INDEX, STASH};
use crate::{Project, Version};

impl Project<'_> {
    /// Writes into `folder` the refs, stashes and index that `undo` replaced, laid out as in `.git`.
    /// Git may since have pruned their objects, so those that the `turn` made are added. Returns
    /// whether there was anything to write.
    pub fn export_git(&self, folder: &Path, undo: GitStep, turn: &[GitStep]) -> io::Result<bool> {
        let backwards: Vec<_> =
            turn.iter().rev().map(|[before, after]| [*after, *before]).collect();
        let made = GitChanges::of(self.store(), &backwards)?;
        let mut has_written = false;
        for (git_folder, changes) in &GitChanges::of(self.store(), &[undo])?.repositories {
            let names = changes.before.iter().flat_map(|it| &it.path.0).filter(|it| *it != ".git");
            let folder: PathBuf = folder.iter().chain(names).collect();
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
}
