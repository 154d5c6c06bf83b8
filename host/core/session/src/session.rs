//! An open session: its log, its packages' state, and the saved outputs that tools can read.

use std::collections::BTreeSet;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use std::{fmt, io};

use harness_base::{DeferredError, Error, lock};
use serde::Serialize;

use crate::log::{self, Log, LogLine, Reader};
use crate::state::State;
use crate::stored::OUTPUTS_FOLDER;
use crate::{Audit, PackageUsed, SessionError, SessionEvent, StoredSession, blobs};

pub(crate) const PROCESSES_FOLDER: &str = "processes";
const MAX_OUTPUT_NAME: usize = 80;

/// Gets each event in order, once it is logged, with the id of the sub-agent that it is from, if any.
/// It is called from any thread, and must not emit an event itself.
pub type Listener = Box<dyn Fn(Option<&str>, SessionEvent) + Send + Sync>;

/// What a session's log says about how it was left.
#[derive(Debug, Default)]
pub struct LastRun {
    /// The packages that the session had when it was last opened.
    pub packages: Vec<PackageUsed>,
    /// Whether the log ended in half a line, which is now removed.
    pub was_torn: bool,
    /// The folders of saved outputs of the sessions that this one was forked from.
    pub inherited_outputs: BTreeSet<PathBuf>,
}

/// An open session. Only one process at a time can have a session open.
pub struct Session {
    stored: StoredSession,
    project: String,
    log: Mutex<Log>,
    audit: Arc<Audit>,
    state: Mutex<State>,
    /// A failure to store something, which did not stop the call that met it.
    storage_failure: DeferredError,
    /// The same, for the others that write to the session's folder.
    other_writers: Mutex<Vec<Arc<DeferredError>>>,
    listener: Listener,
}

/// A guard that blocks other events while one is delivered, so that all arrive in the log's order.
#[derive(Debug)]
pub struct EventOrderGuard<'a> {
    _log: MutexGuard<'a, Log>,
}

impl Session {
    /// Makes a new session beneath `root`.
    pub fn create(root: &Path, project: &Path, listener: Listener) -> Result<Self, SessionError> {
        let id = new_id();
        let folder = root.join(&id);
        make_folders(&folder)?;
        let audit = Audit::create(&folder)?;
        let log = Log::create(&folder)?;
        let stored = StoredSession { id, folder, updated: jiff::Timestamp::now() };
        Ok(Self::new(stored, project, log, audit, listener))
    }

    /// Opens a stored session to continue it. Fails if it is open elsewhere, or belongs to another
    /// project.
    pub fn resume(
        stored: StoredSession,
        project: &Path,
        listener: Listener,
    ) -> Result<(Self, LastRun), SessionError> {
        let log = Log::lock(&stored.folder, &stored.id)?;
        // Git and some backup tools drop empty folders.
        make_folders(&stored.folder)?;
        let mut reader = Reader::open(&stored.folder)?;
        let mut last_run = LastRun::default();
        let audit = Audit::resume(&stored.folder)?;
        let session = Self::new(stored, project, log, audit, listener);
        while let Some(LogLine { event, .. }) =
            reader.next_of(&["session_opened", "state_changed"])?
        {
            match event {
                SessionEvent::SessionOpened { folder, .. } if folder != session.project => {
                    return Err(SessionError::OtherFolder { id: session.stored.id, folder });
                }
                SessionEvent::SessionOpened { packages, session: opened, .. } => {
                    last_run.packages = packages;
                    last_run.inherited_outputs.extend(session.stored.outputs_of_other(&opened));
                }
                SessionEvent::StateChanged { package, key, value } => {
                    lock(&session.state).set(package, key, value)
                }
                _ => {}
            }
        }
        last_run.was_torn = lock(&session.log).resume_after(&reader)?;
        Ok((session, last_run))
    }

    fn new(
        stored: StoredSession,
        project: &Path,
        log: Log,
        audit: Audit,
        listener: Listener,
    ) -> Self {
        let project = project.display().to_string();
        Self {
            stored,
            project,
            log: log.into(),
            audit: audit.into(),
            state: Mutex::default(),
            storage_failure: DeferredError::default(),
            other_writers: Mutex::default(),
            listener,
        }
    }

    /// Emits the event that comes first after `create` or `resume`.
    pub fn log_opened(
        &self,
        packages: Vec<PackageUsed>,
        read_only: bool,
    ) -> Result<(), SessionError> {
        self.emit(
            None,
            SessionEvent::SessionOpened {
                format: log::FORMAT,
                session: self.id().to_owned(),
                harness: env!("CARGO_PKG_VERSION").to_owned(),
                folder: self.project.clone(),
                packages,
                read_only,
            },
        )
    }

    pub fn id(&self) -> &str {
        &self.stored.id
    }

    /// The real path of the project's folder.
    pub fn project(&self) -> &str {
        &self.project
    }

    pub fn stored(&self) -> &StoredSession {
        &self.stored
    }

    pub fn audit(&self) -> &Arc<Audit> {
        &self.audit
    }

    /// Logs an event and passes it to the listener. If logging fails, the listener does not get it.
    pub fn emit(&self, sub_agent: Option<&str>, event: SessionEvent) -> Result<(), SessionError> {
        let _order = self.append(sub_agent, Some(&event))?;
        (self.listener)(sub_agent, event);
        Ok(())
    }

