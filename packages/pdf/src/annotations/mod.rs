//! Writes what stands on top of a page into its text: form values, comments and link targets.

mod fields;
mod links;
mod marks;
mod place;

use hayro::hayro_syntax::object::{Array, Dict, MaybeRef, Name, String as PdfString};
use hayro::hayro_syntax::page::Page;
use hayro::kurbo::{Affine, Point, Rect};

use self::fields::Field;
pub use self::links::Links;
use crate::drawing::{self, CheckBox, Drawn};
use crate::strings;

/// The flags of an annotation that no viewer shows.
const HIDDEN: u32 = 1 << 1 | 1 << 5;
/// Each annotation is compared with each glyph.
const MAX_COMPARISONS: usize = 100_000_000;
const MAX_ANNOTATIONS: usize = 5000;
const MAX_TEXT_BYTES: usize = 16 << 20;

struct Annotation<'a> {
    dict: Dict<'a>,
    kind: Name<'a>,
    /// On the page as it is shown.
    area: Rect,
    to_page: Affine,
}

pub struct Annotations<'a> {
    all: Vec<Annotation<'a>>,
    /// Whether there were too many, and some were left out.
    pub overflowed: bool,
}

impl<'a> Annotations<'a> {
    /// `to_page` leads from the file's coordinates to those of the page as it is shown.
    pub fn of(page: &Page<'a>, to_page: Affine, glyphs: usize) -> Self {
        let listed = page.raw().get::<Array>("Annots");
        // An entry may lead nowhere, and those after it still count.
        let mut shown = listed.iter().flat_map(Array::raw_iter).filter_map(|entry| {
            let dict = match entry {
                MaybeRef::Ref(id) => page.xref().get::<Dict>(id.into())?,
                MaybeRef::NotRef(object) => object.into_dict()?,
            };
            let [x0, y0, x1, y1] = dict.get::<[f64; 4]>("Rect")?;
            let area = to_page.transform_rect_bbox(Rect::new(x0, y0, x1, y1));
            let is_shown = dict.get("F").unwrap_or(0) & HIDDEN == 0 && area.is_finite();
            is_shown.then_some(Annotation { kind: dict.get("Subtype")?, dict, area, to_page })
        });
        let limit = MAX_ANNOTATIONS.min(MAX_COMPARISONS / glyphs.max(1));
        Self { all: shown.by_ref().take(limit).collect(), overflowed: shown.next().is_some() }
    }

    /// Adds a glyph for each form field and each text box, beside its label. What the field's own
    /// appearance drew, from the glyph `first_appearance` on, is dropped: it may be out of date.
    /// Returns the number of fields.
    pub fn add_fields(&mut self, drawn: &mut Drawn, first_appearance: usize) -> usize {
        let mut fields = self.drawn_boxes(drawn);
        let mut bytes = 0;
        for annotation in &self.all {
            let inside = |center: Point| annotation.area.contains(center);
            let mut appearance =
                drawn.glyphs.iter().rev().take_while(|it| it.order >= first_appearance);
            let has_appearance = appearance.any(|it| inside(it.on_page()) && !drawn.is_blank(it));
            let Some(field) = fields::read(annotation, has_appearance) else { continue };
            bytes += field.value.len() + field.name.len();
            if bytes > MAX_TEXT_BYTES {
                self.overflowed = true;
                break;
            }
            drawn.glyphs.retain(|it| it.order < first_appearance || !inside(it.on_page()));
            fields.push(field);
        }
        place::fields(drawn, &fields);
        fields.len()
    }

    /// Returns the boxes that are only drawn, and drops any tick that is typed in them.
    fn drawn_boxes(&self, drawn: &mut Drawn) -> Vec<Field> {
        let has_field = |area: Rect| {
            self.all.iter().any(|it| &*it.kind == b"Widget" && it.area.contains(area.center()))
        };
        let boxes: Vec<_> =
            drawing::check_boxes(drawn).into_iter().filter(|it| !has_field(it.area)).collect();
        let text = &drawn.text;
        drawn.glyphs.retain(|glyph| {
            !boxes.iter().any(|it| it.area.contains(glyph.on_page()))
                || !drawing::is_tick(&text[glyph.text.clone()])
        });
        let field = |it: &CheckBox| Field {
            area: it.area,
            name: String::new(),
            value: fields::box_text(it.is_ticked),
            is_box: true,
        };
        boxes.iter().map(field).collect()
    }

    /// Writes links, highlights and comments into the text of the glyphs that they lie on. With no
    /// `links`, only comments are written.
    pub fn add_marks(&mut self, drawn: &mut Drawn, page: usize, links: Option<&Links<'a>>) {
        let mut marks = marks::Marks::default();
        if links.is_some() {
            drawing::cancelled(drawn).into_iter().for_each(|glyphs| marks.strike(glyphs));
        }
        for annotation in &self.all {
            if marks.bytes > MAX_TEXT_BYTES {
                self.overflowed = true;
                break;
            }
            match (&*annotation.kind, links) {
                (b"Link", Some(links)) => marks.link(annotation, drawn, page, links),
                (b"Link" | b"Widget" | b"FreeText" | b"Popup", _) => {}
                _ => marks.comment(annotation, drawn, links.is_some()),
            }
        }
        marks.apply(drawn);
    }
}

impl Annotation<'_> {
    /// Returns the text under `key` on one line, unless it is blank.
    fn text(&self, key: &str) -> Option<String> {
        let text = strings::one_line(self.dict.get::<PdfString>(key)?.as_bytes());
        Some(text).filter(|text| !text.is_empty())
    }

    /// Returns what a comment says, after its author.
    fn comment(&self) -> Option<String> {
        let what = match &*self.kind {
            b"Caret" => "Insertion",
            b"FreeText" => "Note",
            b"Redact" => return Some("Marked for redaction".into()),
            _ if self.dict.contains_key("IRT") => "Reply",
            _ => "Comment",
        };
        let author = self.text("T").map(|author| format!(" by {author}")).unwrap_or_default();
        let rich_text = || {
            let markup = self.text("RC")?;
            let texts = markup.split('<').filter_map(|tag| Some(tag.split_once('>')?.1));
            Some(texts.collect::<String>()).filter(|text| !text.trim().is_empty())
        };
        let attached = || {
            let name = self.dict.get::<Dict>("FS")?.get::<PdfString>("F")?;
            Some(format!("attached file {}", strings::one_line(name.as_bytes())))
        };
        let said: Vec<_> =
            self.text("Contents").or_else(rich_text).into_iter().chain(attached()).collect();
        (!said.is_empty()).then(|| format!("{what}{author}: {}", said.join("; ")))
    }
}
