//! Text as the model sees it, and the way back to a file's own bytes.

mod alphabet;
mod declaration;
mod detect;
mod document;
mod doubt;
mod encoding;
pub mod loose;
mod nearest;

use std::borrow::Cow;

pub use declaration::declared;
pub use detect::{detect, is_binary, is_plain_ascii};
pub use document::{Document, Splice};
pub use doubt::check_guess;
pub use encoding::{Encoding, decode_bytes};
pub use nearest::nearest;

/// What the model wrote, with LF line endings like all that it is shown.
pub fn with_lf(text: &str) -> Cow<'_, str> {
    if text.contains('\r') { text.replace("\r\n", "\n").into() } else { text.into() }
}

/// A line's bytes without its ending.
pub fn without_ending(line: &[u8]) -> &[u8] {
    line.strip_suffix(b"\n").map_or(line, |line| line.strip_suffix(b"\r").unwrap_or(line))
}

/// Such as "1 line" or "2 lines".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
