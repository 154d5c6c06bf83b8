//! Outlined, shadowed and imitation bold text is drawn several times, by glyph, by word or by line.
//! Only the first drawing is kept.

use super::{Drawn, Glyph};

/// How far a copy may be shifted, in ems.
const MAX_SHIFT: f64 = 0.2;
/// How many of the glyphs to its left are compared with each glyph.
const NEIGHBOURS: usize = 32;

pub fn drop_copies(drawn: &mut Drawn) {
    let mut originals = find_originals(drawn);
    if originals.iter().all(Option::is_none) {
        return;
    }
    let mut start = 0;
    for stretch in originals.chunk_by_mut(|one, next| one.is_some() == next.is_some()) {
        let last = start + stretch.len() - 1;
        // Text that was drawn over other text may share some letters with it, and must stay whole.
        if let (Some(first_original), Some(last_original)) = (stretch[0], stretch[last - start])
            && (differs_at(drawn, last + 1, last_original + 1, start)
                || first_original > 0 && differs_at(drawn, start - 1, first_original - 1, start))
        {
            stretch.fill(None);
        }
        if let Some(original) = stretch[0] {
            // Text that was painted over and then drawn again is not hidden.
            let (original, copy) = (&drawn.glyphs[original], &drawn.glyphs[start]);
            drawn.graphics.covers.retain(|(area, glyphs_before)| {
                !(original.order + 1..=copy.order).contains(glyphs_before)
                    || !area.contains(copy.on_page())
            });
        }
        start = last + 1;
    }
    let mut is_copy = originals.iter().map(Option::is_some);
    drawn.glyphs.retain(|_| is_copy.next() == Some(false));
}

/// Returns, for each glyph, the index of the first one that has the same text and place.
fn find_originals(drawn: &Drawn) -> Vec<Option<usize>> {
    let glyphs = &drawn.glyphs;
    let mut originals = vec![None; glyphs.len()];
    let mut by_place: Vec<usize> = (0..glyphs.len()).collect();
    by_place.sort_by(|&one, &other| glyphs[one].baseline.total_cmp(&glyphs[other].baseline));
    let is_level = |&one: &usize, &next: &usize| {
        glyphs[next].baseline - glyphs[one].baseline < MAX_SHIFT * glyphs[one].size
    };
    for row in by_place.chunk_by_mut(is_level) {
        row.sort_by(|&one, &other| glyphs[one].left.total_cmp(&glyphs[other].left));
        for (at, &one) in row.iter().enumerate() {
            let reach = glyphs[one].left - MAX_SHIFT * glyphs[one].size;
            let near = row[..at].iter().rev().take(NEIGHBOURS);
            for &other in near.take_while(|&&other| glyphs[other].left > reach) {
                if coincide(&glyphs[one], &glyphs[other])
                    && drawn.text_of(&glyphs[one]) == drawn.text_of(&glyphs[other])
                {
                    let original = one.min(other);
                    let known: &mut Option<usize> = &mut originals[one.max(other)];
                    *known = Some(known.map_or(original, |it| it.min(original)));
                }
            }
        }
    }
    originals
}

fn coincide(one: &Glyph, other: &Glyph) -> bool {
    let shift = MAX_SHIFT * one.size;
    // Narrow letters, as in "ill", stand close together without being copies.
    let sideways = if one.width() > 0.0 { shift.min(0.5 * one.width()) } else { 0.1 * shift };
    one.direction == other.direction
        && (one.left - other.left).abs() < sideways
        && (one.baseline - other.baseline).abs() < shift
        && (one.size - other.size).abs() < 0.1 * one.size
}

/// Returns whether the glyph `upper` lies on `lower` or a neighbour of that, drawn before `start`.
fn differs_at(drawn: &Drawn, upper: usize, lower: usize, start: usize) -> bool {
    let Some(covering) = drawn.glyphs.get(upper).filter(|it| !drawn.is_blank(it)) else {
        return false;
    };
    let near = (lower.saturating_sub(1)..start.min(lower + 2)).filter(|at| *at != upper);
    near.map(|at| &drawn.glyphs[at]).any(|covered| {
        (covered.left..covered.right).contains(&covering.center().x)
            && (covering.baseline - covered.baseline).abs() < MAX_SHIFT * covered.size
            && !drawn.is_blank(covered)
            && !(coincide(covering, covered) && drawn.text_of(covering) == drawn.text_of(covered))
    })
}
