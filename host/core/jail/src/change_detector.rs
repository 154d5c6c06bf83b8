//! Detects changes to files that make code run outside the jail, such as git hooks. It covers the
//! cases in which the jail cannot prevent the change.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use harness_jail_plan::ConfigWrite;
use harness_jail_plan::files::{Stamp, entries};

#[derive(Debug, Default)]
pub(crate) struct ChangeDetector {
    watched: BTreeSet<PathBuf>,
    seen: BTreeMap<PathBuf, Stamp>,
}

impl ChangeDetector {
    pub(crate) fn watch(&mut self, paths: &[PathBuf]) {
        for path in paths {
            if self.watched.insert(path.clone()) {
                self.seen.extend(stamps(path));
            }
        }
    }

    /// Keeps a write of the harness's own from being reported, but not a change that came before it.
    pub(crate) fn excuse(&mut self, write: &ConfigWrite) {
        if let Some(seen) = self.seen.get_mut(&write.path).filter(|seen| **seen == write.before) {
            *seen = write.after;
        }
    }

    /// Returns the paths that were created, changed or removed since the last call.
    pub(crate) fn changed(&mut self) -> Vec<PathBuf> {
        let now: BTreeMap<_, _> = self.watched.iter().flat_map(|path| stamps(path)).collect();
        let before = std::mem::replace(&mut self.seen, now);
        let differing = self.seen.iter().filter(|(path, stamp)| before.get(*path) != Some(stamp));
        // A removal does not count if the parent is gone too: a deleted repository runs nothing.
        let is_removed = |path: &&PathBuf| {
            !self.seen.contains_key(*path) && path.parent().is_some_and(Path::exists)
        };
        let removed = before.keys().filter(is_removed);
        differing.map(|(path, _)| path).chain(removed).cloned().collect()
    }
}

/// Returns the stamp of a file, or of each file in a hooks folder. Skips `.sample` files, which git
/// never runs.
fn stamps(path: &Path) -> Vec<(PathBuf, Stamp)> {
    let stamp = |path: PathBuf| Stamp::at(&path).map(|stamp| (path, stamp));
    if !path.symlink_metadata().is_ok_and(|it| it.is_dir()) {
        return stamp(path.to_owned()).into_iter().collect();
    }
    let inner = entries(path).map(|entry| entry.path());
    let hooks = inner.filter(|hook| hook.extension().is_none_or(|extension| extension != "sample"));
    hooks.filter_map(stamp).collect()
}
