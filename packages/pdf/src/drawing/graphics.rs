//! Sorts a page's paths into straight lines, filled boxes, and the curves and slopes of drawings.

use hayro::hayro_interpret::{BlendMode, DrawMode, DrawProps, Paint};
use hayro::kurbo::{Affine, BezPath, ParamCurve, PathEl, PathSeg, Point, Rect, segments};

use super::ticks::Shapes;
use crate::compare::{greater, lesser};

/// A filled box up to this thick, in points, is a line.
const MAX_LINE_WIDTH: f64 = 3.5;
/// A page with more of these is a map or a plot. Boxes are compared with one another.
const MAX_LINES: usize = 100_000;
const MAX_BOXES: usize = 4000;
const MAX_CURVES: usize = 10_000;

type Colour = [u8; 4];
const PAPER: Colour = [255; 4];

/// Areas are on the page as it is shown.
#[derive(Default)]
pub struct Graphics {
    lines: Vec<Rect>,
    boxes: Vec<(Rect, Colour)>,
    /// The bounds of each curve and slope.
    pub curves: Vec<Rect>,
    /// The opaque white boxes, each with the number of glyphs that were drawn before it.
    pub covers: Vec<(Rect, usize)>,
    pub shapes: Shapes,
    clips: Vec<Rect>,
}

impl Graphics {
    pub fn push_clip(&mut self, bounds: Rect) {
        self.clips.push(self.clips.last().map_or(bounds, |outer| outer.intersect(bounds)));
    }

    pub fn pop_clip(&mut self) {
        self.clips.pop();
    }

    pub fn clip(&self) -> Option<Rect> {
        self.clips.last().copied()
    }

    /// `glyphs_beneath` is how many glyphs the path would hide, if it is opaque.
    pub fn add_path(
        &mut self,
        path: &BezPath,
        props: &DrawProps,
        mode: &DrawMode,
        glyphs_beneath: usize,
    ) {
        let is_simple = path.elements().len() <= 6
            && props.soft_mask.is_none()
            && props.blend_mode == BlendMode::Normal;
        let glyphs_beneath = if is_simple { glyphs_beneath } else { 0 };
        let subpaths = path.elements().chunk_by(|_, next| !matches!(next, PathEl::MoveTo(_)));
        for subpath in subpaths.filter(|it| matches!(it[0], PathEl::MoveTo(_))) {
            match mode {
                DrawMode::Fill(_) => self.add_fill(subpath, props, glyphs_beneath),
                _ => self.add_stroke(subpath, props.transform),
            }
        }
    }

    /// Some programs draw a line as a stretched image.
    pub fn add_image(&mut self, area: Rect) {
        if is_thin(area) {
            self.add_line(area);
        }
    }

    pub fn lines(&self) -> impl Iterator<Item = Rect> {
        self.lines.iter().copied()
    }

    /// Returns the lines, and those edges of boxes at which the colour changes.
    pub fn visible_lines(&self) -> impl Iterator<Item = Rect> {
        let edges = self.boxes.iter().flat_map(|&(Rect { x0, y0, x1, y1 }, _)| {
            [(x0, y0, x1, y0), (x0, y1, x1, y1), (x0, y0, x0, y1), (x1, y0, x1, y1)]
        });
        let edges = edges.map(|(x0, y0, x1, y1)| Rect { x0, y0, x1, y1 }).filter(|edge| {
            let step = if edge.width() > edge.height() { (0.0, 0.4) } else { (0.4, 0.0) };
            self.colour_at(edge.center() + step) != self.colour_at(edge.center() - step)
        });
        self.lines().chain(edges)
    }

    fn colour_at(&self, point: Point) -> Colour {
        self.boxes.iter().rev().find(|(area, _)| area.contains(point)).map_or(PAPER, |it| it.1)
    }

