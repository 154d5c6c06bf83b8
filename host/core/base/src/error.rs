//! A failure that the user must see. A failure that the model can act on is a tool's result instead.

use std::fmt::{self, Display};
use std::sync::Arc;

/// The result of anything in `harness` that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, and how to fix it. It displays as the message, with the hint on the lines below.
#[derive(Debug, Clone)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    hint: Option<String>,
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

/// Whether the user must fix the command or its settings, or the operation itself failed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The request or the settings are wrong.
    Usage,
    /// The request was valid, but could not be carried out.
    Failed,
}

impl Error {
    /// Creates an error of kind [`ErrorKind::Usage`].
    pub fn usage(message: impl Display) -> Self {
        Self::failed(message).with_kind(ErrorKind::Usage)
    }

    /// Creates an error of kind [`ErrorKind::Failed`].
    pub fn failed(message: impl Display) -> Self {
        Self { kind: ErrorKind::Failed, message: message.to_string(), hint: None, source: None }
    }

    /// Wraps an error of another type, and takes over its message. The kind is [`ErrorKind::Failed`].
    pub fn from_source(source: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self::failed(&source).with_source(source)
    }

    /// Changes the kind, for a caller that knows better who must act.
    #[must_use]
    pub fn with_kind(self, kind: ErrorKind) -> Self {
        Self { kind, ..self }
    }

    /// Says how to fix the problem. A second hint goes on a line after the first.
    #[must_use]
    pub fn with_hint(self, hint: impl Display) -> Self {
        let hint = match self.hint {
            Some(first) => format!("{first}\n{hint}"),
            None => hint.to_string(),
        };
        Self { hint: Some(hint), ..self }
    }

    /// Keeps the underlying error for programs to inspect. It is not displayed, so the message should
    /// quote as much of it as people need.
    #[must_use]
    pub fn with_source(self, source: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self { source: Some(Arc::new(source)), ..self }
    }

    /// Puts `context` and a colon in front of the message.
    #[must_use]
    pub fn context(self, context: impl Display) -> Self {
        Self { message: format!("{context}: {}", self.message), ..self }
    }

    /// Whether the user must fix the request, or the operation failed.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// What went wrong, without the hint.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// How to fix it, if that is known.
    pub fn hint(&self) -> Option<&str> {
        self.hint.as_deref()
    }
}

impl Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)?;
        self.hint.iter().try_for_each(|hint| write!(formatter, "\n{hint}"))
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.source.as_deref()?)
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::from_source(error)
    }
}

#[cfg(test)]
mod tests {
    use std::error::Error as _;
    use std::io;

    use super::*;

    #[test]
    fn the_parts_stay_apart_and_display_as_one_text() {
        let error = Error::from(io::Error::new(io::ErrorKind::StorageFull, "no space"))
            .with_hint("Make room.")
            .context("the log cannot be written")
            .with_hint("Then try again.");
        assert_eq!(error.message(), "the log cannot be written: no space");
        assert_eq!(error.hint(), Some("Make room.\nThen try again."));
        assert_eq!(error.to_string(), format!("{}\nMake room.\nThen try again.", error.message()));
        let source = error.source().unwrap().downcast_ref::<io::Error>().unwrap();
        assert_eq!(source.kind(), io::ErrorKind::StorageFull);
    }
}
