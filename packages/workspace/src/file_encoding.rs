//! The encoding of a file in the project.
//!
//! Its bytes decide, with two exceptions. The model may name the encoding, and an edit may leave a
//! short file looking like another one. The session then remembers the right encoding, for as long as
//! nothing else changes the file.

use std::io::BufRead;

use harness_sdk::{Result, context, files};
use serde::{Deserialize, Serialize};

use crate::text::{self, Encoding};

const KEY_PREFIX: &str = "encoding of ";

#[derive(Serialize, Deserialize)]
struct Remembered {
    hash: String,
    encoding: String,
}

/// Returns the encoding of the file at this resolved path. `content` reads it from its start.
pub fn of(path: &str, content: impl BufRead) -> Result<Encoding> {
    match context::state::<Remembered>(&key(path))? {
        Some(known) if known.hash == files::hash(path)? => Encoding::named(&known.encoding),
        _ => Ok(text::detect(content)?),
    }
}

/// Like [`of`], but if the model gave a `label` and the file has no BOM, that counts from now on.
pub fn choose(path: &str, mut content: impl BufRead, label: Option<&str>) -> Result<Encoding> {
    match label {
        Some(label) if Encoding::of_bom(content.fill_buf()?).is_none() => {
            let encoding = Encoding::named(label)?;
            remember(path, &files::hash(path)?, encoding)?;
            Ok(encoding)
        }
        _ => of(path, content),
    }
}

/// Returns the legacy encodings that the session remembers for any file.
pub fn all_remembered() -> Vec<&'static encoding_rs::Encoding> {
    let legacy = |key: &String| {
        Encoding::named(&context::state::<Remembered>(key).ok()??.encoding).ok()?.legacy()
    };
    let keys = context::state_keys();
    let mut encodings: Vec<_> =
        keys.iter().filter(|key| key.starts_with(KEY_PREFIX)).filter_map(legacy).collect();
    encodings.sort_by_key(|encoding| encoding.name());
    encodings.dedup();
    encodings
}

/// The encoding that a file is written in, and the one that its new bytes suggest.
#[derive(Debug, Clone, Copy)]
pub struct Written {
    actual: Encoding,
    guessed: Encoding,
}

impl Written {
    pub fn new(actual: Encoding, content: &[u8]) -> Result<Self> {
        Ok(Self { actual, guessed: text::detect(content)? })
    }

    /// Keeps the encoding for the file, which has been written. Returns a remark if that was needed.
    pub fn keep(self, path: &str, hash: &str) -> String {
        let Self { actual, guessed } = self;
        // Text that starts with U+FEFF has given the file a BOM, which always decides.
        if actual == guessed || !guessed.bom().is_empty() {
            return String::new();
        }
        let stored = || remember(&files::stat(path)?.path, hash, actual);
        format!(
            " Its bytes alone now suggest {}, so {}pass encoding {:?} to read or edit it.",
            guessed.name(),
            if stored().is_ok() { "in another session " } else { "" },
            actual.name()
        )
    }
}

fn remember(path: &str, hash: &str, encoding: Encoding) -> Result<()> {
    let known = Remembered { hash: hash.to_owned(), encoding: encoding.name().to_owned() };
    context::set_state(&key(path), &known)
}

fn key(path: &str) -> String {
    format!("{KEY_PREFIX}{path}")
}
