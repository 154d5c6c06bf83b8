//! Spells out the glyphs of one piece of a line, with its spaces, accents and exponents.

use super::right_to_left;
use crate::compare::{greater, lesser};
use crate::drawing::{Drawn, Glyph, letters};

/// The least gap between two words, in ems.
const WORD_GAP: f64 = 0.14;

/// Returns the glyphs' text in the order in which it is read.
pub fn text_of(drawn: &Drawn, glyphs: &[Glyph]) -> String {
    if glyphs.iter().any(|glyph| right_to_left::is_in(drawn.text_of(glyph))) {
        let mut seen = glyphs.to_vec();
        seen.sort_by(|one, other| (one.left + one.right).total_cmp(&(other.left + other.right)));
        right_to_left::in_logical_order(spaced(drawn, &seen))
    } else {
        with_typed_ellipses(spell(drawn, glyphs))
    }
}

/// TeX spaces out the dots of an ellipsis. A longer row of dots leads to a page number, and stays.
fn with_typed_ellipses(text: String) -> String {
    let is_ellipsis = text.contains(". . .") && !text.contains(". . . . .");
    if is_ellipsis { text.replace(". . .", "...") } else { text }
}

/// Each glyph's text, with a space wherever there is a gap.
fn spaced<'d>(drawn: &'d Drawn, glyphs: &[Glyph]) -> Vec<&'d str> {
    let (mut parts, mut spacing) = (Vec::new(), Spacing::of(drawn, glyphs));
    for glyph in glyphs {
        parts.extend(spacing.is_gap_before(glyph).then_some(" "));
        parts.push(drawn.text_of(glyph));
    }
    parts.dedup_by(|part, last| *part == " " && *last == " ");
    parts
}

fn spell(drawn: &Drawn, glyphs: &[Glyph]) -> String {
    let (mut text, mut spacing) = (String::new(), Spacing::of(drawn, glyphs));
    let (mut glyphs, mut last) = (glyphs.iter().peekable(), None);
    while let Some(glyph) = glyphs.next() {
        let own = drawn.text_of(glyph);
        let combined = glyphs.peek().and_then(|next| combine(drawn, glyph, next));
        // An accent may come first, and start well within its letter.
        let second = combined.as_ref().and_then(|_| glyphs.next());
        let leftmost = second.filter(|second| second.left < glyph.left).unwrap_or(glyph);
        if (spacing.is_gap_before(leftmost) || own == " ") && !text.ends_with(' ') {
            text.push(' ');
        }
        // Or 10³ would read as 103.
        if text.trim_end_matches('%').ends_with(|it: char| it.is_ascii_digit())
            && own.starts_with(|it: char| it.is_ascii_digit() || "-−".contains(it))
        {
            text.extend(last.and_then(|last| script_mark(last, glyph)));
        }
        last = Some(glyph);
        if let Some(letter) = combined {
            text += &letter;
            second.into_iter().chain([glyph]).for_each(|part| spacing.pass(part));
        } else if own != " " {
            text += own;
        }
    }
    text
}

/// `^` or `_`, if `glyph` is smaller than the one before it, and above or below that one's line.
fn script_mark(before: &Glyph, glyph: &Glyph) -> Option<char> {
    let rise = (before.baseline - glyph.baseline) / before.size;
    (glyph.size < 0.9 * before.size && rise.abs() > 0.1).then_some(if rise > 0.0 {
        '^'
    } else {
        '_'
    })
}

/// The text of two glyphs, if one is drawn over the other.
fn combine(drawn: &Drawn, glyph: &Glyph, next: &Glyph) -> Option<String> {
    let (own, other) = (drawn.text_of(glyph), drawn.text_of(next));
    if lesser(glyph.right, next.right) - greater(glyph.left, next.left) > 0.15 * glyph.size {
        letters::accented(own, other)
            .or_else(|| letters::accented(other, own))
            .or_else(|| letters::overlaid(own, other))
    } else if glyph.right == glyph.left && ["\u{338}", "\u{FFFD}"].contains(&own) {
        // Any other mark with no width belongs to the letter before it.
        letters::overlaid(own, other)
    } else {
        None
    }
}

/// Tells the gaps between words from those between letters.
struct Spacing {
    /// The room that every pair of letters has, in ems.
    tracking: f64,
    right: f64,
    size: f64,
}

impl Spacing {
    fn of(drawn: &Drawn, glyphs: &[Glyph]) -> Self {
        // Only where words have real spaces between them can even gaps be told from one-letter words.
        let has_spaces = glyphs.len() > 4 && glyphs.iter().any(|glyph| drawn.text_of(glyph) == " ");
        let gaps = glyphs.windows(2).map(|pair| (pair[1].left - pair[0].right) / pair[0].size);
        let tracking = if has_spaces { gaps.fold(f64::MAX, lesser).max(0.0) } else { 0.0 };
        Self { tracking, right: f64::MIN, size: 0.0 }
    }

    fn is_gap_before(&mut self, glyph: &Glyph) -> bool {
        let is_gap =
            glyph.left - self.right > (WORD_GAP + self.tracking) * greater(self.size, glyph.size);
        self.pass(glyph);
        is_gap
    }

    fn pass(&mut self, glyph: &Glyph) {
        (self.right, self.size) = (greater(self.right, glyph.right), glyph.size);
    }
}
