//! docs/tutorial.md, followed word for word. A server of the test's own stands in for the API, and the
//! model is scripted.

use std::fs;
use std::process::Command;

use harness_test_support::{ModelServer, Outcome, Response, Scratch, Terminal, TlsProxy};
use serde_json::json;

use super::python::python_home;
use crate::chat::READY;
use crate::conversations::{against, said};
use crate::fixtures::{assert_has, checkout};

const TOKEN: &str = "dummy-token-4e1d";

/// Runs each command of a block, whose output must have the lines below it.
fn run_commands(scratch: &Scratch, proxy: &TlsProxy, block: &str) {
    for step in format!("\n{block}").split("\n$ ").skip(1) {
        let mut lines = step.lines();
        let words = shlex::split(lines.next().unwrap()).unwrap();
        let mut command =
            if words[0] == "harness" { scratch.command(&[]) } else { Command::new(&words[0]) };
        let outcome =
            Outcome::of(proxy.apply(command.args(&words[1..]).current_dir(&scratch.project)));
        lines.for_each(|line| assert_has(outcome.stderr.clone() + &outcome.stdout, line));
    }
}

#[test]
fn its_commands_work_and_the_tool_answers_in_a_chat() {
    let scratch = python_home();
    let issues = json!([{"number": 7, "title": "The cart's total is wrong"}]);
    let api = ModelServer::reacting(move |_| Response::raw(200, issues.to_string()));
    let proxy = TlsProxy::to(&api, &["api.github.com"]);
    let page = fs::read_to_string(checkout().join("docs/tutorial.md")).unwrap();
    let pieces: Vec<_> = page.split("```").collect();
    let mut question = "";
    for [prose, block] in pieces.as_chunks().0 {
        let file =
            prose.trim_end().strip_suffix("`:").and_then(|it| it.rsplit_once("\n`")).map(|it| it.1);
        match (block.split_once('\n').unwrap(), file) {
            ((_, text), Some(file)) => _ = scratch.write(file, text),
            (("python", lines), _) => {
                super::replace_in(&scratch, "issues.py", "script\n", &format!("script\n{lines}"))
            }
            (("console", block), _) => run_commands(&scratch, &proxy, block),
            (("text", text), _) => question = text.trim(),
            (other, _) => panic!("nothing follows {other:?}"),
        }
    }

    let call = json!({"name": "open_issues", "arguments": {"label": "bug"}});
    let model = ModelServer::scripted([
        Response::call("call_tool", call),
        Response::answer("One bug is open."),
    ]);
    let mut chat = against(&scratch, &model, &[]);
    let chat = Terminal::start(proxy.apply(&mut chat).env("GITHUB_TOKEN", TOKEN), (100, 40));
    chat.shows(READY).send(question).shows("open_issues").shows("One bug is open.");
    assert!(model.requests()[0].offered_tools().iter().any(|it| it == "open_issues"));
    assert_eq!(model.last_request().results(), ["#7 The cart's total is wrong"]);
    let request = api.last_request();
    assert_eq!(request.path, "/repos/acme/shop/issues?labels=bug");
    assert_eq!(request.headers["authorization"], format!("Bearer {TOKEN}"));
    assert!(!said(&model.last_request()).contains(TOKEN));
}
