//! Splits a format code into sections, and those into tokens.

use std::cmp::Ordering;

#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    Literal(String),
    /// `0`, `#` or `?`.
    Digit(char),
    Point,
    Comma,
    Percent,
    Slash,
    Exponent {
        letter: char,
        shows_plus: bool,
    },
    General,
    /// `@`, which stands for a cell's text.
    Text,
    /// A run of one letter in lower case, such as `mmm`, and its length.
    Date(char, usize),
    /// A duration's total in one unit, such as `[h]`.
    Elapsed(char, usize),
    /// The words for before and after noon.
    Meridiem(&'static str, &'static str),
}

#[derive(Default)]
pub struct Section {
    pub tokens: Vec<Token>,
    pub condition: Option<Condition>,
    pub has_colour: bool,
    /// From a tag such as `[$-411]`. The low 16 bits are a language, and the next 8 a calendar.
    pub locale: u32,
}

/// Says on which sides of a bound a value may be.
#[derive(Clone, Copy)]
pub struct Condition {
    bound: f64,
    below: bool,
    at: bool,
    above: bool,
}

/// What letters with no quotes stand for. Programs write currencies and units so, as in `USD 0.00`.
#[derive(Clone, Copy, PartialEq)]
enum Letters {
    DateParts,
    Words,
}

const COLOURS: [&str; 9] =
    ["black", "blue", "cyan", "green", "magenta", "red", "white", "yellow", "color"];
const HIJRI_CALENDAR: u32 = 6 << 16;

impl Token {
    /// What it shows where it is no placeholder.
    pub fn literal(&self) -> &str {
        match self {
            Self::Literal(text) => text,
            Self::Point => ".",
            Self::Comma => ",",
            Self::Percent => "%",
            Self::Slash => "/",
            _ => "",
        }
    }

    pub fn is_digit(&self) -> bool {
        matches!(self, Self::Digit(_))
    }
}

impl Condition {
    pub const POSITIVE: Self = Self { bound: 0.0, below: false, at: false, above: true };
    pub const AT_LEAST_ZERO: Self = Self { at: true, ..Self::POSITIVE };
    pub const NEGATIVE: Self = Self { below: true, above: false, ..Self::POSITIVE };

    fn parse(text: &str) -> Option<Self> {
        let (operator, bound) = text.split_at(text.find(|it| !"<=>".contains(it))?);
        let [below, at, above] = ['<', '=', '>'].map(|sign| operator.contains(sign));
        Some(Self { bound: bound.trim().parse().ok()?, below, at, above })
    }

    pub fn holds(self, value: f64) -> bool {
        match value.partial_cmp(&self.bound) {
            Some(Ordering::Less) => self.below,
            Some(Ordering::Greater) => self.above,
            _ => self.at,
        }
    }

    pub fn holds_only_below_zero(self) -> bool {
        !self.above && self.bound <= 0.0 && !self.holds(0.0)
    }

    pub fn holds_above_zero(self) -> bool {
        self.above && self.bound <= 0.0
    }
}

impl Section {
    pub fn is_date(&self) -> bool {
        let is_date =
            |it: &Token| matches!(it, Token::Date(..) | Token::Elapsed(..) | Token::Meridiem(..));
        self.tokens.iter().any(is_date)
    }

    /// Whether it has a placeholder that no date has.
    fn shows_number(&self) -> bool {
        let tokens = &self.tokens;
        // Zeros that follow a year or a time of day are part of it, as in `hh:mm:00`.
        let is_surely_date = |index: usize| match &tokens[index] {
            Token::Date('y', 2..) => true,
            Token::Date('h', _) => tokens.get(index + 1).is_some_and(|it| it.literal() == ":"),
            _ => false,
        };
        tokens.iter().enumerate().any(|(index, token)| match token {
            Token::Digit('0') => {
                !self.is_fraction_of_seconds(index) && !(0..index).any(is_surely_date)
            }
            Token::Digit(_) | Token::General | Token::Text => true,
            _ => false,
        })
    }

    fn is_fraction_of_seconds(&self, index: usize) -> bool {
        let mut before = self.tokens[..index].iter().rev().skip_while(|token| token.is_digit());
        let has_point = before.next().is_some_and(|it| matches!(it.literal(), "." | ","));
        let has_seconds = matches!(before.next(), Some(Token::Date('s', _) | Token::Elapsed(..)));
        has_point && has_seconds
    }

    /// In a date, only the zeros of a fraction of seconds are placeholders.
    fn fix_stray_zeros(&mut self) {
        for index in 0..self.tokens.len() {
            if self.tokens[index].is_digit() && !self.is_fraction_of_seconds(index) {
                self.tokens[index] = Token::Literal("0".into());
            }
        }
    }

    /// The signs and words that it puts around a number.
    pub fn wording(&self) -> String {
        let literals = self.tokens.iter().filter(|token| matches!(token, Token::Literal(_)));
        literals.flat_map(|token| token.literal().split_whitespace()).collect()
    }

