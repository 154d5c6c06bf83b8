//! The user's SearXNG instance.

use harness_sdk::http::Request;
use harness_sdk::{Result, bail, untrusted};
use serde_json::Value;

use super::hits::{self, Hit, link, text};
use super::service::{self, Service};
use crate::sources::Cited;

const SEARXNG: Service = Service {
    name: "SearXNG",
    refusal: "refused the request. The instance needs `json` in `search.formats` of its settings.yml.",
};

pub fn search(instance: &str, query: &str) -> Result<Cited> {
    let url = service::endpoint(instance, "/search", &[("q", query), ("format", "json")])?;
    let reply = SEARXNG.reply(&Request::get(url).header("accept", "application/json").follow()?)?;
    let results = SEARXNG.list(&reply["results"])?;
    // An answer is a string in older versions, and an object in newer ones.
    let answers = reply["answers"].as_array().into_iter().flatten();
    let answer = |answer: &Value| {
        let text = text(answer).or_else(|| text(&answer["answer"]))?;
        Some(Cited { text, urls: link(&answer["url"]).into_iter().collect() })
    };
    let answers: Vec<_> = answers.filter_map(answer).collect();
    let failures = &reply["unresponsive_engines"];
    if results.is_empty() && answers.is_empty() && !failures[0].is_null() {
        let failures = untrusted(&hits::shorten(&failures.to_string()));
        bail!(
            "SearXNG found nothing, and these of its engines failed. Try again later.\n{failures}"
        );
    }
    Ok(hits::show(answers, results.iter().map(hit).collect()))
}

fn hit(result: &Value) -> Hit {
    Hit {
        title: text(&result["title"]),
        url: link(&result["url"]),
        facts: vec![text(&result["publishedDate"])],
        summary: text(&result["content"]),
        pdf_url: link(&result["pdf_url"]),
    }
}
