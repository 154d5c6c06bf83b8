//! Carries an I/O error from code that must go on to code that can report it.

use std::io;
use std::sync::Mutex;

use crate::lock;

/// Holds the first error since it was last taken.
#[derive(Debug, Default)]
pub struct DeferredError(Mutex<Option<io::Error>>);

impl DeferredError {
    /// Keeps a copy of `error`, unless an earlier one is still waiting.
    pub fn note(&self, error: &io::Error) {
        lock(&self.0).get_or_insert_with(|| io::Error::new(error.kind(), error.to_string()));
    }

    /// Removes and returns the waiting error.
    pub fn take(&self) -> Option<io::Error> {
        lock(&self.0).take()
    }
}
