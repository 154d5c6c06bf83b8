//! Joins glyphs into pieces: stretches of a line with no wide gap, so that none spans two columns.

use std::collections::BTreeMap;

use super::collect::{Drawn, Figure, Glyph, upright};
use super::{letters, right_to_left};

// In ems.
const WORD_GAP: f64 = 0.14;
const PIECE_GAP: f64 = 0.9;
const STEP_BACK: f64 = 1.0;
const SAME_LINE: f64 = 0.6;
const LEAST_PROSE_WIDTH: f64 = 8.0;

/// Measured as a [`Glyph`] is.
pub struct Piece {
    pub text: String,
    pub direction: i16,
    pub left: f64,
    pub right: f64,
    pub baseline: f64,
    pub size: f64,
    pub is_figure: bool,
}

impl Piece {
    pub fn top(&self) -> f64 {
        self.baseline - 0.7 * self.size
    }

    pub fn width(&self) -> f64 {
        self.right - self.left
    }

    pub fn is_level_with(&self, other: &Self) -> bool {
        (self.baseline - other.baseline).abs() < SAME_LINE * self.size.min(other.size)
    }

    /// Whether it looks like running text, and not like a label, a formula or a table's cell.
    pub fn is_prose(&self) -> bool {
        let letters = || self.text.chars().filter(|letter| letter.is_alphabetic()).count();
        !self.is_figure
            && self.width() >= LEAST_PROSE_WIDTH * self.size
            && letters() * 3 >= self.text.chars().count() * 2
    }
}

/// The direction that most of the text has.
pub fn main_direction(amounts: impl Iterator<Item = (i16, usize)>) -> i16 {
    let mut totals = BTreeMap::<_, usize>::new();
    amounts.for_each(|(direction, amount)| *totals.entry(direction).or_default() += amount);
    totals.into_iter().rev().max_by_key(|(_, total)| *total).map_or(0, |(direction, _)| direction)
}

/// In the order of drawing.
pub fn join(drawn: &Drawn) -> Vec<Piece> {
    let runs = drawn.glyphs.chunk_by(|glyph, next| glyph.direction == next.direction);
    let direction = main_direction(runs.map(|run| (run[0].direction, run.len())));
    let (mut pieces, mut figures, mut done) = (Vec::new(), drawn.figures.iter().peekable(), 0);
    let mut rest = &drawn.glyphs[..];
    while !rest.is_empty() {
        while let Some(figure) = figures.next_if(|figure| figure.glyphs_before <= done) {
            pieces.push(mark(figure, direction));
        }
        let glyphs;
        (glyphs, rest) = rest.split_at(piece_length(drawn, rest));
        done += glyphs.len();
        pieces.extend(piece(drawn, glyphs));
    }
    pieces.extend(figures.map(|figure| mark(figure, direction)));
    pieces
}

/// How many of the glyphs, at least one, belong to the piece that the first begins.
fn piece_length(drawn: &Drawn, glyphs: &[Glyph]) -> usize {
    let mut last = &glyphs[0];
    let (mut left, mut right) = (last.left, last.right);
    for (at, glyph) in glyphs.iter().enumerate().skip(1) {
        let (em, text) = (last.size.max(glyph.size), drawn.text_of(glyph));
        let follows = glyph.left > last.left - STEP_BACK * em
            || (glyph.right > left - PIECE_GAP * em || glyph.left > left - 8.0 * em)
                && right_to_left::is_in(text);
        if glyph.direction != last.direction
            || (glyph.baseline - last.baseline).abs() > SAME_LINE * em
            || glyph.left - right > PIECE_GAP * em
            || !follows
        {
            return at;
        }
        // Columns may be kept apart by spaces alone.
        if text != " " {
            (last, left, right) = (glyph, left.min(glyph.left), right.max(glyph.right));
        }
    }
    glyphs.len()
}

/// `None` if the glyphs are blank.
fn piece(drawn: &Drawn, glyphs: &[Glyph]) -> Option<Piece> {
    let inked = || glyphs.iter().filter(|glyph| drawn.text_of(glyph) != " ");
    let largest =
        inked().reduce(|best, glyph| if glyph.size > best.size { glyph } else { best })?;
    let text = if glyphs.iter().any(|glyph| right_to_left::is_in(drawn.text_of(glyph))) {
        let mut seen = glyphs.to_vec();
        seen.sort_by(|one, other| (one.left + one.right).total_cmp(&(other.left + other.right)));
        right_to_left::in_logical_order(spaced(drawn, &seen))
    } else {
        spell(drawn, glyphs)
    };
    Some(Piece {
        text: Some(text.trim().to_owned()).filter(|text| !text.is_empty())?,
        direction: largest.direction,
        left: inked().map(|glyph| glyph.left).fold(f64::MAX, f64::min),
        right: inked().map(|glyph| glyph.right).fold(f64::MIN, f64::max),
        baseline: largest.baseline,
        size: largest.size,
        is_figure: false,
    })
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
        if text.ends_with(|it: char| it.is_ascii_digit())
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
    if glyph.right.min(next.right) - glyph.left.max(next.left) > 0.15 * glyph.size {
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
        let tracking = if has_spaces { gaps.fold(f64::MAX, f64::min).max(0.0) } else { 0.0 };
        Self { tracking, right: f64::MIN, size: 0.0 }
    }

    fn is_gap_before(&mut self, glyph: &Glyph) -> bool {
        let is_gap =
            glyph.left - self.right > (WORD_GAP + self.tracking) * self.size.max(glyph.size);
        self.pass(glyph);
        is_gap
    }

    fn pass(&mut self, glyph: &Glyph) {
        (self.right, self.size) = (self.right.max(glyph.right), glyph.size);
    }
}

fn mark(figure: &Figure, direction: i16) -> Piece {
    let area = upright(direction).transform_rect_bbox(figure.area);
    Piece {
        text: format!("[Figure: {}]", figure.path),
        direction,
        left: area.x0,
        right: area.x1,
        baseline: area.center().y,
        size: 1.0,
        is_figure: true,
    }
}
