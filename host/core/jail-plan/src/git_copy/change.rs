//! A change to one key of a git config, and the user's advance permission for one.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

/// The values of each key, as git lists them: the section and the name are in lowercase.
pub(super) type Entries = BTreeMap<String, Vec<String>>;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct GitConfigChange {
    /// The real config file.
    pub file: PathBuf,
    pub(super) key: String,
    /// The key's new values. There are none if it is removed.
    pub(super) values: Vec<String>,
}

impl GitConfigChange {
    /// Returns the changes that turn `old` into `new`.
    pub(super) fn between(file: &Path, old: &Entries, new: &Entries) -> Vec<Self> {
        let keys: BTreeSet<_> = old.keys().chain(new.keys()).collect();
        let changed = keys.into_iter().filter(|key| old.get(*key) != new.get(*key));
        let change = |key: &String| Self {
            file: file.to_owned(),
            key: key.clone(),
            values: new.get(key).cloned().unwrap_or_default(),
        };
        changed.map(change).collect()
    }

    pub(super) fn apply_to(&self, entries: &mut Entries) {
        if self.values.is_empty() {
            entries.remove(&self.key);
        } else {
            entries.insert(self.key.clone(), self.values.clone());
        }
    }

    /// Returns each `KEY=VALUE` that must be granted for this change. A removal needs `KEY=`. Returns
    /// `None` if such text would be ambiguous or unprintable, so that only a one-off answer will do.
    pub fn as_grants(&self) -> Option<Vec<String>> {
        let grants: Vec<_> = self.granted_values().map(|it| format!("{}={it}", self.key)).collect();
        let is_printable = !grants.iter().any(|grant| grant.contains(char::is_control));
        (is_printable && !self.key.contains('=')).then_some(grants)
    }

    pub fn is_granted(&self, grants: &[GitConfigGrant]) -> bool {
        self.granted_values().all(|value| {
            let mut of_key = grants.iter().filter(|grant| grant.key == self.key);
            of_key.any(|grant| grant.value.as_ref().is_none_or(|granted| granted == value))
        })
    }

    /// Whether the key names more files that decide what git runs, which a jail must then guard.
    pub(super) fn names_code_paths(&self) -> bool {
        let (section, _, _) = split_key(&self.key);
        self.key == "core.hookspath" || matches!(section, "include" | "includeif" | "extensions")
    }

    fn granted_values(&self) -> impl Iterator<Item = &str> {
        self.values.iter().map(String::as_str).chain(self.values.is_empty().then_some(""))
    }
}

/// Escapes what a command chose, so that no line break can push a part out of sight.
impl fmt::Display for GitConfigChange {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let key = self.key.escape_debug();
        match self.values.as_slice() {
            [] => write!(formatter, "{key} (removed)"),
            [value] => write!(formatter, "{key} = {value:?}"),
            values => write!(formatter, "{key} = {values:?}"),
        }
    }
}

/// A `KEY[=VALUE]` that may reach the real config. With no value, any value may.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct GitConfigGrant {
    key: String,
    value: Option<String>,
}

impl FromStr for GitConfigGrant {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (key, value) = text.split_once('=').map_or((text, None), |(key, it)| (key, Some(it)));
        let (section, subsection, name) = split_key(key);
        let is_word = |word: &str| {
            !word.is_empty() && word.chars().all(|it| it.is_ascii_alphanumeric() || it == '-')
        };
        if key.contains('*') {
            return Err("a key cannot be a pattern");
        } else if !is_word(section) || !is_word(name) || key.contains(char::is_control) {
            return Err("that is not a key of git's");
        }
        let (section, name) = (section.to_ascii_lowercase(), name.to_ascii_lowercase());
        let parts: Vec<_> =
            [Some(&*section), subsection, Some(&*name)].into_iter().flatten().collect();
        Ok(Self { key: parts.join("."), value: value.map(str::to_owned) })
    }
}

/// Splits a key into its section, subsection and name. Only the subsection may have dots.
pub(super) fn split_key(key: &str) -> (&str, Option<&str>, &str) {
    let (section, rest) = key.split_once('.').unwrap_or((key, ""));
    rest.rsplit_once('.')
        .map_or((section, None, rest), |(inner, name)| (section, Some(inner), name))
}
