//! Converts a Word document: its headers and footers, its body, and then its notes and comments.

mod blocks;
mod fields;
mod notes;
mod numbering;
mod runs;
mod styles;

use std::collections::HashSet;

use self::fields::Fields;
use self::notes::References;
use self::numbering::Numbering;
use self::styles::Styles;
use crate::container::Part;
use crate::inline::Look;
use crate::markdown::Blocks;
use crate::xml::Element;

/// Holds what lasts from one paragraph to the next.
struct Converter {
    styles: Styles,
    numbering: Numbering,
    fields: Fields,
    references: References,
    /// How many tables the current paragraph stands in.
    table_depth: usize,
}

pub fn convert(part: &Part, root: &Element) -> String {
    let styles = Styles::new(&part.xml_of_kind("styles", "the list of styles"));
    let numbering =
        Numbering::new(&part.xml_of_kind("numbering", "the numbering of lists"), &styles);
    let mut converter = Converter {
        styles,
        numbering,
        fields: Fields::default(),
        references: References::default(),
        table_depth: 0,
    };
    let mut blocks = Blocks::default();
    converter.add_headers_and_footers(part, root, &mut blocks);
    converter.add_blocks(part, root.child("body"), &Look::default(), &mut blocks);
    converter.add_notes(part, &mut blocks);
    converter.add_comments(part, &mut blocks);
    blocks.finish()
}

impl Converter {
    /// Converts text with a flow of its own, such as a note or a text box.
    fn story(&mut self, part: &Part, content: &Element, look: &Look) -> String {
        let outer_fields = std::mem::take(&mut self.fields);
        let mut blocks = Blocks::default();
        self.add_blocks(part, content, look, &mut blocks);
        self.fields = outer_fields;
        blocks.finish()
    }

    /// Sections mostly repeat these, so each text is given once.
    fn add_headers_and_footers(&mut self, document: &Part, root: &Element, blocks: &mut Blocks) {
        let mut seen_ids = HashSet::new();
        let mut seen_texts = HashSet::new();
        for reference in root.descendants() {
            let kind = match reference.name.as_str() {
                "headerReference" => "Header",
                "footerReference" => "Footer",
                _ => continue,
            };
            let pages = match reference.attribute("type") {
                Some("first") => " for a first page",
                Some("even") => " for even pages",
                _ => "",
            };
            if seen_ids.insert(reference.reference("id")) {
                let part = document.related(reference.reference("id"));
                let text = self.story(&part, &part.xml("a header or footer"), &Look::default());
                if seen_texts.insert((kind, text.clone())) {
                    blocks.labelled(&format!("{kind}{pages}"), &text);
                }
            }
        }
    }
}
