//! A drawing device that records what is drawn, and paints nothing.

use hayro::hayro_interpret::font::{Glyph as FontGlyph, GlyphRun};
use hayro::hayro_interpret::hayro_cmap::{BfString, WritingMode};
use hayro::hayro_interpret::{
    BlendMode, ClipPath, Device, DrawMode, DrawProps, Image, ImageDrawProps, SoftMask,
};
use hayro::hayro_syntax::object::{Dict, String as PdfString};
use hayro::kurbo::{Affine, BezPath, Point, Rect, Shape, Vec2};

use super::{
    Drawn, Figure, Glyph, Graphics, Weights, blanks, letters, mean_weight, overprint, upright,
};
use crate::figures::Figures;
use crate::strings;

const UNITS_PER_EM: f64 = 1000.0;
/// The first letters of a run tell the weight of its font.
const MEASURED_LETTERS: usize = 4;
const MAX_GLYPHS: usize = 1 << 20;
const MAX_TEXT_BYTES: usize = 8 << 20;

/// Text that the document gives for a stretch of glyphs, in place of their own.
struct Replacement {
    text: String,
    depth: usize,
    first_glyph: usize,
}

pub struct Collector<'c, 's> {
    drawn: Drawn,
    page: usize,
    /// With none, images are not saved.
    figures: Option<&'c mut Figures<'s>>,
    weights: &'c mut Weights,
    marked_depth: usize,
    replacement: Option<Replacement>,
    /// The outermost marked content that has an id, and its depth. Ids further in belong to forms.
    content: Option<(u32, usize)>,
    /// How many transparency groups are open. What they draw may let the page shine through.
    group_depth: usize,
    /// The paths of the page itself and its number of glyphs, once its annotations are being drawn.
    own: Option<(Graphics, usize)>,
    /// The sum of the upright glyphs' slopes.
    slopes: f64,
}

impl<'c, 's> Collector<'c, 's> {
    pub fn new(
        page: usize,
        figures: Option<&'c mut Figures<'s>>,
        weights: &'c mut Weights,
    ) -> Self {
        let drawn = Drawn::default();
        Self {
            drawn,
            page,
            figures,
            weights,
            marked_depth: 0,
            replacement: None,
            content: None,
            group_depth: 0,
            own: None,
            slopes: 0.0,
        }
    }

    /// Closes any marked content that was left open, and returns the order of the next glyph.
    pub fn end_content(&mut self) -> usize {
        while self.marked_depth > 0 {
            self.end_marked_content();
        }
        let glyphs = self.drawn.glyphs.len();
        self.own = Some((std::mem::take(&mut self.drawn.graphics), glyphs));
        glyphs
    }

    pub fn finish(self) -> Drawn {
        let mut drawn = self.drawn;
        let first_appearance;
        (drawn.graphics, first_appearance) = self.own.unwrap_or((drawn.graphics, usize::MAX));
        drawn.skew = self.slopes / drawn.glyphs.len().max(1) as f64;
        overprint::drop_copies(&mut drawn);
        blanks::fill_in(&mut drawn, first_appearance);
        drawn
    }

    fn content_id(&self) -> Option<u32> {
        self.content.map(|(id, _)| id)
    }
}

/// Returns the vectors of one em along the line and across it.
fn axes(transform: Affine, is_vertical: bool) -> (Vec2, Vec2) {
    let [a, b, c, d, ..] = transform.as_coeffs();
    let (x, y) = (Vec2::new(a, b) * UNITS_PER_EM, Vec2::new(c, d) * UNITS_PER_EM);
    if is_vertical { (-y, x) } else { (x, y) }
}

/// A spreadsheet prints a text that is too long whole, and clips it to its cell. It is given the
/// width that shows, so that it stays out of the next cell.
fn squeeze_into(clip: Rect, glyphs: &mut [Glyph]) {
    let (Some(first), Some(last)) = (glyphs.first(), glyphs.last()) else { return };
    let (start, room) = (first.left, clip.x1 - first.left - 0.6 * first.size);
    if last.right > clip.x1 + 0.5 * last.size && start >= clip.x0 && room > first.size {
        let scale = room / (last.right - start);
        for glyph in glyphs {
            glyph.left = start + (glyph.left - start) * scale;
            glyph.right = start + (glyph.right - start) * scale;
        }
    }
}

/// The angle is rounded, since the lines of a scan are never quite parallel.
fn direction_of(along: Vec2) -> i16 {
    let degrees = along.angle().to_degrees();
    let square = (degrees / 90.0).round() * 90.0;
    (if (degrees - square).abs() < 5.0 { square } else { degrees.round() } as i16).rem_euclid(360)
}

