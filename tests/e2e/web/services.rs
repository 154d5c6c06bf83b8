//! The services with a fixed host, Serper, Jina and Crossref, behind a stand-in on loopback.

use harness_test_support::{Outcome, Request, Response, TlsProxy};
use serde_json::{Value, json};

use super::{Site, assert_lacks, content, framed, html, redirect};
use crate::fixtures::assert_has;

const HOSTS: [&str; 4] = ["google.serper.dev", "r.jina.ai", "api.crossref.org", "wiki.example"];
const KEYS: [(&str, &str); 2] = [("SERPER_KEY", "serper-key-123"), ("JINA_KEY", "jina-key-456")];

struct Services {
    site: Site,
    proxy: TlsProxy,
}

impl Services {
    fn new(settings: &str, script: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        let site = Site::new(script);
        site.scratch.configure(&format!("[packages.web]\n{settings}"));
        // Without "*", any other name is refused before it is looked up.
        let mut narrow = site.scratch.command(&["grants", "narrow", "web", "hosts=127.0.0.1"]);
        Outcome::of(narrow.args(HOSTS.map(|host| format!("hosts={host}")))).ok();
        Self { proxy: TlsProxy::to(&site.server, &HOSTS), site }
    }

    fn call(&self, tool: &str, arguments: Value, keys: &[(&str, &str)]) -> Outcome {
        let mut command = self.site.scratch.command(&["call", tool, &arguments.to_string()]);
        command.args(["--allow-host", self.site.server.address()]);
        command.args(["--allow-host", "wiki.example:443"]).envs(keys.iter().copied());
        Outcome::of(self.proxy.apply(&mut command))
    }

    fn search(&self, tool: &str) -> Outcome {
        self.call(tool, json!({"query": "tides"}), &KEYS)
    }

    fn fetch(&self, url: &str) -> Outcome {
        self.call("web_fetch", json!({"url": url}), &KEYS)
    }
}

fn reply(body: Value) -> Response {
    Response::raw(200, body.to_string())
}

#[test]
fn serper_gives_its_answer_and_its_results() {
    let services = Services::new("", |_| {
        reply(json!({
            "answerBox": {"answer": "Twice a day"},
            "knowledgeGraph": {"title": "Tide", "attributes": {"Cause": "The moon"}},
            "organic": [{"title": "Tides", "link": "https://a.test/", "snippet": "Up", "date": "May 1"}],
        }))
    });
    assert_eq!(
        framed(&services.search("web_search").ok()),
        "Twice a day\n\nTide\nCause: The moon\n\n1. Tides\nhttps://a.test/\nMay 1\nUp"
    );
    let request = services.site.server.last_request();
    assert_eq!((request.path.as_str(), request.body()), ("/search", json!({"q": "tides"})));
    assert_eq!(request.headers["x-api-key"], KEYS[0].1);
}

#[test]
fn papers_come_from_serper_with_a_key_and_from_crossref_without() {
    let services = Services::new("", |request| match request.path.as_str() {
        "/scholar" => reply(json!({"organic": [{
            "title": "On tides", "link": "https://a.test/", "pdfUrl": "https://a.test/1.pdf",
            "publicationInfo": "A Lee", "year": 2021, "citedBy": 7,
        }]})),
        _ => reply(json!({"message": {"items": [{"DOI": "10.5555/1"}]}})),
    });
    let papers = services.search("scholar_search").ok();
    assert_has(papers, "PDF: https://a.test/1.pdf\nA Lee; 2021; cited by 7");
    let papers = services.call("scholar_search", json!({"query": "tides"}), &[]).ok();
    assert_has(papers, "https://doi.org/10.5555/1");
    assert_eq!(services.proxy.tunnels(), ["google.serper.dev:443", "api.crossref.org:443"]);
}

#[test]
fn searches_are_counted_but_failures_are_not_and_both_hear_of_the_quota() {
    let services = Services::new("monthly_searches = 2", |request| match request.number {
        0 => Response::raw(403, r#"{"message": "Unauthorized."}"#),
        1 => Response::raw(429, ""),
        _ => reply(json!({"organic": []})),
    });
    services.search("web_search").fails("Serper refused the key");
    services.search("web_search").fails("too many requests");
    assert_lacks(&services.search("web_search").ok(), "this month's");
    let warning = "2 of this month's 2 Serper searches are used.";
    assert_has(services.search("scholar_search").says(warning).ok(), warning);

    services.site.scratch.harness(&["grants", "revoke", "web", "data"]).ok();
    assert_has(services.search("web_search").ok(), "No results.");
}

#[test]
fn a_fetch_cannot_spend_a_key() {
    let services = Services::new("", |_| redirect(302, "https://r.jina.ai/https://a.test/"));
    for url in ["https://google.serper.dev/?q=a", "https://R.Jina.AI./a", &services.site.url("/")] {
        services.fetch(url).fails("could spend the user's key");
    }
    assert_eq!(services.proxy.tunnels(), [""; 0]);
}

#[test]
fn a_key_alone_sends_no_url_to_jina() {
    let services = Services::new("", |_| html("Direct"));
    services.fetch("https://a.example/").fails("not among the hosts");
    assert_eq!(services.proxy.tunnels(), [""; 0]);
}

#[test]
fn jina_reads_public_pages_once_chosen() {
    let services = Services::new("jina_reader = true", |request| match request.number {
        0 => Response::raw(402, ""),
        1 => Response::raw(200, ""),
        _ => reply(
            json!({"data": {"title": "Tides", "url": "https://a.example/b", "content": "Up"}}),
        ),
    });
    let fetch = || services.fetch("https://a.example/?n=1");
    fetch().fails("its credit is spent");
    fetch().fails("no page in it");
    assert_eq!(framed(&fetch().ok()), "[Redirected to](https://a.example/b)\n\n# Tides\n\nUp");
    let request = services.site.server.last_request();
    assert_eq!(request.path, "/https://a.example/?n=1");
    assert_eq!(request.headers["authorization"], format!("Bearer {}", KEYS[1].1));
}

#[test]
fn jina_never_learns_of_a_private_or_opened_place() {
    let services = Services::new("jina_reader = true", |_| html("Direct"));
    for opened in ["https://wiki.example/", &services.site.url("/")] {
        assert_eq!(content(&services.fetch(opened).ok()), "Direct");
    }
    for private in ["https://wiki/", "https://wiki.internal/"] {
        services.fetch(private).fails("Refused");
    }
    assert_eq!(services.proxy.tunnels(), ["wiki.example:443"]);
}
