//! Makes cells of the lines above a table's body, where headings wrap and span columns.

use std::ops::Range;

use crate::tables::columns::Columns;
use crate::tables::grid::Cell;
use crate::tables::phrases::{self, Line, Phrase};
use crate::tables::ruling::Ruling;
use crate::tables::span::Span;

struct Heading<'p> {
    columns: Range<usize>,
    /// The number of headings beneath it.
    level: usize,
    /// The height of its first line.
    top: f64,
    phrases: Vec<&'p Phrase>,
}

/// Returns the header's cells, and its number of rows.
pub fn cells(lines: &[Line], columns: &Columns, ruling: &Ruling) -> (Vec<Cell>, usize) {
    let phrases = lines.iter().flat_map(|line| &line.phrases);
    let is_last =
        |phrase: &Phrase| lines.last().is_some_and(|line| phrase.baseline > line.center_y());
    let parted: Vec<_> = phrases.flat_map(|it| parted(it, columns, is_last(it))).collect();
    let lines = phrases::lines(parted.iter().collect());
    let mut headings = Vec::<Heading>::new();
    for (at, line) in lines.iter().enumerate().rev() {
        let spans = match lines.get(at + 1) {
            Some(below) => spans_above(line, below, columns, ruling),
            None => line.phrases.iter().map(|phrase| reached(phrase, columns)).collect(),
        };
        for (&phrase, span) in line.phrases.iter().zip(spans) {
            let beneath = headings.iter_mut().filter(|it| overlap(&it.columns, &span));
            match beneath.max_by_key(|heading| heading.level) {
                Some(heading) if heading.goes_on_from(phrase, &span, ruling) => {
                    heading.top = phrase.center_y();
                    heading.phrases.push(phrase);
                }
                beneath => {
                    let level = beneath.map_or(0, |heading| heading.level + 1);
                    let (top, phrases) = (phrase.center_y(), vec![phrase]);
                    headings.push(Heading { columns: span, level, top, phrases });
                }
            }
        }
    }
    let depth = headings.iter().map(|heading| heading.level + 1).max().unwrap_or(0);
    let cells = headings.into_iter().map(|heading| {
        let row = depth - 1 - heading.level;
        Cell::new(row..row + 1, heading.columns, heading.phrases)
    });
    (cells.collect(), depth)
}

/// Headings may stand as close together as words do. Returns one phrase for each column, if the
/// words fall so, and if the gaps between them are wide or may be.
fn parted(phrase: &Phrase, columns: &Columns, is_in_last_line: bool) -> Vec<Phrase> {
    let mut parts = Vec::<Phrase>::new();
    for word in phrase.words() {
        match parts.last_mut() {
            Some(part) if columns.of(part) == columns.of(word) => part.push_word(word.clone()),
            _ => parts.push(word.clone()),
        }
    }
    let slack = 0.36 * phrase.size;
    let is_apart = parts.windows(2).all(|pair| pair[1].span.start - pair[0].span.end > slack);
    let is_over_column = |part: &Phrase| {
        let column = columns.0[columns.of(part)];
        let offset =
            f64::min((column.start - part.span.start).abs(), (column.end - part.span.end).abs());
        // A typewriter's every space is wide, so the heading of a group would fall apart.
        let is_telling = is_in_last_line || !phrase.is_typed || offset < slack;
        is_telling && columns.touched_by(part).len() == 1
    };
    if is_apart && parts.iter().all(is_over_column) { parts } else { vec![phrase.clone()] }
}

impl Heading<'_> {
    /// Returns whether `phrase`, which spans `columns`, is an earlier line of this heading.
    fn goes_on_from(&self, phrase: &Phrase, columns: &Range<usize>, ruling: &Ruling) -> bool {
        let is_within = self.columns.start <= columns.start && columns.end <= self.columns.end;
        is_within
            && ruling.across(Span::new(phrase.center_y(), self.top), phrase.span).next().is_none()
    }
}

