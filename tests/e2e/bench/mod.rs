//! `harness bench`. The model is a script, so no figure here is any model's.

mod graders;
mod harbor;
mod mini_swe;
mod runners;
mod runs;
mod under_harbor;
mod under_pier;

use harness_test_support::{ModelServer, Outcome, Response, Scratch};
use serde_json::Value;

use crate::conversations::against;

fn bench(scratch: &Scratch, server: &ModelServer, arguments: &[&str]) -> Outcome {
    Outcome::of(&mut against(scratch, server, &[&["bench"], arguments].concat()))
}

/// In every trial it runs this command, then answers.
fn running(script: impl Into<String>) -> ModelServer {
    let script = script.into();
    ModelServer::reacting(move |request| match request.results().is_empty() {
        true => Response::call("run_command", serde_json::json!({"command": script})),
        false => Response::answer("Done."),
    })
}

fn trials(report: &Value) -> Vec<&Value> {
    report["tasks"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|it| it["trials"].as_array().unwrap())
        .collect()
}

/// Checks each trial's verdict, and shows the report if one differs.
#[track_caller]
fn assert_verdicts(report: &Value, expected: &[&str]) {
    let verdicts: Vec<_> =
        trials(report).iter().map(|it| it["verdict"].as_str().unwrap()).collect();
    assert_eq!(verdicts, expected, "{:#}", report["tasks"]);
}

fn reason(report: &Value, task: &str) -> String {
    let trial = trials(report).into_iter().find(|it| it["task"] == task).unwrap();
    trial["reason"].as_str().unwrap_or_default().to_owned()
}
