//! Groups the lines of a table into rows, where no rule does. A cell's text may wrap, and then
//! its row has several lines.

use std::ops::Range;

use super::columns::Columns;
use super::phrases::{Line, Phrase, are_bolder};

/// Lines that are closer than this, in ems, stand beside each other, as centred cells do.
const INTERLEAVED: f64 = 0.8;

pub struct Rows<'t, 'p> {
    lines: &'t [Line<'p>],
    columns: &'t Columns,
    /// The usual distance, in ems, from a line to one that surely begins a row.
    pitch: f64,
    /// What the order of drawing says of each line, if the table is drawn row by row.
    drawing: Vec<Drawing>,
    /// Whether a row's amounts stand on its last line, as on many bank statements.
    amounts_come_last: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Drawing {
    /// Part of the line is drawn before part of an earlier one, so the two are in one row.
    Mixed,
    /// It is drawn after a label further down, and so begins that label's row.
    BeforeItsLabel,
    Unclear,
}

impl<'t, 'p> Rows<'t, 'p> {
    pub fn new(lines: &'t [Line<'p>], columns: &'t Columns) -> Self {
        let mut rows = Self {
            lines,
            columns,
            pitch: 0.0,
            drawing: drawing_order(lines, columns),
            amounts_come_last: false,
        };
        let is_labelled = |at: usize| rows.is_label(lines[at].phrases[0]);
        let wrapped = (1..lines.len()).filter(|&at| {
            is_labelled(at - 1)
                && !is_labelled(at)
                && lines[at - 1].phrases.len() > 1
                && lines[at].distance(&lines[at - 1]) > INTERLEAVED
        });
        let (first, last): (Vec<_>, Vec<_>) = wrapped.partition(|&at| rows.has_values(at - 1..at));
        rows.amounts_come_last =
            last.iter().filter(|&&at| rows.has_values(at..at + 1)).count() > first.len();
        let sure = (1..lines.len()).filter(|&at| rows.is_record(at, 0));
        let pitches = sure.map(|at| lines[at].distance(&lines[at - 1]));
        let mut pitches: Vec<_> = pitches.filter(|pitch| *pitch > INTERLEAVED).collect();
        pitches.sort_by(f64::total_cmp);
        rows.pitch = pitches.get(pitches.len() / 3).copied().unwrap_or(0.0);
        rows
    }

    /// Returns the rows of the bands between rules. Most ruled tables have one row in each band,
    /// whatever its lines look like, so a band is split only on good evidence.
    pub fn of_bands(&self, bands: &[Range<usize>]) -> Vec<Range<usize>> {
        let records =
            |band: &Range<usize>| band.clone().filter(|&at| self.is_record(at, band.start)).count();
        let single = bands.iter().filter(|band| records(band) <= 1).count();
        let is_ruled_by_row = bands.len() >= 3 && single * 3 > bands.len() * 2;
        let rows = bands.iter().flat_map(|band| {
            let sure = band.clone().filter(|&at| self.is_labelled_amount(at, band.start)).count();
            let most =
                if is_ruled_by_row { 2 } else { usize::from(single == bands.len() && single > 1) };
            let is_one_row = sure < 2 && records(band) <= most && most > 0;
            if is_one_row { vec![band.clone()] } else { self.split(band.clone()) }
        });
        rows.collect()
    }

    /// Returns whether the line has a number and a label of its own. A number in brackets may be
    /// negative, while one that only adds to the number above it has no such label.
    fn is_labelled_amount(&self, at: usize, band_start: usize) -> bool {
        let [label, others @ ..] = &self.lines[at].phrases[..] else { return false };
        self.is_label(label)
            && others.iter().any(|it| it.is_number() && !self.is_label(it))
            && (at == band_start || !label.goes_on())
    }

    /// Returns whether the line looks like a whole row: a label with numbers, or several fresh
    /// texts that are not wrapped from the line above.
    fn is_record(&self, at: usize, band_start: usize) -> bool {
        if self.is_labelled_amount(at, band_start) {
            return true;
        }
        let [first, others @ ..] = &self.lines[at].phrases[..] else { return false };
        let home = self.columns.home_of(first);
        let others: Vec<_> = others.iter().filter(|it| self.columns.home_of(it) > home).collect();
        if others.iter().any(|it| it.is_number() && !it.text.starts_with('(')) {
            return home == 0 || !first.is_value();
        }
        let is_fresh = |phrase: &Phrase| {
            !phrase.goes_on() && (at == band_start || !self.is_wrapped(at - 1..at, phrase))
        };
        home == 0 && !others.is_empty() && !first.goes_on() && !first.is_prefix() && {
            let fresh = self.lines[at].phrases.iter().filter(|it| is_fresh(it)).count();
            fresh * 2 > self.lines[at].phrases.len()
        }
    }

    fn split(&self, band: Range<usize>) -> Vec<Range<usize>> {
        let mut rows = Vec::<Range<usize>>::new();
        for at in band {
            match rows.last_mut() {
                Some(row) if self.continues(row.clone(), at) => row.end = at + 1,
                _ => rows.push(at..at + 1),
            }
        }
        rows
    }

    /// Returns whether the line `at` belongs to the row that the lines before it make.
    fn continues(&self, row: Range<usize>, at: usize) -> bool {
        let line = &self.lines[at];
        let distance = line.distance(&self.lines[at - 1]);
        let is_complete = self.has_values(row.clone());
        if is_complete && self.has_values(at..at + 1) || self.drawing[at] == Drawing::BeforeItsLabel
        {
            return false;
        } else if distance < INTERLEAVED || self.drawing[at] == Drawing::Mixed {
            return true;
        }
        let is_nearer_to_next = self.lines.get(at + 1).is_some_and(|next| {
            next.distance(line) < 0.85 * distance && self.has_values(at + 1..at + 2)
        });
        if distance > f64::max(1.75, 1.2 * self.pitch)
            || is_complete && (is_nearer_to_next || self.amounts_come_last)
        {
            return false;
        }
        let is_tight = distance < 0.88 * self.pitch;
        if self.is_label(line.phrases[0]) {
            return self.continues_label(row, at, is_tight);
        }
        let is_wrapped = |it: &&Phrase| it.goes_on() || self.is_wrapped(row.clone(), it);
        let ends_cells = self.has_values(at..at + 1)
            || line.phrases.len() == 1
            || line.phrases.iter().any(is_wrapped);
        (is_tight || ends_cells)
            && !self.is_section_heading(at..at + 1)
            && !self.is_section_heading(row)
    }

    /// Decides that for a line with text in the first column. It `is_tight` if it stands closer to
    /// the line above than rows do.
    fn continues_label(&self, row: Range<usize>, at: usize, is_tight: bool) -> bool {
        let label = self.lines[at].phrases[0];
        let Some(above) = self.last_in_column(row.clone(), 0) else { return false };
        if above.text.ends_with(':')
            || are_bolder(&[label], &[above])
            || are_bolder(&[above], &[label])
        {
            return false;
        }
        let is_indented = label.span.start > above.span.start + 0.3 * label.size;
        let goes_on =
            label.goes_on() && !self.first_label(row.clone()).is_some_and(Phrase::goes_on);
        let is_wrapped = self.is_wrapped(row.clone(), label);
        let is_only_label = |lines: Range<usize>| self.phrases(lines).all(|it| self.is_label(it));
        if is_only_label(row.clone()) {
            // The label above is the start of this one, or the heading of a section.
            let is_in_list = self.lines.get(at + 1).is_some_and(|next| next.phrases[0].goes_on());
            is_wrapped || if is_indented { goes_on && !is_in_list } else { goes_on || is_tight }
        } else if is_only_label(at..at + 1) {
            // This one ends the label above, or begins something new.
            is_tight || goes_on || is_wrapped && is_indented
        } else {
            // A name may begin with a small letter too, so the cells above must be full.
            let mut cells = self.lines[at].phrases.iter();
            !self.has_values(at..at + 1)
                && (is_tight || goes_on && cells.any(|it| self.is_wrapped(row.clone(), it)))
        }
    }

    /// Returns whether the lines are one text that stands alone among columns of numbers.
    pub fn is_section_heading(&self, lines: Range<usize>) -> bool {
        let [phrase] = self.phrases(lines.clone()).collect::<Vec<_>>()[..] else { return false };
        let near = lines.start.saturating_sub(2)..self.lines.len().min(lines.end + 2);
        let column = self.columns.of(phrase);
        let mut others = self
            .phrases(near)
            .filter(|it| self.columns.of(it) == column && it.glyphs != phrase.glyphs);
        !self.is_label(phrase)
            && !phrase.is_value()
            && !phrase.goes_on()
            && others.all(Phrase::is_value)
    }

    /// Returns whether the phrase's first word had no room in the row's last line of its column.
    fn is_wrapped(&self, row: Range<usize>, phrase: &Phrase) -> bool {
        let column = self.columns.home_of(phrase);
        self.last_in_column(row, column).is_some_and(|above| {
            let room = self.columns.0[column].length() - above.span.length();
            let is_long = above.text.contains(' ') && above.span.length() > 5.0 * above.size;
            above.text.ends_with([',', '-', '/', '&']) && !above.is_value()
                || is_long && room < phrase.words()[0].span.length() + 1.2 * phrase.size
        })
    }

    fn phrases(&self, lines: Range<usize>) -> impl DoubleEndedIterator<Item = &'p Phrase> {
        self.lines[lines].iter().flat_map(|line| &line.phrases).copied()
    }

    fn is_label(&self, phrase: &Phrase) -> bool {
        self.columns.home_of(phrase) == 0
    }

    fn first_label(&self, lines: Range<usize>) -> Option<&'p Phrase> {
        self.phrases(lines).find(|phrase| self.is_label(phrase))
    }

    fn last_in_column(&self, lines: Range<usize>, column: usize) -> Option<&'p Phrase> {
        self.phrases(lines).rfind(|phrase| self.columns.home_of(phrase) == column)
    }

    fn has_values(&self, lines: Range<usize>) -> bool {
        self.phrases(lines).any(|phrase| phrase.is_value() && !self.is_label(phrase))
    }
}

fn drawing_order(lines: &[Line], columns: &Columns) -> Vec<Drawing> {
    let order = |phrase: &&Phrase| phrase.glyphs.start;
    // For each line, the phrase that is drawn first of those from there on.
    let firsts = lines.iter().rev().scan(None, |first, line| {
        *first = line.phrases.iter().copied().chain(*first).min_by_key(order);
        *first
    });
    let firsts: Vec<_> = firsts.collect();
    let mut latest = None;
    let drawing = lines.iter().zip(firsts.iter().rev()).map(|(line, first)| {
        let is_mixed = latest > Some(order(first));
        latest = latest.max(line.phrases.iter().map(order).max());
        let is_lower_label = columns.home_of(first) == 0 && columns.home_of(line.phrases[0]) > 0;
        match is_mixed {
            true => Drawing::Mixed,
            false if is_lower_label => Drawing::BeforeItsLabel,
            false => Drawing::Unclear,
        }
    });
    let drawing: Vec<_> = drawing.collect();
    let unmixed = drawing.iter().filter(|it| **it != Drawing::Mixed).count();
    let is_by_rows = unmixed > 2 && unmixed * 6 > lines.len();
    if is_by_rows { drawing } else { vec![Drawing::Unclear; lines.len()] }
}
