//! The `researchharness` package, and the host's support for wrappers. These tests use the embedded
//! archives, so they build no component.

mod documents;
mod for_run;
mod results;
mod wrappers;

use harness_test_support::{ModelServer, Response, Scratch};
use serde_json::Value;

use crate::fixtures::empty_home;

type Call = (&'static str, Value);

pub fn with_researchharness() -> Scratch {
    let scratch = empty_home();
    scratch.harness(&["install", "researchharness", "--offline"]).ok();
    scratch
}

/// A model that makes one of these calls in each step.
fn calling(calls: impl IntoIterator<Item = Call>) -> ModelServer {
    let steps = calls.into_iter().map(|(tool, arguments)| Response::call(tool, arguments));
    ModelServer::scripted(steps.chain([Response::answer("Done.")]))
}

/// Runs a turn in which the model is offered only the tools that it calls. Returns their results.
#[track_caller]
fn results<const N: usize>(scratch: &Scratch, calls: [Call; N], flags: &[&str]) -> [String; N] {
    let tools = calls.iter().map(|(tool, _)| *tool).collect::<Vec<_>>().join(",");
    let model = calling(calls);
    scratch.run(&model, &[&["--tools", &tools], flags].concat()).ok();
    model.last_request().results().try_into().unwrap()
}

/// A site whose search finds `/found`, and whose every page has three lines and a link.
fn site_for(scratch: &Scratch) -> ModelServer {
    let site = ModelServer::reacting(|request| {
        let root = format!("http://{}", request.headers["host"]);
        let hit = serde_json::json!({"title": "Found", "url": format!("{root}/found")});
        match request.path.contains("q=") {
            true => Response::raw(200, serde_json::json!({"results": [hit]}).to_string()),
            false => Response::raw(200, format!("one\ntwo\n{root}/linked\n")),
        }
    });
    scratch.configure(&format!("[packages.web]\nsearxng_url = 'http://{}'", site.address()));
    site
}
