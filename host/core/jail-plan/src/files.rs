//! File system helpers that the rest of the crate shares.

use std::fs::Metadata;
use std::io::{self, Read};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};

use rustix::fs::{Mode, OFlags};
use serde::{Deserialize, Serialize};

/// Identifies a file by device and inode, to detect when a path's file has been replaced.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileId {
    device: u64,
    pub inode: u64,
}

impl FileId {
    pub fn of(metadata: &Metadata) -> Self {
        Self { device: metadata.dev(), inode: metadata.ino() }
    }

    /// Returns the id of the file at `path`. If that is a symlink, it is not followed.
    pub fn at(path: &Path) -> Option<Self> {
        path.symlink_metadata().ok().as_ref().map(Self::of)
    }
}

/// Identifies a version of a file. It holds the ctime, which a command cannot set as it can the mtime.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stamp {
    id: FileId,
    changed: (i64, i64),
    size: u64,
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        let changed = (metadata.ctime(), metadata.ctime_nsec());
        Self { id: FileId::of(metadata), changed, size: metadata.size() }
    }

    /// Returns the stamp of the file at `path`. If that is a symlink, it is not followed.
    pub fn at(path: &Path) -> Option<Self> {
        path.symlink_metadata().ok().as_ref().map(Self::of)
    }
}

/// The entries of a git folder that decide what code git runs.
pub(crate) const GIT_CODE_PATHS: [&str; 5] =
    ["config", "config.worktree", "commondir", "gitdir", "hooks"];

pub fn is_program(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

/// Reads up to the first MiB of a regular file. Does not hang if a FIFO takes its place.
pub fn read_text(path: &Path) -> Option<String> {
    let flags = OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = path.is_file().then(|| rustix::fs::open(path, flags, Mode::empty()))?.ok()?;
    let mut start = Vec::new();
    std::fs::File::from(file).take(1 << 20).read_to_end(&mut start).ok()?;
    Some(String::from_utf8_lossy(&start).into_owned())
}

/// Lists a folder, skipping errors. The list is empty if the folder cannot be read.
pub fn entries(folder: &Path) -> impl Iterator<Item = std::fs::DirEntry> + use<> {
    folder.read_dir().into_iter().flatten().flatten()
}

/// Resolves `..` components lexically, without following symlinks.
pub fn without_dots(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut plain, part| {
        match part {
            Component::ParentDir => _ = plain.pop(),
            part => plain.push(part),
        }
        plain
    })
}

/// Creates a folder that only this user can enter, and returns its canonical path.
pub fn make_folder(path: &Path) -> io::Result<PathBuf> {
    let made = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(path);
    made.map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", path.display())))?;
    fs_err::canonicalize(path)
}
