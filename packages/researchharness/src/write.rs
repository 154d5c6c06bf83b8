//! `Write`.

use harness_sdk::{Result, bail, tool};
use serde_json::json;

use crate::call::{Target, tagged, target};
use crate::read::{Excerpt, READ_FILE};
use crate::text::without_hash;

const WRITE_FILE: Target = target("workspace", "write_file");

/// Write a whole text file, and create its folders.
#[tool]
pub fn Write(
    path: String,
    content: String,
    /// Replace the file if it exists. Default false.
    overwrite: Option<bool>,
) -> Result<String> {
    tagged("Write", || {
        let write = |hash: Option<String>| {
            WRITE_FILE.text(json!({"path": path, "content": content, "expected_hash": hash}))
        };
        let result = match write(None) {
            Err(error) if error.message().contains(" already exists. To replace it") => {
                if overwrite != Some(true) {
                    bail!("{path} already exists. To replace it, set overwrite to true.");
                }
                write(Some(hash_of(&path)?))
            }
            result => result,
        };
        Ok(format!("[Write] {}", without_hash(&result?)))
    })
}

/// Returns the sha256 that `write_file` needs to replace a file.
fn hash_of(path: &str) -> Result<String> {
    match READ_FILE.text(json!({"path": path, "end_line": 1})) {
        Ok(result) => match Excerpt::parse(&result) {
            Some(excerpt) => Ok(excerpt.hash.to_owned()),
            None => bail!("{path} was not replaced, as read_file gave no sha256 for it."),
        },
        // The error for a binary file has its hash too.
        Err(error) => match error.message().rsplit_once("its sha256 is ") {
            Some((_, rest)) => Ok(rest.chars().take_while(char::is_ascii_hexdigit).collect()),
            None => Err(error),
        },
    }
}
