//! Tables whose cells are drawn, by rules that cross or by coloured boxes.

use std::ops::Range;

use super::columns::{Columns, MAX_COLUMNS};
use super::frames::Frame;
use super::grid::Cell;
use super::phrases::{self, Line, Phrase};
use super::rows::Rows;
use super::ruling::{Rule, Ruling, SLACK};
use super::span::Span;

/// Rules that are closer than this, in points, have no cell between them.
const LEAST_CELL: f64 = 5.5;
const MAX_SLOTS: usize = 50_000;
/// A longer text across the table's first or last row is a caption or a note.
const MAX_TITLE_CHARS: usize = 70;

pub enum Reading {
    Cells(Vec<Cell>),
    /// The rules mark only some of the columns.
    Incomplete,
    /// The boxes follow no columns, as on many forms.
    Irregular,
    NoTable,
}

/// The slots between a frame's rules. A cell is one slot, or a block of them with no wall inside.
struct Lattice<'t, 'p> {
    ruling: &'t Ruling,
    columns: Vec<Span>,
    rows: Vec<Span>,
    /// Whether each row begins where no rule is drawn.
    is_inferred: Vec<bool>,
    /// The phrases of each slot, by row and column.
    slots: Vec<Vec<Vec<&'p Phrase>>>,
}

/// The phrases that stand `on_end` go in the cells, but say nothing about rows and columns.
pub fn read(frame: &Frame, phrases: &[&Phrase], on_end: &[&Phrase], ruling: &Ruling) -> Reading {
    let columns = spans_between(&frame.vertical, frame.width);
    let bands = spans_between(&frame.horizontal, frame.height);
    let lines = phrases::lines(phrases.to_vec());
    if lines.len() + usize::from(!on_end.is_empty()) < 2
        || columns.len() > MAX_COLUMNS
        || columns.len() * (bands.len() + lines.len()) > MAX_SLOTS
    {
        return Reading::NoTable;
    } else if columns.len() < 2
        || columns.iter().any(|column| hides_gutter(*column, &lines))
        || hides_header_rows(frame, bands[0], &lines)
    {
        return Reading::Incomplete;
    }
    let (rows, is_inferred) = split_bands(&bands, &lines, &columns).into_iter().unzip();
    let mut lattice = Lattice { ruling, columns, rows, is_inferred, slots: Vec::new() };
    lattice.slots = vec![vec![Vec::new(); lattice.columns.len()]; lattice.rows.len()];
    for &phrase in phrases.iter().chain(on_end) {
        let column = index_of(&lattice.columns, phrase.span.start + 0.3 * phrase.size);
        lattice.slots[index_of(&lattice.rows, phrase.height())][column].push(phrase);
    }
    let cells = lattice.without_captions(lattice.cells());
    let struck = phrases.iter().filter(|phrase| is_struck(phrase, ruling)).count();
    let has_drawing =
        struck * 8 > phrases.len() || ruling.has_drawing(frame.width, frame.height, lines[0].size);
    judge(cells, lattice.rows.len() * lattice.columns.len(), has_drawing)
}

/// The grid of a chart runs through its labels, while a table's rules keep clear of the text.
fn is_struck(phrase: &Phrase, ruling: &Ruling) -> bool {
    let inner = phrase.span.widened(-0.5 * phrase.size);
    ruling.down(inner, Span::new(phrase.height(), phrase.baseline)).next().is_some()
}

fn index_of(spans: &[Span], position: f64) -> usize {
    spans.partition_point(|span| span.end < position).min(spans.len() - 1)
}

/// Cuts `whole` at the rules.
fn spans_between(rules: &[Rule], whole: Span) -> Vec<Span> {
    let mut cuts: Vec<_> = rules.iter().map(|rule| rule.at).collect();
    cuts.sort_by(f64::total_cmp);
    let (mut spans, mut start) = (Vec::new(), whole.start);
    for cut in cuts {
        if cut - start >= LEAST_CELL && whole.end - cut >= LEAST_CELL {
            spans.push(Span::new(start, cut));
            start = cut;
        }
    }
    spans.push(Span::new(start, whole.end));
    spans
}

