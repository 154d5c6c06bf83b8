//! Notices a change to the files by which code runs outside the jail, where the jail cannot forbid it.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::plan::{Identity, entries};

/// Which file it is, and when it last changed. Unlike the time of its content, that cannot be set.
type Stamp = (Identity, i64, i64);

#[derive(Debug, Default)]
pub(crate) struct Tripwire {
    watched: BTreeSet<PathBuf>,
    seen: BTreeMap<PathBuf, Stamp>,
}

impl Tripwire {
    pub(crate) fn watch(&mut self, paths: &[PathBuf]) {
        for path in paths {
            if self.watched.insert(path.clone()) {
                self.seen.extend(stamps(path));
            }
        }
    }

    /// What was made or changed since the last look.
    pub(crate) fn changed(&mut self) -> Vec<PathBuf> {
        let now: BTreeMap<_, _> = self.watched.iter().flat_map(|path| stamps(path)).collect();
        let before = std::mem::replace(&mut self.seen, now);
        let differing = self.seen.iter().filter(|(path, stamp)| before.get(*path) != Some(stamp));
        // A repository that is gone whole runs nothing.
        let is_removed = |path: &&PathBuf| {
            !self.seen.contains_key(*path) && path.parent().is_some_and(Path::exists)
        };
        let removed = before.keys().filter(is_removed);
        differing.map(|(path, _)| path).chain(removed).cloned().collect()
    }
}

/// Of a file, or of the files in a folder of hooks. Git runs no `.sample`.
fn stamps(path: &Path) -> Vec<(PathBuf, Stamp)> {
    let stamp = |path: PathBuf| {
        let file = path.symlink_metadata().ok()?;
        Some((path, (Identity::of(&file), file.ctime(), file.ctime_nsec())))
    };
    if !path.symlink_metadata().is_ok_and(|it| it.is_dir()) {
        return stamp(path.to_owned()).into_iter().collect();
    }
    let inner = entries(path).map(|entry| entry.path());
    let hooks = inner.filter(|hook| hook.extension().is_none_or(|extension| extension != "sample"));
    hooks.filter_map(stamp).collect()
}
