//! Imitates an overlay where none can be mounted. The jail's cache gets the user's folders, copies
//! of the small files, which tools lock and append to, and symlinks to the large ones.

use std::fs::{self, DirEntry};
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::files::entries;

const MAX_COPIED_BYTES: u64 = 64 << 10;
/// A database is rewritten in place, so it is copied up to this size.
const MAX_DATABASE_BYTES: u64 = 64 << 20;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Mirror {
    /// A larger cache is not mirrored at all, since half of a cached package is worse than none.
    pub(crate) most_entries: usize,
    /// Folders that never change and so are symlinked whole: the start of their relative path, and
    /// their depth.
    pub(crate) immutable: Option<(String, usize)>,
}

impl Mirror {
    /// Adds to `ours` what it lacks of `theirs`.
    pub(super) fn make(&self, theirs: &Path, ours: &Path) {
        let Some(listed) = self.list(theirs) else { return };
        let _ = fs::create_dir_all(ours);
        for (inside, entry) in listed {
            let own = ours.join(&inside);
            if own.symlink_metadata().is_err() {
                let _ = self.add(&inside, &entry, &own);
            } else if own.is_symlink() && !own.exists() {
                let _ = fs::remove_file(&own).and_then(|()| self.add(&inside, &entry, &own));
            }
        }
    }

    /// Lists the cache with each folder before its content, or returns `None` if it is too large.
    fn list(&self, theirs: &Path) -> Option<Vec<(PathBuf, Entry)>> {
        let mut listed = Vec::new();
        let mut pending = vec![PathBuf::new()];
        while let Some(folder) = pending.pop() {
            for entry in entries(&theirs.join(&folder)).filter_map(Entry::of) {
                let inside = folder.join(entry.path.file_name()?);
                if entry.kind.is_dir() && !self.is_immutable(&inside) {
                    pending.push(inside.clone());
                }
                listed.push((inside, entry));
                if listed.len() > self.most_entries {
                    return None;
                }
            }
        }
        Some(listed)
    }

    fn add(&self, inside: &Path, Entry { path, kind }: &Entry, own: &Path) -> io::Result<()> {
        let is_database = path.extension().is_some_and(|extension| extension == "db");
        let most_bytes = if is_database { MAX_DATABASE_BYTES } else { MAX_COPIED_BYTES };
        if kind.is_symlink() {
            symlink(path.read_link()?, own)
        } else if kind.is_dir() && !self.is_immutable(inside) {
            fs::create_dir(own)
        } else if kind.is_file() && path.metadata()?.len() <= most_bytes {
            fs::copy(path, own).map(drop)
        } else {
            symlink(path, own)
        }
    }

    fn is_immutable(&self, inside: &Path) -> bool {
        self.immutable.as_ref().is_some_and(|(start, depth)| {
            inside.iter().count() == *depth && inside.to_string_lossy().starts_with(start)
        })
    }
}

struct Entry {
    path: PathBuf,
    kind: fs::FileType,
}

impl Entry {
    fn of(entry: DirEntry) -> Option<Self> {
        Some(Self { kind: entry.file_type().ok()?, path: entry.path() })
    }
}
