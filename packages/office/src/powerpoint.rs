//! Converts a presentation: each slide with its title, shapes, speaker notes and comments.

use std::collections::HashMap;
use std::rc::Rc;

use crate::container::Part;
use crate::drawing::{Shapes, image, placeholder_kind, plain_text};
use crate::markdown::{Blocks, counted};
use crate::xml::Element;

struct Presentation {
    /// The authors of comments, by id.
    authors: HashMap<String, String>,
    /// Layouts and masters, by the names of their parts. Many slides share each.
    templates: HashMap<String, Rc<Element>>,
}

/// Returns a summary and the text.
pub fn convert(part: &Part, root: &Element) -> (String, String) {
    let lists = ["commentAuthors", "authors"].map(|it| part.xml_of_kind(it, "the list of authors"));
    let author = |it: &Element| Some((it.attribute("id")?.into(), it.attribute("name")?.into()));
    let authors = lists.iter().flat_map(|list| &list.children).filter_map(author).collect();
    let mut presentation = Presentation { authors, templates: HashMap::new() };

    let slides = &root.child("sldIdLst").children;
    let mut blocks = Blocks::default();
    for (slide, number) in slides.iter().zip(1..) {
        if part.container.is_exhausted() {
            part.container
                .remark_partial(&format!("slide {number} and any after it were not read"));
            break;
        }
        let slide = part.related(slide.reference("id"));
        presentation.add_slide(&slide, number, &mut blocks);
        add_notes(&slide, &mut blocks);
        presentation.add_comments(&slide, &mut blocks);
    }
    (format!("a PowerPoint presentation with {}", counted(slides.len(), "slide")), blocks.finish())
}

impl Presentation {
    fn add_slide(&mut self, part: &Part, number: usize, blocks: &mut Blocks) {
        let slide = part.xml(&format!("slide {number}"));
        let mut shapes = Vec::from_iter(&slide.child("cSld").child("spTree").children);
        shapes.retain(|shape| placeholder_kind(shape) != Some("sldNum"));

        let mut heading = format!("Slide {number}");
        if slide.flag("show") == Some(false) {
            heading += " (hidden)";
        }
        let is_title = |it: &&Element| matches!(placeholder_kind(it), Some("title" | "ctrTitle"));
        if let Some(index) = shapes.iter().position(is_title) {
            let mut title = Blocks::default();
            Shapes::new(part).convert_shape(shapes.remove(index), &mut title);
            let title = title.finish();
            heading += if title.is_empty() { "" } else { ": " };
            heading += &title;
        }
        blocks.heading(2, &heading);

        let background = slide.child("cSld").child("bg").descendant("blip");
        if background.exists() {
            blocks.push(&image(part, background, "Background"));
        }
        let layout = part.first_of_kind("slideLayout");
        let master = layout.as_ref().and_then(|layout| layout.first_of_kind("slideMaster"));
        let [layout, master] = [layout, master].map(|part| self.template(part));
        let converter = Shapes::on_slide(part, &layout, &master);
        shapes.into_iter().for_each(|shape| converter.convert_shape(shape, blocks));
    }

    fn template(&mut self, part: Option<Part>) -> Rc<Element> {
        /// More are read again when they are needed, so that memory stays bounded.
        const MAX_KEPT: usize = 4;
        let Some(part) = part else { return Rc::default() };
        if !self.templates.contains_key(&part.name) && self.templates.len() == MAX_KEPT {
            self.templates.clear();
        }
        let parse = || Rc::new(part.xml("a slide's layout"));
        self.templates.entry(part.name.clone()).or_insert_with(parse).clone()
    }

    fn add_comments(&self, slide: &Part, blocks: &mut Blocks) {
        let container = slide.container;
        for part in slide.all_of_kind("comments") {
            for comment in part.xml("a list of comments").descendants() {
                let kind = match comment.name.as_str() {
                    "cm" if comment.attribute("status") == Some("resolved") => "Resolved comment",
                    "cm" => "Comment",
                    _ => continue,
                };
                let replies = comment.child("replyLst").children.iter().map(|it| ("Reply", it));
                for (kind, comment) in [(kind, comment)].into_iter().chain(replies) {
                    let label =
                        match comment.attribute("authorId").and_then(|id| self.authors.get(id)) {
                            Some(author) => format!("{kind} by {}", container.admit(author)),
                            None => kind.to_owned(),
                        };
                    let text = plain_text(comment.child("txBody")) + &comment.child("text").text;
                    blocks.labelled(&label, container.admit(&text));
                }
            }
        }
    }
}

fn add_notes(slide: &Part, blocks: &mut Blocks) {
    let Some(part) = slide.first_of_kind("notesSlide") else { return };
    let mut notes = Blocks::default();
    for shape in &part.xml("a page of speaker notes").child("cSld").child("spTree").children {
        // The other placeholders are the printed page's furniture, such as its number.
        if matches!(placeholder_kind(shape), None | Some("body")) {
            Shapes::new(&part).convert_shape(shape, &mut notes);
        }
    }
    blocks.labelled("Speaker notes", &notes.finish_compact());
}
