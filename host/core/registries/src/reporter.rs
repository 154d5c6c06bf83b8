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
    /// A download started or made progress. Several can be under way at once.
    Downloading {
        /// Its URL.
        file: &'a str,
        /// The bytes received so far.
        received: u64,
        /// The file's size in bytes, if the server gave it.
        total: Option<u64>,
    },
    /// Every download has ended, successfully or not.
    Downloaded,
}

/// Passes reports on to the caller.
#[derive(Clone)]
pub struct Reporter(Arc<dyn Fn(Report<'_>) + Send + Sync>);

impl Reporter {
    pub fn new(on_report: impl Fn(Report<'_>) + Send + Sync + 'static) -> Self {
        Self(Arc::new(on_report))
    }

    pub(crate) fn report(&self, report: Report<'_>) {
        (self.0)(report);
    }

    pub fn note(&self, message: impl fmt::Display) {
        self.report(Report::Note(&message.to_string()));
    }

    pub fn warn(&self, message: impl fmt::Display) {
        self.report(Report::Warning(&message.to_string()));
    }
}

impl fmt::Debug for Reporter {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Reporter").finish_non_exhaustive()
    }
}
