//! Jina's reader, which fetches a page on its own servers and gives Markdown.

use harness_sdk::http::Request;
use harness_sdk::{Result, bail, context};
use page::Page;
use serde::Deserialize;
use url::{Host, Url};

use super::{Document, Fetched, direct};

pub const HOST: &str = "r.jina.ai";

/// The last labels of names that mean nothing outside one network.
const PRIVATE_DOMAINS: [&str; 9] =
    ["localhost", "local", "localdomain", "internal", "intranet", "lan", "home", "corp", "arpa"];
/// Only a direct fetch can save these.
const FILE_ENDINGS: [&str; 6] = [".pdf", ".png", ".jpg", ".jpeg", ".gif", ".webp"];

#[derive(Deserialize)]
struct Reply {
    data: Content,
}

#[derive(Deserialize)]
struct Content {
    title: Option<String>,
    url: Option<String>,
    content: String,
    warning: Option<String>,
}

/// Whether the URL is a public page's. A package cannot resolve names, so it goes by their form.
pub fn may_learn_of(url: &Url) -> bool {
    let Some(Host::Domain(name)) = url.host() else { return false };
    let name = name.trim_end_matches('.');
    let is_opened = |grant: &String| {
        let place = grant.strip_prefix("opened:").and_then(|place| place.rsplit_once(':'));
        place.is_some_and(|(host, _port)| host.trim_end_matches('.').eq_ignore_ascii_case(name))
    };
    let path = url.path().to_ascii_lowercase();
    matches!(url.scheme(), "http" | "https")
        && url.username().is_empty()
        && url.password().is_none()
        && name.rsplit_once('.').is_some_and(|(_, last)| !PRIVATE_DOMAINS.contains(&last))
        && !context::granted().iter().any(is_opened)
        && !FILE_ENDINGS.iter().any(|ending| path.ends_with(ending))
}

pub fn fetch(url: &Url) -> Result<Fetched> {
    direct::refuse_keyed_host(url)?;
    let request = Request::get(Url::parse(&format!("https://{HOST}/{url}"))?);
    let response = request.header("accept", "application/json").send()?;
    let problem = match (response.status, serde_json::from_slice(&response.body)) {
        (200, Ok(Reply { data })) => {
            // Its warning, such as of the site's status, may quote the site.
            let warning = data.warning.as_ref().map(|_| {
                "Jina's reader warns that this may not be the page; see the first line.".to_owned()
            });
            let text = data.warning.into_iter().chain([data.content]).collect::<Vec<_>>();
            let mut page = Page::of_markdown(text.join("\n\n"));
            page.title = data.title.filter(|title| !title.is_empty());
            let url = data.url.unwrap_or_else(|| url.to_string());
            let document = Document { url, page, is_markdown_version: false, warning };
            return Ok(Fetched::Text(Box::new(document)));
        }
        (200, Err(_)) => "sent a reply with no page in it",
        (401 | 402, _) => "refused the key in JINA_API_KEY, or its credit is spent",
        (429, _) => "has had too many requests",
        _ => "could not read the page",
    };
    bail!(
        "Jina's reader {problem} (HTTP {}). The user can turn `jina_reader` off to fetch directly.",
        response.status
    )
}
