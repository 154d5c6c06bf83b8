//! Tool lists that change within a conversation.

use std::sync::{Arc, Mutex};

use harness_test_support::{ModelServer, Request, Response, Scratch};
use serde_json::{Value, json};

use super::odd::odd_server;
use super::{HttpServer, call, sdk_script, settings};
use crate::conversations::{assert_lacks, said};
use crate::fixtures::{assert_has, with_workspace};

fn requests_of(scratch: &Scratch, calls: &[(String, Value)]) -> Vec<Request> {
    let steps = calls.iter().map(|(tool, arguments)| Response::call(tool, arguments.clone()));
    let model = ModelServer::scripted(steps.chain([Response::answer("Done.")]));
    scratch.run(&model, &[]).ok();
    model.requests()
}

#[test]
fn a_new_tool_can_be_called_and_a_removed_one_is_refused_and_the_cache_survives() {
    let servers = ["http", "sse"].map(|it| HttpServer::start("library.py", &[it, "0"]));
    for (table, revision) in [
        (sdk_script("library.py"), "2026-07-28"),
        (json!({"url": servers[0].url("/mcp")}), "2026-07-28"),
        (json!({"url": servers[1].url("/sse"), "transport": "sse"}), "2025-11-25"),
    ] {
        let scratch = with_workspace();
        scratch.configure(&settings(json!({"lib": table})));
        let calls = [
            call("lib__rearrange", json!({})),
            call("lib__shelf_148", json!({})),
            call("load_tools", json!({"names": ["lib__shelf_999", "lib__shelf_0"]})),
            call("call_tool", json!({"name": "lib__shelf_999", "arguments": {}})),
            call("lib__shelf_0", json!({})),
        ];
        let requests = requests_of(&scratch, &calls);
        let (first, last) = (&requests[0], &requests[calls.len()]);
        let results = last.results();
        assert_eq!([&results[0], &results[1], &results[3]], [revision, "shelf 148", "shelf 999"]);
        assert_has(&results[2], r#""name":"lib__shelf_999""#);
        assert_has(&results[2], "no tool named \"lib__shelf_0\"");
        assert_has(&results[4], "The MCP server lib no longer has the tool shelf_0");

        assert_has(
            said(&requests[2]),
            r"New:\nlib__shelf_999(): Shows a shelf.\nRemoved: lib__shelf_0",
        );
        assert_eq!(said(last).matches("Removed: ").count(), 1);
        assert_eq!(first.body()["tools"], last.body()["tools"]);
        assert!(last.messages().starts_with(&first.messages()));
    }
}

#[test]
fn a_program_that_starts_again_is_asked_for_its_tools_again() {
    let scratch = with_workspace();
    // With every tool in each request, there is no other way than to change the request's list.
    scratch.configure(&format!(
        "tools_on_demand = false\n{}",
        settings(json!({"odd": odd_server("once")}))
    ));
    let calls = [
        call("odd__bare", json!({"die": true})),
        call("odd__bare", json!({})),
        call("odd__fresh", json!({"text": "here"})),
    ];
    let requests = requests_of(&scratch, &calls);
    let results = requests[3].results();
    assert_has(&results[1], "no longer has the tool bare");
    assert_eq!(results[2], "here");
    let names = requests[2].tool_names().join(" ");
    assert_has(&names, "odd__fresh");
    assert_lacks(names, "odd__bare");
}

#[test]
fn a_remote_server_that_is_restarted_is_followed_again() {
    let (scratch, server) = (with_workspace(), HttpServer::start("library.py", &["http", "0"]));
    let port = server.origin.rsplit(':').next().unwrap().to_owned();
    scratch.configure(&settings(json!({"lib": {"url": server.url("/mcp")}})));
    let server = Arc::new(Mutex::new(Some(server)));
    // The script is never dropped, so it must not keep the server alive.
    let shared = Arc::downgrade(&server);
    let tools = ["rearrange", "shelf_999", "shelf_1", "shelf_0", "rearrange", "shelf_1"];
    let model = ModelServer::reacting(move |request| {
        if request.number == 2 {
            let server = shared.upgrade().unwrap();
            let mut server = server.lock().unwrap();
            drop(server.take());
            *server = Some(HttpServer::start("library.py", &["http", &port]));
        }
        let call = |tool| Response::call(&format!("lib__{tool}"), json!({}));
        tools.get(request.number).map_or_else(|| Response::answer("Done."), call)
    });
    scratch.run(&model, &[]).ok();
    let last = model.last_request();
    assert_eq!(last.results()[1..4], ["shelf 999", "shelf 1", "shelf 0"]);
    assert_has(said(&last), "are as they were at the start");
    assert_eq!(said(&last).matches("Removed: lib__shelf_0").count(), 2);
}
