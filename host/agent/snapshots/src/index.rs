//! The cache of a project's latest scan.

use std::path::Path;

use harness_fs::AtomicFile;
use serde::{Deserialize, Serialize};

use crate::git::GitCache;
use crate::tree::Folder;

const FORMAT: u32 = 3;

/// The cached tree of a project, which lets a scan skip unchanged files.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Index {
    format: u32,
    /// The size cap that the tree was built with. A different cap may keep different files.
    pub(crate) cap: u64,
    pub(crate) root: Folder,
    pub(crate) git: GitCache,
}

impl Index {
    pub(crate) fn new(cap: u64) -> Self {
        Self { format: FORMAT, cap, root: Folder::default(), git: GitCache::default() }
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
