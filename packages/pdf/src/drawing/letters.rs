//! Turns typesetters' forms of characters into those that one would type.

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

pub const UNKNOWN: char = char::REPLACEMENT_CHARACTER;

pub fn push(text: &mut String, letter: char) {
    match letter {
        ' '..='~' => text.push(letter),
        // Ligatures, the joined forms of Arabic, and radicals that fonts give for ideographs.
        '\u{FB00}'..='\u{FDFF}' | '\u{FE70}'..='\u{FEFC}' | '\u{2F00}'..='\u{2FDF}' => {
            text.extend(letter.nfkc());
        }
        '\u{200B}' | '\u{FEFF}' => {}
        // Word gives its usual bullets as private characters.
        '\u{F0B7}' | '\u{F0A7}' => text.push('•'),
        _ if letter.is_whitespace() => text.push(' '),
        _ if letter.is_control() => text.push(UNKNOWN),
        _ => text.push(letter),
    }
}

pub fn push_all(text: &mut String, letters: &str) {
    letters.chars().for_each(|letter| push(text, letter));
}

/// Returns whether `letter` can only be a bullet. The private characters are those of Wingdings.
pub fn is_bullet(letter: char) -> bool {
    "•◦▪❖►▸➢➤‣⁃\u{F076}\u{F0D8}".contains(letter)
}

/// For a bitmap font that names no characters. Nearly all are TeX's, whose codes follow ASCII.
pub fn push_code(text: &mut String, code: u32) {
    match u8::try_from(code) {
        Ok(11 | 27) => text.push_str("ff"),
        Ok(12 | 28) => text.push_str("fi"),
        Ok(13 | 29) => text.push_str("fl"),
        Ok(14 | 30) => text.push_str("ffi"),
        Ok(15 | 31) => text.push_str("ffl"),
        Ok(ascii @ b' '..=b'z') => text.push(ascii.into()),
        _ => text.push(UNKNOWN),
    }
}

/// A letter with an accent that was drawn as a glyph of its own.
pub fn accented(letter: &str, accent: &str) -> Option<String> {
    let mark = match accent {
        "`" => '\u{300}',
        "´" => '\u{301}',
        "ˆ" | "^" => '\u{302}',
        "˜" | "~" => '\u{303}',
        "¯" => '\u{304}',
        "˘" => '\u{306}',
        "˙" => '\u{307}',
        "¨" => '\u{308}',
        "˚" => '\u{30A}',
        "˝" => '\u{30B}',
        "ˇ" => '\u{30C}',
        "¸" => '\u{327}',
        "˛" => '\u{328}',
        _ => return None,
    };
    let letter = if letter == "ı" { 'i' } else { letter.parse().ok()? };
    letter.is_alphabetic().then(|| [letter, mark].into_iter().nfc().collect())
}

/// The text for a glyph with no width that TeX draws first, and the glyph that it then lies on.
pub fn overlaid(overlay: &str, base: &str) -> Option<String> {
    match overlay.parse().ok()? {
        // The bar of this arrow has no character of its own.
        UNKNOWN if base == "→" => Some("↦".into()),
        mark if is_combining_mark(mark) && base != " " => {
            Some(base.chars().chain([mark]).nfc().collect())
        }
        _ => None,
    }
}
