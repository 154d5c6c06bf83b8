//! DrawingML, in which all three kinds of file hold shapes, tables, charts, diagrams and images.

mod chart;
mod diagram;
mod image;
mod text;

pub use self::image::{description, image};
pub use self::text::plain_text;
use crate::container::Part;
use crate::markdown::{self, Blocks, MERGED_ABOVE, MERGED_LEFT};
use crate::xml::Element;

/// Converts the shapes of a slide, or of a sheet's drawing.
pub struct Shapes<'a> {
    part: &'a Part<'a>,
    /// A slide's layout and master, from which its placeholders inherit their bullets.
    templates: Option<[&'a Element; 2]>,
}

/// The kind of placeholder that a shape fills, such as "title" or "body".
pub fn placeholder_kind(shape: &Element) -> Option<&str> {
    let placeholder = placeholder(shape);
    placeholder.exists().then(|| placeholder.attribute("type").unwrap_or("obj"))
}

fn placeholder(shape: &Element) -> &Element {
    shape.child("nvSpPr").child("nvPr").child("ph")
}

/// Converts what a graphic refers to, if `element` is such a reference. Word shares these.
pub fn convert_reference(part: &Part, element: &Element, blocks: &mut Blocks) {
    let container = part.container;
    match element.name.as_str() {
        _ if container.is_exhausted() => {}
        "chart" => chart::convert(&part.related(element.reference("id")), blocks),
        "relIds" => diagram::convert(&part.related(element.reference("dm")), blocks),
        "oleObj" | "OLEObject" => {
            container.remark("Embedded files were not read. Their places are marked.");
            let program = element.attribute("progId").or(element.attribute("ProgID"));
            blocks.labelled(
                "Embedded file",
                container.admit(program.unwrap_or("of an unknown kind")),
            );
        }
        "videoFile" | "audioFile" | "wavAudioFile" | "contentPart" => {
            container.remark("Sound, video and ink were not read. Their places are marked.");
            blocks.push(if element.name == "contentPart" { "[Ink]" } else { "[Sound or video]" });
        }
        _ => {}
    }
}

impl<'a> Shapes<'a> {
    pub fn new(part: &'a Part) -> Self {
        Self { part, templates: None }
    }

    pub fn on_slide(part: &'a Part, layout: &'a Element, master: &'a Element) -> Self {
        Self { part, templates: Some([layout, master]) }
    }

    /// Converts a group's shapes from back to front, which is the order that a screen reader uses.
    pub fn convert(&self, group: &Element, blocks: &mut Blocks) {
        group.children.iter().for_each(|shape| self.convert_shape(shape, blocks));
    }

    pub fn convert_shape(&self, shape: &Element, blocks: &mut Blocks) {
        let identity = shape.children.iter().map(|it| it.child("cNvPr")).find(|it| it.exists());
        let Some(identity) = identity else { return convert_reference(self.part, shape, blocks) };
        if identity.is("hidden") {
            let mut hidden = Blocks::default();
            self.convert_content(shape, identity, &mut hidden);
            blocks.labelled("Hidden", &hidden.finish());
        } else {
            self.convert_content(shape, identity, blocks);
        }
    }

    fn convert_content(&self, shape: &Element, identity: &Element, blocks: &mut Blocks) {
        let container = self.part.container;
        if shape.name == "grpSp" {
            return self.convert(shape, blocks);
        }
        let description = description(identity);
        let mut has_image = false;
        for element in shape.descendants() {
            match element.name.as_str() {
                "blipFill" => {
                    has_image = true;
                    blocks.push(&image(self.part, element.child("blip"), &description));
                }
                "tbl" => blocks.push(&self.table(element)),
                _ => convert_reference(self.part, element, blocks),
            }
        }
        text::convert(self.part, shape.child("txBody"), &self.inherited_lists(shape), blocks);
        if !has_image {
            blocks.labelled("Alt text", container.admit(&description));
        }
        let url = self.part.target(identity.child("hlinkClick").reference("id"));
        blocks.labelled("Link", container.admit(url.unwrap_or_default()));
    }

    /// The list styles that a placeholder inherits, nearest first.
    fn inherited_lists(&self, shape: &Element) -> Vec<&'a Element> {
        let (Some([layout, master]), Some(kind)) = (self.templates, placeholder_kind(shape)) else {
            return Vec::new();
        };
        let index = |shape| placeholder(shape).number::<u32>("idx");
        let mut candidates = layout.child("cSld").child("spTree").children.iter();
        let model = candidates.find(|it| index(it).is_some() && index(it) == index(shape));
        let own = model.map(|it| it.child("txBody").child("lstStyle"));
        let body =
            matches!(kind, "body" | "obj").then(|| master.child("txStyles").child("bodyStyle"));
        own.into_iter().chain(body).collect()
    }

    fn table(&self, table: &Element) -> String {
        let cell = |cell: &Element| match (cell.is("hMerge"), cell.is("vMerge")) {
            (true, _) => MERGED_LEFT.to_owned(),
            (_, true) => MERGED_ABOVE.to_owned(),
            _ => {
                let mut blocks = Blocks::default();
                text::convert(self.part, cell.child("txBody"), &[], &mut blocks);
                blocks.finish_compact()
            }
        };
        let row = |row: &Element| row.children_named("tc").map(cell).collect();
        markdown::table(&Vec::from_iter(table.children_named("tr").map(row)))
    }
}
