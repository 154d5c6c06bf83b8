//! Decides whether aligned text is a table. Lists, formulas, tables of contents, code and the
//! labels of charts line up too.

use super::aligned::Table;
use super::phrases::{Line, Phrase};
use super::ruling::Ruling;
use super::span::Span;

/// How far the edges of a column's cells may differ, in ems.
const EDGE_SLACK: f64 = 0.35;

#[derive(PartialEq)]
pub enum Verdict {
    Table,
    /// It has the numbers of a table, but they cannot be put in cells with confidence.
    Doubtful,
    NoTable,
}

pub fn of(table: &Table, ruling: &Ruling) -> Verdict {
    let lines: Vec<_> = table.header.iter().chain(table.body).collect();
    let columns: Vec<_> = (0..table.columns.len()).map(|at| table.in_column(at)).collect();
    let (width, em) = (table.columns.span(), lines[0].size);
    let height = Span::new(lines[0].height(), lines[lines.len() - 1].height());
    let rules = ruling.across(height.widened(1.8 * em), width);
    let rules = rules.filter(|rule| rule.span.length() < 1.5 * width.length() + 8.0 * em).count();
    let is_framed = rules >= 2;

    let is_full = |row: &&std::ops::Range<usize>| {
        let mut phrases = table.body[(*row).clone()].iter().flat_map(|line| &line.phrases);
        let first = phrases.next().map(|phrase| table.columns.home_of(phrase));
        phrases.any(|phrase| Some(table.columns.home_of(phrase)) != first)
    };
    let full_rows = table.rows.iter().filter(is_full).count();
    let rows = full_rows + usize::from(table.header.iter().any(|line| line.phrases.len() > 1));
    let numeric = columns.iter().skip(1).filter(|cells| share(cells, Phrase::is_value) > 0.6);
    let numeric = numeric.filter(|cells| cells.iter().any(|it| it.is_number())).count();
    let least_rows = match (is_framed, numeric, columns.len()) {
        (_, _, ..=1) => usize::MAX,
        (true, ..) if rules >= 3 || numeric > 0 => 2,
        (_, 2.., _) if !table.header.is_empty() => 2 + usize::from(numeric < 3),
        (true, ..) | (_, 1.., _) | (_, _, 3..) => 3,
        _ => 4,
    };
    let phrases: Vec<_> = lines.iter().flat_map(|line| &line.phrases).copied().collect();
    if rows < least_rows
        || full_rows * 2 < table.rows.len()
        || is_list(&columns, is_framed)
        || is_contents(&columns, is_framed)
        || !is_framed && share(&phrases, is_formula_or_code) > 0.2
        || !has_labels(&phrases, is_framed)
        || ruling.has_drawing(width, height.widened(em), em)
    {
        return Verdict::NoTable;
    }
    let cells = columns.iter().map(Vec::len).sum::<usize>() as f64;
    let aligned = columns.iter().map(|cells| aligned_cells(cells)).sum::<usize>() as f64 / cells;
    let filled = cells / (columns.len() * full_rows) as f64;
    let clashes = table.body.iter().filter(|line| has_clash(table, line)).count();
    let is_clear = (aligned >= 0.7 || is_framed) && filled >= 0.4 && clashes * 5 <= table.body.len();
    match is_clear {
        true => Verdict::Table,
        false if numeric > 0 && rows >= 3 && (is_framed || filled >= 0.5) => Verdict::Doubtful,
        false => Verdict::NoTable,
    }
}

fn share(phrases: &[&Phrase], is_kind: impl Fn(&Phrase) -> bool) -> f64 {
    phrases.iter().filter(|phrase| is_kind(phrase)).count() as f64 / phrases.len().max(1) as f64
}

/// Footnotes and numbered paragraphs have their marks in a column.
fn is_list(columns: &[Vec<&Phrase>], is_framed: bool) -> bool {
    let marks = columns.iter().filter(|cells| share(cells, Phrase::is_item_mark) > 0.7).count();
    let is_count = |it: &Phrase| it.text.chars().all(|it| it.is_numeric() || it == '.');
    match columns {
        _ if is_framed => false,
        [first, second] if share(first, is_count) > 0.7 => share(second, Phrase::is_value) < 0.5,
        _ => marks > 0 && marks * 2 >= columns.len() && share(&columns[0], Phrase::is_item_mark) > 0.7,
    }
}

/// A table of contents has titles, and page numbers that rise.
fn is_contents(columns: &[Vec<&Phrase>], is_framed: bool) -> bool {
    let [.., titles, pages] = columns else { return false };
    let numbers: Vec<u16> = pages.iter().filter_map(|page| page.text.parse().ok()).collect();
    let title_length = titles.iter().map(|title| title.text.len()).sum::<usize>();
    !is_framed
        && columns.len() <= 3
        && numbers.len() * 4 >= pages.len() * 3
        && numbers.is_sorted()
        && share(titles, Phrase::is_value) < 0.2
        && (title_length > 12 * titles.len() || share(titles, |it| it.has_leader) > 0.5)
}

fn is_formula_or_code(phrase: &Phrase) -> bool {
    let is_operator = |sign: char| {
        "={};\u{FFFD}".contains(sign)
            || matches!(sign, '\u{2190}'..='\u{23FF}' | '\u{27C0}'..='\u{27FF}') && !"−≤≥".contains(sign)
    };
    phrase.text.contains(is_operator) || phrase.text.starts_with("//") || phrase.text.starts_with("/*")
}

/// The numbers of a matrix, or along the axes of a chart, come with no words.
fn has_labels(phrases: &[&Phrase], is_framed: bool) -> bool {
    let has_word = |it: &Phrase| it.text.chars().filter(|it| it.is_alphabetic()).count() >= 2;
    let words = phrases.iter().filter(|phrase| has_word(phrase)).count();
    words >= 2 || is_framed && words > 0 || share(phrases, |it| it.text.len() >= 4) > 0.7 && phrases.len() >= 24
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
    counts.into_iter().max().unwrap_or(0)
}

/// Returns whether two numbers of the line fall in one column, or one lies across a gutter.
fn has_clash(table: &Table, line: &Line) -> bool {
    let is_own = |it: &&&Phrase| it.is_number() && !it.text.starts_with(['(', '[']);
    let numbers: Vec<_> = line.phrases.iter().filter(is_own).collect();
    numbers.windows(2).any(|pair| table.columns.of(pair[0]) == table.columns.of(pair[1]))
        || numbers.iter().any(|number| table.columns.touched_by(number).len() > 1)
}
