//! Decides whether aligned text is a table. Lists, formulas, tables of contents, listings and the
//! labels of charts line up too. Text that is wrongly cut into cells is harder to read than a table
//! that is left as lines, so the fewer rules there are, the more evidence is needed.

use std::ops::Range;

use super::aligned::Table;
use super::phrases::{Line, Phrase, are_bolder};
use super::ruling::Ruling;
use super::span::Span;

/// How far the edges of a column's cells may differ, in ems.
const EDGE_SLACK: f64 = 0.35;

pub enum Verdict {
    Table,
    /// It has the numbers of a table, but they cannot be put in cells with confidence.
    Doubtful,
    NoTable,
}

struct Evidence<'t, 'p> {
    table: &'t Table<'t, 'p>,
    /// All phrases, and those of each column of the body.
    phrases: Vec<&'p Phrase>,
    columns: Vec<Vec<&'p Phrase>>,
    /// The rows of the body that have several cells.
    full_rows: Vec<Vec<&'p Phrase>>,
    /// The columns of numbers, other than the first.
    numeric_columns: usize,
    is_framed: bool,
    has_header: bool,
}

pub fn of(table: &Table, ruling: &Ruling) -> Verdict {
    let evidence = Evidence::of(table, ruling);
    let em = table.body[0].size;
    let surroundings = table.height().widened(if evidence.is_framed { em } else { 3.0 * em });
    if !evidence.is_large_enough()
        || evidence.is_list()
        || evidence.is_contents()
        || evidence.is_formula_or_code()
        || !evidence.has_labels()
        || ruling.has_drawing(table.columns.span(), surroundings, em)
    {
        Verdict::NoTable
    } else if evidence.is_clear() {
        Verdict::Table
    } else if evidence.is_worth_keeping() {
        Verdict::Doubtful
    } else {
        Verdict::NoTable
    }
}

impl<'t, 'p> Evidence<'t, 'p> {
    fn of(table: &'t Table<'t, 'p>, ruling: &Ruling) -> Self {
        let columns: Vec<_> = (0..table.columns.len()).map(|at| table.in_column(at)).collect();
        let is_numeric = |cells: &&Vec<&Phrase>| {
            share(cells, Phrase::is_value) > 0.6
                && cells.iter().any(|it| it.is_number() || it.is_tick())
        };
        let rows = table.rows.iter().map(|row: &Range<usize>| phrases_of(&table.body[row.clone()]));
        let is_full = |row: &Vec<&Phrase>| {
            row.iter().any(|it| table.columns.home_of(it) != table.columns.home_of(row[0]))
        };
        let (width, height, em) = (table.columns.span(), table.height(), table.body[0].size);
        let is_ruled = |start: f64, end: f64| {
            let mut rules = ruling.across(Span::new(start, end), width);
            rules.any(|rule| rule.span.length() < 2.0 * width.length() + 8.0 * em)
        };
        let is_underlined =
            table.header.last().is_some_and(|last| is_ruled(last.height(), table.body[0].height()));
        let rules = [
            is_ruled(height.start - 2.2 * em, height.start),
            is_ruled(height.start, height.end),
            is_ruled(height.end, height.end + 2.2 * em),
        ];
        let (headings, cells) = (phrases_of(table.header), phrases_of(table.body));
        let is_bold = are_bolder(&headings, &cells);
        let is_named = |(at, cells): (usize, &Vec<&Phrase>)| {
            is_numeric(&cells)
                && headings.iter().any(|it| table.columns.of(it) == at && !it.is_value())
        };
        let is_headed =
            |at: &usize| headings.iter().any(|it| table.columns.touched_by(it).contains(at));
        let headed = (1..columns.len()).filter(is_headed).count();
        let has_header = headed * 2 >= columns.len()
            && (is_underlined || is_bold || columns.iter().enumerate().skip(1).any(is_named))
            && (headings.len() > 1 || columns.len() == 2 && is_underlined);
        let numeric_columns = columns.iter().skip(1).filter(is_numeric).count();
        Self {
            table,
            full_rows: rows.filter(is_full).collect(),
            numeric_columns,
            // A box with no rule inside may also hold a listing or a note.
            is_framed: rules.iter().filter(|it| **it).count() >= 2 && (rules[1] || has_header),
            has_header,
            phrases: [headings, cells].concat(),
            columns,
        }
    }

