//! The host with no cargo feature. `scripts/test-minimal` builds it, and runs these tests.

use std::process::Command;

use harness_test_support::{Outcome, Scratch};
use serde_json::json;

use crate::conversations::{turn, write};
use crate::fixtures::{action, assert_has, bare_home, versioned, with_probe};
use crate::protocols::Peer;

/// The minimal program, in the same home and project as the whole one.
fn minimal_command(scratch: &Scratch, arguments: &[&str]) -> Command {
    let program = std::env::var("HARNESS_TEST_MINIMAL").unwrap();
    let (whole, mut command) = (scratch.command(&[]), Command::new(program));
    command.args(arguments).current_dir(&scratch.project).env_clear();
    command.envs(whole.get_envs().map(|(name, value)| (name, value.unwrap())));
    command
}

fn minimal(scratch: &Scratch, arguments: &[&str]) -> Outcome {
    Outcome::of(&mut minimal_command(scratch, arguments))
}

#[test]
#[ignore = "needs HARNESS_TEST_MINIMAL"]
fn it_publishes_installs_pins_calls_and_serves_mcp() {
    let scratch = bare_home();
    let package = versioned(&scratch, "notes", "1.2.0", "");
    minimal(&scratch, &["publish", &package, "--registry", "registry"]).exits(0);
    minimal(&scratch, &["install", "notes", "--registry", "registry", "--yes"]).exits(0);
    minimal(&scratch, &["pin", "notes", "--yes"]).exits(0);
    assert_has(scratch.text("harness.lock"), "1.2.0");
    minimal(&scratch, &["search", "--registry", "oci://127.0.0.1:1"])
        .fails("the cargo feature `oci`");
    let tools = minimal(&scratch, &["tools", "--json"]).json();
    assert_eq!(
        tools.as_array().unwrap().iter().map(|it| &it["name"]).collect::<Vec<_>>(),
        ["version"]
    );
    assert_eq!(minimal(&scratch, &["call", "version"]).ok(), "1.2.0\n");

    let mut client = Peer::start(&mut minimal_command(&scratch, &["mcp"]));
    let about = json!({"name": "test", "version": "1"});
    client.ask(
        "initialize",
        json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": about}),
    );
    client.write(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
    assert_eq!(client.ask("tools/list", json!({}))["result"]["tools"][0]["name"], "version");
    let called = client.ask("tools/call", json!({"name": "version"}));
    assert_eq!(called["result"]["content"][0]["text"], "1.2.0");
    assert_eq!(client.end(), Some(0));
}

#[test]
#[ignore = "needs HARNESS_TEST_MINIMAL"]
fn it_shares_sessions_with_the_whole_program_and_has_the_same_jail() {
    let scratch = crate::fixtures::and_terminal(with_probe(""));
    let secret = scratch.write("../outside/secret", "the-dummy-secret");
    let session = turn(&scratch, [write("note.txt", "hello")], &[]);
    let call = |tool: &str, arguments: serde_json::Value| {
        minimal(&scratch, &["call", tool, &arguments.to_string(), "--session", &session])
    };
    call("probe", action("session.set", "key", "kept")).exits(0);
    let get = action("session.get", "key", "");
    assert_has(call("probe", get.clone()).ok(), "kept");
    assert_has(
        scratch.harness(&["call", "probe", &get.to_string(), "--session", &session]).ok(),
        "kept",
    );

    let printed =
        call("run_command", json!({"command": format!("cat note.txt {}", secret.display())})).ok();
    assert!(printed.contains("hello") && !printed.contains("dummy"), "{printed}");
    assert_has(scratch.harness(&["sessions", "show", &session]).ok(), "Call of `run_command`");
}

#[test]
#[ignore = "needs HARNESS_TEST_MINIMAL"]
fn a_command_that_was_left_out_names_its_feature() {
    let scratch = bare_home();
    for (arguments, feature) in [
        (&[][..], "chat"),
        (&["run"], "agent"),
        (&["sessions", "list"], "agent"),
        (&["ui"], "ui"),
        (&["serve", "--port", "0"], "serve"),
        (&["acp"], "acp"),
        (&["bench", "--help"], "bench"),
    ] {
        minimal(&scratch, arguments).exits(2).says(&format!("--features {feature}"));
    }

    // Every command that the help does not mark must be one of the minimal host's.
    let help = minimal(&scratch, &["--help"]).ok();
    let commands =
        help.split("Commands:\n").nth(1).unwrap().lines().take_while(|it| !it.is_empty());
    let built = commands.filter(|it| !it.starts_with("   ") && !it.contains("Not in this build"));
    let mut built: Vec<_> = built.map(|it| it.split_whitespace().next().unwrap()).collect();
    built.sort_unstable();
    assert_eq!(
        built.join(" "),
        "build call completions gc grants help info install list login logout mcp new outdated pin \
         publish search secret test tools trust uninstall unpin update verify yank"
    );
}
