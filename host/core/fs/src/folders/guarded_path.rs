//! The second phase of the guard: opens a located path without following symlinks.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, Dir, FileType, Mode, OFlags, Stat};
use rustix::io::Errno;
use tokio_util::sync::CancellationToken;
use unicode_normalization::UnicodeNormalization;

use super::{FileError, Folder, Folders};
use crate::{Digest, Hasher};

const MAX_READ_BYTES: u64 = 8 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FileKind {
    File,
    Folder,
    Link,
    Other,
}

/// What a tool may learn about a file without reading it.
#[derive(Debug)]
pub struct Metadata {
    /// The path as a guest names it.
    pub path: String,
    pub kind: FileKind,
    pub size: u64,
    pub modified_ms: i64,
    pub executable: bool,
}

/// A path that has passed the checks of [`Folders::locate`], so a tool may access it.
#[derive(Debug)]
pub struct GuardedPath<'a> {
    pub(super) folders: &'a Folders,
    /// The granted folder that contains the path.
    pub folder: &'a Folder,
    /// The real path: absolute, with no symlinks at the time that it was located.
    pub real: PathBuf,
    /// The path as a guest names it.
    pub shown: String,
    /// Whether the path has, or was reached through, a name that no tool may change.
    pub(super) protected: bool,
    pub(super) ends_in_symlink: bool,
}

impl GuardedPath<'_> {
    pub fn metadata(&self) -> Result<Metadata, FileError> {
        let stat = self.stat_in(&self.open_parent()?)?;
        #[allow(clippy::unnecessary_cast, reason = "the field's type differs between systems")]
        let milliseconds = (stat.st_mtime_nsec / 1_000_000) as i64;
        Ok(Metadata {
            path: self.shown.clone(),
            kind: kind_of(FileType::from_raw_mode(stat.st_mode)),
            size: stat.st_size.unsigned_abs(),
            modified_ms: stat.st_mtime.saturating_mul(1000).saturating_add(milliseconds),
            executable: Mode::from_raw_mode(stat.st_mode).contains(Mode::XUSR),
        })
    }

    pub fn read(&self, offset: u64, length: u64) -> Result<Vec<u8>, FileError> {
        let (mut file, stat) = self.open_file_in(&self.open_parent()?)?;
        let length =
            length.min(MAX_READ_BYTES).min(stat.st_size.unsigned_abs().saturating_sub(offset));
        let mut content = Vec::with_capacity(length as usize);
        if length > 0 {
            let read = file
                .seek(SeekFrom::Start(offset))
                .and_then(|_| file.take(length).read_to_end(&mut content));
            read.map_err(|error| self.failed(error))?;
        }
        Ok(content)
    }

    pub fn hash(&self, cancel: &CancellationToken) -> Result<Digest, FileError> {
        let (file, _) = self.open_file_in(&self.open_parent()?)?;
        hash_file(&file, cancel).map_err(|error| self.failed(error))
    }

    /// Splits the path below the granted folder into its parent components and its last one. For
    /// the granted folder itself, the last component is `.`.
    pub(super) fn route(&self) -> (impl Iterator<Item = &OsStr>, &OsStr) {
        let mut names = self.real.strip_prefix(&self.folder.path).unwrap_or(Path::new("")).iter();
        let last = names.next_back().unwrap_or(OsStr::new("."));
        (names, last)
    }

    pub(super) fn open_parent(&self) -> Result<OwnedFd, FileError> {
        let mut parent = self.folder.descriptor.try_clone().map_err(|error| self.failed(error))?;
        for name in self.route().0 {
            parent = open_folder(&parent, name).map_err(|error| self.failed(error))?;
        }
        Ok(parent)
    }

    pub(super) fn stat_in(&self, parent: &OwnedFd) -> Result<Stat, FileError> {
        rustix::fs::statat(parent, self.route().1, AtFlags::SYMLINK_NOFOLLOW)
            .map_err(|error| self.failed(error))
    }

    pub(super) fn open_file_in(&self, parent: &OwnedFd) -> Result<(File, Stat), FileError> {
        // Check the file type first, since merely opening a device or a FIFO can have side effects.
        self.expect_kind(&self.stat_in(parent)?, FileType::RegularFile)?;
        open_file(parent, self.route().1).map_err(|error| self.failed(error))
    }

    pub fn open_as_folder(&self) -> Result<OwnedFd, FileError> {
        let parent = self.open_parent()?;
        self.expect_kind(&self.stat_in(&parent)?, FileType::Directory)?;
        open_folder(&parent, self.route().1).map_err(|error| self.failed(error))
    }

    pub(super) fn failed(&self, error: impl Into<io::Error>) -> FileError {
        let path = self.shown.clone();
        let source = error.into();
        match source.kind() {
            io::ErrorKind::NotFound => FileError::NotFound {
                path,
                near: self.near_match(|name| name.nfkc().flat_map(char::to_lowercase).collect()),
            },
            io::ErrorKind::AlreadyExists => FileError::Exists(path),
            io::ErrorKind::NotADirectory => {
                FileError::Invalid(format!("{path} goes through something that is not a folder."))
            }
            _ => FileError::Io { path, source },
        }
    }

    /// Finds an existing path that differs from this one only in ways that `fold` removes, such as
    /// case. Each component must exist exactly, or match exactly one entry once both are folded.
    pub(super) fn near_match(&self, fold: impl Fn(&str) -> String) -> Option<String> {
        let (folders, last) = self.route();
        let mut parent = open_folder(&self.folder.descriptor, ".".as_ref()).ok();
        let mut found = self.folder.path.clone();
        for wanted in folders.chain([last]) {
            let folder = parent?;
            let name = if rustix::fs::statat(&folder, wanted, AtFlags::SYMLINK_NOFOLLOW).is_ok() {
                wanted.to_owned()
            } else {
                let folded = fold(wanted.to_str()?);
                let mut names = list_folder(&mut Dir::read_from(&folder).ok()?).ok()?;
                names.retain(|(name, _)| name.to_str().is_some_and(|name| fold(name) == folded));
                let [(name, _)] = <[_; 1]>::try_from(names).ok()?;
                name
            };
            found.push(&name);
            if self.folders.hides(&found) || self.folders.is_private_root(&found) {
                return None;
            }
            parent = open_folder(&folder, &name).ok();
        }
        (found != self.real).then(|| self.folders.shown(&found))
    }

    fn expect_kind(&self, stat: &Stat, expected: FileType) -> Result<(), FileError> {
        let name = |kind| match kind {
            FileType::RegularFile => "a regular file",
            FileType::Directory => "a folder",
            FileType::Symlink => "a symbolic link",
            FileType::Fifo => "a FIFO",
            FileType::Socket => "a socket",
            _ => "a device",
        };
        match FileType::from_raw_mode(stat.st_mode) {
            actual if actual == expected => Ok(()),
            actual => Err(FileError::WrongKind {
                path: self.shown.clone(),
                actual: name(actual),
                expected: name(expected),
            }),
        }
    }
}

