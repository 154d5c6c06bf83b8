//! Brings the tree up to date with the disk, and says what changed.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::SystemTime;

use harness_agent::{Change, FilePath, Unkept, Version};
use harness_sandbox::Folders;
use harness_sandbox::beneath::{self, IgnoreRules};
use rayon::prelude::*;
use rustix::fs::AtFlags;
use tokio_util::sync::CancellationToken;

use crate::Store;
use crate::disk::{names_in, stamp_of_folder};
use crate::keep::{Origins, Room};
use crate::tree::{Entry, Folder};
use crate::watch::Watch;

/// Fewer are not worth other threads.
const SHARED_FROM_FOLDERS: usize = 8;

pub(crate) struct Scan<'a> {
    pub(crate) folders: &'a Folders,
    pub(crate) store: &'a Store,
    pub(crate) watch: Option<&'a Watch>,
    /// A snapshot sorts all into kept and unkept anew, and tells of no change. Within a turn each
    /// stays as it is, or a change to `.gitignore` would pass for files that came or went.
    pub(crate) is_snapshot: bool,
    pub(crate) origins: &'a Origins,
    pub(crate) max_file_bytes: u64,
    pub(crate) room: &'a Room,
    pub(crate) cancel: &'a CancellationToken,
    pub(crate) started: SystemTime,
    pub(crate) has_passed_cap: AtomicBool,
    pub(crate) has_changed_tree: AtomicBool,
}

/// A folder that is being looked at.
pub(crate) struct Visit<'a> {
    pub(crate) descriptor: OwnedFd,
    pub(crate) relative: PathBuf,
    pub(crate) rules: IgnoreRules,
    /// The folders to list, if not all.
    pub(crate) only: Option<&'a BTreeSet<PathBuf>>,
}

