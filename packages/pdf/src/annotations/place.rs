//! Finds the place in a page's text for something that stands on top of the page.

use std::ops::Range;

use hayro::kurbo::{Point, Rect};

use super::fields::Field;
use crate::drawing::{Drawn, Glyph, upright};

/// A label that is further from its field, in ems, may belong to something else.
const MAX_LABEL_DISTANCE: f64 = 20.0;
const MAX_BOX_DISTANCE: f64 = 3.0;
/// The size of a field's text on a page that has no other.
const USUAL_SIZE: f64 = 10.0;

/// Where in the text a field goes.
struct Place {
    /// The index at which it is inserted.
    index: usize,
    /// The glyph whose size and order it takes.
    neighbour: Option<usize>,
    relation: Relation,
}

#[derive(PartialEq)]
enum Relation {
    BesideLabel,
    BeneathLabel,
    /// It is level with its neighbour, which is no label of its own.
    InLine,
    Apart,
}

/// Inserts one glyph for each field, which has its whole text.
pub fn fields(drawn: &mut Drawn, fields: &[Field]) {
    let direction = drawn.main_direction();
    let turn = |field: &Field| upright(direction).transform_rect_bbox(field.area);
    let mut fields: Vec<_> = fields.iter().map(|field| (turn(field), field)).collect();
    fields.sort_by(|(one, _), (other, _)| one.x0.total_cmp(&other.x0));
    let first_field = drawn.text.len();
    for &(area, field) in &fields {
        // The fields of a grid have one heading for the whole column.
        let below = Point::new(area.center().x, area.y1 + 0.6 * area.height().min(20.0));
        let is_in_grid = fields.iter().any(|(other, _)| other.contains(below));
        let is_label = |glyph: &Glyph| glyph.text.start < first_field;
        let place = Place::beside(drawn, direction, area, field.is_box, is_label)
            .unwrap_or_else(|| Place::near(drawn, area, !is_in_grid, is_label));
        let has_label = matches!(place.relation, Relation::BesideLabel | Relation::BeneathLabel);
        let text = match has_label || field.name.is_empty() {
            true => format!("[{}]", field.value),
            false if field.is_box => format!("[{}] {}", field.value, field.name),
            false => format!("[{}: {}]", field.name, field.value),
        };
        // A box may all but touch the label after it.
        let is_before_label =
            has_label && place.neighbour.is_some_and(|label| place.index <= label);
        let text = drawn.store(&(text + if is_before_label { " " } else { "" }));
        let glyph = place.glyph(drawn, direction, area, text);
        drawn.glyphs.insert(place.index, glyph);
    }
}

impl Place {
    /// A box may have its label on either side, and any other field has it to the left.
    fn beside(
        drawn: &Drawn,
        direction: i16,
        area: Rect,
        is_box: bool,
        is_label: impl Fn(&Glyph) -> bool,
    ) -> Option<Self> {
        let (left, right) = neighbours(drawn, direction, area);
        let right = right.filter(|_| is_box);
        let distance = |at: &usize| gap(&drawn.glyphs[*at], area) / drawn.glyphs[*at].size;
        let limit = if is_box { MAX_BOX_DISTANCE } else { MAX_LABEL_DISTANCE };
        let sides = || left.into_iter().chain(right);
        let has_label = sides().any(|at| is_label(&drawn.glyphs[at]) && distance(&at) < limit);
        let nearest = sides().min_by(|one, other| distance(one).total_cmp(&distance(other)))?;
        let index = if Some(nearest) == left {
            end_of_word(drawn, nearest) + 1
        } else {
            start_of_word(drawn, nearest)
        };
        let relation = if has_label { Relation::BesideLabel } else { Relation::InLine };
        (has_label || is_box).then_some(Self { index, neighbour: Some(nearest), relation })
    }

    fn near(
        drawn: &Drawn,
        area: Rect,
        may_have_label: bool,
        is_label: impl Fn(&Glyph) -> bool,
    ) -> Self {
        let neighbour = end_of_nearest_phrase(drawn, area, is_label);
        let is_above = neighbour.map(|at| &drawn.glyphs[at]).is_some_and(|end| {
            (area.x0..area.x1).contains(&end.left)
                && (-0.3..1.2).contains(&((area.y0 - end.baseline) / end.size))
        });
        let relation =
            if is_above && may_have_label { Relation::BeneathLabel } else { Relation::Apart };
        Self { index: neighbour.map_or(drawn.glyphs.len(), |at| at + 1), neighbour, relation }
    }

    fn glyph(&self, drawn: &Drawn, direction: i16, area: Rect, text: Range<usize>) -> Glyph {
        let neighbour = self.neighbour.map(|at| &drawn.glyphs[at]);
        let size = neighbour.map_or(USUAL_SIZE, |it| it.size);
        let own_baseline = area.y0 + f64::min(area.height() / 2.0 + 0.3 * size, 1.5 * size);
        let (start, end, baseline) = match (&self.relation, neighbour) {
            (Relation::BeneathLabel, Some(label)) => (label.right, label.right, label.baseline),
            (Relation::BesideLabel | Relation::InLine, Some(it)) => (area.x0, area.x1, it.baseline),
            _ => (area.x0, area.x1, own_baseline),
        };
        Glyph {
            direction,
            // The margins keep it a word of its own.
            left: start + 0.25 * size,
            right: (end - 0.25 * size).max(start + 0.3 * size),
            baseline,
            size,
            weight: 0.0,
            order: neighbour.map_or(0, |it| it.order),
            content_id: neighbour.and_then(|it| it.content_id),
            text,
        }
    }
}

/// Returns the last glyph of the word after which a caret stands. Its tip is on the baseline.
pub fn end_of_word_before(drawn: &Drawn, caret: Rect) -> Option<usize> {
    let distance = |glyph: &Glyph| {
        let center = glyph.on_page();
        let end = center.x + glyph.width() / 2.0;
        (end - caret.center().x).abs() + 3.0 * (center.y - caret.y0).abs()
    };
    let nearest =
        inked(drawn).min_by(|one, other| distance(one.1).total_cmp(&distance(other.1)))?.0;
    let start = start_of_word(drawn, nearest);
    let is_at_start = caret.center().x < drawn.glyphs[start].on_page().x;
    let before = (0..start).rfind(|&at| !drawn.is_blank(&drawn.glyphs[at])).filter(|_| is_at_start);
    Some(before.unwrap_or_else(|| end_of_word(drawn, nearest)))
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
