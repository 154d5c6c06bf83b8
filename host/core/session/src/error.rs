//! Why a session cannot be found, opened or written.

use std::io;
use std::path::PathBuf;

use harness_base::{Error, ErrorKind};

#[derive(Debug, thiserror::Error)]
pub enum SessionError {
    #[error("there is no session {id:?} in {}", root.display())]
    Unknown { id: String, root: PathBuf },
    #[error("{id:?} fits {count} sessions")]
    Ambiguous { id: String, count: usize },
    #[error("the session {0} is open in another process")]
    Busy(String),
    #[error("the session {id} belongs to {folder}")]
    OtherFolder { id: String, folder: String },
    #[error("{}, line {line}: {cause}", path.display())]
    Unreadable { path: PathBuf, line: usize, cause: String },
    /// `fs_err` has already put the path in the message.
    #[error("the session cannot be stored: {0}")]
    Io(#[from] io::Error),
}

impl From<SessionError> for Error {
    fn from(error: SessionError) -> Self {
        use ErrorKind::{Failed, Usage};
        let (kind, hint) = match error {
            SessionError::Unknown { .. } => {
                (Usage, "`harness sessions list` shows those there are.")
            }
            SessionError::Ambiguous { .. } => (Usage, "Give more of the id."),
            SessionError::OtherFolder { .. } => (Usage, "Pass that as --folder."),
            SessionError::Busy(_) => (Failed, "Wait for that to end."),
            SessionError::Unreadable { .. } => (
                Failed,
                "Upgrade harness if a newer one wrote this session. Or else mend that line, or remove the session with `harness sessions prune ID`.",
            ),
            SessionError::Io(_) => (
                Failed,
                "What was finished is kept. Make room on the disk, or make it writable, and go on with --continue.",
            ),
        };
        Self::from_source(error).with_kind(kind).with_hint(hint)
    }
}