    /// Reads what stands in square brackets.
    fn add_tag(&mut self, tag: &str) {
        let lower = tag.to_ascii_lowercase();
        let is_run_of = |unit: &char| !tag.is_empty() && lower.chars().all(|it| it == *unit);
        if let Some(tag) = tag.strip_prefix('$') {
            let (currency, locale) = tag.split_once('-').unwrap_or((tag, ""));
            self.tokens.push(Token::Literal(currency.into()));
            let (language, calendar) = locale.split_once(',').unwrap_or((locale, "0"));
            let hexadecimal = |digits| u32::from_str_radix(digits, 16).unwrap_or(0);
            let language = if language.starts_with("zh-TW") { "404" } else { language };
            self.locale |= hexadecimal(language) | (hexadecimal(calendar) & 0xFF) << 16;
        } else if tag.starts_with(['<', '=', '>']) {
            self.condition = Condition::parse(tag);
        } else if let Some(unit) = ['h', 'm', 's'].into_iter().find(is_run_of) {
            self.tokens.push(Token::Elapsed(unit, tag.len()));
        } else {
            self.has_colour |= COLOURS.iter().any(|colour| lower.starts_with(colour));
        }
    }
}

pub fn sections(code: &str) -> Vec<Section> {
    let mut sections = Vec::new();
    let mut remaining = Some(code);
    while let Some(code) = remaining {
        let (mut section, rest) = first_section(code, Letters::DateParts);
        if section.shows_number() {
            section = first_section(code, Letters::Words).0;
        } else {
            section.fix_stray_zeros();
        }
        sections.push(section);
        remaining = rest;
    }
    sections
}

/// Returns the code after the section too, if another follows.
fn first_section(mut code: &str, letters: Letters) -> (Section, Option<&str>) {
    let mut section = Section::default();
    while let Some(first) = code.chars().next() {
        let rest = &code[first.len_utf8()..];
        code = match first {
            ';' => return (section, Some(rest)),
            '[' => {
                let (tag, rest) = rest.split_once(']').unwrap_or((rest, ""));
                section.add_tag(tag);
                rest
            }
            'B' if rest.starts_with(['1', '2']) => {
                section.locale |= if rest.starts_with('2') { HIJRI_CALENDAR } else { 0 };
                &rest[1..]
            }
            _ => {
                let follows_digits = section.tokens.iter().any(Token::is_digit);
                let (token, rest) = token(code, first, letters, follows_digits);
                section.tokens.push(token);
                rest
            }
        };
    }
    (section, None)
}

/// Reads the token that `code` starts with, and returns the rest too.
fn token(code: &str, first: char, letters: Letters, follows_digits: bool) -> (Token, &str) {
    let words = [
        ("General", Token::General),
        ("G/標準", Token::General),
        ("G/通用格式", Token::General),
        ("AM/PM", Token::Meridiem("AM", "PM")),
        ("A/P", Token::Meridiem("A", "P")),
        ("上午/下午", Token::Meridiem("上午", "下午")),
    ];
    for (word, token) in words {
        if code.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word)) {
            return (token, &code[word.len()..]);
        }
    }
    let rest = &code[first.len_utf8()..];
    let (next, after_next) = rest.split_at(rest.ceil_char_boundary(1));
    let letter = first.to_ascii_lowercase();
    let after_run = code.trim_start_matches(|it: char| it.to_ascii_lowercase() == letter);
    let run = code.len() - after_run.len();
    match letter {
        '"' => {
            let (text, rest) = rest.split_once('"').unwrap_or((rest, ""));
            (Token::Literal(text.into()), rest)
        }
        '\\' => (Token::Literal(next.into()), after_next),
        // These leave a character's width free, and fill the cell with a character.
        '_' => (Token::Literal(" ".into()), after_next),
        '*' => (Token::Literal(String::new()), after_next),
        '0' | '#' | '?' => (Token::Digit(first), rest),
        '.' => (Token::Point, rest),
        ',' => (Token::Comma, rest),
        '%' => (Token::Percent, rest),
        '/' => (Token::Slash, rest),
        '@' => (Token::Text, rest),
        'e' if follows_digits && matches!(next, "+" | "-") => {
            (Token::Exponent { letter: first, shows_plus: next == "+" }, after_next)
        }
        // The point of `Rs.` and the slash of `km/h` belong to their words.
        _ if letters == Letters::Words && first.is_alphabetic() && matches!(next, "." | "/") => {
            (Token::Literal(format!("{first}{next}")), after_next)
        }
        _ if letters == Letters::Words => (Token::Literal(first.into()), rest),
        'y' | 'm' | 'd' | 'h' | 's' | 'e' | 'g' | 'b' => (Token::Date(letter, run), after_run),
        'a' if run >= 3 => (Token::Date('d', run), after_run),
        _ => (Token::Literal(first.into()), rest),
    }
}