impl Scan<'_> {
    pub(crate) fn folder(
        &self,
        mut visit: Visit<'_>,
        folder: &mut Folder,
    ) -> io::Result<Vec<Change>> {
        if self.cancel.is_cancelled() {
            return Err(io::ErrorKind::Interrupted.into());
        }
        let real = self.folders.project().join(&visit.relative);
        let mut changes = Vec::new();
        if visit.only.is_none_or(|only| only.contains(&visit.relative)) {
            self.watch.inspect(|watch| watch.add(&real, &visit.relative));
            let names = names_in(&visit.descriptor)?;
            let has =
                |wanted: &str| names.binary_search_by(|it| (**it).cmp(wanted.as_ref())).is_ok();
            visit.rules.enter(&visit.descriptor, &real, has);
            self.update(&visit, real, names, folder, &mut changes);
        } else {
            visit
                .rules
                .enter(&visit.descriptor, &real, |name| folder.find(name.as_ref()).is_some());
        }

        let inner: Vec<_> =
            folder.entries.iter_mut().filter(|entry| entry.inner.is_some()).collect();
        let descend = |entry| self.descend(&visit, entry);
        let below: io::Result<Vec<_>> =
            if visit.only.is_none() && inner.len() >= SHARED_FROM_FOLDERS {
                inner.into_par_iter().map(descend).collect()
            } else {
                inner.into_iter().map(descend).collect()
            };
        changes.extend(below?.into_iter().flatten());
        let is_unsealed =
            |entry: &Entry| entry.inner.as_ref().is_some_and(|it| it.sha256.is_none());
        folder.sha256.take_if(|_| !changes.is_empty() || folder.entries.iter().any(is_unsealed));
        if self.is_snapshot {
            changes.clear();
        }
        Ok(changes)
    }

    fn descend(&self, parent: &Visit<'_>, entry: &mut Entry) -> io::Result<Vec<Change>> {
        let relative = parent.relative.join(&entry.name);
        // A folder that is new here has no stamp yet, and nothing in it is watched.
        let only = parent.only.filter(|_| entry.stamp != 0);
        let is_passed = |only: &BTreeSet<PathBuf>| {
            !only.range(relative.clone()..).next().is_some_and(|it| it.starts_with(&relative))
        };
        let Some(inner) = entry.inner.as_mut().filter(|_| !only.is_some_and(is_passed)) else {
            return Ok(Vec::new());
        };
        let visited = beneath::open_folder(&parent.descriptor, &entry.name)
            .map_err(io::Error::from)
            .and_then(|descriptor| {
                entry.stamp = stamp_of_folder(&rustix::fs::fstat(&descriptor)?);
                self.folder(
                    Visit {
                        descriptor,
                        relative: relative.clone(),
                        rules: parent.rules.clone(),
                        only,
                    },
                    inner,
                )
            });
        match visited.as_ref().map_err(io::Error::kind) {
            Ok(_) | Err(io::ErrorKind::Interrupted) => visited,
            // It went just now, which the next look at its parent finds.
            Err(io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(Vec::new()),
            Err(_) => {
                let after = Version::Unkept(Unkept::Unreadable);
                let before = std::mem::replace(&mut entry.version, after);
                (entry.inner, entry.stamp) = (None, 0);
                Ok(vec![Change {
                    path: FilePath(relative),
                    before: Some(before),
                    after: Some(after),
                }])
            }
        }
    }

    /// Makes the folder's own entries those of `names`.
    fn update(
        &self,
        visit: &Visit<'_>,
        mut real: PathBuf,
        names: Vec<OsString>,
        folder: &mut Folder,
        changes: &mut Vec<Change>,
    ) {
        let mut olds = std::mem::replace(&mut folder.entries, Vec::with_capacity(names.len()))
            .into_iter()
            .peekable();
        for name in names {
            while let Some(gone) = olds.next_if(|old| old.name < name) {
                gone.remove(&visit.relative, changes);
            }
            let old = olds.next_if(|old| old.name == name);
            real.push(&name);
            let stat = rustix::fs::statat(&visit.descriptor, &name, AtFlags::SYMLINK_NOFOLLOW).ok();
            let seen = stat.and_then(|stat| {
                Some((self.look(visit, &real, &name, &stat, old.as_ref())?, stat.st_ino))
            });
            real.pop();
            match seen {
                Some(((version, stamp), inode)) => {
                    let new = Entry { name, version, stamp, inode, inner: None };
                    folder.entries.push(self.replace(old, new, &visit.relative, changes));
                }
                None => old.iter().for_each(|old| old.remove(&visit.relative, changes)),
            }
        }
        olds.for_each(|gone| gone.remove(&visit.relative, changes));
        if !changes.is_empty() {
            self.has_changed_tree.store(true, Relaxed);
        }
    }

    fn replace(
        &self,
        old: Option<Entry>,
        mut new: Entry,
        folder: &Path,
        changes: &mut Vec<Change>,
    ) -> Entry {
        let (before, old_stamp) =
            (old.as_ref().map(|it| it.version), old.as_ref().map_or(0, |it| it.stamp));
        let old_inner = old.and_then(|old| old.inner);
        let is_restamped = old_stamp != new.stamp;
        if is_restamped {
            self.has_changed_tree.store(true, Relaxed);
        }
        let is_unkept = matches!(new.version, Version::Unkept(_));
        if before != Some(new.version)
            || (is_unkept && is_restamped && old_stamp != 0 && !self.is_snapshot)
        {
            changes.push(Change {
                path: FilePath(folder.join(&new.name)),
                before,
                after: Some(new.version),
            });
        }
        if let Version::Folder { .. } = new.version {
            new.inner = Some(old_inner.unwrap_or_default());
            new.stamp = if is_restamped { 0 } else { new.stamp };
        } else if let Some(inner) = old_inner {
            inner.entries.iter().for_each(|gone| gone.remove(&folder.join(&new.name), changes));
        }
        new
    }
}
