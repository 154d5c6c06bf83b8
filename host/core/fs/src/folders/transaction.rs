//! Applies a set of file changes, all or nothing.
//!
//! New content is first written in full to a temporary file beside its target. The changes are then
//! only renames, each of which can be undone, and the files that they displace are deleted last. So
//! no file is ever half-written, even if the process is killed.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::rc::Rc;

use rustix::fs::{self, AtFlags, Mode, OFlags, RenameFlags, Stat, XattrFlags};
use rustix::io::Errno;

use super::FileError;
use super::guarded_path::{self, GuardedPath};
use crate::Digest;

/// A file as it was when its hash was checked.
pub(super) struct Existing {
    pub(super) file: File,
    pub(super) stat: Stat,
    pub(super) hash: Digest,
}

/// A set of staged changes. Dropping it before `apply` discards them.
#[derive(Default)]
pub(super) struct Transaction {
    moves: Vec<Move>,
    /// The temporary files to unlink at the end.
    temporary_files: Vec<Slot>,
    /// The folders that were created, which are removed again unless the transaction is applied.
    created_folders: Vec<Slot>,
    open_folders: HashMap<PathBuf, Rc<OwnedFd>>,
}

/// A name in an open folder.
#[derive(Clone)]
struct Slot {
    folder: Rc<OwnedFd>,
    name: OsString,
}

/// One rename, which can be undone.
struct Move {
    from: Slot,
    to: Slot,
    /// Whether `to` exists and is exchanged with `from`.
    swap: bool,
    /// The metadata that `from` must still have, or else the move fails as stale.
    unchanged: Option<Stat>,
    shown: String,
}

impl Transaction {
    /// Stages a new file. It takes the owner and mode of `like`, if that is given.
    pub(super) fn create(
        &mut self,
        guarded: &GuardedPath<'_>,
        content: &[u8],
        like: Option<&Existing>,
        executable: Option<bool>,
    ) -> Result<(), FileError> {
        let to = self.slot(guarded)?;
        let from =
            self.stage(&to, content, like, executable).map_err(|error| guarded.failed(error))?;
        self.moves.push(Move {
            from,
            to,
            swap: false,
            unchanged: None,
            shown: guarded.shown.clone(),
        });
        Ok(())
    }

    pub(super) fn replace(
        &mut self,
        guarded: &GuardedPath<'_>,
        existing: &Existing,
        content: &[u8],
        executable: Option<bool>,
    ) -> Result<(), FileError> {
        let from = self.slot(guarded)?;
        let to = self
            .stage(&from, content, Some(existing), executable)
            .map_err(|error| guarded.failed(error))?;
        self.moves.push(Move {
            from,
            to,
            swap: true,
            unchanged: Some(existing.stat),
            shown: guarded.shown.clone(),
        });
        Ok(())
    }

    pub(super) fn rename(
        &mut self,
        source: &GuardedPath<'_>,
        existing: &Existing,
        destination: &GuardedPath<'_>,
    ) -> Result<(), FileError> {
        let from = self.slot(source)?;
        let to = self.slot(destination)?;
        self.moves.push(Move {
            from,
            to,
            swap: false,
            unchanged: Some(existing.stat),
            shown: source.shown.clone(),
        });
        Ok(())
    }

    pub(super) fn remove(
        &mut self,
        guarded: &GuardedPath<'_>,
        existing: &Existing,
    ) -> Result<(), FileError> {
        let from = self.slot(guarded)?;
        let to = from.temporary_sibling();
        self.temporary_files.push(to.clone());
        self.moves.push(Move {
            from,
            to,
            swap: false,
            unchanged: Some(existing.stat),
            shown: guarded.shown.clone(),
        });
        Ok(())
    }

    pub(super) fn apply(mut self) -> Result<(), FileError> {
        for (done, step) in self.moves.iter().enumerate() {
            let Err(error) = step.apply() else { continue };
            let stuck: Vec<_> =
                self.moves[..done].iter().rev().filter(|step| step.undo().is_err()).collect();
            if stuck.is_empty() {
                return Err(error);
            }
            // The temporary files now hold the only copy of what was there.
            self.temporary_files.clear();
            let names: Vec<_> = stuck.iter().map(|step| step.shown.as_str()).collect();
            let cause = format!(
                "could not be put back; the old content is in a .harness-*.tmp file beside it. Before that: {error}"
            );
            return Err(FileError::Io { path: names.join(", "), source: io::Error::other(cause) });
        }
        self.created_folders.clear();
        Ok(())
    }

    /// Opens the parent folder of `guarded`, and creates any missing folders on the way.
    fn slot(&mut self, guarded: &GuardedPath<'_>) -> Result<Slot, FileError> {
        let (folders, name) = guarded.route();
        let mut path = guarded.folder.path.clone();
        let mut folder = match self.open_folders.get(&path) {
            Some(open) => Rc::clone(open),
            None => Rc::new(
                guarded.folder.descriptor.try_clone().map_err(|error| guarded.failed(error))?,
            ),
        };
        self.open_folders.insert(path.clone(), Rc::clone(&folder));
        for name in folders {
            path.push(name);
            folder = match self.open_folders.get(&path) {
                Some(open) => Rc::clone(open),
                None => Rc::new(
                    self.open_or_create(folder, name).map_err(|error| guarded.failed(error))?,
                ),
            };
            self.open_folders.insert(path.clone(), Rc::clone(&folder));
        }
        Ok(Slot { folder, name: name.to_owned() })
    }