    fn is_large_enough(&self) -> bool {
        let headed = usize::from(self.table.header.iter().any(|line| line.phrases.len() > 1));
        let least_rows = match (self.columns.len(), self.numeric_columns) {
            (..=1, _) => return false,
            _ if self.is_framed => 2,
            (3.., 2..) if self.has_header => 2,
            _ if self.has_header => 3,
            // Lines with two parts read as well as a table does.
            (2, _) => return false,
            (_, 2..) => 3,
            _ => 4,
        };
        self.full_rows.len() + headed >= least_rows
            && self.full_rows.len() * 2 >= self.table.rows.len()
    }

    /// Footnotes and numbered paragraphs have their marks in a column.
    fn is_list(&self) -> bool {
        let are_marks = |cells: &&Vec<&Phrase>| share(cells, Phrase::is_item_mark) > 0.7;
        let is_larger = |line: &Line| line.size > 1.15 * self.phrases[0].size;
        // So do numbered headings, which may stand between a running head and a table.
        self.table.body.iter().all(is_larger)
            && self.numeric_columns == 0
            && self.full_rows.len() < 4
            || !(self.is_framed && self.has_header)
                && self.numeric_columns == 0
                && are_marks(&&self.columns[0])
                && self.columns.iter().filter(are_marks).count() * 2 >= self.columns.len()
    }

    /// A table of contents or an index has titles and page numbers, but no header.
    fn is_contents(&self) -> bool {
        let last = &self.columns[self.columns.len() - 1];
        let pages: Vec<u16> = last.iter().filter_map(|page| page.text.parse().ok()).collect();
        let falls = pages.windows(2).filter(|pair| pair[1] < pair[0]).count();
        let leaders = self.phrases.iter().filter(|phrase| phrase.has_leader).count();
        let is_rising =
            self.columns.len() <= 3 && self.numeric_columns == 1 && falls * 5 < pages.len();
        let names_all = self.table.header.iter().any(|it| it.phrases.len() >= self.columns.len());
        let is_set_as_table = self.is_framed || self.has_header && names_all;
        !is_set_as_table
            && pages.len() * 2 > last.len()
            && (is_rising || leaders * 2 > self.full_rows.len())
    }

    fn is_formula_or_code(&self) -> bool {
        let limit = if self.is_framed && self.has_header { 0.5 } else { 0.12 };
        let is_listing = self.is_typed()
            && !(self.has_header && (self.is_framed || self.numeric_columns > 0))
            && (self.numeric_columns < 2 || self.full_rows.len() < 4);
        is_listing || share(&self.phrases, has_operator) > limit
    }

    fn is_typed(&self) -> bool {
        let words: Vec<_> = self.phrases.iter().copied().filter(|it| it.has_word()).collect();
        share(&words, |phrase| phrase.is_typed) > 0.8
    }

    /// The numbers of a matrix, or along the axes of a chart, come with no words.
    fn has_labels(&self) -> bool {
        let words = self.phrases.iter().filter(|phrase| phrase.has_word()).count();
        words >= 2
            || self.is_framed
                && self.has_header
                && (words > 0 || self.filled() > 0.9 && self.columns.len() > 2)
            || self.phrases.len() >= 24 && share(&self.phrases, |it| it.text.len() >= 4) > 0.7
    }

    fn is_clear(&self) -> bool {
        let lines = self.table.body;
        let clashes = lines.iter().filter(|line| self.has_clash(line)).count();
        if self.is_framed && !self.is_typed() && (self.has_header || self.numeric_columns > 0) {
            return clashes * 5 <= lines.len() && self.filled() >= 0.3;
        }
        let cells = self.columns.iter().map(Vec::len).sum::<usize>();
        let aligned = self.columns.iter().map(|cells| aligned_cells(cells)).sum::<usize>();
        let is_wide = |it: &&&Phrase| !it.is_value() && self.table.columns.touched_by(it).len() > 1;
        let is_broken = |line: &&Line| {
            let cells = line.phrases.iter().filter(|it| !it.is_prefix() && !it.is_value());
            let homes: Vec<_> = cells.map(|it| self.table.columns.home_of(it)).collect();
            homes.windows(2).any(|pair| pair[0] == pair[1])
                || line.phrases.iter().any(|it| is_wide(&it))
        };
        let least_filled = if self.has_header {
            0.45
        } else if self.numeric_columns > 1 {
            0.6
        } else {
            0.9
        };
        // The stretched spaces of a justified paragraph may line up for a few lines.
        let is_paragraph =
            |it: &&Phrase| it.is_prose() && self.table.columns.home_of(it) == 0 && is_wide(&it);
        !phrases_of(self.table.header).iter().any(is_paragraph)
            && aligned * 5 >= cells * 4
            && self.filled() >= least_filled
            && clashes * 10 <= lines.len()
            && lines.iter().filter(is_broken).count() * 5 <= lines.len()
            && (self.numeric_columns > 0 || self.is_drawn_by_rows())
    }

