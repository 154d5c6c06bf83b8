//! Writes out the files that a session's undos and redos removed or overwrote.

use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use harness_base::{Error, Result};
use harness_loop::Event;
use harness_snapshots::{Change, FilePath, Project};

use super::rewind::replaces_content;
use super::{Affected, Sessions, snapshot_store, turns};

impl Sessions {
    /// Creates `folder`, with a subfolder for each undo or redo of the session that holds the files
    /// as they were before it, and others for what undo did not put back. Returns each file's path,
    /// with `recovered` or why it is not there. Fails if `folder` exists.
    pub fn recover(&self, id: &str, folder: &Path) -> Result<Vec<Affected>> {
        let stored = self.stored(id)?;
        let mut files = Vec::new();
        let mut git_undos = Vec::new();
        let records = harness_loop::records(&stored, &["undone", "redone", "git_rewound"])?;
        for (at, record) in records.enumerate() {
            let subfolder = |what, turn| PathBuf::from(format!("{}-{what}-of-turn-{turn}", at + 1));
            let (subfolder, changes) = match record?.event {
                Event::Undone { turn, changes } => (subfolder("before-undo", turn), changes),
                Event::Redone { turn, changes } => (subfolder("before-redo", turn), changes),
                Event::GitRewound { turn, states, .. } => {
                    git_undos.push((subfolder("git-before-undo", turn), turn, states));
                    continue;
                }
                _ => continue,
            };
            files.extend(changes.into_iter().filter(replaces_content).map(|it| Change {
                path: FilePath(subfolder.join(it.path.0)),
                before: None,
                after: it.before,
            }));
        }
        let store = snapshot_store(&self.settings);
        let turns = turns::of(&stored)?;
        let mut remains = Vec::new();
        for turn in &turns {
            let path = |what, change: &Change| {
                PathBuf::from(format!("{what}-turn-{}", turn.number)).join(&change.path.0)
            };
            for change in turn.changes.iter().filter(|it| replaces_content(it)) {
                if store.has_remains(change) {
                    remains.push((path("unverified-from", change), change.before));
                } else if turn.was_left_by_undo(&change.path) && !store.has_lost(change.before) {
                    let path = FilePath(path("not-restored-from-before", change));
                    files.push(Change { path, before: None, after: change.before });
                }
            }
        }
        if files.is_empty() && git_undos.is_empty() && remains.is_empty() {
            return Ok(Vec::new());
        }

        std::fs::DirBuilder::new().mode(0o700).create(folder).map_err(|error| {
            Error::from(error)
                .context(format_args!("the folder {} cannot be made", folder.display()))
                .with_hint("Name a new one with --output.")
        })?;
        let output = Project::at(folder, &store)?;
        let describe = |path: &Path, outcome: io::Result<()>| {
            let note =
                outcome.map_or_else(|error| error.to_string(), |()| Self::RECOVERED.to_owned());
            Affected::new(FilePath(folder.join(path)), note)
        };
        let write =
            |file: &Change| describe(&file.path.0, output.apply(std::slice::from_ref(file)));
        let mut written: Vec<_> = files.iter().map(write).collect();
        for (path, version) in remains {
            written.push(describe(&path, output.write_unverified(&path, version)));
        }
        for (subfolder, number, states) in git_undos {
            let steps =
                turns.iter().find(|it| it.number == number).map_or(&[][..], |it| &it.git_steps);
            match output.export_git(&subfolder, states, steps) {
                Ok(false) => {}
                outcome => written.push(describe(&subfolder, outcome.map(drop))),
            }
        }
        if written.is_empty() {
            fs_err::remove_dir(folder)?;
        }
        Ok(written)
    }

    /// The note on a file that [`Self::recover`] wrote.
    pub const RECOVERED: &str = "recovered";
}
