//! Converts what stands within a paragraph.

use super::styles::Properties;
use super::{Converter, fields};
use crate::container::Part;
use crate::inline::{Inline, Look};
use crate::markdown::Blocks;
use crate::xml::Element;
use crate::{drawing, math, symbols};

/// Word allows 52 characters.
const MAX_AUTHOR_BYTES: usize = 256;

pub struct Paragraph<'a> {
    part: &'a Part<'a>,
    /// What its runs inherit.
    properties: Properties,
    /// The least shift of its runs, which those that are raised or lowered are measured from.
    baseline: f32,
    pub inline: Inline,
    /// The text boxes and charts that are anchored in it, and follow it.
    pub attachments: Blocks,
}

impl<'a> Paragraph<'a> {
    pub fn new(part: &'a Part, properties: Properties, baseline: f32) -> Self {
        // Emphasis marks words, and would be clutter on whole paragraphs of a style.
        let properties = properties.without_emphasis();
        Self {
            part,
            properties,
            baseline,
            inline: Inline::default(),
            attachments: Blocks::default(),
        }
    }
}

/// Labels the content of a tracked change, or of a content control that nobody has filled in.
pub fn look_within(element: &Element, outer: &Look) -> Look {
    let change = match element.name.as_str() {
        "ins" => "inserted",
        "del" => "deleted",
        "moveTo" => "moved here",
        "moveFrom" => "moved away",
        "sdt" if element.child("sdtPr").switch("showingPlcHdr") == Some(true) => "placeholder",
        _ => return outer.clone(),
    };
    match element.attribute("author").filter(|author| !author.is_empty()) {
        Some(author) => {
            let author = &author[..author.floor_char_boundary(MAX_AUTHOR_BYTES)];
            outer.labelled(&format!("{change} by {author}"))
        }
        None => outer.labelled(change),
    }
}

impl Converter {
    pub fn add_runs(&mut self, paragraph: &mut Paragraph, parent: &Element, look: &Look) {
        let part = paragraph.part;
        let linked = |url: Option<String>| {
            let link = url.map(|url| part.container.admit(&url).into());
            Look { link: link.or(look.link.clone()), ..look.clone() }
        };
        for element in &parent.children {
            match element.name.as_str() {
                "pPr" | "sdtPr" => {}
                "r" => self.add_run(paragraph, element, look),
                "oMath" | "oMathPara" => paragraph.inline.push(look, &math::to_latex(element)),
                "commentRangeStart" | "commentRangeEnd" => self.references.mark_range(element),
                "hyperlink" => {
                    let url = part.target(element.reference("id"));
                    let url = url.map(|url| fields::with_anchor(url, element.attribute("anchor")));
                    self.add_runs(paragraph, element, &linked(url));
                }
                "fldSimple" if self.fields.is_in_instruction() => {}
                "fldSimple" => {
                    let instruction = element.attribute("instr").unwrap_or_default();
                    if !element.descendant("t").exists() {
                        paragraph.inline.push(look, &fields::without_result(instruction));
                    }
                    self.add_runs(paragraph, element, &linked(fields::url(instruction)));
                }
                "sdt" if element.child("sdtPr").has("checkbox") => {
                    let state = element.child("sdtPr").child("checkbox").switch("checked");
                    paragraph.inline.push(look, symbols::checkbox(state == Some(true)));
                }
                _ => self.add_runs(paragraph, element, &look_within(element, look)),
            }
        }
    }

    fn run_properties(&self, run: &Element, inherited: Properties) -> Properties {
        Properties::of(run).or(self.styles.get(run.child("rPr").value("rStyle"))).or(inherited)
    }

    /// A whole paragraph can be shifted, as a drop cap is, and then none of it counts as raised.
    pub fn baseline(&self, paragraph: &Element, inherited: Properties) -> f32 {
        let runs = paragraph.descendants_named("r").filter(|run| run.has("t"));
        let shifts = runs.map(|run| self.run_properties(run, inherited).shift.unwrap_or(0.0));
        shifts.min_by(|a, b| a.abs().total_cmp(&b.abs())).unwrap_or(0.0)
    }

    fn add_run(&mut self, paragraph: &mut Paragraph, run: &Element, outer: &Look) {
        let properties = self.run_properties(run, paragraph.properties);
        let mut look =
            if properties.hidden == Some(true) { outer.labelled("hidden") } else { outer.clone() };
        look.marks = properties.marks(paragraph.baseline);
        let font = properties.font.unwrap_or_default();
        for element in &run.children {
            look.link = self.fields.link().or(outer.link.clone());
            let text = match element.name.as_str() {
                "t" | "delText" => symbols::in_font(&element.text, font),
                "sym" => symbols::of_element(element),
                "tab" | "ptab" => "\t".into(),
                "br" | "cr" => "\n".into(),
                "noBreakHyphen" => "-".into(),
                "fldChar" | "instrText" | "delInstrText" => self.fields.advance(element),
                _ => {
                    self.add_object(paragraph, element, &look.unmarked());
                    continue;
                }
            };
            if element.name != "fldChar" && !text.is_empty() {
                self.fields.note_result();
            }
            if !self.fields.is_in_nested_argument() {
                self.references.note_text(&text);
                paragraph.inline.push(&look, &text);
            }
        }
    }

    /// Converts a run's child that is more than text.
    fn add_object(&mut self, paragraph: &mut Paragraph, element: &Element, look: &Look) {
        match element.name.as_str() {
            "footnoteReference" | "endnoteReference" | "commentReference" => {
                paragraph.inline.push(look, &self.references.mark(element));
            }
            "ruby" => {
                self.add_runs(paragraph, element.child("rubyBase"), look);
                let guide = element.child("rt").descendants_named("t").map(|it| it.text.as_str());
                paragraph.inline.push(look, &format!("({})", String::from_iter(guide)));
            }
            "drawing" | "pict" | "object" | "contentPart" => {
                self.fields.note_result();
                self.add_graphic(paragraph, element, look, &mut String::new());
            }
            _ => {}
        }
    }

    /// `description` holds alt text from when it is met until the image that it belongs to.
    fn add_graphic(
        &mut self,
        paragraph: &mut Paragraph,
        element: &Element,
        look: &Look,
        description: &mut String,
    ) {
        let part = paragraph.part;
        match element.name.as_str() {
            "docPr" | "cNvPr" | "shape" => {
                let own = drawing::description(element);
                if !description.contains(&own) {
                    *description = format!("{description} {own}").trim_start().to_owned();
                }
            }
            "blip" | "imagedata"
                if ["embed", "id", "link"].iter().any(|it| element.reference(it).is_some()) =>
            {
                paragraph
                    .inline
                    .push(look, &drawing::image(part, element, &std::mem::take(description)));
            }
            "txbxContent" => {
                let text = self.story(part, element, &Look { link: None, ..look.clone() });
                return paragraph.attachments.labelled("Text box", &text);
            }
            "textpath" => {
                let text = element.attribute("string").unwrap_or_default();
                paragraph.attachments.labelled("Watermark or WordArt", part.container.admit(text));
            }
            "txBody" => {
                return paragraph
                    .attachments
                    .labelled("Text box", part.container.admit(&drawing::plain_text(element)));
            }
            _ => drawing::convert_reference(part, element, &mut paragraph.attachments),
        }
        for child in &element.children {
            self.add_graphic(paragraph, child, look, description);
        }
        if element.name == "drawing" {
            paragraph.attachments.labelled("Alt text", part.container.admit(description));
        }
    }
}
