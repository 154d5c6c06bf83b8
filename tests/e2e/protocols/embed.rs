//! `harness embed`, on the wire. The tests of the Python library cover what it can do.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use harness_test_support::Outcome;
use serde_json::{Value, json};

use crate::fixtures::{assert_has, spawn, with_workspace};

#[test]
fn a_wrong_request_gets_an_error_and_the_agent_goes_on() {
    let scratch = with_workspace();
    let mut child = spawn(scratch.command(&["embed"]).stdin(Stdio::piped()).stdout(Stdio::piped()));
    let mut input = child.stdin.take().unwrap();
    let lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let mut messages = lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    let version = env!("CARGO_PKG_VERSION");
    assert_eq!(messages.next().unwrap()["params"], json!({"protocol": 1, "version": version}));
    let mut ask = |method: &str, params: Value| {
        writeln!(
            input,
            "{}",
            json!({"jsonrpc": "2.0", "id": 7, "method": method, "params": params})
        )
        .unwrap();
        messages.find(|message| message["id"] == 7).unwrap()
    };

    assert_eq!(ask("run", json!({"task": "Hi"}))["error"]["code"], 2);
    let error = &ask("open", json!({"agent": {"foldr": "."}}))["error"];
    assert_eq!(error["code"], -32602);
    assert_has(error["message"].as_str().unwrap(), "agent.foldr: unknown field");
    assert_eq!(
        ask("open", json!({"without_model": true}))["result"]["folder"],
        json!(scratch.project)
    );
    assert_eq!(ask("fly", json!({}))["error"]["code"], -32601);
    assert_eq!(ask("run", json!({"task": "Hi"}))["error"]["message"], "this agent has no model");
    let called = ask("call", json!({"tool": "glob", "arguments": {"pattern": "*"}}));
    assert_eq!(called["result"]["is_error"], false);
    drop(input);
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_line_that_is_no_message_ends_it() {
    let scratch = with_workspace();
    let input = std::fs::File::open(scratch.write("input", "Hello\n")).unwrap();
    Outcome::of(scratch.command(&["embed"]).stdin(input)).fails("the client broke the protocol");
}
