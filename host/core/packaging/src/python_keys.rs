//! The values in a manifest that only a Python package has.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::document;

/// The `[python]` table of a manifest.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PythonTable {
    /// The pure-Python distributions that are vendored.
    pub dependencies: Vec<Requirement>,
    /// The files and folders that are packed besides the `.py` files.
    pub include: Vec<String>,
}

/// A distribution's name with optional extras, versions and markers, as in `humanize>=4`.
///
/// It cannot be a URL, a path or an option, since pip would run the build script of such a thing.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Requirement(String);

/// Returns whether `path` names a Python file.
pub fn is_script(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("py"))
}

/// Drops the `./` and the last `/` that people write around a path.
pub fn tidy(path: &str) -> &str {
    path.trim_start_matches("./").trim_end_matches('/')
}

impl Requirement {
    /// Returns `NAME==VERSION`, given a wheel's file.
    pub(crate) fn of_wheel(path: &Path) -> Option<Self> {
        let mut parts = path.file_name()?.to_str()?.strip_suffix(".whl")?.split('-');
        format!("{}=={}", parts.next()?, parts.next()?).parse().ok()
    }

    /// Returns the distribution's name, in the form that a wheel's file name has.
    pub(crate) fn name(&self) -> String {
        let is_in_name = |letter: &char| letter.is_ascii_alphanumeric() || "-_.".contains(*letter);
        self.0
            .chars()
            .take_while(is_in_name)
            .collect::<String>()
            .replace(['-', '.'], "_")
            .to_lowercase()
    }
}

impl FromStr for Requirement {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let is_allowed =
            |it: char| it.is_ascii_alphanumeric() || " -_.[],<>=!~*+();'\"".contains(it);
        if text.starts_with(|it: char| it.is_ascii_alphanumeric()) && text.chars().all(is_allowed) {
            return Ok(Self(text.to_owned()));
        }
        Err(format!("{text:?} is not a name with versions, such as \"humanize>=4\""))
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

document::stored_as_string!(Requirement);
