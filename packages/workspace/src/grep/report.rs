//! Writes down what a search finds.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::io;

use grep_matcher::Matcher;
use grep_regex::RegexMatcher;
use grep_searcher::{Searcher, Sink, SinkContext, SinkContextKind, SinkMatch};
use harness_sdk::Output;

use crate::brief::with_brief;
use crate::skipped::Skipped;
use crate::text;

/// Of a longer line, only this much around the match is shown.
const LINE_BYTES: usize = 500;
const MAX_OUTPUT_MIB: usize = 32;
/// A note names at most this many files.
const NAMED_FILES: usize = 5;

/// What a report has of each file that matches.
#[derive(Clone, Copy, PartialEq)]
pub enum Shown {
    Paths,
    Matches,
    /// The matches and the lines around them.
    Context,
}

/// How a file was searched, where that was not as the UTF-8 that it holds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Form {
    /// It was decoded from the encoding of this name.
    Legacy(&'static str),
    Cells,
    /// It is a notebook, and only its JSON matches.
    Json,
}

impl Form {
    fn note(self, paths: &[String]) -> String {
        let mut files = paths[..paths.len().min(NAMED_FILES)].join(", ");
        if paths.len() > NAMED_FILES {
            let _ = write!(files, " and {} more", paths.len() - NAMED_FILES);
        }
        match self {
            Self::Legacy(encoding) => format!("[Searched as {encoding}: {files}.]\n"),
            Self::Cells => format!(
                "[Searched as cells, with outputs trimmed: {files}. For the JSON, pass raw: true.]\n"
            ),
            Self::Json => format!(
                "[Searched as JSON: {files}. For these lines, pass raw: true to read_file.]\n"
            ),
        }
    }
}

pub struct Report<'a> {
    matcher: &'a RegexMatcher,
    limit: usize,
    pub shown: Shown,
    /// The file at hand, the numbers of its lines if the host left some out, and whether any is shown yet.
    path: String,
    line_numbers: Vec<u64>,
    file_is_shown: bool,
    /// The lines so far, each with its path.
    text: String,
    /// The same for the model, with each path only once, above its lines. Their numbers show the gaps.
    brief: String,
    /// The lengths of both without the lines that lead up to the next match.
    settled: (usize, usize),
    matches: usize,
    long_lines: usize,
    /// The files that are shown and need a note.
    forms: BTreeMap<Form, Vec<String>>,
    pub is_cut: bool,
    pub skipped: Skipped,
}

impl<'a> Report<'a> {
    pub fn new(matcher: &'a RegexMatcher, limit: usize, shown: Shown) -> Self {
        Self {
            matcher,
            limit,
            shown,
            path: String::new(),
            line_numbers: Vec::new(),
            file_is_shown: false,
            text: String::new(),
            brief: String::new(),
            settled: (0, 0),
            matches: 0,
            long_lines: 0,
            forms: BTreeMap::new(),
            is_cut: false,
            skipped: Skipped::default(),
        }
    }

    /// `line_numbers` are those of the lines to be searched, if the host left some out.
    pub fn start_file(&mut self, path: &str, line_numbers: Vec<u64>) {
        path.clone_into(&mut self.path);
        self.line_numbers = line_numbers;
        self.file_is_shown = false;
    }

    pub fn end_file(&mut self, form: Option<Form>) {
        if let Some(form) = form.filter(|_| self.file_is_shown) {
            self.forms.entry(form).or_default().push(self.path.clone());
        }
    }

