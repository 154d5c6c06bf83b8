//! Caches a value that is slow to compute in one file, for as long as its inputs stay the same.

use std::io::Write;
use std::path::PathBuf;

use harness_fs::{AtomicFile, Hasher};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// A cache file. Its first line is a digest of the inputs and the value, and the rest is the value
/// as JSON. So one check detects a file that is stale, damaged or from another release.
pub(crate) struct CacheFile {
    path: PathBuf,
    inputs: Hasher,
}

impl CacheFile {
    pub(crate) fn new<'a>(path: PathBuf, inputs: impl Iterator<Item = &'a Vec<u8>>) -> Self {
        let mut hasher = Hasher::default();
        for input in inputs.map(Vec::as_slice).chain([env!("CARGO_PKG_VERSION").as_bytes()]) {
            let _ = hasher.write_all(&input.len().to_le_bytes()).and(hasher.write_all(input));
        }
        Self { path, inputs: hasher }
    }

    pub(crate) fn read<T: DeserializeOwned>(&self) -> Option<T> {
        let text = std::fs::read_to_string(&self.path).ok()?;
        let (checksum, json) = text.split_once('\n')?;
        (checksum == self.checksum(json)).then(|| serde_json::from_str(json).ok())?
    }

    /// Saves `value`. A failure, as in a read-only home folder, is ignored because it only costs
    /// time.
    pub(crate) fn write(&self, value: &impl Serialize) {
        if let Ok(json) = serde_json::to_string(value) {
            let text = format!("{}\n{json}", self.checksum(&json));
            let _ = AtomicFile::new(&self.path).write(text.as_bytes());
        }
    }

    fn checksum(&self, json: &str) -> String {
        let mut hasher = self.inputs.clone();
        let _ = hasher.write_all(json.as_bytes());
        hasher.finish().to_string()
    }
}
