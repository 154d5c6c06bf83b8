//! Decides whether a snapshot covers a file or folder, and puts it in the store if so.

use std::ffi::OsStr;
use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::time::SystemTime;

use harness_fs::{Digest, beneath};
use rustix::fs::{FileType, Stat};

use crate::budget::Account;
use crate::disk::{
    is_surely_before, mode_of, read, settled_stamp, stamp_of, stamp_of_folder, stat_of,
};
use crate::large::{hash, id_of, is_id};
use crate::scan::{Pass, Scan, Visit};
use crate::tree::{Entry, Folder};
use crate::{Unkept, Version, store};

const MAX_DEPTH: usize = 128;
/// Ignored folders of these names hold only what a package manager or a build makes again.
const REBUILDABLE_NAMES: [&str; 11] = [
    "node_modules",
    "__pycache__",
    ".gradle",
    ".next",
    ".nox",
    ".nuxt",
    ".parcel-cache",
    ".pnpm-store",
    ".svelte-kit",
    ".tox",
    ".turbo",
];
/// Beside one of these, an ignored `target` is a build's output. Elsewhere it may be anything.
const TARGET_MANIFESTS: [&str; 3] = ["Cargo.toml", "pom.xml", "build.sbt"];
/// The files that mark a cache and a virtual environment.
pub(crate) const REBUILDABLE_MARKERS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];

/// Distinguishes files that the turn created, or moved between kept paths, from files that it moved
/// in from elsewhere.
#[derive(Debug)]
pub(crate) struct Origins {
    start: SystemTime,
    /// The inodes of the kept files, sorted for binary search.
    kept_inodes: Vec<u64>,
}

/// An entry of a folder, as it is on the disk now.
pub(crate) struct Candidate<'a> {
    pub(crate) visit: &'a Visit<'a>,
    pub(crate) real: &'a Path,
    pub(crate) name: &'a OsStr,
    pub(crate) stat: &'a Stat,
    /// What the last scan found under this name.
    pub(crate) old: Option<&'a Entry>,
}

/// The fields of the same names in an [`Entry`].
pub(crate) struct Examined {
    pub(crate) version: Version,
    pub(crate) stamp: u64,
    pub(crate) backup: Option<Unkept>,
}

