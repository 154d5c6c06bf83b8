//! What can go wrong with a package. Each message names the file, the cause and the fix.

use std::fmt::Display;

use crate::{Digest, PackageName};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{file}: {cause}\n{fix}")]
    Invalid { file: String, cause: String, fix: String },

    #[error(
        "{file} has the sha256 {actual}, but {listed_in} lists {expected}\n\
         The archive is damaged or was changed. Get a fresh copy of the registry, or tell its owner."
    )]
    WrongDigest { file: String, listed_in: String, expected: Digest, actual: Digest },

    /// No set of versions meets every range.
    #[error("{0}")]
    Conflict(String),

    #[error("`{0}` is not installed\n`harness list` shows what is.")]
    NotInstalled(PackageName),

    /// `fs_err` has already put the path in the message.
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl Error {
    pub fn invalid(file: impl Display, cause: impl Display, fix: impl Display) -> Self {
        Self::Invalid { file: file.to_string(), cause: cause.to_string(), fix: fix.to_string() }
    }

    /// Says what the file belongs to, where its path does not.
    #[must_use]
    pub fn about(self, owner: impl Display) -> Self {
        match self {
            Self::Invalid { file, cause, fix } => {
                Self::Invalid { file: format!("{owner}: {file}"), cause, fix }
            }
            other => other,
        }
    }
}
