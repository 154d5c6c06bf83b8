//! Why a file operation was refused or failed, in words for the model.

use std::io;

#[derive(Debug, thiserror::Error)]
pub(crate) enum FileError {
    #[error(
        "The `files` capability was not granted to this package. If it declares it, the user can install it again."
    )]
    NotGranted,
    #[error(
        "This call may read files but not change them: the tool, its grant or this run is read-only."
    )]
    ReadOnlyCall,
    #[error(
        "{0} is outside the granted folders. Use a path inside the project; the user can grant another folder with --dir."
    )]
    Outside(String),
    #[error(
        "{0} goes through a symbolic link that leads outside the granted folders. The user can grant that folder with --dir."
    )]
    LinkOutside(String),
    #[error(
        "{0} is hidden, since it may hold secrets, and cannot be read or changed. Ask the user if you need something from it."
    )]
    Hidden(String),
    #[error(
        "{0} goes through a symbolic link to a hidden file, which may hold secrets and cannot be read or changed."
    )]
    LinkHidden(String),
    #[error("{0} is part of the harness's own state, which no tool may reach.")]
    Private(String),
    #[error(
        "{0} is protected: nothing in .git can be changed, nor harness.toml or harness.lock. Leave that to the user."
    )]
    Protected(String),
    #[error("{0} is in a folder that was granted read-only.")]
    ReadOnlyFolder(String),
    #[error("{0} is marked read-only on disk. Ask the user to make it writable.")]
    ReadOnlyFile(String),

    #[error("{path} does not exist.{}", suggestion(.near))]
    NotFound { path: String, near: Option<String> },
    #[error("{path} is {actual}, not {expected}.")]
    WrongKind { path: String, actual: &'static str, expected: &'static str },
    #[error("{0} already exists.")]
    Exists(String),
    #[error("{path} differs from the existing {twin} only in Unicode form. Use that name.")]
    Twin { path: String, twin: String },
    #[error(
        "{0} does not have the expected hash: it has changed since it was read. Read it again, then redo the change."
    )]
    Stale(String),

    #[error("{0}")]
    Invalid(String),
    #[error("{path}: {source}")]
    Io { path: String, source: io::Error },
}

impl FileError {
    /// The codes of `files.error`.
    pub(crate) fn code(&self) -> &'static str {
        match self {
            Self::NotGranted
            | Self::ReadOnlyCall
            | Self::Outside(_)
            | Self::LinkOutside(_)
            | Self::Hidden(_)
            | Self::LinkHidden(_)
            | Self::Private(_)
            | Self::Protected(_)
            | Self::ReadOnlyFolder(_)
            | Self::ReadOnlyFile(_) => "denied",
            Self::NotFound { .. } => "not-found",
            Self::WrongKind { .. } => "wrong-kind",
            Self::Exists(_) | Self::Twin { .. } => "exists",
            Self::Stale(_) => "stale",
            Self::Invalid(_) => "invalid",
            Self::Io { .. } => "io",
        }
    }
}

fn suggestion(near: &Option<String>) -> String {
    near.as_ref()
        .map(|near| format!(" Did you mean {near}? It differs only in case or Unicode form."))
        .unwrap_or_default()
}