fn overlap(one: &Range<usize>, other: &Range<usize>) -> bool {
    one.start.max(other.start) < one.end.min(other.end)
}

/// Returns the columns that the phrase itself reaches into, at least one.
fn reached(phrase: &Phrase, columns: &Columns) -> Range<usize> {
    let touched = columns.touched_by(phrase);
    if touched.is_empty() { columns.of(phrase)..columns.of(phrase) + 1 } else { touched }
}

/// Returns the columns of each phrase of a line that may hold the headings of groups.
fn spans_above(line: &Line, below: &Line, columns: &Columns, ruling: &Ruling) -> Vec<Range<usize>> {
    let within = |span: Span| {
        let start = columns.0.partition_point(|column| column.middle() < span.start);
        start..columns.0.partition_point(|column| column.middle() <= span.end)
    };
    let holds_one =
        |span: Span| line.phrases.iter().filter(|it| span.contains(it.span.middle())).count() == 1;
    let ruled = |phrase: &Phrase| {
        let under = ruling.across(line.until(below), phrase.span).map(|rule| rule.span);
        let height = Span::new(phrase.center_y(), phrase.baseline);
        let whole = columns.span().widened(4.0 * phrase.size);
        let left = ruling.down(Span::new(whole.start, phrase.span.start), height).last();
        let right = ruling.down(Span::new(phrase.span.end, whole.end), height).next();
        let between = left.zip(right).map(|(left, right)| Span::new(left.at, right.at));
        let marked = between.into_iter().chain(under).filter(|span| holds_one(*span)).map(within);
        let own = reached(phrase, columns);
        // A rule that also runs under the first column only ends a row.
        marked.filter(|it| it.start > 0 && overlap(it, &own)).min_by_key(Range::len)
    };
    let groups = even_groups(line, below, columns);
    let spans = line.phrases.iter().enumerate().map(|(at, phrase)| {
        let group = || groups.as_ref().and_then(|groups| groups[at].clone());
        ruled(phrase).or_else(group).unwrap_or_else(|| between_or_reached(phrase, columns))
    });
    spans.collect()
}

/// A short heading over two columns may stand in their gutter, and touch neither.
fn between_or_reached(phrase: &Phrase, columns: &Columns) -> Range<usize> {
    match columns.touched_by(phrase) {
        gutter if gutter.is_empty() && (2..columns.len()).contains(&gutter.start) => {
            gutter.start - 1..gutter.start + 1
        }
        _ => reached(phrase, columns),
    }
}

/// Shares the last columns out evenly among the line's phrases, if each stands over its share.
fn even_groups(line: &Line, below: &Line, columns: &Columns) -> Option<Vec<Option<Range<usize>>>> {
    let labels = line.phrases.iter().take_while(|it| columns.home_of(it) == 0).count();
    let headings = &line.phrases[labels..];
    let size = (columns.len() - 1).checked_div(headings.len()).filter(|size| *size > 1)?;
    let first = columns.len() - size * headings.len();
    let groups = headings.iter().enumerate().map(|(at, phrase)| {
        let group = first + at * size..first + (at + 1) * size;
        let text = Span::around(columns.0[group.clone()].iter().copied());
        // Numbers stand at the right of their cells, whose left edges are further left.
        let gutter = text.start - columns.0[group.start - 1].end;
        let middles = Span::new(text.middle() - gutter.min(text.length()) / 2.0, text.middle());
        let is_centred =
            middles.widened(0.5 * text.length() / size as f64).contains(phrase.span.middle());
        // What lines up with the heading beneath it is more likely that heading's first line.
        let is_wrapped =
            below.phrases.iter().any(|it| it.span.is_in_line_with(phrase.span, 0.2 * it.size));
        let is_telling = !is_wrapped
            || columns.touched_by(phrase).len() > 1
            || headings.len() > 1 && size % 2 == 1;
        (is_centred && is_telling).then_some(Some(group))
    });
    std::iter::repeat_n(Some(None), labels).chain(groups).collect()
}
