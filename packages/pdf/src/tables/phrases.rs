//! Phrases, which are words that stand so close that they must belong to one cell, and their lines.

use std::cell::OnceCell;
use std::ops::Range;

use hayro::kurbo::Point;

use super::span::Span;
use crate::compare::greater;
use crate::drawing::{self, Glyph, letters, upright};

/// Baselines that are closer than this, in ems, are one line.
pub const SAME_LINE: f64 = 0.45;
const USUAL_WORD_BYTES: usize = 24;

#[derive(Clone)]
pub struct Phrase {
    pub text: String,
    pub span: Span,
    pub baseline: f64,
    pub size: f64,
    pub weight: f32,
    /// Its place in [`Drawn::glyphs`], with any leader dots that follow it.
    pub glyphs: Range<usize>,
    /// Its words, if it has several.
    words: Vec<Phrase>,
    /// It is worked out when it is first needed, since that is often.
    content: OnceCell<Content>,
    /// Whether a row of dots leads from it to the next cell.
    pub has_leader: bool,
    /// Whether its text runs in another direction than the table's.
    pub is_turned: bool,
    /// Whether its glyphs are all as wide as a typewriter's.
    pub is_typed: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Content {
    Number,
    /// A tick, or a sign that stands for a missing number.
    Sign,
    Text,
}

impl Phrase {
    /// Begins a word. `glyphs` is the place of that glyph, and of any leader dots that it begins.
    pub fn of_glyph(glyph: &Glyph, text: &str, glyphs: Range<usize>) -> Self {
        Self {
            text: String::with_capacity(USUAL_WORD_BYTES) + text,
            span: Span::new(glyph.left, glyph.right),
            baseline: glyph.baseline,
            size: glyph.size,
            weight: glyph.weight,
            glyphs,
            words: Vec::new(),
            content: OnceCell::new(),
            has_leader: false,
            is_turned: false,
            is_typed: glyph.is_typed(),
        }
    }

    /// Returns about the height of the middle of its small letters.
    pub fn center_y(&self) -> f64 {
        self.baseline - 0.3 * self.size
    }

    /// Returns whether it is mostly digits, as an amount, a share or a date is.
    pub fn is_number(&self) -> bool {
        self.content() == Content::Number
    }

    /// Returns whether it is a number, or a tick or a sign that stands for a missing one.
    pub fn is_value(&self) -> bool {
        self.content() != Content::Text
    }

    fn content(&self) -> Content {
        *self.content.get_or_init(|| {
            let text = self.text.as_str();
            let digits = text.matches(char::is_numeric).count();
            let has_few_letters = || text.matches(char::is_alphabetic).nth(digits.min(3)).is_none();
            if digits > 0 && !text.starts_with(char::is_alphabetic) && has_few_letters() {
                Content::Number
            } else if !text.contains(char::is_alphanumeric) && !self.is_prefix()
                || self.is_tick()
                || ["(X)", "NA", "(NA)", "N/A", "n/a", "n.a."].contains(&text)
            {
                Content::Sign
            } else {
                Content::Text
            }
        })
    }

    pub fn is_tick(&self) -> bool {
        ["X", "✓", "✔", "✗", "●", "[x]", "[ ]"].contains(&self.text.as_str())
    }

    pub fn has_word(&self) -> bool {
        let is_ideograph = |letter: char| ('\u{3040}'..='\u{D7A3}').contains(&letter);
        let mut runs = self.text.split(|letter: char| !letter.is_alphabetic());
        runs.any(|run| run.chars().count() >= 3 || run.contains(is_ideograph))
    }

    /// Returns whether it is a bullet or a currency sign, which belongs to what follows it.
    pub fn is_prefix(&self) -> bool {
        self.text
            .parse()
            .is_ok_and(|sign| letters::is_bullet(sign) || matches!(sign, '$' | '£' | '€' | '¥'))
    }

    /// Returns whether it is the mark of a list's item, such as "•", "3." or "(a)".
    pub fn is_item_mark(&self) -> bool {
        let inner = self.text.trim_start_matches(['(', '[']).trim_end_matches([')', ']', '.']);
        let length = inner.chars().count();
        length <= 1 && !inner.starts_with(char::is_numeric)
            || length <= 4 && inner.len() < self.text.len()
    }

