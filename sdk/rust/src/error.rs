//! The error that a tool hands to the model.

use std::fmt::Display;

/// What a tool that can fail returns.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A message for the model: say what went wrong and what to do next.
///
/// `?` makes one from anything that can be displayed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Error(String);

impl Error {
    /// The text that the model gets.
    pub fn message(&self) -> &str {
        &self.0
    }
}

impl<E: Display> From<E> for Error {
    fn from(cause: E) -> Self {
        Self(cause.to_string())
    }
}

/// Returns early with a formatted [`Error`].
#[macro_export]
macro_rules! bail {
    ($($format:tt)+) => {
        return ::std::result::Result::Err($crate::Error::from(::std::format!($($format)+)))
    };
}
