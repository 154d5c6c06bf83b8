//! Modes, live output and receipts in an editor.

use serde_json::{Value, json};

use super::{Peer, obedient};
use crate::chat::{NEW_KEY, OLD_KEY, keyed_server, run_setup};
use crate::conversations::{against, said, with_tools};
use crate::fixtures::assert_has;

/// Reads up to the agent's next request or response, and returns the updates before it and that message.
fn until_next(editor: &mut Peer) -> (String, Value) {
    let mut updates = String::new();
    for message in editor.messages() {
        if !message["id"].is_null() {
            return (updates, message);
        }
        updates += &message["params"]["update"].to_string();
    }
    panic!("the agent ended after {updates}")
}

fn choose(editor: &mut Peer, request: &Value, option: &str) {
    let result = json!({"outcome": {"outcome": "selected", "optionId": option}});
    editor.write(json!({"jsonrpc": "2.0", "id": request["id"], "result": result}));
}

#[test]
fn an_editor_switches_modes_sees_diffs_and_live_output_and_accepts_a_plan() {
    let (scratch, model) = (with_tools(), obedient());
    scratch.write("paint.txt", "white\n");
    let mut editor = Peer::start(&mut against(&scratch, &model, &["acp", "--mode", "ask"]));
    editor.ask("initialize", json!({"protocolVersion": 1}));
    let opened = editor.ask("session/new", json!({"cwd": scratch.project, "mcpServers": []}));
    let (session, modes) = (&opened["result"]["sessionId"], &opened["result"]["modes"]);
    assert_eq!([&modes["currentModeId"], &modes["availableModes"][2]["id"]], ["ask", "plan"]);
    let prompt =
        |text: &str| json!({"sessionId": session, "prompt": [{"type": "text", "text": text}]});
    let mode = |id: &str| json!({"sessionId": session, "modeId": id});
    assert_eq!(editor.ask("session/set_mode", mode("yolo"))["error"]["code"], -32602);

    editor.send(
        "session/prompt",
        prompt(r#"edit_file {"path": "paint.txt", "old_str": "white", "new_str": "red"}"#),
    );
    let (_, request) = until_next(&mut editor);
    let diff = &request["params"]["toolCall"]["content"][1];
    assert_eq!([&diff["type"], &diff["oldText"], &diff["newText"]], ["diff", "white\n", "red\n"]);
    choose(&mut editor, &request, "allow_once");
    assert_has(until_next(&mut editor).0, "Changed 1 file: paint.txt");

    editor.send("session/prompt", prompt("/plan Think"));
    let (updates, request) = until_next(&mut editor);
    assert_has(updates, r#""currentModeId":"plan""#);
    assert_eq!(request["params"]["toolCall"]["kind"], "switch_mode");
    choose(&mut editor, &request, "auto");
    let (updates, response) = until_next(&mut editor);
    assert_has(updates, r#""currentModeId":"auto""#);
    assert_eq!(response["result"]["stopReason"], "end_turn");
    assert_has(said(&model.last_request()), "Go ahead with the plan.");

    editor.send("session/prompt", prompt(r#"run_command {"command": "echo li''ve; sleep 600"}"#));
    editor
        .messages()
        .find(|it| it["params"]["update"]["content"].to_string().contains("live"))
        .unwrap();
    editor.write(
        json!({"jsonrpc": "2.0", "method": "session/cancel", "params": {"sessionId": session}}),
    );
    assert_eq!(until_next(&mut editor).1["result"]["stopReason"], "cancelled");

    editor.send("session/prompt", prompt("/rename my work"));
    assert_has(until_next(&mut editor).0, r#""title":"my work""#);
    editor.ask("session/set_mode", mode("ask"));
    editor.ask("session/prompt", prompt("Hello"));
    assert_eq!(editor.end(), Some(0));

    let mut editor = Peer::start(&mut against(&scratch, &model, &["acp"]));
    editor.ask("initialize", json!({"protocolVersion": 1}));
    let loaded = editor.ask(
        "session/load",
        json!({"cwd": scratch.project, "mcpServers": [], "sessionId": session}),
    );
    assert_eq!(loaded["result"]["modes"]["currentModeId"], "ask");
}

#[test]
fn a_key_that_is_saved_while_the_editor_runs_is_used_for_the_next_prompt() {
    let (scratch, (server, accepted)) = (with_tools(), keyed_server());
    run_setup(&scratch, &server, OLD_KEY, "small");
    let mut editor = Peer::start(&mut scratch.command(&["acp"]));
    editor.ask("initialize", json!({"protocolVersion": 1}));
    let opened = editor.ask("session/new", json!({"cwd": scratch.project, "mcpServers": []}));
    let prompt = json!({"sessionId": opened["result"]["sessionId"], "prompt": [{"type": "text", "text": "Hi"}]});
    *accepted.lock().unwrap() = NEW_KEY;
    assert_has(editor.ask("session/prompt", prompt.clone())["error"].to_string(), "401");
    run_setup(&scratch, &server, NEW_KEY, "large");
    assert_eq!(editor.ask("session/prompt", prompt)["result"]["stopReason"], "end_turn");
    assert_eq!(server.last_request().body()["model"], "small");
}
