//! Tracks the changes to a project during one turn.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use harness_fs::beneath::{self, IgnoreRules};
use harness_fs::{Digest, Folders};
use tokio_util::sync::CancellationToken;

use crate::keep::{Origins, Quota};
use crate::scan::{Scan, Visit};
use crate::tree::{Folder, Index};
use crate::watch::Watch;
use crate::{Change, FilePath, NetChanges, Project, Store, Unkept, Version};

/// The number of entries from which a project is watched. Below it, a full scan is cheaper.
const MIN_ENTRIES_TO_WATCH: usize = 300;

/// Limits on how much is copied to the store.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// The most that a snapshot may copy. The turn that follows it has the same limit.
    pub bytes: u64,
    /// The size of the largest file that is copied.
    pub file_bytes: u64,
}

/// Takes a snapshot of a project, and reports the changes that follow it.
#[derive(Debug)]
pub struct Tracker {
    folders: Arc<Folders>,
    store: Store,
    limits: Limits,
    index: Index,
    /// Whether the index on disk is up to date.
    is_saved: bool,
    is_temporary: bool,
    rules: IgnoreRules,
    watch: Option<Watch>,
    quota: Quota,
    origins: Origins,
    has_passed_cap: bool,
    _store_lock: File,
}

impl Tracker {
    pub fn open(folders: Arc<Folders>, store: Store, limits: Limits) -> io::Result<Self> {
        let store_lock = store.lock_shared()?;
        let index =
            Index::read(&store.index_of(folders.project())).filter(|it| it.cap == limits.bytes);
        Ok(Self {
            index: index.unwrap_or_else(|| Index::new(limits.bytes, Folder::default())),
            rules: IgnoreRules::above(folders.project(), folders.project()),
            quota: Quota::of(limits.bytes),
            origins: Origins::of(&Folder::default(), SystemTime::UNIX_EPOCH),
            is_saved: true,
            is_temporary: false,
            watch: None,
            has_passed_cap: false,
            _store_lock: store_lock,
            folders,
            store,
            limits,
        })
    }

    /// Turns off saving the index, for a temporary project that will not be opened again.
    #[must_use]
    pub fn temporary(self) -> Self {
        Self { is_temporary: true, ..self }
    }

    /// Returns whether there is no index yet, so that the snapshot must copy every file, which is
    /// slow.
    pub fn is_new(&self) -> bool {
        self.index.root.entries.is_empty()
    }

    /// Returns whether a file was skipped because [`Limits::bytes`] was reached.
    pub fn has_passed_cap(&self) -> bool {
        self.has_passed_cap
    }

    /// Returns whether `path` is unkept, or is inside an unkept folder.
    pub fn is_unkept(&self, path: &Path) -> bool {
        matches!(self.index.root.find(path), Some(Version::Unkept(_)))
    }

    /// Stores the project's current state, and returns the hash of its root listing. Later changes
    /// are reported relative to this state.
    pub fn snapshot(&mut self, cancel: &CancellationToken) -> io::Result<Digest> {
        let is_new = self.is_new();
        self.folders.take_written();
        self.watch = None;
        let start = SystemTime::now();
        self.scan(true, cancel)?;
        self.origins = Origins::of(&self.index.root, start);
        self.quota = Quota::of(self.limits.bytes);
        let tree = self.index.root.store_listings(&self.store)?;
        if is_new {
            self.save();
        }
        Ok(tree)
    }

    /// Returns the changes since the snapshot or the previous call, sorted by path.
    pub fn changes(&mut self) -> io::Result<Vec<Change>> {
        let mut changes = self.scan(false, &CancellationToken::new())?;
        changes.sort_by(|a, b| a.path.cmp(&b.path));
        // Scans skip unkept folders, but writes made there by the file tools are known, so add
        // them.
        for real in self.folders.take_written() {
            let (path, version) = match real.strip_prefix(self.folders.project()) {
                Ok(path) => (path.to_owned(), self.index.root.find(path)),
                Err(_) => (real, Some(Version::Unkept(Unkept::Outside))),
            };
            if let (Some(Version::Unkept(_)), Err(at)) =
                (version, changes.binary_search_by(|it| it.path.0.cmp(&path)))
            {
                changes
                    .insert(at, Change { path: FilePath(path), before: version, after: version });
            }
        }
        Ok(changes)
    }