impl<'a> Device<'a> for Collector<'_, '_> {
    fn draw_glyph_run(&mut self, run: &GlyphRun<'_, 'a>, props: DrawProps<'a>, _: &DrawMode) {
        let Some(first) = run.glyphs().first() else { return };
        let is_vertical = run.writing_mode() == WritingMode::Vertical;
        let (along, across) = axes(props.transform * first.transform(), is_vertical);
        let direction = direction_of(along);
        let to_line = upright(direction) * props.transform;
        let height = across.length();
        let content_id = self.content_id();
        let drawn = &mut self.drawn;
        let first_own = drawn.glyphs.len();
        let mut measured = 0;
        for glyph in run.glyphs() {
            if drawn.glyphs.len() >= MAX_GLYPHS || drawn.text.len() >= MAX_TEXT_BYTES {
                drawn.overflowed = true;
                return;
            }
            let transform = to_line * glyph.transform();
            let (advance, is_drawn_freely) = match &**glyph {
                _ if is_vertical => (Some(UNITS_PER_EM as f32), false),
                FontGlyph::Outline(outline) => (outline.advance_width(), false),
                FontGlyph::Type3(drawing) => (drawing.advance_width(), true),
            };
            let ems = f64::from(advance.unwrap_or(0.0)) / UNITS_PER_EM;
            let width = ems * axes(transform, is_vertical).0.x;
            // A Type 3 font may have any scale, so that its stated size means nothing.
            let size = if is_drawn_freely && width > 2.0 * height { 2.0 * width } else { height };
            let Point { x, y } = transform * Point::ZERO;
            if !(x + y + width + size).is_finite() {
                continue;
            }
            let start = drawn.text.len();
            match glyph.as_unicode() {
                Some(BfString::Char(letter)) => letters::push(&mut drawn.text, letter),
                Some(BfString::String(text)) => letters::push_all(&mut drawn.text, &text),
                None if is_drawn_freely => letters::push_code(&mut drawn.text, glyph.char_code()),
                None => drawn.text.push(letters::UNKNOWN),
            }
            let weight = match &**glyph {
                FontGlyph::Outline(outline)
                    if measured < MEASURED_LETTERS
                        && drawn.text[start..].starts_with(char::is_alphabetic) =>
                {
                    measured += 1;
                    self.weights.of(outline)
                }
                _ => 0.0,
            };
            drawn.glyphs.push(Glyph {
                direction,
                left: x,
                right: x + width,
                baseline: y,
                size,
                weight,
                order: drawn.glyphs.len(),
                content_id,
                text: start..drawn.text.len(),
            });
        }
        let own = &mut drawn.glyphs[first_own..];
        let weight = mean_weight(own.iter().map(|glyph| glyph.weight));
        own.iter_mut().for_each(|glyph| glyph.weight = weight);
        if direction == 0 && along.x > 0.0 {
            self.slopes += own.len() as f64 * along.y / along.x;
            drawn.graphics.clip().into_iter().for_each(|clip| squeeze_into(clip, own));
        }
    }

    fn draw_image(&mut self, image: Image<'a, '_>, props: ImageDrawProps<'a>) {
        let pixels = Rect::new(0.0, 0.0, image.width().into(), image.height().into());
        let area = props.transform.transform_rect_bbox(pixels);
        self.drawn.image_area += area.area();
        self.drawn.graphics.add_image(area);
        if let Some(figures) = &mut self.figures
            && let Some(path) = figures.add(&image, props.transform, self.page)
        {
            let order = self.drawn.glyphs.len();
            self.drawn.figures.push(Figure { path, area, order, content_id: self.content_id() });
        }
    }

    fn begin_marked_content(&mut self, _: &[u8], properties: Option<&Dict<'_>>) {
        self.marked_depth += 1;
        let Some(properties) = properties else { return };
        let depth = self.marked_depth;
        self.content = self.content.or_else(|| Some((properties.get("MCID")?, depth)));
        if self.replacement.is_none()
            && let Some(text) = properties.get::<PdfString>("ActualText")
        {
            let text = strings::decode(text.as_bytes());
            self.replacement =
                Some(Replacement { text, depth, first_glyph: self.drawn.glyphs.len() });
        }
    }

    fn end_marked_content(&mut self) {
        let depth = self.marked_depth;
        self.marked_depth = depth.saturating_sub(1);
        self.content.take_if(|(_, opened_at)| *opened_at == depth);
        let Some(replacement) = self.replacement.take_if(|it| it.depth == depth) else { return };
        let drawn = &mut self.drawn;
        let Some(first) = drawn.glyphs.get(replacement.first_glyph).cloned() else { return };
        let replaced = drawn.glyphs.drain(replacement.first_glyph..);
        let (left, right) = replaced.fold((first.left, first.right), |(left, right), glyph| {
            (left.min(glyph.left), right.max(glyph.right))
        });
        drawn.text.truncate(first.text.start);
        letters::push_all(&mut drawn.text, &replacement.text);
        drawn.glyphs.push(Glyph { left, right, text: first.text.start..drawn.text.len(), ..first });
    }

    fn draw_path(&mut self, path: &BezPath, props: DrawProps<'a>, mode: &DrawMode) {
        let glyphs_beneath = if self.group_depth == 0 { self.drawn.glyphs.len() } else { 0 };
        self.drawn.graphics.add_path(path, &props, mode, glyphs_beneath);
    }

    fn push_clip_path(&mut self, clip: &ClipPath) {
        self.drawn.graphics.push_clip(clip.path.control_box());
    }

    fn push_clip_rect(&mut self, clip: &Rect) {
        self.drawn.graphics.push_clip(clip.bounding_box());
    }

    fn pop_clip(&mut self) {
        self.drawn.graphics.pop_clip();
    }

    fn push_transparency_group(&mut self, _: f32, _: Option<SoftMask<'a>>, _: BlendMode) {
        self.group_depth += 1;
    }

    fn pop_transparency_group(&mut self) {
        self.group_depth = self.group_depth.saturating_sub(1);
    }
}
