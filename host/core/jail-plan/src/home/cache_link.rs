//! Fills a jail's own cache with symlinks to the user's, or with copies. `plan::caches` decides
//! which caches are shared, and the supervisor creates the symlinks from inside the jail.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Mirror, uv_cache};
use crate::files::entries;

/// Shares one of the user's caches (`theirs`) at a path in the jail's own cache (`ours`).
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct CacheLink {
    pub(crate) theirs: OsString,
    pub(crate) ours: OsString,
    pub(crate) way: LinkStrategy,
    /// Whether commands can download, and so may need to write to the cache.
    pub(crate) network: bool,
}

/// How a cache is shared.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) enum LinkStrategy {
    /// Symlinks the whole cache. With network access, the jail's cache starts empty instead.
    Whole,
    /// Symlinks the whole cache. With network access, copies it instead.
    Copy,
    /// Symlinks each entry at this depth, so that commands can add entries of their own.
    Entries(usize),
    Mirror(Mirror),
    /// Mirrors what uv has cached of the packages that these files name.
    UvPackages(Mirror, Vec<OsString>),
}

impl CacheLink {
    /// Creates the symlinks or copies, from inside the jail. Errors are ignored, since the worst
    /// outcome is that a command must download something again.
    pub(super) fn make(&self) {
        let (theirs, ours) = (Path::new(&self.theirs), Path::new(&self.ours));
        if !theirs.exists() {
            return;
        }
        let _ = ours.parent().map(fs::create_dir_all);
        if ours.is_symlink() {
            let _ = fs::remove_file(ours);
        }
        match &self.way {
            LinkStrategy::Entries(depth) => link_entries(theirs, ours, *depth),
            LinkStrategy::Mirror(mirror) => mirror.make(theirs, ours),
            LinkStrategy::UvPackages(mirror, manifests) => {
                uv_cache::mirror_named(theirs, ours, mirror, manifests)
            }
            _ if !self.network && !ours.exists() => _ = symlink(theirs, ours),
            LinkStrategy::Copy => copy_newer(theirs, ours),
            LinkStrategy::Whole => {}
        }
    }
}

fn link_entries(theirs: &Path, ours: &Path, depth: usize) {
    let _ = fs::create_dir(ours);
    for entry in entries(theirs) {
        let own = ours.join(entry.file_name());
        if depth > 1 && entry.path().is_dir() {
            link_entries(&entry.path(), &own, depth - 1);
        } else {
            let _ = symlink(entry.path(), own);
        }
    }
    // Remove dangling symlinks to what the user's cargo has cleaned up, or Cargo fails on them.
    for own in entries(ours).map(|entry| entry.path()).filter(|own| !own.exists()) {
        let _ = fs::remove_file(own);
    }
}

fn copy_newer(theirs: &Path, ours: &Path) {
    let _ = fs::create_dir(ours);
    let modified = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
    for entry in entries(theirs) {
        let path = entry.path();
        let own = ours.join(entry.file_name());
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            copy_newer(&path, &own);
        } else if modified(&path) > modified(&own) {
            let _ = fs::remove_file(&own);
            let _ = fs::copy(path, own);
        }
    }
}
