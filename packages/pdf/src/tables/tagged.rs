//! Tables whose cells the document's structure tags give.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use super::grid::Cell;
use crate::drawing::{Drawn, Glyph};
use crate::tags::{PageTags, TaggedCell};

const MAX_SLOTS: usize = 200_000;

/// Returns the cells of each table on the page, except those of ragged tables.
pub fn find(drawn: &Drawn, tags: &PageTags, ragged: &HashSet<usize>) -> Vec<Vec<Cell>> {
    let mut found = BTreeMap::<_, (&TaggedCell, Vec<(usize, Range<usize>)>)>::new();
    let mut end = 0;
    for run in drawn.glyphs.chunk_by(|one: &Glyph, next| one.content_id == next.content_id) {
        end += run.len();
        if let Some(tag) = run[0].content_id.and_then(|id| tags.get(&id))
            && let Some(cell) = tag.cell.as_ref().filter(|cell| !ragged.contains(&cell.table))
        {
            let key = (cell.table, cell.rows.start, cell.columns.start);
            found
                .entry(key)
                .or_insert((cell, Vec::new()))
                .1
                .push((tag.order, end - run.len()..end));
        }
    }
    let mut tables = BTreeMap::<_, Vec<Cell>>::new();
    for (cell, mut runs) in found.into_values() {
        runs.sort_by_key(|(order, _)| *order);
        let mut glyphs = Vec::<Range<usize>>::new();
        for (_, run) in runs {
            // A word may be cut into several contents, and must be spelled as one.
            match glyphs.last_mut() {
                Some(last) if last.end == run.start => last.end = run.end,
                _ => glyphs.push(run),
            }
        }
        if glyphs.iter().flat_map(|run| &drawn.glyphs[run.clone()]).any(|it| !drawn.is_blank(it)) {
            let (rows, columns) = (cell.rows.clone(), cell.columns.clone());
            tables.entry(cell.table).or_default().push(Cell { rows, columns, glyphs });
        }
    }
    tables.into_values().filter(|cells| is_grid(cells)).collect()
}

/// A table with one column only lays out the page.
fn is_grid(cells: &[Cell]) -> bool {
    let columns: HashSet<_> = cells.iter().map(|cell| cell.columns.start).collect();
    let rows: HashSet<_> = cells.iter().map(|cell| cell.rows.start).collect();
    // A single row is a table's end, if it is not its first.
    let is_several = rows.len() > 1 || !rows.contains(&0);
    columns.len() > 1 && is_several && rows.len() * columns.len() <= MAX_SLOTS
}
