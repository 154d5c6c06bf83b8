//! The parts of a project that a package is limited to.

use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

/// Each path may need a mount of its own.
const MAX_PATHS: usize = 100;
const MAX_PATH_BYTES: usize = 1024;
const WHOLE_PROJECT: &str = ".";

/// Files and folders, named relative to the project. A folder includes all that is beneath it.
///
/// The list is sorted, and no entry lies within another. An empty list includes nothing.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Vec<String>", into = "Vec<String>")]
pub struct Paths(Vec<String>);

impl Paths {
    /// Returns the paths. One ends in a slash if it was written so.
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    /// Whether there is no path, so that nothing is included.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether `relative`, which has no `.` or `..`, is one of the paths or lies beneath one.
    pub fn includes(&self, relative: &Path) -> bool {
        self.iter().any(|path| relative.starts_with(as_relative(path)))
    }

    /// Whether these paths include all of `other`.
    pub fn covers(&self, other: &Self) -> bool {
        other.iter().all(|path| self.includes(as_relative(path)))
    }

    /// Returns what both lists include.
    #[must_use]
    pub fn intersection(&self, other: &Self) -> Self {
        let ours = self.iter().filter(|path| other.includes(as_relative(path)));
        let theirs = other.iter().filter(|path| self.includes(as_relative(path)));
        Self::reduced(ours.chain(theirs).map(str::to_owned).collect())
    }

    /// Returns what either list includes.
    #[must_use]
    pub fn union(&self, other: &Self) -> Self {
        Self::reduced([&self.0[..], &other.0].concat())
    }

    /// Returns the paths that `other` does not include.
    #[must_use]
    pub fn without(&self, other: &Self) -> Self {
        let left = self.iter().filter(|path| !other.includes(as_relative(path)));
        Self(left.map(str::to_owned).collect())
    }

    /// Returns the part of these paths that lies in the subfolder `folder`, named relative to that.
    #[must_use]
    pub fn seen_from(&self, folder: &Path) -> Self {
        if self.includes(folder) {
            return Self(vec![WHOLE_PROJECT.to_owned()]);
        }
        let inside = |path: &str| {
            let rest = Path::new(path).strip_prefix(folder).ok()?.to_str()?;
            Some(format!("{rest}{}", if path.ends_with('/') { "/" } else { "" }))
        };
        Self(self.iter().filter_map(inside).collect())
    }

    fn reduced(mut paths: Vec<String>) -> Self {
        // A folder sorts right before what is in it.
        paths.sort_by(|a, b| as_relative(a).cmp(as_relative(b)));
        paths.dedup_by(|inner, outer| as_relative(inner).starts_with(as_relative(outer)));
        Self(paths)
    }
}

/// Returns an entry as a path that others can start with. The whole project is the empty path.
pub(crate) fn as_relative(path: &str) -> &Path {
    Path::new(if path == WHOLE_PROJECT { "" } else { path.trim_end_matches('/') })
}

/// Checks a path as a person wrote it, and drops any `./` and doubled slash.
fn normalize(text: &str) -> Result<String, String> {
    let names: Vec<_> = text.split('/').filter(|name| !["", "."].contains(name)).collect();
    let fault = if text.trim().is_empty() {
        "is empty. Name a file or a folder, such as docs/"
    } else if text.len() > MAX_PATH_BYTES {
        return Err(format!("a path has at most {MAX_PATH_BYTES} bytes"));
    } else if text.contains(is_unprintable) {
        "has a control character or an invisible one. Remove it"
    } else if text.contains('\\') {
        "has a backslash. Write / between folders"
    } else if text.starts_with('/') || names.first() == Some(&"~") {
        "is absolute. Write it relative to the project, such as docs/"
    } else if names.contains(&"..") {
        "has `..`. Name a file or a folder inside the project, such as docs/"
    } else if text.contains(['*', '?']) {
        "is a glob. Name a file or a folder: docs/ includes all that is beneath it"
    } else if names.is_empty() {
        return Ok(WHOLE_PROJECT.to_owned());
    } else {
        return Ok(names.join("/") + if text.ends_with('/') { "/" } else { "" });
    };
    Err(format!("the path {text:?} {fault}"))
}

/// Whether a character could make a path look like another in the question for consent.
fn is_unprintable(letter: char) -> bool {
    letter.is_control()
        || matches!(letter, '\u{61C}' | '\u{200B}' | '\u{200E}' | '\u{200F}' | '\u{FEFF}')
        || matches!(letter, '\u{2028}'..='\u{202E}' | '\u{2060}'..='\u{2069}')
}

impl TryFrom<Vec<String>> for Paths {
    type Error = String;

    fn try_from(written: Vec<String>) -> Result<Self, String> {
        if written.len() > MAX_PATHS {
            return Err(format!("there are over {MAX_PATHS} paths. Name the folders above them"));
        }
        Ok(Self::reduced(written.iter().map(|it| normalize(it)).collect::<Result<_, _>>()?))
    }
}

impl From<Paths> for Vec<String> {
    fn from(paths: Paths) -> Self {
        paths.0
    }
}

/// Lists the paths as part of a sentence. One that could be taken for more words is in quotes.
impl fmt::Display for Paths {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = |path: &str| match path {
            WHOLE_PROJECT => "the project".to_owned(),
            _ if path.contains([',', '"']) || path.contains(char::is_whitespace) => {
                format!("\"{}\"", path.replace('"', "\\\""))
            }
            _ => path.to_owned(),
        };
        match self.iter().map(shown).collect::<Vec<_>>().as_slice() {
            [] => formatter.write_str("no path"),
            [only] => formatter.write_str(only),
            [others @ .., last] => write!(formatter, "{} and {last}", others.join(", ")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paths(text: &str) -> Paths {
        text.split_whitespace().map(str::to_owned).collect::<Vec<_>>().try_into().unwrap()
    }

    #[test]
    fn spellings_are_normalized_and_inner_paths_are_dropped() {
        assert_eq!(paths("./b//c/ a/x a.md a a-b").0, ["a", "a-b", "a.md", "b/c/"]);
        assert_eq!(paths("docs ./").0, ["."]);
    }

    #[test]
    fn a_path_covers_whole_names_only() {
        assert!(paths("docs/").covers(&paths("docs docs/a")));
        assert!(!paths("docs").covers(&paths("docs-private")));
        assert!(paths(".").covers(&paths("a")) && !paths("a").covers(&paths(".")));
        assert_eq!(paths("a/ b/c d").intersection(&paths("a/x b e")), paths("a/x b/c"));
        assert!(paths("a").intersection(&paths("b")).is_empty());
    }

    #[test]
    fn a_subfolder_sees_only_its_part() {
        assert_eq!(paths("app/src/ apple docs").seen_from("app".as_ref()), paths("src/"));
        assert_eq!(paths("app").seen_from("app/web".as_ref()), paths("."));
        assert_eq!(paths("a/ b").seen_from("".as_ref()), paths("a/ b"));
    }
}
