//! Tracks the changes to a project during one turn.

mod recovery;

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use harness_fs::beneath::{self, IgnoreRules};
use harness_fs::{Digest, Folders};
use tokio_util::sync::CancellationToken;

use crate::budget::Budget;
use crate::git::{GitScan, OutsideGit};
use crate::index::Index;
use crate::keep::Origins;
use crate::platform::Watch;
use crate::report::Found;
use crate::scan::{Pass, Scan, Visit};
use crate::tree::Folder;
use crate::{Changes, Store};

/// The number of entries from which a project is watched. Below it, a full scan is cheaper.
const MIN_ENTRIES_TO_WATCH: usize = 300;
/// A smaller project is watched too, once a turn's scans have looked at this many entries.
const MAX_ENTRIES_RESCANNED: usize = 1000;
/// A scan has a cost even if it finds nothing, so it counts as this many entries at least.
const MIN_ENTRIES_IN_SCAN: usize = 50;

/// Limits on how much is copied to the store.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// The most that a snapshot may copy of each kind of file. The turn that follows it has the same
    /// limit.
    pub bytes: u64,
    /// The size of the largest file that is more than a backup.
    pub file_bytes: u64,
}

/// Who made the changes that a scan finds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Author {
    Turn,
    User,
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
    entries_scanned: usize,
    budget: Budget,
    origins: Origins,
    outside_git: Option<OutsideGit>,
    /// The path of each `.git` in the project.
    git_markers: Vec<PathBuf>,
    git_state: Option<Digest>,
    _store_lock: File,
}

impl Tracker {
    pub fn open(folders: Arc<Folders>, store: Store, limits: Limits) -> io::Result<Self> {
        let store_lock = store.lock_shared()?;
        let index =
            Index::read(&store.index_of(folders.project())).filter(|it| it.cap == limits.bytes);
        Ok(Self {
            index: index.unwrap_or_else(|| Index::new(limits.bytes)),
            rules: IgnoreRules::above(folders.project(), folders.project()),
            budget: Budget::of(limits.bytes),
            origins: Origins::of(&Folder::default(), SystemTime::UNIX_EPOCH),
            is_saved: true,
            is_temporary: false,
            watch: None,
            entries_scanned: 0,
            outside_git: None,
            git_markers: Vec::new(),
            git_state: None,
            _store_lock: store_lock,
            folders,
            store,
            limits,
        })
    }

    /// Turns off the index on disk, backups and git, for a project that will never be undone.
    #[must_use]
    pub fn temporary(self) -> Self {
        Self { is_temporary: true, ..self }
    }

    /// Also records a git folder that is outside the project.
    #[must_use]
    pub fn with_outside_git(self, outside_git: Option<OutsideGit>) -> Self {
        Self { outside_git, ..self }
    }

    /// Returns whether there is no index yet, so that the snapshot must copy every file, which is
    /// slow.
    pub fn is_new(&self) -> bool {
        self.index.root.entries.is_empty()
    }

    /// Returns whether a file was skipped because [`Limits::bytes`] was reached.
    pub fn has_passed_cap(&self) -> bool {
        self.budget.has_run_out()
    }

    /// Returns why a copy could not be written since the last call, if one could not.
    pub fn take_failure(&self) -> Option<io::Error> {
        self.budget.take_failure()
    }

    /// Returns whether `path` is unkept or only a backup, or is inside such a folder.
    pub fn is_unkept(&self, path: &Path) -> bool {
        self.index.root.outermost_unlisted(path).is_some()
    }

    /// Returns the hash of the git folders' state at the last scan, if there ever was such a folder.
    pub fn git_state(&self) -> Option<Digest> {
        self.git_state
    }

    /// Stores the project's current state, and returns the hash of its root listing. Later changes
    /// are reported relative to this state. Fails if any copy cannot be written.
    pub fn snapshot(&mut self, cancel: &CancellationToken) -> io::Result<Digest> {
        let is_new = self.is_new();
        self.folders.take_written();
        self.watch = None;
        self.index.git.forget_resized_packs(&self.store);
        let start = SystemTime::now();
        self.scan(Pass::Snapshot, cancel)?;
        self.take_failure().map_or(Ok(()), Err)?;
        self.origins = Origins::of(&self.index.root, start);
        if std::mem::replace(&mut self.budget, Budget::of(self.limits.bytes)).has_run_out() {
            self.budget.note_shortfall();
        }
        let tree = self.index.root.store_listings(&self.store)?;
        if is_new {
            self.save();
        }
        Ok(tree)
    }

