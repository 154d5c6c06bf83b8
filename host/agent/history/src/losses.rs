//! Says which of a turn's changes undo cannot take back, and why.

use std::path::Path;

use harness_jail::join_truncated;
use harness_snapshots::{Change, GitChanges, NetChanges, Store, Unkept, Version};

pub(crate) const MAX_NAMED: usize = 10;
const WRITTEN_IN_PLACE: &str =
    "past max_snapshot_mib, so it was only hard-linked, and then written in place";
const TOUCHED: &str = "only hard-linked, and then touched or written in place; `harness sessions recover` writes out its last bytes, which may differ";
/// Tools fill these again unasked, so their removal is not worth a notice.
const PLAIN_CACHES: [&str; 6] =
    ["__pycache__", ".mypy_cache", ".parcel-cache", ".pytest_cache", ".ruff_cache", ".turbo"];

/// Returns why `change` cannot be reversed, or `None` if it can.
pub(crate) fn obstacle(store: &Store, change: &Change) -> Option<String> {
    match change.unkept() {
        Some(why) if change.after.is_none() => {
            Some(format!("{why}, and the turn removed or moved it"))
        }
        Some(Unkept::Protected) if change.before.is_none() && change.path.0.ends_with(".git") => {
            Some("a repository that the turn made or moved here stays".to_owned())
        }
        _ if store.has_remains(change) => Some(TOUCHED.to_owned()),
        _ if store.has_lost(change.before) => Some(WRITTEN_IN_PLACE.to_owned()),
        why => why.map(|why| why.to_string()),
    }
}

/// Names what a turn has destroyed for good, if anything.
pub(crate) fn notice(
    store: &Store,
    project: &Path,
    changes: &NetChanges,
    git: Option<&GitChanges<'_>>,
) -> Option<String> {
    let is_lost = |change: &&Change| match change.before {
        Some(Version::Unkept(Unkept::Outside)) => false,
        Some(Version::Unkept(Unkept::Rebuildable)) => {
            change.after.is_none() && !PLAIN_CACHES.iter().any(|name| change.path.0.ends_with(name))
        }
        Some(Version::Unkept(_)) => !git.is_some_and(|git| git.covers(project, change)),
        kept => store.has_lost(kept),
    };
    let mut lost: Vec<_> = changes.iter().filter(is_lost).collect();
    // If the list is cut, what can be rebuilt matters least.
    lost.sort_by_key(|it| it.unkept() == Some(Unkept::Rebuildable));
    let name = |it: &Change| Some(format!("{} ({})", it.path, obstacle(store, it)?));
    let mut names = git.map(GitChanges::losses).unwrap_or_default();
    names.extend(lost.into_iter().filter_map(name));
    (!names.is_empty()).then(|| {
        format!(
            "Undo cannot bring back what this turn removed or overwrote: {}.",
            join_truncated(names, MAX_NAMED)
        )
    })
}
