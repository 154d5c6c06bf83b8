//! A value that is slow to work out, kept in one file for as long as its inputs stay the same.

use std::io::Write;
use std::path::PathBuf;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Hasher, document};

/// The file is a line with the digest of the inputs and the value, and then the value as JSON. So
/// one check finds a file that is stale, damaged or from another release.
pub(crate) struct Snapshot {
    path: PathBuf,
    inputs: Hasher,
}

impl Snapshot {
    pub(crate) fn new<'a>(path: PathBuf, inputs: impl Iterator<Item = &'a Vec<u8>>) -> Self {
        let mut hasher = Hasher::default();
        for input in inputs.map(Vec::as_slice).chain([env!("CARGO_PKG_VERSION").as_bytes()]) {
            let _ = hasher.write_all(&input.len().to_le_bytes()).and(hasher.write_all(input));
        }
        Self { path, inputs: hasher }
    }

    pub(crate) fn read<T: DeserializeOwned>(&self) -> Option<T> {
        let text = std::fs::read_to_string(&self.path).ok()?;
        let (seal, json) = text.split_once('\n')?;
        (seal == self.seal(json)).then(|| serde_json::from_str(json).ok())?
    }

    /// A failure only costs time, as in a home that is read-only.
    pub(crate) fn write(&self, value: &impl Serialize) {
        if let Ok(json) = serde_json::to_string(value) {
            let text = format!("{}\n{json}", self.seal(&json));
            let _ = document::replace_file(&self.path, text.as_bytes());
        }
    }

    fn seal(&self, json: &str) -> String {
        let mut hasher = self.inputs.clone();
        let _ = hasher.write_all(json.as_bytes());
        hasher.finish().to_string()
    }
}
