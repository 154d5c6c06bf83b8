//! A project's tree in memory, and its stored form. Listings are addressed by hash, and are what
//! the log refers to.

use std::collections::{BTreeMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};

use harness_fs::Digest;
use serde::{Deserialize, Serialize};

use crate::report::Found;
use crate::store::{self, Store};
use crate::{Change, FilePath, Unkept, Version};

const FORMAT: u32 = 1;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Folder {
    /// The entries, sorted by name.
    pub(crate) entries: Vec<Entry>,
    /// The hash of the folder's stored listing, or `None` if its contents have changed since.
    pub(crate) sha256: Option<Digest>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub(crate) name: OsString,
    pub(crate) version: Version,
    /// Why the entry is kept only as a backup, if it is. Undo restores it, but diffs, patches and
    /// replays see it as unkept for this reason.
    pub(crate) backup: Option<Unkept>,
    /// A hash of the entry's metadata. While it stays the same, so does the version. 0 means
    /// unknown.
    pub(crate) stamp: u64,
    /// The inode number, or 0 if it is unknown.
    pub(crate) inode: u64,
    /// Whether it was linked since the last snapshot, so that the next one tries to copy it.
    pub(crate) awaits_copy: bool,
    pub(crate) inner: Option<Box<Folder>>,
}

/// A listing's entry: its name, its version and, for a folder, the hash of its own listing.
pub(crate) type Listed = (FilePath, Version, Option<Digest>);

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Listing {
    format: u32,
    pub(crate) entries: Vec<Listed>,
    /// The real versions of those `entries` that are listed as unkept but have a backup.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) backups: Vec<Listed>,
}

impl Listing {
    pub(crate) fn read(store: &Store, sha256: Digest) -> io::Result<Self> {
        match serde_json::from_slice(&store.get(sha256)?)? {
            listing @ Self { format: FORMAT, .. } => Ok(listing),
            _ => Err(io::Error::other("a newer harness took this snapshot; upgrade to use it")),
        }
    }
}

impl Folder {
    /// Stores the listings that have changed, and returns the hash of this folder's listing.
    pub(crate) fn store_listings(&mut self, store: &Store) -> io::Result<Digest> {
        if let Some(sha256) = self.sha256 {
            return Ok(sha256);
        }
        let mut listing = Listing { format: FORMAT, ..Listing::default() };
        for Entry { name, version, backup, inner, .. } in &mut self.entries {
            let inner = inner.as_mut().map(|inner| inner.store_listings(store)).transpose()?;
            let name = FilePath(name.clone().into());
            match backup {
                Some(why) => {
                    listing.entries.push((name.clone(), Version::Unkept(*why), None));
                    listing.backups.push((name, *version, inner));
                }
                None => listing.entries.push((name, *version, inner)),
            }
        }
        let sha256 = store.put(&serde_json::to_vec(&listing)?)?;
        Ok(*self.sha256.insert(sha256))
    }

    pub(crate) fn load(store: &Store, sha256: Digest) -> io::Result<Self> {
        let Listing { entries, backups, .. } = Listing::read(store, sha256)?;
        let mut backups = backups.into_iter().peekable();
        let entry = |listed: Listed| {
            let (backup, (FilePath(name), version, inner)) =
                match (listed.1, backups.next_if(|it| it.0 == listed.0)) {
                    (Version::Unkept(why), Some(real)) => (Some(why), real),
                    _ => (None, listed),
                };
            let inner = inner.map(|inner| Self::load(store, inner).map(Box::new)).transpose()?;
            Ok(Entry {
                name: name.into(),
                version,
                backup,
                stamp: 0,
                inode: 0,
                awaits_copy: false,
                inner,
            })
        };
        let entries = entries.into_iter().map(entry).collect::<io::Result<_>>()?;
        Ok(Self { entries, sha256: Some(sha256) })
    }

    /// Sets what is at `path`, as a logged change says. Its folder must be there already.
    pub(crate) fn set(&mut self, path: &Path, version: Option<Version>, backup: Option<Unkept>) {
        let mut names = path.iter();
        let Some(name) = names.next() else { return };
        self.sha256 = None;
        let position = self.position_of(name);
        if names.as_path() != Path::new("") {
            let inner = position.ok().and_then(|at| self.entries[at].inner.as_mut());
            return inner.into_iter().for_each(|it| it.set(names.as_path(), version, backup));
        }
        let old_inner = position.ok().and_then(|at| self.entries.remove(at).inner);
        if let (Some(version), Ok(at) | Err(at)) = (version, position) {
            let is_folder = matches!(version, Version::Folder { .. });
            let inner = is_folder.then(|| old_inner.unwrap_or_default());
            let name = name.to_owned();
            self.entries.insert(
                at,
                Entry { name, version, backup, stamp: 0, inode: 0, awaits_copy: false, inner },
            );
        }
    }

