//! Finds the place in a page's text for something that stands on top of the page.

use hayro::kurbo::{Point, Rect};

use super::fields::Field;
use crate::drawing::{Drawn, Glyph, upright};

/// A label that is further from its field, in ems, may belong to something else.
const MAX_LABEL_DISTANCE: f64 = 20.0;
const MAX_BOX_DISTANCE: f64 = 3.0;
/// The size of a field's text on a page that has no other.
const USUAL_SIZE: f64 = 10.0;

/// Inserts one glyph for each field, which has its whole text.
pub fn fields(drawn: &mut Drawn, fields: &[Field]) {
    let direction = drawn.main_direction();
    let turn = |field: &Field| upright(direction).transform_rect_bbox(field.area);
    let mut fields: Vec<_> = fields.iter().map(|field| (turn(field), field)).collect();
    fields.sort_by(|(one, _), (other, _)| one.x0.total_cmp(&other.x0));
    let first_field = drawn.text.len();
    for (area, field) in fields {
        let is_field = |at: usize| drawn.glyphs[at].text.start >= first_field;
        let (left, right) = neighbours(drawn, direction, area);
        let distance = |at: usize| gap(&drawn.glyphs[at], area) / drawn.glyphs[at].size;
        let limit = if field.is_box { MAX_BOX_DISTANCE } else { MAX_LABEL_DISTANCE };
        let is_label = |at: &usize| !is_field(*at) && distance(*at) < limit;
        let has_label = left.is_some_and(|it| is_label(&it))
            || field.is_box && right.is_some_and(|it| is_label(&it));
        let is_right_nearer =
            right.is_some_and(|right| left.is_none_or(|left| distance(right) < distance(left)));
        let (anchor, index, is_level) = match (left, right) {
            (_, Some(right)) if field.is_box && is_right_nearer => {
                (Some(right), start_of_word(drawn, right), true)
            }
            (Some(left), _) if has_label || field.is_box => {
                (Some(left), end_of_word(drawn, left) + 1, true)
            }
            _ => {
                let anchor =
                    end_of_nearest_phrase(drawn, area, |glyph| glyph.text.start < first_field);
                (anchor, anchor.map_or(drawn.glyphs.len(), |at| at + 1), false)
            }
        };
        let anchor = anchor.map(|at| drawn.glyphs[at].clone());
        let size = anchor.as_ref().map_or(USUAL_SIZE, |anchor| anchor.size);
        let text = match has_label || field.name.is_empty() {
            true => format!("[{}]", field.value),
            false if field.is_box => format!("[{}] {}", field.value, field.name),
            false => format!("[{}: {}]", field.name, field.value),
        };
        let own_baseline = area.y0 + f64::min(area.height() / 2.0 + 0.3 * size, 1.5 * size);
        let glyph = Glyph {
            direction,
            // The margins keep it a word of its own.
            left: area.x0 + 0.25 * size,
            right: (area.x1 - 0.25 * size).max(area.x0 + 0.3 * size),
            baseline: anchor.as_ref().filter(|_| is_level).map_or(own_baseline, |it| it.baseline),
            size,
            weight: 0.0,
            order: anchor.as_ref().map_or(0, |anchor| anchor.order),
            content_id: anchor.and_then(|anchor| anchor.content_id),
            text: drawn.store(&text),
        };
        drawn.glyphs.insert(index, glyph);
    }
}

/// Returns the last glyph of the phrase that is nearest to `area`, which is on the upright page.
pub fn end_of_nearest_phrase(
    drawn: &Drawn,
    area: Rect,
    is_wanted: impl Fn(&Glyph) -> bool,
) -> Option<usize> {
    let distance = |glyph: &Glyph| {
        let Point { x, y } = glyph.center();
        let down = f64::max(area.y0 - y, y - area.y1).max(0.0);
        // What is level with the area is nearer than what is above it, and that than what is below.
        let weight = if y > area.y1 { 100.0 } else { 20.0 };
        (area.x0 - x).max(x - area.x1).max(0.0)
            + weight * down
            + 0.1 * (y - area.y0 - 0.6 * glyph.size).abs()
    };
    let candidates = inked(drawn).filter(|(_, glyph)| is_wanted(glyph));
    let (nearest, _) =
        candidates.min_by(|one, other| distance(one.1).total_cmp(&distance(other.1)))?;
    let rest = drawn.glyphs[nearest..].windows(2).take_while(|pair| {
        let step = pair[1].left - pair[0].right;
        (pair[1].baseline - pair[0].baseline).abs() < 0.6 * pair[0].size
            && step.abs() < pair[0].size
    });
    (nearest..=nearest + rest.count()).rfind(|&at| !drawn.is_blank(&drawn.glyphs[at]))
}

/// Returns the nearest glyphs to the left and to the right, on the first line of `area`.
fn neighbours(drawn: &Drawn, direction: i16, area: Rect) -> (Option<usize>, Option<usize>) {
    let level = || {
        inked(drawn).filter(move |(_, glyph)| {
            let y = glyph.center().y;
            glyph.direction == direction
                && area.y0 < y
                && y < area.y1.min(area.y0 + 2.0 * glyph.size)
        })
    };
    let nearest = |is_on_side: &dyn Fn(f64) -> bool| {
        let side = level().filter(|(_, glyph)| is_on_side(glyph.center().x));
        side.min_by(|one, other| gap(one.1, area).total_cmp(&gap(other.1, area))).map(|(at, _)| at)
    };
    (nearest(&|x| x < area.x0), nearest(&|x| x > area.x1))
}

/// A field may lie over the first or the last letters of its label.
fn start_of_word(drawn: &Drawn, at: usize) -> usize {
    at - drawn.glyphs[..=at].windows(2).rev().take_while(|pair| is_in_word(drawn, pair)).count()
}

fn end_of_word(drawn: &Drawn, at: usize) -> usize {
    at + drawn.glyphs[at..].windows(2).take_while(|pair| is_in_word(drawn, pair)).count()
}

fn is_in_word(drawn: &Drawn, pair: &[Glyph]) -> bool {
    let is_in_label =
        |glyph| drawn.text_of(glyph).starts_with(|it: char| it.is_alphanumeric() || it == ':');
    (pair[1].left - pair[0].right).abs() < 0.15 * pair[0].size
        && (pair[1].baseline - pair[0].baseline).abs() < 0.5 * pair[0].size
        && pair.iter().all(is_in_label)
}

fn gap(glyph: &Glyph, area: Rect) -> f64 {
    f64::max(area.x0 - glyph.right, glyph.left - area.x1)
}

fn inked(drawn: &Drawn) -> impl Iterator<Item = (usize, &Glyph)> {
    drawn.glyphs.iter().enumerate().filter(|(_, glyph)| !drawn.is_blank(glyph))
}
