//! Updates the in-memory tree from the disk, and reports what changed.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::SystemTime;

use harness_fs::Folders;
use harness_fs::beneath::{self, IgnoreRules};
use rayon::prelude::*;
use tokio_util::sync::CancellationToken;

use crate::budget::Budget;
use crate::disk::{names_in, stamp_of_folder, stat_of};
use crate::keep::{Candidate, Examined, Origins, REBUILDABLE_MARKERS};
use crate::large::is_id;
use crate::platform::Watch;
use crate::report::Found;
use crate::tree::{Entry, Folder};
use crate::{Change, FilePath, Store, Unkept, Version, store};

/// The number of subfolders from which scanning them in parallel is worthwhile.
const MIN_FOLDERS_FOR_PARALLEL: usize = 8;

/// What a scan is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pass {
    /// It decides afresh which paths are kept, and reports no changes. Within a turn those decisions
    /// stand, or an edit to `.gitignore` would look like files being created or deleted.
    Snapshot,
    /// It finds what the turn changed.
    Turn,
    /// It finds what the user changed, and so keeps even a file that was moved in from elsewhere.
    User,
}

/// The state of one pass over the project.
pub(crate) struct Scan<'a> {
    pub(crate) folders: &'a Folders,
    pub(crate) store: &'a Store,
    pub(crate) watch: Option<&'a Watch>,
    pub(crate) pass: Pass,
    pub(crate) origins: &'a Origins,
    pub(crate) max_file_bytes: u64,
    /// Whether ignored and large files are kept.
    pub(crate) makes_backups: bool,
    pub(crate) budget: &'a Budget,
    pub(crate) cancel: &'a CancellationToken,
    pub(crate) started: SystemTime,
    pub(crate) has_changed_tree: AtomicBool,
}

/// A folder that is being scanned.
pub(crate) struct Visit<'a> {
    pub(crate) descriptor: OwnedFd,
    pub(crate) relative: PathBuf,
    pub(crate) rules: IgnoreRules,
    pub(crate) is_ignored: bool,
    /// Whether the folder has a file that marks it as a cache or a virtual environment.
    pub(crate) is_rebuildable: bool,
    /// The folders to list, or `None` to list all of them.
    pub(crate) only: Option<&'a BTreeSet<PathBuf>>,
}