impl Scan<'_> {
    /// Returns an entry's current state, and stores its content if needed. Returns `None` if the
    /// entry has vanished, or is not a file, symlink or folder.
    pub(crate) fn examine(&self, candidate: &Candidate<'_>) -> Option<Examined> {
        let Candidate { visit, real, name, stat, old } = *candidate;
        let kind = candidate.kind();
        if !matches!(kind, FileType::RegularFile | FileType::Symlink | FileType::Directory) {
            return None;
        }
        let stamp = stamp_of(stat);
        let is_folder = kind == FileType::Directory;
        let is_same = old.is_some_and(|old| old.stamp == stamp);
        let unkept =
            |why, stamp| Some(Examined { version: Version::Unkept(why), stamp, backup: None });
        if beneath::is_protected_name(name) || is_folder && self.folders.is_private_root(real) {
            return unkept(Unkept::Protected, 0);
        } else if self.folders.hides(real) {
            return unkept(Unkept::Hidden, stamp);
        }

        // Within a turn, earlier decisions stand.
        let standing = old.filter(|_| self.pass != Pass::Snapshot);
        if let Some(Entry { version: Version::Unkept(why), .. }) = standing
            && (is_folder
                || is_same
                || matches!(why, Unkept::Ignored | Unkept::Rebuildable | Unkept::MovedIn))
        {
            return unkept(*why, stamp);
        }
        let is_ignored = visit.is_ignored
            || standing.map_or_else(
                || visit.rules.ignores(real, is_folder),
                |old| old.backup == Some(Unkept::Ignored),
            );
        if is_ignored && standing.is_none() && candidate.is_rebuildable() {
            return unkept(Unkept::Rebuildable, stamp);
        } else if is_ignored && !self.makes_backups {
            return unkept(Unkept::Ignored, stamp);
        }

        let is_new_inode = old.is_none_or(|old| ![0, stat.st_ino].contains(&old.inode));
        let same = old.map(|old| old.version).filter(|_| is_same && !self.retries_copy(candidate));
        let (version, stamp) = match same {
            Some(
                same @ (Version::File { .. }
                | Version::Link { .. }
                | Version::Unkept(Unkept::OverCap)),
            ) => (same, stamp),
            _ if self.pass == Pass::Turn
                && is_new_inode
                && self.origins.was_moved_in(candidate) =>
            {
                (Version::Unkept(Unkept::MovedIn), stamp)
            }
            _ if is_folder => self.keep_folder(candidate),
            _ => match self.keep_content(candidate, is_ignored) {
                Ok(sha256) if kind == FileType::Symlink => {
                    (Version::Link { sha256 }, settled_stamp(stat, self.started))
                }
                Ok(sha256) => (
                    Version::File { sha256, mode: mode_of(stat) },
                    settled_stamp(stat, self.started),
                ),
                Err(why) => (Version::Unkept(why?), stamp),
            },
        };
        let backup = match version {
            Version::Unkept(_) => None,
            _ if is_ignored => Some(Unkept::Ignored),
            Version::File { .. } if self.is_large(candidate) => Some(Unkept::TooLarge),
            Version::File { sha256, .. } if is_id(sha256) => Some(Unkept::Linked),
            _ => None,
        };
        Some(Examined { version, stamp, backup })
    }

    fn keep_folder(&self, Candidate { visit, stat, old, .. }: &Candidate<'_>) -> (Version, u64) {
        let is_known = old.is_some_and(|old| matches!(old.version, Version::Folder { .. }));
        let account = if visit.is_ignored { Account::Ignored } else { Account::NewFiles };
        if visit.relative.iter().count() >= MAX_DEPTH {
            (Version::Unkept(Unkept::Unreadable), stamp_of(stat))
        } else if is_known || self.budget.take(account, 0) || self.budget.take(Account::Entries, 0)
        {
            (Version::Folder { mode: mode_of(stat) }, stamp_of_folder(stat))
        } else {
            self.budget.note_shortfall();
            (Version::Unkept(Unkept::OverCap), stamp_of(stat))
        }
    }

    /// Stores a file's content or a symlink's target, and returns its name in the store. The error
    /// says why it is not kept, and is `None` if the file has vanished.
    fn keep_content(
        &self,
        candidate: &Candidate<'_>,
        is_ignored: bool,
    ) -> Result<Digest, Option<Unkept>> {
        let Candidate { visit, name, old, .. } = *candidate;
        let kept = old.and_then(|old| store::content_of(&old.version));
        if let Some(kept) =
            kept.filter(|kept| !self.retries_copy(candidate) && self.is_unchanged(candidate, *kept))
        {
            return Ok(kept);
        }
        let account = match kept {
            _ if is_ignored => Account::Ignored,
            Some(_) => Account::Rewrites,
            None => Account::NewFiles,
        };
        let is_symlink = candidate.kind() == FileType::Symlink;
        let is_affordable = || {
            self.budget.take(account, candidate.size())
                || is_symlink && self.budget.take(Account::Entries, 0)
        };
        if !self.is_large(candidate) && is_affordable() {
            let content = read(&visit.descriptor, name, candidate.kind(), self.max_file_bytes)
                .map_err(unreadable)?;
            // The file may have grown since its size was read.
            if content.len() as u64 <= self.max_file_bytes {
                return self.store.put(&content).map_err(|error| self.no_room(error));
            }
        }
        match self.makes_backups {
            true => self.keep_unread(candidate),
            false => Err(Some(Unkept::TooLarge)),
        }
    }

    /// Keeps a file that is large or past the budget. A hard link is the last choice, since it does
    /// not survive a write in place.
    fn keep_unread(&self, candidate: &Candidate<'_>) -> Result<Digest, Option<Unkept>> {
        let Candidate { visit, name, .. } = *candidate;
        let is_large = self.is_large(candidate);
        if is_large || self.budget.take(Account::Entries, 0) {
            let (file, stat) = beneath::open_file(&visit.descriptor, name).map_err(unreadable)?;
            let id = id_of(&stat);
            if self.store.put_reflink(&file, id).is_ok() {
                return Ok(id);
            }
            let copied = (is_large && self.budget.take(Account::Large, candidate.size()))
                .then(|| self.store.put_copy(&file, None));
            match copied {
                Some(Ok(sha256)) => return Ok(sha256),
                _ if self.store.put_link(&visit.descriptor, name, id).is_ok() => return Ok(id),
                Some(Err(error)) => return Err(self.no_room(error)),
                None => {}
            }
        }
        self.budget.note_shortfall();
        Err(Some(Unkept::OverCap))
    }

    /// Returns whether a file still has the content `kept`, though its stamp does not say so. The
    /// file is read only if it was too recent for a stamp. That uses no budget.
    fn is_unchanged(&self, candidate: &Candidate<'_>, kept: Digest) -> bool {
        let Candidate { visit, name, stat, old, .. } = *candidate;
        if is_id(kept) {
            return id_of(stat) == kept && self.store.is_intact(kept);
        }
        let has_size = || self.store.size_of(kept) == Some(candidate.size());
        let content = || match candidate.kind() {
            FileType::Symlink => read(&visit.descriptor, name, FileType::Symlink, 0)
                .map(|target| Digest::of(&target)),
            _ => hash(&beneath::open_file(&visit.descriptor, name)?.0),
        };
        old.is_some_and(|old| old.stamp == 0) && has_size() && content().is_ok_and(|it| it == kept)
    }

    /// Returns whether this is the snapshot after a turn that had budget left only for a hard link.
    /// A link that a snapshot made stays one, or each turn would copy more of a huge folder.
    fn retries_copy(&self, Candidate { stat, old, .. }: &Candidate<'_>) -> bool {
        self.pass == Pass::Snapshot && stat.st_nlink > 1 && old.is_some_and(|it| it.awaits_copy)
    }

    fn is_large(&self, candidate: &Candidate<'_>) -> bool {
        candidate.size() > self.max_file_bytes
    }

    fn no_room(&self, error: io::Error) -> Option<Unkept> {
        self.budget.note_failure(error);
        Some(Unkept::NoRoom)
    }
}

