//! Crossref's index of published works, which needs no key.

use std::thread::sleep;
use std::time::Duration;

use harness_sdk::Result;
use harness_sdk::http::{Request, Response};
use serde_json::Value;
use url::Url;

use super::hits::{self, Hit, MAX_HITS, link, text};
use super::pace::RequestSlot;
use super::service::{self, Service};
use crate::sources::Cited;

pub const PUBLIC_INSTANCE: &str = "https://api.crossref.org";

const CROSSREF: Service =
    Service { name: "Crossref", refusal: "refused the request. Try again later." };
const FIELDS: &str = "DOI,title,author,issued,container-title,is-referenced-by-count,abstract,link";
const MAX_AUTHORS: usize = 3;
/// The public pool takes one list query a second, and the polite pool three.
const PUBLIC_PAUSE: Duration = Duration::from_secs(1);
const POLITE_PAUSE: Duration = Duration::from_millis(340);
const MAX_RETRIES: u32 = 2;
const MAX_RETRY_WAIT: Duration = Duration::from_secs(5);

/// With `mailto`, the query goes to the polite pool.
pub fn search(instance: &str, query: &str, mailto: Option<&str>) -> Result<Cited> {
    let rows = MAX_HITS.to_string();
    let mut parameters = vec![("query", query), ("rows", &rows), ("select", FIELDS)];
    parameters.extend(mailto.map(|address| ("mailto", address)));
    let url = service::endpoint(instance, "/works", &parameters)?;
    let pause = if mailto.is_some() { POLITE_PAUSE } else { PUBLIC_PAUSE };
    let reply = CROSSREF.reply(&get_paced(&url, pause)?)?;
    let works = CROSSREF.list(&reply["message"]["items"])?;
    Ok(hits::show(Vec::new(), works.iter().map(hit).collect()))
}

/// Sends one query at a time. If Crossref still finds them too many, as it may when others share
/// this network address, tries again after the wait that it asks for.
fn get_paced(url: &Url, pause: Duration) -> Result<Response> {
    let get = || {
        let _slot = RequestSlot::wait("crossref", pause);
        Request::get(url.clone()).header("accept", "application/json").follow()
    };
    for attempt in 1..=MAX_RETRIES {
        let response = get()?;
        let asked = response.header("retry-after").and_then(|it| it.trim().parse().ok());
        let wait = asked.map_or(pause * attempt, Duration::from_secs);
        if response.status != 429 || wait > MAX_RETRY_WAIT {
            return Ok(response);
        }
        sleep(wait);
    }
    get()
}

fn hit(work: &Value) -> Hit {
    let mut files = work["link"].as_array().into_iter().flatten();
    let pdf = files.find(|file| file["content-type"] == "application/pdf");
    Hit {
        title: without_tags(&work["title"][0]),
        url: link(&work["DOI"]).map(|doi| format!("https://doi.org/{doi}")),
        facts: vec![
            authors(&work["author"]),
            text(&work["container-title"][0]),
            text(&work["issued"]["date-parts"][0][0]),
            text(&work["is-referenced-by-count"]).map(|count| format!("cited by {count}")),
        ],
        summary: without_tags(&work["abstract"]),
        pdf_url: pdf.and_then(|file| link(&file["URL"])),
    }
}

fn authors(list: &Value) -> Option<String> {
    let list = list.as_array().filter(|list| !list.is_empty())?;
    let name = |author: &Value| {
        let parts = ["given", "family", "name"].into_iter().filter_map(|key| text(&author[key]));
        parts.collect::<Vec<_>>().join(" ")
    };
    let names: Vec<_> = list.iter().take(MAX_AUTHORS).map(name).collect();
    Some(names.join(", ") + if list.len() > MAX_AUTHORS { " et al." } else { "" })
}

/// Titles and abstracts come as JATS, a kind of XML.
fn without_tags(value: &Value) -> Option<String> {
    let markup = value.as_str()?.replace("<jats:p", " <jats:p");
    Some(hits::shorten(&page::bare_text(&markup))).filter(|text| !text.is_empty())
}