/// Returns whether most lines of a ruled column hold two cells.
fn hides_gutter(column: Span, lines: &[Line]) -> bool {
    let (mut filled, mut crowded, mut pairs) = (0, 0, Vec::new());
    for line in lines {
        let is_inside = |it: &&&Phrase| column.contains(it.span.middle()) && !it.is_prefix();
        let inside: Vec<_> = line.phrases.iter().filter(is_inside).collect();
        filled += usize::from(!inside.is_empty());
        crowded += usize::from(inside.iter().filter(|it| it.is_number()).count() > 3);
        if let [first, .., last] = inside[..]
            && !last.text.starts_with(['(', '[', '±'])
            && (!first.is_item_mark() || inside.len() > 2)
        {
            pairs.push((first, last));
        }
    }
    // A date and a time may stand a space apart, under one heading.
    let is_headed = pairs.first().is_some_and(|(_, last)| !last.is_number());
    pairs.retain(|(first, last)| is_headed || last.span.start - first.span.end > last.size);
    let numbers = pairs.iter().filter(|(_, last)| last.is_number()).count();
    // The words of a narrow justified cell stand apart too, but leave no straight gutter.
    let firsts = Span::around(pairs.iter().map(|(first, _)| first.span));
    let has_gutter = pairs.iter().all(|(_, last)| last.span.start > firsts.end);
    crowded >= 2
        || numbers >= 2 && numbers * 2 >= filled
        || pairs.len() >= 3 && pairs.len() * 5 >= filled * 4 && has_gutter
}

/// Returns whether a vertical rule begins between two lines of the header, as it does beneath the
/// heading of a group of columns.
fn hides_header_rows(frame: &Frame, header: Span, lines: &[Line]) -> bool {
    let inside = lines.iter().filter(|line| header.contains(line.height()));
    let text = Span::around(inside.map(|line| line.until(line)));
    frame.vertical.iter().any(|rule| text.contains(rule.span.start) && rule.span.end > header.end)
}

/// Splits each band between rules that holds several rows. Returns each row, and whether its top
/// was inferred.
fn split_bands(bands: &[Span], lines: &[Line], columns: &[Span]) -> Vec<(Span, bool)> {
    let first_line = |height: f64| lines.partition_point(|line| line.height() <= height);
    let band_lines = bands.iter().map(|band| first_line(band.start)..first_line(band.end));
    let mut band_lines: Vec<_> = band_lines.filter(|lines| !lines.is_empty()).collect();
    // The lines of a header wrap in every way.
    let has_numbers = |line: &&Line| line.phrases.iter().skip(1).any(|it| it.is_number());
    if band_lines.len() > 1 && lines[band_lines[0].clone()].iter().filter(has_numbers).count() < 3 {
        band_lines.remove(0);
    }
    let text_columns = Columns(columns.iter().map(|column| column.widened(-2.0)).collect());
    let rows = Rows::new(lines, &text_columns).of_bands(&band_lines);
    let is_inner = |row: &&Range<usize>| band_lines.iter().all(|band| band.start != row.start);
    let cuts =
        rows.iter().filter(is_inner).map(|row| lines[row.start - 1].until(&lines[row.start]));
    let mut tops: Vec<_> = bands.iter().map(|band| (band.start, false)).collect();
    tops.extend(cuts.map(|gap| (gap.middle(), true)));
    tops.sort_by(|one, other| one.0.total_cmp(&other.0));
    let bottoms = tops.iter().skip(1).map(|(top, _)| *top).chain(bands.last().map(|it| it.end));
    tops.iter()
        .zip(bottoms)
        .map(|(&(top, inferred), end)| (Span::new(top, end), inferred))
        .collect()
}

struct Block<'p> {
    rows: Range<usize>,
    columns: Range<usize>,
    phrases: Vec<&'p Phrase>,
}

