//! `data`: a package's private folder, as a WASI preopen.
//!
//! WASI has no quota. So the folder is measured while a call runs and when it ends, and a call that
//! overfills it is stopped. As it is for caches, the largest files then go until it fits.

use std::cmp::Reverse;
use std::io;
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

    /// Returns whether anything had to go.
    pub(crate) fn trim(&self) -> bool {
        if !self.is_overfull() {
            return false;
        }
        let mut files = Vec::new();
        let _ = walk(&self.path, |path, bytes| {
            files.push((path, bytes));
            true
        });
        files.sort_by_key(|(_, bytes)| Reverse(*bytes));
        let mut total = files.iter().fold(0_u64, |total, (_, bytes)| total.saturating_add(*bytes));
        for (path, bytes) in files {
            if total > self.quota() && std::fs::remove_file(path).is_ok() {
                total = total.saturating_sub(bytes);
            }
        }
        // What is left may be folders, or nested too deep for a path.
        if self.is_overfull() {
            let _ = std::fs::remove_dir_all(&self.path);
        }
        true
    }

    fn is_overfull(&self) -> bool {
        let mut total = 0_u64;
        let walked = walk(&self.path, |_, bytes| {
            total = total.saturating_add(bytes);
            total <= self.quota()
        });
        walked.is_err() || total > self.quota()
    }

    fn quota(&self) -> u64 {
        u64::from(self.quota_mib) << 20
    }
}

/// Visits each entry, following no link, for as long as `visit` says to go on.
fn walk(root: &Path, mut visit: impl FnMut(PathBuf, u64) -> bool) -> io::Result<()> {
    // The guest is at work meanwhile.
    let is_gone = |error: &io::Error| {
        matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
    };
    let mut folders = vec![root.to_owned()];
    while let Some(folder) = folders.pop() {
        let entries = match folder.read_dir() {
            Err(error) if is_gone(&error) => continue,
            entries => entries?,
        };
        for entry in entries.flatten() {
            let Ok(metadata) = entry.metadata() else { continue };
            folders.extend(metadata.is_dir().then(|| entry.path()));
            if !visit(entry.path(), metadata.len().max(ENTRY_BYTES)) {
                return Ok(());
            }
        }
    }
    Ok(())
}