    fn add_line(&mut self, number: Option<u64>, separator: char, line: &[u8]) {
        if !std::mem::replace(&mut self.file_is_shown, true) {
            if self.shown == Shown::Context && !self.text.is_empty() {
                self.text.push_str("--\n");
            }
            self.brief.extend([&self.path, "\n"]);
        }
        if self.shown == Shown::Paths {
            return self.text.extend([&self.path, "\n"]);
        }
        let line = text::without_ending(line);
        let (before, piece, after) =
            if line.len() > LINE_BYTES { self.piece_of(line) } else { ("", line, "") };
        let (number, piece) = (number.unwrap_or(1), text::decode_bytes(piece));
        let number = self.line_numbers.get(number as usize - 1).unwrap_or(&number);
        let path = &self.path;
        let _ = writeln!(self.text, "{path}{separator}{number}{separator}{before}{piece}{after}");
        let piece = if self.needs_indentation(line) { &piece } else { piece.trim_start() };
        let _ = writeln!(self.brief, "{number}{separator}{before}{piece}{after}");
    }

    /// Indentation says something only beside the lines around it, or if it is what matches.
    fn needs_indentation(&self, line: &[u8]) -> bool {
        let indentation = line.len() - line.trim_ascii_start().len();
        let match_start = || self.matcher.find(line).ok().flatten().map_or(0, |it| it.start());
        self.shown == Shown::Context || indentation == 0 || match_start() < indentation
    }

    fn settle(&mut self) {
        self.settled = (self.text.len(), self.brief.len());
    }

    /// The part of a long line around its first match, with a mark at each end that is cut.
    fn piece_of<'line>(&mut self, line: &'line [u8]) -> (&'static str, &'line [u8], &'static str) {
        self.long_lines += 1;
        let found = self.matcher.find(line).ok().flatten().map_or(0, |found| found.start());
        let start = found.saturating_sub(LINE_BYTES / 3).min(line.len() - LINE_BYTES);
        // Back to the start of a character, if this is UTF-8.
        let boundary = |at: usize| {
            (at.saturating_sub(3)..=at)
                .rfind(|&at| line.get(at).is_none_or(|byte| byte & 0xC0 != 0x80))
                .unwrap_or(at)
        };
        let (start, end) = (boundary(start), boundary(start + LINE_BYTES));
        (
            if start > 0 { "…" } else { "" },
            &line[start..end],
            if end < line.len() { "…" } else { "" },
        )
    }

    pub fn finish(mut self) -> Output {
        self.text.truncate(self.settled.0);
        self.brief.truncate(self.settled.1);
        let mut notes = String::new();
        if self.matches == 0 {
            notes.push_str("No matches.\n");
        }
        if self.is_cut {
            let advice = if self.matches == self.limit { ", or raise max_results" } else { "" };
            let _ = writeln!(
                notes,
                "[Stopped at {} matches; there are more. Narrow the search{advice}.]",
                self.matches
            );
        }
        if self.long_lines > 0 {
            let _ = writeln!(
                notes,
                "[{} cut to {LINE_BYTES} bytes, at each ….]",
                text::count(self.long_lines, "long line")
            );
        }
        notes.extend(self.forms.iter().map(|(form, paths)| form.note(paths)));
        notes += &self.skipped.note();
        with_brief(self.text + &notes, self.brief + &notes)
    }
}

impl Sink for Report<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch<'_>) -> io::Result<bool> {
        self.is_cut = self.matches == self.limit || self.text.len() > MAX_OUTPUT_MIB << 20;
        if !self.is_cut {
            self.matches += 1;
            self.add_line(found.line_number(), ':', found.bytes());
            self.settle();
        }
        Ok(!self.is_cut && self.shown != Shown::Paths)
    }

    fn context(&mut self, _: &Searcher, context: &SinkContext<'_>) -> io::Result<bool> {
        self.add_line(context.line_number(), '-', context.bytes());
        if *context.kind() == SinkContextKind::After {
            self.settle();
        }
        Ok(true)
    }

    fn context_break(&mut self, _: &Searcher) -> io::Result<bool> {
        self.text.push_str("--\n");
        Ok(true)
    }

    fn binary_data(&mut self, _: &Searcher, _offset: u64) -> io::Result<bool> {
        self.skipped.add("binary", 1);
        Ok(false)
    }
}
