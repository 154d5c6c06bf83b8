//! Fetches a URL from its own server, and reads it here.

use harness_sdk::http::{Request, Response};
use harness_sdk::{Error, Result, bail, untrusted};
use page::{Obstacle, Page};
use url::Url;

use super::media::{self, Media};
use super::{Document, Fetched, Source, jina};
use crate::search;

/// The egress guard removes a list that is longer than this, or that has an unusual type.
const ACCEPT_MARKDOWN: &str =
    "text/markdown, text/html;q=0.9, application/xhtml+xml;q=0.9, */*;q=0.8";
const ACCEPT_HTML: &str = "text/html, application/xhtml+xml, */*;q=0.8";
const TRY_BROWSER: &str = "Try browser_fetch, which the user gets with `harness install browser`.";
const MAX_ERROR_CHARS: usize = 500;

pub fn fetch(url: &Url, source: Source) -> Result<Fetched> {
    let accept = if source == Source::Html { ACCEPT_HTML } else { ACCEPT_MARKDOWN };
    let request = Request::get(url.clone()).header("accept", accept);
    let response = request.follow_checking(refuse_keyed_host)?;
    if !response.is_success() {
        return Err(failure(&response));
    }
    let (page, is_markdown_version) = match Media::of(&response) {
        Media::File(format) => return media::save(&response, format).map(Fetched::Saved),
        Media::Binary => bail!(
            "This is a binary file of {} bytes. web_fetch reads only pages, text, PDFs and PNG, \
             JPEG, GIF or WebP images.\n{}",
            response.body.len(),
            untrusted(response.header("content-type").unwrap_or("It has no media type."))
        ),
        Media::Html => {
            let page = page::extract(&decode(&response), &response.url);
            let wants_markdown = source == Source::MarkdownOrHtml;
            match wants_markdown.then(|| linked_markdown(&page, &response.url)).flatten() {
                Some(markdown) => (markdown, true),
                None => (page, false),
            }
        }
        Media::Markdown => {
            (Page::of_markdown(decode(&response)), !media::is_markdown_file(&response.url))
        }
        Media::Text => (Page::plain(decode(&response)), false),
    };
    let warning = page.obstacle.map(advice);
    let document = Document { url: response.url.into(), page, is_markdown_version, warning };
    Ok(Fetched::Text(Box::new(document)))
}

/// The Markdown that a page links to as another form of itself, if that is sound. The link stood in
/// a fetched page, so the egress guard lets it pass.
fn linked_markdown(page: &Page, url: &Url) -> Option<Page> {
    let link = page.markdown_url.as_ref().filter(|link| link.origin() == url.origin())?;
    let response = Request::get(link.clone()).header("accept", ACCEPT_MARKDOWN).send().ok()?;
    if !response.is_success() || !matches!(Media::of(&response), Media::Markdown | Media::Text) {
        return None;
    }
    let mut markdown = Page::of_markdown(decode(&response));
    markdown.title.clone_from(&page.title);
    // Some sites link every page to one index, or to a summary.
    markdown.covers(page).then_some(markdown)
}

/// The host adds the user's key to any request for these, whoever chose the URL.
pub fn refuse_keyed_host(url: &Url) -> Result<()> {
    let host = url.host_str().unwrap_or_default().trim_end_matches('.');
    if [search::SERPER_HOST, jina::HOST].contains(&host) {
        bail!(
            "web_fetch does not fetch {host}, as that could spend the user's key. Give the page's \
             own URL, or use web_search."
        );
    }
    Ok(())
}

fn decode(response: &Response) -> String {
    page::decode(&response.body, response.header("content-type"), &response.url)
}

fn advice(obstacle: Obstacle) -> String {
    match obstacle {
        Obstacle::Paywall => format!("{obstacle} Look for another source."),
        Obstacle::Blocked | Obstacle::NeedsScript => format!("{obstacle} {TRY_BROWSER}"),
    }
}

fn failure(response: &Response) -> Error {
    let (said, obstacle) = match Media::of(response) {
        Media::Html => {
            let page = page::extract(&decode(response), &response.url);
            (page.main_content().to_owned(), page.obstacle)
        }
        Media::Markdown | Media::Text => (decode(response), None),
        Media::File(_) | Media::Binary => (String::new(), None),
    };
    let meaning = match (response.status, obstacle) {
        (402, _) | (401 | 403, Some(Obstacle::Paywall)) => {
            "The page is behind a paywall. Look for another source.".to_owned()
        }
        (429, _) => {
            let seconds = response.header("retry-after").and_then(|wait| wait.parse::<u32>().ok());
            let wait = seconds.map_or("later".to_owned(), |seconds| format!("in {seconds} s"));
            format!("The site blocked the request as one too many. Try again {wait}.")
        }
        (_, Some(Obstacle::Blocked)) => advice(Obstacle::Blocked),
        (403, _) => format!("The site blocked the request. {TRY_BROWSER}"),
        (401, _) => "The page needs a login.".to_owned(),
        (404 | 410, _) => "There is no such page.".to_owned(),
        (500.., _) => "The server failed. Try again later.".to_owned(),
        _ => "The server did not give the page.".to_owned(),
    };
    let start: String = said.chars().take(MAX_ERROR_CHARS).collect();
    let cut = if start.len() < said.len() { "…" } else { "" };
    let quoted = untrusted(format!("{}\n{start}{cut}", response.url).trim_end());
    format!("HTTP {}. {meaning}\n{quoted}", response.status).into()
}
