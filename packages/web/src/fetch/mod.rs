//! `web_fetch`.

mod cache;
mod direct;
mod jina;
mod media;
mod paging;

use cache::Slot;
use harness_sdk::{Output, Result, bail, context, tool, untrusted};
use paging::Excerpt;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::settings::Settings;
use crate::sources::Cited;

const MAX_TITLE_CHARS: usize = 300;

/// What a URL holds, as text.
#[derive(Serialize, Deserialize)]
struct Document {
    /// After redirects.
    url: String,
    title: Option<String>,
    text: String,
    /// Our own words on what is missing.
    warning: Option<String>,
}

enum Fetched {
    Text(Document),
    /// What to tell the model of a file that was saved.
    Saved(String),
}

/// Read a web page as Markdown. A PDF or image is saved, and its path given.
#[tool(read_only)]
pub fn web_fetch(
    url: String,
    #[schemars(range(min = 1))] start_line: Option<usize>,
    #[schemars(range(min = 1))] end_line: Option<usize>,
    #[schemars(range(min = 1))] max_chars: Option<usize>,
) -> Result<Output> {
    let settings: Settings = context::settings()?;
    let (first, last) = (start_line.unwrap_or(1), end_line.unwrap_or(usize::MAX));
    if last < first {
        bail!("The range ends at line {last}, before its start at line {first}.");
    }
    let url = parse(&url)?;
    let by_jina = settings.jina_reader && jina::may_learn_of(&url);
    let slot = Slot::of(&url, by_jina);
    let document = match slot.read() {
        Some(document) => document,
        None => match if by_jina { jina::fetch(&url) } else { direct::fetch(&url) }? {
            Fetched::Saved(message) => {
                return Ok(Cited { text: message, urls: vec![url.into()] }.into());
            }
            Fetched::Text(document) => {
                // A page with an obstacle was not read with success, and may be next time.
                if document.warning.is_none() {
                    slot.write(&document);
                }
                document
            }
        },
    };
    let max_chars = max_chars.unwrap_or(settings.fetch_max_chars);
    let text = document.show(&url, &Excerpt::take(&document.text, first, last, max_chars)?);
    Ok(Cited { text, urls: vec![url.into(), document.url] }.into())
}

fn parse(text: &str) -> Result<Url> {
    let mut url = Url::parse(text.trim()).map_err(|error| {
        format!("{text:?} is not a URL: {error}. Give a whole one, such as https://example.com/a.")
    })?;
    url.set_fragment(None);
    Ok(url)
}

impl Document {
    fn show(&self, asked: &Url, excerpt: &Excerpt) -> String {
        let opening = || excerpt.text.lines().take(5);
        let is_repeated = |title| opening().any(|line| line.strip_prefix("# ") == Some(title));
        let title = self.title.as_deref().filter(|&title| !is_repeated(title)).map(|title| {
            let shown: String = title.chars().take(MAX_TITLE_CHARS).collect();
            format!("# {shown}{}\n\n", if shown.len() < title.len() { "…" } else { "" })
        });
        // A redirect's target is the site's own text, so it is inside the frame too.
        let target =
            (self.url != asked.as_str()).then(|| format!("[Redirected to]({})\n\n", self.url));
        let frame = untrusted(&format!(
            "{}{}{}",
            target.unwrap_or_default(),
            title.unwrap_or_default(),
            excerpt.text
        ));
        let parts = [self.warning.as_deref(), Some(&frame), excerpt.note.as_deref()];
        parts.into_iter().flatten().collect::<Vec<_>>().join("\n")
    }
}
