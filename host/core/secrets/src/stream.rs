//! Masks secrets in a command's output as it arrives, before it is stored or read.

use std::borrow::Cow;
use std::sync::Arc;

use crate::{MASK, SecretSet, file, known, variable};

/// Much ordinary output ends like the start of a key, as `yes` does like `sk-`. A prompt must not be
/// held back for that.
const MIN_HELD_BYTES: usize = 4;

/// The masking of one command's output.
#[derive(Debug)]
pub struct OutputMask {
    /// The values that the command was given, which it is likely to print. Even short ones are masked.
    given: StreamMask,
    known: StreamMask,
}

impl OutputMask {
    /// Takes the texts of the files that are revealed to the command, and the user's variables that it gets.
    pub fn new(files: &[String], variables: &[(&str, String)]) -> Self {
        let in_files = files.iter().flat_map(|text| file::maskable_values_in(text));
        let in_variables = variables.iter().flat_map(|(name, it)| variable::secrets_in(name, it));
        let in_variables = in_variables.filter(|it| it.len() >= crate::MIN_BYTES);
        Self {
            given: StreamMask::new(SecretSet::verbatim(in_files.chain(in_variables)).into(), 1),
            known: StreamMask::new(known(), MIN_HELD_BYTES),
        }
    }

    /// Takes the next chunk, and returns what can be passed on.
    pub fn mask<'a>(&mut self, chunk: &'a [u8]) -> Cow<'a, [u8]> {
        self.known.mask(self.given.mask(chunk.into()))
    }

    /// Returns what was held back, at the end of the stream.
    pub fn finish(&mut self) -> Vec<u8> {
        let rest = self.known.mask(self.given.release(true).into());
        [rest.into_owned(), self.known.release(true)].concat()
    }
}

/// Replaces secrets in a stream, wherever that is cut into chunks.
#[derive(Debug)]
struct StreamMask {
    secrets: Arc<SecretSet>,
    /// The start of a secret is held back only once it is this long.
    min_held: usize,
    /// The end of the stream so far, if it may be the start of a secret.
    tail: Vec<u8>,
    /// How much of `tail` was passed on already.
    passed: usize,
}

impl StreamMask {
    fn new(secrets: Arc<SecretSet>, min_held: usize) -> Self {
        Self { secrets, min_held, tail: Vec::new(), passed: 0 }
    }

    fn mask<'a>(&mut self, chunk: Cow<'a, [u8]>) -> Cow<'a, [u8]> {
        if self.secrets.is_empty() {
            return chunk;
        }
        self.tail.extend_from_slice(&chunk);
        self.release(false).into()
    }

    fn release(&mut self, is_end: bool) -> Vec<u8> {
        let bytes = &self.tail;
        let unfinished = if is_end { Vec::new() } else { self.secrets.unfinished_in(bytes) };
        let first_unfinished =
            |from| unfinished.iter().copied().filter(|at| *at >= from).min().unwrap_or(bytes.len());
        let mut masked = Vec::with_capacity(bytes.len());
        let mut searched = 0;
        let mut passed = self.passed;
        for secret in self.secrets.find_all(bytes) {
            // It may yet turn out to be a part of a longer one.
            if secret.start >= first_unfinished(searched) {
                break;
            }
            masked.extend(&bytes[passed..secret.start.max(passed)]);
            masked.extend(MASK.as_bytes());
            (searched, passed) = (secret.end, secret.end.max(passed));
        }
        let kept = first_unfinished(searched);
        let end = if bytes.len() - kept < self.min_held { bytes.len() } else { kept.max(passed) };
        masked.extend(&bytes[passed..end]);
        self.tail.drain(..kept);
        self.passed = end - kept;
        masked
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn masked(printed: &str, chunk_bytes: usize, min_held: usize) -> String {
        let secrets = SecretSet::verbatim(["secret", "secret-longer"].into_iter());
        let mut stream = StreamMask::new(secrets.into(), min_held);
        let chunks = printed.as_bytes().chunks(chunk_bytes);
        let mut masked: Vec<_> =
            chunks.flat_map(|it| stream.mask(it.into()).into_owned()).collect();
        masked.extend(stream.release(true));
        String::from_utf8(masked).unwrap()
    }

    #[test]
    fn the_result_is_the_same_however_the_stream_is_cut() {
        let printed = "a secsecret, secret-longer, secret-l and sec";
        for size in 1..=printed.len() {
            let expected = "a sec[masked], [masked], [masked]-l and sec";
            assert_eq!(masked(printed, size, 1), expected, "{size}");
        }
    }

    #[test]
    fn a_short_start_is_not_held_back_and_the_rest_is_still_masked() {
        assert_eq!(masked("a secret, yes", 1, 4), "a sec[masked], yes");
        assert_eq!(masked("a secret, yes", 7, 4), "a [masked], yes");
        let mut stream = StreamMask::new(SecretSet::verbatim(["secret"].into_iter()).into(), 4);
        assert_eq!(&*stream.mask(b"yes".into()), b"yes");
    }
}
