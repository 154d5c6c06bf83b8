//! Makes a set of file changes, all or nothing.
//!
//! New content is first written whole beside its target. The changes are then only renames, each
//! of which can be taken back, and what they displace is deleted last. So no file is ever
//! half-written, even after a kill.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::rc::Rc;

use harness_packaging::Digest;
use rustix::fs::{self, AtFlags, Mode, OFlags, RenameFlags, Stat, XattrFlags};
use rustix::io::Errno;

use super::FileError;
use super::place::{self, Place};

/// A file as it was when its hash was checked.
pub(super) struct Existing {
    pub(super) file: File,
    pub(super) stat: Stat,
    pub(super) hash: Digest,
}

#[derive(Default)]
pub(super) struct Transaction {
    moves: Vec<Move>,
    /// Temporary names, to unlink at the end.
    scratch: Vec<Slot>,
    /// Folders to remove again unless the transaction is applied.
    made_folders: Vec<Slot>,
    open_folders: HashMap<PathBuf, Rc<OwnedFd>>,
}

/// A name in an open folder.
#[derive(Clone)]
struct Slot {
    folder: Rc<OwnedFd>,
    name: OsString,
}

struct Move {
    from: Slot,
    to: Slot,
    /// Whether `to` exists and goes to `from`.
    swap: bool,
    /// What `from` must still be.
    unchanged: Option<Stat>,
    shown: String,
}

impl Transaction {
    /// The new file takes the owner and mode of `like`, if given.
    pub(super) fn create(
        &mut self,
        place: &Place<'_>,
        content: &[u8],
        like: Option<&Existing>,
        executable: Option<bool>,
    ) -> Result<(), FileError> {
        let to = self.slot(place)?;
        let from =
            self.stage(&to, content, like, executable).map_err(|error| place.failed(error))?;
        self.moves.push(Move {
            from,
            to,
            swap: false,
            unchanged: None,
            shown: place.shown.clone(),
        });
        Ok(())
    }

    pub(super) fn replace(
        &mut self,
        place: &Place<'_>,
        existing: &Existing,
        content: &[u8],
        executable: Option<bool>,
    ) -> Result<(), FileError> {
        let from = self.slot(place)?;
        let to = self
            .stage(&from, content, Some(existing), executable)
            .map_err(|error| place.failed(error))?;
        self.moves.push(Move {
            from,
            to,
            swap: true,
            unchanged: Some(existing.stat),
            shown: place.shown.clone(),
        });
        Ok(())
    }

    pub(super) fn rename(
        &mut self,
        source: &Place<'_>,
        existing: &Existing,
        destination: &Place<'_>,
    ) -> Result<(), FileError> {
        let (from, to) = (self.slot(source)?, self.slot(destination)?);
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
        place: &Place<'_>,
        existing: &Existing,
    ) -> Result<(), FileError> {
        let from = self.slot(place)?;
        let to = from.temporary_sibling();
        self.scratch.push(to.clone());
        self.moves.push(Move {
            from,
            to,
            swap: false,
            unchanged: Some(existing.stat),
            shown: place.shown.clone(),
        });
        Ok(())
    }

    pub(super) fn apply(mut self) -> Result<(), FileError> {
        for (done, step) in self.moves.iter().enumerate() {
            let Err(error) = step.make() else { continue };
            let stuck: Vec<_> =
                self.moves[..done].iter().rev().filter(|step| step.take_back().is_err()).collect();
            if stuck.is_empty() {
                return Err(error);
            }
            // The temporary files now hold the only copy of what was there.
            self.scratch.clear();
            let names: Vec<_> = stuck.iter().map(|step| step.shown.as_str()).collect();
            let cause = format!(
                "could not be put back; the old content is in a .harness-*.tmp file beside it. Before that: {error}"
            );
            return Err(FileError::Io { path: names.join(", "), source: io::Error::other(cause) });
        }
        self.made_folders.clear();
        Ok(())
    }

    /// Opens the folder of `place`, making what is missing of it.
    fn slot(&mut self, place: &Place<'_>) -> Result<Slot, FileError> {
        let (folders, name) = place.route();
        let mut path = place.folder.path.clone();
        let mut folder = match self.open_folders.get(&path) {
            Some(open) => Rc::clone(open),
            None => {
                Rc::new(place.folder.descriptor.try_clone().map_err(|error| place.failed(error))?)
            }
        };
        self.open_folders.insert(path.clone(), Rc::clone(&folder));
        for name in folders {
            path.push(name);
            folder = match self.open_folders.get(&path) {
                Some(open) => Rc::clone(open),
                None => {
                    Rc::new(self.open_or_make(folder, name).map_err(|error| place.failed(error))?)
                }
            };
            self.open_folders.insert(path.clone(), Rc::clone(&folder));
        }
        Ok(Slot { folder, name: name.to_owned() })
    }

    fn open_or_make(&mut self, parent: Rc<OwnedFd>, name: &OsStr) -> Result<OwnedFd, Errno> {
        match place::open_folder(&parent, name) {
            Err(Errno::NOENT) => {
                fs::mkdirat(&parent, name, Mode::from_raw_mode(0o777))?;
                self.made_folders.push(Slot { folder: Rc::clone(&parent), name: name.to_owned() });
                place::open_folder(&parent, name)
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
        // A new file's mode is left to the umask. A replacement is private until it gets the old one's.
        let mode = match (like, executable) {
            (Some(_), _) => 0o600,
            (None, Some(true)) => 0o777,
            (None, _) => 0o666,
        };
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let mut file =
            File::from(fs::openat(&slot.folder, &slot.name, flags, Mode::from_raw_mode(mode))?);
        self.scratch.push(slot.clone());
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
        for Slot { folder, name } in &self.scratch {
            let _ = fs::unlinkat(folder, name, AtFlags::empty());
        }
        for Slot { folder, name } in self.made_folders.iter().rev() {
            let _ = fs::unlinkat(folder, name, AtFlags::REMOVEDIR);
        }
    }
}

impl Move {
    fn make(&self) -> Result<(), FileError> {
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

    fn take_back(&self) -> Result<(), Errno> {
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

    /// Never overwrites.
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

/// For what is written beside its target, and then renamed.
pub fn temporary_name() -> OsString {
    format!(".harness-{:016x}.tmp", fastrand::u64(..)).into()
}

pub fn is_temporary_name(name: &OsStr) -> bool {
    let middle = name.to_str().and_then(|it| it.strip_prefix(".harness-")?.strip_suffix(".tmp"));
    middle.is_some_and(|it| it.len() == 16 && it.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

/// Network file systems have no flags for a rename.
fn is_unsupported(error: Errno) -> bool {
    [Errno::INVAL, Errno::NOSYS, Errno::NOTSUP].contains(&error)
}

/// The mode always. The owner and extended attributes, such as ACLs, as far as this user may.
fn copy_attributes(from: &Existing, to: &File, executable: Option<bool>) -> io::Result<()> {
    let _ = std::os::unix::fs::fchown(to, Some(from.stat.st_uid), Some(from.stat.st_gid))
        .or_else(|_| std::os::unix::fs::fchown(to, None, Some(from.stat.st_gid)));
    let (mut names, mut value) = ([0; 4096], [0; 4096]);
    let listed = fs::flistxattr(&from.file, &mut names[..]).unwrap_or(0);
    // File capabilities, like the set-id bits below, were given to the old content alone.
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
