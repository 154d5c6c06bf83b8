//! The folders that are granted while a session runs.

use std::sync::OnceLock;

use super::Folder;

/// A list that only grows. So it can grow while other threads borrow its folders, with no lock.
#[derive(Debug, Default)]
pub(super) struct AddedFolders(OnceLock<Box<(Folder, AddedFolders)>>);

impl AddedFolders {
    pub(super) fn push(&self, folder: Folder) {
        let mut unplaced = Some(folder);
        let mut rest = self;
        while let Some(folder) = unplaced.take() {
            unplaced = rest.0.set(Box::new((folder, Self::default()))).err().map(|link| link.0);
            rest = rest.0.get().map_or(rest, |link| &link.1);
        }
    }

    /// Returns the folders, oldest first.
    pub(super) fn iter(&self) -> impl Iterator<Item = &Folder> {
        std::iter::successors(self.0.get(), |link| link.1.0.get()).map(|link| &link.0)
    }
}
