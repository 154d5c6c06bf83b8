//! Excel's number formats, which turn a stored number into the text that a cell shows.
//!
//! A code such as `#,##0.00;[Red](#,##0.00)` has up to four sections. The value chooses one, and
//! `date` or `number` fills in its placeholders.

mod date;
mod decimal;
mod number;
mod parse;

pub use date::Epoch;
pub use decimal::general;
use parse::{Condition, Section, Token};

/// Excel allows 255 characters.
const MAX_CODE_BYTES: usize = 1024;

pub enum Format {
    Sections {
        numbers: Vec<Section>,
        text: Option<Section>,
    },
    /// A date, a time or both, as the value has them.
    DateOrTime,
}

impl Format {
    pub fn parse(code: &str) -> Self {
        let is_usable = !code.is_empty() && code.len() <= MAX_CODE_BYTES;
        let mut numbers = parse::sections(if is_usable { code } else { "General" });
        let has_fourth = numbers.len() > 3;
        let text = numbers.pop_if(|last| has_fourth || last.tokens.contains(&Token::Text));
        Self::Sections { numbers, text }
    }

    /// A format that a file names by number alone. Where the look of a date depends on the
    /// reader's region, it is ISO 8601, which cannot be misread.
    pub fn built_in(id: u32) -> Self {
        Self::parse(match id {
            1 | 59 => "0",
            2 | 60 => "0.00",
            3 | 61 => "#,##0",
            4 | 62 => "#,##0.00",
            5 | 6 => "$#,##0;($#,##0)",
            7 | 8 => "$#,##0.00;($#,##0.00)",
            9 | 67 => "0%",
            10 | 68 => "0.00%",
            11 => "0.00E+00",
            12 | 69 => "# ?/?",
            13 | 70 => "# ??/??",
            14 | 27..=31 | 36 | 50 | 51 | 54 | 57 | 58 | 71..=74 | 81 => "yyyy-mm-dd",
            15 => "d-mmm-yy",
            16 => "d-mmm",
            17 => "mmm-yy",
            18 => "h:mm AM/PM",
            19 => "h:mm:ss AM/PM",
            20 | 32 | 75 => "h:mm",
            21 | 33 | 76 => "h:mm:ss",
            22 | 77 => "yyyy-mm-dd h:mm",
            // These are dates in some East Asian regions, and times in others.
            34 | 35 | 52 | 53 | 55 | 56 => return Self::DateOrTime,
            37 | 38 => "#,##0;(#,##0)",
            39 | 40 => "#,##0.00;(#,##0.00)",
            41 => "#,##0;(#,##0);-",
            42 => "$#,##0;$(#,##0);$-",
            43 => "#,##0.00;(#,##0.00);-",
            44 => "$#,##0.00;$(#,##0.00);$-",
            45 | 78 => "mm:ss",
            46 | 79 => "[h]:mm:ss",
            47 | 80 => "mm:ss.0",
            48 => "##0.0E+0",
            _ => "General",
        })
    }

    pub fn is_date(&self) -> bool {
        match self {
            Self::Sections { numbers, .. } => numbers.iter().any(Section::is_date),
            Self::DateOrTime => true,
        }
    }

    /// `value` must be finite. The spaces that only align it in its cell are left out.
    pub fn number(&self, value: f64, epoch: Epoch) -> String {
        let Self::Sections { numbers, .. } = self else {
            return Self::parse(date::iso_code(value)).number(value, epoch);
        };
        let Some((section, needs_minus)) = choose(numbers, value) else { return general(value) };
        let value = if needs_minus { value } else { value.abs() };
        let text = if section.is_date() {
            date::write(section, value, epoch)
                .unwrap_or_else(|| format!("[not a date: {}]", general(value)))
        } else {
            number::write(&section.tokens, value)
        };
        Vec::from_iter(text.split(' ').filter(|word| !word.is_empty())).join(" ")
    }

    /// Returns the pieces of what a cell with this text shows.
    pub fn text<'a>(&'a self, text: &'a str) -> Vec<&'a str> {
        let Self::Sections { text: Some(section), .. } = self else { return vec![text] };
        let piece = |token: &'a Token| if *token == Token::Text { text } else { token.literal() };
        section.tokens.iter().map(piece).collect()
    }
}

/// Finds the section for a value, and whether a minus sign must be added to it.
fn choose(sections: &[Section], value: f64) -> Option<(&Section, bool)> {
    let first = sections.first()?;
    let implied = |index| match (index, sections.len()) {
        (0, 2) if sections[1].condition.is_none() => Some(Condition::AT_LEAST_ZERO),
        (0, 2..) => Some(Condition::POSITIVE),
        (1, 3..) => Some(Condition::NEGATIVE),
        _ => None,
    };
    let condition = |index: usize| sections[index].condition.or(implied(index));
    let index = (0..sections.len()).find(|it| condition(*it).is_none_or(|it| it.holds(value)))?;
    let section = &sections[index];
    // A section that only negative numbers reach has its own way to show the sign.
    let is_for_negatives = match condition(index) {
        Some(condition) => condition.holds_only_below_zero(),
        None => index == 1 && condition(0).is_some_and(Condition::holds_above_zero),
    };
    // If that way is only a colour, text would lose it.
    let is_only_coloured = section.has_colour && section.wording() == first.wording();
    Some((section, !is_for_negatives || is_only_coloured))
}

#[cfg(test)]
mod tests;
