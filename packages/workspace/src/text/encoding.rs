//! The encodings that a text file may be in.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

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
}

/// The bytes that new text gets where it replaces some of a body.
pub(super) struct Alphabet {
    is_utf8: bool,
    /// Characters that stand for one byte there. `None` if also for themselves, so that either could be meant.
    single_bytes: BTreeMap<char, Option<u8>>,
}

impl Alphabet {
    pub(super) fn new(encoding: Encoding, replaced: &[u8]) -> Self {
        let is_utf8 = encoding != Encoding::Latin1;
        let strays: BTreeSet<u8> = if is_utf8 {
            replaced.utf8_chunks().flat_map(|chunk| chunk.invalid()).copied().collect()
        } else {
            (0x80..=0xFF).collect()
        };
        let entry = |byte| {
            let letter = stray_byte(byte);
            let is_also_itself =
                is_utf8 && replaced.utf8_chunks().any(|chunk| chunk.valid().contains(letter));
            (letter, (!is_also_itself).then_some(byte))
        };
        Self { is_utf8, single_bytes: strays.into_iter().map(entry).collect() }
    }

    /// Fails with a character that has no bytes here.
    pub(super) fn encode(&self, text: &str, body: &mut Vec<u8>) -> Result<(), char> {
        for letter in text.chars() {
            match self.single_bytes.get(&letter) {
                Some(byte) => body.push(byte.ok_or(letter)?),
                None if self.is_utf8 || letter.is_ascii() => {
                    body.extend(letter.encode_utf8(&mut [0; 4]).bytes())
                }
                None => return Err(letter),
            }
        }
        Ok(())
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
