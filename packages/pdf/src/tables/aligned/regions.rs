//! Finds runs of lines whose phrases stand in columns. A run grows from the line with the most
//! phrases, down and up, for as long as lines keep out of its gutters.

use std::cmp::Reverse;
use std::ops::Range;

use crate::tables::columns::Columns;
use crate::tables::phrases::{Line, Phrase};
use crate::tables::ruling::Ruling;
use crate::tables::span::Span;

/// How far apart a table's lines may be, in ems, and how far with a rule between them.
const MAX_DISTANCE: f64 = 2.9;
const MAX_RULED_DISTANCE: f64 = 6.0;
/// How many lines in a row may have only a label, and how many may have only one other cell.
const MAX_LABEL_LINES: usize = 4;
const MAX_WRAPPED_LINES: usize = 16;
const MAX_HEADER_LINES: usize = 6;

/// Offers each run to `accept`. The lines of one that it accepts are in no later run.
pub fn find(
    lines: &[Line],
    ruling: &Ruling,
    least_lines: usize,
    mut accept: impl FnMut(&[Line]) -> bool,
) {
    let cell_count = |line: &Line| line.phrases.iter().filter(|it| !it.is_prefix()).count();
    let mut seeds: Vec<_> = (0..lines.len()).filter(|&at| cell_count(&lines[at]) > 1).collect();
    seeds.sort_by_key(|&at| {
        let values = lines[at].phrases.iter().filter(|phrase| phrase.is_value()).count();
        Reverse((!has_equation(&lines[at]), cell_count(&lines[at]) + values))
    });
    let (mut is_taken, mut is_tried) = (vec![false; lines.len()], vec![false; lines.len()]);
    for seed in seeds {
        if is_tried[seed] {
            continue;
        }
        let start = is_taken[..seed].iter().rposition(|it| *it).map_or(0, |at| at + 1);
        let end = (seed..lines.len()).find(|&at| is_taken[at]).unwrap_or(lines.len());
        let columns = Columns(Vec::new());
        let mut region = Region { lines, ruling, free: start..end, own: seed..seed + 1, columns };
        region.columns.widen_for(&lines[seed]);
        region.grow_down();
        region.grow_up();
        if region.own.len() >= least_lines {
            region.take_header();
            is_tried[region.own.clone()].fill(true);
            if accept(&lines[region.own.clone()]) {
                is_taken[region.own].fill(true);
            }
        }
    }
}

/// A note beneath a table may give a formula, whose parts stand apart as cells do.
fn has_equation(line: &Line) -> bool {
    line.phrases.iter().any(|phrase| phrase.text.starts_with('=') || phrase.text.ends_with('='))
}

struct Region<'t, 'p> {
    lines: &'t [Line<'p>],
    ruling: &'t Ruling,
    /// The lines that it may take.
    free: Range<usize>,
    own: Range<usize>,
    columns: Columns,
}

#[derive(PartialEq)]
enum Fit {
    /// The line has several cells.
    Row,
    /// It has one, so it belongs to the table only if a row follows, or if it ends a cell.
    Lone,
    /// It has one phrase, which crosses a gutter, as the heading of a section may.
    Wide,
    None,
}

impl Region<'_, '_> {
    fn grow_down(&mut self) {
        let (last, lone) = self.grow(self.own.end - 1, self.own.end..self.free.end);
        self.own.end = last + 1;
        // The last cells may wrap. Notes stand beneath the closing rule, or stand apart.
        let closing = (last..=last + lone).find(|&at| self.is_ruled_beneath(at));
        let wraps = |&at: &usize| {
            let (line, above) = (&self.lines[at], &self.lines[at - 1]);
            let is_wrapped = line.phrases[0].goes_on() || self.columns.home_of(line.phrases[0]) > 0;
            line.distance(above) < 1.45 && is_wrapped && line.size > 0.9 * above.size
        };
        self.own.end = match closing {
            Some(at) => at + 1,
            None => last + 1 + (last + 1..=last + lone).take_while(wraps).count(),
        };
    }

    fn grow_up(&mut self) {
        self.own.start = self.grow(self.own.start, (self.free.start..self.own.start).rev()).0;
    }

    /// Returns the last row that `onward` leads to, and how many lone cells come right after it.
    fn grow(&mut self, mut last_row: usize, onward: impl Iterator<Item = usize>) -> (usize, usize) {
        let (mut previous, mut pending) = (last_row, Vec::new());
        for at in onward {
            let line = &self.lines[at];
            let is_ruled = self.is_ruled_beneath(at.min(previous));
            let limit = if is_ruled { MAX_RULED_DISTANCE } else { MAX_DISTANCE };
            let fit = self.fit(line, is_ruled && at > previous && self.own.start + 1 < at);
            if fit == Fit::None || line.distance(&self.lines[previous]) > limit {
                break;
            } else if fit == Fit::Row {
                if !self.may_pass(&pending, last_row, at) {
                    break;
                }
                self.columns.widen_for(line);
                pending.clear();
                last_row = at;
            } else if pending.len() < MAX_WRAPPED_LINES {
                pending.push((at, fit));
            } else {
                break;
            }
            previous = at;
        }
        (last_row, pending.iter().take_while(|(_, fit)| *fit == Fit::Lone).count())
    }

