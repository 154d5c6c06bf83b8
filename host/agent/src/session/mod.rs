//! A stored conversation: its log, its packages' state, and the outputs that tools can read.

mod blobs;
mod log;
mod state;

use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{fmt, io};

use self::log::Log;
use self::state::State;
use crate::{Conversation, Event, PackageUsed};

const OUTPUTS_FOLDER: &str = "outputs";
const MAX_OUTPUT_NAME: usize = 80;

/// Gets every event, in order, once it is logged. It is called from any thread, and must not emit.
pub type Listener = Box<dyn Fn(&Event) + Send + Sync>;

#[derive(Debug, thiserror::Error)]
pub enum SessionError {
    #[error("there is no session {id:?} in {}\nGive the id that its run printed.", root.display())]
    Unknown { id: String, root: PathBuf },
    #[error("the session {0} is open in another process\nWait for that to end.")]
    Busy(String),
    #[error("the session {id} belongs to {folder}\nPass that as --folder.")]
    OtherFolder { id: String, folder: String },
    #[error("{}, line {line}: {cause}\nUpgrade harness if a newer one wrote this session; else start a new one.", path.display())]
    Unreadable { path: PathBuf, line: usize, cause: String },
    /// `fs_err` has already put the path in the message.
    #[error("the session cannot be stored: {0}\nCheck that the disk has room and can be written.")]
    Io(#[from] io::Error),
}

pub struct Session {
    id: String,
    folder: PathBuf,
    project: String,
    log: Mutex<Log>,
    state: Mutex<State>,
    listener: Listener,
}

impl Session {
    /// Makes a new session beneath `root`.
    pub fn create(root: &Path, project: &Path, listener: Listener) -> Result<Self, SessionError> {
        let id = format!(
            "{}-{:08x}",
            jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S"),
            fastrand::u32(..)
        );
        let folder = root.join(&id);
        // Only for this user: a session holds whatever the model read.
        let made = std::fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(folder.join(OUTPUTS_FOLDER));
        made.map_err(|error| {
            io::Error::new(error.kind(), format!("{}: {error}", folder.display()))
        })?;
        let log = Log::create(&folder)?;
        Ok(Self {
            id,
            folder,
            project: project.display().to_string(),
            log: log.into(),
            state: Mutex::default(),
            listener,
        })
    }

    /// Opens a stored session to go on with it, and rebuilds its conversation from its log.
    pub fn resume(
        root: &Path,
        id: &str,
        project: &Path,
        listener: Listener,
    ) -> Result<(Self, Conversation), SessionError> {
        let (id, folder, project) = (id.to_owned(), root.join(id), project.display().to_string());
        if !id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
            || !Log::exists(&folder)
        {
            return Err(SessionError::Unknown { id, root: root.to_owned() });
        }
        let (mut conversation, mut state) = (Conversation::default(), State::default());
        let log = Log::reopen(&folder, &id, |event| {
            match event {
                Event::SessionOpened { folder, .. } if folder != project => {
                    return Err(SessionError::OtherFolder { id: id.clone(), folder });
                }
                Event::StateChanged { package, key, value } => state.set(package, key, value),
                event => conversation.apply(event),
            }
            Ok(())
        })?;
        Ok((
            Self { id, folder, project, log: log.into(), state: state.into(), listener },
            conversation,
        ))
    }

    /// Emits the event that comes first after `create` or `resume`.
    pub fn announce(&self, packages: Vec<PackageUsed>) -> Result<(), SessionError> {
        self.emit(&Event::SessionOpened {
            format: log::FORMAT,
            session: self.id.clone(),
            harness: env!("CARGO_PKG_VERSION").to_owned(),
            folder: self.project.clone(),
            packages,
        })
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    /// Logs an event and passes it on. If it cannot be logged, it has not happened.
    pub fn emit(&self, event: &Event) -> Result<(), SessionError> {
        let mut log = lock(&self.log);
        if !event.is_fleeting() {
            log.append(event)?;
        }
        (self.listener)(event);
        Ok(())
    }

    /// Like [`Self::emit`], for an event that the conversation does not depend on: it is passed on
    /// even if it cannot be logged.
    pub fn tell(&self, event: &Event) {
        if self.emit(event).is_err() {
            (self.listener)(event);
        }
    }

    pub fn notify(&self, message: impl Into<String>) {
        self.tell(&Event::Notice { message: message.into() });
    }

    /// Where saved outputs are. Tools may read this folder, and nothing else of the session.
    pub fn outputs(&self) -> PathBuf {
        self.folder.join(OUTPUTS_FOLDER)
    }

    /// Where the record and the output of its processes are kept. It need not exist.
    pub fn processes(&self) -> PathBuf {
        self.folder.join("processes")
    }

    /// Saves bytes under a name that starts with their hash, and so only once.
    pub fn save_output(&self, name: &str, data: &[u8]) -> io::Result<PathBuf> {
        let safe = |letter: char| {
            if letter.is_ascii_alphanumeric() || "._-".contains(letter) { letter } else { '_' }
        };
        let name: String = name.chars().map(safe).collect();
        let name = &name[name.len().saturating_sub(MAX_OUTPUT_NAME)..];
        let path = self.outputs().join(format!("{}-{name}", &blobs::hash(data)[..16]));
        blobs::write_once(&path, data)?;
        Ok(path)
    }

    pub fn state(&self, package: &str, key: &str) -> Option<String> {
        lock(&self.state).get(package, key)
    }

    pub fn state_keys(&self, package: &str) -> Vec<String> {
        lock(&self.state).keys(package)
    }

    /// Fails with a message for the model.
    pub fn set_state(
        &self,
        package: &str,
        key: String,
        value: Option<String>,
    ) -> Result<(), String> {
        let mut state = lock(&self.state);
        state.check_room(package, &key, value.as_deref())?;
        let event = Event::StateChanged {
            package: package.to_owned(),
            key: key.clone(),
            value: value.clone(),
        };
        self.emit(&event).map_err(|error| error.to_string())?;
        state.set(package.to_owned(), key, value);
        Ok(())
    }
}

/// A listener that panicked has left the log and the state whole.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl fmt::Debug for Session {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Session").field("id", &self.id).finish_non_exhaustive()
    }
}
