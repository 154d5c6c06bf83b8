//! Reads a run of lines as a table: its header, its columns and its rows.

use std::ops::Range;

use super::{body, header};
use crate::tables::columns::{Columns, MAX_COLUMNS};
use crate::tables::continued::LastColumns;
use crate::tables::grid::{Cell, with_empty_columns};
use crate::tables::phrases::{Line, Phrase};
use crate::tables::rows::Rows;
use crate::tables::ruling::Ruling;
use crate::tables::span::Span;

pub struct Table<'t, 'p> {
    pub header: &'t [Line<'p>],
    pub body: &'t [Line<'p>],
    pub columns: Columns,
    /// Ranges of the body's lines.
    pub rows: Vec<Range<usize>>,
    /// Whether it has the columns of the last table on the page before.
    pub is_continued: bool,
}

impl<'t, 'p> Table<'t, 'p> {
    pub fn read(lines: &'t [Line<'p>], ruling: &Ruling, before: &LastColumns) -> Option<Self> {
        let (header, body) = lines.split_at(body::start(lines, ruling));
        let split_lines: Vec<_> = body.iter().filter(|line| line.phrases.len() > 1).collect();
        if split_lines.is_empty() {
            return None;
        }
        let mut table = Self {
            header,
            body,
            columns: Columns::find(&split_lines),
            rows: Vec::new(),
            is_continued: false,
        };
        table.add_lone_cells();
        if table.columns.len() > MAX_COLUMNS {
            return None;
        }
        table.merge_false_columns(ruling);
        if let Some(columns) = before.adopted_for(&table.columns).filter(|_| header.is_empty()) {
            (table.columns, table.is_continued) = (columns, true);
        }

        let width = table.columns.span();
        let is_joined =
            |one: &Line, next: &Line| ruling.across(one.until(next), width).next().is_none();
        let mut end = 0;
        let bands = body.chunk_by(is_joined).map(|band| {
            end += band.len();
            end - band.len()..end
        });
        table.rows = Rows::new(body, &table.columns).of_bands(&bands.collect::<Vec<_>>());
        Some(table)
    }

    /// A column may have nothing but its heading, and a long label may stand alone on its line.
    fn add_lone_cells(&mut self) {
        let lone_labels = self.body.iter().filter(|line| line.phrases.len() == 1);
        let first_end = self.columns.0[0].end;
        for line in lone_labels.filter(|line| line.span().start < first_end) {
            if self.columns.touched_by(line.phrases[0]).len() == 1 {
                self.columns.widen_for(line);
            }
        }
        if let Some(headings) = self.header.last() {
            self.columns.widen_for(headings);
        }
    }

    /// Joins neighbours that are parts of one column: a sign and its amount, labels at two
    /// indents, or a heading that is aligned unlike its cells.
    fn merge_false_columns(&mut self, ruling: &Ruling) {
        let mut column = 0;
        while column + 1 < self.columns.len() {
            if self.are_one_column(column, ruling) {
                self.columns.merge_with_next(column);
                column = column.saturating_sub(1);
            } else {
                column += 1;
            }
        }
    }

    fn are_one_column(&self, column: usize, ruling: &Ruling) -> bool {
        let (left, right) = (self.in_column(column), self.in_column(column + 1));
        let gutter = Span::new(self.columns.0[column].end, self.columns.0[column + 1].start);
        if ruling.down(gutter, self.height()).next().is_some() {
            return false;
        }
        let is_headed = |column: usize| {
            let mut headings = self.header.iter().flat_map(|line| &line.phrases);
            headings.any(|it| self.columns.touched_by(it) == (column..column + 1))
        };
        let headed = [is_headed(column), is_headed(column + 1)];
        let is_suffix = |it: &&Phrase| {
            it.text.chars().count() <= 3 && it.text.starts_with(['%', '(', ')', '*', '†', '‡'])
        };
        let share_a_line = left.iter().any(|one| {
            right.iter().any(|other| (one.baseline - other.baseline).abs() < 0.5 * one.size)
        });
        let is_text = |cells: &[&Phrase]| cells.iter().all(|it| !it.is_value());
        match (left.is_empty(), right.is_empty()) {
            (false, false) if left.iter().all(|it| it.is_prefix()) => headed != [true, true],
            (false, false) if !headed[1] && right.iter().all(is_suffix) => true,
            (false, false) => {
                // Debits and credits never share a line either.
                let is_text = [is_text(&left), is_text(&right)];
                !share_a_line
                    && if headed == [false, false] {
                        is_text == [true, true]
                    } else {
                        headed != [true, true] && is_text.contains(&true)
                    }
            }
            (true, false) => !headed[1],
            (false, true) => !headed[0] && column > 0,
            (true, true) => false,
        }
    }

    /// Returns the stretch from the first line to the last.
    pub fn height(&self) -> Span {
        Span::around(self.header.iter().chain(self.body).map(|line| line.until(line)))
    }

    /// Returns the body's phrases in this column.
    pub fn in_column(&self, column: usize) -> Vec<&'p Phrase> {
        let phrases = self.body.iter().flat_map(|line| &line.phrases).copied();
        phrases.filter(|phrase| self.columns.home_of(phrase) == column).collect()
    }

    pub fn cells(&self, ruling: &Ruling) -> Vec<Cell> {
        let (mut cells, first_row) = header::cells(self.header, &self.columns, ruling);
        let grouping = Rows::new(self.body, &self.columns);
        // The index of the last label that began with a capital letter.
        let mut open_label = None::<usize>;
        for (lines, row) in self.rows.iter().zip(first_row..) {
            let mut columns = vec![Vec::new(); self.columns.len()];
            for &phrase in self.body[lines.clone()].iter().flat_map(|line| &line.phrases) {
                columns[self.columns.home_of(phrase)].push(phrase);
            }
            if grouping.is_section_heading(lines.clone()) {
                cells.push(Cell::new(row..row + 1, 1..columns.len(), columns.concat()));
                continue;
            }
            for (at, phrases) in columns.into_iter().enumerate().filter(|(_, it)| !it.is_empty()) {
                let first = phrases[0];
                let cell = Cell::new(row..row + 1, at..at + 1, phrases);
                match open_label.filter(|&label| at == 0 && cells[label].rows.end == row) {
                    // One label may wrap beside two rows.
                    Some(label) if self.is_wrapped_label(first, lines.start, ruling) => {
                        cells[label].rows.end = row + 1;
                        cells[label].glyphs.extend(cell.glyphs);
                        open_label = None;
                    }
                    _ => {
                        if at == 0 {
                            open_label =
                                first.text.starts_with(char::is_uppercase).then_some(cells.len());
                        }
                        cells.push(cell);
                    }
                }
            }
        }
        with_empty_columns(cells, 0..self.columns.len())
    }

    /// Returns whether the label, in the line `at` of the body, was drawn as one text with the
    /// label above it, before the other cells of that one's row.
    fn is_wrapped_label(&self, label: &Phrase, at: usize, ruling: &Ruling) -> bool {
        let above = &self.body[at - 1];
        label.goes_on()
            && above.phrases.last().is_some_and(|cell| cell.glyphs.start > label.glyphs.start)
            && self.body.get(at + 1).is_none_or(|next| !next.phrases[0].goes_on())
            && ruling.across(above.until(&self.body[at]), label.span).next().is_none()
    }
}
