//! Cuts a page's glyphs into words, and joins those into phrases.

use std::ops::Range;

use super::phrases::{Phrase, SAME_LINE};
use super::ruling::{Rule, Ruling};
use super::span::Span;
use crate::drawing::{self, Drawn, Glyph};

// In ems.
const WORD_GAP: f64 = 0.2;
/// No wider gap is a space between words, unless the page draws a space there.
const MAX_SPACE: f64 = 0.48;
const MAX_STRETCHED_SPACE: f64 = 0.85;
/// This many dots lead the eye to the next cell, and this many dashes are a typed rule.
const LEAST_REPEATS: usize = 4;

/// Returns the phrases of the glyphs that `is_wanted` accepts. Typed rules go to `ruling`.
pub fn phrases(
    drawn: &Drawn,
    is_wanted: impl Fn(usize) -> bool,
    ruling: &mut Ruling,
) -> Vec<Phrase> {
    let (mut phrases, mut typed_rules) = (Vec::<Phrase>::new(), Vec::new());
    for word in words(drawn, is_wanted) {
        if is_typed_rule(&word.text) {
            typed_rules.push(Rule { at: word.center_y(), span: word.span });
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

pub fn is_typed_rule(text: &str) -> bool {
    text.chars().all(|sign| matches!(sign, '-' | '=' | '─' | '═' | ' '))
        && text.chars().count() >= LEAST_REPEATS
}

/// Returns whether only a space parts the word from the phrase.
fn continues(drawn: &Drawn, phrase: &Phrase, word: &Phrase, ruling: &Ruling) -> bool {
    let Some(gap) = phrase.gap_to(word.span, word.baseline, word.size) else { return false };
    let last = &phrase.words().last().unwrap_or(phrase).text;
    let between = phrase.glyphs.end..word.glyphs.start;
    let last_glyph = &drawn.glyphs[phrase.glyphs.end - 1];
    let first_glyph = &drawn.glyphs[word.glyphs.start];
    // A typewriter's space is as wide as its letters.
    let is_typed_space = word.is_typed
        && last_glyph.has_pitch_of(first_glyph)
        && (gap * word.size - first_glyph.width()).abs() < 0.05 * word.size;
    let is_in_sentence =
        || last.contains(char::is_alphabetic) && word.text.starts_with(char::is_lowercase);
    let may_stretch = || between.len() == 1 || is_typed_space || is_in_sentence();
    let gutter = Span::new(last_glyph.center().x, first_glyph.center().x);
    (gap < MAX_SPACE || gap < MAX_STRETCHED_SPACE && may_stretch()) && are_blank(drawn, between.clone())
        && !(gap > 0.34 && are_two_numbers(last, &word.text))
        && !(word.text == "$" && phrase.is_number())
        // One typed space may be all that parts a text from the amount in the next column.
        && !(is_typed_space && last.len() > 1 && word.text.contains('.') && word.is_number() && word.text.ends_with(char::is_numeric))
        && ruling.down(gutter, Span::new(word.center_y(), word.baseline)).next().is_none()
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
    let (mut words, mut at) = (Vec::<Phrase>::with_capacity(drawn.glyphs.len() / 4), 0);
    while let Some(glyph) = drawn.glyphs.get(at) {
        let dots = leader_length(drawn, &drawn.glyphs[at..]);
        let own = at..at + dots.max(1);
        at = own.end;
        if !is_wanted(own.start) || drawn.is_blank(glyph) || glyph.size <= 0.0 {
            continue;
        }
        let glyph = &straightened(glyph, drawn.skew);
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
            _ => words.push(Phrase::of_glyph(glyph, text, own)),
        }
    }
    words
}

/// Returns the glyph as it would stand if the scan were not crooked.
fn straightened(glyph: &Glyph, skew: f64) -> Glyph {
    let shift = skew * glyph.baseline;
    let baseline = glyph.baseline - skew * glyph.left;
    Glyph { left: glyph.left + shift, right: glyph.right + shift, baseline, ..glyph.clone() }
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