impl Candidate<'_> {
    fn kind(&self) -> FileType {
        FileType::from_raw_mode(self.stat.st_mode)
    }

    fn size(&self) -> u64 {
        self.stat.st_size.unsigned_abs()
    }

    /// Returns whether this, if it is ignored, is a rebuildable folder or lies directly in one.
    fn is_rebuildable(&self) -> bool {
        let has = |marker| {
            stat_of(&self.visit.descriptor, Path::new(self.name).join(marker).as_os_str()).is_ok()
        };
        let is_beside = |name: &&str| stat_of(&self.visit.descriptor, name.as_ref()).is_ok();
        self.visit.is_rebuildable
            || self.kind() == FileType::Directory
                && (REBUILDABLE_NAMES.iter().any(|name| self.name == *name)
                    || self.name == "target" && TARGET_MANIFESTS.iter().any(is_beside)
                    || REBUILDABLE_MARKERS.iter().any(has))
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
    fn was_moved_in(&self, Candidate { visit, name, stat, .. }: &Candidate<'_>) -> bool {
        self.kept_inodes.binary_search(&stat.st_ino).is_err()
            && created_at(&visit.descriptor, name).is_ok_and(|it| is_surely_before(it, self.start))
    }
}

fn created_at(folder: &OwnedFd, name: &OsStr) -> io::Result<SystemTime> {
    beneath::open_file(folder, name)?.0.metadata()?.created()
}

fn unreadable(error: io::Error) -> Option<Unkept> {
    (error.kind() != io::ErrorKind::NotFound).then_some(Unkept::Unreadable)
}
