//! Cuts text into phrases: words that stand so close that they must belong to one cell.

use std::ops::Range;

use hayro::kurbo::Point;

use super::ruling::{Rule, Ruling};
use super::span::Span;
use crate::drawing::{self, Drawn, Glyph, letters, upright};

// In ems.
const WORD_GAP: f64 = 0.2;
/// No wider gap is a space between words, unless the page draws a space there.
const MAX_SPACE: f64 = 0.48;
const MAX_STRETCHED_SPACE: f64 = 0.85;
const SAME_LINE: f64 = 0.45;
/// This many dots lead the eye to the next cell, and this many dashes are a typed rule.
const LEAST_REPEATS: usize = 4;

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
    pub has_leader: bool,
    pub is_turned: bool,
    /// Whether its glyphs are all as wide as a typewriter's.
    pub is_typed: bool,
}

impl Phrase {
    /// Returns about the middle of its small letters.
    pub fn height(&self) -> f64 {
        self.baseline - 0.3 * self.size
    }

    /// Returns whether it is mostly digits, as an amount, a share or a date is.
    pub fn is_number(&self) -> bool {
        let digits = self.text.chars().filter(|letter| letter.is_numeric()).count();
        let letters = self.text.chars().filter(|letter| letter.is_alphabetic()).count();
        digits > 0 && letters <= digits.min(3) && !self.text.starts_with(char::is_alphabetic)
    }

    /// Returns whether it is a number, or a tick or a sign that stands for a missing one.
    pub fn is_value(&self) -> bool {
        self.is_number()
            || !self.text.contains(char::is_alphanumeric) && !self.is_prefix()
            || self.is_tick()
            || ["(X)", "NA", "(NA)", "N/A", "n/a", "n.a."].contains(&self.text.as_str())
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
        self.text.parse().is_ok_and(|sign| letters::is_bullet(sign) || "$£€¥".contains(sign))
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
        let Point { x, y } = upright(degrees) * Point::new(self.span.middle(), self.height());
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
        self.words.push(next);
    }

