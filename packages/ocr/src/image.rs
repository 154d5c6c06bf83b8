//! Tells images from other files, by their first bytes.
//!
//! Tesseract takes input that it does not know as an image for a list of files and URLs to read.
//! So only what it is sure to know may be sent to it.

use std::collections::HashSet;

/// Tesseract looks at this many bytes.
const SIGNATURE_BYTES: usize = 12;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    /// It can have several pages.
    Tiff,
    Other,
}

impl Format {
    pub fn of(bytes: &[u8]) -> Option<Self> {
        match bytes.first_chunk::<SIGNATURE_BYTES>()? {
            [b'I', b'I', 42, 0, ..] | [b'M', b'M', 0, 42, ..] => Some(Self::Tiff),
            [0x89, b'P', b'N', b'G', b'\r', b'\n', 0x1A, b'\n', ..]
            | [0xFF, 0xD8, 0xFF, ..]
            | [b'B', b'M', _, _, _, _, 0, 0, 0, 0, ..]
            | [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..]
            | [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P']
            | b"\0\0\0\x0CjP  \r\n\x87\n"
            | [b'P', b'1'..=b'6', b'\n' | b' ', ..] => Some(Self::Other),
            _ => None,
        }
    }
}

/// Follows the chain of a TIFF's directories. Returns their number, and whether it ends properly.
pub fn count_tiff_pages(bytes: &[u8]) -> (usize, bool) {
    const ENTRY_BYTES: usize = 12;
    let number = |at: usize, length: usize| {
        let digits = bytes.get(at..)?.get(..length)?.iter();
        let add = |number: usize, digit: &u8| number << 8 | usize::from(*digit);
        Some(if bytes.starts_with(b"MM") { digits.fold(0, add) } else { digits.rfold(0, add) })
    };
    let after = |directory: usize| {
        let entries = number(directory, 2)?;
        number(directory + 2 + entries * ENTRY_BYTES, 4)
    };
    let mut seen = HashSet::new();
    let mut directory = number(4, 4).unwrap_or(0);
    while directory != 0 {
        match after(directory) {
            Some(next) if seen.insert(directory) => directory = next,
            _ => return (seen.len(), false),
        }
    }
    (seen.len(), true)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chain_of_directories_that_loops_or_leaves_the_file_is_damage() {
        let tiff = |last: u8| [b"MM\0*\0\0\0\x08\0\0\0\0\0\x0E\0\0\0\0\0", &[last][..]].concat();
        assert_eq!(count_tiff_pages(&tiff(0)), (2, true));
        assert_eq!(count_tiff_pages(&tiff(8)), (2, false));
        assert_eq!(count_tiff_pages(&tiff(200)), (2, false));
    }
}
