//! A setting's value, with where it came from.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::{Error, Result};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Sourced<T> {
    pub(crate) value: T,
    pub(crate) origin: Origin,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Origin {
    Flag(&'static str),
    Variable(&'static str),
    File { path: PathBuf, key: &'static str },
    Default,
}

impl<T> Sourced<T> {
    pub(super) fn flag(name: &'static str, value: Option<T>) -> Option<Self> {
        value.map(|value| Self { value, origin: Origin::Flag(name) })
    }

    pub(super) fn file(path: &Path, key: &'static str, value: Option<T>) -> Option<Self> {
        value.map(|value| Self { value, origin: Origin::File { path: path.to_owned(), key } })
    }

    pub(super) fn or_default(found: Option<Self>, value: T) -> Self {
        found.unwrap_or(Self { value, origin: Origin::Default })
    }

    /// An error that sends the user to the place where this was set.
    pub(crate) fn refuse(&self, problem: impl fmt::Display) -> Error {
        Error::usage(format_args!("{} {problem}", self.origin))
    }
}

impl<T: PartialOrd + fmt::Display> Sourced<T> {
    pub(super) fn at_least(self, least: T) -> Result<Self> {
        if self.value < least {
            Err(self.refuse(format_args!("is {}\nMake it {least} or more.", self.value)))
        } else {
            Ok(self)
        }
    }
}

impl Sourced<String> {
    /// An empty variable counts as unset.
    pub(super) fn variable(name: &'static str) -> Option<Self> {
        let value = std::env::var_os(name)?.to_string_lossy().trim().to_owned();
        (!value.is_empty()).then_some(Self { value, origin: Origin::Variable(name) })
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Flag(name) | Self::Variable(name) => formatter.write_str(name),
            Self::File { path, key } => write!(formatter, "`{key}` in {}", path.display()),
            Self::Default => formatter.write_str("the default"),
        }
    }
}
