//! Tells the caller what happens while packages are made or installed.

use std::fmt;
use std::sync::Arc;

/// What happens while packages are made or installed.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Report<'a> {
    /// Something that was done.
    Note(&'a str),
    /// Something that the user may not expect, and how to fix it.
    Warning(&'a str),
    /// A download started or made progress.
    Downloading {
        /// Its URL.
        file: &'a str,
        /// The bytes received so far.
        received: u64,
        /// The file's size in bytes, if the server gave it.
        total: Option<u64>,
    },
    /// The download has ended, successfully or not.
    Downloaded,
}

#[derive(Clone)]
pub(crate) struct Reporter(pub(crate) Arc<dyn Fn(Report<'_>) + Send + Sync>);

impl Reporter {
    pub(crate) fn note(&self, message: impl fmt::Display) {
        (self.0)(Report::Note(&message.to_string()));
    }

    pub(crate) fn warn(&self, message: impl fmt::Display) {
        (self.0)(Report::Warning(&message.to_string()));
    }
}

impl fmt::Debug for Reporter {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Reporter").finish_non_exhaustive()
    }
}