    fn open_or_create(&mut self, parent: Rc<OwnedFd>, name: &OsStr) -> Result<OwnedFd, Errno> {
        match guarded_path::open_folder(&parent, name) {
            Err(Errno::NOENT) => {
                fs::mkdirat(&parent, name, Mode::from_raw_mode(0o777))?;
                self.created_folders
                    .push(Slot { folder: Rc::clone(&parent), name: name.to_owned() });
                guarded_path::open_folder(&parent, name)
            }
            opened => opened,
        }
    }

    fn stage(
        &mut self,
        target: &Slot,
        content: &[u8],
        like: Option<&Existing>,
        executable: Option<bool>,
    ) -> io::Result<Slot> {
        let slot = target.temporary_sibling();
        // A new file's mode follows the umask. A replacement stays private until it gets the mode
        // of the old file.
        let mode = match (like, executable) {
            (Some(_), _) => 0o600,
            (None, Some(true)) => 0o777,
            (None, _) => 0o666,
        };
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let mut file =
            File::from(fs::openat(&slot.folder, &slot.name, flags, Mode::from_raw_mode(mode))?);
        self.temporary_files.push(slot.clone());
        file.write_all(content)?;
        if let Some(existing) = like {
            copy_attributes(existing, &file, executable)?;
        }
        file.sync_all()?;
        Ok(slot)
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        for Slot { folder, name } in &self.temporary_files {
            let _ = fs::unlinkat(folder, name, AtFlags::empty());
        }
        for Slot { folder, name } in self.created_folders.iter().rev() {
            let _ = fs::unlinkat(folder, name, AtFlags::REMOVEDIR);
        }
    }
}

impl Move {
    fn apply(&self) -> Result<(), FileError> {
        let identity = |stat: &Stat| (stat.st_ino, stat.st_size, stat.st_mtime, stat.st_mtime_nsec);
        if let Some(checked) = &self.unchanged
            && self.from.stat().as_ref().map(identity) != Ok(identity(checked))
        {
            return Err(FileError::Stale(self.shown.clone()));
        }
        let moved =
            if self.swap { self.from.swap_with(&self.to) } else { self.from.move_to(&self.to) };
        moved.map_err(|error| FileError::Io { path: self.shown.clone(), source: error.into() })
    }

    fn undo(&self) -> Result<(), Errno> {
        if self.swap { self.from.swap_with(&self.to) } else { self.to.move_to(&self.from) }
    }
}

impl Slot {
    fn temporary_sibling(&self) -> Self {
        Self { folder: Rc::clone(&self.folder), name: temporary_name() }
    }

    fn stat(&self) -> Result<Stat, Errno> {
        fs::statat(&self.folder, &self.name, AtFlags::SYMLINK_NOFOLLOW)
    }

    /// Renames this entry to `to`. Fails if `to` exists.
    fn move_to(&self, to: &Self) -> Result<(), Errno> {
        match self.rename(to, RenameFlags::NOREPLACE) {
            Err(error) if is_unsupported(error) && to.stat().is_ok() => Err(Errno::EXIST),
            Err(error) if is_unsupported(error) => {
                fs::renameat(&self.folder, &self.name, &to.folder, &to.name)
            }
            moved => moved,
        }
    }

    fn swap_with(&self, other: &Self) -> Result<(), Errno> {
        match self.rename(other, RenameFlags::EXCHANGE) {
            Err(error) if is_unsupported(error) => {
                let aside = self.temporary_sibling();
                self.move_to(&aside)?;
                other.move_to(self).inspect_err(|_| _ = aside.move_to(self))?;
                aside.move_to(other)
            }
            swapped => swapped,
        }
    }

    fn rename(&self, to: &Self, flags: RenameFlags) -> Result<(), Errno> {
        fs::renameat_with(&self.folder, &self.name, &to.folder, &to.name, flags)
    }
}

/// Returns a random name for a temporary file that is written beside its target and then renamed.
pub fn temporary_name() -> OsString {
    format!(".harness-{:016x}.tmp", fastrand::u64(..)).into()
}

pub fn is_temporary_name(name: &OsStr) -> bool {
    let middle = name.to_str().and_then(|it| it.strip_prefix(".harness-")?.strip_suffix(".tmp"));
    middle.is_some_and(|it| it.len() == 16 && it.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

/// Returns whether the error means that rename flags are unsupported, as on network file systems.
fn is_unsupported(error: Errno) -> bool {
    [Errno::INVAL, Errno::NOSYS, Errno::NOTSUP].contains(&error)
}

/// Copies the mode. Also copies the owner and extended attributes, such as ACLs, as far as this
/// user is permitted to.
fn copy_attributes(from: &Existing, to: &File, executable: Option<bool>) -> io::Result<()> {
    let _ = std::os::unix::fs::fchown(to, Some(from.stat.st_uid), Some(from.stat.st_gid))
        .or_else(|_| std::os::unix::fs::fchown(to, None, Some(from.stat.st_gid)));
    let mut names = [0; 4096];
    let mut value = [0; 4096];
    let listed = fs::flistxattr(&from.file, &mut names[..]).unwrap_or(0);
    // File capabilities, like the set-id bits below, were granted to the old content only, so they
    // are not copied.
    let is_kept = |name: &&[u8]| !name.is_empty() && *name != b"security.capability";
    for name in names[..listed].split(|&byte| byte == 0).filter(is_kept).map(OsStr::from_bytes) {
        if let Ok(length) = fs::fgetxattr(&from.file, name, &mut value[..]) {
            let _ = fs::fsetxattr(to, name, &value[..length], XattrFlags::empty());
        }
    }
    let mode = from.stat.st_mode & 0o777;
    let mode = match executable {
        Some(true) => mode | (mode & 0o444) >> 2,
        Some(false) => mode & !0o111,
        None => mode,
    };
    Ok(fs::fchmod(to, Mode::from_raw_mode(mode))?)
}
