//! Fetches a URL from its own server, and reads it here.

use harness_sdk::http::{Request, Response};
use harness_sdk::{Error, Result, bail, untrusted};
use page::Obstacle;
use url::Url;

use super::media::{self, Media};
use super::{Document, Fetched, jina};
use crate::search;

const ACCEPT: &str = "text/html, application/xhtml+xml, */*;q=0.8";
const TRY_BROWSER: &str = "Try browser_fetch, which the user gets with `harness install browser`.";
const MAX_ERROR_CHARS: usize = 500;

pub fn fetch(url: &Url) -> Result<Fetched> {
    let request = Request::get(url.clone()).header("accept", ACCEPT);
    let response = request.follow_checking(refuse_keyed_host)?;
    if !response.is_success() {
        return Err(failure(&response));
    }
    let document = match Media::of(&response) {
        Media::File(format) => return media::save(&response, format).map(Fetched::Saved),
        Media::Binary => bail!(
            "This is a binary file of {} bytes. web_fetch reads only pages, text, PDFs and PNG, \
             JPEG, GIF or WebP images.\n{}",
            response.body.len(),
            untrusted(response.header("content-type").unwrap_or("It has no media type."))
        ),
        Media::Html => {
            let page = page::extract(&decode(&response), &response.url);
            let warning = page.obstacle.map(advice);
            Document { url: response.url.into(), title: page.title, text: page.markdown, warning }
        }
        Media::Text => Document {
            text: decode(&response),
            url: response.url.into(),
            title: None,
            warning: None,
        },
    };
    Ok(Fetched::Text(document))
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
            (page.markdown, page.obstacle)
        }
        Media::Text => (decode(response), None),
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
