//! Finds ticks and boxes that are only drawn, as on a form that was printed or flattened.

use std::ops::Range;

use hayro::kurbo::{Affine, PathEl, Rect};

use super::{Drawn, Glyph};

/// The sides of a box or a tick, in points.
const SIDES: Range<f64> = 5.0..22.0;
/// A page with more small shapes has a scatter plot.
const MAX_SHAPES: usize = 1500;
/// How far from a box its label may stand, in ems.
const MAX_LABEL_DISTANCE: f64 = 3.0;

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    /// A square or a circle.
    Outline,
    Tick,
    /// Anything else that may stand in an outline, such as a dot or half of a cross.
    Mark,
}

pub struct CheckBox {
    pub area: Rect,
    pub is_ticked: bool,
}

/// The small shapes of a page.
#[derive(Default)]
pub struct Shapes(Vec<(Shape, Rect)>);

impl Shapes {
    pub fn is_small(bounds: Rect) -> bool {
        [bounds.width(), bounds.height()].iter().all(|side| (1.5..SIDES.end).contains(side))
    }

    pub fn add_fill(&mut self, bounds: Rect) {
        self.add(Shape::Mark, bounds);
    }

    pub fn add_stroke(&mut self, subpath: &[PathEl], transform: Affine, bounds: Rect) {
        let is_closed = subpath.last() == Some(&PathEl::ClosePath)
            || subpath.first().and_then(PathEl::end_point)
                == subpath.last().and_then(PathEl::end_point);
        let size = bounds.size();
        if is_closed && size.min_side() > 0.85 * size.max_side() && SIDES.contains(&size.min_side())
        {
            self.add(Shape::Outline, bounds);
        } else if has_shape_of_tick(subpath, transform) && SIDES.contains(&size.max_side()) {
            self.add(Shape::Tick, bounds);
        } else if !is_closed {
            self.add(Shape::Mark, bounds);
        }
    }

    fn add(&mut self, shape: Shape, bounds: Rect) {
        if self.0.len() <= MAX_SHAPES {
            self.0.push((shape, bounds));
        }
    }

    fn of(&self, wanted: Shape) -> impl Iterator<Item = Rect> {
        self.0.iter().filter(move |(shape, _)| *shape == wanted).map(|(_, bounds)| *bounds)
    }
}

/// Returns the page's boxes and loose ticks. If nothing is ticked, the text lacks nothing, and the
/// boxes may as well be those of a legend, so then there are none.
pub fn check_boxes(drawn: &Drawn) -> Vec<CheckBox> {
    let shapes = &drawn.graphics.shapes;
    if shapes.0.len() > MAX_SHAPES {
        return Vec::new();
    }
    let has_label = |area: &Rect, reach: f64| {
        drawn.glyphs.iter().any(|glyph| {
            let center = glyph.on_page();
            area.inflate(reach * glyph.size, 0.0).contains(center)
                && !area.contains(center)
                && is_word(drawn, glyph)
        })
    };
    let outlines = shapes.of(Shape::Outline).filter(|it| has_label(it, MAX_LABEL_DISTANCE));
    let mut boxes: Vec<_> = outlines.filter_map(|area| read_box(drawn, area)).collect();
    let is_loose = |tick: &Rect| boxes.iter().all(|it| !it.area.contains(tick.center()));
    let loose: Vec<_> =
        shapes.of(Shape::Tick).filter(|it| is_loose(it) && has_label(it, 60.0)).collect();
    boxes.extend(loose.into_iter().map(|area| CheckBox { area, is_ticked: true }));
    if boxes.iter().any(|it| it.is_ticked) { boxes } else { Vec::new() }
}

/// Returns `None` if the outline holds other text than a tick, as a node of a diagram does.
fn read_box(drawn: &Drawn, area: Rect) -> Option<CheckBox> {
    let mut letters =
        drawn.glyphs.iter().filter(|it| area.contains(it.on_page()) && !drawn.is_blank(it));
    let is_typed = match (letters.next(), letters.next()) {
        (None, _) => false,
        (Some(letter), None) if is_tick(drawn.text_of(letter)) => true,
        _ => return None,
    };
    let is_drawn = drawn.graphics.shapes.0.iter().any(|(shape, bounds)| {
        let share = bounds.size().max_side() / area.width();
        let is_centred = (bounds.center() - area.center()).length() < 0.25 * area.width();
        // A fill as large as the outline is its background.
        is_centred
            && (*shape == Shape::Tick || *shape == Shape::Mark && (0.3..0.85).contains(&share))
    });
    Some(CheckBox { area, is_ticked: is_typed || is_drawn })
}

/// Returns whether `text` is a character that may tick a box.
pub fn is_tick(text: &str) -> bool {
    text.parse::<char>().is_ok_and(|letter| "Xx✓✔✕✖✗✘●■".contains(letter))
}

fn is_word(drawn: &Drawn, glyph: &Glyph) -> bool {
    drawn.text_of(glyph).starts_with(char::is_alphabetic)
}

/// A tick has a short stroke down to the right, and a longer one up. An arrow's head has equal ones.
fn has_shape_of_tick(subpath: &[PathEl], transform: Affine) -> bool {
    let [PathEl::MoveTo(start), PathEl::LineTo(bottom), PathEl::LineTo(end)] = *subpath else {
        return false;
    };
    let [mut short, mut long] = [start, end].map(|tip| transform * tip - transform * bottom);
    if short.x > long.x {
        std::mem::swap(&mut short, &mut long);
    }
    short.x < 0.0
        && short.y < 0.0
        && long.x > 0.0
        && long.y < 0.0
        && long.length() > 1.4 * short.length()
}
