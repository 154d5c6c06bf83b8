//! Lays out a Markdown table, wrapping its cells so that it fits.

use pulldown_cmark::Alignment;
use ratatui::text::{Line, Span};

use super::Rows;
use super::rows::drawn_width;
use crate::theme::{BOLD, DIM};

const GAP: &str = "  ";
/// Text that is wrapped to fewer columns than this is hard to read.
const MIN_COLUMN_WIDTH: usize = 8;

type Cell<'a> = Vec<Span<'a>>;

#[derive(Default)]
pub(super) struct Table<'a> {
    alignments: Vec<Alignment>,
    rows: Vec<Vec<Cell<'a>>>,
    next_row: Vec<Cell<'a>>,
}

impl<'a> Table<'a> {
    pub(super) fn new(alignments: Vec<Alignment>) -> Self {
        Self { alignments, ..Self::default() }
    }

    pub(super) fn add_cell(&mut self, mut cell: Cell<'a>) {
        if self.rows.is_empty() {
            cell.iter_mut().for_each(|span| span.style = span.style.patch(BOLD));
        }
        self.next_row.push(cell);
    }

    pub(super) fn end_row(&mut self) {
        self.rows.push(std::mem::take(&mut self.next_row));
    }

    pub(super) fn lines(&self, room: usize) -> Vec<Line<'static>> {
        let Some(widths) = self.widths(room) else { return self.records(room) };
        let mut lines = Vec::new();
        for (at, row) in self.rows.iter().enumerate() {
            let cells: Vec<_> =
                row.iter().zip(&widths).map(|(cell, width)| wrapped(cell, *width)).collect();
            for line in 0..cells.iter().map(Vec::len).max().unwrap_or(0) {
                let parts = cells.iter().zip(&widths).zip(&self.alignments);
                let parts = parts.map(|((cell, width), alignment)| {
                    aligned(cell.get(line).cloned().unwrap_or_default(), *width, *alignment)
                });
                lines.push(parts.collect::<Vec<_>>().join(&Span::raw(GAP)).into());
            }
            if at == 0 {
                let rule: Vec<_> = widths.iter().map(|width| "─".repeat(*width)).collect();
                lines.push(Span::styled(rule.join(GAP), DIM).into());
            }
        }
        lines
    }

    /// Lays out a table that does not fit, with each cell on a line of its own after its heading.
    fn records(&self, room: usize) -> Vec<Line<'static>> {
        let Some((headings, rows)) = self.rows.split_first() else { return Vec::new() };
        if rows.is_empty() {
            return headings.iter().flat_map(|heading| wrapped(heading, room)).collect();
        }
        let field = |(heading, cell): (&Cell<'a>, &Cell<'a>)| {
            wrapped(&[&heading[..], &[": ".into()], cell].concat(), room)
        };
        let record = |row: &Vec<_>| headings.iter().zip(row).flat_map(field).collect::<Vec<_>>();
        Vec::from_iter(rows.iter().map(record))
            .join(&Line::from(Span::styled("─".repeat(room.min(20)), DIM)))
    }

    /// Returns column widths that fit in `room`, shrinking the widest columns first.
    fn widths(&self, room: usize) -> Option<Vec<usize>> {
        let widest = |column| {
            self.rows
                .iter()
                .filter_map(|row| row.get(column))
                .map(|it: &Cell<'_>| drawn_width(it))
                .max()
        };
        let widths: Vec<_> =
            (0..self.alignments.len()).map(|at| widest(at).unwrap_or(0).max(1)).collect();
        let total =
            |limit: usize| widths.iter().map(|width| limit.min(*width) + GAP.len()).sum::<usize>();
        let limit =
            (MIN_COLUMN_WIDTH..=room).rev().find(|limit| total(*limit) <= room + GAP.len())?;
        Some(widths.iter().map(|width| limit.min(*width)).collect())
    }
}

fn wrapped(cell: &Cell<'_>, width: usize) -> Vec<Line<'static>> {
    let mut rows = Rows::new(width as u16);
    rows.wrapped(&[], cell);
    rows.into_lines()
}

fn aligned(line: Line<'static>, width: usize, alignment: Alignment) -> Vec<Span<'static>> {
    let spare = width.saturating_sub(line.width());
    let left = match alignment {
        Alignment::Right => spare,
        Alignment::Center => spare / 2,
        Alignment::Left | Alignment::None => 0,
    };
    [vec![" ".repeat(left).into()], line.spans, vec![" ".repeat(spare - left).into()]].concat()
}
