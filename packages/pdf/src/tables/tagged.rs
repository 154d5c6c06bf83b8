//! Tables whose cells the document's structure tags give.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use super::grid::Cell;
use super::span::Span;
use crate::drawing::Drawn;
use crate::tags::{PageTags, TaggedCell};

const MAX_SLOTS: usize = 200_000;

/// The contents of one cell, each with its place in the reading order and its glyphs.
type Contents = Vec<(usize, Range<usize>)>;

/// Returns the cells of each table on the page. `ragged` has the tables whose rows lack cells.
pub fn find(drawn: &Drawn, tags: &PageTags, ragged: &HashSet<usize>) -> Vec<Vec<Cell>> {
    let mut found = BTreeMap::<_, (&TaggedCell, Contents)>::new();
    let mut end = 0;
    for run in drawn.glyphs.chunk_by(|one, next| one.content_id == next.content_id) {
        end += run.len();
        if let Some(tag) = run[0].content_id.and_then(|id| tags.get(&id))
            && let Some(cell) = &tag.cell
        {
            let key = (cell.table, cell.rows.start, cell.columns.start);
            let (_, contents) = found.entry(key).or_insert((cell, Vec::new()));
            contents.push((tag.order, end - run.len()..end));
        }
    }
    let mut tables = BTreeMap::<_, Vec<Cell>>::new();
    for (tagged, contents) in found.into_values() {
        let (rows, columns) = (tagged.rows.clone(), tagged.columns.clone());
        let cell = Cell { rows, columns, glyphs: in_order(contents) };
        if extent(&cell, drawn).is_some() {
            tables.entry(tagged.table).or_default().push(cell);
        }
    }
    let tables = tables.into_iter().filter(|(_, cells)| is_grid(cells));
    let placed = tables.filter_map(|(table, cells)| match ragged.contains(&table) {
        true => placed_by_position(cells, drawn),
        false => Some(cells),
    });
    placed.collect()
}

fn in_order(mut contents: Contents) -> Vec<Range<usize>> {
    contents.sort_by_key(|(order, _)| *order);
    let mut glyphs = Vec::<Range<usize>>::new();
    for (_, run) in contents {
        // A word may be cut into several contents, and must be spelled as one.
        match glyphs.last_mut() {
            Some(last) if last.end == run.start => last.end = run.end,
            _ => glyphs.push(run),
        }
    }
    glyphs
}

/// Returns the stretch that the cell's text covers, unless that is blank.
fn extent(cell: &Cell, drawn: &Drawn) -> Option<Span> {
    let glyphs = cell.glyphs.iter().flat_map(|run| &drawn.glyphs[run.clone()]);
    glyphs
        .filter(|it| !drawn.is_blank(it))
        .map(|it| Span::new(it.left, it.right))
        .reduce(Span::union)
}

/// A table with one column only lays out the page.
fn is_grid(cells: &[Cell]) -> bool {
    let columns: HashSet<_> = cells.iter().map(|cell| cell.columns.start).collect();
    let rows: HashSet<_> = cells.iter().map(|cell| cell.rows.start).collect();
    // A single row is a table's end, if it is not its first.
    let is_several = rows.len() > 1 || !rows.contains(&0);
    columns.len() > 1 && is_several && rows.len() * columns.len() <= MAX_SLOTS
}

/// Some programs tag no empty cell and no span, so that counting cells would put a credit under
/// "Debit". The rows that are complete show where the columns are. Returns `None` if none is.
fn placed_by_position(mut cells: Vec<Cell>, drawn: &Drawn) -> Option<Vec<Cell>> {
    let width = cells.iter().map(|cell| cell.columns.end).max()?;
    let is_same_row = |one: &Cell, next: &Cell| one.rows.start == next.rows.start;
    let mut columns = vec![None::<Span>; width];
    for row in cells.chunk_by(is_same_row).filter(|row| row.len() == width) {
        for (column, cell) in columns.iter_mut().zip(row) {
            *column = extent(cell, drawn).into_iter().chain(*column).reduce(Span::union);
        }
    }
    let columns: Vec<_> = columns.into_iter().collect::<Option<_>>()?;
    // With an empty cell in every row, one column of tags would cover two on the page.
    if columns.windows(2).any(|pair| pair[0].overlap(pair[1]) > 0.0) {
        return None;
    }
    for row in cells.chunk_by_mut(is_same_row) {
        let (mut free, mut needed) = (0, row.iter().map(|cell| cell.columns.len()).sum::<usize>());
        for cell in row {
            let (own, length) = (extent(cell, drawn)?, cell.columns.len());
            let fit = |start: &usize| {
                Span::around(columns[*start..start + length].iter().copied()).overlap(own)
            };
            let starts = free..=width.checked_sub(needed)?;
            let start = starts.rev().max_by(|one, other| fit(one).total_cmp(&fit(other)))?;
            cell.columns = start..start + length;
            (free, needed) = (cell.columns.end, needed - length);
        }
    }
    Some(cells)
}
