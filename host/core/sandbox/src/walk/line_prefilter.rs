//! Implements a walk's `containing` filter.
//!
//! Filtering in the host saves a search from copying every line into the guest, which has one
//! thread and narrower SIMD. The filter only looks for byte strings. The guest decides which lines
//! really match.

use std::fs::File;
use std::io;

use harness_fs::FileError;
use memchr::{memchr, memrchr};
use regex_automata::MatchKind;
use regex_automata::util::prefilter::Prefilter;

use super::FileContent;

const MAX_NEEDLES: usize = 256;
const MAX_NEEDLE_BYTES: usize = 256;
/// The size of each read. It is small enough to stay in the CPU cache until it is searched.
const CHUNK_BYTES: usize = 64 << 10;
const MAX_LINE_BYTES: usize = 1 << 20;

#[derive(Clone)]
pub(super) struct LinePrefilter(Prefilter);

impl LinePrefilter {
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

    /// Returns the lines of `file` that contain a needle.
    ///
    /// A file in UTF-16, or one whose lines would take more than `room` bytes, is returned with no
    /// content, for the guest to read itself. `buffer` is scratch space that calls can share.
    pub(super) fn matching_lines(
        &self,
        file: &File,
        size: u64,
        room: usize,
        buffer: &mut Vec<u8>,
        is_abandoned: impl Fn() -> bool,
    ) -> io::Result<FileContent> {
        let mut content = Vec::new();
        let mut numbers = Vec::new();
        let mut next_number = 1;
        let mut seen = 0;
        let unread = FileContent::Start { content: Vec::new(), complete: false };
        buffer.clear();
        while seen < size {
            let carried = buffer.len();
            buffer.reserve(CHUNK_BYTES);
            let read = rustix::io::read(file, rustix::buffer::spare_capacity(buffer))?;
            if seen == 0 && matches!(buffer.as_slice(), [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..]) {
                return Ok(unread);
            } else if seen == 0 && memchr(0, &buffer[..read.min(CHUNK_BYTES)]).is_some() {
                return Ok(FileContent::Binary);
            }
            // An empty read means that the file has shrunk, so treat it as the end.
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
                next_number = number + 1;
                rest = &rest[end..];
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
        Ok(FileContent::Lines { content, numbers })
    }
}

fn count_lines(text: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', text).count() as u64
}
