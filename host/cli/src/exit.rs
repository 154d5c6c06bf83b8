//! The exit statuses of the command.

use std::process::ExitCode;

use harness_base::{Error, ErrorKind};

#[derive(Debug, Clone, Copy)]
pub enum Exit {
    Done = 0,
    Failed = 1,
    Usage = 2,
    #[cfg(feature = "agent")]
    Limit = 3,
    Cancelled = 130,
}

impl Exit {
    pub fn of_error(error: &Error) -> Self {
        if error.kind() == ErrorKind::Usage { Self::Usage } else { Self::Failed }
    }
}

#[cfg(feature = "agent")]
impl From<harness_loop::Status> for Exit {
    fn from(status: harness_loop::Status) -> Self {
        use harness_loop::Status;
        match status {
            Status::Done => Self::Done,
            Status::Failed => Self::Failed,
            Status::Limit => Self::Limit,
            Status::Cancelled => Self::Cancelled,
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}
