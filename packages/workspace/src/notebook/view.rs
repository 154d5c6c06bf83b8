//! A notebook as the text that the model reads, searches and edits.

use std::ops::{Range, RangeInclusive};

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT as BASE64;
use harness_sdk::{Result, context};

use super::{Cell, Notebook, outputs};
use crate::text::{self, Document, Splice};

/// What the data of an image in a cell's source is shown as, before its path.
pub(super) const SAVED_DATA: &str = "[data saved as ";
/// A shorter data URL is shown as it is.
const LEAST_SAVED_DATA: usize = 200;

#[derive(Debug)]
pub struct View<'a> {
    notebook: &'a Notebook<'a>,
    pub text: String,
    /// Where each cell's source stands in the text. Unless it is empty, a line break is added to it.
    sources: Vec<Range<usize>>,
}

impl<'a> View<'a> {
    /// The view in which to search and edit. It saves nothing, and has each source whole.
    pub fn new(notebook: &'a Notebook<'a>) -> Self {
        Self::render(notebook, None)
    }

    /// Returns the text to show, which has the same lines. The images and long outputs that the
    /// `shown` lines name are saved with the session.
    pub fn for_reading(notebook: &'a Notebook<'a>, shown: RangeInclusive<usize>) -> String {
        Self::render(notebook, Some(shown)).text
    }

    fn render(notebook: &'a Notebook<'a>, shown: Option<RangeInclusive<usize>>) -> Self {
        let mut writer = Writer { text: String::new(), lines: 0, cell: 0, shown };
        let mut sources = Vec::new();
        for cell in &notebook.cells {
            writer.cell += 1;
            writer.line(&heading(writer.cell, cell));
            let start = writer.text.len();
            if !cell.source.is_empty() {
                text::with_lf(&cell.source).split('\n').for_each(|line| writer.source_line(line));
            }
            sources.push(start..writer.text.len());
            outputs::write(cell, &mut writer);
        }
        Self { notebook, text: writer.text, sources }
    }

    /// Returns the index of the cell whose source holds this range of the text.
    pub fn cell_at(&self, range: &Range<usize>) -> Option<usize> {
        let index = self.sources.partition_point(|source| source.end < range.end);
        self.sources.get(index).filter(|source| source.start <= range.start).map(|_| index)
    }

    /// Turns splices of the view into splices of the JSON, with a remark for the model. Fails if one
    /// is not within a cell's source.
    pub fn to_json(&self, splices: &[Splice]) -> Result<(Vec<Splice>, String)> {
        let mut json = Vec::new();
        let mut stale = Vec::new();
        let cell_of = |splice: &Splice| self.cell_at(&splice.range);
        for in_cell in splices.chunk_by(|a, b| cell_of(a) == cell_of(b)) {
            let index = cell_of(&in_cell[0]).ok_or(
                "A change must lie within one cell's source. To add, replace or delete a cell, use edit_notebook.",
            )?;
            json.push(self.notebook.set_source(index, &self.spliced_source(index, in_cell)?)?);
            if self.notebook.cells[index].has_outputs() {
                stale.push((index + 1).to_string());
            }
        }
        let remark = match stale.as_slice() {
            [] => String::new(),
            [cell] => format!(" The outputs of cell {cell} are from before this change."),
            cells => {
                format!(" The outputs of cells {} are from before this change.", cells.join(", "))
            }
        };
        Ok((json, remark))
    }

    fn spliced_source(&self, index: usize, splices: &[Splice]) -> Result<String> {
        let source = &self.notebook.cells[index].source;
        let start = self.sources[index].start;
        let in_source = |Splice { range, new }: &Splice| Splice {
            range: range.start - start..range.end - start,
            new: new.clone(),
        };
        // A lone CR at the end must not join with the line break that the view adds.
        let ending = if source.contains("\r\n") || source.ends_with('\r') { "\r\n" } else { "\n" };
        let shown = if source.is_empty() { String::new() } else { format!("{source}{ending}") };
        let splices: Vec<_> = splices.iter().map(in_source).collect();
        let changed = Document::of_text(&shown).spliced(&splices)?;
        Ok(str::from_utf8(text::without_ending(&changed))?.to_owned())
    }
}

fn heading(number: usize, cell: &Cell) -> String {
    let kind = cell.kind.escape_debug();
    match cell.members.get("execution_count").and_then(|it| it.number()) {
        Some(count) => format!("[cell {number}: {kind}, execution count {count}]"),
        None => format!("[cell {number}: {kind}]"),
    }
}

/// Whether a line looks like a [`heading`], whatever it has for a number.
pub(super) fn is_heading(line: &str) -> bool {
    let inside = line.trim_end().strip_prefix("[cell").and_then(|rest| rest.strip_suffix(']'));
    inside.and_then(|inside| inside.split_once(": ")).is_some_and(|(_, rest)| {
        matches!(rest.split(',').next(), Some("code" | "markdown" | "raw"))
    })
}

/// Collects the lines of a view.
pub(super) struct Writer {
    text: String,
    lines: usize,
    /// The number of the cell that is being written.
    cell: usize,
    shown: Option<RangeInclusive<usize>>,
}

impl Writer {
    pub(super) fn line(&mut self, line: &str) {
        self.text.extend([line, "\n"]);
        self.lines += 1 + line.matches('\n').count();
    }

    /// Saves a file that the next line names, if that line is shown. Returns its path, or why it has none.
    pub(super) fn save(&self, extension: &str, data: impl FnOnce() -> Result<Vec<u8>>) -> String {
        if !self.shown.as_ref().is_some_and(|shown| shown.contains(&(self.lines + 1))) {
            return "…".to_owned();
        }
        data()
            .and_then(|data| {
                context::save_artifact(&format!("cell{}.{extension}", self.cell), &data)
            })
            .unwrap_or_else(|error| format!("(not saved: {})", error.message()))
    }

    /// Markdown can embed an image as a data URL, which is as long as any plot.
    fn source_line(&mut self, line: &str) {
        let is_base64 = |letter: char| letter.is_ascii_alphanumeric() || "+/=".contains(letter);
        let mut shown = String::new();
        let mut rest = line;
        while self.shown.is_some()
            && let Some((before, after)) = rest.split_once(";base64,")
        {
            let data;
            (data, rest) = after.split_at(after.find(|it| !is_base64(it)).unwrap_or(after.len()));
            shown.extend([before, ";base64,"]);
            let media_type = before.rsplit_once("data:").map(|(_, media_type)| media_type);
            match media_type.and_then(outputs::extension).filter(|_| data.len() >= LEAST_SAVED_DATA)
            {
                Some(extension) => {
                    shown.extend([SAVED_DATA, &self.save(extension, || decode_base64(data)), "]"]);
                }
                None => shown.push_str(data),
            }
        }
        self.line(&(shown + rest));
    }
}

pub(super) fn decode_base64(data: &str) -> Result<Vec<u8>> {
    let data: String = data.split_ascii_whitespace().collect();
    BASE64.decode(data).map_err(|_| "its base64 is damaged".into())
}
