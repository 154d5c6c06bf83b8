//! Decides whether a snapshot covers a file or folder, and copies it to the store if so.

use std::ffi::OsStr;
use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::SystemTime;

use harness_fs::{Digest, beneath};
use rustix::fs::{FileType, Stat};

use crate::disk::{changed_at, is_surely_before, mode_of, read, stamp_of, stamp_of_folder};
use crate::scan::{Scan, Visit};
use crate::tree::{Entry, Folder};
use crate::{Unkept, Version, store};

/// The minimum disk space that a file or folder is counted as using.
const BLOCK_BYTES: u64 = 4096;
const MAX_DEPTH: usize = 128;

/// The number of bytes that may still be copied. Rewrites of kept files have a separate quota, so
/// that a flood of new files cannot make those rewrites impossible to undo.
#[derive(Debug)]
pub(crate) struct Quota {
    new: AtomicU64,
    rewrites: AtomicU64,
}

/// Distinguishes files that the turn created, or moved between kept paths, from files that it moved
/// in from elsewhere.
#[derive(Debug)]
pub(crate) struct Origins {
    start: SystemTime,
    /// The inodes of the kept files, sorted for binary search.
    kept_inodes: Vec<u64>,
}

impl Scan<'_> {
    /// Returns an entry's current version and stamp, and stores its content if needed. Returns
    /// `None` if the entry has vanished, or is not a file, symlink or folder.
    pub(crate) fn examine(
        &self,
        visit: &Visit<'_>,
        real: &Path,
        name: &OsStr,
        stat: &Stat,
        old: Option<&Entry>,
    ) -> Option<(Version, u64)> {
        let kind = FileType::from_raw_mode(stat.st_mode);
        let stamp = stamp_of(stat);
        let is_folder = kind == FileType::Directory;
        let was = old.map(|old| old.version);
        let is_same = old.is_some_and(|old| old.stamp == stamp);
        let unkept = |why| Some((Version::Unkept(why), stamp));
        match was {
            _ if !matches!(
                kind,
                FileType::RegularFile | FileType::Symlink | FileType::Directory
            ) =>
            {
                return None;
            }
            _ if beneath::is_protected_name(name) => {
                return Some((Version::Unkept(Unkept::Protected), 0));
            }
            _ if self.folders.hides(real) => return unkept(Unkept::Hidden),
            _ if is_folder && self.folders.is_private_root(real) => {
                return Some((Version::Unkept(Unkept::Protected), 0));
            }
            Some(Version::Unkept(why))
                if !self.is_snapshot
                    && (is_folder
                        || is_same
                        || matches!(why, Unkept::Ignored | Unkept::MovedIn)) =>
            {
                return unkept(why);
            }
            _ if (self.is_snapshot || was.is_none()) && visit.rules.ignores(real, is_folder) => {
                return unkept(Unkept::Ignored);
            }
            Some(Version::Unkept(Unkept::OverCap)) if is_same => return unkept(Unkept::OverCap),
            Some(version @ (Version::File { .. } | Version::Link { .. })) if is_same => {
                return Some((version, stamp));
            }
            _ => {}
        }

        let size = stat.st_size.unsigned_abs();
        let mode = mode_of(stat);
        let is_known_folder = is_folder && matches!(was, Some(Version::Folder { .. }));
        let is_new_inode = old.is_none_or(|old| ![0, stat.st_ino].contains(&old.inode));
        // A file that was too recent for its timestamps to be trusted is read again. It uses no
        // quota if its content is unchanged.
        let is_unchanged = || {
            let kept =
                old.filter(|old| old.stamp == 0).and_then(|it| store::content_of(&it.version));
            let content = || read(&visit.descriptor, name, kind, self.max_file_bytes);
            kept.is_some_and(|kept| content().is_ok_and(|it| Digest::of(&it) == kept))
        };
        if !self.is_snapshot
            && is_new_inode
            && self.origins.was_moved_in(&visit.descriptor, name, stat)
        {
            unkept(Unkept::MovedIn)
        } else if !is_folder && size > self.max_file_bytes {
            unkept(Unkept::TooLarge)
        } else if is_folder && visit.relative.iter().count() >= MAX_DEPTH {
            unkept(Unkept::Unreadable)
        } else if !is_known_folder
            && !is_unchanged()
            && !self.reserve_quota(if is_folder { 0 } else { size }, was)
        {
            unkept(Unkept::OverCap)
        } else if is_folder {
            Some((Version::Folder { mode }, stamp_of_folder(stat)))
        } else {
            let kept = match read(&visit.descriptor, name, kind, self.max_file_bytes) {
                Ok(content) if content.len() as u64 > self.max_file_bytes => Err(Unkept::TooLarge),
                Ok(content) => self.store.put(&content).map_err(|_| Unkept::NoRoom),
                Err(error) if error.kind() == io::ErrorKind::NotFound => return None,
                Err(_) => Err(Unkept::Unreadable),
            };
            // A second write within the same tick would not change the timestamps, so a recent file
            // gets the stamp 0, which forces the next scan to read it.
            let stamp = if is_surely_before(changed_at(stat), self.started) { stamp } else { 0 };
            match kept {
                Ok(sha256) if kind == FileType::Symlink => Some((Version::Link { sha256 }, stamp)),
                Ok(sha256) => Some((Version::File { sha256, mode }, stamp)),
                Err(why) => unkept(why),
            }
        }
    }

    fn reserve_quota(&self, size: u64, was: Option<Version>) -> bool {
        let quota = if was.as_ref().and_then(store::content_of).is_some() {
            &self.quota.rewrites
        } else {
            &self.quota.new
        };
        let taken =
            quota.fetch_update(Relaxed, Relaxed, |quota| quota.checked_sub(size.max(BLOCK_BYTES)));
        taken.inspect_err(|_| self.has_passed_cap.store(true, Relaxed)).is_ok()
    }
}

impl Origins {
    pub(crate) fn of(root: &Folder, start: SystemTime) -> Self {
        let mut kept_inodes = Vec::new();
        root.add_kept_inodes(&mut kept_inodes);
        kept_inodes.sort_unstable();
        Self { start, kept_inodes }
    }

    /// Returns whether the file predates the turn and was not kept, and so was moved in. Returns
    /// false if the file system does not record creation times.
    fn was_moved_in(&self, folder: &OwnedFd, name: &OsStr, stat: &Stat) -> bool {
        let made =
            || beneath::open_file(folder, name).and_then(|(file, _)| file.metadata()?.created());
        self.kept_inodes.binary_search(&stat.st_ino).is_err()
            && made().is_ok_and(|it| is_surely_before(it, self.start))
    }
}

impl Quota {
    pub(crate) fn of(bytes: u64) -> Self {
        Self { new: bytes.into(), rewrites: bytes.into() }
    }
}
