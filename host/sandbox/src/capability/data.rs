//! `data`: a package's private folder, as a WASI preopen.
//!
//! WASI has no quota. So the folder is measured while a call runs and when it ends, and a call that
//! overfills it is stopped. As it is for caches, its largest entries then go until it fits.

use std::io::{
    self,
    ErrorKind::{NotADirectory, NotFound},
};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use wasmtime_wasi::{FsPerms, WasiCtxBuilder};

const MOUNT: &str = "/data";
const INTERVAL: Duration = Duration::from_millis(50);
/// The least that a file or a folder counts as, which bounds their number too.
const ENTRY_BYTES: u64 = 16 << 10;

#[derive(Debug, Clone)]
pub struct DataFolder {
    pub path: PathBuf,
    pub quota_mib: u32,
}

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

    pub(crate) async fn overfills(&self) {
        loop {
            tokio::time::sleep(INTERVAL).await;
            let folder = self.clone();
            if tokio::task::spawn_blocking(move || folder.is_overfull()).await.unwrap_or(true) {
                return;
            }
        }
    }

    /// Returns whether anything had to go. Only whole entries at the top do, since another call could
    /// swap a link into a longer path.
    pub(crate) fn trim(&self) -> bool {
        if !self.is_overfull() {
            return false;
        }
        let entries =
            self.path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        let mut sizes: Vec<_> = entries.map(|path| (size_of(&path, self.quota()), path)).collect();
        sizes.sort();
        let mut total = 0_u64;
        for (bytes, path) in sizes {
            total = total.saturating_add(bytes);
            if total > self.quota() - ENTRY_BYTES {
                let _ = std::fs::remove_file(&path).or_else(|_| std::fs::remove_dir_all(&path));
            }
        }
        true
    }

    fn is_overfull(&self) -> bool {
        size_of(&self.path, self.quota()) > self.quota()
    }

    fn quota(&self) -> u64 {
        u64::from(self.quota_mib) << 20
    }
}

/// Of `root` and all beneath it, following no link. It stops counting once that is over `enough`.
fn size_of(root: &Path, enough: u64) -> u64 {
    let (mut total, mut open) = (0_u64, vec![root.to_owned()]);
    while let Some(path) = open.pop().filter(|_| total <= enough) {
        let mut measure = || {
            let metadata = path.symlink_metadata()?;
            if metadata.is_dir() {
                open.extend(path.read_dir()?.flatten().map(|entry| entry.path()));
            }
            io::Result::Ok(metadata.len().max(ENTRY_BYTES))
        };
        total = total.saturating_add(match measure() {
            Ok(bytes) => bytes,
            // The guest is at work meanwhile.
            Err(error) if matches!(error.kind(), NotFound | NotADirectory) => 0,
            // Such as a tree that is too deep for a path.
            Err(_) => u64::MAX,
        });
    }
    total
}
