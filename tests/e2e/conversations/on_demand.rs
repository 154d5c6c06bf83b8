//! Tools whose definitions the model loads when it needs them.

use harness_test_support::{
    Dialect, ModelServer, Outcome, Request, Response, Said, Scratch, mcp_server_with_150_tools,
};
use serde_json::{Value, json};

use super::{answering, assert_lacks, is_sub_agents, system_of, turn, with_tools};
use crate::fixtures::{assert_has, empty_home, install, versioned};

const CORE: &str = "run_command read_file write_file edit_file apply_patch glob grep";

fn through_call_tool(name: &str, arguments: Value) -> (&'static str, Value) {
    ("call_tool", json!({"name": name, "arguments": arguments}))
}

/// Runs a turn with a step for each call, and returns its requests.
fn requests_of(scratch: &Scratch, calls: Vec<(&str, Value)>) -> (Vec<Request>, Outcome) {
    let steps = calls.into_iter().map(|(tool, arguments)| Response::call(tool, arguments));
    let server = ModelServer::scripted(steps.chain([Response::answer("Done.")]));
    let outcome = scratch.run(&server, &["--json"]).exits(0);
    (server.requests(), outcome)
}

fn first_request(scratch: &Scratch, flags: &[&str]) -> Request {
    let server = answering();
    Outcome::of(scratch.run_command(&server, flags).env("SERPER_API_KEY", "dummy-key")).ok();
    server.last_request()
}

fn with_mcp_tools(scratch: Scratch) -> Scratch {
    let url = mcp_server_with_150_tools().base_url();
    scratch.configure(&format!("[mcp_servers.tracker]\nurl = '{url}'"));
    scratch
}

#[test]
fn only_the_core_tools_are_defined_and_the_rest_have_a_line_each() {
    let scratch = empty_home();
    let request = first_request(&scratch, &[]);
    assert_eq!(request.tool_names().join(" "), format!("{CORE} load_tools call_tool"));
    let system = system_of(&request);
    assert_has(&system, "\nread_pdf(path, pages?, find?, password?): Read a PDF as Markdown.\n");
    assert_has(&system, "\nweb_search(query): Search the web.\n");
    assert!(request.bytes.len() <= 8000, "{} bytes", request.bytes.len());

    let with_mcp = first_request(&with_mcp_tools(scratch), &[]);
    assert_eq!(with_mcp.offered_tools().len(), request.offered_tools().len() + 150);
    assert!(with_mcp.bytes.len() <= 16_000, "{} bytes", with_mcp.bytes.len());
}

#[test]
fn the_user_chooses_what_is_loaded() {
    let scratch = empty_home();
    let named = first_request(&scratch, &["--tools", "read_pdf,grep"]);
    assert_eq!(named.tool_names(), ["read_pdf", "grep"]);
    assert_lacks(system_of(&named), "call_tool");

    let extra = first_request(&scratch, &["--extra-tool", "web_fetch"]);
    assert!(extra.tool_names().contains(&"web_fetch".to_owned()));
    assert_lacks(system_of(&extra), "web_fetch(");

    scratch.configure("tools_on_demand = false");
    let all = first_request(&scratch, &[]);
    assert_eq!(all.tool_names(), all.offered_tools());
    assert_eq!(all.tool_names().len(), extra.offered_tools().len() - 2);
}

