//! Finds a project's killed turns without reading every session.
//!
//! What such a turn changed last is known only from the files' times, so it must be logged before
//! another turn changes them. While a turn is tracked, a symlink in the store leads to its heartbeat
//! file.

use std::io;
use std::path::{Path, PathBuf};

use harness_fs::Digest;
use harness_session::StoredSession;
use harness_snapshots::Store;

#[derive(Debug)]
pub(super) struct UnfinishedTurns {
    folder: PathBuf,
    /// What the names of this project's symlinks start with. A session's id follows.
    prefix: String,
}

impl UnfinishedTurns {
    pub(super) fn of(store: &Store, project: &Path) -> Self {
        let prefix = format!("{:.16}-", Digest::of_path(project));
        Self { folder: store.folder().join("unfinished"), prefix }
    }

    /// Returns the ids of the sessions whose turn is running or was killed.
    pub(super) fn sessions(&self) -> Vec<String> {
        let mut ids = Vec::new();
        for entry in self.folder.read_dir().into_iter().flatten().flatten() {
            let name = entry.file_name();
            match name.to_str().and_then(|it| it.strip_prefix(&self.prefix)) {
                Some(id) if entry.path().exists() => ids.push(id.to_owned()),
                Some(id) => self.remove(id),
                None => {}
            }
        }
        ids
    }

    pub(super) fn add(&self, session: &StoredSession) -> io::Result<()> {
        fs_err::create_dir_all(&self.folder)?;
        match std::os::unix::fs::symlink(session.heartbeat_path(), self.link(&session.id)) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
            added => added,
        }
    }

    pub(super) fn remove(&self, session: &str) {
        let _ = std::fs::remove_file(self.link(session));
    }

    fn link(&self, session: &str) -> PathBuf {
        self.folder.join(format!("{}{session}", self.prefix))
    }
}
