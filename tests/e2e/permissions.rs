//! The answers to a permission request in each front end, and the grants that they save.

use harness_test_support::{ModelServer, Response, Scratch, Terminal};
use serde_json::{Value, json};

use crate::chat::READY;
use crate::conversations::{against, assert_lacks, last_text, said, with_tools};
use crate::fixtures::{assert_has, bare_home, converse};
use crate::protocols::{Peer, obedient};

pub const LABELS: [&str; 5] = [
    "Allow once",
    "Allow for this conversation",
    "Always allow in this project",
    "Always allow everywhere",
    "Deny",
];

/// A server outside the jail, and the arguments of a command that connects to it.
pub fn outside_server() -> (ModelServer, Value) {
    let server = ModelServer::reacting(|_| Response::raw(200, "From outside."));
    let command = format!("curl -sS --noproxy '' http://{}/", server.address());
    (server, json!({"command": command}))
}

fn saved(scratch: &Scratch) -> Value {
    scratch.harness(&["grants", "--saved", "--json"]).exits(0).json()
}

#[test]
fn a_direct_call_takes_yes_no_or_a_number_and_always_lasts_until_it_is_revoked() {
    let (scratch, (outside, arguments)) = (with_tools(), outside_server());
    let answer = |typed| {
        let mut call = scratch.command(&["call", "run_command", &arguments.to_string()]);
        converse(&mut call, &[("[y/N]", typed)])
    };
    let refused = answer("n").says("Asked by run_command of the package terminal");
    LABELS.iter().for_each(|label| assert_has(&refused.stderr, label));
    answer("9");
    assert_eq!(outside.requests().len(), 0);
    assert_has(answer("y").ok(), "From outside.");
    assert_eq!(saved(&scratch), json!([]));

    answer("3").ok();
    assert_has(scratch.call("run_command", arguments.clone()).ok(), "From outside.");
    let grant = saved(&scratch)[0].take();
    assert_eq!(grant["project"], json!(scratch.project));
    scratch.harness(&["grants", "revoke", grant["privilege"]["net"].as_str().unwrap()]).ok();
    assert_lacks(scratch.call("run_command", arguments.clone()).stdout, "From outside.");
}

#[test]
fn saved_grants_are_listed_with_their_scope_and_revoked_by_their_value() {
    let scratch = bare_home();
    let (project, docs) = (scratch.project.display(), scratch.root.join("docs"));
    scratch.write("../docs/a", "");
    scratch.write(
        "../home/permissions.toml",
        format!(
            "format = 1
            grant = [
                {{ privilege = {{ net = 'example.com' }} }},
                {{ privilege = {{ expose = 3000 }}, project = '/another' }},
                {{ privilege = {{ dir = {docs:?} }}, project = '{project}' }},
            ]"
        ),
    );
    let listing =
        scratch.harness(&["grants"]).ok().split_whitespace().collect::<Vec<_>>().join(" ");
    assert_has(&listing, "--net example.com everywhere --expose 3000 in /another --dir ");
    assert_eq!(scratch.harness(&["grants", "--json"]).json(), json!([]));

    let revoke = |arguments: &[&str]| scratch.harness(&[&["grants", "revoke"], arguments].concat());
    revoke(&["3000"]).exits(2).says("--all-projects");
    revoke(&["../docs"]).says("Revoked --dir").ok();
    revoke(&["Example.com"]).says("Revoked --net example.com everywhere.").ok();
    assert_eq!(saved(&scratch), json!([{"project": "/another", "privilege": {"expose": 3000}}]));
    revoke(&["3000", "--all-projects"]).ok();
    assert_eq!(saved(&scratch), json!([]));
}

#[test]
fn an_editor_gets_every_answer_on_a_call_that_ends_with_the_request() {
    let (scratch, model, (_outside, arguments)) = (with_tools(), obedient(), outside_server());
    let mut editor = Peer::start(&mut against(&scratch, &model, &["acp"]));
    editor.ask("initialize", json!({"protocolVersion": 1}));
    let session = editor.ask("session/new", json!({"cwd": scratch.project, "mcpServers": []}));
    let prompt = json!([{"type": "text", "text": format!("run_command {arguments}")}]);
    editor.send(
        "session/prompt",
        json!({"sessionId": session["result"]["sessionId"], "prompt": prompt}),
    );
    let asked = editor.messages().find(|it| it["method"] == "session/request_permission").unwrap();
    let options = asked["params"]["options"].as_array().unwrap();
    assert_eq!(options.iter().map(|it| &it["name"]).collect::<Vec<_>>(), LABELS);
    assert_has(asked.to_string(), "Asked by run_command");

    let outcome = json!({"outcome": {"outcome": "selected", "optionId": options[3]["optionId"]}});
    editor.write(json!({"jsonrpc": "2.0", "id": asked["id"], "result": outcome}));
    let ended = &editor.notifications()[0]["params"]["update"];
    assert_eq!(ended["toolCallId"], asked["params"]["toolCall"]["toolCallId"]);
    assert_eq!(ended["status"], "completed");
    assert_has(last_text(&model.last_request()), "From outside.");
    assert_eq!(saved(&scratch)[0]["project"], Value::Null);
    assert_eq!(saved(&scratch).as_array().unwrap().len(), 1);
}

/// Opens a chat whose first turn leaves a process behind. That listens while the file `listen` exists.
fn chat_with_a_server(scratch: &Scratch) -> (Terminal, ModelServer) {
    let script = "until [ -e listen ]; do sleep .05; done; python3 -m http.server 0 -b 127.0.0.1 &
        while [ -e listen ]; do sleep .05; done; kill $!";
    let model = ModelServer::reacting(move |request| match request.number {
        0 => Response::call("start_process", json!({"command": script})),
        number => Response::answer(&format!("Answer {number}.")),
    });
    let chat = Terminal::start(&mut against(scratch, &model, &[]), (100, 50));
    chat.shows(READY).send("Serve").shows("Answer 1.").shows(READY);
    (chat, model)
}

#[test]
fn a_request_between_turns_takes_no_draft_and_outlasts_a_turn() {
    let scratch = with_tools();
    let (chat, model) = chat_with_a_server(&scratch);
    chat.press("1").shows("› 1");
    scratch.write("listen", "");
    chat.shows("1. Allow for this conversation").shows("Asked by start_process").send("");
    chat.shows("Answer 2.").shows("Esc says no").shows("Type a number, or a message");
    assert_has(said(&model.last_request()), r#""content":"1""#);
    assert_has(said(&model.last_request()), "The user is asked when");
    // The question is repeated beside its answers.
    chat.until("the question twice", |screen| {
        screen.contents().lines().filter(|line| line.starts_with("? ")).count() == 2
    });
    chat.send("no").shows("Type a number from").press("\x15").send("1");
    chat.shows("is reachable at")
        .shows("http://127.0.0.1:")
        .shows(READY)
        .send("/status")
        .shows("--expose");
}

#[test]
fn a_request_is_withdrawn_when_its_process_ends() {
    let scratch = with_tools();
    let (chat, _model) = chat_with_a_server(&scratch);
    let listen = scratch.write("listen", "");
    chat.shows("4. Deny");
    std::fs::remove_file(listen).unwrap();
    chat.shows("→ Withdrawn").hides("4. Deny").shows(READY);
}
