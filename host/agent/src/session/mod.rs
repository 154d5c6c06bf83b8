//! A stored conversation: its log, its packages' state, and the outputs that tools can read.

mod blobs;
mod log;
mod recorder;
mod state;
mod stored;

use std::collections::BTreeMap;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{fmt, io};

use harness_models::Usage;

pub use self::blobs::write_whole;
pub use self::log::Record;
use self::log::{Log, Reader};
pub use self::recorder::Recorder;
use self::state::State;
pub use self::stored::Stored;
use crate::crew::Roster;
use crate::{Aside, Conversation, Event, NetChanges, PackageUsed, Version, lock};

const OUTPUTS_FOLDER: &str = "outputs";
const MAX_OUTPUT_NAME: usize = 80;

/// Gets every event, in order, once it is logged. It is called from any thread, and must not emit.
pub type Listener = Box<dyn Fn(&Event) + Send + Sync>;

#[derive(Debug, thiserror::Error)]
pub enum SessionError {
    #[error("there is no session {id:?} in {}\n`harness sessions list` shows those there are.", root.display())]
    Unknown { id: String, root: PathBuf },
    #[error("{id:?} fits {count} sessions\nGive more of the id.")]
    Ambiguous { id: String, count: usize },
    #[error("the session {0} is open in another process\nWait for that to end.")]
    Busy(String),
    #[error("the session {id} belongs to {folder}\nPass that as --folder.")]
    OtherFolder { id: String, folder: String },
    #[error("{}, line {line}: {cause}\nUpgrade harness if a newer one wrote this session. Or else mend that line, or remove the session with `harness sessions prune ID`.", path.display())]
    Unreadable { path: PathBuf, line: usize, cause: String },
    /// `fs_err` has already put the path in the message.
    #[error(
        "the session cannot be stored: {0}\nWhat was finished is kept. Make room on the disk, or make it writable, and go on with --continue."
    )]
    Io(#[from] io::Error),
}

pub struct Session {
    stored: Stored,
    project: String,
    log: Mutex<Log>,
    state: Mutex<State>,
    tally: Mutex<Tally>,
    listener: Listener,
}

/// What a log holds for going on.
#[derive(Debug, Default)]
pub struct Past {
    pub(crate) main: Conversation,
    pub(crate) sub_agents: Roster,
    /// Those that it last had.
    pub packages: Vec<PackageUsed>,
    /// Whether the log ended in half a line.
    pub was_torn: bool,
}

