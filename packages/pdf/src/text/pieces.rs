//! Joins glyphs into pieces: stretches of a line with no wide gap, so that none spans two columns.

use hayro::kurbo::Rect;

use super::{right_to_left, spelling};
use crate::compare::{greater, lesser};
use crate::drawing::{Drawn, Glyph, mean_weight};

// In ems.
const PIECE_GAP: f64 = 0.9;
const STEP_BACK: f64 = 1.0;
const SAME_LINE: f64 = 0.6;
const LEAST_PROSE_WIDTH: f64 = 8.0;

/// A part of a line, or something that stands between lines. It is measured as a [`Glyph`] is.
pub struct Piece {
    pub kind: Kind,
    pub text: String,
    pub direction: i16,
    pub left: f64,
    pub right: f64,
    pub baseline: f64,
    /// The size of its largest glyph.
    pub size: f64,
    pub style: Style,
    /// These are those of its first glyph.
    pub order: usize,
    pub content_id: Option<u32>,
}

pub enum Kind {
    Text,
    /// The piece's text is the path of the saved image.
    Figure,
    /// The rows of a table. Each cell has its lines.
    Table(Vec<Vec<String>>),
    /// The pieces of something that looks like a table, but whose cells are not clear.
    DoubtfulTable(Vec<Piece>),
}

/// What the letters and digits of a piece look like.
#[derive(Clone, Copy, Default)]
pub struct Style {
    /// Their mean size.
    pub size: f64,
    /// The mean weight of the lighter end of the piece, or 0 if that is unknown.
    pub weight: f32,
    /// Whether all are equally wide, if they are varied enough to tell.
    pub is_monospace: Option<bool>,
}

impl Piece {
    /// Returns a figure or a table that covers `area` of the upright page.
    pub fn inset(kind: Kind, area: Rect, direction: i16, order: usize) -> Self {
        Self {
            kind,
            text: String::new(),
            direction,
            left: area.x0,
            right: area.x1,
            baseline: area.center().y,
            size: 1.0,
            style: Style::default(),
            order,
            content_id: None,
        }
    }

    /// Returns the size of its text.
    pub fn bytes(&self) -> usize {
        match &self.kind {
            Kind::Text | Kind::Figure => self.text.len(),
            Kind::Table(rows) => rows.iter().flatten().map(|cell| cell.len() + 1).sum(),
            Kind::DoubtfulTable(pieces) => pieces.iter().map(Self::bytes).sum(),
        }
    }

    pub fn is_text(&self) -> bool {
        matches!(self.kind, Kind::Text)
    }

    pub fn top(&self) -> f64 {
        self.baseline - 0.7 * self.size
    }

    pub fn width(&self) -> f64 {
        self.right - self.left
    }

    pub fn is_level_with(&self, other: &Self) -> bool {
        (self.baseline - other.baseline).abs() < SAME_LINE * lesser(self.size, other.size)
    }

    /// Returns whether it looks like running text, and not like a label, a formula or a cell.
    pub fn is_prose(&self) -> bool {
        let letters = || self.text.chars().filter(|letter| letter.is_alphabetic()).count();
        self.is_text()
            && self.width() >= LEAST_PROSE_WIDTH * self.size
            && letters() * 3 >= self.text.chars().count() * 2
    }
}

impl Style {
    fn of(drawn: &Drawn, glyphs: &[Glyph]) -> Self {
        let (mut sizes, mut weights) = (0.0, Vec::with_capacity(glyphs.len()));
        for letter in
            glyphs.iter().filter(|it| drawn.text_of(it).starts_with(char::is_alphanumeric))
        {
            sizes += letter.size;
            weights.push(letter.weight);
        }
        let size = sizes / weights.len().max(1) as f64;
        weights.retain(|weight| *weight > 0.0);
        // A line may begin with a few bold words, and is no heading for that.
        let thirds = weights
            .chunks(weights.len().div_ceil(3).max(6))
            .map(|it| mean_weight(it.iter().copied()));
        Self {
            size,
            weight: thirds.reduce(f32::min).unwrap_or(0.0),
            is_monospace: is_monospace(drawn, glyphs),
        }
    }
}

/// Digits, capitals and ideographs are about equally wide in any font, so they prove nothing.
fn is_monospace(drawn: &Drawn, glyphs: &[Glyph]) -> Option<bool> {
    let inked = || glyphs.iter().filter(|glyph| !drawn.is_blank(glyph));
    let first = inked().next()?;
    let is_typed = first.is_typed() && inked().all(|glyph| glyph.has_pitch_of(first));
    let is_narrow = |glyph: &Glyph| "fijlrtI.,:;!|'()[]{}".contains(drawn.text_of(glyph));
    (!is_typed || inked().any(is_narrow)).then_some(is_typed)
}

/// Returns the pieces in the order of drawing.
pub fn join(drawn: &Drawn, mut glyphs: &[Glyph]) -> Vec<Piece> {
    let mut pieces = Vec::new();
    while !glyphs.is_empty() {
        let own;
        (own, glyphs) = glyphs.split_at(piece_length(drawn, glyphs));
        pieces.extend(piece(drawn, own));
    }
    pieces
}

/// How many of the glyphs, at least one, belong to the piece that the first begins.
fn piece_length(drawn: &Drawn, glyphs: &[Glyph]) -> usize {
    let mut last = &glyphs[0];
    let (mut left, mut right) = (last.left, last.right);
    for (at, glyph) in glyphs.iter().enumerate().skip(1) {
        let (em, text) = (greater(last.size, glyph.size), drawn.text_of(glyph));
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
            (last, left, right) = (glyph, lesser(left, glyph.left), greater(right, glyph.right));
        }
    }
    glyphs.len()
}

/// Returns `None` if the glyphs are blank.
fn piece(drawn: &Drawn, glyphs: &[Glyph]) -> Option<Piece> {
    let inked = || glyphs.iter().filter(|glyph| drawn.text_of(glyph) != " ");
    let first = inked().next()?;
    let largest = inked().fold(first, |best, it| if it.size > best.size { it } else { best });
    let text = spelling::text_of(drawn, glyphs);
    Some(Piece {
        kind: Kind::Text,
        text: Some(text.trim().to_owned()).filter(|text| !text.is_empty())?,
        direction: largest.direction,
        left: inked().map(|glyph| glyph.left).fold(f64::MAX, lesser),
        right: inked().map(|glyph| glyph.right).fold(f64::MIN, greater),
        baseline: largest.baseline,
        size: largest.size,
        style: Style::of(drawn, glyphs),
        order: first.order,
        content_id: first.content_id,
    })
}
