//! Lists and measures folder trees, and never follows a symlink in them. Commands can
//! write to some of these trees, so they may hold anything.

use std::fs::{File, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use harness_fs::is_folder;

/// Lists a folder, sorted. The result is empty if it is missing, or is a symlink.
pub(crate) fn entries(folder: &Path) -> Vec<PathBuf> {
    let listing = is_folder(folder).then(|| folder.read_dir().ok()).flatten();
    let mut paths: Vec<_> = listing.into_iter().flatten().flatten().map(|it| it.path()).collect();
    paths.sort();
    paths
}

/// Resolves one of the home's own folders, which the user may have moved and left a symlink to.
pub(crate) fn resolved(folder: &Path) -> PathBuf {
    folder.canonicalize().unwrap_or_else(|_| folder.to_owned())
}

pub(crate) fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// Whether a process has a lock on this folder.
pub(crate) fn is_locked(path: &Path) -> bool {
    is_folder(path) && File::open(path).is_ok_and(|folder| folder.try_lock().is_err())
}

/// Adds up the files' sizes. A file with several hard links counts with its share.
pub(crate) fn size(root: &Path) -> u64 {
    walk(root).filter(Metadata::is_file).map(|it| it.len() / it.nlink().max(1)).sum()
}

pub(crate) fn has_changed_since(root: &Path, time: SystemTime) -> bool {
    walk(root).any(|it| it.modified().is_ok_and(|modified| modified > time))
}

fn walk(root: &Path) -> impl Iterator<Item = Metadata> {
    let mut pending = vec![root.to_owned()];
    let visit = move || {
        let path = pending.pop()?;
        pending.extend(entries(&path));
        Some(path.symlink_metadata())
    };
    std::iter::from_fn(visit).flatten()
}
