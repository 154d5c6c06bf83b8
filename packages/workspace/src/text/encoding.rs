//! The encodings that a text file may be in.

use std::borrow::Cow;

use encoding_rs::WINDOWS_1252;
use harness_sdk::{Result, bail};

const BINARY_SNIFF_BYTES: usize = 8 << 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Encoding {
    Utf8,
    Utf8WithBom,
    Utf16Le,
    Utf16Be,
    /// Not UTF-8 anywhere. It is taken as Windows-1252, which gives every byte its own character,
    /// so a file in any other 8-bit encoding keeps its bytes too.
    Latin1,
}

impl Encoding {
    /// By the BOM alone.
    pub fn sniff(start: &[u8]) -> Self {
        [Self::Utf8WithBom, Self::Utf16Le, Self::Utf16Be]
            .into_iter()
            .find(|encoding| start.starts_with(encoding.bom()))
            .unwrap_or(Self::Utf8)
    }

    pub fn bom(self) -> &'static [u8] {
        match self {
            Self::Utf8WithBom => b"\xEF\xBB\xBF",
            Self::Utf16Le => b"\xFF\xFE",
            Self::Utf16Be => b"\xFE\xFF",
            Self::Utf8 | Self::Latin1 => b"",
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Utf8 => "UTF-8",
            Self::Utf8WithBom => "UTF-8 with a BOM",
            Self::Utf16Le | Self::Utf16Be => "UTF-16",
            Self::Latin1 => "Latin-1",
        }
    }

    pub fn is_utf16(self) -> bool {
        matches!(self, Self::Utf16Le | Self::Utf16Be)
    }

    /// A file's encoding and its body: its bytes without the BOM, and with UTF-16 turned into UTF-8.
    /// Fails where that would lose something.
    pub(super) fn unwrap(mut bytes: Vec<u8>) -> Result<(Self, Vec<u8>)> {
        let encoding = Self::sniff(&bytes);
        bytes.drain(..encoding.bom().len());
        if encoding.is_utf16() {
            let (pairs, odd) = bytes.as_chunks();
            let unit =
                if encoding == Self::Utf16Le { u16::from_le_bytes } else { u16::from_be_bytes };
            match char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<String, _>>()
            {
                Ok(text) if odd.is_empty() => return Ok((encoding, text.into_bytes())),
                _ => bail!("starts like UTF-16, but is not valid UTF-16"),
            }
        }
        let is_latin1 = encoding == Self::Utf8
            && !bytes.is_ascii()
            && bytes.utf8_chunks().all(|chunk| chunk.valid().is_ascii());
        Ok((if is_latin1 { Self::Latin1 } else { encoding }, bytes))
    }

    /// The reverse of [`Self::unwrap`].
    pub(super) fn wrap(self, body: &[u8]) -> Vec<u8> {
        let mut bytes = self.bom().to_vec();
        match self {
            Self::Utf16Le => bytes
                .extend(String::from_utf8_lossy(body).encode_utf16().flat_map(u16::to_le_bytes)),
            Self::Utf16Be => bytes
                .extend(String::from_utf8_lossy(body).encode_utf16().flat_map(u16::to_be_bytes)),
            _ => bytes.extend_from_slice(body),
        }
        bytes
    }

    /// New text as a part of a body. Fails with a character that this encoding does not have.
    pub(super) fn encode(self, text: &str) -> Result<Cow<'_, [u8]>, char> {
        if self != Self::Latin1 || text.is_ascii() {
            return Ok(text.as_bytes().into());
        }
        let high: Vec<_> = (0x80..=0xFF).map(|byte| (stray_byte(byte), byte)).collect();
        let byte_of = |letter: char| match high.iter().find(|(known, _)| *known == letter) {
            Some((_, byte)) => Ok(*byte),
            None if letter.is_ascii() => Ok(letter as u8),
            None => Err(letter),
        };
        text.chars().map(byte_of).collect()
    }
}

/// How a byte that is not part of any UTF-8 is shown.
pub(super) fn stray_byte(byte: u8) -> char {
    WINDOWS_1252
        .decode_without_bom_handling(&[byte])
        .0
        .chars()
        .next()
        .unwrap_or(char::REPLACEMENT_CHARACTER)
}

/// Bytes as the model is shown them.
pub fn decode_bytes(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(
        |_| {
            bytes
                .utf8_chunks()
                .flat_map(|chunk| {
                    chunk.valid().chars().chain(chunk.invalid().iter().copied().map(stray_byte))
                })
                .collect()
        },
        Cow::Borrowed,
    )
}

/// Git's test: a NUL near the start.
pub fn is_binary(body: &[u8]) -> bool {
    memchr::memchr(0, &body[..body.len().min(BINARY_SNIFF_BYTES)]).is_some()
}
