//! Decides whether aligned text is a table. Lists, formulas, tables of contents, listings and the
//! labels of charts line up too. Text that is wrongly cut into cells is harder to read than a table
//! that is left as lines, so the fewer rules there are, the more evidence is needed.

use super::evidence::{Evidence, share};
use super::table::Table;
use crate::tables::phrases::{Phrase, in_lines};
use crate::tables::ruling::Ruling;

pub enum Verdict {
    Table,
    /// It has the numbers of a table, but they cannot be put in cells with confidence.
    Doubtful,
    NoTable,
}

pub fn of(table: &Table, ruling: &Ruling) -> Verdict {
    let evidence = Evidence::of(table, ruling);
    let em = table.body[0].size;
    let surroundings = table.height().widened(if evidence.is_framed { em } else { 3.0 * em });
    if !evidence.is_large_enough()
        || !evidence.has_labels()
        || evidence.is_list()
        || evidence.is_numbered_headings()
        || evidence.is_contents()
        || evidence.is_listing()
        || evidence.is_formula()
        || ruling.has_drawing(table.columns.span(), surroundings, em)
    {
        Verdict::NoTable
    } else if evidence.is_clear() {
        Verdict::Table
    } else if evidence.is_worth_its_layout() {
        Verdict::Doubtful
    } else {
        Verdict::NoTable
    }
}

impl Evidence<'_, '_> {
    fn is_large_enough(&self) -> bool {
        let header_rows = usize::from(self.table.header.iter().any(|line| line.phrases.len() > 1));
        let least_rows = match (self.columns.len(), self.numeric_columns) {
            (..=1, _) => return false,
            (_, 1..) if self.table.is_continued => 1,
            _ if self.is_framed => 2,
            (4.., 2..) => 2,
            (3.., 2..) if self.has_header => 2,
            _ if self.has_header => 3,
            // Lines with two parts read as well as a table does.
            (2, _) => return false,
            (_, 2..) => 3,
            _ => 4,
        };
        self.full_rows.len() + header_rows >= least_rows
            && self.full_rows.len() * 2 >= self.table.rows.len()
    }

    /// The numbers of a matrix, or along the axes of a chart, come with no words.
    fn has_labels(&self) -> bool {
        let words = self.phrases.iter().filter(|phrase| phrase.has_word()).count();
        let is_dense = self.columns.len() > 2 && self.filled() > 0.9;
        let has_many_amounts =
            self.phrases.len() >= 24 && share(&self.phrases, |it| it.text.len() >= 4) > 0.7;
        words >= 2
            || self.table.is_continued && words > 0
            || has_many_amounts
            || self.is_set_as_table() && (words > 0 || is_dense)
    }

    fn is_set_as_table(&self) -> bool {
        self.is_framed && self.has_header
    }

    /// Most cells may be empty if each column of numbers is known, by its heading or from the page before.
    fn may_be_sparse(&self) -> bool {
        let names_all =
            self.table.header.iter().any(|it| it.phrases.len() + 1 >= self.columns.len());
        self.numeric_columns > 0 && (self.table.is_continued || self.has_header && names_all)
    }

    /// Footnotes and numbered paragraphs have their marks in a column.
    fn is_list(&self) -> bool {
        let are_marks = |cells: &[&Phrase]| share(cells, Phrase::is_item_mark) > 0.7;
        !self.is_set_as_table()
            && self.numeric_columns == 0
            && are_marks(&self.columns[0])
            && self.columns.iter().filter(|it| are_marks(it)).count() * 2 >= self.columns.len()
    }

    /// These may stand between the rule of a running head and that of a table.
    fn is_numbered_headings(&self) -> bool {
        self.numeric_columns == 0
            && self.full_rows.len() < 4
            && self.table.body.iter().all(|line| line.size > 1.15 * self.phrases[0].size)
    }

    /// A table of contents or an index has titles and page numbers, but no header.
    fn is_contents(&self) -> bool {
        let names_all = self.table.header.iter().any(|it| it.phrases.len() >= self.columns.len());
        if self.is_framed || self.has_header && names_all {
            return false;
        }
        let last = &self.columns[self.columns.len() - 1];
        let pages: Vec<u16> = last.iter().filter_map(|page| page.text.parse().ok()).collect();
        let falls = pages.windows(2).filter(|pair| pair[1] < pair[0]).count();
        let is_rising =
            self.columns.len() <= 3 && self.numeric_columns == 1 && falls * 5 < pages.len();
        let leaders = self.phrases.iter().filter(|phrase| phrase.has_leader).count();
        pages.len() * 2 > last.len() && (is_rising || leaders * 2 > self.full_rows.len())
    }

    /// Typewritten text is a table only with a header, or with many numbers.
    fn is_listing(&self) -> bool {
        let is_headed = self.has_header && (self.is_framed || self.numeric_columns > 0);
        let has_many_numbers = self.numeric_columns >= 2 && self.full_rows.len() >= 4;
        self.is_typed() && !is_headed && !has_many_numbers
    }

    fn is_formula(&self) -> bool {
        // A table may hold formulas, but then it has a header, some words, and rules or numbers.
        let may_hold_some = (self.is_set_as_table() || self.may_be_sparse() && !self.is_typed())
            && share(&self.phrases, Phrase::has_word) > 0.2;
        share(&self.phrases, has_operator) > if may_hold_some { 0.5 } else { 0.12 }
    }

    fn is_clear(&self) -> bool {
        if self.is_framed && !self.is_typed() && (self.has_header || self.numeric_columns > 0) {
            return self.misplaced_numbers() <= 0.2
                && (self.may_be_sparse() || self.filled() >= 0.3);
        }
        let least_filled = match (self.has_header, self.numeric_columns) {
            _ if self.may_be_sparse() => 0.0,
            (true, _) => 0.45,
            (false, 2..) => 0.6,
            (false, _) => 0.9,
        };
        self.filled() >= least_filled
            && self.aligned() >= 0.8
            && self.misplaced_numbers() <= 0.1
            && self.misplaced_texts() <= 0.2
            && !self.is_running_text()
    }

    /// The columns of a page line up, and so may the stretched spaces of a justified paragraph.
    fn is_running_text(&self) -> bool {
        let is_paragraph = |phrase: &&Phrase| {
            let touched = self.table.columns.touched_by(phrase);
            phrase.is_prose() && touched.start == 0 && touched.len() > 1
        };
        let has_short_cells = self.has_header
            && self.columns.len() > 2
            && self.filled() > 0.9
            && share(&self.phrases, Phrase::is_prose) < 0.2;
        in_lines(self.table.header).iter().any(is_paragraph)
            || self.numeric_columns == 0 && !self.is_drawn_by_rows() && !has_short_cells
    }

    fn is_worth_its_layout(&self) -> bool {
        self.numeric_columns > 0
            && self.full_rows.len() >= 3
            && share(&self.phrases, Phrase::is_number)
                > if self.may_be_sparse() { 0.15 } else { 0.3 }
            && (self.has_header || !self.is_typed() && (self.is_framed || self.filled() >= 0.5))
    }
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
