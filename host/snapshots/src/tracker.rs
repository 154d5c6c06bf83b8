//! Follows a project through one turn.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use harness_agent::{Change, FilePath, NetChanges, Sha256, Unkept, Version};
use harness_sandbox::Folders;
use harness_sandbox::beneath::{self, IgnoreRules};
use tokio_util::sync::CancellationToken;

use crate::keep::{Origins, Room};
use crate::scan::{Scan, Visit};
use crate::tree::{Folder, Index};
use crate::watch::Watch;
use crate::{Project, Store};

/// In a smaller project, to look at every file costs less than a watch does.
const WATCHED_FROM_ENTRIES: usize = 300;

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// Of what one snapshot copies, and of what the turn after it does.
    pub bytes: u64,
    pub file_bytes: u64,
}

#[derive(Debug)]
pub struct Tracker {
    folders: Arc<Folders>,
    store: Store,
    limits: Limits,
    index: Index,
    /// Whether the stored index is as good as this one.
    is_saved: bool,
    is_passing: bool,
    rules: IgnoreRules,
    watch: Option<Watch>,
    room: Room,
    origins: Origins,
    has_passed_cap: bool,
    _hold: File,
}

impl Tracker {
    pub fn open(folders: Arc<Folders>, store: Store, limits: Limits) -> io::Result<Self> {
        let hold = store.hold()?;
        let index =
            Index::read(&store.index_of(folders.project())).filter(|it| it.cap == limits.bytes);
        Ok(Self {
            index: index.unwrap_or_else(|| Index::new(limits.bytes, Folder::default())),
            rules: IgnoreRules::above(folders.project(), folders.project()),
            room: Room::of(limits.bytes),
            origins: Origins::of(&Folder::default(), SystemTime::UNIX_EPOCH),
            is_saved: true,
            is_passing: false,
            watch: None,
            has_passed_cap: false,
            _hold: hold,
            folders,
            store,
            limits,
        })
    }

    /// For a project that will not be seen again.
    #[must_use]
    pub fn in_passing(self) -> Self {
        Self { is_passing: true, ..self }
    }

    /// Whether every file has yet to be copied, which takes time.
    pub fn is_new(&self) -> bool {
        self.index.root.entries.is_empty()
    }

    /// Whether something was left out for want of room.
    pub fn has_passed_cap(&self) -> bool {
        self.has_passed_cap
    }

    /// Whether there is no copy of what is at this path.
    pub fn leaves_out(&self, path: &Path) -> bool {
        matches!(self.index.root.find(path), Some(Version::Unkept(_)))
    }

    /// Keeps the project as it is now. Changes count from here.
    pub fn snapshot(&mut self, cancel: &CancellationToken) -> io::Result<Sha256> {
        let is_new = self.is_new();
        self.folders.take_written();
        self.watch = None;
        let start = SystemTime::now();
        self.scan(true, cancel)?;
        self.origins = Origins::of(&self.index.root, start);
        self.room = Room::of(self.limits.bytes);
        let tree = self.index.root.seal(&self.store)?;
        if is_new {
            self.save();
        }
        Ok(tree)
    }

    /// Since the snapshot, or the last call.
    pub fn changes(&mut self) -> io::Result<Vec<Change>> {
        let mut changes = self.scan(false, &CancellationToken::new())?;
        changes.sort_by(|a, b| a.path.cmp(&b.path));
        // No look goes into what is unkept, but of the file tools' writes we know.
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

    /// So that the next snapshot need not read again what has not changed.
    pub fn save(&mut self) {
        if !std::mem::replace(&mut self.is_saved, true) && !self.is_passing {
            self.index.write(&self.store.index_of(self.folders.project()));
        }
    }

    /// What a turn that was killed at `end` changed after its last record. What it was writing just
    /// then is cleared away.
    pub fn recover(
        mut self,
        snapshot: Sha256,
        recorded: &NetChanges,
        Range { start, end }: Range<SystemTime>,
    ) -> io::Result<Vec<Change>> {
        self.origins = Origins::of(&self.index.root, start);
        (self.index.root, self.room) =
            (Folder::load(&self.store, snapshot)?, Room::of(self.limits.bytes.saturating_mul(2)));
        let mut since = NetChanges::default();
        since.add(recorded.iter().filter(|it| it.unkept().is_none()).map(Change::reversed));
        since.add(self.changes()?);

        let project = Project::open(&self.folders, &self.store)?;
        let is_later =
            |change: &&Change| project.changed_at(&change.path).is_none_or(|time| time > end);
        // What is in a folder that was moved here later has its old times.
        let later: Vec<_> = since
            .iter()
            .filter(|it| it.before.is_none())
            .filter(is_later)
            .map(|it| &*it.path.0)
            .collect();
        let is_the_turns = |change: &&Change| {
            let came_later =
                change.path.0.ancestors().any(|path| later.binary_search(&path).is_ok());
            change.unkept().is_none() && !is_later(change) && !came_later
        };
        let is_litter =
            |change: &Change| change.path.0.file_name().is_some_and(beneath::is_temporary_name);
        let (litter, changes): (Vec<_>, Vec<_>) =
            since.iter().filter(is_the_turns).cloned().partition(is_litter);
        project.apply(
            &litter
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
        } else if self.watch.is_none() && self.index.root.count() >= WATCHED_FROM_ENTRIES {
            self.watch = Watch::start();
        }
        // So that no commit is seen half made. A snapshot may take long, and is before any of ours.
        let lock = self.folders.open_between_commits()?;
        let descriptor = beneath::open_folder(&lock, ".".as_ref())?;
        let _lock = (!is_snapshot).then_some(lock);
        let scan = Scan {
            folders: &self.folders,
            store: &self.store,
            watch: self.watch.as_ref(),
            max_file_bytes: self.limits.file_bytes,
            room: &self.room,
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
