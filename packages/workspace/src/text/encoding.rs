//! The encodings that a text file may be in.

use std::borrow::Cow;
use std::io::Read;

use encoding_rs::{DecoderResult, ISO_2022_JP, UTF_8, WINDOWS_1252};
use encoding_rs_io::DecodeReaderBytesBuilder;
use harness_sdk::{Result, bail};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Encoding {
    Utf8,
    Utf8WithBom,
    Utf16Le,
    Utf16Be,
    /// Any that is not Unicode, such as GBK or windows-1252.
    Legacy(&'static encoding_rs::Encoding),
}

impl Encoding {
    pub fn of_bom(start: &[u8]) -> Option<Self> {
        [Self::Utf8WithBom, Self::Utf16Le, Self::Utf16Be]
            .into_iter()
            .find(|encoding| start.starts_with(encoding.bom()))
    }

    /// Fails unless `label` names UTF-8 or a legacy encoding.
    pub fn named(label: &str) -> Result<Self> {
        match for_label(label) {
            Some(found) if found == UTF_8 => Ok(Self::Utf8),
            Some(found) if found.output_encoding() == found => Ok(Self::Legacy(found)),
            _ => bail!(
                "encoding cannot be {label:?}. Give a name such as UTF-8, windows-1252, ISO-8859-2, GBK, Big5, Shift_JIS or EUC-KR. UTF-16 is recognised by its BOM."
            ),
        }
    }

    pub fn bom(self) -> &'static [u8] {
        match self {
            Self::Utf8WithBom => b"\xEF\xBB\xBF",
            Self::Utf16Le => b"\xFF\xFE",
            Self::Utf16Be => b"\xFE\xFF",
            Self::Utf8 | Self::Legacy(_) => b"",
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Utf8 => "UTF-8",
            Self::Utf8WithBom => "UTF-8 with a BOM",
            Self::Utf16Le | Self::Utf16Be => "UTF-16",
            Self::Legacy(encoding) => encoding.name(),
        }
    }

    pub fn is_utf16(self) -> bool {
        matches!(self, Self::Utf16Le | Self::Utf16Be)
    }

    pub fn legacy(self) -> Option<&'static encoding_rs::Encoding> {
        match self {
            Self::Legacy(encoding) => Some(encoding),
            _ => None,
        }
    }

    /// Turns a stream in a legacy encoding into UTF-8, and passes any other through.
    pub fn decoding(self, bytes: impl Read + 'static) -> Box<dyn Read> {
        match self.legacy() {
            None => Box::new(bytes),
            legacy => Box::new(DecodeReaderBytesBuilder::new().encoding(legacy).build(bytes)),
        }
    }

    /// Returns a file's body, which is the bytes that edits are made in. It has no BOM. UTF-16 and
    /// ISO-2022-JP become UTF-8, since a byte in their ASCII range need not be that character.
    pub(super) fn body_of(self, mut file: Vec<u8>) -> Result<Vec<u8>> {
        file.drain(..self.bom().len());
        if self.is_utf16() {
            let (pairs, odd) = file.as_chunks();
            let unit = if self == Self::Utf16Le { u16::from_le_bytes } else { u16::from_be_bytes };
            match char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<String, _>>()
            {
                Ok(text) if odd.is_empty() => Ok(text.into_bytes()),
                _ => bail!("starts like UTF-16, but is not valid UTF-16"),
            }
        } else if self == Self::Legacy(ISO_2022_JP) {
            Ok(ISO_2022_JP.decode_without_bom_handling(&file).0.into_owned().into_bytes())
        } else {
            Ok(file)
        }
    }

    /// The reverse of [`Self::body_of`].
    pub(super) fn file_of(self, body: &[u8]) -> Vec<u8> {
        let mut file = self.bom().to_vec();
        let text = || String::from_utf8_lossy(body);
        match self {
            Self::Utf16Le => file.extend(text().encode_utf16().flat_map(u16::to_le_bytes)),
            Self::Utf16Be => file.extend(text().encode_utf16().flat_map(u16::to_be_bytes)),
            _ if self == Self::Legacy(ISO_2022_JP) => file.extend(&*ISO_2022_JP.encode(&text()).0),
            _ => file.extend_from_slice(body),
        }
        file
    }

    /// The encoding of a body, unless that is UTF-8.
    pub(super) fn of_body(self) -> Option<&'static encoding_rs::Encoding> {
        self.legacy().filter(|&encoding| encoding != ISO_2022_JP)
    }

    /// Splits a body into its characters, each as it is shown and with its bytes. A run of ASCII, or
    /// of valid UTF-8, comes as one piece.
    pub(super) fn characters(self, mut body: &[u8]) -> impl Iterator<Item = (Cow<'_, str>, &[u8])> {
        std::iter::from_fn(move || {
            let run = match self.of_body() {
                Some(_) => &body[..encoding_rs::Encoding::ascii_valid_up_to(body)],
                None => body,
            };
            let (text, length) = match (run.utf8_chunks().next(), self.of_body()) {
                (Some(chunk), _) if !chunk.valid().is_empty() => {
                    (chunk.valid().into(), chunk.valid().len())
                }
                _ if body.is_empty() => return None,
                (_, Some(encoding)) => first_character(encoding, body),
                (_, None) => (WINDOWS_1252.decode_without_bom_handling(&body[..1]).0, 1),
            };
            Some((text, body.split_off(..length)?))
        })
    }

    /// Returns the bytes of `letter` in a body, unless the file would not give that same character
    /// back. Shift_JIS, for one, would turn a yen sign into a backslash.
    pub(super) fn encode(self, letter: char) -> Option<Vec<u8>> {
        let text = letter.to_string();
        if let Self::Legacy(encoding) = self {
            let bytes = encoding.encode(&text).0;
            if encoding.decode_without_bom_handling(&bytes).0 != text {
                return None;
            } else if self.of_body().is_some() {
                return Some(bytes.into_owned());
            }
        }
        Some(text.into_bytes())
    }
}

