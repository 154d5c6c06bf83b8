//! Removes from the store what no session needs any more.

use std::collections::{BTreeSet, HashSet};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use harness_fs::Digest;

use crate::index::Index;
use crate::large::is_id;
use crate::store::{INDEXES_FOLDER, OBJECTS_FOLDER, content_of};
use crate::tree::Listing;
use crate::{Store, Version, git};

/// The roots of garbage collection: everything that [`Store::sweep`] must keep.
#[derive(Debug, Default)]
pub struct GcRoots {
    pub projects: Vec<PathBuf>,
    pub snapshots: Vec<Digest>,
    pub versions: Vec<Version>,
    pub git_states: Vec<Digest>,
}

impl Store {
    /// Removes everything that is unreachable from `roots`, and returns the number of bytes freed.
    /// Returns `None` without sweeping if a turn is using the store.
    pub fn sweep<E: From<io::Error>>(
        &self,
        roots: impl FnOnce() -> Result<GcRoots, E>,
    ) -> Result<Option<u64>, E> {
        let lock = self.open_root()?;
        if lock.try_lock().is_err() {
            return Ok(None);
        }
        let GcRoots { projects, snapshots, versions, git_states } = roots()?;
        let mut needed: HashSet<_> = versions.iter().filter_map(content_of).collect();
        let mut seen = HashSet::new();
        snapshots.into_iter().try_for_each(|tree| self.mark(tree, &mut seen, &mut needed))?;
        let indexes: HashSet<_> = projects.iter().map(|project| self.index_of(project)).collect();
        for index in indexes.iter().filter_map(|path| Index::read(path)) {
            index.root.mark(&mut needed);
            index.git.mark(self, &mut needed)?;
        }
        git_states.into_iter().try_for_each(|state| git::mark(self, state, &mut needed))?;

        let mut unneeded = files_in(&self.folder().join(INDEXES_FOLDER));
        unneeded.retain(|path| !indexes.contains(path));
        let needed: HashSet<_> = needed.into_iter().map(|sha256| self.object(sha256)).collect();
        let objects =
            files_in(&self.folder().join(OBJECTS_FOLDER)).into_iter().flat_map(|it| files_in(&it));
        unneeded.extend(objects.filter(|path| !needed.contains(path)));
        let remove = |path: PathBuf| {
            // Removing one of several hard links frees nothing.
            let metadata = fs_err::symlink_metadata(&path)?;
            let size = if metadata.nlink() == 1 { metadata.len() } else { 0 };
            fs_err::remove_file(path).map(|()| size)
        };
        Ok(Some(unneeded.into_iter().map(remove).sum::<io::Result<_>>()?))
    }

    /// Returns the paths of the snapshots and the files' versions in `roots` that are not stored. Large
    /// files that were kept as hard links are left out, since those can be lost in normal use.
    pub fn missing(&self, roots: &GcRoots) -> BTreeSet<PathBuf> {
        let named =
            roots.versions.iter().filter_map(content_of).chain(roots.snapshots.iter().copied());
        named
            .filter(|name| !is_id(*name))
            .map(|name| self.object(name))
            .filter(|path| !path.exists())
            .collect()
    }

    /// Adds everything that is reachable from `tree` to `needed`. Fails if a listing exists but
    /// cannot be read, because the objects that it refers to are then unknown.
    fn mark(
        &self,
        tree: Digest,
        seen: &mut HashSet<Digest>,
        needed: &mut HashSet<Digest>,
    ) -> io::Result<()> {
        if !seen.insert(tree) || !self.object(tree).try_exists()? {
            return Ok(());
        }
        needed.insert(tree);
        let Listing { entries, backups, .. } = Listing::read(self, tree)?;
        for (_, version, inner) in entries.into_iter().chain(backups) {
            needed.extend(content_of(&version));
            inner.map(|inner| self.mark(inner, seen, needed)).transpose()?;
        }
        Ok(())
    }
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}
