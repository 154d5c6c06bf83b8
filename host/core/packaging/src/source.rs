//! Where packages come from.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Location;
use crate::document::stored_as_string;

/// Where a package came from.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Source {
    FirstParty,
    Registry(Location),
    /// A package folder, an archive or a bare component.
    Path(PathBuf),
    /// A path like `Path`, which is read again whenever it changes.
    Link(PathBuf),
}

impl Source {
    /// Returns this source with any relative path resolved against `base`.
    #[must_use]
    pub fn resolved_against(&self, base: &Path) -> Self {
        self.map_path(|path| resolved_against(path, base))
    }

    /// Returns this source with any path beneath `base` made relative, so that it stays valid
    /// wherever `base` is checked out.
    #[must_use]
    pub fn relative(&self, base: &Path) -> Self {
        self.map_path(|path| relative(path, base))
    }

    fn map_path(&self, change: impl FnOnce(&Path) -> PathBuf) -> Self {
        match self {
            Self::FirstParty => Self::FirstParty,
            Self::Registry(location) => Self::Registry(location.map_path(change)),
            Self::Path(path) => Self::Path(change(path)),
            Self::Link(path) => Self::Link(change(path)),
        }
    }
}

pub(crate) fn resolved_against(path: &Path, base: &Path) -> PathBuf {
    base.join(path).components().collect()
}

fn relative(path: &Path, base: &Path) -> PathBuf {
    match path.strip_prefix(base) {
        Ok(inside) if inside.as_os_str().is_empty() => ".".into(),
        inside => inside.unwrap_or(path).to_owned(),
    }
}

/// Rejects a path that is empty or has control characters. Paths appear in prompts to the user,
/// where a newline could forge a line of the prompt.
pub(crate) fn plain_path(text: &str) -> Result<PathBuf, String> {
    if text.is_empty() || text.contains(char::is_control) {
        return Err(format!("{text:?} is not a path of plain text"));
    }
    Ok(text.into())
}

impl FromStr for Source {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once('+') {
            None if text == "first-party" => Ok(Self::FirstParty),
            Some(("registry", root)) => root.parse().map(Self::Registry),
            Some(("path", path)) => plain_path(path).map(Self::Path),
            Some(("link", path)) => plain_path(path).map(Self::Link),
            _ => Err(format!("{text:?} is not a source of packages")),
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::FirstParty => formatter.write_str("first-party"),
            Self::Registry(root) => write!(formatter, "registry+{root}"),
            Self::Path(path) => write!(formatter, "path+{}", path.display()),
            Self::Link(path) => write!(formatter, "link+{}", path.display()),
        }
    }
}

stored_as_string!(Source);
