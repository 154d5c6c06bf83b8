//! Tables whose cells the document's structure tags give.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;

use super::grid::{Cell, with_empty_columns};
use super::span::Span;
use crate::drawing::Drawn;
use crate::tags::{PageTags, TableShape, TaggedCell};

const MAX_SLOTS: usize = 200_000;

/// The amounts of one column are no further apart than this, in points.
const MAX_SHIFT: f64 = 12.0;

/// The contents of one cell, each with its place in the reading order and its glyphs.
type Contents = Vec<(usize, Range<usize>)>;

/// Returns the cells of each table on the page.
pub fn find(drawn: &Drawn, tags: &PageTags, shapes: &HashMap<usize, TableShape>) -> Vec<Vec<Cell>> {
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
        if cell.extent(drawn).is_some() {
            tables.entry(tagged.table).or_default().push(cell);
        }
    }
    let tables = tables.into_iter().filter(|(_, cells)| is_grid(cells));
    let placed = tables.filter_map(|(table, cells)| {
        let TableShape { width, is_ragged } = *shapes.get(&table)?;
        let cells = if is_ragged { placed_by_position(cells, width, drawn)? } else { cells };
        (!mixes_columns(&cells, drawn)).then(|| with_empty_columns(cells, 0..width))
    });
    placed.collect()
}

/// With an untagged empty cell in every row, one column of tags holds the amounts of two on the page.
fn mixes_columns(cells: &[Cell], drawn: &Drawn) -> bool {
    let is_amount = |cell: &&Cell| {
        let mut glyphs = cell.glyphs.iter().flat_map(|run| &drawn.glyphs[run.clone()]);
        cell.columns.len() == 1
            && cell.rows.start > 0
            && !glyphs.any(|it| drawn.text_of(it).starts_with(char::is_alphabetic))
    };
    let mut firsts = HashMap::new();
    let mut amounts =
        cells.iter().filter(is_amount).filter_map(|it| Some((it.columns.start, it.extent(drawn)?)));
    amounts.any(|(column, own)| firsts.entry(column).or_insert(own).overlap(own) < -MAX_SHIFT)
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
fn placed_by_position(mut cells: Vec<Cell>, width: usize, drawn: &Drawn) -> Option<Vec<Cell>> {
    let is_same_row = |one: &Cell, next: &Cell| one.rows.start == next.rows.start;
    let mut columns = vec![None::<Span>; width];
    for row in cells.chunk_by(is_same_row).filter(|row| row.len() == width) {
        for (column, cell) in columns.iter_mut().zip(row) {
            *column = cell.extent(drawn).into_iter().chain(*column).reduce(Span::union);
        }
    }
    let columns: Vec<_> = columns.into_iter().collect::<Option<_>>()?;
    for row in cells.chunk_by_mut(is_same_row) {
        let (mut free, mut needed) = (0, row.iter().map(|cell| cell.columns.len()).sum::<usize>());
        for cell in row {
            let (own, length) = (cell.extent(drawn)?, cell.columns.len());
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
