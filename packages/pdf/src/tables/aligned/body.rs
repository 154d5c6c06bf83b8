//! Finds the line at which a table's header ends and its body begins.

use crate::tables::phrases::{Line, Phrase, are_bolder, is_period};
use crate::tables::ruling::Ruling;
use crate::tables::span::Span;

const MAX_HEADER_LINES: usize = 8;

/// Returns the index of the body's first line.
pub fn start(lines: &[Line], ruling: &Ruling) -> usize {
    let width = Span::around(lines.iter().map(Line::span));
    let first_data = (0..lines.len()).find(|&at| is_data(lines, at));
    let is_ruled_off = |&at: &usize| {
        // A rule under the headings of groups leaves out the first column.
        let mut rules = ruling.across(lines[at - 1].until(&lines[at]), width);
        rules.any(|rule| rule.span.start < width.start + 2.0 * lines[at].size)
            && lines[..at].iter().any(|line| line.phrases.len() > 1)
            && (has_label(&lines[at], width)
                || first_data
                    .is_none_or(|data| data <= at + usize::from(lines[at].phrases.len() == 1)))
    };
    let rule = (1..lines.len().min(MAX_HEADER_LINES + 1)).find(is_ruled_off);
    let bold = lines.iter().take_while(|line| is_bolder(line, &lines[lines.len() / 2..])).count();
    match (rule, first_data) {
        (Some(rule), Some(data)) if rule <= data => rule,
        // Headings may be numbers too, but a row has the same cells as the line above it.
        (Some(rule), Some(data))
            if rule <= data + 2
                && rule + 1 < lines.len()
                && !is_like_header(lines, data, width) =>
        {
            rule
        }
        (Some(rule), None) if rule * 2 <= lines.len() => rule,
        (_, Some(data)) if (1..data).contains(&bold) && has_label(&lines[bold], width) => bold,
        (_, Some(data)) if data <= MAX_HEADER_LINES => {
            let is_section = |&at: &usize| {
                let is_lighter = bold > 0 && at >= bold && lines[at].phrases.len() == 1;
                is_lighter && !lines[at].phrases[0].goes_on()
                    || is_section_heading(&lines[at], &lines[data], width)
            };
            data - (0..data).rev().take_while(is_section).count()
        }
        _ => bold.clamp(1, MAX_HEADER_LINES),
    }
}

fn is_data(lines: &[Line], at: usize) -> bool {
    let is_datum = |cell: &&Phrase| {
        let is_amount =
            cell.text.starts_with(['$', '€', '£']) && cell.text.contains(char::is_numeric);
        let is_unit = cell.text.starts_with('(') || ["%", "#", "$"].contains(&cell.text.as_str());
        (cell.is_value() || is_amount && at > 0) && !is_unit && !is_period(&cell.text)
    };
    // An entry of a statement begins with its date, and may have its amounts further down.
    let [first, others @ ..] = &lines[at].phrases[..] else { return false };
    let is_dated = at > 0
        && first.text.starts_with(char::is_numeric)
        && !others.is_empty()
        && lines[at - 1].phrases.len() > others.len() + 1
        && first.span.overlap(lines[at - 1].phrases[0].span) > 0.0;
    is_dated || others.iter().any(is_datum)
}

/// Returns whether the line has a cell under each heading of a one-line header.
fn is_like_header(lines: &[Line], at: usize, width: Span) -> bool {
    at == 1 && lines[0].phrases.len() == lines[1].phrases.len() && has_label(&lines[1], width)
}

fn has_label(line: &Line, width: Span) -> bool {
    line.span().start < width.start + line.size
}

fn is_bolder(line: &Line, others: &[Line]) -> bool {
    let others: Vec<_> = others.iter().flat_map(|line| &line.phrases).copied().collect();
    are_bolder(&line.phrases, &others)
}

/// It stands alone in its line, at the left or across the columns.
fn is_section_heading(line: &Line, row: &Line, width: Span) -> bool {
    let [phrase] = line.phrases[..] else { return false };
    let cells = Span::new(row.phrases[0].span.end, row.span().end);
    let beneath = row.phrases.iter().filter(|cell| cell.span.overlap(phrase.span) > 0.0).count();
    let is_centred = (cells.middle() - phrase.span.middle()).abs() < 0.25 * cells.length();
    has_label(line, width) || beneath != 1 && is_centred && !phrase.goes_on()
}
