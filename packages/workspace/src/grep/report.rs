//! Searches file after file, and writes down what is found.

use std::fmt::Write;
use std::io::{self, Read};

use grep_matcher::Matcher;
use grep_regex::RegexMatcher;
use grep_searcher::sinks::Bytes;
use grep_searcher::{Searcher, Sink, SinkContext, SinkContextKind, SinkMatch};
use harness_sdk::Output;
use harness_sdk::files::{Entry, Kind, Reader, Walk};

use crate::brief::with_brief;
use crate::skipped::Skipped;
use crate::text;

/// Of a longer line, only this much around the match is shown.
const LINE_BYTES: usize = 500;
const MAX_OUTPUT_MIB: usize = 32;

/// What a report has of each file that matches.
#[derive(Clone, Copy, PartialEq)]
pub enum Shown {
    Paths,
    Matches,
    /// The matches and the lines around them.
    Context,
}

pub struct Report<'a> {
    matcher: &'a RegexMatcher,
    limit: usize,
    shown: Shown,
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
    is_cut: bool,
    skipped: Skipped,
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
            is_cut: false,
            skipped: Skipped::default(),
        }
    }

    pub fn search_all(&mut self, searcher: &mut Searcher, mut walk: Walk) {
        while !self.is_cut
            && let Some(entry) = walk.next()
        {
            if self.search(searcher, entry).is_err() {
                self.skipped.add("unreadable", 1);
            }
        }
        self.skipped.add_all(Skipped::by(&walk));
    }

    pub fn search_file(&mut self, searcher: &mut Searcher, path: String) -> io::Result<()> {
        self.search(
            searcher,
            Entry {
                path,
                kind: Kind::File,
                content: Vec::new(),
                line_numbers: Vec::new(),
                complete: false,
            },
        )
    }

    fn search(&mut self, searcher: &mut Searcher, entry: Entry) -> io::Result<()> {
        let Entry { path, kind, content, line_numbers, complete } = entry;
        (self.path, self.line_numbers, self.file_is_shown) = (path, line_numbers, false);
        match kind {
            // The lines around a match are not among those that the host let through.
            Kind::File if self.shown == Shown::Context && !self.line_numbers.is_empty() => {
                let mut has_match = false;
                let stop_at_first = Bytes(|_, _| {
                    has_match = true;
                    Ok(false)
                });
                searcher.search_slice(self.matcher, &content, stop_at_first)?;
                if has_match {
                    self.search_file(searcher, self.path.clone())?;
                }
            }
            Kind::File if complete => searcher.search_slice(self.matcher, &content, self)?,
            Kind::File => {
                let rest = Reader::new(&self.path, content.len() as u64);
                searcher.search_reader(self.matcher, content.as_slice().chain(rest), self)?;
            }
            Kind::Link => self.skipped.add("linked", 1),
            Kind::Folder | Kind::Other => self.skipped.add("special", 1),
        }
        Ok(())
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
