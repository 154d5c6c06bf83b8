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

/// Whether it is a GIF, a PNG or a WebP with further frames, which Tesseract does not read.
pub fn is_animated(bytes: &[u8]) -> bool {
    const WEBP_ANIMATION_FLAG: u8 = 2;
    match bytes {
        [b'G', b'I', b'F', ..] => find_second_gif_frame(bytes).is_some(),
        [0x89, b'P', b'N', b'G', ..] => count_png_frames(bytes).is_some_and(|count| count > 1),
        [b'R', b'I', b'F', b'F', ..] => {
            matches!(bytes.get(12..21), Some([b'V', b'P', b'8', b'X', .., flags]) if flags & WEBP_ANIMATION_FLAG != 0)
        }
        _ => false,
    }
}

fn find_second_gif_frame(bytes: &[u8]) -> Option<usize> {
    const EXTENSION: u8 = b'!';
    const FRAME: u8 = b',';
    let palette_bytes = |flags: u8| if flags & 0x80 == 0 { 0 } else { 6_usize << (flags & 7) };
    let mut at = 13 + palette_bytes(*bytes.get(10)?);
    let mut has_frame = false;
    loop {
        at += match *bytes.get(at)? {
            EXTENSION => 2,
            FRAME if has_frame => return Some(at),
            FRAME => {
                has_frame = true;
                11 + palette_bytes(*bytes.get(at + 9)?)
            }
            _ => return None,
        };
        // The data comes in pieces that each start with their length, up to an empty one.
        while *bytes.get(at)? != 0 {
            at += 1 + usize::from(bytes[at]);
        }
        at += 1;
    }
}

/// Only an animated PNG has the chunk that counts its frames.
fn count_png_frames(bytes: &[u8]) -> Option<u32> {
    let number = |bytes: &[u8]| Some(u32::from_be_bytes(*bytes.first_chunk()?));
    let mut chunk = bytes.get(8..)?;
    while chunk.get(4..8)? != b"acTL" {
        chunk = chunk.get(12..)?.get(number(chunk)? as usize..)?;
    }
    number(&chunk[8..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn further_frames_are_noticed() {
        let frame = b"!\xF9\x04,,,,\0,\0\0\0\0\x01\0\x01\0\0\x02\x02,,\0";
        let gif =
            |count| [b"GIF89a\x01\0\x01\0\x80\0\0,,,,,,", &frame.repeat(count)[..], b";"].concat();
        let png = |name: &[u8]| {
            [b"\x89PNG\r\n\x1A\n\0\0\0\x01IHDR.....\0\0\0\x08", name, b"\0\0\0\x02"].concat()
        };
        let webp = |flags| [&b"RIFF....WEBPVP8X\x0A\0\0\0"[..], &[flags]].concat();
        assert_eq!([gif(1), png(b"IDAT"), webp(0x10)].map(|it| is_animated(&it)), [false; 3]);
        assert_eq!([gif(2), png(b"acTL"), webp(0x12)].map(|it| is_animated(&it)), [true; 3]);
    }

    #[test]
    fn a_chain_of_directories_that_loops_or_leaves_the_file_is_damage() {
        let tiff = |last: u8| [b"MM\0*\0\0\0\x08\0\0\0\0\0\x0E\0\0\0\0\0", &[last][..]].concat();
        assert_eq!(count_tiff_pages(&tiff(0)), (2, true));
        assert_eq!(count_tiff_pages(&tiff(8)), (2, false));
        assert_eq!(count_tiff_pages(&tiff(200)), (2, false));
    }
}
