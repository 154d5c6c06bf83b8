//! A walk's `containing` filter. It spares a search the copy of every line into its guest, which
//! has one thread and narrower SIMD. It knows only byte strings; what is a match, the guest decides.

use std::fs::File;
use std::io;

use memchr::{memchr, memrchr};
use regex_automata::MatchKind;
use regex_automata::util::prefilter::Prefilter;

use super::FileError;
use super::walk::Reading;

const MAX_NEEDLES: usize = 256;
const MAX_NEEDLE_BYTES: usize = 256;
/// Small enough to stay in the processor's cache between the read and the search.
const PIECE_BYTES: usize = 64 << 10;
const MAX_LINE_BYTES: usize = 1 << 20;

#[derive(Clone)]
pub(super) struct Sieve(Prefilter);

impl Sieve {
    pub(super) fn new(needles: &[Vec<u8>]) -> Result<Option<Self>, FileError> {
        if needles.is_empty() {
            return Ok(None);
        }
        let fits = needles.len() <= MAX_NEEDLES
            && needles.iter().all(|needle| (1..=MAX_NEEDLE_BYTES).contains(&needle.len()));
        let finder = fits.then(|| Prefilter::new(MatchKind::LeftmostFirst, needles)).flatten();
        finder.map(|finder| Some(Self(finder))).ok_or_else(|| {
            FileError::Invalid(format!("`containing` takes at most {MAX_NEEDLES} strings, of 1 to {MAX_NEEDLE_BYTES} bytes."))
        })
    }

    /// The lines of `file` that hold a needle. A file in UTF-16, or one that would take more than
    /// `room`, is left to the guest, unread. `buffer` is only for reuse.
    pub(super) fn sift(
        &self,
        file: &File,
        size: u64,
        room: usize,
        buffer: &mut Vec<u8>,
        is_abandoned: impl Fn() -> bool,
    ) -> io::Result<Reading> {
        let (mut content, mut numbers, mut next_number, mut seen) = (Vec::new(), Vec::new(), 1, 0);
        let unread = Reading::Start { content: Vec::new(), complete: false };
        buffer.clear();
        while seen < size {
            let carried = buffer.len();
            buffer.reserve(PIECE_BYTES);
            let read = rustix::io::read(file, rustix::buffer::spare_capacity(buffer))?;
            if seen == 0 && matches!(buffer.as_slice(), [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..]) {
                return Ok(unread);
            } else if seen == 0 && memchr(0, &buffer[..read.min(PIECE_BYTES)]).is_some() {
                return Ok(Reading::Binary);
            }
            // A file that has shrunk ends here.
            seen = if read == 0 { size } else { seen + read as u64 };
            let whole = if seen < size {
                memrchr(b'\n', &buffer[carried..]).map_or(0, |end| carried + end + 1)
            } else {
                buffer.len()
            };

            let mut rest = &buffer[..whole];
            while let Some(found) = self.0.find(rest, (0..rest.len()).into()) {
                let start = memrchr(b'\n', &rest[..found.start]).map_or(0, |end| end + 1);
                let end = memchr(b'\n', &rest[found.start..])
                    .map_or(rest.len(), |end| found.start + end + 1);
                let number = next_number + count_lines(&rest[..start]);
                content.extend_from_slice(&rest[start..end]);
                numbers.push(number);
                (next_number, rest) = (number + 1, &rest[end..]);
            }
            if seen < size {
                next_number += count_lines(rest);
            }
            buffer.drain(..whole);
            if buffer.len() > MAX_LINE_BYTES
                || content.len() + size_of_val(numbers.as_slice()) > room
                || is_abandoned()
            {
                return Ok(unread);
            }
        }
        Ok(Reading::Lines { content, numbers })
    }
}

fn count_lines(text: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', text).count() as u64
}
