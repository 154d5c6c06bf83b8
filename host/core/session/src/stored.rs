//! Finds, reads and removes sessions on disk, without opening them.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use harness_fs::AtomicFile;
use jiff::Timestamp;
use serde::de::DeserializeOwned;

use crate::log::{LOG_FILE, Log, LogLine, Reader};
use crate::session::make_folders;
use crate::{Fact, SessionError, SessionEvent, audit};

pub(crate) const OUTPUTS_FOLDER: &str = "outputs";
pub(crate) const NAME_FILE: &str = "name";
pub(crate) const PULSE_FILE: &str = "pulse";
pub(crate) const REMOVED_PREFIX: &str = ".removed-";
/// Marks the folder of a removed session, of which only the outputs are left.
const KEPT_FOR_FORKS_FILE: &str = "kept-for-forks";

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

    /// Finds a session by its id, its name, or a unique prefix or suffix of its id.
    pub fn find(root: &Path, id: &str) -> Result<Self, SessionError> {
        if let Some(exact) = Self::at(root, id) {
            return Ok(exact);
        }
        let mut matching = Self::all(root)?;
        if let Some(at) = matching.iter().position(|it| it.name().as_deref() == Some(id)) {
            return Ok(matching.swap_remove(at));
        }
        matching.retain(|it| !id.is_empty() && (it.id.starts_with(id) || it.id.ends_with(id)));
        match matching.len() {
            0 => Err(SessionError::Unknown { id: id.to_owned(), root: root.to_owned() }),
            1 => Ok(matching.remove(0)),
            count => Err(SessionError::Ambiguous { id: id.to_owned(), count }),
        }
    }

    fn at(root: &Path, id: &str) -> Option<Self> {
        let folder = is_id(id).then(|| root.join(id))?;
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

    /// Returns the outputs folder of the session `id`, if that is another and its folder exists.
    pub fn outputs_of_other(&self, id: &str) -> Option<PathBuf> {
        let folder = (id != self.id && is_id(id)).then(|| self.folder.with_file_name(id))?;
        Some(folder.join(OUTPUTS_FOLDER)).filter(|outputs| outputs.is_dir())
    }

    /// Returns the name that the user gave the session.
    pub fn name(&self) -> Option<String> {
        let name = std::fs::read_to_string(self.folder.join(NAME_FILE)).ok()?;
        Some(name.trim().to_owned()).filter(|name| !name.is_empty())
    }

    /// Stores the session's name, or removes it if `name` is empty. The name is no part of the log,
    /// so this works while the session is open elsewhere.
    pub fn set_name(&self, name: &str) -> io::Result<()> {
        AtomicFile::new(&self.folder.join(NAME_FILE)).private().write(name.as_bytes())
    }

    /// Returns the path of the heartbeat file, which is touched for as long as a turn may be
    /// changing the project.
    pub fn heartbeat_path(&self) -> PathBuf {
        self.folder.join(PULSE_FILE)
    }

    /// Finishes any removals that were interrupted. Also removes the outputs that were kept for forks,
    /// unless their session is still among `ancestors`.
    pub fn finish_removals(root: &Path, ancestors: &BTreeSet<String>) {
        for entry in root.read_dir().into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            if name.starts_with(REMOVED_PREFIX)
                || !ancestors.contains(&name) && entry.path().join(KEPT_FOR_FORKS_FILE).exists()
            {
                let _ = fs_err::remove_dir_all(entry.path());
            }
        }
    }

    /// Deletes the session. Fails if it is open. The folder is renamed first, so the session
    /// disappears atomically even if the deletion is interrupted. If the session `has_forks`, its saved
    /// outputs stay, since their conversations name them.
    pub fn remove(&self, has_forks: bool) -> Result<(), SessionError> {
        let _lock = Log::lock(&self.folder, &self.id)?;
        let aside = self.folder.with_file_name(format!("{REMOVED_PREFIX}{}", self.id));
        fs_err::rename(&self.folder, &aside)?;
        if has_forks && aside.join(OUTPUTS_FOLDER).exists() {
            make_folders(&self.folder)?;
            fs_err::write(self.folder.join(KEPT_FOR_FORKS_FILE), "")?;
            fs_err::rename(aside.join(OUTPUTS_FOLDER), self.outputs())?;
        }
        Ok(fs_err::remove_dir_all(aside)?)
    }
}

fn is_id(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}
