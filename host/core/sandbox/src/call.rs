//! Describes one call: what the caller gives it, and how it can fail.
//!
//! These are plain types and traits. The modules in `capability` enforce them, and `run` uses them
//! to run the guest.

use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use harness_fs::{FileChange, FileError, Folders, GuardedPath, JailFiles, PathLimit, WriteRequest};
use harness_jail::{Command, Process, ProcessError, Processes};
use harness_net::{Gate, Permit};
use harness_packaging::{Capabilities, Limits};
use serde_json::{Map, Value};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use crate::bindings::{DeclaredTool, Part};
use crate::limits::Limit;
use crate::trace::{Attempt, Need, Trace};

/// The capabilities, limits and host services that one call may use.
#[derive(Clone)]
pub struct Call {
    /// The capabilities, already restricted by the user's grants and the tool's hints.
    pub capabilities: Capabilities,
    pub limits: Limits,
    pub folders: Option<Arc<Folders>>,
    /// The only paths that `files` and `mount` reach. It includes the limit of a tool that makes this call.
    pub paths: Option<PathLimit>,
    pub file_grants: Option<Arc<dyn FileGrants>>,
    /// Present whenever the package has `process`, even if this call may not start a process.
    pub commands: Option<Arc<dyn Commands>>,
    pub tools: Option<ToolRequests>,
    pub permit: Option<Arc<Permit>>,
    /// Judges each request that `permit` allows. Without it, none is sent.
    pub gate: Option<Arc<dyn Gate>>,
    pub data: Option<DataFolder>,
    pub context: Arc<dyn Context>,
    pub cancel: CancellationToken,
    /// Is filled in while the call runs, if it is given.
    pub trace: Option<Arc<Mutex<Trace>>>,
}

/// The reason that a call gave no result. Each variant displays as a message for the model, and
/// none affects later calls.
#[derive(Debug, thiserror::Error)]
pub enum CallError {
    /// The tool's own message.
    #[error("{0}")]
    Tool(String),
    #[error("The tool was stopped at its {0}. Ask for less, or do it another way.")]
    Limit(Limit),
    #[error("The tool crashed: {0}\nOther arguments or another tool may work.")]
    Crashed(String),
    #[error("The tool could not start: {0}")]
    Refused(String),
    #[error("The call was cancelled. If it changes anything, check whether it already had.")]
    Cancelled,
}

impl Call {
    pub(crate) fn without_capabilities() -> Self {
        Self {
            capabilities: Capabilities::default(),
            limits: Limits::default(),
            folders: None,
            paths: None,
            file_grants: None,
            commands: None,
            tools: None,
            permit: None,
            gate: None,
            data: None,
            context: Arc::new(NoSession),
            cancel: CancellationToken::new(),
            trace: None,
        }
    }

    /// Adds to the trace, if there is one. `describe` returns the action.
    pub(crate) fn trace(
        &self,
        needs: Need,
        describe: impl FnOnce() -> String,
        refusal: Option<&String>,
    ) {
        if let Some(trace) = &self.trace {
            harness_base::lock(trace).add(Attempt {
                needs,
                action: describe(),
                refusal: refusal.cloned(),
            });
        }
    }
}

impl fmt::Debug for Call {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Call")
            .field("capabilities", &self.capabilities)
            .finish_non_exhaustive()
    }
}

/// One package's view of the session. An error is a message for the model.
pub trait Context: Send + Sync {
    /// Returns the package's settings as a JSON object.
    fn settings(&self) -> String;
    fn state(&self, key: &str) -> Option<String>;
    fn state_keys(&self) -> Vec<String>;
    fn set_state(&self, key: String, value: Option<String>) -> Result<(), String>;
    /// Returns the saved file's absolute path.
    fn save_artifact(&self, name: &str, data: &[u8]) -> Result<String, String>;
    fn report_progress(&self, message: String);
    /// Reports that an HTTP request of this call got a successful response.
    fn report_fetch(&self, url: String);
    /// Reports a path that the call used as a file, a folder or a working folder, as the guest wrote it.
    fn report_path(&self, _path: &str) {}
    /// Reports what the call did with a file. The guest gets none of its content before this returns.
    fn report_file(&self, _file: &GuardedPath<'_>, _used: FileUse) {}
    /// Reports that a rule kept the call from a file or a host.
    fn report_refusal(&self, _reason: &str) {}
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FileUse {
    Read,
    /// The path is a folder, and the call listed or searched it.
    Searched,
    Wrote,
}

/// The context that is used while a package is being packed, when there is no session.
pub(crate) struct NoSession;

impl Context for NoSession {
    fn settings(&self) -> String {
        "{}".to_owned()
    }

    fn state(&self, _key: &str) -> Option<String> {
        None
    }

    fn state_keys(&self) -> Vec<String> {
        Vec::new()
    }

    fn set_state(&self, _key: String, _value: Option<String>) -> Result<(), String> {
        Err("There is no session to keep state in.".to_owned())
    }

    fn save_artifact(&self, _name: &str, _data: &[u8]) -> Result<String, String> {
        Err("There is no session to save in.".to_owned())
    }

    fn report_progress(&self, _message: String) {}

    fn report_fetch(&self, _url: String) {}
}

/// A command that may start, and a note for the model if it gets less than it asked for.
#[derive(Debug)]
pub struct Approved {
    pub command: Command,
    pub note: Option<String>,
}

/// How one call reaches files beyond what the granted folders allow.
#[async_trait::async_trait]
pub trait FileGrants: Send + Sync {
    /// Returns the files that commands can read, if this call may read them too. This blocks while
    /// a jail is built.
    fn jail_files(&self) -> Option<JailFiles>;
    /// Decides whether `changes` may be committed, which may mean showing them to the user.
    async fn approve_changes(&self, changes: &[FileChange]) -> Result<(), FileError>;
    /// Asks the user to allow a write outside the project. An error is a message for the model.
    async fn allow_write(&self, request: &WriteRequest) -> Result<(), String>;
}

/// One package's access to the session's subprocesses.
#[async_trait::async_trait]
pub trait Commands: Send + Sync {
    fn processes(&self) -> &Arc<Processes>;
    /// Returns the name under which its processes are started and found.
    fn owner(&self) -> &str;
    /// Decides whether a command may run, and which network it gets. That may mean asking the user.
    /// `permit` is that of a filtered command. The error is a message for the model.
    async fn approve(&self, command: Command, permit: Option<&Permit>) -> Result<Approved, String>;
    /// Decides whether a running process may be sent `input`. The error is a message for the model.
    async fn approve_input(&self, process: &Process, input: &[u8]) -> Result<(), String>;
    /// Starts a command, and serves its connections. This blocks while a jail is built. A filtered
    /// command reaches what `permit` allows.
    fn start(
        &self,
        command: Approved,
        permit: Option<Permit>,
        is_background: bool,
    ) -> Result<Arc<Process>, ProcessError>;
}

/// The channel for a guest's requests to use other tools. It closes once the guest has stopped.
pub type ToolRequests = mpsc::UnboundedSender<ToolRequest>;

/// A guest's request to list or call other tools. The guest waits for the reply.
#[derive(Debug)]
pub enum ToolRequest {
    List(oneshot::Sender<Vec<DeclaredTool>>),
    Call {
        name: String,
        arguments: Map<String, Value>,
        reply: oneshot::Sender<Result<Vec<Part>, String>>,
    },
}

/// A package's private folder, and the most that it may hold.
#[derive(Debug, Clone)]
pub struct DataFolder {
    pub path: PathBuf,
    pub quota_mib: u32,
}
