//! `harness acp`.

use std::io::Write;

use harness_test_support::sha256;
use serde_json::json;

use super::mcp_client::sdk_server;
use super::{Peer, obedient, run_script, statuses, wait_for_file};
use crate::conversations::{against, said, with_tools};
use crate::fixtures::{action, assert_has, make_fifo, picture, with_probe};

#[test]
fn the_official_sdk_goes_through_a_prompt_a_permission_a_cancel_and_a_load() {
    let (scratch, model, server) = (with_tools(), obedient(), sdk_server());
    scratch.write("paint.txt", "white\n");
    scratch.write(".harness/commands/review.md", "Look over $ARGUMENTS");
    picture(&scratch, "a.png");
    scratch.configure(&format!(
        "[mcp_servers.'its own']\ncwd = '.'\nread_dirs = {}",
        server["read_dirs"]
    ));
    run_script(
        &scratch,
        &model,
        "acp_client.py",
        &[server["command"].as_str().unwrap(), server["args"][0].as_str().unwrap()],
    );

    let made = ["unanswered", "reject_once", "allow_once", "allow_always", "reject_always"]
        .map(|name| scratch.project.join(name).exists());
    assert_eq!(made, [false, false, true, true, true]);
    for words in
        ["took back", "paint.txt\\nwhite", "new one#L2\\nunsaved", "data:image/png", "Later"]
    {
        assert_has(said(&model.last_request()), words);
    }
}

#[test]
fn bad_input_gets_its_error_and_an_editor_that_leaves_cancels_the_turn() {
    let (scratch, model) = (with_tools(), obedient());
    let mut editor = Peer::start(&mut against(&scratch, &model, &["acp", "--max-steps", "1"]));
    editor.write("{not json");
    assert_eq!(editor.read()["error"]["code"], -32700);
    assert_eq!(
        editor.ask("initialize", json!({"protocolVersion": 1}))["result"]["protocolVersion"],
        1
    );
    assert_eq!(editor.ask("no/such", json!({}))["error"]["code"], -32601);
    for (folder, words) in [("relative", "is not absolute"), ("/no/such/folder", "/no/such/folder")]
    {
        let error =
            editor.ask("session/new", json!({"cwd": folder, "mcpServers": []}))["error"].take();
        assert_eq!(error["code"], -32602);
        assert_has(error["message"].as_str().unwrap(), words);
    }
    assert_has(
        editor
            .ask(
                "session/load",
                json!({"cwd": scratch.project, "mcpServers": [], "sessionId": "x"}),
            )
            .to_string(),
        "no session",
    );
    assert!(
        editor.ask("session/prompt", json!({"sessionId": "x", "prompt": []}))["error"].is_object()
    );

    let session = editor.ask("session/new", json!({"cwd": scratch.project, "mcpServers": []}))["result"]["sessionId"].take();
    let prompt = |block| json!({"sessionId": session, "prompt": [block]});
    let text = |text: &str| prompt(json!({"type": "text", "text": text}));
    let no_picture = json!({"type": "image", "mimeType": "image/png", "data": "!"});
    assert_has(editor.ask("session/prompt", prompt(no_picture)).to_string(), "not a picture");
    assert_eq!(
        editor.ask("session/prompt", text("glob {\"pattern\": \"*\"}"))["result"]["stopReason"],
        "max_turn_requests"
    );
    editor.send("session/prompt", text("run_command {\"command\": \"touch waits; sleep 600\"}"));
    wait_for_file(&scratch, "waits");
    assert_eq!(editor.end(), Some(0));
    assert_eq!(statuses(&scratch), ["cancelled"]);
}

#[test]
fn with_no_model_a_new_session_says_how_to_set_one() {
    let scratch = with_tools();
    let mut editor = Peer::start(&mut scratch.command(&["acp"]));
    editor.ask("initialize", json!({"protocolVersion": 1}));
    assert_has(
        editor.ask("session/new", json!({"cwd": scratch.project, "mcpServers": []})).to_string(),
        "harness setup",
    );
    assert_eq!(editor.end(), Some(0));
}

#[test]
fn a_call_that_a_tool_made_is_told_from_the_models_own() {
    let (scratch, model) = (with_probe("[capabilities]\ntools = ['glob']"), obedient());
    let mut editor = Peer::start(&mut against(&scratch, &model, &["acp"]));
    editor.ask("initialize", json!({"protocolVersion": 1}));
    let session = editor.ask("session/new", json!({"cwd": scratch.project, "mcpServers": []}));
    let order = format!("peek {}", action("tools.call", "glob", r#"{"pattern": "*"}"#));
    let prompt = json!([{"type": "text", "text": order}]);
    editor.send(
        "session/prompt",
        json!({"sessionId": session["result"]["sessionId"], "prompt": prompt}),
    );
    let updates = editor.notifications();
    let titles: Vec<_> =
        updates.iter().filter_map(|it| it["params"]["update"]["title"].as_str()).collect();
    assert!(titles[0].starts_with("peek") && titles[1].starts_with("│ glob"), "{titles:?}");
}

#[test]
fn an_undo_that_waits_for_the_disk_holds_up_no_other_session() {
    let (scratch, model) = (with_tools(), obedient());
    scratch.write("paint.txt", "white\n");
    let mut editor = Peer::start(&mut against(&scratch, &model, &["acp"]));
    editor.ask("initialize", json!({"protocolVersion": 1}));
    let [slow, other] = [(); 2].map(|()| {
        editor.ask("session/new", json!({"cwd": scratch.project, "mcpServers": []}))["result"]["sessionId"].take()
    });
    let prompt = |session, text: &str| json!({"sessionId": session, "prompt": [{"type": "text", "text": text}]});
    editor
        .ask("session/prompt", prompt(&slow, r#"run_command {"command": "echo red > paint.txt"}"#));

    // The copy that undo needs becomes a pipe, so reading it blocks until this test writes to it.
    let hash = sha256("white\n");
    let copy = scratch.home.join("snapshots/objects").join(&hash[..2]).join(&hash[2..]);
    std::fs::remove_file(&copy).unwrap();
    make_fifo(&copy);
    editor.write(json!({"jsonrpc": "2.0", "id": "undo", "method": "session/prompt", "params": prompt(&slow, "/undo")}));
    let mut pipe = std::fs::File::create(&copy).unwrap();

    let answered = editor.ask("session/prompt", prompt(&other, "Hello"));
    assert_eq!(
        (&answered["id"], &answered["result"]["stopReason"]),
        (&json!("session/prompt"), &json!("end_turn"))
    );

    // Any later read finds a plain file.
    std::fs::remove_file(&copy).unwrap();
    std::fs::write(&copy, "white\n").unwrap();
    pipe.write_all(b"white\n").unwrap();
    drop(pipe);
    assert_eq!(editor.read()["id"], "undo");
    assert_eq!(scratch.text("paint.txt"), "white\n");
}
