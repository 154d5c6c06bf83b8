//! Tables of data, as Markdown. One that only lays out a page is left to be read as blocks.

use std::cell::LazyCell;

use dom_query::NodeRef;
use url::Url;

use crate::inline::{self, Anchor, Inline};
use crate::{code, element};

const MAX_SPAN: usize = 64;
const MAX_COLUMNS: usize = 256;
const MAX_CELL_LETTERS: usize = 1500;

pub fn render(table: &NodeRef, base: &Url) -> Option<Inline> {
    let is_structure = |node: NodeRef| {
        node.node_name().is_some_and(|name| matches!(&*name, "table" | "h1" | "h2"))
    };
    let has_headings = LazyCell::new(|| table.descendants_it().any(|node| node.has_name("th")));
    // A cell is one line, which would cost code its indentation.
    let is_listing = |node: NodeRef| {
        let is_indented = || code::text(&node).trim().lines().any(|it| it.starts_with([' ', '\t']));
        node.has_name("pre") && (!*has_headings || is_indented())
    };
    if table.attr("role").is_some_and(|role| &*role == "presentation")
        || table.descendants_it().any(is_structure)
        || table.descendants_it().any(is_listing)
    {
        return None;
    }
    let (mut whole, mut grid) = (Inline::default(), Vec::new());
    // For each column, how many more rows a cell from above takes up.
    let mut taken: Vec<usize> = Vec::new();
    for row in table.descendants_it().filter(|node| node.has_name("tr")) {
        // The rule under the first row takes a line.
        let line = grid.len() + usize::from(!grid.is_empty());
        let names = row.descendants_it().chain([row]).flat_map(|it| element::anchor_names(&it));
        whole.anchors.extend(names.map(|name| Anchor { name, line }));
        let mut cells = Vec::new();
        for cell in row.children_it(false).filter(|node| node.has_name("td") || node.has_name("th"))
        {
            while taken.get(cells.len()).is_some_and(|&rows| rows > 0) {
                cells.push(String::new());
            }
            let mut content = Inline::line(&cell, base);
            if content.markdown.is_empty() {
                content.markdown = icon_labels(&cell);
            }
            if content.letters.len() > MAX_CELL_LETTERS || cells.len() > MAX_COLUMNS {
                return None;
            }
            whole.letters.push_str(&content.letters);
            whole.linked += content.linked;
            let (start, end) = (cells.len(), cells.len() + span(&cell, "colspan"));
            cells.push(content.markdown.replace('|', "\\|"));
            cells.resize(end, String::new());
            taken.resize(taken.len().max(end), 0);
            taken[start..end].fill(span(&cell, "rowspan"));
        }
        taken.iter_mut().for_each(|rows| *rows = rows.saturating_sub(1));
        if cells.iter().any(|cell| !cell.is_empty()) {
            grid.push(cells);
        }
    }
    let width = grid.iter().map(Vec::len).max().filter(|&width| width > 1 && grid.len() > 1)?;
    // Markdown drops the cells that the first row has no heading for.
    grid[0].resize(width, String::new());
    grid.insert(1, vec!["---".to_owned(); width]);
    let rows: Vec<_> = grid.iter().map(|cells| format!("| {} |", cells.join(" | "))).collect();
    Some(Inline { markdown: rows.join("\n"), ..whole })
}

/// A tick or a cross is often all that a cell says.
fn icon_labels(cell: &NodeRef) -> String {
    let label = |node: NodeRef| {
        node.attr("aria-label").or_else(|| {
            let title = node.children_it(false).find(|child| child.has_name("title"));
            title.map(|title| title.text())
        })
    };
    let labels: Vec<_> = cell.descendants_it().filter_map(label).map(String::from).collect();
    inline::fold(&labels.join(" "))
}

fn span(cell: &NodeRef, attribute: &str) -> usize {
    cell.attr(attribute).and_then(|span| span.trim().parse().ok()).unwrap_or(1).clamp(1, MAX_SPAN)
}
