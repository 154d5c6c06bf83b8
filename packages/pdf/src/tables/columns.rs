//! Finds a table's columns from the gutters: the gaps that run down through its lines.

use std::ops::Range;

use super::phrases::{Line, Phrase};
use super::span::Span;

pub const MAX_COLUMNS: usize = 100;

/// The stretch that the text of each column covers, from left to right.
#[derive(Clone)]
pub struct Columns(pub Vec<Span>);

impl Columns {
    /// A few phrases may cross a gutter, since a cell can span columns.
    pub fn find(lines: &[&Line]) -> Self {
        let phrases = || lines.iter().flat_map(|line| &line.phrases);
        let mut edges: Vec<_> =
            phrases().flat_map(|it| [(it.span.start, 1), (it.span.end, -1)]).collect();
        edges.sort_by(|one, other| one.0.total_cmp(&other.0));
        let mut depth = 0_isize;
        let profile = edges.windows(2).map(|pair| {
            depth += pair[0].1;
            (Span::new(pair[0].0, pair[1].0), depth)
        });
        let profile: Vec<_> = profile.filter(|(span, _)| span.length() > 0.5).collect();

        let tolerated = lines.len().div_ceil(4) as isize;
        let mut gutters = Vec::new();
        for valley in profile.split(|(_, depth)| *depth > tolerated) {
            let least = valley.iter().map(|(_, depth)| *depth).min().unwrap_or(0);
            let floors = valley.iter().filter(|(_, depth)| *depth == least).map(|(span, _)| *span);
            if least == 0 {
                gutters.extend(floors);
            } else {
                let best = floors.max_by_key(|it| (parted_lines(lines, *it), it.length() as usize));
                gutters.extend(best.filter(|it| parted_lines(lines, *it) > 2 * least as usize));
            }
        }
        let whole = Span::around(phrases().map(|phrase| phrase.span));
        let starts = std::iter::once(whole.start).chain(gutters.iter().map(|gutter| gutter.end));
        let ends = gutters.iter().map(|gutter| gutter.start).chain([whole.end]);
        Self(starts.zip(ends).map(|(start, end)| Span::new(start, end)).collect())
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn span(&self) -> Span {
        Span::around(self.0.iter().copied())
    }

    /// Returns the column that shares most with the phrase, or else the nearest.
    pub fn of(&self, phrase: &Phrase) -> usize {
        let overlaps = self.0.iter().map(|column| column.overlap(phrase.span)).enumerate();
        overlaps.rev().max_by(|one, other| one.1.total_cmp(&other.1)).map_or(0, |(at, _)| at)
    }

    /// Returns the column in which the phrase begins if it is text, since that may run on into
    /// empty cells, and else the one that it shares most with.
    pub fn home_of(&self, phrase: &Phrase) -> usize {
        let touched = self.touched_by(phrase);
        if touched.is_empty() || touched.len() > 1 && phrase.is_value() {
            self.of(phrase)
        } else {
            touched.start
        }
    }

    /// Returns the columns that the phrase reaches into. If there are none, the range is empty and
    /// starts where a column of its own would stand.
    pub fn touched_by(&self, phrase: &Phrase) -> Range<usize> {
        let inner = phrase.span.widened(-f64::min(0.15 * phrase.size, 0.4 * phrase.span.length()));
        let start = self.0.partition_point(|column| column.end < inner.start);
        start..self.0.partition_point(|column| column.start <= inner.end).max(start)
    }

    /// Makes room for each phrase that spans no gutter, in a new column if need be.
    pub fn widen_for(&mut self, line: &Line) {
        for phrase in &line.phrases {
            let touched = self.touched_by(phrase);
            match touched.len() {
                0 => self.0.insert(touched.start, phrase.span),
                1 => self.0[touched.start] = self.0[touched.start].union(phrase.span),
                _ => {}
            }
        }
    }

    pub fn merge_with_next(&mut self, column: usize) {
        let next = self.0.remove(column + 1);
        self.0[column] = self.0[column].union(next);
    }
}

/// Returns how many lines have phrases on both sides of the gutter, and none across it.
fn parted_lines(lines: &[&Line], gutter: Span) -> usize {
    let is_parted = |line: &&&Line| {
        let mut gaps = line.phrases.windows(2);
        gaps.any(|pair| pair[0].span.end <= gutter.start && gutter.end <= pair[1].span.start)
    };
    lines.iter().filter(is_parted).count()
}
