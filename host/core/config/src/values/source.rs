//! A setting's value, with where it came from.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use harness_base::Error;

/// A value together with the place that set it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Sourced<T> {
    pub value: T,
    pub origin: Origin,
}

/// The place where a value was set.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Origin {
    pub level: Level,
    /// The name of the flag, the environment variable or the key.
    pub name: String,
    pub file: Option<Arc<Path>>,
}

/// The sources of settings, with the highest precedence first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Flag,
    Environment,
    DotEnv,
    Project,
    User,
    Default,
}

impl<T> Sourced<T> {
    pub fn new(value: T, level: Level, name: &str, file: Option<&Arc<Path>>) -> Self {
        Self { value, origin: Origin { level, name: name.to_owned(), file: file.cloned() } }
    }

    /// Returns another value with the same origin.
    pub fn with<U>(&self, value: U) -> Sourced<U> {
        Sourced { value, origin: self.origin.clone() }
    }

    /// Creates a usage error that names the place where this value was set.
    pub fn usage_error(&self, problem: impl fmt::Display) -> Error {
        Error::usage(format_args!("{} {problem}", self.origin))
    }
}

impl Sourced<String> {
    /// Returns the value as a path. A relative path in a settings file is relative to that file.
    pub fn to_path(&self) -> PathBuf {
        let base = self.origin.file.as_deref().and_then(Path::parent);
        base.map_or_else(|| self.value.as_str().into(), |base| base.join(&self.value))
    }
}

impl Origin {
    /// Whether it is a variable that another program may own, such as `API_BASE`.
    pub fn may_be_foreign(&self) -> bool {
        matches!(self.level, Level::Environment | Level::DotEnv)
            && !self.name.starts_with(super::variables::PREFIX)
    }

    /// Returns the origin of `entry` within the table that has this origin.
    pub fn within(&self, entry: &str) -> Self {
        let name = match self.level {
            Level::Flag | Level::Environment | Level::DotEnv => self.name.clone(),
            _ => dotted(&self.name, entry),
        };
        Self { name, ..self.clone() }
    }
}

/// Returns the dotted TOML key of an entry in a table.
pub(crate) fn dotted(table: &str, entry: &str) -> String {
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
