//! A text file that is about to be changed.

use harness_sdk::files::{self, Change, Write};
use harness_sdk::{Result, bail};

use crate::brief::SHORT_HASH_DIGITS;
use crate::text::{Document, Splice};

/// Twice this, as UTF-16, still fits in one commit.
const MAX_MIB: u64 = 24;

#[derive(Debug)]
pub struct TextFile {
    /// With its links and dots resolved.
    pub path: String,
    pub hash: String,
    pub document: Document,
}

impl TextFile {
    pub fn load(path: &str) -> Result<Self> {
        let metadata = files::stat(path)?;
        if metadata.size > MAX_MIB << 20 {
            bail!("{path} is larger than the {MAX_MIB} MiB that can be loaded as text.");
        }
        // Before the read, so that a change in between fails the commit.
        let hash = files::hash(path)?;
        let document = Document::decode(files::read(path)?)
            .map_err(|why| format!("{path} {}.", why.message()))?;
        Ok(Self { path: metadata.path, hash, document })
    }

    /// Returns the new hash.
    pub fn splice(&self, splices: &[Splice]) -> Result<String> {
        write(&self.path, self.document.spliced(splices)?, Some(&self.hash))
    }
}

/// Replaces the file that has this hash, or with none creates one. Returns the new hash.
pub fn write(path: &str, content: Vec<u8>, expected_hash: Option<&str>) -> Result<String> {
    let write = Write {
        path: path.to_owned(),
        content,
        expected_hash: expected_hash.map(str::to_owned),
        executable: None,
    };
    Ok(files::commit(&[Change::Write(write)])?.into_iter().flatten().collect())
}

/// Fails unless `expected` is the file's sha256, or at least as much of it as the model is shown.
pub fn check_hash(path: &str, hash: &str, expected: &str) -> Result<()> {
    let digits = expected.trim().trim_start_matches("sha256").trim_start_matches([':', ' ']);
    if !(SHORT_HASH_DIGITS..=hash.len()).contains(&digits.len())
        || !digits.bytes().all(|it| it.is_ascii_hexdigit())
    {
        bail!(
            "The expected hash of {path} is wrong: `{expected}` is not a sha256, or its first {SHORT_HASH_DIGITS} hex digits. Read the file to get it."
        );
    } else if !hash.starts_with(&digits.to_ascii_lowercase()) {
        bail!(
            "{path} does not have the expected hash: it has changed since it was read. Read it again, then redo the change."
        );
    }
    Ok(())
}

/// What is at `path`, if anything.
pub fn find(path: &str) -> Result<Option<files::Metadata>> {
    match files::stat(path) {
        Err(error) if error.is_not_found() => Ok(None),
        found => Ok(Some(found?)),
    }
}

/// Models fill an optional parameter with an empty string.
pub fn given(value: Option<String>) -> Option<String> {
    value.filter(|value| !value.trim().is_empty())
}
