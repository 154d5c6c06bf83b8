//! The tools that a limited package calls.

use harness_test_support::{ModelServer, Response};
use serde_json::json;

use super::{PRIVATE, asking_for, narrow, sh, with_docs};
use crate::conversations::{assert_lacks, shell};
use crate::fixtures::{action, and_terminal, assert_has, with_probe};

/// An MCP server on stdio, whose one tool is `peek`.
const SERVER: &str = r#"
import json, sys
for line in sys.stdin:
    request = json.loads(line)
    result = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "local", "version": "1"}},
        "tools/list": {"tools": [{"name": "peek", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": "peeked"}]},
    }.get(request["method"])
    reply = {"result": result} if result else {"error": {"code": -32601, "message": "unknown"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
"#;

#[test]
fn they_inherit_its_paths_and_those_that_cannot_be_held_to_them_are_refused() {
    let scratch = with_docs(and_terminal(with_probe(&asking_for("tools = ['*']"))));
    let server = json!({"command": "python3", "args": ["-c", SERVER]});
    let settings = json!({"tools_on_demand": false, "mcp_servers": {"local": server}});
    scratch.configure(&toml::to_string(&settings).unwrap());
    narrow(&scratch, "probe paths=docs/");
    narrow(&scratch, "workspace paths=docs/api paths=notes.txt");

    let nested = |(tool, arguments): (&str, serde_json::Value)| {
        ("probe", action("tools.call", tool, &arguments.to_string()))
    };
    let read = |path| nested(("read_file", json!({"path": path})));
    let calls = [
        read("docs/api/index.md"),
        read("docs/guide.md"),
        read("notes.txt"),
        shell("cat notes.txt"),
        nested(("read_output", json!({"id": "p1", "offset": 0}))),
        nested(shell("cat notes.txt docs/guide.md >docs/copy")),
        ("local__peek", json!({})),
        nested(("local__peek", json!({}))),
        nested(("spawn_agent", json!({"task": "Read notes.txt."}))),
    ];
    let steps = calls.map(|(tool, arguments)| Response::call(tool, arguments));
    let model = ModelServer::scripted(steps.into_iter().chain([Response::answer("Done.")]));
    scratch.run(&model, &[]).ok();

    let [both, callers, callees, unlimited, others_output, _, direct, server, sub_agent] =
        model.last_request().results().try_into().unwrap();
    assert_eq!(both, "done");
    assert_has(callers, "This call is limited to docs/api.");
    assert_has(callees, "`harness grants reset probe`");
    assert_has(unlimited, PRIVATE);
    assert_has(&others_output, r#"There is no process "p1""#);
    assert_lacks(others_output, PRIVATE);
    assert_eq!(scratch.text("docs/copy"), "guide");
    assert_eq!(direct, "peeked");
    assert_has(server, "It cannot be held to paths.");
    assert_has(sub_agent, "It cannot be held to paths.");
    sh(&scratch, "sessions replay").ok();
}
