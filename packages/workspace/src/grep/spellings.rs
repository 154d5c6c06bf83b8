//! Spells a search's literals as files in legacy encodings do, so that the host lets their lines through.

use std::collections::{BTreeMap, BTreeSet};

use encoding_rs::{
    BIG5, EUC_JP, EUC_KR, Encoding, GB18030, IBM866, ISO_8859_2, ISO_8859_3, ISO_8859_4,
    ISO_8859_5, ISO_8859_6, ISO_8859_7, ISO_8859_8, ISO_8859_10, ISO_8859_13, ISO_8859_14,
    ISO_8859_15, ISO_8859_16, KOI8_R, KOI8_U, MACINTOSH, SHIFT_JIS, WINDOWS_874, WINDOWS_1250,
    WINDOWS_1251, WINDOWS_1252, WINDOWS_1253, WINDOWS_1254, WINDOWS_1255, WINDOWS_1256,
    WINDOWS_1257, WINDOWS_1258, X_MAC_CYRILLIC,
};

/// All that `chardetng` can guess, but for ISO-2022-JP. GB18030 includes GBK.
static GUESSABLE: [&Encoding; 24] = [
    BIG5,
    EUC_JP,
    EUC_KR,
    GB18030,
    SHIFT_JIS,
    IBM866,
    ISO_8859_2,
    ISO_8859_4,
    ISO_8859_5,
    ISO_8859_6,
    ISO_8859_7,
    ISO_8859_8,
    ISO_8859_13,
    KOI8_U,
    WINDOWS_874,
    WINDOWS_1250,
    WINDOWS_1251,
    WINDOWS_1252,
    WINDOWS_1253,
    WINDOWS_1254,
    WINDOWS_1255,
    WINDOWS_1256,
    WINDOWS_1257,
    WINDOWS_1258,
];
/// The other encodings that a file can declare.
static DECLARABLE: [&Encoding; 8] = [
    ISO_8859_3,
    ISO_8859_10,
    ISO_8859_14,
    ISO_8859_15,
    ISO_8859_16,
    KOI8_R,
    MACINTOSH,
    X_MAC_CYRILLIC,
];
/// In ISO-2022-JP, each line with other characters than ASCII has one of these.
const ISO_2022_JP_ESCAPES: [&[u8]; 4] = [b"\x1B$B", b"\x1B$@", b"\x1B(J", b"\x1B(I"];
/// A literal with more spellings than this in one encoding is shortened.
const MAX_SPELLINGS: usize = 4;

/// The codes of each character.
type Codes = BTreeMap<char, Vec<Vec<u8>>>;

/// Returns strings of which a line in a legacy encoding has one, if its text has one of `literals`.
/// `named` are encodings to cover beside those that can be guessed or declared.
pub fn in_legacy_encodings(literals: &[&str], named: &[&'static Encoding]) -> Vec<Vec<u8>> {
    let letters: BTreeSet<_> =
        literals.iter().flat_map(|it| it.chars()).filter(|it| !it.is_ascii()).collect();
    let mut spellings = Vec::from(ISO_2022_JP_ESCAPES.map(<[u8]>::to_vec));
    for encoding in GUESSABLE.iter().chain(&DECLARABLE).chain(named) {
        let codes = codes(encoding, &letters);
        spellings.extend(literals.iter().flat_map(|literal| spell(literal, &codes)));
    }
    spellings
}

/// An encoder knows only one code for a character, and none for some that files do hold. So this
/// decodes every code of up to three bytes, and asks the encoder only for the longer ones of GB18030.
fn codes(encoding: &'static Encoding, letters: &BTreeSet<char>) -> Codes {
    let mut codes = Codes::new();
    let mut buffer = [0; 16];
    let mut try_code = |code: &[u8]| {
        let mut decoder = encoding.new_decoder_without_bom_handling();
        let (_, _, length) = decoder.decode_to_utf8_without_replacement(code, &mut buffer, true);
        let letter = str::from_utf8(&buffer[..length]).ok().and_then(|text| text.chars().next());
        if let Some(letter) = letter.filter(|letter| letters.contains(letter)) {
            codes.entry(letter).or_default().push(code.to_vec());
        }
        letter.is_some()
    };
    for lead in 0x80..=0xFF {
        if try_code(&[lead]) || encoding.is_single_byte() {
            continue;
        }
        for trail in 0x40..=0xFE {
            try_code(&[lead, trail]);
            if encoding == EUC_JP && lead >= 0xA1 && trail >= 0xA1 {
                try_code(&[0x8F, lead, trail]);
            }
        }
    }
    if encoding == GB18030 {
        for letter in letters {
            let code = encoding.encode(&letter.to_string()).0.into_owned();
            codes.entry(*letter).or_default().extend((code.len() == 4).then_some(code));
        }
    }
    codes
}

/// Returns each spelling of the literal, or of its start. There is none if a character has no code.
fn spell(literal: &str, codes: &Codes) -> Vec<Vec<u8>> {
    let mut spellings = vec![Vec::new()];
    for letter in literal.chars() {
        if spellings.len() > MAX_SPELLINGS {
            break;
        } else if letter.is_ascii() {
            spellings.iter_mut().for_each(|start| start.push(letter as u8));
        } else {
            let codes = codes.get(&letter).into_iter().flatten();
            spellings = codes
                .flat_map(|code| spellings.iter().map(move |start| [&start[..], code].concat()))
                .collect();
        }
    }
    spellings
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_code_of_a_character_is_found() {
        let cases: [(_, &[u8]); 6] = [
            ("a≒", b"a\x81\xE0"),
            ("a≒", b"a\x87\x90"),
            ("é", b"\x8F\xAB\xB1"),
            ("é", b"\xE9"),
            ("😀", b"\x94\x39\xFC\x36"),
            ("€", b"\x80"),
        ];
        for (literal, spelling) in cases {
            let spellings = in_legacy_encodings(&[literal], &[]);
            assert!(spellings.iter().any(|it| it == spelling), "{literal}: {spellings:X?}");
        }
    }
}
