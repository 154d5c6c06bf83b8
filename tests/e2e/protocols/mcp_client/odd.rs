//! Servers with old schemas, structured results and faulty paging.

use serde_json::{Value, json};

use super::{call, results_of, sdk_script, settings, with};
use crate::conversations::assert_lacks;
use crate::fixtures::{assert_has, with_workspace};

pub(super) fn odd_server(paging: &str) -> Value {
    let server = sdk_script("odd.py");
    with(server.clone(), json!({"args": [server["args"][0], paging]}))
}

#[test]
fn tools_with_old_or_broken_schemas_can_be_called_and_structured_data_is_given_once() {
    let scratch = with_workspace();
    scratch.configure(&settings(json!({"odd": odd_server("once")})));
    let fail = || call("odd__bare", json!({"text": "fetch failed", "fail": true}));
    let calls = [
        call("odd__old", json!({"size": 1, "pair": ["a", 2]})),
        call("odd__old", json!({"size": 0})),
        call("odd__old", json!({})),
        call("odd__broken", json!({"a": 1})),
        call("odd__bare", json!({"text": "Found 2.", "data": {"ids": [4, 7]}})),
        call("odd__bare", json!({"text": "{ \"ids\": [4, 7] }", "data": {"ids": [4, 7]}})),
        call("odd__bare", json!({"text": "word", "data": {"result": "word"}})),
        fail(),
        fail(),
    ];
    let results = results_of(&scratch, &calls, &[]);
    assert_eq!(results[0], r#"{"size": 1, "pair": ["a", 2]}"#);
    assert_has(&results[1], "size is less than or equal to the minimum of 0");
    assert_has(&results[2], "\"size\" is a required property");
    assert_eq!(
        results[3..7],
        [r#"{"a": 1}"#, "Found 2.\n{\"ids\":[4,7]}", "{ \"ids\": [4, 7] }", "word"]
    );
    assert_has(&results[7], "`network = true` under [mcp_servers.odd]");
    assert_lacks(&results[8], "network");
}

#[test]
fn a_server_that_pages_badly_keeps_the_tools_that_it_listed() {
    let scratch = with_workspace();
    let ways = ["empty", "endless", "fails", "one-by-one", "same"];
    scratch.configure(&settings(ways.map(|it| (it, odd_server(it))).into_iter().collect()));
    let listed = scratch.harness(&["mcp", "list", "--json"]).json();
    let counts = listed.as_array().unwrap().iter().map(|it| it["tools"].as_array().unwrap().len());
    assert_eq!(counts.collect::<Vec<_>>(), [3, 3, 3, 63, 3], "{listed:#}");
    let told = scratch
        .harness(&["tools"])
        .says("same: Some of its tools may be missing, as its pages repeat")
        .says("fails: Some of its tools may be missing, as a later page failed")
        .says("A tool is left out, as it has no name");
    assert_lacks(told.stderr, "empty: Some");
}
