//! A content-addressed store. Each file version and folder listing is a file named by its SHA-256.
//! Files that are kept without being read have other names: see [`crate::large`].

use std::fs::File;
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use harness_fs::{AtomicFile, Digest};
use rustix::fs::Stat;

use crate::{Change, Version};

pub(crate) const OBJECTS_FOLDER: &str = "objects";
pub(crate) const INDEXES_FOLDER: &str = "indexes";

/// A handle to the store's folder, which all projects share.
#[derive(Debug, Clone)]
pub struct Store {
    root: PathBuf,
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

    /// Returns whether `change` lost a version whose hard link may be all that is left of the file.
    /// Its bytes are still right if the file was only touched.
    pub fn has_remains(&self, change: &Change) -> bool {
        self.lost_link(change.before).is_some_and(|it| change.after.is_none() || it.st_nlink == 1)
    }

    /// Returns the metadata of a hard link that no longer has the version that it was kept for.
    pub(crate) fn lost_link(&self, version: Option<Version>) -> Option<Stat> {
        let name = content_of(&version?).filter(|name| !self.is_intact(*name))?;
        rustix::fs::lstat(self.object(name)).ok()
    }

    /// Returns the path of a project's index, which caches its latest tree and the files' stamps.
    pub(crate) fn index_of(&self, project: &Path) -> PathBuf {
        let name = Digest::of_path(project);
        self.root.join(INDEXES_FOLDER).join(name.to_string())
    }

    /// Takes a shared lock, which prevents sweeps until the returned file is dropped.
    pub fn lock_shared(&self) -> io::Result<File> {
        let lock = self.open_root()?;
        // Locking fails only on a file system that does not support it.
        let _ = lock.lock_shared();
        Ok(lock)
    }

    /// Opens the store's folder. It is created with access for this user only, because it holds
    /// copies of their files.
    pub(crate) fn open_root(&self) -> io::Result<File> {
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
