//! Symbol fonts, in which a character's code says nothing about what it shows.

use crate::xml::Element;

/// Word moves the codes of such a font into this private area of Unicode.
const PRIVATE_AREA: u32 = 0xF000;
/// What the font Symbol shows, as runs that each start at a code.
const SYMBOL: [(u32, &str); 4] = [
    (0x20, " !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_"),
    (0x61, "αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼"),
    (0xA0, "€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…"),
    (0xC0, "ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊〈®©™∑"),
];
const WINGDINGS: [(u32, &str); 7] = [
    (0x4A, "☺😐☹"),
    (0x6C, "●❍■☐☐☐☐"),
    (0x78, "☒"),
    (0xA7, "▪☐"),
    (0xDF, "←→↑↓"),
    (0xE7, "←→↑↓"),
    (0xFB, "✗✓☒☑"),
];
const WINGDINGS_2: [(u32, &str); 2] = [(0x4F, "✗✓☒☑☒☒"), (0xA3, "☐")];

pub fn checkbox(is_checked: bool) -> &'static str {
    if is_checked { "☒" } else { "☐" }
}

/// Converts a `sym` element.
pub fn of_element(symbol: &Element) -> String {
    let code = symbol.attribute("char").and_then(|digits| u32::from_str_radix(digits, 16).ok());
    let character = code.and_then(char::from_u32).unwrap_or(char::REPLACEMENT_CHARACTER);
    in_font(&character.to_string(), symbol.attribute("font").unwrap_or_default())
}

/// Returns what text shows in a font.
pub fn in_font(text: &str, font: &str) -> String {
    let runs: &[_] = match font {
        "Symbol" => &SYMBOL,
        "Wingdings" => &WINGDINGS,
        "Wingdings 2" => &WINGDINGS_2,
        "Wingdings 3" | "Webdings" => &[],
        _ => return text.to_owned(),
    };
    let shown = |character: char| {
        let code = u32::from(character);
        let code = code.checked_sub(PRIVATE_AREA).unwrap_or(code);
        let in_run =
            |(start, run): &(u32, &str)| run.chars().nth(code.checked_sub(*start)? as usize);
        match runs.iter().find_map(in_run) {
            Some(symbol) => symbol.to_string(),
            None if code == 0x20 => " ".to_owned(),
            None if code > 0xFF => character.to_string(),
            None => format!("[{font} {code:02X}]"),
        }
    };
    text.chars().map(shown).collect()
}