    /// Returns whether it begins like the continuation of a sentence.
    pub fn goes_on(&self) -> bool {
        self.text.starts_with(|first: char| first.is_lowercase() || "(&".contains(first))
    }

    /// Returns whether it is as long as a line of running text.
    pub fn is_prose(&self) -> bool {
        self.span.length() > 11.0 * self.size
            && self.text.chars().filter(|it| it.is_alphabetic()).count() * 2 > self.text.len() / 2
    }

    /// Returns it as it stands on a page that is turned by so many degrees, as if it were a word
    /// at its own middle.
    pub fn turned(&self, degrees: i16) -> Self {
        let Point { x, y } = upright(degrees) * Point::new(self.span.middle(), self.center_y());
        let span = Span::new(x, x).widened(0.3 * self.size);
        Self { span, baseline: y + 0.3 * self.size, is_turned: true, ..self.clone() }
    }

    pub fn words(&self) -> &[Self] {
        if self.words.is_empty() { std::slice::from_ref(self) } else { &self.words }
    }

    pub fn push_word(&mut self, next: Self) {
        if self.words.is_empty() {
            self.words.push(self.clone());
        }
        if next.size > 1.1 * self.size {
            (self.baseline, self.size) = (next.baseline, next.size);
        }
        self.span = self.span.union(next.span);
        self.glyphs.end = next.glyphs.end;
        self.has_leader = next.has_leader;
        self.is_typed &= next.is_typed;
        self.text.extend([" ", &next.text]);
        self.content.take();
        self.words.push(next);
    }

    /// Returns the gap in ems to other text, if that follows on the same line.
    pub fn gap_to(&self, span: Span, baseline: f64, size: f64) -> Option<f64> {
        let em = greater(self.size, size);
        let gap = -self.span.overlap(span) / em;
        ((baseline - self.baseline).abs() < 0.6 * em && gap > -1.0).then_some(gap)
    }
}

/// The phrases at one height, from left to right.
pub struct Line<'p> {
    pub baseline: f64,
    pub size: f64,
    pub phrases: Vec<&'p Phrase>,
}

impl Line<'_> {
    pub fn center_y(&self) -> f64 {
        self.baseline - 0.3 * self.size
    }

    pub fn span(&self) -> Span {
        Span::around(self.phrases.iter().map(|phrase| phrase.span))
    }

    /// Returns the heights between this line and another, at which a rule would part them.
    pub fn until(&self, other: &Self) -> Span {
        Span::new(self.center_y(), other.center_y())
    }

    /// Returns the distance between the two baselines, in ems.
    pub fn distance(&self, other: &Self) -> f64 {
        (self.baseline - other.baseline).abs() / greater(self.size, other.size)
    }
}

/// Returns whether `phrases` are clearly bolder than `others`, as far as that is known.
pub fn are_bolder(phrases: &[&Phrase], others: &[&Phrase]) -> bool {
    let [own, other] =
        [phrases, others].map(|all| drawing::mean_weight(all.iter().map(|it| it.weight)));
    other > 0.0 && own > 1.2 * other
}

/// Years, and ranges such as "2010–11", head columns more often than they fill them.
pub fn is_period(text: &str) -> bool {
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    digits == 4 && (text.starts_with("19") || text.starts_with("20")) && !text.contains(['.', ','])
}

pub fn in_lines<'p>(lines: &[Line<'p>]) -> Vec<&'p Phrase> {
    lines.iter().flat_map(|line| &line.phrases).copied().collect()
}

/// Sorts phrases into lines, from the top down.
pub fn lines(mut phrases: Vec<&Phrase>) -> Vec<Line<'_>> {
    phrases.sort_by(|one, other| one.baseline.total_cmp(&other.baseline));
    let mut lines = Vec::<Line>::new();
    for phrase in phrases {
        let (baseline, size) = (phrase.baseline, phrase.size);
        match lines.last_mut() {
            Some(line) if baseline - line.baseline < SAME_LINE * greater(line.size, size) => {
                if size > 1.1 * line.size {
                    (line.baseline, line.size) = (baseline, size);
                }
                line.phrases.push(phrase);
            }
            _ => lines.push(Line { baseline, size, phrases: vec![phrase] }),
        }
    }
    for line in &mut lines {
        line.phrases.sort_by(|one, other| one.span.start.total_cmp(&other.span.start));
    }
    lines
}
