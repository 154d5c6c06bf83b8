//! `WebSearch`, `ScholarSearch` and `WebFetch`. The host learns their sources from the calls that
//! they make.

use harness_sdk::{Result, tool, untrusted};
use serde_json::json;

use crate::DEFAULT_MAX_CHARS;
use crate::call::{Target, reworded, tagged, target};
use crate::report::Report;
use crate::text::Framed;

const WEB_SEARCH: Target = target("web", "web_search");
const SCHOLAR_SEARCH: Target = target("web", "scholar_search");
const WEB_FETCH: Target = target("web", "web_fetch");

/// Search the web, with one query.
#[tool(read_only)]
pub fn WebSearch(query: String) -> Result<String> {
    tagged("WebSearch", || WEB_SEARCH.text(json!({"query": query})))
}

/// Search for scholarly papers, with one query.
#[tool(read_only)]
pub fn ScholarSearch(query: String) -> Result<String> {
    tagged("ScholarSearch", || SCHOLAR_SEARCH.text(json!({"query": query})))
}

/// Read a web page as Markdown, or a range of its lines. A PDF or image is saved, and its path given.
#[tool(read_only)]
pub fn WebFetch(
    url: String,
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
    let max_chars = max_chars.unwrap_or(DEFAULT_MAX_CHARS);
    let arguments =
        json!({"url": url, "start_line": start_line, "end_line": end_line, "max_chars": max_chars});
    let result = tagged("WebFetch", || WEB_FETCH.text(arguments))?;
    let Some(Framed { before, inside: text, after }) = Framed::parse(&result) else {
        return Ok(format!("[WebFetch] {}", reworded(&result)));
    };
    let range = shown_range(after);
    let lines = text.lines().count();
    let Shown { first, last_whole, total } =
        range.unwrap_or(Shown { first: 1, last_whole: lines, total: lines });
    let last = end_line.unwrap_or(total);
    let chars = text.chars().count();
    Ok(Report::default()
        .field("url", &url)
        .field("source_type", "web")
        .field("start_line", first)
        .field("end_line", last)
        .field("total_lines", total)
        .optional("total_chars", range.is_none().then_some(chars))
        .field("max_chars", max_chars)
        .field("returned_chars", chars)
        .field("truncated", last_whole < last.min(total))
        .notes(before.lines().chain(after.lines()))
        .with_body("content", &untrusted(text)))
}

/// The lines of a page that a result has.
#[derive(Debug, Clone, Copy, PartialEq)]
struct Shown {
    first: usize,
    /// The last line that is shown whole.
    last_whole: usize,
    total: usize,
}

/// Returns `None` unless `note` says that the result is only a part of the page.
fn shown_range(note: &str) -> Option<Shown> {
    let (shown, rest) = note.split_once(" of ")?;
    let total = rest.split_once('.')?.0.parse().ok()?;
    if let Some(line) = shown.strip_prefix("[Cut inside line ") {
        let first: usize = line.parse().ok()?;
        return Some(Shown { first, last_whole: first.saturating_sub(1), total });
    }
    let (first, last) = shown.strip_prefix("[Lines ")?.split_once('-')?;
    Some(Shown { first: first.parse().ok()?, last_whole: last.parse().ok()?, total })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_range_comes_from_the_note() {
        let shown = |first, last_whole| Some(Shown { first, last_whole, total: 20 });
        assert_eq!(shown_range("[Lines 3-7 of 20. Go on with start_line 8.]"), shown(3, 7));
        assert_eq!(shown_range("[Cut inside line 3 of 20. Go on.]"), shown(3, 2));
        assert_eq!(shown_range("[The page has no text.]"), None);
    }
}
