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
    #[serde(default)]
    is_named: bool,
}

/// A file's encoding, and whether the model named it.
#[derive(Debug, Clone, Copy)]
pub struct Choice {
    pub encoding: Encoding,
    pub is_named: bool,
}

impl Choice {
    /// The `named` encoding, or else UTF-8.
    pub fn or_utf8(named: Option<Encoding>) -> Self {
        Self { encoding: named.unwrap_or(Encoding::Utf8), is_named: named.is_some() }
    }
}

/// Returns the encoding of the file at this resolved path. `content` reads it from its start.
pub fn of(path: &str, content: impl BufRead) -> Result<Encoding> {
    Ok(choose(path, content, None)?.encoding)
}

/// Like [`of`], but if the model gave a `label` and the file has no BOM, that counts from now on.
pub fn choose(path: &str, mut content: impl BufRead, label: Option<&str>) -> Result<Choice> {
    if let Some(label) = label
        && Encoding::of_bom(content.fill_buf()?).is_none()
    {
        let choice = Choice { encoding: Encoding::named(label)?, is_named: true };
        remember(path, &files::hash(path)?, choice)?;
        return Ok(choice);
    }
    Ok(match context::state::<Remembered>(&key(path))? {
        Some(known) if known.hash == files::hash(path)? => {
            Choice { encoding: Encoding::named(&known.encoding)?, is_named: known.is_named }
        }
        _ => Choice { encoding: text::detect(content)?, is_named: false },
    })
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
    actual: Choice,
    guessed: Encoding,
}

impl Written {
    pub fn new(actual: Choice, content: &[u8]) -> Result<Self> {
        Ok(Self { actual, guessed: text::detect(content)? })
    }

    /// Keeps the encoding for the file, which has been written. Returns a remark if that was needed.
    pub fn keep(self, path: &str, hash: &str) -> String {
        let Self { actual, guessed } = self;
        let is_guessed_again = actual.encoding == guessed;
        // Text that starts with U+FEFF has given the file a BOM, which always decides.
        if !guessed.bom().is_empty() || (is_guessed_again && !actual.is_named) {
            return String::new();
        }
        let store = || remember(&files::stat(path)?.path, hash, actual);
        let when = if store().is_ok() { "in another session " } else { "" };
        let name = actual.encoding.name();
        let advice = match actual.is_named {
            _ if is_guessed_again => return String::new(),
            true => format!("pass encoding {name:?} to read or edit it"),
            false => {
                format!("pass encoding to read or edit it: {name:?}, if its text looked right")
            }
        };
        format!(" Its bytes alone now suggest {}, so {when}{advice}.", guessed.name())
    }
}

fn remember(path: &str, hash: &str, Choice { encoding, is_named }: Choice) -> Result<()> {
    let known =
        Remembered { hash: hash.to_owned(), encoding: encoding.name().to_owned(), is_named };
    context::set_state(&key(path), &known)
}

fn key(path: &str) -> String {
    format!("{KEY_PREFIX}{path}")
}
