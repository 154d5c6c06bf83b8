//! Converts paragraphs and tables.

use super::Converter;
use super::numbering::{Item, Marker};
use super::runs::{Paragraph, look_within};
use super::styles::Properties;
use crate::container::Part;
use crate::inline::Look;
use crate::markdown::{self, Blocks, MERGED_ABOVE, MERGED_LEFT};
use crate::math;
use crate::xml::Element;

/// Word allows 63.
const MAX_COLUMNS: usize = 64;
const BODY_TEXT_LEVEL: usize = 9;

impl Converter {
    pub fn add_blocks(&mut self, part: &Part, parent: &Element, look: &Look, blocks: &mut Blocks) {
        let container = part.container;
        for element in &parent.children {
            match element.name.as_str() {
                "p" => self.add_paragraph(part, element, look, blocks),
                "tbl" => blocks.push(&self.table(part, element, look)),
                "oMath" | "oMathPara" => blocks.push(container.admit(&math::to_latex(element))),
                "commentRangeStart" | "commentRangeEnd" => self.references.mark_range(element),
                "altChunk" => {
                    container.remark_partial(
                        "some content is in another format, such as HTML, and was not read. \
                         Word converts it when it saves the file",
                    );
                    blocks.push("[Content in another format]");
                }
                _ => self.add_blocks(part, element, &look_within(element, look), blocks),
            }
        }
    }

    fn add_paragraph(&mut self, part: &Part, element: &Element, look: &Look, blocks: &mut Blocks) {
        let style = element.child("pPr").value("pStyle");
        let properties = Properties::of(element).or(self.styles.get(style));
        // A paragraph that is deleted or moved away gives up its number.
        let mark = element.child("pPr").child("rPr");
        let list =
            properties.list.filter(|id| *id != 0 && !mark.has("del") && !mark.has("moveFrom"));
        let item = list
            .and_then(|id| self.numbering.next(id, properties.list_level, style, part.container));

        let mut paragraph = Paragraph::new(part, properties, self.baseline(element, properties));
        self.add_runs(&mut paragraph, element, look);
        let Paragraph { inline, attachments, .. } = paragraph;
        let heading =
            properties.outline_level.filter(|it| *it < BODY_TEXT_LEVEL && self.table_depth == 0);
        let inline = if heading.is_some() { inline.without_emphasis() } else { inline };
        let text = inline.to_markdown(part.container);
        let depth = |level: usize| level.max(properties.list_indent.unwrap_or(0));
        match (heading, item) {
            (Some(level), Some(Item { marker: Marker::Number(number), .. })) => {
                blocks.heading(level + 1, format!("{number} {}", text.trim_start()).trim());
            }
            (Some(level), _) => blocks.heading(level + 1, &text),
            (None, Some(Item { level, marker: Marker::Number(number) })) if !number.is_empty() => {
                blocks.item(depth(level), &number, &text);
            }
            (None, Some(Item { level, marker: Marker::Bullet(bullet) })) if !text.is_empty() => {
                blocks.item(depth(level), &bullet, &text);
            }
            (None, _) => blocks.paragraph(&text),
        }
        blocks.push(&attachments.finish());
    }

    fn table(&mut self, part: &Part, table: &Element, look: &Look) -> String {
        self.table_depth += 1;
        let mut rows = Vec::new();
        for (row, look) in unwrapped(table, "tr", look) {
            rows.push(self.row(part, row, &look));
        }
        self.table_depth -= 1;
        if self.table_depth == 0 { markdown::table(&rows) } else { markdown::nested_table(&rows) }
    }

    fn row(&mut self, part: &Part, row: &Element, look: &Look) -> Vec<String> {
        let container = part.container;
        let count = |it: &Element| it.number("val").unwrap_or(0).min(MAX_COLUMNS);
        let filler = |text: &str, count| {
            // A few bytes of the file can ask for many such cells, so they count as text.
            let count =
                container.admit(&"|".repeat(count * MERGED_LEFT.len())).len() / MERGED_LEFT.len();
            vec![text.to_owned(); count]
        };
        let changes = &row.child("trPr").children;
        let look = changes.iter().fold(look.clone(), |look, change| look_within(change, &look));
        let mut cells = filler("", count(row.child("trPr").child("gridBefore")));
        for (cell, look) in unwrapped(row, "tc", &look) {
            let properties = cell.child("tcPr");
            let continues =
                |merge| properties.has(merge) && properties.value(merge) != Some("restart");
            let mut content = Blocks::default();
            if continues("vMerge") {
                content.push(MERGED_ABOVE);
            } else if continues("hMerge") {
                content.push(MERGED_LEFT);
            }
            self.add_blocks(part, cell, &look, &mut content);
            cells.push(content.finish_compact());
            cells
                .extend(filler(MERGED_LEFT, count(properties.child("gridSpan")).saturating_sub(1)));
        }
        cells
    }
}

/// Finds a table's rows or a row's cells, also where content controls wrap them.
fn unwrapped<'a>(parent: &'a Element, name: &str, look: &Look) -> Vec<(&'a Element, Look)> {
    let within = |child: &'a Element| match child.name == name {
        true => vec![(child, look.clone())],
        false => unwrapped(child, name, &look_within(child, look)),
    };
    parent.children.iter().flat_map(within).collect()
}
