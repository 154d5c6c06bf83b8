//! A table's cells, however they were found, and the rows of text that they become.

use std::ops::Range;

use hayro::kurbo::Rect;

use super::phrases::{self, Phrase, is_period};
use super::span::Span;
use crate::drawing::{Drawn, Glyph, main_direction};
use crate::text::{self, Kind, Piece, Style};

/// A merged cell with a longer text, or with an amount that might be added up, is written once, and an arrow stands in its other places.
const MAX_REPEATED_CHARS: usize = 80;

pub enum Found {
    Table(Vec<Cell>),
    /// Stretches of [`Drawn::glyphs`].
    Doubtful(Vec<Range<usize>>),
}

impl Found {
    pub fn doubtful<'p>(phrases: impl IntoIterator<Item = &'p Phrase>) -> Self {
        Self::Doubtful(phrases.into_iter().map(|phrase| phrase.glyphs.clone()).collect())
    }

    pub fn glyphs(&self) -> Vec<Range<usize>> {
        match self {
            Self::Table(cells) => cells.iter().flat_map(|cell| cell.glyphs.clone()).collect(),
            Self::Doubtful(glyphs) => glyphs.clone(),
        }
    }

    /// Returns the area that the table's text covers, and its piece.
    pub fn to_piece(&self, drawn: &Drawn) -> Option<(Rect, Piece)> {
        let stretches = self.glyphs();
        let glyphs = || stretches.iter().flat_map(|stretch| &drawn.glyphs[stretch.clone()]);
        let first = glyphs().min_by_key(|glyph| glyph.order)?;
        let bounds = |it: &Glyph| Rect::new(it.left, it.baseline - it.size, it.right, it.baseline);
        let direction = main_direction(glyphs().map(|glyph| (glyph.direction, 1)));
        let upright = glyphs().filter(|glyph| glyph.direction == direction);
        let area = upright.map(bounds).reduce(|all, next| all.union(next))?;
        let kind = match self {
            Self::Table(cells) => Kind::Table(rows(cells, drawn)),
            Self::Doubtful(_) => {
                let pieces =
                    stretches.iter().flat_map(|it| text::join(drawn, &drawn.glyphs[it.clone()]));
                Kind::DoubtfulTable(pieces.collect())
            }
        };
        let inset = Piece::inset(kind, area, direction, first.order);
        let style = Style { size: glyphs().last()?.size, ..Style::default() };
        Some((area, Piece { content_id: first.content_id, style, ..inset }))
    }
}

pub struct Cell {
    pub rows: Range<usize>,
    pub columns: Range<usize>,
    /// Stretches of [`Drawn::glyphs`], in reading order.
    pub glyphs: Vec<Range<usize>>,
}

impl Cell {
    pub fn new(rows: Range<usize>, columns: Range<usize>, phrases: Vec<&Phrase>) -> Self {
        let lines = phrases::lines(phrases);
        let mut phrases: Vec<_> = lines.into_iter().flat_map(|line| line.phrases).collect();
        if phrases.iter().any(|phrase| phrase.is_turned) {
            phrases.sort_by_key(|phrase| phrase.glyphs.start);
        }
        Self { rows, columns, glyphs: phrases.iter().map(|it| it.glyphs.clone()).collect() }
    }

    /// Returns the stretch that its text covers, unless that is blank.
    pub fn extent(&self, drawn: &Drawn) -> Option<Span> {
        let glyphs = self.glyphs.iter().flat_map(|run| &drawn.glyphs[run.clone()]);
        glyphs
            .filter(|it| !drawn.is_blank(it))
            .map(|it| Span::new(it.left, it.right))
            .reduce(Span::union)
    }

    /// Returns the cell's lines.
    fn text(&self, drawn: &Drawn) -> String {
        let pieces = self.glyphs.iter().flat_map(|it| text::join(drawn, &drawn.glyphs[it.clone()]));
        let mut pieces: Vec<_> = pieces.collect();
        let lines = pieces.chunk_by_mut(Piece::is_level_with).map(|line| {
            text::start_at_the_right(line);
            let parts = line.iter().map(|piece| without_leader(&piece.text));
            parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ")
        });
        lines.collect::<Vec<_>>().join("\n")
    }
}

/// Adds a blank cell for each of these columns that has no text, so that it is kept.
pub fn with_empty_columns(mut cells: Vec<Cell>, columns: impl Iterator<Item = usize>) -> Vec<Cell> {
    let row = cells.iter().map(|cell| cell.rows.start).min().unwrap_or(0);
    for column in columns {
        if cells.iter().all(|cell| !cell.columns.contains(&column)) {
            cells.push(Cell {
                rows: row..row + 1,
                columns: column..column + 1,
                glyphs: Vec::new(),
            });
        }
    }
    cells
}

/// Returns the rows of the table. Only a row or a column in which a cell begins is kept.
fn rows(cells: &[Cell], drawn: &Drawn) -> Vec<Vec<String>> {
    let starts = |range: fn(&Cell) -> &Range<usize>| {
        let mut starts: Vec<_> = cells.iter().map(|cell| range(cell).start).collect();
        starts.sort_unstable();
        starts.dedup();
        starts
    };
    let (row_starts, column_starts) = (starts(|cell| &cell.rows), starts(|cell| &cell.columns));
    let kept = |starts: &[usize], range: &Range<usize>| {
        starts.partition_point(|it| *it < range.start)..starts.partition_point(|it| *it < range.end)
    };
    let mut table = vec![vec![String::new(); column_starts.len()]; row_starts.len()];
    for cell in cells {
        let (rows, mut columns) =
            (kept(&row_starts, &cell.rows), kept(&column_starts, &cell.columns));
        // A cell across the whole table is a title, and belongs to no column.
        if columns.len() == column_starts.len() {
            columns.end = 1;
        }
        let text = cell.text(drawn);
        let is_amount = rows.start > 0 && !text.contains(char::is_alphabetic) && !is_period(&text);
        let is_repeated = text.chars().count() <= MAX_REPEATED_CHARS && !is_amount;
        for row in rows.clone() {
            for column in columns.clone() {
                let place = &mut table[row][column];
                place.extend((!place.is_empty()).then_some("\n"));
                *place += match (row == rows.start, column == columns.start) {
                    (true, true) => &text,
                    _ if is_repeated => &text,
                    (true, false) => "←",
                    (false, _) => "↑",
                };
            }
        }
    }
    table
}

fn without_leader(text: &str) -> &str {
    let rest = text.trim_end_matches(['.', '·', '…', ' ']);
    let leader = &text[rest.len()..];
    if leader.replace('…', "...").matches(['.', '·']).count() > 3 { rest } else { text }
}
