//! Searches file after file, each as `read_file` shows it.

use std::io;

use grep_regex::RegexMatcher;
use grep_searcher::Searcher;
use grep_searcher::sinks::Bytes;
use harness_sdk::files::{Entry, Kind, Walk};

use super::decoding::{LazyDecoder, encoding_of};
use super::report::{Form, Report, Shown};
use crate::file::TextFile;
use crate::notebook::{self, Notebook, View};
use crate::skipped::Skipped;
use crate::text::{self, Encoding};

pub struct Search<'a> {
    pub matcher: &'a RegexMatcher,
    pub searcher: Searcher,
    pub report: Report<'a>,
    /// Whether a notebook is searched only as JSON.
    pub raw: bool,
}

impl Search<'_> {
    pub fn all(&mut self, mut walk: Walk) {
        while !self.report.is_cut
            && let Some(entry) = walk.next()
        {
            match entry.kind {
                Kind::File => {
                    if self.entry(entry).is_err() {
                        self.report.skipped.add("unreadable", 1);
                    }
                }
                Kind::Link => self.report.skipped.add("linked", 1),
                Kind::Folder | Kind::Other => self.report.skipped.add("special", 1),
            }
        }
        self.report.skipped.add_all(Skipped::by(&walk));
    }

    pub fn file(&mut self, path: String) -> io::Result<()> {
        self.entry(Entry {
            path,
            kind: Kind::File,
            content: Vec::new(),
            line_numbers: Vec::new(),
            complete: false,
        })
    }

    fn entry(&mut self, entry: Entry) -> io::Result<()> {
        let is_notebook = !self.raw && notebook::is_notebook(&entry.path);
        if is_notebook && self.cells(&entry.path)? {
            return Ok(());
        }
        let encoding = self.text(entry)?;
        let form = encoding.and_then(Encoding::legacy).map(|it| Form::Legacy(it.name()));
        self.report.end_file(form.or(is_notebook.then_some(Form::Json)));
        Ok(())
    }

    /// Searches a notebook's cells. Returns false if none matches, so that its JSON is searched instead.
    fn cells(&mut self, path: &str) -> io::Result<bool> {
        let Ok(file) = TextFile::load(path) else { return Ok(false) };
        let Ok(notebook) = Notebook::parse(file.document.text()) else { return Ok(false) };
        let view = View::new(&notebook).text;
        if !self.has_match(view.as_bytes())? {
            return Ok(false);
        }
        self.report.start_file(path, Vec::new());
        self.searcher.search_slice(self.matcher, view.as_bytes(), &mut self.report)?;
        self.report.end_file(Some(Form::Cells));
        Ok(true)
    }

    /// Searches a file's text. Returns its encoding, if that mattered.
    fn text(&mut self, entry: Entry) -> io::Result<Option<Encoding>> {
        let Entry { path, content, line_numbers, complete, .. } = entry;
        let is_filtered = !line_numbers.is_empty();
        self.report.start_file(&path, line_numbers);
        if !complete {
            return self.stream(&path, content);
        }
        let encoding = match text::is_plain_ascii(&content) {
            true => None,
            false => Some(encoding_of(&path, (!is_filtered).then_some(&content))?),
        };
        let decoded = encoding
            .and_then(Encoding::legacy)
            .map(|it| it.decode_without_bom_handling(&content).0);
        let lines = decoded.as_deref().map_or(content.as_slice(), str::as_bytes);
        if !is_filtered || self.report.shown != Shown::Context {
            self.searcher.search_slice(self.matcher, lines, &mut self.report)?;
        } else if self.has_match(lines)? {
            // The lines around a match are not among those that the host let through.
            self.report.start_file(&path, Vec::new());
            return self.stream(&path, Vec::new());
        }
        Ok(encoding)
    }

    fn stream(&mut self, path: &str, start: Vec<u8>) -> io::Result<Option<Encoding>> {
        let mut decoder = LazyDecoder::new(path, start);
        self.searcher.search_reader(self.matcher, &mut decoder, &mut self.report)?;
        Ok(decoder.encoding)
    }

    fn has_match(&mut self, lines: &[u8]) -> io::Result<bool> {
        let mut has_match = false;
        let stop_at_first = Bytes(|_, _| {
            has_match = true;
            Ok(false)
        });
        self.searcher.search_slice(self.matcher, lines, stop_at_first)?;
        Ok(has_match)
    }
}
