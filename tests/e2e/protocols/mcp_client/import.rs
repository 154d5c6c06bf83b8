//! Importing a project's `.mcp.json`.

use std::os::unix::fs::PermissionsExt;

use harness_test_support::{Outcome, Scratch, Terminal};
use serde_json::{Value, json};

use super::HttpServer;
use super::manage::statuses;
use crate::conversations::{against, answering, assert_lacks, turn, write};
use crate::fixtures::{assert_has, with_workspace};

const NOTICE: &str = "run `harness mcp import`";

fn write_servers(scratch: &Scratch, servers: Value) {
    scratch.write(".mcp.json", json!({"mcpServers": servers}).to_string());
}

fn imported(scratch: &Scratch) -> Value {
    toml::from_str::<Value>(&scratch.text("harness.toml")).unwrap()["mcp_servers"].take()
}

#[test]
fn nothing_runs_before_the_user_agrees_and_then_it_is_jailed() {
    let (scratch, old) = (with_workspace(), HttpServer::start("library.py", &["sse", "0"]));
    let script = "echo ${TOKEN} ${LEVEL:-low} >ran; touch ../escaped";
    write_servers(
        &scratch,
        json!({
            "local": {"command": "sh", "args": ["-c", script], "env": {"PORT": 80}, "alwaysLoad": true},
            "old one": {"type": "sse", "url": "${ORIGIN}/sse", "headers": {"X-Key": "${TOKEN}"}},
            "socket": {"type": "ws", "url": "ws://127.0.0.1:1"},
        }),
    );
    let told = scratch.run(&answering(), &["--trust"]).exits(0).says("not in use: local, old_one.");
    assert_eq!(told.stderr.matches(NOTICE).count(), 1);
    let import = |flags: &[&str]| {
        let mut command = scratch.command(&["mcp", "import"]);
        Outcome::of(
            command.args(flags).env("ORIGIN", &old.origin).env("TOKEN", "t0ken-of-the-user"),
        )
    };
    import(&["--trust"])
        .exits(1)
        .says("local runs sh -c 'echo ${TOKEN}")
        .says("and no network")
        .says("gets your variable TOKEN\n")
        .says("its \"alwaysLoad\" is left out")
        .says("socket cannot be imported: its type \"ws\"");
    assert!(
        !scratch.project.join("ran").exists() && !scratch.project.join("harness.toml").exists()
    );

    import(&["--yes"]).exits(0).says("old_one: 150 tools, 1 prompt");
    assert_eq!(scratch.text("ran"), "t0ken-of-the-user low\n");
    assert!(!scratch.root.join("escaped").exists());
    assert_lacks(scratch.text("harness.toml"), "t0ken");
    let told =
        scratch.run(&answering(), &[]).says("local is left out: it needs the variable TOKEN");
    assert_lacks(told.stderr, NOTICE);
}

#[test]
fn a_server_that_downloads_itself_gets_the_network_and_does_not_start_in_the_project() {
    let scratch = with_workspace();
    let runner = scratch.write("npx", "#!/bin/sh\necho it ran >&2");
    std::fs::set_permissions(&runner, PermissionsExt::from_mode(0o755)).unwrap();
    let servers = json!({
        "a": {"command": runner, "args": ["-y", "some-server"]},
        "b": {"command": runner, "args": ["some-server", "."]},
    });
    // Windows saves it so, and a plugin's file has no `mcpServers`.
    scratch.write(".mcp.json", format!("\u{FEFF}{servers:#}").replace('\n', "\r\n"));
    scratch.harness(&["mcp", "import", "--yes"]).exits(0).says("and the network");
    let tables = imported(&scratch);
    assert_eq!(
        tables["a"],
        json!({"command": runner, "args": ["-y", "some-server"], "network": true})
    );
    assert_eq!(tables["b"]["cwd"], ".");
    scratch
        .harness(&["mcp", "add", "c", "--", "./npx"])
        .says("downloads it, but it has no network");
}

#[test]
fn the_chat_offers_each_server_once_and_says_if_a_tool_wrote_it() {
    let (scratch, model) = (with_workspace(), answering());
    let start = || Terminal::start(&mut against(&scratch, &model, &[]), (160, 40));
    write_servers(&scratch, json!({"first": {"command": "true"}}));
    let chat = start();
    assert_lacks(chat.shows("[y/N]").text(), "may have written");
    chat.send("n").shows("scripted");
    drop(chat);
    assert_lacks(scratch.run(&model, &[]).stderr, NOTICE);

    let both = json!({"mcpServers": {"first": {"command": "true"}, "second": {"command": "true"}}});
    std::fs::remove_file(scratch.project.join(".mcp.json")).unwrap();
    turn(&scratch, [write(".mcp.json", &both.to_string())], &[]);
    let chat = start();
    assert_has(chat.shows("[y/N]").text(), "A tool or a command may have written this file");
    chat.send("y").shows("The MCP server second is left out");
    assert_eq!(statuses(&scratch), ["second project failed"]);
}

#[test]
fn a_malformed_file_is_explained_and_stops_no_run() {
    let scratch = with_workspace();
    scratch.harness(&["mcp", "import"]).exits(2).says("has no .mcp.json");
    scratch.write(".mcp.json", "{\n\"mcpServers\": {,}}");
    scratch.harness(&["mcp", "import", "--yes"]).exits(2).says("line 2");
    scratch.run(&answering(), &[]).exits(0).says(".mcp.json");
    write_servers(&scratch, json!({"a": {"command": "x", "args": "-y"}, "b": {}}));
    scratch
        .harness(&["mcp", "import", "--yes"])
        .exits(2)
        .says("a cannot be")
        .says("either a command or a url");
}
