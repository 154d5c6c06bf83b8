//! Decides, one setting at a time, what commands get of a package manager's settings.

use super::credentials::{is_secret_name, normalise, referenced_variable, scrub};
use super::table::Manager;

/// Filters the settings of one file or variable, and keeps a record of them.
pub(super) struct Filter<'a> {
    manager: &'a Manager,
    /// The environment variables that the user has granted.
    pass_env: &'a [String],
    /// Every setting but the credentials, by normalised key, whether commands get it or not.
    pub(super) seen: Vec<(String, String)>,
    /// The keys that were left out although they hold no credential.
    pub(super) left_out: Vec<String>,
    /// The variables that left-out credentials refer to.
    pub(super) needed_variables: Vec<String>,
    /// Whether a credential was left out that only the file or variable itself holds.
    pub(super) has_credential: bool,
}

impl<'a> Filter<'a> {
    pub(super) fn new(manager: &'a Manager, pass_env: &'a [String]) -> Self {
        Self {
            manager,
            pass_env,
            seen: Vec::new(),
            left_out: Vec::new(),
            needed_variables: Vec::new(),
            has_credential: false,
        }
    }

    /// Returns the value that commands get, if the key is on the manager's allowlist.
    pub(super) fn allowlisted(&mut self, key: &str, value: &str) -> Option<String> {
        let name = normalise(key);
        let mut patterns = self.manager.allowed_keys.split_whitespace().map(normalise);
        let is_allowed = patterns.any(|pattern| match pattern.split_once('*') {
            Some((start, end)) => name.starts_with(start) && name.ends_with(end),
            None => name == pattern,
        });
        let kept = self.unless_secret(key, value)?;
        if is_allowed || is_secret_name(key) {
            return Some(kept);
        }
        self.leave_out(key);
        None
    }

    /// Returns the value that commands get, for a format whose keys cannot be listed.
    pub(super) fn unless_secret(&mut self, key: &str, value: &str) -> Option<String> {
        let is_switch = matches!(value.trim(), "true" | "false");
        if is_secret_name(key) && !is_switch {
            return self.is_granted_reference(value).then(|| value.to_owned());
        }
        let kept = scrub(value);
        self.has_credential |= kept != value;
        self.seen.push((normalise(key), kept.trim().trim_matches(['"', '\'']).to_owned()));
        Some(kept)
    }

    /// Whether a credential only refers to a variable that the user has granted. Any other is
    /// recorded as left out.
    pub(super) fn is_granted_reference(&mut self, credential: &str) -> bool {
        match referenced_variable(credential) {
            Some(name) if self.pass_env.iter().any(|granted| granted == name) => return true,
            Some(name) => self.needed_variables.push(name.to_owned()),
            None => self.has_credential = true,
        }
        false
    }

    pub(super) fn leave_out(&mut self, key: &str) {
        // A line that is not a setting could be a stray credential, so only plain names are kept.
        let is_plain = |letter: char| letter.is_ascii_alphabetic() || "-_.".contains(letter);
        let name = if key.chars().all(is_plain) { key } else { "(unnamed)" };
        if !self.left_out.iter().any(|known| known == name) {
            self.left_out.push(name.to_owned());
        }
    }

    pub(super) fn has_changed_anything(&self) -> bool {
        self.has_credential || !self.left_out.is_empty() || !self.needed_variables.is_empty()
    }
}
