//! Tables whose cells are drawn, by rules that cross or by coloured boxes.

mod frames;
mod lattice;

use std::ops::Range;

pub use self::frames::Frame;
use self::lattice::{Block, LEAST_CELL, Lattice};
use crate::tables::columns::{Columns, MAX_COLUMNS};
use crate::tables::grid::{Cell, with_empty_columns};
use crate::tables::phrases::{self, Line, Phrase};
use crate::tables::rows::Rows;
use crate::tables::ruling::{Rule, Ruling};
use crate::tables::span::Span;

const MAX_SLOTS: usize = 50_000;

pub enum Reading {
    Cells(Vec<Cell>),
    /// The rules mark only some of the columns.
    Incomplete,
    /// The boxes follow no columns, as on many forms.
    Irregular,
    NoTable,
}

/// The phrases that stand `on_end` go in the cells, but say nothing about rows and columns.
pub fn read(frame: &Frame, phrases: &[&Phrase], on_end: &[&Phrase], ruling: &Ruling) -> Reading {
    let columns = spans_between(&frame.vertical, frame.width);
    let bands = spans_between(&frame.horizontal, frame.height);
    let lines = phrases::lines(phrases.to_vec());
    if lines.is_empty()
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
    let rows = split_bands(&bands, &lines, &columns);
    let slots = rows.len() * columns.len();
    // A narrow column with no text only keeps others apart.
    let is_wide = |at: &usize| columns[*at].length() > 3.0 * lines[0].size;
    let wide: Vec<_> = (0..columns.len()).filter(is_wide).collect();
    let cells = Lattice::new(rows, columns, &[phrases, on_end].concat(), ruling).cells();
    let struck = phrases.iter().filter(|phrase| is_struck(phrase, ruling)).count();
    let has_drawing =
        struck * 8 > phrases.len() || ruling.has_drawing(frame.width, frame.height, lines[0].size);
    match judge(cells, slots, has_drawing) {
        Reading::Cells(cells) => Reading::Cells(with_empty_columns(cells, wide.into_iter())),
        other => other,
    }
}

/// The grid of a chart runs through its labels, while a table's rules keep clear of the text.
fn is_struck(phrase: &Phrase, ruling: &Ruling) -> bool {
    let inner = phrase.span.widened(-0.5 * phrase.size);
    ruling.down(inner, Span::new(phrase.center_y(), phrase.baseline)).next().is_some()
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
    let inside = lines.iter().filter(|line| header.contains(line.center_y()));
    let text = Span::around(inside.map(|line| line.until(line)));
    frame.vertical.iter().any(|rule| text.contains(rule.span.start) && rule.span.end > header.end)
}

/// Splits each band between rules that holds several rows. Returns each row, and whether its top
/// was inferred.
fn split_bands(bands: &[Span], lines: &[Line], columns: &[Span]) -> Vec<(Span, bool)> {
    let first_line = |height: f64| lines.partition_point(|line| line.center_y() <= height);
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

/// Charts, diagrams and the frames of pages have crossing lines too.
fn judge(cells: Vec<Block>, slots: usize, has_drawing: bool) -> Reading {
    let rows: Vec<_> = cells.chunk_by(|one, next| one.rows.start == next.rows.start).collect();
    let mut starts: Vec<_> = cells.iter().map(|cell| cell.columns.start).collect();
    starts.sort_unstable();
    starts.dedup();
    let shared = rows.iter().filter(|row| row.len() > 1).count();
    // One row is the end of a table, if its amounts need their columns.
    let has_amount = cells.iter().flat_map(|cell| &cell.phrases).any(|it| it.is_number());
    let is_last_row = rows.len() == 1
        && (3..slots).contains(&cells.len())
        && slots < 2 * cells.len()
        && has_amount;
    if shared < 2 && !is_last_row {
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