    fn add_stroke(&mut self, subpath: &[PathEl], transform: Affine) {
        if let Some(bounds) = bounds_of(subpath, transform).filter(|it| Shapes::is_small(*it)) {
            self.shapes.add_stroke(subpath, transform, bounds);
        }
        // A plotted curve is many short segments.
        let mut curve = None;
        for segment in segments(subpath.iter().copied()).map(|it| transform * it) {
            let bounds = Rect::from_points(segment.start(), segment.end());
            if is_straight(segment)
                && (curve.is_none() || bounds.size().max_side() > MAX_LINE_WIDTH)
            {
                curve.take().into_iter().for_each(|curve| self.add_curve(curve));
                self.add_line(bounds);
            } else {
                curve = Some(curve.map_or(bounds, |before: Rect| before.union(bounds)));
            }
        }
        curve.into_iter().for_each(|curve| self.add_curve(curve));
    }

    fn add_fill(&mut self, subpath: &[PathEl], props: &DrawProps, glyphs_beneath: usize) {
        let Some(bounds) = bounds_of(subpath, props.transform) else { return };
        let colour = || colour_of(&props.paint);
        if Shapes::is_small(bounds) && colour().is_some_and(|it| it != PAPER) {
            self.shapes.add_fill(bounds);
        }
        if is_thin(bounds) {
            self.add_line(bounds);
        } else if !segments(subpath.iter().copied()).all(|it| is_straight(props.transform * it)) {
            self.add_curve(bounds);
        } else if self.boxes.len() < MAX_BOXES
            && let Some(area) = self.clipped(bounds)
            && let Some(colour) = colour()
        {
            if is_thin(area) {
                return self.add_line(area);
            }
            self.boxes.push((area, colour));
            if colour == PAPER && glyphs_beneath > 0 {
                self.covers.push((area, glyphs_beneath));
            }
        }
    }

    fn add_line(&mut self, bounds: Rect) {
        if self.lines.len() < MAX_LINES {
            self.lines.extend(self.clipped(bounds));
        }
    }

    fn add_curve(&mut self, bounds: Rect) {
        if self.curves.len() < MAX_CURVES {
            self.curves.extend(self.clipped(bounds));
        }
    }

    /// A line on the very edge of the clip still shows half its width, hence the margin.
    fn clipped(&self, area: Rect) -> Option<Rect> {
        let clip = self.clips.last().map_or(area, |clip| clip.inflate(0.3, 0.3));
        (area.is_finite() && clip.overlaps(area)).then(|| area.intersect(clip))
    }
}

/// Returns `None` for a pattern, and for paint that cannot be seen.
fn colour_of(paint: &Paint) -> Option<Colour> {
    let Paint::Color(colour) = paint else { return None };
    let [red, green, blue] = match *colour.components() {
        // Colours are only compared, which does not repay loading a printer's profile.
        [cyan, magenta, yellow, black] => {
            [cyan, magenta, yellow].map(|ink| ((1.0 - ink) * (1.0 - black) * 255.0).round() as u8)
        }
        _ => return Some(colour.to_rgba().to_rgba8()).filter(|it| it[3] > 0),
    };
    Some([red, green, blue, u8::MAX])
}

/// Returns the bounds of the corners, which is close enough for curves.
fn bounds_of(subpath: &[PathEl], transform: Affine) -> Option<Rect> {
    let mut corners = subpath.iter().filter_map(PathEl::end_point).map(|it| transform * it);
    let first = corners.next()?;
    Some(corners.fold(Rect::new(first.x, first.y, first.x, first.y), |all, Point { x, y }| {
        Rect::new(lesser(all.x0, x), lesser(all.y0, y), greater(all.x1, x), greater(all.y1, y))
    }))
}

fn is_thin(area: Rect) -> bool {
    lesser(area.width(), area.height()) <= MAX_LINE_WIDTH
}

/// Returns whether the segment is a horizontal or vertical line.
fn is_straight(segment: PathSeg) -> bool {
    let PathSeg::Line(line) = segment else { return false };
    let (width, height) = ((line.p1.x - line.p0.x).abs(), (line.p1.y - line.p0.y).abs());
    lesser(width, height) <= 0.3 + 0.005 * greater(width, height)
}
