//! Implements `data`: a package's private folder, mounted as a WASI preopen.
//!
//! WASI has no disk quota. So the folder is measured while a call runs and when it ends, and a call
//! that exceeds the quota is stopped. Because the folder is meant for caches, its largest entries
//! are then deleted until it fits.

use std::io::{
    self,
    ErrorKind::{NotADirectory, NotFound},
};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::time::Duration;

use wasmtime_wasi::{FsPerms, WasiCtxBuilder};

use crate::call::DataFolder;

const MOUNT: &str = "/data";
const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// The minimum size that a file or folder is charged, which also limits their number.
const MIN_ENTRY_BYTES: u64 = 16 << 10;

impl DataFolder {
    pub(crate) fn preopen(&self, wasi: &mut WasiCtxBuilder) -> Result<(), String> {
        let failed = |error: &dyn std::fmt::Display| {
            format!("its data folder, {}, cannot be opened: {error}", self.path.display())
        };
        let made = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&self.path);
        made.map_err(|error| failed(&error))?;
        wasi.preopened_dir(&self.path, MOUNT, FsPerms::ReadWrite)
            .map(drop)
            .map_err(|error| failed(&error))
    }

    /// Polls the folder's size, and returns once it exceeds the quota.
    pub(crate) async fn wait_until_over_quota(&self) {
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            let folder = self.clone();
            if tokio::task::spawn_blocking(move || folder.is_over_quota()).await.unwrap_or(true) {
                return;
            }
        }
    }

    /// Deletes the largest entries if the folder exceeds its quota, and returns whether it did
    /// exceed it.
    ///
    /// Only whole top-level entries are deleted, because another call could swap a symlink into a
    /// longer path.
    pub(crate) fn trim(&self) -> bool {
        if !self.is_over_quota() {
            return false;
        }
        let entries =
            self.path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        let mut sizes: Vec<_> =
            entries.map(|path| (tree_size(&path, self.quota()), path)).collect();
        sizes.sort();
        let mut total = 0_u64;
        for (bytes, path) in sizes {
            total = total.saturating_add(bytes);
            if total > self.quota() - MIN_ENTRY_BYTES {
                let _ = std::fs::remove_file(&path).or_else(|_| std::fs::remove_dir_all(&path));
            }
        }
        true
    }

    fn is_over_quota(&self) -> bool {
        tree_size(&self.path, self.quota()) > self.quota()
    }

    fn quota(&self) -> u64 {
        u64::from(self.quota_mib) << 20
    }
}

/// Returns the size of `root` and everything beneath it, without following symlinks. Stops counting
/// once the total exceeds `enough`.
fn tree_size(root: &Path, enough: u64) -> u64 {
    let mut total = 0_u64;
    let mut pending = vec![root.to_owned()];
    while let Some(path) = pending.pop().filter(|_| total <= enough) {
        let mut measure = || {
            let metadata = path.symlink_metadata()?;
            if metadata.is_dir() {
                pending.extend(path.read_dir()?.flatten().map(|entry| entry.path()));
            }
            io::Result::Ok(metadata.len().max(MIN_ENTRY_BYTES))
        };
        total = total.saturating_add(match measure() {
            Ok(bytes) => bytes,
            // The guest may be changing the folder while it is measured.
            Err(error) if matches!(error.kind(), NotFound | NotADirectory) => 0,
            // What cannot be measured, such as a tree too deep for a path, exceeds any quota.
            Err(_) => u64::MAX,
        });
    }
    total
}
