//! What a page draws: its glyphs, its images, and the lines and boxes that may belong to tables.

mod blanks;
mod cancelled;
mod collect;
mod graphics;
pub mod letters;
mod overprint;
mod ticks;
mod weight;

use std::collections::BTreeMap;
use std::ops::Range;

pub use cancelled::cancelled;
pub use collect::Collector;
pub use graphics::Graphics;
use hayro::kurbo::{Affine, Point, Rect};
pub use ticks::{CheckBox, check_boxes, is_tick};
pub use weight::{Weights, mean_weight};

/// A page that an image mostly covers is taken for a scan if it has fewer glyphs than this, such as
/// those of a stamp or a page number.
const MAX_GLYPHS_OF_SCAN: usize = 120;

/// Lengths are in points, with the page turned so that the glyph's line runs to the right.
#[derive(Clone)]
pub struct Glyph {
    /// The angle of its line on the page, in degrees.
    pub direction: i16,
    pub left: f64,
    pub right: f64,
    pub baseline: f64,
    pub size: f64,
    /// The thickness of its font's strokes in ems, or 0 if that is unknown.
    pub weight: f32,
    /// How many glyphs the page drew before it.
    pub order: usize,
    /// The id of the marked content that holds it, which links it to a structure tag.
    pub content_id: Option<u32>,
    /// Its place in [`Drawn::text`].
    pub text: Range<usize>,
}

impl Glyph {
    pub fn width(&self) -> f64 {
        self.right - self.left
    }

    /// Returns whether it is as wide as the letters of a typewriter.
    pub fn is_typed(&self) -> bool {
        (0.49..0.66).contains(&(self.width() / self.size))
    }

    pub fn has_pitch_of(&self, other: &Self) -> bool {
        (self.width() / self.size - other.width() / other.size).abs() < 0.01
    }

    /// Returns about the middle of a small letter.
    pub fn center(&self) -> Point {
        Point::new(self.left.midpoint(self.right), self.baseline - 0.3 * self.size)
    }

    /// Returns its center on the page as that is shown.
    pub fn on_page(&self) -> Point {
        if self.direction == 0 { self.center() } else { upright(-self.direction) * self.center() }
    }
}

pub struct Figure {
    pub path: String,
    pub area: Rect,
    /// As for a glyph.
    pub order: usize,
    pub content_id: Option<u32>,
}

#[derive(Clone, Copy)]
pub enum Legibility {
    Legible,
    NoText,
    /// An image covers most of the page, and there is little text.
    Scan,
    /// Many glyphs stand for no known character.
    Garbled,
}

/// What a page draws, in that order.
#[derive(Default)]
pub struct Drawn {
    pub text: String,
    pub glyphs: Vec<Glyph>,
    pub figures: Vec<Figure>,
    pub graphics: Graphics,
    /// The area of all images together, saved or not.
    pub image_area: f64,
    /// How steeply the lines of a crooked scan fall, as a tangent.
    pub skew: f64,
    pub overflowed: bool,
}

impl Drawn {
    pub fn text_of(&self, glyph: &Glyph) -> &str {
        &self.text[glyph.text.clone()]
    }

    pub fn is_blank(&self, glyph: &Glyph) -> bool {
        matches!(self.text_of(glyph), "" | " ")
    }

    /// Stores a glyph's text, and returns its place.
    pub fn store(&mut self, text: &str) -> Range<usize> {
        self.text += text;
        self.text.len() - text.len()..self.text.len()
    }

    /// Returns the direction that most glyphs have.
    pub fn main_direction(&self) -> i16 {
        let runs = self.glyphs.chunk_by(|glyph, next| glyph.direction == next.direction);
        main_direction(runs.map(|run| (run[0].direction, run.len())))
    }

    pub fn legibility(&self, page: Rect) -> Legibility {
        if self.text.trim().is_empty() {
            Legibility::NoText
        } else if self.text.matches(letters::UNKNOWN).count() * 4 > self.glyphs.len() {
            Legibility::Garbled
        } else if self.glyphs.len() < MAX_GLYPHS_OF_SCAN && self.image_area > 0.75 * page.area() {
            Legibility::Scan
        } else {
            Legibility::Legible
        }
    }
}

/// Turns the page so that lines in this direction run to the right.
pub fn upright(direction: i16) -> Affine {
    Affine::rotate(-f64::from(direction).to_radians())
}

/// Returns the direction with the greatest total amount.
pub fn main_direction(amounts: impl Iterator<Item = (i16, usize)>) -> i16 {
    let mut totals = BTreeMap::<_, usize>::new();
    amounts.for_each(|(direction, amount)| *totals.entry(direction).or_default() += amount);
    totals.into_iter().rev().max_by_key(|(_, total)| *total).map_or(0, |(direction, _)| direction)
}