    /// Logs an event of any type, or nothing if `event` is `None`. No other event is logged until
    /// the returned guard is dropped, so the caller can deliver its own event in order.
    pub fn append(
        &self,
        sub_agent: Option<&str>,
        event: Option<&impl Serialize>,
    ) -> Result<EventOrderGuard<'_>, SessionError> {
        let mut log = lock(&self.log);
        event.map(|event| log.append(sub_agent, event)).transpose()?;
        Ok(EventOrderGuard { _log: log })
    }

    /// Tells the listener how far a call has come. This is not logged.
    pub fn report_progress(&self, sub_agent: Option<&str>, id: String, mut message: String) {
        harness_secrets::known().mask_text(&mut message);
        let _order = lock(&self.log);
        (self.listener)(sub_agent, SessionEvent::CallProgress { id, message });
    }

    /// Gives the listener the end of what a call's command has printed so far. This is not logged.
    pub fn report_output(&self, sub_agent: Option<&str>, id: String, tail: String) {
        let _order = lock(&self.log);
        (self.listener)(sub_agent, SessionEvent::CallOutput { id, tail });
    }

    /// Tells the user something, even if that cannot be logged.
    pub fn notify(&self, message: impl Into<String>) {
        let mut message = message.into();
        harness_secrets::known().mask_text(&mut message);
        let notice = SessionEvent::Notice { message };
        if self.emit(None, notice.clone()).is_err() {
            (self.listener)(None, notice);
        }
    }

    /// Returns the folder of saved outputs. It is the only part of the session that tools may read.
    pub fn outputs(&self) -> PathBuf {
        self.stored.outputs()
    }

    /// Returns the folders of saved outputs that the conversation may name.
    pub fn readable_outputs(&self, last_run: &LastRun) -> Vec<PathBuf> {
        last_run.inherited_outputs.iter().cloned().chain([self.outputs()]).collect()
    }

    /// Whether a real path is in the folder of saved outputs.
    pub fn is_output(&self, real: &Path) -> bool {
        let is_named_so =
            |folder: &&Path| folder.ends_with(Path::new(self.id()).join(OUTPUTS_FOLDER));
        let named_so = real.ancestors().find(is_named_so);
        named_so.is_some_and(|folder| self.outputs().canonicalize().is_ok_and(|it| it == folder))
    }

    /// Returns the folder for the records and output of the session's processes. It may not exist.
    pub fn processes(&self) -> PathBuf {
        self.stored.folder.join(PROCESSES_FOLDER)
    }

    /// Saves `data` in the outputs folder. The file's name starts with the content's hash, so
    /// saving the same output again writes nothing.
    pub fn save_output(&self, name: &str, data: &[u8]) -> io::Result<PathBuf> {
        let safe = |letter: char| {
            if letter.is_ascii_alphanumeric() || "._-".contains(letter) { letter } else { '_' }
        };
        let name: String = name.chars().map(safe).collect();
        let name = &name[name.len().saturating_sub(MAX_OUTPUT_NAME)..];
        let hash = blobs::hash(data);
        let path = self.outputs().join(format!("{}-{name}", &hash[..16]));
        // If the log already has this content as a blob, a hard link avoids a second copy.
        let _ = std::fs::hard_link(self.stored.folder.join(log::BLOBS_FOLDER).join(&hash), &path);
        blobs::write_once(&path, data).inspect_err(|error| self.storage_failure.note(error))?;
        Ok(path)
    }

    /// Has [`Self::check_storage`] also report the failures of another writer to the session's folder.
    pub fn watch_writer(&self, failure: Arc<DeferredError>) {
        lock(&self.other_writers).push(failure);
    }

    /// Turns a failure to log into a message for a tool, and remembers it for the user.
    pub(crate) fn describe_for_tool(&self, error: SessionError) -> String {
        if let SessionError::Io(cause) = &error {
            self.storage_failure.note(cause);
        }
        Error::from(error).to_string()
    }

    /// Fails if something could not be stored since the last check. A call tells only the model of
    /// that, but it is the user who must make room.
    pub fn check_storage(&self) -> Result<(), SessionError> {
        let others = lock(&self.other_writers);
        let all = others.iter().map(|it| &**it).chain([&self.storage_failure, &self.audit.failure]);
        // Each is taken, so that none is left to fail a turn after the user has made room.
        let first = all.map(DeferredError::take).fold(None, Option::or);
        first.map_or(Ok(()), |error| Err(error.into()))
    }

    pub fn state(&self, package: &str, key: &str) -> Option<String> {
        lock(&self.state).get(package, key)
    }

    pub fn state_keys(&self, package: &str) -> Vec<String> {
        lock(&self.state).keys(package)
    }

    /// Sets a key of a package's state, or deletes it if `value` is `None`. The error is a message
    /// for the model.
    pub fn set_state(
        &self,
        package: &str,
        key: String,
        value: Option<String>,
    ) -> Result<(), String> {
        let mut state = lock(&self.state);
        state.check_quota(package, &key, value.as_deref())?;
        let event = SessionEvent::StateChanged {
            package: package.to_owned(),
            key: key.clone(),
            value: value.clone(),
        };
        self.emit(None, event).map_err(|error| self.describe_for_tool(error))?;
        state.set(package.to_owned(), key, value);
        Ok(())
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Session").field("id", &self.id()).finish_non_exhaustive()
    }
}

pub(crate) fn new_id() -> String {
    format!("{}-{:08x}", jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S"), fastrand::u32(..))
}

/// Creates the session's folders for this user alone, since a session holds all that the model
/// read.
pub(crate) fn make_folders(session: &Path) -> io::Result<()> {
    let made =
        std::fs::DirBuilder::new().recursive(true).mode(0o700).create(session.join(OUTPUTS_FOLDER));
    made.map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", session.display())))
}