/// Of all the session's agents.
#[derive(Debug, Default)]
struct Tally {
    /// By model.
    usage: BTreeMap<String, Usage>,
    changes: NetChanges,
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
        make_folders(&folder)?;
        let log = Log::create(&folder)?;
        Ok(Self::new(
            Stored { id, folder, updated: jiff::Timestamp::now() },
            project,
            log,
            listener,
        ))
    }

    /// Opens a stored session to go on with it, and rebuilds its conversations from its log.
    pub fn resume(
        stored: Stored,
        project: &Path,
        listener: Listener,
    ) -> Result<(Self, Past), SessionError> {
        let log = Log::lock(&stored.folder, &stored.id)?;
        // Git and some backups keep no empty folder.
        make_folders(&stored.folder)?;
        let (mut reader, mut past) = (Reader::open(&stored.folder)?, Past::default());
        let session = Self::new(stored, project, log, listener);
        while let Some(Record { agent, time, event }) = reader.next_of(&[])? {
            lock(&session.tally).add(&event);
            match (event, agent) {
                (Event::SessionOpened { folder, .. }, _) if folder != session.project => {
                    return Err(SessionError::OtherFolder { id: session.stored.id, folder });
                }
                (Event::SessionOpened { packages, .. }, _) => past.packages = packages,
                (Event::StateChanged { package, key, value }, _) => {
                    lock(&session.state).set(package, key, value)
                }
                (event, Some(id)) => past.sub_agents.apply(id, event, time),
                (event, None) => {
                    past.sub_agents.overhear(&event);
                    past.main.apply(event, time);
                }
            }
        }
        past.was_torn = lock(&session.log).go_on_from(&reader)?;
        Ok((session, past))
    }

    fn new(stored: Stored, project: &Path, log: Log, listener: Listener) -> Self {
        let (project, state, tally) =
            (project.display().to_string(), Mutex::default(), Mutex::default());
        Self { stored, project, log: log.into(), state, tally, listener }
    }

    /// Emits the event that comes first after `create` or `resume`.
    pub fn announce(
        &self,
        packages: Vec<PackageUsed>,
        read_only: bool,
    ) -> Result<(), SessionError> {
        self.emit(&Event::SessionOpened {
            format: log::FORMAT,
            session: self.id().to_owned(),
            harness: env!("CARGO_PKG_VERSION").to_owned(),
            folder: self.project.clone(),
            packages,
            read_only,
        })
    }

    pub fn id(&self) -> &str {
        &self.stored.id
    }

    pub fn stored(&self) -> &Stored {
        &self.stored
    }

    /// [`Recorder::emit`] for the main agent.
    pub fn emit(&self, event: &Event) -> Result<(), SessionError> {
        self.emit_as(None, event)
    }

    /// [`Recorder::tell`] for the main agent.
    pub fn tell(&self, event: &Event) {
        self.tell_as(None, event);
    }

    fn emit_as(&self, sub_agent: Option<&str>, event: &Event) -> Result<(), SessionError> {
        let mut log = lock(&self.log);
        if !event.is_fleeting() {
            log.append(sub_agent, event)?;
        }
        lock(&self.tally).add(event);
        self.pass_on(sub_agent, event);
        Ok(())
    }

    fn tell_as(&self, sub_agent: Option<&str>, event: &Event) {
        if self.emit_as(sub_agent, event).is_err() {
            self.pass_on(sub_agent, event);
        }
    }

    fn pass_on(&self, sub_agent: Option<&str>, event: &Event) {
        match sub_agent {
            Some(id) => (self.listener)(&Event::SubAgent {
                id: id.to_owned(),
                event: Box::new(event.clone()),
            }),
            None => (self.listener)(event),
        }
    }

    /// By model.
    pub fn usage(&self) -> BTreeMap<String, Usage> {
        lock(&self.tally).usage.clone()
    }

    /// A line for each file that is not as it was before the session.
    pub(crate) fn changed_files(&self) -> Vec<String> {
        let line = |change: &crate::Change| match (change.before, change.after) {
            (Some(Version::Unkept(_)), _) | (Some(_), Some(_)) => change.path.to_string(),
            (None, _) => format!("{} (new)", change.path),
            (_, None) => format!("{} (removed)", change.path),
        };
        lock(&self.tally).changes.iter().filter(|it| !it.is_of_folder()).map(line).collect()
    }

    pub fn notify(&self, message: impl Into<String>) {
        self.tell(&Event::Notice { message: message.into() });
    }

    /// Where saved outputs are. Tools may read this folder, and nothing else of the session.
    pub fn outputs(&self) -> PathBuf {
        self.stored.outputs()
    }

    /// Where the record and the output of its processes are kept. It need not exist.
    pub fn processes(&self) -> PathBuf {
        self.stored.folder.join("processes")
    }

    /// Saves bytes under a name that starts with their hash, and so only once.
    pub fn save_output(&self, name: &str, data: &[u8]) -> io::Result<PathBuf> {
        let safe = |letter: char| {
            if letter.is_ascii_alphanumeric() || "._-".contains(letter) { letter } else { '_' }
        };
        let name: String = name.chars().map(safe).collect();
        let name = &name[name.len().saturating_sub(MAX_OUTPUT_NAME)..];
        let hash = blobs::hash(data);
        let path = self.outputs().join(format!("{}-{name}", &hash[..16]));
        // What the log has as a blob takes no room again.
        let _ = std::fs::hard_link(self.stored.folder.join(log::BLOBS_FOLDER).join(&hash), &path);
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

impl Tally {
    fn add(&mut self, event: &Event) {
        match event {
            Event::Reply(reply) | Event::Aside(Aside { reply, .. }) => {
                *self.usage.entry(reply.model.clone()).or_default() += reply.usage;
            }
            Event::FilesChanged { changes, .. }
            | Event::Undone { changes, .. }
            | Event::Redone { changes, .. } => self.changes.add(changes.iter().cloned()),
            _ => {}
        }
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Session").field("id", &self.id()).finish_non_exhaustive()
    }
}

/// Only for this user: a session holds whatever the model read.
fn make_folders(session: &Path) -> io::Result<()> {
    let made =
        std::fs::DirBuilder::new().recursive(true).mode(0o700).create(session.join(OUTPUTS_FOLDER));
    made.map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", session.display())))
}
