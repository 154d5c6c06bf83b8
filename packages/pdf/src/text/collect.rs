//! A drawing device that keeps only glyphs and images.

use std::ops::Range;

use hayro::hayro_interpret::font::{Glyph as FontGlyph, GlyphRun};
use hayro::hayro_interpret::hayro_cmap::{BfString, WritingMode};
use hayro::hayro_interpret::{
    BlendMode, ClipPath, Device, DrawMode, DrawProps, Image, ImageDrawProps, SoftMask,
};
use hayro::hayro_syntax::object::{Dict, String as PdfString};
use hayro::kurbo::{Affine, BezPath, Point, Rect, Vec2};

use super::{Legibility, letters};
use crate::figures::Figures;
use crate::strings;

const UNITS_PER_EM: f64 = 1000.0;
const MAX_GLYPHS: usize = 1 << 20;
const MAX_TEXT_BYTES: usize = 8 << 20;

/// Lengths are in points, with the page turned so that the glyph's line runs to the right.
#[derive(Clone)]
pub struct Glyph {
    /// Of its line on the page, in degrees.
    pub direction: i16,
    pub left: f64,
    pub right: f64,
    pub baseline: f64,
    pub size: f64,
    /// In [`Drawn::text`].
    pub text: Range<usize>,
}

pub struct Figure {
    pub path: String,
    pub area: Rect,
    pub glyphs_before: usize,
}

/// What a page draws, in that order.
#[derive(Default)]
pub struct Drawn {
    pub text: String,
    pub glyphs: Vec<Glyph>,
    pub figures: Vec<Figure>,
    pub overflowed: bool,
}

impl Drawn {
    pub fn text_of(&self, glyph: &Glyph) -> &str {
        &self.text[glyph.text.clone()]
    }

    pub fn legibility(&self) -> Legibility {
        if self.text.trim().is_empty() {
            Legibility::NoText
        } else if self.text.matches(letters::UNKNOWN).count() * 4 > self.glyphs.len() {
            Legibility::Garbled
        } else {
            Legibility::Legible
        }
    }
}

/// Text that the document gives for a stretch of glyphs, in place of their own.
struct Replacement {
    text: String,
    depth: usize,
    first_glyph: usize,
}

pub struct Collector<'f, 's> {
    pub drawn: Drawn,
    page: usize,
    figures: &'f mut Figures<'s>,
    marked_depth: usize,
    replacement: Option<Replacement>,
    last_run: Range<usize>,
}

impl<'f, 's> Collector<'f, 's> {
    pub fn new(page: usize, figures: &'f mut Figures<'s>) -> Self {
        let drawn = Drawn::default();
        Self { drawn, page, figures, marked_depth: 0, replacement: None, last_run: 0..0 }
    }

    /// Outlined, shadowed and imitation bold text is drawn more than once.
    fn drop_if_overprint(&mut self, run: Range<usize>) {
        let drawn = &mut self.drawn;
        let repeats = |(old, new): (&Glyph, &Glyph)| {
            (old.left - new.left).abs().max((old.baseline - new.baseline).abs()) < 0.1 * new.size
                && drawn.text_of(old) == drawn.text_of(new)
        };
        match drawn.glyphs.get(self.last_run.clone()) {
            Some(last)
                if last.len() == run.len()
                    && last.iter().zip(&drawn.glyphs[run.clone()]).all(repeats) =>
            {
                drawn.glyphs.truncate(run.start);
            }
            _ => self.last_run = run,
        }
    }
}

/// Turns the page so that lines in this direction run to the right.
pub fn upright(direction: i16) -> Affine {
    Affine::rotate(-f64::from(direction).to_radians())
}

/// The vectors of one em along the line and across it.
fn axes(transform: Affine, is_vertical: bool) -> (Vec2, Vec2) {
    let [a, b, c, d, ..] = transform.as_coeffs();
    let (x, y) = (Vec2::new(a, b) * UNITS_PER_EM, Vec2::new(c, d) * UNITS_PER_EM);
    if is_vertical { (-y, x) } else { (x, y) }
}

