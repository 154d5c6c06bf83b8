//! What can be measured of a run of lines that was read as a table.

use std::collections::BTreeSet;

use super::table::Table;
use crate::tables::phrases::{Phrase, are_bolder, in_lines};
use crate::tables::ruling::Ruling;
use crate::tables::span::Span;

/// How far the edges of a column's cells may differ, in ems.
const EDGE_SLACK: f64 = 0.35;
/// How far above and below the text a frame's rules may run, in ems.
const FRAME_MARGIN: f64 = 2.2;

pub struct Evidence<'t, 'p> {
    pub table: &'t Table<'t, 'p>,
    /// The phrases of the header and the body.
    pub phrases: Vec<&'p Phrase>,
    /// The body's phrases in each column.
    pub columns: Vec<Vec<&'p Phrase>>,
    /// The rows of the body that have several cells.
    pub full_rows: Vec<Vec<&'p Phrase>>,
    /// How many columns, other than the first, hold numbers.
    pub numeric_columns: usize,
    /// Whether horizontal rules set it off, as those of a table do.
    pub is_framed: bool,
    /// Whether most columns have a heading that differs from their cells.
    pub has_header: bool,
}

impl<'t, 'p> Evidence<'t, 'p> {
    pub fn of(table: &'t Table<'t, 'p>, ruling: &Ruling) -> Self {
        let columns: Vec<_> = (0..table.columns.len()).map(|at| table.in_column(at)).collect();
        let numeric: Vec<_> = (1..columns.len()).filter(|&at| are_numbers(&columns[at])).collect();
        let (width, height, em) = (table.columns.span(), table.height(), table.body[0].size);
        let is_ruled = |start: f64, end: f64| {
            let mut rules = ruling.across(Span::new(start, end), width);
            rules.any(|rule| rule.span.length() < 2.0 * width.length() + 8.0 * em)
        };

        let (headings, cells) = (in_lines(table.header), in_lines(table.body));
        let is_underlined =
            table.header.last().is_some_and(|it| is_ruled(it.center_y(), table.body[0].center_y()));
        let names_numbers =
            headings.iter().any(|it| !it.is_value() && numeric.contains(&table.columns.of(it)));
        let is_headed =
            |at: &usize| headings.iter().any(|it| table.columns.touched_by(it).contains(at));
        let has_header = (1..columns.len()).filter(is_headed).count() * 2 >= columns.len()
            && (is_underlined || names_numbers || are_bolder(&headings, &cells))
            && (headings.len() > 1 || columns.len() == 2 && is_underlined);

        let above = is_ruled(height.start - FRAME_MARGIN * em, height.start);
        let below = is_ruled(height.end, height.end + FRAME_MARGIN * em);
        // A box with no rule inside may also hold a listing or a note.
        let is_framed = if is_ruled(height.start, height.end) {
            above || below
        } else {
            above && below && has_header
        };

        let rows = table.rows.iter().map(|row| in_lines(&table.body[row.clone()]));
        let full_rows = rows.filter(|row| cell_count(table, row) > 1).collect();
        let phrases = [headings, cells].concat();
        Self {
            table,
            phrases,
            columns,
            full_rows,
            numeric_columns: numeric.len(),
            is_framed,
            has_header,
        }
    }

    /// Returns the share of the full rows' cells that have text.
    pub fn filled(&self) -> f64 {
        let cells: usize = self.full_rows.iter().map(|row| cell_count(self.table, row)).sum();
        cells as f64 / (self.full_rows.len() * self.columns.len()) as f64
    }

    /// Returns the share of the body's phrases that line up with others of their column.
    pub fn aligned(&self) -> f64 {
        let aligned: usize = self.columns.iter().map(|cells| aligned_cells(cells)).sum();
        aligned as f64 / self.columns.iter().map(Vec::len).sum::<usize>() as f64
    }

    /// Returns the share of the body's lines in which numbers share a column or cross a gutter.
    pub fn misplaced_numbers(&self) -> f64 {
        // What follows a number in brackets belongs to it.
        self.misplaced(|it| it.is_number() && !it.text.starts_with(['(', '[', '±']))
    }

    /// Returns the same for texts.
    pub fn misplaced_texts(&self) -> f64 {
        self.misplaced(|it| !it.is_value() && !it.is_prefix())
    }

    fn misplaced(&self, is_kind: fn(&Phrase) -> bool) -> f64 {
        let columns = &self.table.columns;
        let lines = self.table.body.iter().filter(|line| {
            let own: Vec<_> = line.phrases.iter().filter(|it| is_kind(it)).collect();
            own.windows(2).any(|pair| columns.home_of(pair[0]) == columns.home_of(pair[1]))
                || own.iter().any(|phrase| columns.touched_by(phrase).len() > 1)
        });
        lines.count() as f64 / self.table.body.len() as f64
    }

    /// Returns whether its words are in a typewriter font.
    pub fn is_typed(&self) -> bool {
        let words: Vec<_> = self.phrases.iter().copied().filter(|it| it.has_word()).collect();
        share(&words, |phrase| phrase.is_typed) > 0.8
    }

    /// The columns of a page are drawn one after the other, and a table one row after the other.
    pub fn is_drawn_by_rows(&self) -> bool {
        let first = |row: &[&Phrase]| row.iter().map(|it| it.glyphs.start).min();
        let last = |row: &[&Phrase]| row.iter().map(|it| it.glyphs.start).max();
        let is_mixed = |pair: &&[Vec<&Phrase>]| {
            last(&pair[0]) > first(&pair[1]) && last(&pair[1]) > first(&pair[0])
        };
        self.full_rows.windows(2).filter(is_mixed).count() * 4 < self.full_rows.len()
    }
}

pub fn share(phrases: &[&Phrase], is_kind: impl Fn(&Phrase) -> bool) -> f64 {
    phrases.iter().filter(|phrase| is_kind(phrase)).count() as f64 / phrases.len().max(1) as f64
}

fn are_numbers(cells: &[&Phrase]) -> bool {
    share(cells, Phrase::is_value) > 0.6 && cells.iter().any(|it| it.is_number() || it.is_tick())
}

fn cell_count(table: &Table, row: &[&Phrase]) -> usize {
    row.iter().map(|phrase| table.columns.home_of(phrase)).collect::<BTreeSet<_>>().len()
}

/// Returns the most cells that share their left edge, their right edge or their middle.
fn aligned_cells(cells: &[&Phrase]) -> usize {
    let edges: [fn(Span) -> f64; 3] = [|span| span.start, |span| span.end, Span::middle];
    let slack = EDGE_SLACK * cells.first().map_or(0.0, |cell| cell.size);
    let counts = edges.map(|edge| {
        let mut positions: Vec<_> = cells.iter().map(|cell| edge(cell.span)).collect();
        positions.sort_by(f64::total_cmp);
        // Labels may have several indents.
        let groups = positions.chunk_by(|one, next| next - one < slack).map(<[f64]>::len);
        groups.filter(|size| *size > 1 || cells.len() == 1).sum()
    });
    // Numbers may be aligned at their decimal points.
    let numbers = cells.iter().filter(|cell| cell.is_value()).count();
    counts.into_iter().max().unwrap_or(0).max(numbers * 4 / 5)
}
