//! Measures how bold text is. Many fonts have neither a telling name nor a stated weight, so the
//! thickness of their strokes is taken from the letters' outlines.

use std::collections::HashMap;

use hayro::hayro_interpret::font::{GlyphIdentifier, OutlineGlyph};
use hayro::kurbo::Shape;

/// How exactly an outline's length is measured, in thousandths of an em.
const ACCURACY: f64 = 20.0;

/// The thickness of each glyph that was measured so far.
#[derive(Default)]
pub struct Weights(HashMap<GlyphIdentifier, f32>);

impl Weights {
    /// Returns the thickness of the letter's strokes, in ems.
    pub fn of(&mut self, letter: &OutlineGlyph) -> f32 {
        *self.0.entry(letter.identifier()).or_insert_with(|| thickness(letter))
    }
}

/// Returns the mean of the weights that are known, or 0 if none is.
pub fn mean_weight(weights: impl IntoIterator<Item = f32>) -> f32 {
    let known = weights.into_iter().filter(|weight| *weight > 0.0);
    let (sum, count) = known.fold((0.0, 0.0), |(sum, count), weight| (sum + weight, count + 1.0));
    sum / f32::max(count, 1.0)
}

/// A stroke has two sides, so its length is about half that of its outline.
fn thickness(glyph: &OutlineGlyph) -> f32 {
    let outline = glyph.outline();
    let length = outline.perimeter(ACCURACY) / 2.0;
    (outline.area().abs() / length.max(1.0) / 1000.0) as f32
}
