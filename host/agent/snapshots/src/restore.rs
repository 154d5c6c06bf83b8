//! Restores stored versions of files into a project.

use std::ffi::{OsStr, OsString};
use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path};
use std::time::SystemTime;

use harness_fs::{Digest, Folders, beneath};
use rustix::fs::{self, AtFlags, FileType, Mode, OFlags};
use rustix::io::Errno;

use crate::{Change, FilePath, Store, Unkept, Version, disk, store};

/// The most that is read to compare a file. A larger file is taken to match no stored version.
const MAX_COMPARED_BYTES: u64 = 1 << 30;

/// A project that is open for restoring. It holds a lock, so no tool can commit its writes between
/// a conflict check and the restore.
#[derive(Debug)]
pub struct Project<'a> {
    root: OwnedFd,
    store: &'a Store,
}

impl<'a> Project<'a> {
    pub fn open(folders: &Folders, store: &'a Store) -> io::Result<Self> {
        Ok(Self { root: folders.open_between_commits()?, store })
    }

    /// Returns the changes that would overwrite something other than their `before` version.
    /// `changes` must be sorted. A change that is already applied is not a conflict, so an
    /// interrupted restore can be retried.
    pub fn conflicts<'c>(&self, changes: &'c [Change]) -> Vec<&'c Change> {
        let is_changed =
            |path: &Path| changes.binary_search_by(|it| (*it.path.0).cmp(path)).is_ok();
        let is_in_the_way = |change: &Change| {
            let mut above =
                change.path.0.ancestors().skip(1).filter(|it| !it.as_os_str().is_empty());
            let is_no_folder =
                |path| !matches!(self.version_at(path), None | Some(Version::Folder { .. }));
            change.after.is_some() && above.any(|path| !is_changed(path) && is_no_folder(path))
        };
        let is_conflict = |change: &&Change| match (self.version_at(&change.path.0), change.before)
        {
            (Some(Version::Folder { .. }), _) if change.is_of_folder() => false,
            (Some(Version::Folder { .. }), Some(Version::Folder { .. })) => {
                self.has_unknown_entries(&change.path.0, &is_changed)
            }
            (None, _) if change.is_of_folder() => is_in_the_way(change),
            (now, before) => now != change.after && (now != before || is_in_the_way(change)),
        };
        changes.iter().filter(is_conflict).collect()
    }

    /// Applies `changes`, which must be sorted. Each file is replaced atomically, and a folder that
    /// still contains other files is not removed.
    pub fn apply(&self, changes: &[Change]) -> io::Result<()> {
        let is_folder = |version| matches!(version, Some(Version::Folder { .. }));
        // Check that every stored copy exists before changing anything.
        for change in changes {
            let content = change.after.as_ref().and_then(store::content_of);
            content.map(|sha256| self.store.get(sha256)).transpose().map_err(with_path(change))?;
        }
        for change in changes.iter().filter(|it| is_folder(it.before)) {
            let _ = self.set_folder_mode(&change.path.0, |mode| mode | 0o700);
        }
        let makes_way =
            |it: &&Change| it.after.is_none() || is_folder(it.before) != is_folder(it.after);
        for change in changes.iter().rev().filter(|it| it.before.is_some()).filter(makes_way) {
            self.remove(&change.path.0, is_folder(change.before)).map_err(with_path(change))?;
        }
        for change in changes {
            change
                .after
                .map(|version| self.write(&change.path.0, version))
                .transpose()
                .map_err(with_path(change))?;
        }
        for change in changes.iter().rev() {
            if let Some(Version::Folder { mode }) = change.after {
                self.set_folder_mode(&change.path.0, |_| mode).map_err(with_path(change))?;
            }
        }
        Ok(())
    }

    /// Creates a placeholder for an unkept path, based on what `original` currently has there. A
    /// file is copied, unless it is hidden, in which case it is left empty. A folder is created
    /// empty.
    pub fn create_placeholder(
        &self,
        original: &Self,
        FilePath(path): &FilePath,
        why: Unkept,
    ) -> io::Result<()> {
        let Ok((parent, name)) = original.parent_of(path, false) else { return Ok(()) };
        match fs::statat(&parent, name, AtFlags::SYMLINK_NOFOLLOW)
            .map(|it| FileType::from_raw_mode(it.st_mode))
        {
            Ok(FileType::Directory) => self.folder_at(path, true).map(drop),
            Ok(FileType::RegularFile) => self.replace(path, |folder, staged| {
                let mut copy = create(folder, staged, 0o600)?;
                match beneath::open_file(&parent, name) {
                    Ok((mut file, _)) if why != Unkept::Hidden => {
                        io::copy(&mut file, &mut copy).map(drop)
                    }
                    _ => Ok(()),
                }
            }),
            _ => Ok(()),
        }
    }

    fn has_unknown_entries(&self, folder: &Path, is_known: &dyn Fn(&Path) -> bool) -> bool {
        let names = self.folder_at(folder, false).and_then(|folder| disk::names_in(&folder));
        let mut paths = names.into_iter().flatten().map(|name| folder.join(name));
        paths.any(|path| !is_known(&path) || self.has_unknown_entries(&path, is_known))
    }

    /// Returns the ctime of the path, or of its nearest existing ancestor if it is gone.
    pub(crate) fn changed_at(&self, FilePath(path): &FilePath) -> Option<SystemTime> {
        let stat = path.ancestors().find_map(|path| {
            let (parent, name) = self.parent_of(path, false).ok()?;
            fs::statat(parent, name, AtFlags::SYMLINK_NOFOLLOW).ok()
        });
        stat.as_ref().map(disk::changed_at)
    }

    fn version_at(&self, path: &Path) -> Option<Version> {
        let (parent, name) = self.parent_of(path, false).ok()?;
        let stat = fs::statat(&parent, name, AtFlags::SYMLINK_NOFOLLOW).ok()?;
        let kind = FileType::from_raw_mode(stat.st_mode);
        let mode = disk::mode_of(&stat);
        let hash =
            || disk::read(&parent, name, kind, MAX_COMPARED_BYTES).ok().map(|it| Digest::of(&it));
        let version = match kind {
            FileType::Directory => Some(Version::Folder { mode }),
            FileType::Symlink => hash().map(|sha256| Version::Link { sha256 }),
            FileType::RegularFile => hash().map(|sha256| Version::File { sha256, mode }),
            _ => None,
        };
        version.or(Some(Version::Unkept(Unkept::Unreadable)))
    }

    fn remove(&self, path: &Path, is_folder: bool) -> io::Result<()> {
        let Ok((parent, name)) = self.parent_of(path, false) else { return Ok(()) };
        match fs::unlinkat(
            parent,
            name,
            if is_folder { AtFlags::REMOVEDIR } else { AtFlags::empty() },
        ) {
            Err(Errno::NOENT | Errno::NOTEMPTY | Errno::NOTDIR | Errno::ISDIR) => Ok(()),
            removed => Ok(removed?),
        }
    }

    fn write(&self, path: &Path, version: Version) -> io::Result<()> {
        match version {
            Version::Folder { .. } => self.folder_at(path, true).map(drop),
            Version::Link { sha256 } => self.replace(path, |folder, staged| {
                Ok(fs::symlinkat(OsString::from_vec(self.store.get(sha256)?), folder, staged)?)
            }),
            Version::File { sha256, mode } => self.replace(path, |folder, staged| {
                let mut file = create(folder, staged, 0o600)?;
                file.write_all(&self.store.get(sha256)?)?;
                file.set_permissions(Permissions::from_mode(mode))
            }),
            Version::Unkept(_) => Ok(()),
        }
    }

    fn replace(
        &self,
        path: &Path,
        stage: impl FnOnce(&OwnedFd, &OsStr) -> io::Result<()>,
    ) -> io::Result<()> {
        let (parent, name) = self.parent_of(path, true)?;
        let staged = beneath::temporary_name();
        let replaced = stage(&parent, &staged)
            .and_then(|()| Ok(fs::renameat(&parent, &staged, &parent, name)?));
        replaced.inspect_err(|_| _ = fs::unlinkat(&parent, &staged, AtFlags::empty()))
    }

    fn set_folder_mode(&self, path: &Path, change: impl FnOnce(u32) -> u32) -> io::Result<()> {
        let folder = File::from(self.folder_at(path, false)?);
        let mode = folder.metadata()?.permissions().mode();
        let wanted = mode & !0o777 | change(mode & 0o777);
        if wanted == mode { Ok(()) } else { folder.set_permissions(Permissions::from_mode(wanted)) }
    }

    /// Opens the parent folder of `path`, and returns it with the file name. The name of the
    /// project root is `.`.
    fn parent_of<'p>(&self, path: &'p Path, may_create: bool) -> io::Result<(OwnedFd, &'p OsStr)> {
        let parent = self.folder_at(path.parent().unwrap_or(path), may_create)?;
        Ok((parent, path.file_name().unwrap_or(".".as_ref())))
    }

    fn folder_at(&self, path: &Path, may_create: bool) -> io::Result<OwnedFd> {
        path.components().try_fold(
            beneath::open_folder(&self.root, ".".as_ref())?,
            |parent, name| {
                let Component::Normal(name) = name else {
                    return Err(io::ErrorKind::InvalidFilename.into());
                };
                Ok(match beneath::open_folder(&parent, name) {
                    Err(Errno::NOENT) if may_create => {
                        fs::mkdirat(&parent, name, Mode::from_raw_mode(0o777))?;
                        beneath::open_folder(&parent, name)?
                    }
                    opened => opened?,
                })
            },
        )
    }
}

fn create(folder: &OwnedFd, name: &OsStr, mode: fs::RawMode) -> io::Result<File> {
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    Ok(fs::openat(folder, name, flags, Mode::from_raw_mode(mode))?.into())
}

fn with_path(change: &Change) -> impl Fn(io::Error) -> io::Error {
    |error| io::Error::new(error.kind(), format!("{}: {error}", change.path))
}
