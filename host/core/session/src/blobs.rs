//! Large strings of the log, each stored once in a file named by its sha256.
//!
//! In a log line, such a string is left empty, and the line's `blobs` field maps its JSON pointer
//! to the hash. An inline marker is not used, because a tool's arguments could forge one.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use harness_fs::{AtomicFile, Digest};
use serde_json::Value;

const LARGE_BYTES: usize = 8 << 10;

/// Maps the JSON pointer of each large string to its hash.
pub(crate) type References = BTreeMap<String, String>;

pub(crate) fn hash(data: &[u8]) -> String {
    Digest::of(data).to_string()
}

/// Checks cheaply whether JSON text may hold a large string, by the distance between its quotes.
pub(crate) fn may_have_large_string(json: &[u8]) -> bool {
    let quotes = (1..json.len()).filter(|&at| json[at] == b'"' && json[at - 1] != b'\\');
    let mut last = 0;
    json.len() >= LARGE_BYTES
        && quotes.chain([json.len()]).any(|at| at - std::mem::replace(&mut last, at) >= LARGE_BYTES)
}

/// Writes a content-addressed file, unless it already exists.
pub(crate) fn write_once(path: &Path, data: &[u8]) -> io::Result<()> {
    if path.exists() { Ok(()) } else { AtomicFile::new(path).private().unsynced().write(data) }
}

/// Moves each large string of `value`, which is at `pointer`, to `folder`.
pub(crate) fn move_out(
    value: &mut Value,
    pointer: &str,
    folder: &Path,
    references: &mut References,
) -> io::Result<()> {
    match value {
        Value::String(text) if text.len() >= LARGE_BYTES => {
            let hash = hash(text.as_bytes());
            write_once(&folder.join(&hash), std::mem::take(text).as_bytes())?;
            references.insert(pointer.to_owned(), hash);
        }
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                move_out(item, &format!("{pointer}/{index}"), folder, references)?;
            }
        }
        Value::Object(fields) => {
            for (name, field) in fields {
                move_out(
                    field,
                    &format!("{pointer}/{}", name.replace('~', "~0").replace('/', "~1")),
                    folder,
                    references,
                )?;
            }
        }
        _ => {}
    }
    Ok(())
}

/// Puts the strings that [`move_out`] removed back into `value`. Fails if a blob is damaged.
pub(crate) fn move_in(value: &mut Value, folder: &Path, references: &References) -> io::Result<()> {
    for (pointer, expected) in references {
        let text = fs_err::read_to_string(folder.join(expected))?;
        match value.pointer_mut(pointer) {
            Some(place) if hash(text.as_bytes()) == *expected => *place = text.into(),
            _ => return Err(io::Error::other(format!("the blob {expected} is damaged"))),
        }
    }
    Ok(())
}