    /// Saves the index, so that the next snapshot need not reread unchanged files.
    pub fn save(&mut self) {
        if !std::mem::replace(&mut self.is_saved, true) && !self.is_temporary {
            self.index.write(&self.store.index_of(self.folders.project()));
        }
    }

    /// Returns the changes that a turn made between its last record and `end`, when it was killed.
    /// Also removes the temporary files of its unfinished writes.
    pub fn recover(
        mut self,
        snapshot: Digest,
        recorded: &NetChanges,
        Range { start, end }: Range<SystemTime>,
    ) -> io::Result<Vec<Change>> {
        self.origins = Origins::of(&self.index.root, start);
        (self.index.root, self.quota) =
            (Folder::load(&self.store, snapshot)?, Quota::of(self.limits.bytes.saturating_mul(2)));
        let mut since = NetChanges::default();
        since.add(recorded.iter().filter(|it| it.unkept().is_none()).map(Change::reversed));
        since.add(self.changes()?);

        let project = Project::open(&self.folders, &self.store)?;
        let is_later =
            |change: &&Change| project.changed_at(&change.path).is_none_or(|time| time > end);
        // Files keep their old timestamps when their folder is moved, so find the paths that
        // appeared after the turn and exclude everything under them.
        let later: Vec<_> = since
            .iter()
            .filter(|it| it.before.is_none())
            .filter(is_later)
            .map(|it| &*it.path.0)
            .collect();
        let belongs_to_turn = |change: &&Change| {
            let came_later =
                change.path.0.ancestors().any(|path| later.binary_search(&path).is_ok());
            change.unkept().is_none() && !is_later(change) && !came_later
        };
        let is_temp_file =
            |change: &Change| change.path.0.file_name().is_some_and(beneath::is_temporary_name);
        let (temp_files, changes): (Vec<_>, Vec<_>) =
            since.iter().filter(belongs_to_turn).cloned().partition(is_temp_file);
        project.apply(
            &temp_files
                .iter()
                .map(Change::reversed)
                .filter(|it| it.after.is_none())
                .collect::<Vec<_>>(),
        )?;
        Ok(changes)
    }

    fn scan(&mut self, is_snapshot: bool, cancel: &CancellationToken) -> io::Result<Vec<Change>> {
        let only = self.watch.as_ref().and_then(Watch::take_changed);
        if only.as_ref().is_some_and(|only| only.is_empty()) {
            return Ok(Vec::new());
        } else if self.watch.is_none() && self.index.root.count() >= MIN_ENTRIES_TO_WATCH {
            self.watch = Watch::start();
        }
        // Lock the project, so that the scan never sees a half-applied commit. A snapshot releases
        // the lock at once, because it can be slow and precedes all of this turn's commits.
        let lock = self.folders.open_between_commits()?;
        let descriptor = beneath::open_folder(&lock, ".".as_ref())?;
        let _lock = (!is_snapshot).then_some(lock);
        let scan = Scan {
            folders: &self.folders,
            store: &self.store,
            watch: self.watch.as_ref(),
            max_file_bytes: self.limits.file_bytes,
            quota: &self.quota,
            origins: &self.origins,
            started: SystemTime::now(),
            has_passed_cap: false.into(),
            has_changed_tree: false.into(),
            is_snapshot,
            cancel,
        };
        let visit = Visit {
            descriptor,
            relative: PathBuf::new(),
            rules: self.rules.clone(),
            only: only.as_ref(),
        };
        let changes = scan.folder(visit, &mut self.index.root);
        self.has_passed_cap |= scan.has_passed_cap.into_inner();
        self.is_saved &= !scan.has_changed_tree.into_inner();
        changes
    }
}