impl Scan<'_> {
    pub(crate) fn folder(
        &self,
        mut visit: Visit<'_>,
        folder: &mut Folder,
    ) -> io::Result<Vec<Found>> {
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
            visit.is_rebuildable =
                visit.relative != Path::new("") && REBUILDABLE_MARKERS.into_iter().any(has);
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
            if visit.only.is_none() && inner.len() >= MIN_FOLDERS_FOR_PARALLEL {
                inner.into_par_iter().map(descend).collect()
            } else {
                inner.into_iter().map(descend).collect()
            };
        changes.extend(below?.into_iter().flatten());
        let is_dirty = |entry: &Entry| entry.inner.as_ref().is_some_and(|it| it.sha256.is_none());
        folder.sha256.take_if(|_| !changes.is_empty() || folder.entries.iter().any(is_dirty));
        if self.pass == Pass::Snapshot {
            changes.clear();
        }
        Ok(changes)
    }

    fn descend(&self, parent: &Visit<'_>, entry: &mut Entry) -> io::Result<Vec<Found>> {
        let relative = parent.relative.join(&entry.name);
        // A new folder has no stamp yet and nothing in it is watched, so scan all of it.
        let only = parent.only.filter(|_| entry.stamp != 0);
        let is_skipped = |only: &BTreeSet<PathBuf>| {
            !only.range(relative.clone()..).next().is_some_and(|it| it.starts_with(&relative))
        };
        let Some(inner) = entry.inner.as_mut().filter(|_| !only.is_some_and(is_skipped)) else {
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
                        is_ignored: entry.backup.is_some(),
                        is_rebuildable: false,
                        only,
                    },
                    inner,
                )
            });
        match visited.as_ref().map_err(io::Error::kind) {
            Ok(_) | Err(io::ErrorKind::Interrupted) => visited,
            // The folder was just removed. The next scan of its parent will report that.
            Err(io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(Vec::new()),
            Err(_) => {
                let after = Version::Unkept(Unkept::Unreadable);
                let before = std::mem::replace(&mut entry.version, after);
                (entry.inner, entry.stamp) = (None, 0);
                Ok(vec![Found {
                    change: Change {
                        path: FilePath(relative),
                        before: Some(before),
                        after: Some(after),
                    },
                    backups: [entry.backup.take(), None],
                    is_in_ignored_folder: parent.is_ignored,
                }])
            }
        }
    }

    /// Updates the folder's direct entries to match `names`, and records the changes.
    fn update(
        &self,
        visit: &Visit<'_>,
        mut real: PathBuf,
        names: Vec<OsString>,
        folder: &mut Folder,
        changes: &mut Vec<Found>,
    ) {
        let mut old_entries =
            std::mem::replace(&mut folder.entries, Vec::with_capacity(names.len()))
                .into_iter()
                .peekable();
        for name in names {
            while let Some(gone) = old_entries.next_if(|old| old.name < name) {
                gone.record_removal(&visit.relative, visit.is_ignored, changes);
            }
            let old = old_entries.next_if(|old| old.name == name);
            real.push(&name);
            let seen = stat_of(&visit.descriptor, &name).ok().and_then(|stat| {
                let candidate =
                    Candidate { visit, real: &real, name: &name, stat: &stat, old: old.as_ref() };
                Some((self.examine(&candidate)?, stat.st_ino))
            });
            real.pop();
            match seen {
                Some((Examined { version, stamp, backup }, inode)) => {
                    let awaits_copy = self.pass != Pass::Snapshot
                        && store::content_of(&version).is_some_and(is_id)
                        && old.as_ref().is_none_or(|old| old.awaits_copy || old.version != version);
                    let new =
                        Entry { name, version, backup, stamp, inode, awaits_copy, inner: None };
                    folder.entries.push(self.replace(old, new, visit, changes));
                }
                None => old
                    .iter()
                    .for_each(|old| old.record_removal(&visit.relative, visit.is_ignored, changes)),
            }
        }
        old_entries
            .for_each(|gone| gone.record_removal(&visit.relative, visit.is_ignored, changes));
        if !changes.is_empty() {
            self.has_changed_tree.store(true, Relaxed);
        }
    }

    fn replace(
        &self,
        old: Option<Entry>,
        mut new: Entry,
        visit: &Visit<'_>,
        changes: &mut Vec<Found>,
    ) -> Entry {
        let before = old.as_ref().map(|it| it.version);
        let old_backup = old.as_ref().and_then(|it| it.backup);
        let old_stamp = old.as_ref().map_or(0, |it| it.stamp);
        let is_restamped = old_stamp != new.stamp;
        if is_restamped {
            self.has_changed_tree.store(true, Relaxed);
        }
        let is_changed = before != Some(new.version)
            || match self.pass {
                Pass::Snapshot => old_backup != new.backup,
                _ => matches!(new.version, Version::Unkept(_)) && is_restamped && old_stamp != 0,
            };
        if is_changed {
            let path = FilePath(visit.relative.join(&new.name));
            changes.push(Found {
                change: Change { path, before, after: Some(new.version) },
                backups: [old_backup, new.backup],
                is_in_ignored_folder: visit.is_ignored,
            });
        }
        if let Version::Folder { .. } = new.version {
            new.inner = Some(old.and_then(|old| old.inner).unwrap_or_default());
            new.stamp = if is_restamped { 0 } else { new.stamp };
        } else if let Some(old) = old {
            old.record_emptying(&visit.relative, changes);
        }
        new
    }
}
