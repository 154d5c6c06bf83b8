//! Moves what was typed over a row of underscores into its place, wherever the page draws it.

use super::{Drawn, Glyph};

const LEAST_UNDERSCORES: usize = 3;
/// Each blank is compared with each glyph.
const MAX_BLANKS: usize = 200;

/// The glyphs from the order `first_appearance` on are those of annotations, and stay.
pub fn fill_in(drawn: &mut Drawn, first_appearance: usize) {
    if !drawn.text.contains("___") {
        return;
    }
    let is_same_blank = |one: &Glyph, next: &Glyph| {
        [one, next].iter().all(|it| drawn.text_of(it) == "_")
            && (next.left - one.right).abs() < one.size
    };
    let blanks = drawn.glyphs.chunk_by(is_same_blank).filter(|it| it.len() >= LEAST_UNDERSCORES);
    let blanks: Vec<_> =
        blanks.take(MAX_BLANKS).map(|it| (it[0].clone(), it[it.len() - 1].clone())).collect();
    for (first, last) in blanks {
        let lies_on = |glyph: &Glyph| {
            (first.left..last.right).contains(&glyph.center().x)
                && (-0.6..0.3).contains(&((glyph.baseline - first.baseline) / first.size))
                && glyph.direction == first.direction
                && (last.order + 1..first_appearance).contains(&glyph.order)
                && !["_", " "].contains(&drawn.text_of(glyph))
        };
        let Some(start) = drawn.glyphs.iter().position(lies_on) else { continue };
        // The entry goes on as far as its line does, also past the blank's end.
        let rest = drawn.glyphs[start..].windows(2).take_while(|pair| {
            (pair[1].baseline - pair[0].baseline).abs() < 0.1
                && (pair[1].left - pair[0].right).abs() < pair[0].size
        });
        let entry = drawn.glyphs.drain(start..=start + rest.count());
        let moved = |glyph| Glyph { order: first.order, baseline: first.baseline, ..glyph };
        let entry: Vec<_> = entry.map(moved).collect();
        let place = |glyph: &Glyph| drawn.glyphs.iter().position(|it| it.text == glyph.text);
        let blank = place(&first).zip(place(&last)).map_or(start..start, |(from, to)| from..to + 1);
        drawn.glyphs.splice(blank, entry);
    }
}
