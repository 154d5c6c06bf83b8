//! Converts one sheet: its cells, and what is attached to them or floats above them.

use std::collections::BTreeSet;

use super::address::{Address, Range};
use super::grid::Grid;
use super::{Workbook, comments};
use crate::container::Part;
use crate::drawing::Shapes;
use crate::markdown::{self, Blocks};
use crate::xml::{Element, Stream};

pub fn convert(workbook: &Workbook, part: &Part, number: usize, blocks: &mut Blocks) {
    let container = part.container;
    let mut grid = Grid::new(&workbook.cells, workbook.range.unwrap_or(Range::ALL));
    let stream = Stream { parent: "sheetData", take: &mut |row| grid.add_row(&row) };
    let sheet = part.stream_xml(&format!("sheet {number}"), stream);
    if let (Some(rest), Some(extent)) = (grid.remaining(), grid.extent) {
        container.remark(&format!(
            "Sheet {number} goes on to row {}. Read on with sheet={number}, range=\"{rest}\".",
            extent.last.row
        ));
    }

    let covered = grid.covered();
    add_links(&mut grid, part, &sheet);
    if let Some(extent) = grid.extent.filter(|_| workbook.range.is_some()) {
        blocks.labelled("The whole sheet", &extent.to_string());
    }
    let merged = sheet.child("mergeCells").children.iter().filter_map(range_of);
    let merged = Vec::from_iter(merged.filter(|it| it.overlaps(covered)).map(|it| it.to_string()));
    blocks.labelled("Merged", container.admit(&merged.join(", ")));
    if !grid.texts.is_empty() {
        blocks.push(&grid.into_table(sheet.child("cols")));
    } else if sheet.name == "worksheet" {
        blocks.push("[No values]");
    }
    comments::convert(part, &workbook.people, covered, blocks);

    let margins = sheet.child("headerFooter").children.iter().map(|it| without_codes(&it.text));
    for text in BTreeSet::from_iter(margins) {
        blocks.labelled("Printed header or footer", container.admit(&text));
    }

    if sheet.has("controls") || sheet.has("oleObjects") {
        container.remark(&format!(
            "Sheet {number} has form controls or embedded files, whose values were not read."
        ));
    }
    for drawing in sheet.children_named("drawing") {
        if workbook.range.is_some() {
            container
                .remark("Charts, images and text boxes are read only when no `range` is given.");
        } else {
            add_drawing(&part.related(drawing.reference("id")), blocks);
        }
    }
}

fn range_of(element: &Element) -> Option<Range> {
    Range::parse(element.attribute("ref")?)
}

/// Drops the codes of a header, which each start with `&`, and set a font or insert a page number.
fn without_codes(header: &str) -> String {
    let mut pieces = header.split('&');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    while let Some(piece) = pieces.next() {
        let rest = match piece.chars().next() {
            None => {
                text.push('&');
                pieces.next().unwrap_or_default()
            }
            Some('"') => piece.splitn(3, '"').nth(2).unwrap_or_default(),
            Some('0'..='9') => piece.trim_start_matches(|it: char| it.is_ascii_digit()),
            Some('K') => piece.get("KRRGGBB".len()..).unwrap_or_default(),
            Some(code) => {
                text.extend("LCR".contains(code).then_some('\n'));
                &piece[code.len_utf8()..]
            }
        };
        text += rest;
    }
    markdown::one_line(&text)
}

fn add_links(grid: &mut Grid, part: &Part, sheet: &Element) {
    for link in &sheet.child("hyperlinks").children {
        let Some(range) = range_of(link) else { continue };
        let place = link.attribute("location").map(|it| format!("#{it}")).unwrap_or_default();
        let url = part.target(link.reference("id")).unwrap_or_default().to_owned() + &place;
        for (address, text) in grid.texts.range_mut(range.first..=range.last) {
            if range.contains(*address) && !url.is_empty() && !part.container.is_exhausted() {
                *text = markdown::link(text, part.container.admit(&url));
            }
        }
    }
}

fn add_drawing(part: &Part, blocks: &mut Blocks) {
    for anchor in &part.xml("a sheet's drawing").children {
        let from_zero =
            |name| anchor.child("from").child(name).text.trim().parse::<u32>().ok()?.checked_add(1);
        let label = match (from_zero("row"), from_zero("col")) {
            (Some(row), Some(column)) => format!("At {}", Address { row, column }),
            _ => "On the sheet".to_owned(),
        };
        let mut content = Blocks::default();
        Shapes::new(part).convert(anchor, &mut content);
        blocks.labelled(&label, &content.finish());
    }
}
