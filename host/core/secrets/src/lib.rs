//! Knows the secrets that this process has come across, and finds and masks them in text.
//!
//! The list belongs to the process, and not to a session. A key is read in one place, such as a
//! model's client, and must be masked in others that know nothing of it, such as a command's output.
//! Internal to `harness`: this API may change in any release.

mod file;
mod set;
mod stream;
mod variable;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use harness_base::lock;

pub use set::{MASK, SecretSet};
pub use stream::OutputMask;

/// A shorter value turns up in ordinary text by chance.
const MIN_BYTES: usize = 8;
/// The same for a value that is one word, such as `postgres`, or one number.
const MIN_WORD_BYTES: usize = 12;
/// Local model servers need no key, and their manuals say to send these.
const PLACEHOLDERS: [&str; 3] = ["lm-studio", "not-needed", "sk-no-key-required"];

static KNOWN: Mutex<Known> = Mutex::new(Known { names_by_value: BTreeMap::new(), set: None });

struct Known {
    names_by_value: BTreeMap<String, String>,
    /// This is built on first use, and again after a new secret.
    set: Option<Arc<SecretSet>>,
}

/// Returns every secret that was registered so far.
pub fn known() -> Arc<SecretSet> {
    let Known { names_by_value, set } = &mut *lock(&KNOWN);
    let secrets = names_by_value.iter().map(|(value, name)| (name.as_str(), value.as_str()));
    Arc::clone(set.get_or_insert_with(|| SecretSet::in_all_encodings(secrets).into()))
}

/// Adds a secret, unless it could not be told from ordinary text. Messages call it `name`.
pub fn register(name: &str, value: &str) {
    let value = value.trim();
    let is_word = value.bytes().all(|it| it.is_ascii_alphabetic())
        || value.bytes().all(|it| it.is_ascii_digit());
    let min_bytes = if is_word { MIN_WORD_BYTES } else { MIN_BYTES };
    let mut known = lock(&KNOWN);
    if value.len() >= min_bytes
        && !PLACEHOLDERS.contains(&value)
        && !known.names_by_value.contains_key(value)
    {
        known.names_by_value.insert(value.to_owned(), name.to_owned());
        known.set = None;
    }
}

/// Adds what is secret in an environment variable or a header, if anything is.
pub fn register_variable(name: &str, value: &str) {
    variable::secrets_in(name, value).for_each(|secret| register(name, secret));
}

/// Adds what is secret in the text of a file such as `.env`. A value with no name is called `path`.
pub fn register_file(path: &str, text: &str) {
    for (name, value) in file::values_in(text) {
        let label = if name.is_empty() { path } else { name.trim_start_matches("export ").trim() };
        variable::secrets_in(name, value).for_each(|secret| register(label, secret));
    }
}
