//! `Read`.

use harness_sdk::{Result, bail, tool};
use serde_json::json;

use crate::DEFAULT_MAX_CHARS;
use crate::call::{Target, tagged, target};
use crate::report::Report;
use crate::text::split_at_char;

pub const READ_FILE: Target = target("workspace", "read_file");

/// Read a text file, or a range of its lines.
#[tool(read_only)]
pub fn Read(
    path: String,
    /// Counted from 1.
    #[schemars(range(min = 1))]
    start_line: Option<usize>,
    /// Inclusive. By default the last line.
    #[schemars(range(min = 1))]
    end_line: Option<usize>,
    /// Default 16384.
    #[schemars(range(min = 1))]
    max_chars: Option<usize>,
) -> Result<String> {
    tagged("Read", || {
        if path.to_lowercase().ends_with(".pdf") {
            bail!("{path} is a PDF. Use ReadPDF.");
        }
        let first = start_line.unwrap_or(1);
        let max_chars = max_chars.unwrap_or(DEFAULT_MAX_CHARS);
        // Each line takes at least its line break, so no more than these can fit.
        let last =
            end_line.unwrap_or(usize::MAX).min(first.saturating_add(max_chars).saturating_add(1));
        let result =
            READ_FILE.text(json!({"path": path, "start_line": first, "end_line": last}))?;
        let Some(Excerpt { total_lines, text, notes, .. }) = Excerpt::parse(&result) else {
            return Ok(result);
        };
        let (content, rest) = split_at_char(&text, max_chars);
        let next = first + content.matches('\n').count() + usize::from(rest.starts_with('\n'));
        let advice = match next == first {
            true => format!("Line {first} is longer than max_chars. Raise that to read all of it."),
            false => format!("Cut at {max_chars} characters. Go on with start_line {next}."),
        };
        Ok(Report::default()
            .field("path", &path)
            .field("source_type", "text")
            .field("start_line", first)
            .field("end_line", end_line.unwrap_or(total_lines))
            .field("total_lines", total_lines)
            .field("truncated", !rest.is_empty() || notes.iter().any(|it| it.starts_with("[Cut")))
            .notes(notes)
            .notes((!rest.is_empty()).then_some(advice))
            .with_body("content", content))
    })
}

/// The result of `read_file`.
#[derive(Debug, PartialEq)]
pub struct Excerpt<'a> {
    pub hash: &'a str,
    total_lines: usize,
    /// The lines, without their numbers.
    text: String,
    notes: Vec<&'a str>,
}

impl<'a> Excerpt<'a> {
    pub fn parse(result: &'a str) -> Option<Self> {
        let mut lines = result.split_terminator('\n');
        let (range, hash) = lines.next()?.rsplit_once(", sha256 ")?;
        let total_lines = match range.rsplit(' ').next()? {
            "empty" => 0,
            count => count.parse().ok()?,
        };
        let (notes, numbered): (Vec<_>, Vec<_>) = lines.partition(|line| line.starts_with('['));
        let texts = numbered.iter().map(|line| Some(line.split_once('\t')?.1));
        Some(Self { hash, total_lines, text: texts.collect::<Option<Vec<_>>>()?.join("\n"), notes })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_dropped_and_notes_set_apart() {
        let result = "a b: lines 2-4 of 9, sha256 ff\n2\t[x]\n3\t\n4\t\ty\n[A note.]\n";
        let text = "[x]\n\n\ty".to_owned();
        let expected = Excerpt { hash: "ff", total_lines: 9, text, notes: vec!["[A note.]"] };
        assert_eq!(Excerpt::parse(result), Some(expected));
        assert_eq!(Excerpt::parse("a: empty, sha256 ff\n").unwrap().total_lines, 0);
        assert_eq!(Excerpt::parse("Another tool's wording"), None);
    }
}
