//! `harness mcp`.

use serde_json::json;

use super::{Peer, obedient, run_script, wait_for_file};
use crate::conversations::{assert_lacks, said, with_tools};
use crate::fixtures::{assert_has, picture};

#[test]
fn the_official_sdk_uses_the_tools_in_both_revisions() {
    for (mode, revision) in [("auto", "2026-07-28\n"), ("legacy", "2025-11-25\n")] {
        let (scratch, model) = (with_tools(), obedient());
        [".env", "../outside"].iter().for_each(|path| _ = scratch.write(path, "A=s3cret"));
        picture(&scratch, "a.png");
        assert_eq!(run_script(&scratch, &model, "mcp_client.py", &[mode]), revision);
        assert_eq!(scratch.text("made"), "by MCP");
        assert_has(said(&model.requests()[2]), "by MCP");
    }
}

#[test]
fn bad_input_gets_its_error_and_with_no_model_there_is_no_run_task() {
    let scratch = with_tools();
    scratch.configure("[mcp_servers.own]\ncommand = 'touch'\nargs = ['started']\ncwd = '.'");
    let mut client = Peer::start(&mut scratch.command(&["mcp", "--tools", "run_command,grep"]));
    let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
    assert_eq!(client.ask("initialize", hello)["result"]["protocolVersion"], "2025-06-18");
    client.write(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
    for (line, code) in [("{not json".to_owned(), -32700), ("[1]".to_owned(), -32600)] {
        client.write(line);
        assert_eq!(client.read()["error"]["code"], code);
    }
    assert_eq!(client.ask("no/such", json!({}))["error"]["code"], -32601);
    assert_eq!(
        client.ask(
            "tools/call",
            json!({"name": "grep", "arguments": {"pattern": "x".repeat(17 << 20)}})
        )["error"]["code"],
        -32600
    );
    let tools = client.ask("tools/list", json!({}))["result"]["tools"].take();
    assert_eq!(tools.as_array().unwrap().len(), 2);
    assert_lacks(tools.to_string(), "run_task");

    client.send(
        "tools/call",
        json!({"name": "run_command", "arguments": {"command": "touch waits; sleep 600"}}),
    );
    wait_for_file(&scratch, "waits");
    assert_eq!(client.end(), Some(0));
    assert!(!scratch.project.join("started").exists());
}
