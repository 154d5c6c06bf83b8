//! Sorts what a scan found into the two lists that the log has.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::tree::Folder;
use crate::{Change, FilePath, Unkept, Version};

/// A change as a scan finds it.
#[derive(Debug, Clone)]
pub(crate) struct Found {
    pub(crate) change: Change,
    /// For the versions before and after, why each is only a backup, if it is.
    pub(crate) backups: [Option<Unkept>; 2],
    pub(crate) is_in_ignored_folder: bool,
}

/// What changed between two scans. Each list is sorted by path.
#[derive(Debug, Clone, Default)]
pub struct Changes {
    /// The changes for diffs, patches and replays. What is ignored or large appears as unkept, and
    /// an ignored folder stands for all that is in it.
    pub listed: Vec<Change>,
    /// What undo needs in place of the unkept changes in `listed`: one change for each path, with the
    /// versions that the store has.
    pub backups: Vec<Change>,
}

impl Changes {
    /// `written` holds the paths that file tools wrote, relative to the project if they are in it.
    /// They are added where the scan does not look, or does not list each file.
    pub(crate) fn of(
        found: Vec<Found>,
        written: impl IntoIterator<Item = PathBuf>,
        tree: &Folder,
    ) -> Self {
        let mut listed = BTreeMap::new();
        let mut backups = BTreeMap::new();
        let mut touched = Vec::new();
        for Found { change, backups: [before, after], is_in_ignored_folder } in found {
            let shown = Change {
                path: change.path.clone(),
                before: before.map(Version::Unkept).or(change.before),
                after: after.map(Version::Unkept).or(change.after),
            };
            if shown.unkept().is_some() {
                backups.insert(change.path.clone(), change);
            }
            match is_in_ignored_folder {
                true => touched.extend(tree.outermost_unlisted(&shown.path.0).map(|it| it.0)),
                false => _ = listed.insert(shown.path.clone(), shown),
            }
        }

        let add = |list: &mut BTreeMap<_, _>, path: &Path, why| {
            let path = FilePath(path.to_owned());
            let version = Some(Version::Unkept(why));
            list.entry(path.clone()).or_insert(Change { path, before: version, after: version });
        };
        touched.iter().for_each(|folder| add(&mut listed, folder, Unkept::Ignored));
        for path in written {
            let (shown, actual) = match path.is_absolute() {
                true => (Some(Unkept::Outside), Some(Version::Unkept(Unkept::Outside))),
                false => (tree.outermost_unlisted(&path).map(|it| it.1), tree.find(&path)),
            };
            if let Some(why) = shown {
                add(&mut listed, &path, why);
            }
            if let Some(Version::Unkept(why)) = actual {
                add(&mut backups, &path, why);
            }
        }
        Self { listed: listed.into_values().collect(), backups: backups.into_values().collect() }
    }

    pub fn is_empty(&self) -> bool {
        self.listed.is_empty() && self.backups.is_empty()
    }

    /// Returns one change for each path, as undo needs it.
    pub fn for_undo(&self) -> impl Iterator<Item = &Change> {
        self.listed.iter().filter(|it| it.unkept().is_none()).chain(&self.backups)
    }
}