/// Looks up a WHATWG label, or the name that Python, Java or Windows has for the same encoding.
fn for_label(label: &str) -> Option<&'static encoding_rs::Encoding> {
    let dashed = label.trim().to_ascii_lowercase().replace(['_', ' '], "-");
    let joined = dashed.replace('-', "");
    let code_page = ["cp", "ms", "windows"].iter().find_map(|it| joined.strip_prefix(it));
    let alias = match code_page.unwrap_or(&joined) {
        "932" | "shiftjis" => "shift_jis",
        "936" | "euccn" => "gbk",
        "949" | "uhc" | "euckr" => "euc-kr",
        "950" => "big5",
        "874" => "windows-874",
        "65001" => "utf-8",
        "eucjp" | "ujis" => "euc-jp",
        "iso2022jp" => "iso-2022-jp",
        "latin9" => "iso-8859-15",
        "macroman" => "macintosh",
        "maccyrillic" => "x-mac-cyrillic",
        number => &format!("cp{number}"),
    };
    [label, &dashed, &joined, alias]
        .into_iter()
        .find_map(|label| encoding_rs::Encoding::for_label(label.as_bytes()))
}

/// Returns the character at the start of `bytes`, or U+FFFD if they are malformed, and its length.
fn first_character(
    encoding: &'static encoding_rs::Encoding,
    bytes: &[u8],
) -> (Cow<'static, str>, usize) {
    let mut decoder = encoding.new_decoder_without_bom_handling();
    let mut text = String::with_capacity(8);
    let mut length = 0;
    while text.is_empty() && length < bytes.len() {
        let byte = &bytes[length..=length];
        length += 1;
        let (result, _) =
            decoder.decode_to_string_without_replacement(byte, &mut text, length == bytes.len());
        if let DecoderResult::Malformed(malformed, _) = result {
            return ("\u{FFFD}".into(), usize::from(malformed).clamp(1, length));
        }
    }
    (text.into(), length)
}

/// Shows UTF-8 that may have stray bytes. Each of those is shown as its windows-1252 character.
pub fn decode_bytes(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(
        |_| Cow::Owned(Encoding::Utf8.characters(bytes).map(|(text, _)| text).collect()),
        Cow::Borrowed,
    )
}

#[cfg(test)]
mod tests {
    use encoding_rs::{BIG5, EUC_JP, EUC_KR, GBK, SHIFT_JIS, WINDOWS_1253};

    use super::*;

    #[test]
    fn the_names_that_programming_languages_use_are_known() {
        for (name, labels) in [
            ("Shift_JIS", "cp932 MS932 shift-jis shiftjis sjis"),
            ("EUC-KR", "cp949 euc_kr euckr uhc ks_c_5601-1987"),
            ("GBK", "cp936 CP-936 windows-936 euc_cn"),
            ("Big5", "cp950 big5_hkscs"),
            ("EUC-JP", "euc_jp eucjp"),
            ("windows-1252", "latin-1 latin_1 iso8859_1 windows1252 1252"),
            ("KOI8-R", "koi8_r"),
            ("UTF-8", "utf_8 utf8 cp65001"),
        ] {
            for label in labels.split(' ') {
                assert_eq!(Encoding::named(label).unwrap().name(), name, "{label}");
            }
        }
        assert!(Encoding::named("cp437").is_err() && Encoding::named("utf_16").is_err());
    }

    #[test]
    fn property_characters_are_split_as_the_library_decodes_them() {
        harness_fuzz::seeds(3000, |random| {
            let likely = [b'0', b'\\', b'\n', 0x81, 0x88, 0x8F, 0x62, 0xA1, 0xFF];
            let byte = |_| if random.bool() { random.u8(..) } else { likely[random.usize(..9)] };
            let bytes: Vec<_> = (0..12).map(byte).collect();
            for encoding in [GBK, BIG5, SHIFT_JIS, EUC_JP, EUC_KR, WINDOWS_1253] {
                let (text, pieces): (String, Vec<_>) =
                    Encoding::Legacy(encoding).characters(&bytes).unzip();
                assert_eq!(text, encoding.decode_without_bom_handling(&bytes).0, "{bytes:X?}");
                assert_eq!(pieces.concat(), bytes);
            }
        });
    }
}
