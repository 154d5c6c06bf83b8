//! Finds, reads and removes sessions on disk, without opening them.

use std::io;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::de::DeserializeOwned;

use crate::log::{LOG_FILE, Log, LogLine, Reader};
use crate::{Fact, SessionError, SessionEvent, audit};

pub(crate) const OUTPUTS_FOLDER: &str = "outputs";
const PULSE_FILE: &str = "pulse";
const REMOVED_PREFIX: &str = ".removed-";

/// A session's folder on disk.
#[derive(Debug, Clone)]
pub struct StoredSession {
    pub id: String,
    pub folder: PathBuf,
    /// When its log was last written.
    pub updated: Timestamp,
}

impl StoredSession {
    /// Lists the sessions under `root`, the most recently updated first.
    pub fn all(root: &Path) -> io::Result<Vec<Self>> {
        let entries = match fs_err::read_dir(root) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries?,
        };
        let mut all: Vec<_> = entries
            .flatten()
            .filter_map(|entry| Self::at(root, entry.file_name().to_str()?))
            .collect();
        all.sort_by(|a, b| (b.updated, &b.id).cmp(&(a.updated, &a.id)));
        Ok(all)
    }

    /// Finds a session by its id, or by a unique prefix or suffix of the id.
    pub fn find(root: &Path, id: &str) -> Result<Self, SessionError> {
        if let Some(exact) = Self::at(root, id) {
            return Ok(exact);
        }
        let mut matching = Self::all(root)?;
        matching.retain(|it| !id.is_empty() && (it.id.starts_with(id) || it.id.ends_with(id)));
        match matching.len() {
            0 => Err(SessionError::Unknown { id: id.to_owned(), root: root.to_owned() }),
            1 => Ok(matching.remove(0)),
            count => Err(SessionError::Ambiguous { id: id.to_owned(), count }),
        }
    }

    fn at(root: &Path, id: &str) -> Option<Self> {
        let is_plain = id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        let folder = is_plain.then(|| root.join(id))?;
        let updated = folder.join(LOG_FILE).metadata().ok()?.modified().ok()?.try_into().ok()?;
        Some(Self { id: id.to_owned(), folder, updated })
    }

    /// Reads the log's events of these types, or all events if `types` is empty. Takes no lock.
    pub fn lines<'a, E: DeserializeOwned>(
        &self,
        types: &'a [&'a str],
    ) -> Result<impl Iterator<Item = Result<LogLine<E>, SessionError>> + use<'a, E>, SessionError>
    {
        let mut reader = Reader::open(&self.folder)?;
        Ok(std::iter::from_fn(move || reader.next_of(types).transpose()))
    }

    /// Reads the audit. Takes no lock.
    pub fn facts(&self) -> io::Result<Vec<Fact>> {
        audit::read(&self.folder)
    }

    /// Returns the project's folder, or `None` if the log's first line cannot be read.
    pub fn project(&self) -> Option<PathBuf> {
        match self.lines(&[]).ok()?.next()?.ok()?.event {
            SessionEvent::SessionOpened { folder, .. } => Some(folder.into()),
            _ => None,
        }
    }

    pub fn outputs(&self) -> PathBuf {
        self.folder.join(OUTPUTS_FOLDER)
    }

    /// Returns the path of the heartbeat file, which is touched for as long as a turn may be
    /// changing the project.
    pub fn heartbeat_path(&self) -> PathBuf {
        self.folder.join(PULSE_FILE)
    }

    /// Finishes any removals that were interrupted.
    pub fn finish_removals(root: &Path) {
        for entry in root.read_dir().into_iter().flatten().flatten() {
            if entry.file_name().to_string_lossy().starts_with(REMOVED_PREFIX) {
                let _ = fs_err::remove_dir_all(entry.path());
            }
        }
    }

    /// Deletes the session. Fails if it is open. The folder is renamed first, so the session
    /// disappears atomically even if the deletion is interrupted.
    pub fn remove(&self) -> Result<(), SessionError> {
        let _lock = Log::lock(&self.folder, &self.id)?;
        let aside = self.folder.with_file_name(format!("{REMOVED_PREFIX}{}", self.id));
        fs_err::rename(&self.folder, &aside)?;
        Ok(fs_err::remove_dir_all(aside)?)
    }
}
