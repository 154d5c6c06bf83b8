//! Results as the model reads them, whichever service found them.

use harness_sdk::untrusted;
use serde_json::Value;

use crate::sources::Cited;

pub const MAX_HITS: usize = 10;
const MAX_FIELD_CHARS: usize = 500;

/// Any part may be missing, as services leave out what they do not know.
pub struct Hit {
    pub title: Option<String>,
    pub url: Option<String>,
    /// Such as the authors and the date.
    pub facts: Vec<Option<String>>,
    pub summary: Option<String>,
    pub pdf_url: Option<String>,
}

/// A string or a number, on one line.
pub fn text(value: &Value) -> Option<String> {
    let text = match value {
        Value::String(text) => shorten(text),
        Value::Number(number) => number.to_string(),
        _ => return None,
    };
    (!text.is_empty()).then_some(text)
}

/// A URL, which is of no use cut.
pub fn link(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned).filter(|url| !url.is_empty())
}

pub fn shorten(text: &str) -> String {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(MAX_FIELD_CHARS) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line,
    }
}

/// `answers` are what the service says itself, ahead of the results.
pub fn show(answers: Vec<Cited>, hits: Vec<Hit>) -> Cited {
    let of_hits = hits.iter().take(MAX_HITS).flat_map(|hit| hit.url.iter().chain(&hit.pdf_url));
    let urls = answers.iter().flat_map(|answer| &answer.urls).chain(of_hits).cloned().collect();
    Cited { text: as_text(answers.into_iter().map(|answer| answer.text).collect(), hits), urls }
}

fn as_text(answers: Vec<String>, hits: Vec<Hit>) -> String {
    let found = hits.len();
    let numbered = hits.into_iter().zip(1..=MAX_HITS).map(|(hit, number)| {
        let title = format!("{number}. {}", hit.title.as_deref().unwrap_or("(no title)"));
        let facts = hit.facts.into_iter().flatten().reduce(|all, fact| format!("{all}; {fact}"));
        let pdf = hit.pdf_url.map(|url| format!("PDF: {url}"));
        let lines = [Some(title), hit.url, pdf, facts, hit.summary];
        lines.into_iter().flatten().collect::<Vec<_>>().join("\n")
    });
    let entries: Vec<_> = answers.into_iter().chain(numbered).collect();
    if entries.is_empty() {
        return "No results. Try fewer or other words.".to_owned();
    }
    let frame = untrusted(&entries.join("\n\n"));
    if found > MAX_HITS { format!("{frame}\n[The first {MAX_HITS} of {found}.]") } else { frame }
}
