//! Symbol fonts, in which a character's code says nothing about what it shows.

use crate::xml::Element;

/// Office moves the codes of such a font into this private area of Unicode.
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
const WEBDINGS: [(u32, &str); 2] = [(0x61, "✓"), (0x72, "✗")];
const FONTS: [Font; 6] = [
    Font { name: "Symbol", runs: &SYMBOL },
    Font { name: "Wingdings", runs: &WINGDINGS },
    Font { name: "Wingdings 2", runs: &WINGDINGS_2 },
    Font { name: "Wingdings 3", runs: &[] },
    Font { name: "Webdings", runs: &WEBDINGS },
    Font { name: "Marlett", runs: &WEBDINGS },
];
/// The bullets that say whether an item is done. Others are only ornaments.
const STATE_BULLETS: &str = "☐☑☒✓✔✕✖✗✘✅❌❎";

/// The default stands for any ordinary font.
#[derive(Clone, Copy, Default)]
pub struct Font {
    name: &'static str,
    runs: &'static [(u32, &'static str)],
}

impl Font {
    pub fn named(name: &str) -> Self {
        FONTS.into_iter().find(|font| font.name.eq_ignore_ascii_case(name)).unwrap_or_default()
    }

    pub fn is_symbolic(self) -> bool {
        !self.name.is_empty()
    }
}

pub fn is_private(character: char) -> bool {
    (PRIVATE_AREA..=PRIVATE_AREA + 0xFF).contains(&character.into())
}

/// Returns the marker of a list item with this bullet. A tick, a cross or a box follows the dash.
pub fn bullet_marker(bullet: &str, font: Font) -> String {
    let first = String::from_iter(bullet.chars().take(1));
    match in_font(&first, font) {
        shown if !shown.is_empty() && STATE_BULLETS.contains(&shown) => format!("- {shown}"),
        _ => "-".to_owned(),
    }
}

pub fn checkbox(is_checked: bool) -> &'static str {
    if is_checked { "☒" } else { "☐" }
}

/// Converts a `sym` element.
pub fn of_element(symbol: &Element) -> String {
    let code = symbol.attribute("char").and_then(|digits| u32::from_str_radix(digits, 16).ok());
    let character = code.and_then(char::from_u32).unwrap_or(char::REPLACEMENT_CHARACTER);
    in_font(&character.to_string(), Font::named(symbol.attribute("font").unwrap_or_default()))
}

/// Returns what text shows in a font.
pub fn in_font(text: &str, font: Font) -> String {
    if !font.is_symbolic() {
        return text.to_owned();
    }
    let shown = |character: char| {
        let code = u32::from(character);
        let code = code.checked_sub(PRIVATE_AREA).unwrap_or(code);
        let in_run =
            |(start, run): &(u32, &str)| run.chars().nth(code.checked_sub(*start)? as usize);
        match font.runs.iter().find_map(in_run) {
            Some(symbol) => symbol.to_string(),
            None if code == 0x20 => " ".to_owned(),
            None if code > 0xFF || character.is_ascii_whitespace() => character.to_string(),
            None => format!("[{} {code:02X}]", font.name),
        }
    };
    text.chars().map(shown).collect()
}
