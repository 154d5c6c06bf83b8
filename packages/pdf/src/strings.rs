//! Decodes the strings that stand outside a page's content, such as titles.

/// PDFDocEncoding from 0x80 to 0xA0. The rest of it is Latin-1.
const HIGH_CHARACTERS: &str = "•†‡…—–ƒ⁄‹›−‰„“”‘’‚™ﬁﬂŁŒŠŸŽıłœšž\u{FFFD}€";

pub fn decode(bytes: &[u8]) -> String {
    let utf16 = |units: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&units.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>())
    };
    let character = |&byte: &u8| {
        let high = byte.checked_sub(0x80).and_then(|at| HIGH_CHARACTERS.chars().nth(at.into()));
        high.unwrap_or(byte.into())
    };
    match bytes {
        [0xFE, 0xFF, units @ ..] => utf16(units, u16::from_be_bytes),
        [0xFF, 0xFE, units @ ..] => utf16(units, u16::from_le_bytes),
        [0xEF, 0xBB, 0xBF, text @ ..] => String::from_utf8_lossy(text).into_owned(),
        _ => bytes.iter().map(character).collect(),
    }
}

pub fn one_line(bytes: &[u8]) -> String {
    let text = decode(bytes).replace(char::is_control, " ");
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
