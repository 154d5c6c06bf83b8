//! Google and Google Scholar, through Serper. The host adds the key.

use harness_sdk::http::Request;
use harness_sdk::{Result, context};
use serde_json::{Value, json};
use url::Url;

use super::hits::{self, Hit, link, text};
use super::quota;
use super::service::Service;
use crate::sources::Cited;

pub const HOST: &str = "google.serper.dev";

const SERPER: Service = Service {
    name: "Serper",
    refusal: "refused the key. The user should check SERPER_API_KEY or SERPER_KEY.",
};

pub fn has_key() -> bool {
    context::granted().iter().any(|grant| grant == "secrets:serper")
}

/// `index` is "search" or "scholar".
pub fn search(index: &str, query: &str, monthly_quota: u64) -> Result<Cited> {
    let url = Url::parse(&format!("https://{HOST}/{index}"))?;
    let request = Request::post(url, json!({"q": query}).to_string());
    let reply = SERPER.reply(&request.header("content-type", "application/json").send()?)?;
    let warning = quota::count_search(monthly_quota);

    let answers: Vec<_> =
        [&reply["answerBox"], &reply["knowledgeGraph"]].into_iter().filter_map(answer).collect();
    let results = match SERPER.list(&reply["organic"]) {
        Err(_) if !answers.is_empty() => &[],
        results => results?,
    };
    let shown = hits::show(answers, results.iter().map(hit).collect());
    let text = [shown.text].into_iter().chain(warning).collect::<Vec<_>>().join("\n");
    Ok(Cited { text, ..shown })
}

fn answer(panel: &Value) -> Option<Cited> {
    let words = ["title", "type", "answer", "snippet", "description"].map(|key| text(&panel[key]));
    let attributes = panel["attributes"].as_object().into_iter().flatten();
    let attributes = attributes.map(|(name, value)| Some(format!("{name}: {}", text(value)?)));
    let links = ["link", "descriptionLink", "website"].map(|key| link(&panel[key]));
    let urls = links.iter().flatten().cloned().collect();
    let lines = words.into_iter().chain(attributes).chain(links).flatten();
    Some(Cited { text: lines.reduce(|all, line| format!("{all}\n{line}"))?, urls })
}

fn hit(result: &Value) -> Hit {
    let citations = text(&result["citedBy"]).map(|count| format!("cited by {count}"));
    let facts = ["date", "publicationInfo", "year"].map(|key| text(&result[key]));
    Hit {
        title: text(&result["title"]),
        url: link(&result["link"]),
        facts: facts.into_iter().chain([citations]).collect(),
        summary: text(&result["snippet"]),
        pdf_url: link(&result["pdfUrl"]),
    }
}
