//! Links, highlights and comments, as Markdown around the glyphs that they lie on.

use std::collections::BTreeMap;
use std::ops::Range;

use hayro::hayro_syntax::object::Array;
use hayro::kurbo::{Point, Rect};

use super::{Annotation, Links, place};
use crate::drawing::{Drawn, Glyph, upright};

const MAX_QUADRILATERALS: usize = 200;

/// What is to be written before and after each glyph, by its index.
#[derive(Default)]
pub struct Marks {
    around: BTreeMap<usize, (String, String)>,
    links: Vec<Link>,
    /// What has no glyph to go with, on a page with no text.
    loose: Vec<(Rect, String)>,
    /// The size of all this text.
    pub bytes: usize,
}

struct Link {
    glyphs: Vec<usize>,
    target: String,
}

impl Marks {
    pub fn link<'a>(
        &mut self,
        link: &Annotation<'a>,
        drawn: &Drawn,
        page: usize,
        links: &Links<'a>,
    ) {
        let glyphs = covered(link, drawn);
        let is_code = glyphs.iter().all(|&at| drawn.glyphs[at].is_typed());
        let Some(target) = links.target(&link.dict, &spelled(drawn, &glyphs), is_code, page) else {
            return;
        };
        self.bytes += target.len();
        match self.links.last_mut() {
            _ if glyphs.is_empty() => self.add_beside(link, drawn, format!("[Link]({target})")),
            // A link that wraps has one annotation for each line.
            Some(last) if last.target == target && follows(drawn, &last.glyphs, glyphs[0]) => {
                last.glyphs.extend(glyphs);
            }
            _ => self.links.push(Link { glyphs, target }),
        }
    }

    pub fn comment(&mut self, annotation: &Annotation, drawn: &Drawn, with_emphasis: bool) {
        let emphasis = match &*annotation.kind {
            b"Highlight" | b"Underline" | b"Squiggly" | b"Redact" => Some("=="),
            b"StrikeOut" => Some("~~"),
            _ => None,
        };
        let glyphs = if emphasis.is_some() {
            covered(annotation, drawn)
        } else if &*annotation.kind == b"Caret" {
            Vec::from_iter(place::end_of_word_before(drawn, annotation.area))
        } else {
            Vec::new()
        };
        if let Some(emphasis) = emphasis.filter(|_| with_emphasis) {
            self.surround(&glyphs, emphasis, emphasis);
        }
        let Some(comment) = annotation.comment() else { return };
        self.bytes += comment.len();
        match glyphs.last() {
            Some(&last) => self.around.entry(last).or_default().1 += &format!(" [{comment}]"),
            None => self.add_beside(annotation, drawn, format!("[{comment}]")),
        }
    }

    pub fn strike(&mut self, glyphs: Range<usize>) {
        self.surround(&[glyphs.start, glyphs.end - 1], "~~", "~~");
    }

    pub fn apply(mut self, drawn: &mut Drawn) {
        for Link { glyphs, target } in std::mem::take(&mut self.links) {
            let shown = spelled(drawn, &glyphs);
            if bare_address(&shown) != bare_address(&target) {
                // A link stands inside any emphasis, and before any comment.
                self.around.entry(glyphs[0]).or_default().0.push('[');
                let last = self.around.entry(glyphs[glyphs.len() - 1]).or_default();
                last.1.insert_str(0, &format!("]({target})"));
            }
        }
        for (at, (before, after)) in self.around {
            let text = format!("{before}{}{after}", drawn.text_of(&drawn.glyphs[at]));
            drawn.glyphs[at].text = drawn.store(&text);
        }
        for (row, (area, text)) in self.loose.iter().enumerate() {
            let text = drawn.store(text);
            drawn.glyphs.push(Glyph {
                direction: 0,
                left: area.x0,
                right: area.x1,
                baseline: 12.0 * row as f64,
                size: 10.0,
                weight: 0.0,
                order: usize::MAX,
                content_id: None,
                text,
            });
        }
    }

    fn surround(&mut self, glyphs: &[usize], before: &str, after: &str) {
        if let Some((&first, &last)) = glyphs.first().zip(glyphs.last()) {
            self.around.entry(first).or_default().0.insert_str(0, before);
            self.around.entry(last).or_default().1 += after;
        }
    }

    fn add_beside(&mut self, annotation: &Annotation, drawn: &Drawn, text: String) {
        let direction = drawn.main_direction();
        let area = upright(direction).transform_rect_bbox(annotation.area);
        match place::end_of_nearest_phrase(drawn, area, |glyph| glyph.direction == direction) {
            Some(at) => self.around.entry(at).or_default().1 += &format!(" {text}"),
            None => self.loose.push((annotation.area, text)),
        }
    }
}

/// Returns the glyphs with ink that the annotation lies on, in the order of drawing.
fn covered(annotation: &Annotation, drawn: &Drawn) -> Vec<usize> {
    let corners = annotation.dict.get::<Array>("QuadPoints");
    let corners = corners.iter().flat_map(Array::iter::<f64>).take(8 * MAX_QUADRILATERALS);
    let corners: Vec<_> = corners.collect();
    let lines = corners.as_chunks::<8>().0.iter().map(|line| {
        let corner = |at: usize| annotation.to_page * Point::new(line[2 * at], line[2 * at + 1]);
        Rect::from_points(corner(0), corner(1)).union(Rect::from_points(corner(2), corner(3)))
    });
    let lines: Vec<_> = lines.collect();
    let is_covered = |glyph: &Glyph| {
        let center = glyph.on_page();
        annotation.area.contains(center)
            && (lines.is_empty() || lines.iter().any(|line| line.contains(center)))
            && !drawn.is_blank(glyph)
    };
    // This spares most glyphs the full test.
    let Rect { y0, y1, .. } = annotation.area;
    let is_near = |glyph: &Glyph| {
        glyph.baseline > y0 && glyph.baseline < y1 + glyph.size || glyph.direction != 0
    };
    let glyphs = drawn.glyphs.iter().enumerate();
    glyphs.filter(|(_, glyph)| is_near(glyph) && is_covered(glyph)).map(|(at, _)| at).collect()
}

fn follows(drawn: &Drawn, glyphs: &[usize], next: usize) -> bool {
    let between = glyphs.last().and_then(|last| drawn.glyphs.get(last + 1..next));
    between.is_some_and(|between| between.iter().all(|glyph| drawn.is_blank(glyph)))
}

fn spelled(drawn: &Drawn, glyphs: &[usize]) -> String {
    glyphs.iter().map(|&at| drawn.text_of(&drawn.glyphs[at])).collect()
}

/// A link that shows its own address needs no mark.
fn bare_address(address: &str) -> &str {
    let schemes = ["https://", "http://", "mailto:"];
    let bare = schemes.iter().find_map(|scheme| address.strip_prefix(scheme)).unwrap_or(address);
    bare.trim_end_matches(['/', '.', ',', ';'])
}