pub(super) fn kind_of(file_type: FileType) -> FileKind {
    match file_type {
        FileType::RegularFile => FileKind::File,
        FileType::Directory => FileKind::Folder,
        FileType::Symlink => FileKind::Link,
        _ => FileKind::Other,
    }
}

/// Opens the folder `name` in `parent`. Fails if `name` is a symlink.
pub fn open_folder(parent: impl AsFd, name: &OsStr) -> Result<OwnedFd, Errno> {
    rustix::fs::openat(
        parent,
        name,
        OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC,
        Mode::empty(),
    )
}

/// Opens a regular file for reading. Fails without blocking if anything else, such as a symlink or
/// a FIFO, has been swapped in.
pub fn open_file(parent: impl AsFd, name: &OsStr) -> io::Result<(File, Stat)> {
    let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::openat(parent, name, flags, Mode::empty())?);
    let stat = rustix::fs::fstat(&file)?;
    if FileType::from_raw_mode(stat.st_mode) != FileType::RegularFile {
        return Err(io::Error::other("not a regular file"));
    }
    Ok((file, stat))
}

/// Returns the name and kind of each entry in a folder, sorted by name.
pub fn list_folder(folder: &mut Dir) -> io::Result<Vec<(OsString, FileKind)>> {
    let mut names = Vec::new();
    while let Some(entry) = folder.read() {
        let entry = entry?;
        let name = OsStr::from_bytes(entry.file_name().to_bytes());
        let file_type = match entry.file_type() {
            _ if name == "." || name == ".." => continue,
            // Some file systems do not report the type in a directory entry.
            FileType::Unknown => FileType::from_raw_mode(
                rustix::fs::statat(folder.fd()?, name, AtFlags::SYMLINK_NOFOLLOW)?.st_mode,
            ),
            known => known,
        };
        names.push((name.to_owned(), kind_of(file_type)));
    }
    names.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    Ok(names)
}

/// Hashes a file in chunks, and checks for cancellation between them, because wasmtime's epoch
/// interruption cannot stop a host function.
pub(super) fn hash_file(file: &File, cancel: &CancellationToken) -> io::Result<Digest> {
    let mut reader = BufReader::with_capacity(64 << 10, file);
    let mut hasher = Hasher::default();
    while io::copy(&mut reader.by_ref().take(MAX_READ_BYTES), &mut hasher)? == MAX_READ_BYTES {
        check_cancel(cancel)?;
    }
    Ok(hasher.finish())
}

pub(super) fn check_cancel(cancel: &CancellationToken) -> io::Result<()> {
    if cancel.is_cancelled() { Err(io::Error::other("the call was stopped")) } else { Ok(()) }
}