    /// Returns whether two rows belong together, given the lines between them. Those may also be
    /// the notes of one table and the caption of the next.
    fn may_pass(&self, between: &[(usize, Fit)], one: usize, other: usize) -> bool {
        let (upper, lower) = (one.min(other), one.max(other));
        let is_label = |phrase: &&Phrase| self.columns.home_of(phrase) == 0 && !phrase.goes_on();
        let labels =
            between.iter().map(|(at, _)| self.lines[*at].phrases[0]).filter(is_label).count();
        let wide = between.iter().filter(|(_, fit)| *fit == Fit::Wide).count();
        let has_numbers = |at: usize| self.lines[at].phrases.iter().skip(1).any(|it| it.is_value());
        let rules = (upper..lower).filter(|&at| self.is_ruled_beneath(at)).count();
        let distances = self.lines[upper..=lower].windows(2).map(|it| it[0].distance(&it[1]));
        let is_apart = distances.fold(0.0, f64::max) > 2.0;
        let starts_anew = has_numbers(upper) && !has_numbers(lower) && is_apart;
        labels <= MAX_LABEL_LINES
            && (wide == 0
                || wide <= 2
                    && self.columns.len() > 2
                    && has_numbers(lower)
                    && (has_numbers(upper) || rules > 0 || !is_apart))
            && !(starts_anew && (rules >= 2 || !between.is_empty()))
    }

    /// A line that `is_ruled` off from the rows above it may be a note, and must fit better.
    fn fit(&self, line: &Line, is_ruled: bool) -> Fit {
        let cells: Vec<_> = line.phrases.iter().filter(|it| !it.is_prefix()).collect();
        let touched: Vec<_> = cells.iter().map(|it| self.columns.touched_by(it)).collect();
        let crossed: usize = touched.iter().map(|it| it.len().saturating_sub(1)).sum();
        let aligned = touched.iter().filter(|it| !it.is_empty()).count();
        let is_spread = touched.windows(2).any(|pair| pair[0] != pair[1]);
        let numbers = cells.iter().skip(1).filter(|it| it.is_number()).count();
        let strays = cells.len() - aligned + touched.windows(2).filter(|it| it[0] == it[1]).count();
        let is_note = strays > 1.max(aligned / 2) || has_equation(line);
        match crossed {
            _ if cells.len() > 1 && (aligned == 0 || is_ruled && is_note) => Fit::None,
            0 if is_spread => Fit::Row,
            0 => Fit::Lone,
            _ if is_spread && crossed * 3 < self.columns.len() && touched[0].len() < 2 => Fit::Row,
            _ if is_spread && crossed <= numbers => Fit::Row,
            _ if cells.len() == 1 && line.span().length() < 1.05 * self.width().length() => {
                Fit::Wide
            }
            _ => Fit::None,
        }
    }

    /// Takes the lines above whose headings span columns or wrap. Captions stand above the top
    /// rule, or reach into the first column.
    fn take_header(&mut self) {
        let first_column = self.columns.0[0];
        let bounds = self.width().widened(3.0 * self.lines[self.own.start].size);
        let is_heading = |phrase: &&Phrase| {
            let is_caption = self.columns.touched_by(phrase).len() > 1
                && phrase.span.start < first_column.middle();
            !is_caption && bounds.contains(phrase.span.start) && bounds.contains(phrase.span.end)
        };
        let candidates = (self.free.start..self.own.start).rev().take(MAX_HEADER_LINES);
        let candidates = candidates.take_while(|&at| {
            let line = &self.lines[at];
            line.phrases.iter().all(is_heading) && line.distance(&self.lines[at + 1]) < MAX_DISTANCE
        });
        let (mut start, mut is_open) = (self.own.start, true);
        for at in candidates {
            let line = &self.lines[at];
            let is_ruled = self.is_ruled_beneath(at);
            let is_label = line.phrases.len() == 1 && self.columns.home_of(line.phrases[0]) == 0;
            if (is_label || self.is_numbered_caption(line)) && is_ruled {
                break;
            }
            let is_close = line.distance(&self.lines[at + 1]) < 2.0;
            is_open &= is_close && !is_label && (!is_ruled || line.phrases.len() > 1);
            // A line above a rule is a caption, unless another rule stands close above it.
            let reach = if is_ruled && line.phrases.len() == 1 { 1.3 } else { 2.0 } * line.size;
            let next_up = at.checked_sub(1).map_or(f64::MIN, |it| self.lines[it].center_y());
            let gap = Span::new(next_up.max(line.center_y() - reach), line.center_y());
            if is_open || self.ruling.across(gap, self.width()).next().is_some() {
                start = at;
            } else if is_ruled {
                break;
            }
        }
        self.own.start = start;
    }

    /// Returns whether the line is like "Table 2.", with a long text close after it.
    fn is_numbered_caption(&self, line: &Line) -> bool {
        let [number, text] = line.phrases[..] else { return false };
        self.columns.home_of(number) == 0
            && text.span.start - number.span.end < 3.0 * text.size
            && self.columns.touched_by(text).len() > 1
    }

    fn width(&self) -> Span {
        self.columns.span()
    }

    fn is_ruled_beneath(&self, at: usize) -> bool {
        let line = &self.lines[at];
        let reach = line.center_y() + 2.5 * line.size;
        let end = self.lines.get(at + 1).map_or(reach, |next| next.center_y().min(reach));
        self.ruling.across(Span::new(line.center_y(), end), self.width()).next().is_some()
    }
}
