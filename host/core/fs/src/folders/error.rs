//! Why a file operation was refused or failed.

use std::io;

#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error("The `files` capability was not granted to this package")]
    NotGranted,
    #[error(
        "This call may read files but not change them: the tool, its grant or this run is read-only"
    )]
    ReadOnlyCall,
    #[error("{0} is outside the granted folders")]
    Outside(String),
    #[error("{0} is outside the granted folders, and is not among the files that commands see")]
    NotInJail(String),
    #[error("{0} goes through a symbolic link that leads outside the granted folders")]
    LinkOutside(String),
    #[error(
        "{path} {} outside the granted paths",
        if *is_by_symlink { "goes through a symbolic link that leads" } else { "is" }
    )]
    OutsidePaths { path: String, is_by_symlink: bool, explanation: String },
    #[error("{0} is hidden, since it may hold secrets, and cannot be read or changed")]
    Hidden(String),
    #[error(
        "{0} goes through a symbolic link to a hidden file, which may hold secrets and cannot be read or changed"
    )]
    LinkHidden(String),
    #[error(
        "{0} is hidden, as are all dot files and dot folders in the user's home folder, and cannot be read, changed or made"
    )]
    Dotfile(String),
    #[error("{0} is part of the harness's own state, which no tool may reach")]
    Private(String),
    #[error("{0} is protected: nothing in .git can be changed, nor harness.toml or harness.lock")]
    Protected(String),
    #[error("{0} is in a folder that was granted read-only")]
    ReadOnlyFolder(String),
    /// The user did not allow the change. The text says why.
    #[error("Nothing was changed: {0}")]
    NotAllowed(String),
    #[error("{0} is marked read-only on disk")]
    ReadOnlyFile(String),

    #[error("{path} does not exist")]
    NotFound { path: String, near: Option<String> },
    #[error("{path} is {actual}, not {expected}")]
    WrongKind { path: String, actual: &'static str, expected: &'static str },
    #[error("{0} already exists")]
    Exists(String),
    #[error("{path} differs from the existing {twin} only in Unicode form")]
    Twin { path: String, twin: String },
    #[error("{0} does not have the expected hash: it has changed since it was read")]
    Stale(String),

    #[error("{0}")]
    Invalid(String),
    #[error("{path}: {source}")]
    Io { path: String, source: io::Error },
}

impl FileError {
    /// Returns the cause as a sentence, followed by what the model can do about it.
    pub fn for_model(&self) -> String {
        let hint = match self {
            Self::NotGranted => "If it declares it, the user can install it again.",
            Self::Outside(_) | Self::NotInJail(_) => {
                "Use a path inside the project; the user can grant another folder with --dir."
            }
            Self::LinkOutside(_) => "The user can grant that folder with --dir.",
            Self::OutsidePaths { explanation, .. } => explanation,
            Self::Hidden(_) => "Ask the user if you need something from it.",
            Self::Dotfile(_) => "The user can grant a dot folder with --dir.",
            Self::Protected(_) => "Leave that to the user.",
            Self::ReadOnlyFile(_) => "Ask the user to make it writable.",
            Self::Twin { .. } => "Use that name.",
            Self::Stale(_) => "Read it again, then redo the change.",
            Self::NotFound { near: Some(near), .. } => {
                &format!("Did you mean {near}? It differs only in case or Unicode form.")
            }
            Self::NotAllowed(_) | Self::Invalid(_) | Self::Io { .. } => return self.to_string(),
            _ => return format!("{self}."),
        };
        format!("{self}. {hint}")
    }

    /// Whether the path is beyond the tools' own reach, though commands may be able to read it.
    pub fn may_be_open_to_commands(&self) -> bool {
        matches!(
            self,
            Self::Outside(_)
                | Self::LinkOutside(_)
                | Self::Hidden(_)
                | Self::LinkHidden(_)
                | Self::Dotfile(_)
        )
    }

    /// Returns the `code` of the `files.error` that a guest gets.
    pub fn code(&self) -> &'static str {
        match self {
            Self::NotGranted
            | Self::ReadOnlyCall
            | Self::Outside(_)
            | Self::NotInJail(_)
            | Self::OutsidePaths { .. }
            | Self::NotAllowed(_)
            | Self::LinkOutside(_)
            | Self::Hidden(_)
            | Self::LinkHidden(_)
            | Self::Dotfile(_)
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
