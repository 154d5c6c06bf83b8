//! The `web` package's tools, against servers on loopback.

mod cache;
mod code;
mod failures;
mod files;
mod forums;
mod fragments;
mod main_content;
mod manuals;
mod markdown;
mod pages;
mod paging;
mod search;
mod services;
mod stories;
mod threads;

use std::path::PathBuf;
use std::sync::LazyLock;

use harness_test_support::{ModelServer, Outcome, Request, Response, Scratch};
use serde_json::{Value, json};

use crate::fixtures::{bare_home, build, install};

static WEB: LazyLock<PathBuf> = LazyLock::new(|| build("packages/web"));

pub fn and_web(scratch: Scratch) -> Scratch {
    install(&scratch, WEB.to_str().unwrap()).ok();
    scratch
}

/// A server, and a home with the package in it.
struct Site {
    scratch: Scratch,
    server: ModelServer,
}

impl Site {
    fn new(script: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        Self { scratch: and_web(bare_home()), server: ModelServer::reacting(script) }
    }

    /// Answers `/0` with the first response, `/1` with the second, and so on.
    fn numbered(responses: impl IntoIterator<Item = Response>) -> Self {
        let responses: Vec<_> = responses.into_iter().collect();
        Self::new(move |request| responses[request.path[1..].parse::<usize>().unwrap()].clone())
    }

    fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.server.address())
    }

    fn fetch(&self, path: &str) -> Outcome {
        self.fetch_with(path, json!({}))
    }

    fn fetch_with(&self, path: &str, mut arguments: Value) -> Outcome {
        arguments["url"] = self.url(path).into();
        let (arguments, place) = (arguments.to_string(), self.server.address());
        self.scratch.harness(&["call", "web_fetch", &arguments, "--allow-host", place])
    }
}

fn typed(content_type: &str, body: impl Into<Vec<u8>>) -> Response {
    Response::raw(200, body).header("content-type", content_type)
}

fn html(body: impl Into<Vec<u8>>) -> Response {
    typed("text/html", body)
}

fn redirect(status: u16, location: &str) -> Response {
    Response::raw(status, "").header("location", location)
}

/// What stands in a result's one frame.
#[track_caller]
fn framed(result: &str) -> &str {
    let (_, opened) = result.split_once("<untrusted_").unwrap();
    let (mark, _) = opened.split_once('>').unwrap();
    let (_, inside) = opened.split_once('\n').unwrap();
    let (inside, after) = inside.split_once(&format!("\n</untrusted_{mark}>")).unwrap();
    assert!(!after.contains("untrusted_"), "a second frame in:\n{result}");
    inside
}

/// A fetched page's text, without its title and URL.
#[track_caller]
fn content(result: &str) -> &str {
    let mut text = framed(result);
    for head in ["[Redirected to](", "# "] {
        text = text.split_once("\n\n").filter(|_| text.starts_with(head)).map_or(text, |it| it.1);
    }
    text
}

#[track_caller]
fn assert_lacks(text: &str, words: &str) {
    assert!(!text.contains(words), "did not expect {words:?} in:\n{text}");
}
