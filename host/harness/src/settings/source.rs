//! A setting's value, with where it came from.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use crate::Error;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Sourced<T> {
    pub(crate) value: T,
    pub(crate) origin: Origin,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Origin {
    pub(crate) level: Level,
    /// The flag, the variable or the key.
    pub(crate) name: String,
    pub(crate) file: Option<Arc<Path>>,
}

/// An earlier one wins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Level {
    Flag,
    Environment,
    DotEnv,
    Project,
    User,
    Default,
}

impl<T> Sourced<T> {
    pub(crate) fn new(value: T, level: Level, name: &str, file: Option<&Arc<Path>>) -> Self {
        Self { value, origin: Origin { level, name: name.to_owned(), file: file.cloned() } }
    }

    /// Another value from the same place.
    pub(crate) fn with<U>(&self, value: U) -> Sourced<U> {
        Sourced { value, origin: self.origin.clone() }
    }

    /// An error that sends the user to the place where this was set.
    pub(crate) fn refuse(&self, problem: impl fmt::Display) -> Error {
        Error::usage(format_args!("{} {problem}", self.origin))
    }
}

impl Origin {
    /// Whether it is a variable that another program may own, such as `API_BASE`.
    pub(crate) fn may_be_foreign(&self) -> bool {
        matches!(self.level, Level::Environment | Level::DotEnv)
            && !self.name.starts_with(super::variables::PREFIX)
    }

    /// That of an entry in this table.
    pub(crate) fn within(&self, entry: &str) -> Self {
        let name = match self.level {
            Level::Flag | Level::Environment | Level::DotEnv => self.name.clone(),
            _ => dotted(&self.name, entry),
        };
        Self { name, ..self.clone() }
    }
}

/// An entry of a table, as TOML names it.
pub(super) fn dotted(table: &str, entry: &str) -> String {
    let is_bare = entry.chars().all(|it| it.is_ascii_alphanumeric() || "_-".contains(it));
    if is_bare { format!("{table}.{entry}") } else { format!("{table}.{entry:?}") }
}

impl fmt::Display for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { level, name, file } = self;
        match (level, file) {
            (Level::Default, _) => write!(formatter, "the default `{name}`"),
            (_, None) => formatter.write_str(name),
            (Level::DotEnv, Some(file)) => write!(formatter, "{name} in {}", file.display()),
            (_, Some(file)) => write!(formatter, "`{name}` in {}", file.display()),
        }
    }
}