    /// Returns the changes since the snapshot or the previous call.
    pub fn changes(&mut self, author: Author) -> io::Result<Changes> {
        let pass = if author == Author::Turn { Pass::Turn } else { Pass::User };
        let found = self.scan(pass, &CancellationToken::new())?;
        let project = self.folders.project();
        let relative = |real: PathBuf| real.strip_prefix(project).map_or(real.clone(), Into::into);
        let written = self.folders.take_written().into_iter().map(relative);
        Ok(Changes::of(found, written, &self.index.root))
    }

    /// Updates [`Self::git_state`] if a pack was written in place. That takes a look at each pack, so
    /// [`Self::changes`] does not do it.
    pub fn check_packs(&mut self) {
        if self.index.git.forget_resized_packs(&self.store) {
            self.scan_git(false);
        }
    }

    /// Saves the index, so that the next snapshot need not reread unchanged files.
    pub fn save(&mut self) {
        if !std::mem::replace(&mut self.is_saved, true) && !self.is_temporary {
            self.index.write(&self.store.index_of(self.folders.project()));
        }
    }

    fn scan(&mut self, pass: Pass, cancel: &CancellationToken) -> io::Result<Vec<Found>> {
        if let Some(mut only) = self.watch.as_ref().and_then(Watch::take_changed) {
            // Git's folders are watched under their absolute paths.
            let has_git_changed = only.extract_if(.., |it| it.is_absolute()).count() > 0;
            let found = match only.is_empty() {
                true => Vec::new(),
                false => self.scan_files(pass, Some(&only), cancel)?,
            };
            let has_marker_changed = found.iter().any(|it| it.change.path.0.ends_with(".git"));
            if has_git_changed || has_marker_changed {
                self.scan_git(has_marker_changed);
            }
            return Ok(found);
        }
        if self.watch.is_none() {
            let entries = self.index.root.count() + self.index.git.count();
            self.entries_scanned += entries.max(MIN_ENTRIES_IN_SCAN);
            if entries >= MIN_ENTRIES_TO_WATCH || self.entries_scanned >= MAX_ENTRIES_RESCANNED {
                self.watch = Watch::start();
            }
        }
        let found = self.scan_files(pass, None, cancel)?;
        self.scan_git(true);
        Ok(found)
    }

    fn scan_files(
        &mut self,
        pass: Pass,
        only: Option<&BTreeSet<PathBuf>>,
        cancel: &CancellationToken,
    ) -> io::Result<Vec<Found>> {
        // Lock the project, so that the scan never sees a half-applied commit. A snapshot releases
        // the lock at once, because it can be slow and precedes all of this turn's commits.
        let lock = self.folders.open_between_commits()?;
        let descriptor = beneath::open_folder(&lock, ".".as_ref())?;
        let _lock = (pass != Pass::Snapshot).then_some(lock);
        let scan = Scan {
            folders: &self.folders,
            store: &self.store,
            watch: self.watch.as_ref(),
            max_file_bytes: self.limits.file_bytes,
            makes_backups: !self.is_temporary,
            budget: &self.budget,
            origins: &self.origins,
            started: SystemTime::now(),
            has_changed_tree: false.into(),
            pass,
            cancel,
        };
        let visit = Visit {
            descriptor,
            relative: PathBuf::new(),
            rules: self.rules.clone(),
            is_ignored: false,
            is_rebuildable: false,
            only,
        };
        let found = scan.folder(visit, &mut self.index.root);
        self.is_saved &= !scan.has_changed_tree.into_inner();
        found
    }

    fn scan_git(&mut self, finds_markers: bool) {
        if self.is_temporary {
            return;
        } else if finds_markers {
            let mut unkept = Vec::new();
            self.index.root.add_unkept(Path::new(""), &mut unkept);
            self.git_markers =
                unkept.into_iter().map(|it| it.0).filter(|it| it.ends_with(".git")).collect();
        }
        if self.git_state.is_none() && self.git_markers.is_empty() && self.outside_git.is_none() {
            return;
        }
        let scan = GitScan::new(&self.store, &self.budget, self.watch.as_ref(), &self.index.git);
        let (state, cache) =
            scan.run(self.folders.project(), &self.git_markers, self.outside_git.as_ref());
        self.is_saved &= cache == self.index.git;
        self.index.git = cache;
        match state.save(&self.store) {
            Ok(state) => self.git_state = Some(state),
            Err(error) => self.budget.note_failure(error),
        }
    }
}
