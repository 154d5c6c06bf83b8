//! Writes out the files that a session's undos and redos removed or overwrote.

use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use harness_base::{Error, Result};
use harness_loop::Event;
use harness_snapshots::{Change, FilePath, Project};

use super::rewind::replaces_content;
use super::{Affected, Sessions, snapshot_store};

impl Sessions {
    /// Creates `folder`, with a subfolder for each undo or redo of the session that holds the files
    /// as they were before it. Returns each file's path, with `recovered` or why it is not there.
    /// Fails if `folder` exists.
    pub fn recover(&self, id: &str, folder: &Path) -> Result<Vec<Affected>> {
        let mut files = Vec::new();
        let records = harness_loop::records(&self.stored(id)?, &["undone", "redone"])?;
        for (at, record) in records.enumerate() {
            let (kind, turn, changes) = match record?.event {
                Event::Undone { turn, changes } => ("undo", turn, changes),
                Event::Redone { turn, changes } => ("redo", turn, changes),
                _ => continue,
            };
            let subfolder = PathBuf::from(format!("{}-before-{kind}-of-turn-{turn}", at + 1));
            files.extend(changes.into_iter().filter(replaces_content).map(|it| Change {
                path: FilePath(subfolder.join(it.path.0)),
                before: None,
                after: it.before,
            }));
        }
        if files.is_empty() {
            return Ok(Vec::new());
        }

        std::fs::DirBuilder::new().mode(0o700).create(folder).map_err(|error| {
            Error::from(error)
                .context(format_args!("the folder {} cannot be made", folder.display()))
                .with_hint("Name a new one with --output.")
        })?;
        let store = snapshot_store(&self.settings);
        let output = Project::at(folder, &store)?;
        let write = |file: &Change| {
            let path = FilePath(folder.join(&file.path.0));
            match output.apply(std::slice::from_ref(file)) {
                Ok(()) => Affected::new(path, Self::RECOVERED),
                Err(error) => Affected::new(path, error),
            }
        };
        Ok(files.iter().map(write).collect())
    }

    /// The note on a file that [`Self::recover`] wrote.
    pub const RECOVERED: &str = "recovered";
}
