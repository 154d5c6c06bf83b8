//! Merges the slots between a table's rules into cells, where a rule is left out.

use std::ops::Range;

use crate::tables::phrases::{self, Line, Phrase};
use crate::tables::ruling::{Ruling, SLACK};
use crate::tables::span::Span;

/// Rules that are closer than this, in points, have no cell between them.
pub const LEAST_CELL: f64 = 5.5;
/// A longer text across the table's first or last row is a caption or a note.
const MAX_TITLE_CHARS: usize = 70;

/// The slots between a frame's rules. A cell is one slot, or a block of them with no wall inside.
pub struct Lattice<'t, 'p> {
    ruling: &'t Ruling,
    columns: Vec<Span>,
    rows: Vec<Span>,
    /// Whether each row begins where no rule is drawn.
    is_inferred: Vec<bool>,
    /// The phrases of each slot, by row and column.
    slots: Vec<Vec<Vec<&'p Phrase>>>,
}

/// The slots of one cell.
pub struct Block<'p> {
    pub rows: Range<usize>,
    pub columns: Range<usize>,
    pub phrases: Vec<&'p Phrase>,
}

impl<'t, 'p> Lattice<'t, 'p> {
    /// Each row comes with whether its top was inferred.
    pub fn new(
        rows: Vec<(Span, bool)>,
        columns: Vec<Span>,
        phrases: &[&'p Phrase],
        ruling: &'t Ruling,
    ) -> Self {
        let (rows, is_inferred): (Vec<_>, _) = rows.into_iter().unzip();
        let mut slots = vec![vec![Vec::new(); columns.len()]; rows.len()];
        for &phrase in phrases {
            let column = index_of(&columns, phrase.span.start + 0.3 * phrase.size);
            slots[index_of(&rows, phrase.center_y())][column].push(phrase);
        }
        Self { ruling, columns, rows, is_inferred, slots }
    }

    /// Returns the cells that have text, by rows.
    pub fn cells(&self) -> Vec<Block<'p>> {
        let (height, width) = (self.rows.len(), self.columns.len());
        let left_walls = self.left_walls();
        let top_walls: Vec<_> = (0..width).map(|column| self.top_walls(column)).collect();
        // For each column, the first row that no cell has taken yet.
        let (mut cells, mut free) = (Vec::new(), vec![0; width]);
        for row in 0..height {
            for column in 0..width {
                if free[column] > row {
                    continue;
                }
                let end = (column + 1..width).find(|&it| left_walls[row][it] || free[it] > row);
                let columns = column..end.unwrap_or(width);
                let end = (row + 1..height).find(|&below| {
                    columns
                        .clone()
                        .any(|it| top_walls[it][below] || it > column && left_walls[below][it])
                });
                let rows = row..end.unwrap_or(height);
                free[columns.clone()].fill(rows.end);
                let slots = self.slots[rows.clone()].iter().flat_map(|it| &it[columns.clone()]);
                cells.push(Block { phrases: slots.flatten().copied().collect(), rows, columns });
            }
        }
        cells.retain(|cell| !cell.phrases.is_empty());
        self.without_captions(cells)
    }

    /// Returns, for each row and column, whether a cell begins at the left of that slot.
    fn left_walls(&self) -> Vec<Vec<bool>> {
        let drawn = self.rows.iter().map(|row| {
            let near = |column: &Span| Span::new(column.start - SLACK, column.start + LEAST_CELL);
            self.columns
                .iter()
                .map(|it| self.ruling.down(near(it), *row).next().is_some())
                .collect()
        });
        let drawn: Vec<Vec<bool>> = drawn.collect();
        // Only where a rule is the norm does its absence merge cells.
        let is_usual =
            |column: usize| drawn.iter().filter(|row| row[column]).count() * 2 >= drawn.len();
        let usual: Vec<_> = (0..self.columns.len()).map(is_usual).collect();
        let rows = self.slots.iter().zip(&drawn).map(|(slots, drawn)| {
            let mut walls = Vec::new();
            for unruled in drawn.chunk_by(|_, is_next_drawn| !is_next_drawn) {
                let columns = walls.len()..walls.len() + unruled.len();
                let phrases: Vec<_> = slots[columns.clone()].concat();
                let is_merged = unruled.len() > 1 && self.is_one_cell(&phrases);
                walls.push(true);
                walls.extend(columns.skip(1).map(|column| {
                    let edge = self.columns[column].start;
                    let is_crossed =
                        phrases.iter().any(|it| it.span.widened(-0.5 * it.size).contains(edge));
                    !(is_crossed || is_merged && usual[column])
                }));
            }
            walls
        });
        rows.collect()
    }

    /// Returns whether the phrases of slots with no rule between them make one cell. A row of totals
    /// may have no rules, and its amounts still belong to their columns.
    fn is_one_cell(&self, phrases: &[&Phrase]) -> bool {
        let slot = |phrase: &Phrase| index_of(&self.columns, phrase.span.start + 0.3 * phrase.size);
        let is_parted =
            |line: &Line| line.phrases.windows(2).any(|pair| slot(pair[0]) != slot(pair[1]));
        !phrases::lines(phrases.to_vec()).iter().any(is_parted)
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

fn index_of(spans: &[Span], position: f64) -> usize {
    spans.partition_point(|span| span.end < position).min(spans.len() - 1)
}
