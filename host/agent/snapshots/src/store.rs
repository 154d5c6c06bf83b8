//! A content-addressed store. Each file version and folder listing is a file named by its SHA-256.
//! Files that are kept without being read have other names: see [`crate::large`].

use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use harness_fs::{AtomicFile, Digest};

use crate::tree::{Index, Listing};
use crate::{Version, git};

const OBJECTS_FOLDER: &str = "objects";
const INDEXES_FOLDER: &str = "indexes";

/// A handle to the store's folder, which all projects share.
#[derive(Debug, Clone)]
pub struct Store {
    root: PathBuf,
}

/// The roots of garbage collection: everything that [`Store::sweep`] must keep.
#[derive(Debug, Default)]
pub struct GcRoots {
    pub projects: Vec<PathBuf>,
    pub snapshots: Vec<Digest>,
    pub versions: Vec<Version>,
    pub git_states: Vec<Digest>,
}

impl Store {
    /// Creates a handle. The folder is not created until it is first used.
    pub fn new(root: PathBuf) -> Self {
        Self { root }
    }

    pub(crate) fn put(&self, content: &[u8]) -> io::Result<Digest> {
        let sha256 = Digest::of(content);
        // Compare the length too, because a power failure can leave an existing object empty.
        if self.size_of(sha256) != Some(content.len() as u64) {
            AtomicFile::new(&self.object(sha256)).private().unsynced().write(content)?;
        }
        Ok(sha256)
    }

    pub(crate) fn get(&self, sha256: Digest) -> io::Result<Vec<u8>> {
        let content = fs_err::read(self.object(sha256))?;
        if Digest::of(&content) == sha256 { Ok(content) } else { Err(self.damaged(sha256)) }
    }

    pub(crate) fn size_of(&self, name: Digest) -> Option<u64> {
        Some(self.object(name).symlink_metadata().ok()?.len())
    }

    pub(crate) fn damaged(&self, name: Digest) -> io::Error {
        io::Error::other(format!("the copy in {} is damaged", self.object(name).display()))
    }

    pub fn folder(&self) -> &Path {
        &self.root
    }

    /// Returns whether a version that the log names as kept is gone, because it was a hard link to a
    /// file that has since been written in place.
    pub fn has_lost(&self, version: Option<Version>) -> bool {
        version.as_ref().and_then(content_of).is_some_and(|name| !self.is_intact(name))
    }

    /// Returns the path of a project's index, which caches its latest tree and the files' stamps.
    pub(crate) fn index_of(&self, project: &Path) -> PathBuf {
        let name = Digest::of(project.as_os_str().as_bytes());
        self.root.join(INDEXES_FOLDER).join(name.to_string())
    }

    /// Takes a shared lock, which prevents sweeps until the returned file is dropped.
    pub fn lock_shared(&self) -> io::Result<File> {
        let lock = self.open_root()?;
        // Locking fails only on a file system that does not support it.
        let _ = lock.lock_shared();
        Ok(lock)
    }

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

        let mut unneeded = files_in(&self.root.join(INDEXES_FOLDER));
        unneeded.retain(|path| !indexes.contains(path));
        let needed: HashSet<_> = needed.into_iter().map(|sha256| self.object(sha256)).collect();
        let objects =
            files_in(&self.root.join(OBJECTS_FOLDER)).into_iter().flat_map(|it| files_in(&it));
        unneeded.extend(objects.filter(|path| !needed.contains(path)));
        let remove = |path: PathBuf| {
            // Removing one of several hard links frees nothing.
            let metadata = fs_err::symlink_metadata(&path)?;
            let size = if metadata.nlink() == 1 { metadata.len() } else { 0 };
            fs_err::remove_file(path).map(|()| size)
        };
        Ok(Some(unneeded.into_iter().map(remove).sum::<io::Result<_>>()?))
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

    /// Opens the store's folder. It is created with access for this user only, because it holds
    /// copies of their files.
    fn open_root(&self) -> io::Result<File> {
        let made = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&self.root);
        made.and_then(|()| File::open(&self.root)).map_err(|error| {
            io::Error::new(error.kind(), format!("{}: {error}", self.root.display()))
        })
    }

    pub(crate) fn object(&self, sha256: Digest) -> PathBuf {
        let name = sha256.to_string();
        self.root.join(OBJECTS_FOLDER).join(&name[..2]).join(&name[2..])
    }
}

pub(crate) fn content_of(version: &Version) -> Option<Digest> {
    match version {
        Version::File { sha256, .. } | Version::Link { sha256 } => Some(*sha256),
        Version::Folder { .. } | Version::Unkept(_) => None,
    }
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}
