//! `grep`, on ripgrep's matcher and searcher. The host walks and reads ahead meanwhile.

use std::fmt::Write;
use std::io::{self, Read};

use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{
    BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkContextKind, SinkMatch,
};
use harness_sdk::files::{self, Entry, Kind, Reader, Walk, WalkOptions};
use harness_sdk::{Result, tool};

use crate::skipped::Skipped;
use crate::{file, text};

const DEFAULT_RESULTS: usize = 200;
/// Of a longer line, only this much around the match is shown.
const LINE_BYTES: usize = 500;
const MAX_OUTPUT_MIB: usize = 32;
/// The longest line that can be searched.
const MAX_LINE_MIB: usize = 256;

/// Search the text of files with a regular expression, skipping what .gitignore covers. Gives
/// path:line:text.
#[tool(read_only)]
pub fn grep(
    pattern: String,
    /// The file or folder to search; by default the project.
    path: Option<String>,
    /// Only files like this, such as `*.{c,h}`.
    glob: Option<String>,
    ignore_case: Option<bool>,
    /// Lines to show around each match.
    context: Option<u16>,
    #[schemars(range(min = 1))] max_results: Option<usize>,
) -> Result<String> {
    let (path, globs) = match (file::given(path), file::given(glob)) {
        (path, Some(glob)) => {
            let (folder, glob) = crate::glob::locate(path, &glob);
            (folder, vec![glob])
        }
        (path, None) => (path.unwrap_or_else(|| ".".to_owned()), Vec::new()),
    };
    let target = files::stat(&path)?;
    // Started first, so that it runs while the pattern compiles.
    let options = WalkOptions { contents: true, globs, ..WalkOptions::default() };
    let walk = (target.kind == Kind::Folder).then(|| Walk::start(&path, &options)).transpose()?;

    let matcher = matcher(&pattern, ignore_case.unwrap_or(false))?;
    let context = usize::from(context.unwrap_or(0));
    let mut searcher = SearcherBuilder::new()
        .binary_detection(BinaryDetection::quit(0))
        .before_context(context)
        .after_context(context)
        .heap_limit(Some(MAX_LINE_MIB << 20))
        .build();
    let mut report = Report::new(&matcher, max_results.unwrap_or(DEFAULT_RESULTS), context > 0);
    match walk {
        Some(mut walk) => {
            while let Some(entry) = walk.next().filter(|_| !report.is_cut) {
                if report.search(&mut searcher, entry).is_err() {
                    report.skipped.add("unreadable", 1);
                }
            }
            report.skipped.add_all(Skipped::by(&walk));
        }
        None => report.search(
            &mut searcher,
            Entry { path: target.path, kind: Kind::File, content: Vec::new(), complete: false },
        )?,
    }
    Ok(report.finish())
}

fn matcher(pattern: &str, ignore_case: bool) -> Result<RegexMatcher> {
    let mut builder = RegexMatcherBuilder::new();
    // In this order, so that `$` matches before a CRLF while lines still end at LF.
    builder.multi_line(true).crlf(true).line_terminator(Some(b'\n')).case_insensitive(ignore_case);
    builder.build(pattern).map_err(|error| {
        format!("The pattern is not valid: {error}\nIt matches within one line. Put a backslash before any of ()[]{{}}.*+?|^$ that you mean as text.").into()
    })
}

struct Report<'a> {
    matcher: &'a RegexMatcher,
    limit: usize,
    separates_groups: bool,
    /// The file at hand, and whether it has had a line shown.
    path: String,
    file_is_shown: bool,
    text: String,
    /// The length of `text` without the lines that lead up to the next match.
    settled: usize,
    matches: usize,
    long_lines: usize,
    is_cut: bool,
    skipped: Skipped,
}

impl<'a> Report<'a> {
    fn new(matcher: &'a RegexMatcher, limit: usize, separates_groups: bool) -> Self {
        Self {
            matcher,
            limit,
            separates_groups,
            path: String::new(),
            file_is_shown: false,
            text: String::new(),
            settled: 0,
            matches: 0,
            long_lines: 0,
            is_cut: false,
            skipped: Skipped::default(),
        }
    }

    fn search(
        &mut self,
        searcher: &mut Searcher,
        Entry { path, kind, content, complete }: Entry,
    ) -> io::Result<()> {
        (self.path, self.file_is_shown) = (path, false);
        match kind {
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
        if !std::mem::replace(&mut self.file_is_shown, true)
            && self.separates_groups
            && !self.text.is_empty()
        {
            self.text.push_str("--\n");
        }
        let line = text::without_ending(line);
        let (before, piece, after) =
            if line.len() > LINE_BYTES { self.piece_of(line) } else { ("", line, "") };
        let (number, piece) = (number.unwrap_or(0), text::decode_bytes(piece));
        let _ = writeln!(
            self.text,
            "{}{separator}{number}{separator}{before}{piece}{after}",
            self.path
        );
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

    fn finish(mut self) -> String {
        self.text.truncate(self.settled);
        if self.matches == 0 {
            self.text.push_str("No matches.\n");
        }
        if self.is_cut {
            let advice = if self.matches == self.limit { ", or raise max_results" } else { "" };
            let _ = writeln!(
                self.text,
                "[Stopped at {} matches; there are more. Narrow the search{advice}.]",
                self.matches
            );
        }
        if self.long_lines > 0 {
            let _ = writeln!(
                self.text,
                "[{} cut to {LINE_BYTES} bytes, at each ….]",
                text::count(self.long_lines, "long line")
            );
        }
        self.text + &self.skipped.note()
    }
}

impl Sink for Report<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch<'_>) -> io::Result<bool> {
        self.is_cut = self.matches == self.limit || self.text.len() > MAX_OUTPUT_MIB << 20;
        if !self.is_cut {
            self.matches += 1;
            self.add_line(found.line_number(), ':', found.bytes());
            self.settled = self.text.len();
        }
        Ok(!self.is_cut)
    }

    fn context(&mut self, _: &Searcher, context: &SinkContext<'_>) -> io::Result<bool> {
        self.add_line(context.line_number(), '-', context.bytes());
        if *context.kind() == SinkContextKind::After {
            self.settled = self.text.len();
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