impl<'p> Lattice<'_, 'p> {
    /// Returns the cells that have text, by rows.
    fn cells(&self) -> Vec<Block<'p>> {
        let (height, width) = (self.rows.len(), self.columns.len());
        let left_walls: Vec<_> = (0..width).map(|column| self.left_walls(column)).collect();
        let top_walls: Vec<_> = (0..width).map(|column| self.top_walls(column)).collect();
        // For each column, the first row that no cell has taken yet.
        let (mut cells, mut free) = (Vec::new(), vec![0; width]);
        for row in 0..height {
            for column in 0..width {
                if free[column] > row {
                    continue;
                }
                let end = (column + 1..width).find(|&it| left_walls[it][row] || free[it] > row);
                let columns = column..end.unwrap_or(width);
                let end = (row + 1..height).find(|&below| {
                    columns
                        .clone()
                        .any(|it| top_walls[it][below] || it > column && left_walls[it][below])
                });
                let rows = row..end.unwrap_or(height);
                free[columns.clone()].fill(rows.end);
                let slots = self.slots[rows.clone()].iter().flat_map(|it| &it[columns.clone()]);
                cells.push(Block { phrases: slots.flatten().copied().collect(), rows, columns });
            }
        }
        cells.retain(|cell| !cell.phrases.is_empty());
        cells
    }

    /// Returns, for each row, whether a cell begins at the left of this column.
    fn left_walls(&self, column: usize) -> Vec<bool> {
        let edge = self.columns[column].start;
        let near = Span::new(edge - SLACK, edge + LEAST_CELL);
        let is_drawn = |row: &Span| self.ruling.down(near, *row).next().is_some();
        let drawn: Vec<_> = self.rows.iter().map(is_drawn).collect();
        // Only where a rule is the norm does its absence merge cells.
        let is_usual = drawn.iter().filter(|it| **it).count() * 2 >= drawn.len();
        let walls = self.slots.iter().zip(drawn).map(|(slots, is_drawn)| {
            let mut left = slots[..column].iter().flatten();
            let is_crossed = left.any(|phrase| phrase.span.end > edge + 0.5 * phrase.size);
            let is_parted =
                column > 0 && !slots[column - 1].is_empty() && !slots[column].is_empty();
            is_drawn || !is_crossed && (is_parted || !is_usual)
        });
        walls.collect()
    }

    /// Returns, for each row, whether a cell of this column begins at its top.
    fn top_walls(&self, column: usize) -> Vec<bool> {
        let is_drawn = |row: &Span| {
            let near = Span::new(row.start - SLACK, row.start + LEAST_CELL);
            self.ruling.across(near, self.columns[column]).next().is_some()
        };
        let drawn: Vec<_> = self.rows.iter().map(is_drawn).collect();
        let has_number = |row: usize| self.slots[row][column].iter().any(|it| it.is_number());
        let mut walls = vec![true; self.rows.len()];
        let mut start = 0;
        for unruled in drawn.chunk_by(|_, is_next_drawn| !is_next_drawn) {
            let rows = start..start + unruled.len();
            let filled = rows.clone().filter(|&row| !self.slots[row][column].is_empty()).count();
            let numbers = rows.clone().filter(|&row| has_number(row)).count();
            let is_one_cell =
                numbers <= 1 && (filled <= 1 || self.is_one_text(rows.clone(), column));
            for row in rows.clone().skip(1) {
                walls[row] = !is_one_cell || self.is_inferred[row];
            }
            start = rows.end;
        }
        walls
    }

    /// The lines of a merged cell are closer together than the rows that they stand beside, or few.
    fn is_one_text(&self, rows: Range<usize>, column: usize) -> bool {
        let phrases = self.slots[rows.clone()].iter().flat_map(|slots| &slots[column]);
        let lines = phrases::lines(phrases.copied().collect());
        let is_close = lines.windows(2).all(|pair| pair[0].distance(&pair[1]) < 1.6);
        let goes_on = lines.iter().filter(|line| line.phrases[0].goes_on()).count();
        is_close && (rows.len() <= 3 || lines.len() < rows.len() || goes_on * 2 >= lines.len())
    }

    /// A caption or a note may stand inside the table's frame.
    fn without_captions(&self, mut cells: Vec<Block<'p>>) -> Vec<Block<'p>> {
        let is_caption = |cell: &Block| {
            let length: usize = cell.phrases.iter().map(|it| it.text.chars().count()).sum();
            cell.columns.len() == self.columns.len() && length > MAX_TITLE_CHARS
        };
        while cells.pop_if(|cell| is_caption(cell)).is_some() {}
        let captions = cells.iter().take_while(|cell| is_caption(cell)).count();
        cells.split_off(captions)
    }
}

/// Charts, diagrams and the frames of pages have crossing lines too.
fn judge(cells: Vec<Block>, slots: usize, has_drawing: bool) -> Reading {
    let rows: Vec<_> = cells.chunk_by(|one, next| one.rows.start == next.rows.start).collect();
    let mut starts: Vec<_> = cells.iter().map(|cell| cell.columns.start).collect();
    starts.sort_unstable();
    starts.dedup();
    let shared = rows.iter().filter(|row| row.len() > 1).count();
    if shared < 2 {
        return Reading::NoTable;
    }
    let fullest = rows.iter().map(|row| row.len()).max().unwrap_or(0);
    let filled = cells.len() as f64 / (rows.len() * starts.len()) as f64;
    let has_words =
        cells.iter().flat_map(|cell| &cell.phrases).filter(|it| it.has_word()).count() > 1;
    let crowded = cells.iter().filter(|cell| cell.phrases.len() > 1).count();
    let is_dense = cells.len() >= 4 + 2 * usize::from(has_drawing)
        && cells.len() * 10 >= slots * if has_words { 7 } else { 9 }
        && (has_words || crowded * 4 < cells.len());
    if filled < 0.2 || (has_drawing || !has_words) && !is_dense {
        Reading::NoTable
    } else if starts.len() > 2 * fullest {
        Reading::Irregular
    } else {
        let cells = cells.into_iter().map(|it| Cell::new(it.rows, it.columns, it.phrases));
        Reading::Cells(cells.collect())
    }
}
