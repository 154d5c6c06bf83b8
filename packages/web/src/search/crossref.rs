//! Crossref's index of published works, which needs no key.

use harness_sdk::Result;
use harness_sdk::http::Request;
use serde_json::Value;

use super::hits::{self, Hit, MAX_HITS, link, text};
use super::service::{self, Service};
use crate::sources::Cited;

pub const PUBLIC_INSTANCE: &str = "https://api.crossref.org";

const CROSSREF: Service =
    Service { name: "Crossref", refusal: "refused the request. Try again later." };
const FIELDS: &str = "DOI,title,author,issued,container-title,is-referenced-by-count,abstract,link";
const MAX_AUTHORS: usize = 3;

pub fn search(instance: &str, query: &str) -> Result<Cited> {
    let rows = MAX_HITS.to_string();
    let parameters = [("query", query), ("rows", &rows), ("select", FIELDS)];
    let request = Request::get(service::endpoint(instance, "/works", &parameters)?);
    let reply = CROSSREF.reply(&request.header("accept", "application/json").follow()?)?;
    let works = CROSSREF.list(&reply["message"]["items"])?;
    Ok(hits::show(Vec::new(), works.iter().map(hit).collect()))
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