/// Rounded, since the lines of a scan are never quite parallel.
fn direction_of(along: Vec2) -> i16 {
    let degrees = along.angle().to_degrees();
    let square = (degrees / 90.0).round() * 90.0;
    (if (degrees - square).abs() < 5.0 { square } else { degrees.round() } as i16).rem_euclid(360)
}

impl<'a> Device<'a> for Collector<'_, '_> {
    fn draw_glyph_run(&mut self, run: &GlyphRun<'_, 'a>, props: DrawProps<'a>, _: &DrawMode) {
        let (drawn, Some(first)) = (&mut self.drawn, run.glyphs().first()) else { return };
        let is_vertical = run.writing_mode() == WritingMode::Vertical;
        let (along, across) = axes(props.transform * first.transform(), is_vertical);
        let (direction, height) = (direction_of(along), across.length());
        let (to_line, start) = (upright(direction) * props.transform, drawn.glyphs.len());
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
            let (Point { x, y }, from) = (transform * Point::ZERO, drawn.text.len());
            if !(x + y + width + size).is_finite() {
                continue;
            }
            match glyph.as_unicode() {
                Some(BfString::Char(letter)) => letters::push(&mut drawn.text, letter),
                Some(BfString::String(text)) => letters::push_all(&mut drawn.text, &text),
                None if is_drawn_freely => letters::push_code(&mut drawn.text, glyph.char_code()),
                None => drawn.text.push(letters::UNKNOWN),
            }
            let text = from..drawn.text.len();
            drawn.glyphs.push(Glyph {
                direction,
                left: x,
                right: x + width,
                baseline: y,
                size,
                text,
            });
        }
        let end = drawn.glyphs.len();
        self.drop_if_overprint(start..end);
    }

    fn draw_image(&mut self, image: Image<'a, '_>, props: ImageDrawProps<'a>) {
        if let Some(path) = self.figures.add(&image, props.transform, self.page) {
            let pixels = Rect::new(0.0, 0.0, image.width().into(), image.height().into());
            let area = props.transform.transform_rect_bbox(pixels);
            self.drawn.figures.push(Figure { path, area, glyphs_before: self.drawn.glyphs.len() });
        }
    }

    fn begin_marked_content(&mut self, _: &[u8], properties: Option<&Dict<'_>>) {
        self.marked_depth += 1;
        if self.replacement.is_none()
            && let Some(text) = properties.and_then(|all| all.get::<PdfString>("ActualText"))
        {
            let (depth, first_glyph) = (self.marked_depth, self.drawn.glyphs.len());
            let text = strings::decode(text.as_bytes());
            self.replacement = Some(Replacement { text, depth, first_glyph });
        }
    }

    fn end_marked_content(&mut self) {
        let (drawn, depth) = (&mut self.drawn, self.marked_depth);
        self.marked_depth = depth.saturating_sub(1);
        let Some(replacement) = self.replacement.take_if(|it| it.depth == depth) else { return };
        let Some(first) = drawn.glyphs.get(replacement.first_glyph).cloned() else { return };
        let replaced = drawn.glyphs.drain(replacement.first_glyph..);
        let (left, right) = replaced.fold((first.left, first.right), |(left, right), glyph| {
            (left.min(glyph.left), right.max(glyph.right))
        });
        drawn.text.truncate(first.text.start);
        letters::push_all(&mut drawn.text, &replacement.text);
        drawn.glyphs.push(Glyph { left, right, text: first.text.start..drawn.text.len(), ..first });
    }

    fn draw_path(&mut self, _: &BezPath, _: DrawProps<'a>, _: &DrawMode) {}
    fn draw_rect(&mut self, _: &Rect, _: DrawProps<'a>, _: &DrawMode) {}
    fn push_clip_path(&mut self, _: &ClipPath) {}
    fn push_clip_rect(&mut self, _: &Rect) {}
    fn pop_clip(&mut self) {}
    fn push_transparency_group(&mut self, _: f32, _: Option<SoftMask<'a>>, _: BlendMode) {}
    fn pop_transparency_group(&mut self) {}
}