    /// Returns the gap to `next` in ems, if that follows on the same line.
    fn gap_to(&self, span: Span, baseline: f64, size: f64) -> Option<f64> {
        let em = self.size.max(size);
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
    pub fn height(&self) -> f64 {
        self.baseline - 0.3 * self.size
    }

    pub fn span(&self) -> Span {
        Span::around(self.phrases.iter().map(|phrase| phrase.span))
    }

    /// Returns the heights between this line and another, at which a rule would part them.
    pub fn until(&self, other: &Self) -> Span {
        Span::new(self.height(), other.height())
    }

    /// Returns the distance between the two baselines, in ems.
    pub fn distance(&self, other: &Self) -> f64 {
        (self.baseline - other.baseline).abs() / self.size.max(other.size)
    }
}

/// Returns whether `phrases` are clearly bolder than `others`, as far as that is known.
pub fn are_bolder(phrases: &[&Phrase], others: &[&Phrase]) -> bool {
    let [own, other] =
        [phrases, others].map(|all| drawing::mean_weight(all.iter().map(|it| it.weight)));
    other > 0.0 && own > 1.2 * other
}

/// Sorts phrases into lines, from the top down.
pub fn lines(mut phrases: Vec<&Phrase>) -> Vec<Line<'_>> {
    phrases.sort_by(|one, other| one.baseline.total_cmp(&other.baseline));
    let mut lines = Vec::<Line>::new();
    for phrase in phrases {
        let (baseline, size) = (phrase.baseline, phrase.size);
        match lines.last_mut() {
            Some(line) if baseline - line.baseline < SAME_LINE * line.size.max(size) => {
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

/// Returns the phrases of the glyphs that `is_wanted` accepts. Typed rules go to `ruling`.
pub fn of(drawn: &Drawn, is_wanted: impl Fn(usize) -> bool, ruling: &mut Ruling) -> Vec<Phrase> {
    let (mut phrases, mut typed_rules) = (Vec::<Phrase>::new(), Vec::new());
    for word in words(drawn, is_wanted) {
        if word.text.len() >= LEAST_REPEATS && word.text.chars().all(|it| "-=─═".contains(it)) {
            typed_rules.push(Rule { at: word.height(), span: word.span });
            continue;
        }
        match phrases.last_mut() {
            Some(phrase) if continues(drawn, phrase, &word, ruling) => phrase.push_word(word),
            _ => phrases.push(word),
        }
    }
    for phrase in &mut phrases {
        phrase.weight =
            drawing::mean_weight(drawn.glyphs[phrase.glyphs.clone()].iter().map(|it| it.weight));
    }
    ruling.add_horizontal(typed_rules);
    phrases
}

fn continues(drawn: &Drawn, phrase: &Phrase, word: &Phrase, ruling: &Ruling) -> bool {
    let Some(gap) = phrase.gap_to(word.span, word.baseline, word.size) else { return false };
    let last = &phrase.words.last().unwrap_or(phrase).text;
    let between = phrase.glyphs.end..word.glyphs.start;
    let last_glyph = &drawn.glyphs[phrase.glyphs.end - 1];
    let first_glyph = &drawn.glyphs[word.glyphs.start];
    // A typewriter's space is as wide as its letters.
    let is_typed_space = word.is_typed
        && last_glyph.has_pitch_of(first_glyph)
        && (gap * word.size - first_glyph.width()).abs() < 0.05 * word.size;
    let is_in_sentence =
        last.contains(char::is_alphabetic) && word.text.starts_with(char::is_lowercase);
    let is_space = between.len() == 1 || is_typed_space || is_in_sentence;
    let limit = if is_space { MAX_STRETCHED_SPACE } else { MAX_SPACE };
    let gutter = Span::new(last_glyph.center().x, first_glyph.center().x);
    gap < limit
        && are_blank(drawn, between)
        && !(gap > 0.34 && are_two_numbers(last, &word.text))
        && !(word.text == "$" && phrase.is_number())
        && ruling.down(gutter, Span::new(word.height(), word.baseline)).next().is_none()
}

fn are_blank(drawn: &Drawn, glyphs: Range<usize>) -> bool {
    drawn.glyphs[glyphs].iter().all(|glyph| drawn.is_blank(glyph))
}

/// A space may also stand between the thousands of one number, as in "12 500".
fn are_two_numbers(first: &str, second: &str) -> bool {
    let is_number =
        |word: &str| word.contains(char::is_numeric) && !word.contains(char::is_alphabetic);
    let digits = second.bytes().take_while(u8::is_ascii_digit).count();
    let is_group = digits == 3 && first.len() <= 4 && first.ends_with(char::is_numeric);
    is_number(first) && is_number(second) && !is_group && !second.starts_with('(')
}

fn words(drawn: &Drawn, is_wanted: impl Fn(usize) -> bool) -> Vec<Phrase> {
    let (mut words, mut at) = (Vec::<Phrase>::new(), 0);
    while let Some(glyph) = drawn.glyphs.get(at) {
        let dots = leader_length(drawn, &drawn.glyphs[at..]);
        let own = at..at + dots.max(1);
        at = own.end;
        if !is_wanted(own.start) || drawn.is_blank(glyph) || glyph.size <= 0.0 {
            continue;
        }
        let &Glyph { baseline, size, .. } = glyph;
        let span = Span::new(glyph.left, glyph.right);
        let text = drawn.text_of(glyph);
        match words.last_mut().map(|word| (word.gap_to(span, baseline, size), word)) {
            Some((Some(_), word)) if dots > 0 && are_blank(drawn, word.glyphs.end..own.start) => {
                (word.glyphs.end, word.has_leader) = (own.end, true)
            }
            Some((Some(gap), word)) if gap < WORD_GAP && word.glyphs.end == own.start => {
                if size > 1.1 * word.size {
                    (word.baseline, word.size) = (baseline, size);
                }
                word.is_typed &= glyph.has_pitch_of(&drawn.glyphs[word.glyphs.start]);
                word.text += text;
                word.span = word.span.union(span);
                word.glyphs.end = own.end;
            }
            _ => words.push(Phrase {
                text: text.to_owned(),
                span,
                baseline,
                size,
                weight: glyph.weight,
                glyphs: own,
                words: Vec::new(),
                has_leader: false,
                is_turned: false,
                is_typed: glyph.is_typed(),
            }),
        }
    }
    words
}

/// Returns how many glyphs a row of leader dots at the start has, or 0.
fn leader_length(drawn: &Drawn, glyphs: &[Glyph]) -> usize {
    let dots_in = |glyph: &Glyph| match drawn.text_of(glyph) {
        "." | "·" => 1,
        "…" => 3,
        _ => 0,
    };
    let Some(first) = glyphs.first().filter(|first| dots_in(first) > 0) else { return 0 };
    let row = glyphs.iter().take_while(|glyph| {
        (dots_in(glyph) > 0 || drawn.is_blank(glyph))
            && (glyph.baseline - first.baseline).abs() < SAME_LINE * first.size
    });
    let (length, dots) = row.fold((0, 0), |(length, dots), it| (length + 1, dots + dots_in(it)));
    if dots >= LEAST_REPEATS { length } else { 0 }
}
