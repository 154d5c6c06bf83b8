//! Finds text that no longer counts: it is struck through, or was painted over in white.

use std::ops::Range;

use hayro::kurbo::Rect;

use super::{Drawn, Glyph};

/// Each white box is compared with each glyph.
const MAX_COMPARISONS: usize = 20_000_000;

/// Returns stretches of the page's glyphs, each within one line.
pub fn cancelled(drawn: &Drawn) -> Vec<Range<usize>> {
    let mut strokes: Vec<_> =
        drawn.graphics.lines().filter(|it| it.width() > 3.0 && it.height() < 2.0).collect();
    strokes.sort_by(|one, other| one.y0.total_cmp(&other.y0));
    let covers = &drawn.graphics.covers;
    let covers = &covers[..covers.len().min(MAX_COMPARISONS / drawn.glyphs.len().max(1))];
    let (mut stretches, mut start) = (Vec::new(), 0);
    let is_same_line = |one: &Glyph, next: &Glyph| {
        (one.baseline - next.baseline).abs() < 0.1 && next.left >= one.left
    };
    for line in drawn.glyphs.chunk_by(is_same_line) {
        let Glyph { baseline, size, order, direction, .. } = line[0];
        let first = strokes.partition_point(|it| it.y0 < baseline - 0.45 * size);
        let through = strokes[first..].iter().take_while(|it| it.y0 < baseline - 0.18 * size);
        let struck = through.filter_map(|stroke| struck(drawn, line, *stroke));
        let later = covers.iter().filter(|(_, glyphs_before)| *glyphs_before > order);
        let covered = later.filter_map(|(area, glyphs_before)| {
            inked(drawn, line, |glyph| glyph.order < *glyphs_before && hides(*area, glyph))
        });
        if direction == 0 {
            stretches.extend(struck.chain(covered).map(|it| start + it.start..start + it.end));
        }
        start += line.len();
    }
    stretches.sort_by_key(|stretch| stretch.start);
    stretches.dedup_by(|next, stretch| {
        let touches = next.start <= stretch.end;
        stretch.end = if touches { stretch.end.max(next.end) } else { stretch.end };
        touches
    });
    stretches
}

/// A line of a chart or a table goes on past the text, and one that strikes it out does not.
fn struck(drawn: &Drawn, line: &[Glyph], stroke: Rect) -> Option<Range<usize>> {
    let own = inked(drawn, line, |glyph| (stroke.x0..stroke.x1).contains(&glyph.center().x))?;
    let (first, last) = (&line[own.start], &line[own.end - 1]);
    let ends_with_text = (first.left - stroke.x0).abs() < 0.4 * first.size
        && (last.right - stroke.x1).abs() < 0.4 * last.size;
    let has_letters =
        line[own.clone()].iter().any(|it| drawn.text_of(it).starts_with(char::is_alphanumeric));
    (ends_with_text && has_letters).then_some(own)
}

fn hides(area: Rect, glyph: &Glyph) -> bool {
    area.contains(glyph.center())
        && area.y0 < glyph.baseline - 0.6 * glyph.size
        && area.y1 >= glyph.baseline
}

/// Returns the stretch from the first to the last glyph with ink that `is_wanted` accepts.
fn inked(
    drawn: &Drawn,
    line: &[Glyph],
    is_wanted: impl Fn(&Glyph) -> bool,
) -> Option<Range<usize>> {
    let is_inked = |glyph: &Glyph| is_wanted(glyph) && !drawn.is_blank(glyph);
    Some(line.iter().position(is_inked)?..line.iter().rposition(is_inked)? + 1)
}