    fn position_of(&self, name: &OsStr) -> Result<usize, usize> {
        self.entries.binary_search_by(|it| (*it.name).cmp(name))
    }

    /// Returns the outermost of `path` and the folders above it that is unkept or only a backup, and
    /// the reason.
    pub(crate) fn outermost_unlisted(&self, path: &Path) -> Option<(PathBuf, Unkept)> {
        let mut folder = self;
        for (depth, name) in path.iter().enumerate() {
            let entry = &folder.entries[folder.position_of(name).ok()?];
            if let (Version::Unkept(why), _) | (_, Some(why)) = (entry.version, entry.backup) {
                return Some((path.iter().take(depth + 1).collect(), why));
            }
            folder = entry.inner.as_ref()?;
        }
        None
    }

    /// Adds the path and the reason of each unkept entry, given that this is the folder at `path`.
    pub(crate) fn add_unkept(&self, path: &Path, unkept: &mut Vec<(PathBuf, Unkept)>) {
        for entry in &self.entries {
            match (&entry.inner, entry.version) {
                (Some(inner), _) => inner.add_unkept(&path.join(&entry.name), unkept),
                (_, Version::Unkept(why)) => unkept.push((path.join(&entry.name), why)),
                _ => {}
            }
        }
    }

    pub(crate) fn count(&self) -> usize {
        self.entries.iter().map(|it| 1 + it.inner.as_deref().map_or(0, Self::count)).sum()
    }

    /// Returns the version at `path`, or that of the unkept folder that contains it.
    pub(crate) fn find(&self, path: &Path) -> Option<Version> {
        let mut names = path.iter();
        let name = names.next()?;
        let entry = &self.entries[self.position_of(name).ok()?];
        match &entry.inner {
            Some(inner) if names.as_path() != Path::new("") => inner.find(names.as_path()),
            _ => Some(entry.version),
        }
    }

    pub(crate) fn add_kept_inodes(&self, inodes: &mut Vec<u64>) {
        for entry in &self.entries {
            inodes.extend(store::content_of(&entry.version).map(|_| entry.inode));
            entry.inner.iter().for_each(|inner| inner.add_kept_inodes(inodes));
        }
    }

    pub(crate) fn mark(&self, needed: &mut HashSet<Digest>) {
        needed.extend(self.sha256);
        for entry in &self.entries {
            needed.extend(store::content_of(&entry.version));
            entry.inner.iter().for_each(|inner| inner.mark(needed));
        }
    }
}

impl Entry {
    /// Records the removal of this entry and of everything in it.
    pub(crate) fn record_removal(&self, folder: &Path, is_ignored: bool, found: &mut Vec<Found>) {
        self.record_emptying(folder, found);
        let path = FilePath(folder.join(&self.name));
        found.push(Found {
            change: Change { path, before: Some(self.version), after: None },
            backups: [self.backup, None],
            is_in_ignored_folder: is_ignored,
        });
    }

    /// Records the removal of everything in this entry.
    pub(crate) fn record_emptying(&self, folder: &Path, found: &mut Vec<Found>) {
        let Some(inner) = &self.inner else { return };
        let path = folder.join(&self.name);
        inner.entries.iter().for_each(|it| it.record_removal(&path, self.backup.is_some(), found));
    }
}

impl Store {
    /// Returns the changes that turn the snapshot `from` into `to`, without the backups.
    pub fn difference(&self, from: Digest, to: Digest) -> io::Result<Vec<Change>> {
        let mut changes = Vec::new();
        self.compare([Some(from), Some(to)], Path::new(""), &mut changes)?;
        Ok(changes)
    }

    fn compare(
        &self,
        trees: [Option<Digest>; 2],
        folder: &Path,
        changes: &mut Vec<Change>,
    ) -> io::Result<()> {
        if trees[0] == trees[1] {
            return Ok(());
        }
        let mut pairs = BTreeMap::<_, ([_; 2], [_; 2])>::new();
        for (side, tree) in trees.into_iter().enumerate() {
            for (name, version, inner) in
                tree.map(|it| Listing::read(self, it)).transpose()?.unwrap_or_default().entries
            {
                let (versions, inners) = pairs.entry(name).or_default();
                (versions[side], inners[side]) = (Some(version), inner);
            }
        }
        for (FilePath(name), ([before, after], inners)) in pairs {
            let path = folder.join(name);
            changes.extend((before != after).then(|| Change {
                path: FilePath(path.clone()),
                before,
                after,
            }));
            self.compare(inners, &path, changes)?;
        }
        Ok(())
    }
}
