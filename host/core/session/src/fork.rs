//! Copies a part of a session into a new one.
//!
//! The copied lines are not rewritten, so a provider's cache and signatures stay valid. They name
//! saved outputs by their paths in the original's folder, and so a fork goes on reading those there.

use std::collections::BTreeSet;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::log::{BLOBS_FOLDER, LOG_FILE, LogLine, Reader};
use crate::session::{PROCESSES_FOLDER, make_folders, new_id};
use crate::stored::{NAME_FILE, PULSE_FILE, REMOVED_PREFIX};
use crate::{SessionError, SessionEvent, StoredSession};

impl StoredSession {
    /// Creates a session with the lines of this one's log that `keeps` accepts, followed by `last`.
    /// `keeps` is called for every line in order. It gets the lines of `types` parsed, and `None` for any
    /// other. This session is only read, and may be open elsewhere.
    pub fn fork<E: DeserializeOwned + Serialize>(
        &self,
        types: &[&str],
        mut keeps: impl FnMut(Option<LogLine<E>>) -> bool,
        last: E,
    ) -> Result<Self, SessionError> {
        let id = new_id();
        // If this is interrupted, the next prune removes the folder by its name.
        let unfinished = self.folder.with_file_name(format!("{REMOVED_PREFIX}{id}"));
        make_folders(&unfinished)?;

        let mut log = BufWriter::new(fs_err::File::create(unfinished.join(LOG_FILE))?);
        let mut reader = Reader::open(&self.folder)?;
        while reader.advance()? {
            if keeps(reader.current_of(types)?) {
                log.write_all(reader.text())?;
            }
        }
        let updated = jiff::Timestamp::now();
        let line = LogLine { event: last, agent: None, time: updated };
        serde_json::to_writer(&mut log, &line).map_err(io::Error::from)?;
        writeln!(log).and_then(|()| log.flush())?;

        // The rest is taken after the log, so that it has all that the log refers to.
        copy_files(&self.folder, &unfinished, |name| {
            (![LOG_FILE, NAME_FILE, PULSE_FILE].contains(&name)).then_some(How::Copy)
        })?;
        let copy_folder = |name, how: fn(&str) -> _| {
            copy_files(&self.folder.join(name), &unfinished.join(name), how)
        };
        copy_folder(BLOBS_FOLDER, |_| Some(How::Link))?;
        copy_folder(PROCESSES_FOLDER, |name| {
            Some(if name.ends_with(".out") { How::Link } else { How::Copy })
        })?;

        let folder = self.folder.with_file_name(&id);
        fs_err::rename(unfinished, &folder)?;
        Ok(Self { id, folder, updated })
    }

    /// Returns the ids of the sessions that this one was forked from, directly or not.
    pub fn ancestors(&self) -> Result<BTreeSet<String>, SessionError> {
        let mut ids = BTreeSet::new();
        for line in self.lines(&["session_opened"])? {
            if let SessionEvent::SessionOpened { session, .. } = line?.event {
                ids.insert(session);
            }
        }
        ids.remove(&self.id);
        Ok(ids)
    }

    /// Returns the other sessions that begin as this one does: its forks, its originals, and their forks.
    pub fn relatives(&self) -> Result<Vec<Self>, SessionError> {
        let first_id = |session: &Self| match session.lines(&[]).ok()?.next()?.ok()?.event {
            SessionEvent::SessionOpened { session, .. } => Some(session),
            _ => None,
        };
        let (Some(own), Some(root)) = (first_id(self), self.folder.parent()) else {
            return Ok(Vec::new());
        };
        let mut all = Self::all(root)?;
        all.retain(|it| it.id != self.id && first_id(it).as_ref() == Some(&own));
        Ok(all)
    }
}

enum How {
    /// The fork appends to the file, and so needs its own.
    Copy,
    /// The fork never writes the file.
    Link,
}

/// Copies the files that are right in `from`, if that folder exists.
fn copy_files(from: &Path, to: &Path, how: impl Fn(&str) -> Option<How>) -> io::Result<()> {
    if !from.exists() {
        return Ok(());
    }
    fs_err::create_dir_all(to)?;
    for entry in fs_err::read_dir(from)? {
        let entry = entry?;
        let name = entry.file_name();
        let target = to.join(&name);
        let copied = match how(&name.to_string_lossy()) {
            _ if !entry.file_type()?.is_file() => Ok(()),
            Some(How::Link) if std::fs::hard_link(entry.path(), &target).is_ok() => Ok(()),
            Some(_) => fs_err::copy(entry.path(), target).map(drop),
            None => Ok(()),
        };
        // An open session may have removed a temporary file or an old output meanwhile.
        copied.or_else(|error| match error.kind() {
            io::ErrorKind::NotFound => Ok(()),
            _ => Err(error),
        })?;
    }
    Ok(())
}
