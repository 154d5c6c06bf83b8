//! Matches a hunk against a file's lines, and turns it into splices.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::anchors;
use super::parse::{Hunk, Line, Role};
use crate::text::Splice;
use crate::text::loose::{self, LooseMatch};

/// A line as it would stand in a document's text.
pub fn content(line: &Line) -> &str {
    line.text.strip_suffix('\r').unwrap_or(&line.text).trim_start_matches('\u{FEFF}')
}

/// Returns a hunk's old text or its new one.
pub fn text_without(hunk: &Hunk, role: Role) -> String {
    let lines = hunk.lines.iter().filter(|line| line.role != role);
    lines.flat_map(|line| [content(line), "\n"]).collect()
}

/// The lines of the file that is patched.
pub struct Lines<'a> {
    text: &'a str,
    /// The text, with a line break at its end.
    terminated: Cow<'a, str>,
    /// Each with its offset, and without its ending.
    lines: Vec<(usize, &'a str)>,
}

impl<'a> Lines<'a> {
    pub fn new(text: &'a str) -> Self {
        let with_offset = |offset: &mut usize, line: &'a str| {
            Some((std::mem::replace(offset, *offset + line.len() + 1), line))
        };
        let lines = text.split_terminator('\n').scan(0, with_offset).collect();
        let terminated =
            if text.ends_with('\n') { text.into() } else { format!("{text}\n").into() };
        Self { text, terminated, lines }
    }

    pub fn count(&self) -> usize {
        self.lines.len()
    }

    fn offset(&self, index: usize) -> usize {
        self.lines.get(index).map_or(self.text.len(), |(offset, _)| *offset)
    }

    /// Where `old` stands exactly. If nowhere, or if that fits the stated line or the hunk has an
    /// anchor, where it stands but for white space at the ends of lines.
    pub fn matches(&self, old: &[&str], stated: Option<usize>, has_anchor: bool) -> Vec<usize> {
        let find = |is_same: fn(&str, &str) -> bool| -> Vec<usize> {
            let starts = 0..(self.lines.len() + 1).saturating_sub(old.len());
            starts
                .filter(|&start| {
                    old.iter().zip(&self.lines[start..]).all(|(old, (_, line))| is_same(old, line))
                })
                .collect()
        };
        let (exact, loose) = (find(|a, b| a == b), find(|a, b| a.trim_end() == b.trim_end()));
        if exact.is_empty() || has_anchor || stated.is_some_and(|stated| loose.contains(&stated)) {
            loose
        } else {
            exact
        }
    }

    /// Returns the places where whole lines differ from `old` only in quotes and tabs, by their first line.
    pub fn loose_matches<'old>(&'old self, old: &'old str) -> BTreeMap<usize, LooseMatch<'old>> {
        let with_line = |found: LooseMatch<'old>| {
            let line = self.lines.binary_search_by_key(&found.range.start, |(offset, _)| *offset);
            Some((line.ok()?, found))
        };
        match old {
            "" => BTreeMap::new(),
            _ => loose::find(&self.terminated, old).filter_map(with_line).collect(),
        }
    }

    /// Takes back the line break that was added to the file's last line for a loose match.
    pub fn without_added_ending(&self, mut splice: Splice) -> Splice {
        if splice.range.end > self.text.len() {
            splice.range.end = self.text.len();
            splice.new.pop();
        }
        splice
    }

    /// Keeps the places that fit what a `*** Begin Patch` hunk says about its own.
    pub fn narrowed(
        &self,
        starts: Vec<usize>,
        hunk: &Hunk,
        length: usize,
        stated: Option<usize>,
    ) -> Vec<usize> {
        let at_end = self.lines.len() - length;
        if hunk.is_at_end && starts.contains(&at_end) {
            return vec![at_end];
        }
        let lines = self.lines.iter().map(|(_, line)| *line);
        let ends = anchors::last_lines(&hunk.anchors, lines);
        // An anchor may be one of the hunk's own lines, but a hunk with none goes below it.
        let is_after = |start: usize, end: usize| start + length > end;
        let is_meant = |(at, start): &(usize, usize)| {
            let is_first = |end| at.checked_sub(1).is_none_or(|it| !is_after(starts[it], end));
            ends.is_empty()
                || ends
                    .iter()
                    .any(|&end| is_after(*start, end) && (is_first(end) || stated == Some(*start)))
        };
        starts.iter().copied().enumerate().filter(is_meant).map(|(_, start)| start).collect()
    }

    /// One for each run of changed lines, so that the context keeps its own bytes.
    pub fn splices(&self, hunk: &Hunk, mut index: usize) -> Vec<Splice> {
        let mut splices = Vec::new();
        for run in
            hunk.lines.chunk_by(|a, b| (a.role == Role::Context) == (b.role == Role::Context))
        {
            let start = index;
            index += run.iter().filter(|line| line.role != Role::Added).count();
            if run[0].role != Role::Context {
                let added = run.iter().filter(|line| line.role == Role::Added);
                let new = added.flat_map(|line| [content(line), "\n"]).collect();
                let splice = Splice { range: self.offset(start)..self.offset(index), new };
                splices.push(if index == self.lines.len() {
                    self.at_the_end(splice, hunk)
                } else {
                    splice
                });
            }
        }
        splices
    }

    /// The file ends with a newline as before, unless the hunk says otherwise.
    fn at_the_end(&self, mut splice: Splice, hunk: &Hunk) -> Splice {
        let is_marked =
            |role| hunk.lines.iter().any(|line| line.role == role && line.is_unterminated);
        let was_unterminated = !self.text.is_empty() && !self.text.ends_with('\n');
        if is_marked(Role::Added) || (was_unterminated && !is_marked(Role::Removed)) {
            splice.new.pop();
        }
        if was_unterminated && splice.range.is_empty() {
            splice.new.insert(0, '\n');
        }
        splice
    }
}