    fn is_worth_keeping(&self) -> bool {
        self.numeric_columns > 0
            && self.full_rows.len() >= 3
            && share(&self.phrases, Phrase::is_number) > 0.3
            && (self.has_header || !self.is_typed() && (self.is_framed || self.filled() >= 0.5))
    }

    /// Returns the share of the full rows' cells that have text.
    fn filled(&self) -> f64 {
        let cells = self.full_rows.iter().map(|row| {
            let mut homes: Vec<_> = row.iter().map(|it| self.table.columns.home_of(it)).collect();
            homes.sort_unstable();
            homes.dedup();
            homes.len()
        });
        cells.sum::<usize>() as f64 / (self.full_rows.len() * self.columns.len()) as f64
    }

    /// The columns of a page are drawn one after the other, and a table one row after the other.
    fn is_drawn_by_rows(&self) -> bool {
        let first = |row: &[&Phrase]| row.iter().map(|it| it.glyphs.start).min();
        let last = |row: &[&Phrase]| row.iter().map(|it| it.glyphs.start).max();
        let is_mixed = |pair: &&[Vec<&Phrase>]| {
            last(&pair[0]) > first(&pair[1]) && last(&pair[1]) > first(&pair[0])
        };
        self.full_rows.windows(2).filter(is_mixed).count() * 4 < self.full_rows.len()
            || self.has_header
                && self.columns.len() > 2
                && self.filled() > 0.9
                && share(&self.phrases, Phrase::is_prose) < 0.2
    }

    /// Returns whether two numbers of the line fall in one column, or one lies across a gutter.
    fn has_clash(&self, line: &Line) -> bool {
        let columns = &self.table.columns;
        let is_own = |it: &&&Phrase| it.is_number() && !it.text.starts_with(['(', '[', '±']);
        let numbers: Vec<_> = line.phrases.iter().filter(is_own).collect();
        numbers.windows(2).any(|pair| columns.of(pair[0]) == columns.of(pair[1]))
            || numbers.iter().any(|number| columns.touched_by(number).len() > 1)
    }
}

fn phrases_of<'p>(lines: &[Line<'p>]) -> Vec<&'p Phrase> {
    lines.iter().flat_map(|line| &line.phrases).copied().collect()
}

fn share(phrases: &[&Phrase], is_kind: impl Fn(&Phrase) -> bool) -> f64 {
    phrases.iter().filter(|phrase| is_kind(phrase)).count() as f64 / phrases.len().max(1) as f64
}

/// The private characters are the parts of tall brackets.
fn has_operator(phrase: &Phrase) -> bool {
    let is_operator = |sign: char| match sign {
        '−' | '≤' | '≥' | '∗' => false,
        '=' | '{' | '}' | '\u{FFFD}' | '\u{2190}'..='\u{23FF}' | '\u{27C0}'..='\u{27FF}' => true,
        _ => ('\u{F8E5}'..='\u{F8FE}').contains(&sign),
    };
    let text = phrase.text.as_str();
    text.contains(is_operator)
        || text.ends_with(");")
        || ["(", "[", "]", ">", "|"].contains(&text)
        || ["//", "/*"].iter().any(|mark| text.starts_with(mark))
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
    // Numbers may be aligned at their decimal points.
    let numbers = cells.iter().filter(|cell| cell.is_value()).count();
    counts.into_iter().max().unwrap_or(0).max(numbers * 4 / 5)
}
