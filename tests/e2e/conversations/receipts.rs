//! The receipt in `turn_result`.

use harness_test_support::{ModelServer, Response, Scratch, eventually};
use serde_json::{Value, json};

use super::{is_sub_agents, read, shell, with_tools, write};
use crate::fixtures::assert_has;

fn receipt_of<'a>(
    scratch: &Scratch,
    calls: impl IntoIterator<Item = (&'a str, Value)>,
    flags: &[&str],
) -> Value {
    let server =
        ModelServer::scripted([Response::calls(calls), Response::answer("All tests pass.")]);
    scratch.run(&server, &[flags, &["--json"]].concat()).turn_result()["receipt"].take()
}

#[test]
fn it_has_the_files_the_last_command_and_what_changed_after_that() {
    let scratch = with_tools();
    scratch.write(".gitignore", "*.log\nnode_modules/\n");
    scratch.write("old", "");
    let script = "rm old; mkdir node_modules; touch node_modules/x a.log; exit 3";
    let expected = json!({
        "files": [
            {"path": "early", "change": "added"},
            {"path": "late", "change": "added"},
            {"path": "old", "change": "removed"},
            {"path": "a.log", "change": "added", "ignored": true},
        ],
        "file_count": 4,
        "last_command": {"process": "p2", "command": script, "state": "exited", "exit_code": 3},
        "changed_after_command": ["late"],
    });
    let calls = [shell("true"), write("early", ""), shell(script), write("late", "")];
    assert_eq!(receipt_of(&scratch, calls, &[]), expected);

    assert_eq!(
        receipt_of(&scratch, [read("late"), shell("touch t"), shell("rm t")], &[]),
        Value::Null
    );
    assert_eq!(receipt_of(&scratch, [write("b", "")], &[])["last_command"], Value::Null);
    let many = receipt_of(&scratch, [shell("seq 150 | xargs touch")], &[]);
    assert_eq!((many["files"].as_array().unwrap().len(), &many["file_count"]), (100, &json!(150)));
}

#[test]
fn a_check_a_timeout_and_a_background_command_count_as_they_ended() {
    let scratch = with_tools();
    let last = |calls: Vec<(&str, Value)>, flags: &[&str]| {
        let mut run = receipt_of(&scratch, calls, flags)["last_command"].take();
        [run["command"].take(), run["state"].take(), run["exit_code"].take()]
    };
    let checked = last(vec![shell("touch a; false")], &["--until", "test -e a"]);
    assert_eq!(checked, [json!("test -e a"), json!("exited"), json!(0)]);

    let slow = ("run_command", json!({"command": "touch b; sleep 600", "timeout_seconds": 1}));
    assert_eq!(last(vec![slow], &[])[1..], [json!("timeout"), Value::Null]);

    let start = ("start_process", json!({"command": "read line; exit 4"}));
    assert_eq!(last(vec![write("c", ""), start.clone()], &[])[1], "running");
    let finish = ("write_input", json!({"id": "p1", "input": "\n", "wait_ms": 60_000}));
    assert_eq!(last(vec![write("d", ""), start, finish], &[])[1..], [json!("exited"), json!(4)]);
}

#[test]
fn a_change_while_a_sub_agents_command_runs_counts_as_after_it() {
    let scratch = with_tools();
    let project = scratch.project.clone();
    let server = ModelServer::reacting(move |request| {
        let wait = "touch started; until [ -e late ]; do sleep 0.05; done";
        match (is_sub_agents(request), request.results().len()) {
            (true, 0) => Response::calls([shell(wait)]),
            (false, 0) => Response::call("spawn_agent", json!({"task": "Test", "wait": false})),
            (false, 1) => {
                eventually(|| project.join("started").exists().then_some(()), String::new);
                Response::calls([write("late", "")])
            }
            _ => Response::answer("Done."),
        }
    });
    let receipt = scratch.run(&server, &["--json"]).turn_result()["receipt"].take();
    assert_eq!(receipt["last_command"]["exit_code"], 0);
    assert_has(receipt["changed_after_command"].to_string(), "late");
}

#[test]
fn a_person_reads_it_on_stderr_whatever_the_model_claims() {
    let calls = Response::calls([shell("touch a; false"), write("b", "")]);
    let server = ModelServer::scripted([calls, Response::answer("All tests pass.")]);
    let outcome = with_tools()
        .run(&server, &[])
        .says("✗ Last command, exit status 1: touch a; false\n! Changed after it: b\n");
    assert_eq!(outcome.ok(), "All tests pass.\n");
}
