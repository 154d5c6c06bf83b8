//! What the modes `ask` and `plan` enforce, whatever a tool or a model does.

use harness_test_support::{ModelServer, Outcome, Response, mcp_server_with_150_tools};
use serde_json::json;

use super::{by_hand, edit, said, shell, state, turn, with_tools, write};
use crate::fixtures::{action, and_terminal, assert_has, converse, with_probe};
use crate::protocols::Editor;

fn results<'a>(
    scratch: &harness_test_support::Scratch,
    calls: impl IntoIterator<Item = (&'a str, serde_json::Value)>,
    flags: &[&str],
) -> Vec<String> {
    let server = ModelServer::scripted([Response::calls(calls), Response::answer("Done.")]);
    scratch.run(&server, flags).ok();
    server.last_request().results()
}

#[test]
fn in_plan_mode_no_tool_mount_nested_call_or_command_changes_a_file() {
    let scratch = and_terminal(with_probe(
        "[capabilities]\nfiles = 'write'\nmount = 'write'\ntools = ['write_file']",
    ));
    scratch.write("kept", "kept");
    scratch.write("../other/kept", "kept");
    by_hand(&scratch, "git init -q");
    let before = state(&scratch);
    for jail in ["namespaces", "landlock", "off"] {
        let attempts = [
            edit("kept", "kept", "changed"),
            write("../other/new", "x"),
            ("probe", action("files.create", "new", "x")),
            ("probe", action("wasi.write", "/workspace/new", "x")),
            ("probe", action("tools.call", "write_file", r#"{"path": "new", "content": "x"}"#)),
            shell("echo x > kept; rm kept; mkdir new; touch ../other/new; git add kept"),
            ("start_process", json!({"command": "touch new"})),
        ];
        let flags = ["--mode", "plan", "--sandbox", jail, "--dir", "../other"];
        let results = results(&scratch, attempts.into_iter().chain([shell("cat kept")]), &flags);
        assert_eq!(state(&scratch), before, "{jail}: {results:#?}");
        assert!(!scratch.root.join("other/new").exists());
        assert_has(
            &results[7],
            if jail == "off" { "nothing can hold a command" } else { "0\nkept" },
        );
    }
    scratch.harness(&["sessions", "replay", "--dir", "../other"]).ok();

    // The same calls do write in the default mode, so the checks above can fail.
    results(&scratch, [("probe", action("wasi.write", "/workspace/new", "x"))], &[]);
    assert_eq!(scratch.text("new"), "x");
}

#[test]
fn a_shell_from_before_gets_input_only_as_the_mode_allows() {
    let scratch = with_tools();
    let mut editor = Editor::open(&scratch);
    let input =
        |name: &str| ("write_input", json!({"id": "p1", "input": format!("touch {name}\n")}));
    editor.unasked(("start_process", json!({})));
    editor.set_mode("ask");
    let (question, result) = editor.answers(input("refused"), "reject_once");
    assert_has(question, "touch refused");
    assert_has(result, "Nothing was sent: the user refused it.");
    editor.answers(input("allowed"), "allow_once");

    editor.set_mode("plan");
    let (question, result) = editor.answers(input("planned"), "reject_once");
    assert_has(question, "Start work on this plan?");
    assert_has(result, "p1 can change files, and plan mode is read-only");
    editor.close();
    let exists = ["refused", "allowed", "planned"].map(|name| scratch.project.join(name).exists());
    assert_eq!(exists, [false, true, false]);
    assert_has(scratch.harness(&["sessions", "show", "--json"]).ok(), "can still change files: p1");
}

#[test]
fn with_nobody_to_ask_nothing_is_changed_and_no_mcp_server_is_called() {
    let (scratch, mcp) =
        (and_terminal(with_probe("[capabilities]\nmount = 'write'")), mcp_server_with_150_tools());
    scratch.configure(&format!("mode = 'ask'\n[mcp_servers.many]\nurl = '{}'", mcp.base_url()));
    let tools = scratch.harness(&["tools", "--json"]).json();
    let of_server =
        tools.as_array().unwrap().iter().find(|it| it["package"] == "mcp:many").unwrap();
    let arguments = |name: &serde_json::Value| (name.as_str().unwrap().to_owned(), json!("1"));
    let required = of_server["parameters"]["required"].as_array().unwrap().iter().map(arguments);
    let call = (of_server["name"].as_str().unwrap(), required.collect());
    let mounted = ("probe", action("wasi.write", "/workspace/a", "x"));
    let mut all =
        results(&scratch, [write("a", "x"), shell("touch a"), mounted, call.clone()], &[]);
    all.extend(results(&scratch, [call], &["--mode", "plan"]));
    all.iter()
        .for_each(|result| assert_has(result, "nobody was asked. The user can pass --mode auto."));
    assert!(!scratch.project.join("a").exists());

    // A project cannot loosen the user's mode, and the user's own call is not the agent's.
    scratch.write("harness.toml", "mode = 'auto'");
    assert_has(&results(&scratch, [write("a", "x")], &[])[0], "nobody was asked");
    scratch.call("write_file", json!({"path": "mine", "content": "x"})).ok();
    turn(&scratch, [write("a", "x")], &["--mode", "auto"]);
    assert_eq!(scratch.text("a"), "x");
}

#[test]
fn a_run_in_a_terminal_shows_the_diff_and_passes_a_reason_on() {
    let scratch = with_tools();
    let calls = Response::calls([write("a", "first\n"), write("b", "second\n")]);
    let server = ModelServer::scripted([calls, Response::answer("Done.")]);
    let answers = [("+first", "y"), ("+second", "not that one")];
    let outcome: Outcome = converse(
        &mut scratch.run_command(&server, &["--mode", "ask"]),
        &answers.map(|(_, line)| ("[y/N]", line)),
    );
    answers.iter().for_each(|(diff, _)| assert_has(&outcome.stderr, diff));
    assert_eq!(["a", "b"].map(|name| scratch.project.join(name).exists()), [true, false]);
    assert_has(said(&server.last_request()), "the user said no: not that one");
}
