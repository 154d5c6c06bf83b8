//! Where packages come from.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use url::Url;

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

/// The root of a registry.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Location {
    Folder(PathBuf),
    /// An HTTP or HTTPS URL, which ends in a slash.
    Url(Url),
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

impl Location {
    #[must_use]
    pub fn resolved_against(&self, base: &Path) -> Self {
        self.map_path(|path| resolved_against(path, base))
    }

    /// Returns the full path or URL of the file at `path` below the root, for use in messages.
    pub fn name_of(&self, path: &str) -> String {
        match self {
            Self::Folder(root) => root.join(path).display().to_string(),
            Self::Url(root) => format!("{root}{path}"),
        }
    }

    fn map_path(&self, change: impl FnOnce(&Path) -> PathBuf) -> Self {
        match self {
            Self::Folder(path) => Self::Folder(change(path)),
            Self::Url(url) => Self::Url(url.clone()),
        }
    }
}

fn resolved_against(path: &Path, base: &Path) -> PathBuf {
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

impl FromStr for Location {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.strip_suffix("/index.toml").unwrap_or(text);
        if !text.contains("://") {
            return plain_path(text).map(Self::Folder);
        }
        // The error does not quote the text, since it may hold a password.
        let mut url = Url::parse(text).map_err(|error| format!("it is not a URL: {error}"))?;
        if let ("file", Ok(path)) = (url.scheme(), url.to_file_path()) {
            return plain_path(&path.to_string_lossy()).map(Self::Folder);
        } else if !matches!(url.scheme(), "http" | "https") {
            return Err("a registry is a folder, or an http or https URL".to_owned());
        } else if !url.username().is_empty() || url.password().is_some() || url.query().is_some() {
            return Err(
                "a registry's URL goes into lock files, so it may have no user, password or query"
                    .to_owned(),
            );
        }
        url.set_fragment(None);
        url.set_path(&format!("{}/", url.path().trim_end_matches('/')));
        Ok(Self::Url(url))
    }
}

impl fmt::Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Folder(root) => root.display().fmt(formatter),
            Self::Url(root) => formatter.write_str(root.as_str().trim_end_matches('/')),
        }
    }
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
stored_as_string!(Location);
