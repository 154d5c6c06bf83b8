//! Results in two wordings: the full one for programs, and a shorter one for the model.

use harness_sdk::Output;

/// The host gives the model a part of this type in place of the first part.
const MEDIA_TYPE: &str = "application/vnd.harness.brief";
/// The model gets this much of a sha256, which is enough to notice that a file has changed.
pub const SHORT_HASH_DIGITS: usize = 8;

pub fn with_brief(full: String, brief: String) -> Output {
    Output::text(full).with(MEDIA_TYPE, brief)
}

/// Returns `text`, in which the model gets only the start of each of `hashes`.
pub fn with_short_hashes<'a>(text: String, hashes: impl IntoIterator<Item = &'a String>) -> Output {
    let shorten = |text: String, hash: &String| text.replacen(hash, &hash[..SHORT_HASH_DIGITS], 1);
    let brief = hashes.into_iter().fold(text.clone(), shorten);
    with_brief(text, brief)
}
