//! A project's tree in memory, and its two stored forms. Listings are addressed by hash, are
//! durable, and are what the log refers to. The index is only a cache.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsString;
use std::io;
use std::path::Path;

use harness_fs::{AtomicFile, Digest};
use serde::{Deserialize, Serialize};

use crate::store::{self, Store};
use crate::{Change, FilePath, Version};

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
    /// A hash of the entry's metadata. While it stays the same, so does the version. 0 means
    /// unknown.
    pub(crate) stamp: u64,
    /// The inode number, or 0 if it is unknown.
    pub(crate) inode: u64,
    pub(crate) inner: Option<Box<Folder>>,
}

/// The cached tree of a project, which lets a scan skip unchanged files.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Index {
    format: u32,
    /// The size cap that the tree was built with. A different cap may keep different files.
    pub(crate) cap: u64,
    pub(crate) root: Folder,
}

/// A listing's entry: its name, its version and, for a folder, the hash of its own listing.
pub(crate) type Listed = (FilePath, Version, Option<Digest>);

#[derive(Serialize, Deserialize)]
struct Listing {
    format: u32,
    entries: Vec<Listed>,
}

impl Folder {
    /// Stores the listings that have changed, and returns the hash of this folder's listing.
    pub(crate) fn store_listings(&mut self, store: &Store) -> io::Result<Digest> {
        if let Some(sha256) = self.sha256 {
            return Ok(sha256);
        }
        let listed = |Entry { name, version, inner, .. }: &mut Entry| {
            let inner = inner.as_mut().map(|inner| inner.store_listings(store)).transpose()?;
            Ok((FilePath(name.clone().into()), *version, inner))
        };
        let entries = self.entries.iter_mut().map(listed).collect::<io::Result<_>>()?;
        let sha256 = store.put(&serde_json::to_vec(&Listing { format: FORMAT, entries })?)?;
        Ok(*self.sha256.insert(sha256))
    }

    pub(crate) fn listing(store: &Store, sha256: Digest) -> io::Result<Vec<Listed>> {
        match serde_json::from_slice(&store.get(sha256)?)? {
            Listing { format: FORMAT, entries } => Ok(entries),
            _ => Err(io::Error::other("a newer harness took this snapshot; upgrade to use it")),
        }
    }

    pub(crate) fn load(store: &Store, sha256: Digest) -> io::Result<Self> {
        let entry = |(FilePath(name), version, inner): Listed| {
            let inner = inner.map(|inner| Self::load(store, inner).map(Box::new)).transpose()?;
            Ok(Entry { name: name.into(), version, stamp: 0, inode: 0, inner })
        };
        let entries =
            Self::listing(store, sha256)?.into_iter().map(entry).collect::<io::Result<_>>()?;
        Ok(Self { entries, sha256: Some(sha256) })
    }

    pub(crate) fn count(&self) -> usize {
        self.entries.iter().map(|it| 1 + it.inner.as_deref().map_or(0, Self::count)).sum()
    }

    /// Returns the version at `path`, or that of the unkept folder that contains it.
    pub(crate) fn find(&self, path: &Path) -> Option<Version> {
        let mut names = path.iter();
        let name = names.next()?;
        let entry = &self.entries[self.entries.binary_search_by(|it| (*it.name).cmp(name)).ok()?];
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
    pub(crate) fn record_removal(&self, folder: &Path, changes: &mut Vec<Change>) {
        let path = folder.join(&self.name);
        self.inner
            .iter()
            .flat_map(|it| &it.entries)
            .for_each(|it| it.record_removal(&path, changes));
        changes.push(Change { path: FilePath(path), before: Some(self.version), after: None });
    }
}

impl Index {
    pub(crate) fn new(cap: u64, root: Folder) -> Self {
        Self { format: FORMAT, cap, root }
    }

    /// Reads an index. Returns `None` if it is missing, corrupt or in another format version.
    pub(crate) fn read(path: &Path) -> Option<Self> {
        let bytes = std::fs::read(path).ok()?;
        let (body, checksum) = bytes.split_last_chunk()?;
        let is_intact = crc32fast::hash(body).to_le_bytes() == *checksum;
        postcard::from_bytes(is_intact.then_some(body)?)
            .ok()
            .filter(|it: &Self| it.format == FORMAT)
    }

    /// Writes the index. Errors are ignored, because the index is only a cache.
    pub(crate) fn write(&self, path: &Path) {
        if let Ok(mut bytes) = postcard::to_stdvec(self) {
            bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
            let _ = AtomicFile::new(path).private().unsynced().write(&bytes);
        }
    }
}

impl Store {
    /// Returns the changes that turn the snapshot `from` into `to`.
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
                tree.map_or(Ok(Vec::new()), |it| Folder::listing(self, it))?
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