#[test]
fn loading_and_calling_leave_the_start_of_each_request_as_it_was() {
    let arguments = json!({"owner": "a", "repo": "b"});
    let (requests, outcome) = requests_of(
        &with_mcp_tools(with_tools()),
        vec![
            ("load_tools", json!({"names": ["tracker__get_label", "nothing"]})),
            ("load_tools", json!({"query": "Archive milestones milestone"})),
            through_call_tool(
                "tracker__get_label",
                json!({"owner": "a", "repo": "b", "number": "7"}),
            ),
            ("tracker__list_team", arguments.clone()),
            ("mcp__tracker__list_team", arguments),
            through_call_tool("tracker__get_label", json!({})),
        ],
    );
    for pair in requests.windows(2) {
        assert_eq!(pair[0].body()["tools"], pair[1].body()["tools"]);
        assert!(pair[1].messages().starts_with(&pair[0].messages()));
    }
    let results = requests.last().unwrap().results();
    let (definition, note) = results[0].split_once('\n').unwrap();
    let definition: Value = serde_json::from_str(definition).unwrap();
    assert_eq!(definition["parameters"]["required"], json!(["owner", "repo"]));
    assert_has(note, "There is no tool named \"nothing\"");
    assert!(results[1].starts_with(r#"{"name":"tracker__archive_milestone""#), "{}", results[1]);
    assert_has(&results[1], "These are the best 5 of 24 matches.");
    assert_has(&results[2], r#""get_label" {"owner":"a","repo":"b","number":7}"#);
    assert_has(&results[3], "\"list_team\"");
    assert_has(&results[4], "\"list_team\"");
    assert_has(&results[5], "Use: tracker__get_label(owner: string, repo: string, number?");

    let started = outcome.events_of("call_started");
    assert_eq!(started[2]["name"], "tracker__get_label");
    assert_eq!(started[2]["arguments"]["owner"], "a");
}

#[test]
fn a_cache_mark_stays_on_the_same_system_prompt_and_tools() {
    let calls = [
        Said::call("1", "load_tools", r#"{"names": "process_status"}"#),
        Said::call("2", "call_tool", r#"{"name": "process_status"}"#),
        Said::text("Done."),
    ];
    let server = ModelServer::scripted(calls.iter().map(|it| Dialect::Messages.stream(it)));
    let scratch = with_tools();
    scratch.configure("dialect = 'messages'");
    let finished = scratch.run(&server, &["--json"]).exits(0).events_of("call_finished");
    assert!(finished.len() == 2 && finished.iter().all(|it| it["is_error"] == false));
    let starts =
        server.requests().into_iter().map(|it| json!([it.body()["tools"], it.body()["system"]]));
    let starts: Vec<_> = starts.collect();
    assert_eq!(starts[1..], starts[..2]);
    assert_has(starts[0].to_string(), "cache_control");
}

#[test]
fn call_tool_forgives_its_own_shape_but_reaches_no_tool_that_is_not_offered() {
    let scratch = with_tools();
    scratch.write("a", "text");
    let (requests, _) = requests_of(
        &scratch,
        vec![
            ("call_tool", json!({"name": "read_file", "arguments": "{\"path\": \"a\"}"})),
            ("functions.call_tool", json!({"name": "ReadFile", "args": {"path": "a"}})),
            ("call_tool", json!({"name": "read_file", "arguments": {"path": "a"}, "end_line": 1})),
            ("call_tool", json!({"arguments": {}})),
            through_call_tool("call_tool", json!({"name": "read_file", "path": "a"})),
            through_call_tool("str_replace_editor", json!({"command": "view", "path": "a"})),
            ("load_tools", json!({"names": ["str_replace_editor"]})),
            ("load_tools", json!({})),
        ],
    );
    let expected = ["1\ttext", "1\ttext", "one JSON object", "one JSON object", "one JSON object"];
    let expected = expected.into_iter().chain(["no tool named", "no tool named", "Give the names"]);
    let results = requests.last().unwrap().results();
    assert_eq!(results.len(), 8);
    results.iter().zip(expected).for_each(|(result, words)| assert_has(result, words));
}

#[test]
fn a_sub_agent_has_the_tools_that_were_picked_for_it_loaded_and_no_others() {
    let scratch = with_tools();
    let server = ModelServer::reacting(|request| match request.results().len() {
        0 if is_sub_agents(request) => {
            Response::call("call_tool", json!({"name": "glob", "pattern": "*"}))
        }
        0 => Response::calls([
            ("spawn_agent", json!({"task": "Picked.", "tools": "process_status", "wait": "true"})),
            ("spawn_agent", json!({"task": "All.", "wait": true})),
        ]),
        _ => Response::answer("Done."),
    });
    scratch.run(&server, &[]).ok();
    let last_of = |task: &str| {
        let is_its = |it: &Request| is_sub_agents(it) && super::said(it).contains(task);
        server.requests().into_iter().rfind(is_its).unwrap()
    };
    assert_eq!(last_of("Picked.").offered_tools(), ["process_status"]);
    assert_has(&last_of("Picked.").results()[0], "You have no tool named");
    assert_has(system_of(&last_of("All.")), "\nprocess_status(id?)");
    assert_has(&last_of("All.").results()[0], "No files match");
}

#[test]
fn a_package_says_whether_its_tool_is_on_demand_and_replay_runs_it() {
    let scratch = with_tools();
    install(&scratch, &versioned(&scratch, "rare", "1.0.0", "")).ok();
    assert_has(system_of(&first_request(&scratch, &[])), "\nversion(");
    scratch.write("a", "text");
    let session = turn(&scratch, [through_call_tool("version", json!({})), super::read("a")], &[]);
    assert_eq!(
        scratch.harness(&["sessions", "replay", &session, "--json"]).exits(0).json()["calls_run"],
        2
    );

    let rule = "[tools.version]\non_demand = false";
    install(&scratch, &versioned(&scratch, "rare", "1.1.0", rule)).ok();
    assert!(first_request(&scratch, &[]).tool_names().contains(&"version".to_owned()));
}

#[test]
fn rules_that_do_not_fit_a_tool_are_refused() {
    let scratch = with_tools();
    for (rule, words) in [
        ("aliases.path = ['file']", "names `path`, which is no parameter"),
        ("unlisted = ['limit']", "names `limit`, which is no parameter"),
        ("cache = true", "only a read-only tool"),
    ] {
        let rule = format!("[tools.version]\n{rule}");
        let outcome = install(&scratch, &versioned(&scratch, "rare", "1.0.0", &rule)).says(words);
        assert_has(outcome.stderr, "[tools.version]");
    }
}
