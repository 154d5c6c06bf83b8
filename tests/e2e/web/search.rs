//! The searches that need no key: SearXNG and Crossref.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use harness_test_support::{ModelServer, Outcome, Response};
use serde_json::{Value, json};

use super::{Site, assert_lacks, framed};
use crate::fixtures::assert_has;
use crate::protocols::Editor;

/// A stand-in that `setting` names, which gives these responses in order.
fn instance(setting: &str, responses: Vec<Response>) -> Site {
    let site = Site::new(move |request| responses[request.number].clone());
    site.scratch.configure(&format!("[packages.web]\n{setting} = '{}'", site.url("/mine/")));
    site
}

fn reply(body: Value) -> Response {
    Response::raw(200, body.to_string())
}

fn search(site: &Site, tool: &str) -> Outcome {
    site.scratch.call(tool, json!({"query": "tides & moon"}))
}

#[test]
fn web_search_is_offered_only_with_a_service() {
    let site = instance("searxng_url", Vec::new());
    let offered = || {
        let model = ModelServer::scripted([Response::answer("Done.")]);
        site.scratch.run(&model, &[]).ok();
        model.last_request().offered_tools().join(" ")
    };
    assert_has(offered(), "web_search");
    site.scratch.configure("");
    let tools = offered();
    assert_lacks(&tools, "web_search");
    assert_has(tools, "scholar_search");
}

#[test]
fn searxng_gives_its_answers_and_its_first_results() {
    let result = |n| json!({"title": format!("Tide {n}"), "url": format!("https://a.test/{n}"), "content": "High\n water", "publishedDate": null});
    let results: Vec<_> = (1..=12).map(result).collect();
    let body = json!({"results": results, "answers": [{"answer": "Twice a day"}]});
    let site = instance("searxng_url", vec![reply(body)]);
    let found = search(&site, "web_search").ok();
    assert_has(framed(&found), "Twice a day\n\n1. Tide 1\nhttps://a.test/1\nHigh water\n\n2. ");
    assert_has(&found, "[The first 10 of 12.]");
    assert_eq!(site.server.last_request().path, "/mine/search?q=tides+%26+moon&format=json");
}

#[test]
fn crossref_gives_papers() {
    let work = json!({
        "DOI": "10.5555/1", "title": ["On <i>tides</i>"], "container-title": ["Sea Letters"],
        "author": [{"given": "Ada", "family": "Lee"}, {"name": "The Tide Group"}],
        "issued": {"date-parts": [[2021, 3]]}, "is-referenced-by-count": 7,
        "abstract": "<jats:title>Aim</jats:title><jats:p>Sea &amp; moon.</jats:p>",
        "link": [{"URL": "https://a.test/1.pdf", "content-type": "application/pdf"}],
    });
    let bare = json!({"DOI": "10.5555/2", "issued": {"date-parts": [[null]]}});
    let site = instance("crossref_url", vec![reply(json!({"message": {"items": [work, bare]}}))]);
    assert_eq!(
        framed(&search(&site, "scholar_search").ok()),
        "1. On tides\nhttps://doi.org/10.5555/1\nPDF: https://a.test/1.pdf\n\
         Ada Lee, The Tide Group; Sea Letters; 2021; cited by 7\nAim Sea & moon.\n\n\
         2. (no title)\nhttps://doi.org/10.5555/2"
    );
    assert_has(site.server.last_request().path, "/mine/works?query=tides+%26+moon&rows=10");
}

#[test]
fn each_bad_reply_has_its_own_message_and_is_not_retried() {
    let cases = [
        (Response::raw(429, ""), "too many requests"),
        (Response::raw(403, "Forbidden"), "`json` in `search.formats`"),
        (Response::raw(502, ""), "HTTP 502: SearXNG failed"),
        (Response::raw(200, " "), "an empty reply"),
        (Response::raw(200, "<html>"), "not a JSON object"),
        (reply(json!({})), "no list of results"),
        (
            reply(json!({"results": [], "unresponsive_engines": [["a", "timeout"]]})),
            "engines failed",
        ),
    ];
    let site = instance("searxng_url", cases.iter().map(|(reply, _)| reply.clone()).collect());
    for (_, words) in &cases {
        search(&site, "web_search").fails(words);
    }
    site.scratch.call("web_search", json!({"query": " "})).fails("The query is empty");
    assert_eq!(site.server.requests().len(), cases.len());
}

#[test]
fn no_results_is_an_answer() {
    let site = instance("crossref_url", vec![reply(json!({"message": {"items": []}}))]);
    assert_has(search(&site, "scholar_search").ok(), "No results.");
}

#[test]
fn a_repeated_search_is_answered_from_the_cache_until_the_turn_ends() {
    let found = |title| reply(json!({"results": [{"title": title, "url": "https://a.test/"}]}));
    let responses = vec![Response::raw(502, ""), found("First"), found("Other"), found("Later")];
    let site = instance("searxng_url", responses);
    let search = |query| ("web_search", json!({"query": query}));
    let steps = [
        Response::calls([search("tides")]),
        Response::calls([search("tides"), search("tides")]),
        Response::calls([
            ("call_tool", json!({"name": "web_search", "query": "tides"})),
            search("moon"),
        ]),
        Response::answer("Done."),
        Response::calls([search("tides")]),
        Response::answer("Done."),
    ];
    let mut editor = Editor::with_model(&site.scratch, ModelServer::scripted(steps));
    editor.say("The first turn.", "reject_once");
    editor.say("The second turn.", "reject_once");
    let results = editor.model.last_request().results();
    let expected = ["HTTP 502", "First", "First", "First", "Other", "Later"];
    assert_eq!((results.len(), site.server.requests().len()), (expected.len(), 4));
    results.iter().zip(expected).for_each(|(result, words)| assert_has(result, words));
}

#[test]
fn crossref_gets_one_query_at_a_time_and_a_refused_one_again() {
    let is_busy = AtomicBool::new(false);
    let site = Site::new(move |request| {
        if is_busy.swap(true, Ordering::SeqCst) {
            return Response::raw(500, "two at once");
        }
        std::thread::sleep(Duration::from_millis(200));
        is_busy.store(false, Ordering::SeqCst);
        match request.number {
            1 => Response::raw(429, "").header("retry-after", "0"),
            _ => reply(json!({"message": {"items": []}})),
        }
    });
    let settings = format!("crossref_url = '{}'\ncrossref_mailto = 'me@example.com'", site.url(""));
    site.scratch.configure(&format!("[packages.web]\n{settings}"));
    let searches = ["a", "b", "c"].map(|query| ("scholar_search", json!({"query": query})));
    let model = ModelServer::scripted([Response::calls(searches), Response::answer("Done.")]);
    site.scratch.run(&model, &[]).ok();
    model.last_request().results().iter().for_each(|result| assert_has(result, "No results."));
    assert_eq!(site.server.requests().len(), 4);
    assert_has(site.server.last_request().path, "&mailto=me%40example.com");
}

#[test]
fn crossref_is_not_asked_again_and_again() {
    let refusal = |seconds| Response::raw(429, "").header("retry-after", seconds);
    let site = instance("crossref_url", ["0", "0", "0", "3600"].map(refusal).into());
    for requests in [3, 4] {
        search(&site, "scholar_search").fails("too many requests");
        assert_eq!(site.server.requests().len(), requests);
    }
}
