//! Restores stored versions of files into a project.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::ops::Range;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path};
use std::time::SystemTime;

use harness_fs::{Digest, Folders, beneath};
use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, Stat};
use rustix::io::Errno;

use crate::tree::Folder;
use crate::{Change, FilePath, Store, Unkept, Version, disk, large, store};

/// The extension that is added to what undo may neither overwrite nor put in place.
pub(crate) const SET_ASIDE: &str = "before-undo";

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

    /// Opens a folder that is not a project, and so is not locked.
    pub fn at(folder: &Path, store: &'a Store) -> io::Result<Self> {
        Ok(Self { root: fs_err::File::open(folder)?.into_parts().0.into(), store })
    }

    pub(crate) fn store(&self) -> &'a Store {
        self.store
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
            let is_no_folder = |path| {
                self.stat_at(path).is_some_and(|it| !FileType::from_raw_mode(it.st_mode).is_dir())
            };
            change.after.is_some() && above.any(|path| !is_changed(path) && is_no_folder(path))
        };
        let is_conflict = |change: &&Change| match (self.version_for(change), change.before) {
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
            content.map(|name| self.store.verify(name)).transpose().map_err(with_path(change))?;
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

    /// Moves a file of which the store has no copy out of the way, and returns its new path. Returns
    /// `None` if there is no file.
    pub fn set_aside(&self, FilePath(path): &FilePath) -> io::Result<Option<FilePath>> {
        if self.stat_at(path).is_none() {
            return Ok(None);
        }
        let mut aside = path.with_added_extension(SET_ASIDE);
        while self.stat_at(&aside).is_some() {
            aside.add_extension(SET_ASIDE);
        }
        let (parent, name) = self.parent_of(path, false)?;
        fs::renameat(&parent, name, &parent, aside.file_name().unwrap_or_default())?;
        Ok(Some(FilePath(aside)))
    }

    /// Returns the paths to which `changes` moved a file whose earlier version is lost.
    pub fn moved_without_copy<'c>(&self, changes: &[&'c Change]) -> Vec<&'c FilePath> {
        let identity = |stat: Stat| (stat.st_dev, stat.st_ino);
        let lost = changes.iter().filter_map(|it| self.store.lost_link(it.before));
        let lost: HashSet<_> = lost.map(identity).collect();
        let is_lost = |path: &&FilePath| {
            !lost.is_empty() && self.stat_at(&path.0).is_some_and(|it| lost.contains(&identity(it)))
        };
        changes.iter().map(|it| &it.path).filter(is_lost).collect()
    }

    /// Writes what the store now has for a file's version, though that may have changed since.
    pub fn write_unverified(&self, path: &Path, version: Option<Version>) -> io::Result<()> {
        let name = version.as_ref().and_then(store::content_of).ok_or(io::ErrorKind::NotFound)?;
        let (mut file, _) = beneath::open_file(fs::CWD, self.store.object(name).as_os_str())?;
        self.replace(path, |folder, staged| {
            io::copy(&mut file, &mut create(folder, staged, 0o600)?).map(drop)
        })
    }

    /// Returns the folders that the snapshot `tree` did not look into, and in which something last
    /// changed during `time`.
    pub fn unkept_folders_changed(
        &self,
        tree: Digest,
        time: &Range<SystemTime>,
    ) -> io::Result<Vec<(FilePath, Unkept)>> {
        let mut unkept = Vec::new();
        Folder::load(self.store, tree)?.add_unkept(Path::new(""), &mut unkept);
        unkept.retain(|(path, why)| {
            let folder = self.folder_at(path, false);
            *why != Unkept::Protected && folder.is_ok_and(|it| has_changed_during(&it, time))
        });
        Ok(unkept.into_iter().map(|(path, why)| (FilePath(path), why)).collect())
    }

    /// Returns when the path last changed, or its nearest existing ancestor if it is gone.
    pub(crate) fn changed_at(&self, FilePath(path): &FilePath) -> Option<SystemTime> {
        let stat = path.ancestors().find_map(|path| self.stat_at(path))?;
        // The store's own hard link has moved such a file's ctime.
        let is_linked = FileType::from_raw_mode(stat.st_mode).is_file() && stat.st_nlink > 1;
        Some(if is_linked { disk::modified_at(&stat) } else { disk::changed_at(&stat) })
    }

    pub(crate) fn stat_at(&self, path: &Path) -> Option<Stat> {
        let (parent, name) = self.parent_of(path, false).ok()?;
        disk::stat_of(&parent, name).ok()
    }

    pub(crate) fn hash_at(&self, path: &Path) -> Option<Digest> {
        let (parent, name) = self.parent_of(path, false).ok()?;
        large::hash(&beneath::open_file(&parent, name).ok()?.0).ok()
    }

    /// Returns the version that is now at the path of `change`, for comparing with its two sides.
    fn version_for(&self, change: &Change) -> Option<Version> {
        let (parent, name) = self.parent_of(&change.path.0, false).ok()?;
        let stat = disk::stat_of(&parent, name).ok()?;
        let kind = FileType::from_raw_mode(stat.st_mode);
        let mode = disk::mode_of(&stat);
        let sha256 = LazyCell::new(|| large::hash(&beneath::open_file(&parent, name).ok()?.0).ok());
        let is_content = |kept: &Digest| match large::is_id(*kept) {
            true if large::id_of(&stat) == *kept => true,
            true => {
                self.store.size_of(*kept) == Some(stat.st_size.unsigned_abs())
                    && (self.store.open(*kept).and_then(|it| large::hash(&it)))
                        .is_ok_and(|it| Some(it) == *sha256)
            }
            false => Some(*kept) == *sha256,
        };
        let version = match kind {
            FileType::Directory => Some(Version::Folder { mode }),
            FileType::Symlink => (disk::read(&parent, name, kind, 0).ok())
                .map(|target| Version::Link { sha256: Digest::of(&target) }),
            FileType::RegularFile => {
                let sides = change.before.iter().chain(&change.after);
                let content = sides.filter_map(store::content_of).find(is_content);
                content.map(|sha256| Version::File { sha256, mode })
            }
            _ => None,
        };
        version.or(Some(Version::Unkept(Unkept::Unreadable)))
    }

    /// Replaces the file at `path` atomically, and creates its folders.
    pub(crate) fn write_bytes(&self, path: &Path, content: &[u8]) -> io::Result<()> {
        self.replace(path, |folder, staged| create(folder, staged, 0o666)?.write_all(content))
    }

    /// Puts an object of the store at `path`, by a hard link where that is possible. This suits only
    /// files that nothing writes in place.
    pub(crate) fn link(&self, path: &Path, name: Digest) -> io::Result<()> {
        let object = self.store.object(name);
        let (mut file, stat) = beneath::open_file(fs::CWD, object.as_os_str())?;
        self.replace(path, |folder, staged| {
            fs::linkat(fs::CWD, &object, folder, staged, AtFlags::empty()).or_else(|_| {
                io::copy(&mut file, &mut create(folder, staged, stat.st_mode & 0o666)?).map(drop)
            })
        })
    }

    pub(crate) fn remove(&self, path: &Path, is_folder: bool) -> io::Result<()> {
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

    pub(crate) fn write(&self, path: &Path, version: Version) -> io::Result<()> {
        match version {
            Version::Folder { .. } => self.folder_at(path, true).map(drop),
            Version::Link { sha256 } => self.replace(path, |folder, staged| {
                Ok(fs::symlinkat(OsString::from_vec(self.store.get(sha256)?), folder, staged)?)
            }),
            Version::File { sha256, mode } => self.replace(path, |folder, staged| {
                let mut file = create(folder, staged, 0o600)?;
                io::copy(&mut self.store.open(sha256)?, &mut file)?;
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

    pub(crate) fn folder_at(&self, path: &Path, may_create: bool) -> io::Result<OwnedFd> {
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

fn has_changed_during(folder: &OwnedFd, time: &Range<SystemTime>) -> bool {
    let is_during = |stat: Stat| time.contains(&disk::changed_at(&stat));
    let has_changed = |name: &OsString| match beneath::open_folder(folder, name) {
        Ok(inner) => has_changed_during(&inner, time),
        Err(_) => disk::stat_of(folder, name).is_ok_and(is_during),
    };
    fs::fstat(folder).is_ok_and(is_during)
        || disk::names_in(folder).is_ok_and(|names| names.iter().any(has_changed))
}

fn create(folder: &OwnedFd, name: &OsStr, mode: fs::RawMode) -> io::Result<File> {
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    Ok(fs::openat(folder, name, flags, Mode::from_raw_mode(mode))?.into())
}

fn with_path(change: &Change) -> impl Fn(io::Error) -> io::Error {
    |error| io::Error::new(error.kind(), format!("{}: {error}", change.path))
}
