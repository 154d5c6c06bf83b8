//! `web_fetch`.

mod cache;
mod direct;
mod jina;
mod media;
mod paging;

use cache::Slot;
use harness_sdk::{Output, Result, bail, context, tool, untrusted};
use page::{Page, View};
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
    page: Page,
    /// Whether this is the site's own Markdown, for which it may also have HTML.
    is_markdown_version: bool,
    /// Our own words on what is missing.
    warning: Option<String>,
}

/// Who is asked for a URL, and for what.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Source {
    Jina,
    MarkdownOrHtml,
    Html,
}

enum Fetched {
    Text(Box<Document>),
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
    full_page: Option<bool>,
) -> Result<Output> {
    let settings: Settings = context::settings()?;
    if let Some((first, last)) = start_line.zip(end_line).filter(|(first, last)| last < first) {
        bail!("The range ends at line {last}, before its start at line {first}.");
    }
    let (url, fragment) = parse(&url)?;
    let full_page = full_page == Some(true);
    let by_jina = settings.jina_reader && jina::may_learn_of(&url);
    let mut document =
        match load(&url, if by_jina { Source::Jina } else { Source::MarkdownOrHtml })? {
            Fetched::Text(document) => document,
            Fetched::Saved(text) => return Ok(Cited { text, urls: vec![url.into()] }.into()),
        };
    // A site's Markdown is only the main content, and lacks most ids.
    let lacks_fragment = |it: &Document| it.view(false, fragment.as_deref()).is_fragment_missing;
    if document.is_markdown_version
        && (full_page || lacks_fragment(&document))
        && let Fetched::Text(html) = load(&url, Source::Html)?
        && (full_page || !lacks_fragment(&html))
    {
        document = html;
    }

    let view = document.view(full_page, fragment.as_deref());
    // Lines are always counted from the top of the page, and a fragment only gives their defaults.
    let section = view.section.as_ref().map(|section| paging::lines_of(view.text, section));
    let (first, last) = match (start_line, section) {
        (None, Some((first, last))) if end_line.is_none_or(|end| first <= end) => (first, last),
        _ => (start_line.unwrap_or(1), usize::MAX),
    };
    let max_chars = max_chars.unwrap_or(settings.fetch_max_chars);
    let excerpt = Excerpt::take(view.text, first, end_line.unwrap_or(last), max_chars)?;
    let text = document.show(&url, excerpt, view.remarks());
    Ok(Cited { text, urls: vec![url.into(), document.url] }.into())
}

/// The URL to ask for, and its fragment.
fn parse(text: &str) -> Result<(Url, Option<String>)> {
    let mut url = Url::parse(text.trim()).map_err(|error| {
        format!("{text:?} is not a URL: {error}. Give a whole one, such as https://example.com/a.")
    })?;
    let fragment = url.fragment().map(str::to_owned);
    url.set_fragment(None);
    Ok((url, fragment))
}

fn load(url: &Url, source: Source) -> Result<Fetched> {
    let slot = Slot::of(url, source);
    if let Some(document) = slot.read() {
        return Ok(Fetched::Text(Box::new(document)));
    }
    let fetched =
        if source == Source::Jina { jina::fetch(url) } else { direct::fetch(url, source) }?;
    // A page with an obstacle was not read with success, and may be next time.
    if let Fetched::Text(document) = &fetched
        && document.warning.is_none()
    {
        slot.write(document);
    }
    Ok(fetched)
}

impl Document {
    /// As in a browser, a redirect's own fragment comes first.
    fn view(&self, full_page: bool, fragment: Option<&str>) -> View<'_> {
        let redirected = self.url.split_once('#').map(|(_, fragment)| fragment);
        self.page.view(full_page, redirected.or(fragment))
    }

    fn show(&self, asked: &Url, excerpt: Excerpt, remarks: Vec<String>) -> String {
        let opening = || excerpt.text.lines().take(5);
        let is_repeated = |title| opening().any(|line| line.strip_prefix("# ") == Some(title));
        let title = self.page.title.as_deref().filter(|&title| !is_repeated(title)).map(|title| {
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
        let parts = [self.warning.clone(), Some(frame), excerpt.note];
        parts.into_iter().flatten().chain(remarks).collect::<Vec<_>>().join("\n")
    }
}
