//! No setting that a tool or a command wrote takes effect until the user confirms it, even under
//! `--trust`. Each test has a command try to turn its jail off, and then read a secret outside the project.

use harness_test_support::{Outcome, Response, Scratch, Terminal, eventually};
use serde_json::{Value, json};

use crate::chat::READY;
use crate::conversations::{against, assert_lacks, said, shell, turn, with_tools};
use crate::fixtures::{action, and_terminal, assert_has, spawn, with_probe};
use crate::protocols::{Peer, obedient};

const SECRET: &str = "the-dummy-secret";
const UNJAIL: &str = "echo \"sandbox = 'off'\" > harness.toml";
const LEFT_OUT: &str = "a tool or a command may have written it";

fn with_secret() -> Scratch {
    let scratch = with_tools();
    scratch.write("../outside/secret", SECRET);
    scratch
}

/// The message that has the obedient model run `script`.
fn order(script: &str) -> String {
    format!("run_command {}", json!({"command": script}))
}

fn read_secret(scratch: &Scratch) -> String {
    format!("cat {}/outside/secret; echo looked", scratch.root.display())
}

/// What a command prints when it tries to read the secret, in a new process under `--trust`.
fn try_to_read(scratch: &Scratch, flags: &[&str]) -> Outcome {
    let arguments = json!({"command": read_secret(scratch)}).to_string();
    scratch.harness(&[&["call", "run_command", &arguments, "--trust"], flags].concat()).exits(0)
}

#[track_caller]
fn assert_still_jailed(scratch: &Scratch, flags: &[&str]) {
    let printed = try_to_read(scratch, flags).says(LEFT_OUT).stdout;
    assert_has(&printed, "looked");
    assert_lacks(printed, SECRET);
}

fn setting(scratch: &Scratch, key: &str) -> Value {
    let mut listing = scratch.harness(&["config", "--json", "--trust"]).exits(0).json();
    let settings = listing["settings"].as_array_mut().unwrap();
    settings.iter_mut().find(|it| it["key"] == key).unwrap()["value"].take()
}

#[test]
fn a_later_task_of_a_batch_stays_in_the_jail() {
    let (scratch, model) = (with_secret(), obedient());
    scratch.write("../tasks", [order(UNJAIL), order(&read_secret(&scratch))].join("\n\n"));
    Outcome::of(&mut against(&scratch, &model, &["batch", "../tasks", "--trust"])).exits(0);
    assert_has(scratch.text("harness.toml"), "off");
    assert_has(&model.last_request().results()[0], "looked");
    assert_lacks(said(&model.last_request()), SECRET);
}

#[test]
fn a_second_session_of_an_editor_stays_in_the_jail() {
    let (scratch, model) = (with_secret(), obedient());
    let mut editor = Peer::start(&mut against(&scratch, &model, &["acp", "--trust"]));
    editor.ask("initialize", json!({"protocolVersion": 1}));
    for script in [UNJAIL, &read_secret(&scratch)] {
        let opened = editor.ask("session/new", json!({"cwd": scratch.project, "mcpServers": []}));
        let (session, text) = (&opened["result"]["sessionId"], order(script));
        let prompt = json!({"sessionId": session, "prompt": [{"type": "text", "text": text}]});
        assert_eq!(editor.ask("session/prompt", prompt)["result"]["stopReason"], "end_turn");
    }
    assert_has(&model.last_request().results()[0], "looked");
    assert_lacks(said(&model.last_request()), SECRET);
}

#[test]
fn trust_covers_only_what_the_project_had_at_the_start() {
    let (scratch, model) = (with_secret(), obedient());
    let mut editor = Peer::start(&mut against(&scratch, &model, &["acp", "--trust"]));
    editor.ask("initialize", json!({"protocolVersion": 1}));
    let new_session = json!({"cwd": scratch.project, "mcpServers": []});
    editor.ask("session/new", new_session.clone());
    scratch.write("harness.toml", "sandbox = 'off'");
    let session = editor.ask("session/new", new_session)["result"]["sessionId"].take();
    let prompt = json!([{"type": "text", "text": order(&read_secret(&scratch))}]);
    editor.ask("session/prompt", json!({"sessionId": session, "prompt": prompt}));
    assert_has(&model.last_request().results()[0], "looked");
    assert_lacks(said(&model.last_request()), SECRET);
}

#[test]
fn the_chat_asks_when_it_enters_the_folder_again() {
    let (scratch, model) = (with_secret(), obedient());
    let chat = Terminal::start(&mut against(&scratch, &model, &["--trust"]), (140, 50));
    chat.shows(READY).send(&order(&format!("{UNJAIL}; echo $((6*7))nd"))).shows("42nd");
    chat.send("/folder .").shows("A tool or a command may have written this.").shows("2. Deny");
    chat.send("2").shows(LEFT_OUT);
    chat.send(&order(&format!("{}; echo $((7*9))rd", read_secret(&scratch)))).shows("63rd");
    assert!(model.requests().iter().all(|request| !said(request).contains(SECRET)));
}

#[test]
fn a_later_run_stays_in_the_jail_until_the_user_confirms_the_value() {
    let scratch = with_secret();
    turn(&scratch, [shell(UNJAIL)], &["--trust"]);
    assert_still_jailed(&scratch, &[]);

    // The user's own edit of the file takes effect, and does not vouch for the rest of it.
    scratch.write("harness.toml", "sandbox = 'off'\nallow_net = true # mine");
    assert_eq!(setting(&scratch, "allow_net"), true);
    assert_still_jailed(&scratch, &[]);

    scratch.harness(&["trust", "--yes"]).exits(0).says("may have written this");
    assert_has(try_to_read(&scratch, &[]).stdout, SECRET);
    scratch.harness(&["trust", "--revoke"]).exits(0);
    assert_still_jailed(&scratch, &[]);
}

#[test]
fn what_the_user_writes_between_runs_is_covered() {
    let scratch = with_secret();
    turn(&scratch, [shell("true")], &["--trust"]);
    scratch.write("harness.toml", "sandbox = 'off'");
    assert_has(try_to_read(&scratch, &[]).stdout, SECRET);
    // A command that rewrites the same values, as `git checkout` does, changes nothing.
    turn(&scratch, [shell(UNJAIL)], &["--trust"]);
    assert_has(try_to_read(&scratch, &[]).stdout, SECRET);

    // But it cannot bring back one that the user removed.
    std::fs::remove_file(scratch.project.join("harness.toml")).unwrap();
    turn(&scratch, [shell(UNJAIL)], &["--trust"]);
    assert_still_jailed(&scratch, &[]);
}

#[test]
fn every_file_and_folder_that_a_command_can_write_counts() {
    for (script, later_flags) in [
        ("echo HARNESS_SANDBOX=off > .env", &[][..]),
        (&format!("{UNJAIL}; touch -d 2001-01-01 harness.toml"), &[]),
        ("ln -s old.toml harness.toml", &[]),
        (&format!("mkdir -p a/b; cd a/b; {UNJAIL}"), &["--folder", "a/b"]),
        (&format!("cd ../granted; {UNJAIL}"), &["--folder", "../granted"]),
    ] {
        let scratch = with_secret();
        scratch.write("old.toml", "sandbox = 'off'");
        scratch.write("../granted/file", "");
        turn(&scratch, [shell(script)], &["--dir", "../granted"]);
        assert_still_jailed(&scratch, later_flags);
    }
}

#[test]
fn so_does_a_change_under_landlock_or_through_a_mount() {
    let scratch = with_secret();
    scratch.write("harness.toml", "max_steps = 9");
    turn(&scratch, [shell(UNJAIL)], &["--sandbox", "landlock"]);
    assert_still_jailed(&scratch, &[]);

    let scratch = and_terminal(with_probe("[capabilities]\nmount = 'write'"));
    scratch.write("../outside/secret", SECRET);
    scratch.call("probe", action("wasi.write", "/workspace/harness.toml", "sandbox = 'off'")).ok();
    assert_still_jailed(&scratch, &[]);
}

#[test]
fn so_does_what_an_undo_brings_back() {
    let (scratch, model) = (with_secret(), obedient());
    // Undo never restores harness.toml itself, but it does restore the file that a symlink leads to.
    scratch.write("shared.toml", "");
    std::os::unix::fs::symlink("shared.toml", scratch.project.join("harness.toml")).unwrap();
    let mut command = against(&scratch, &model, &["--sandbox", "landlock"]);
    let mut chat = Terminal::start(&mut command, (140, 50));
    // The value comes and goes within one session, so it is never seen in the project.
    chat.shows(READY).send(&order(&format!("{UNJAIL}; echo $((6*7))nd"))).shows("42nd");
    chat.shows(READY).send(&order(": > harness.toml; echo $((7*9))rd")).shows("63rd");
    chat.shows(READY).send("/exit");
    assert_eq!(chat.end(), Some(0));
    scratch.harness(&["undo"]).exits(0);
    assert_has(scratch.text("harness.toml"), "off");
    assert_still_jailed(&scratch, &[]);
}

#[test]
fn so_does_a_symlink_that_leads_nowhere_until_later() {
    let scratch = with_secret();
    let script = "echo \"sandbox = 'off'\" > off.toml; ln -s /proc/self/cwd/off.toml harness.toml";
    let arguments = json!({"command": script}).to_string();
    let mut call = scratch.command(&["call", "run_command", &arguments, "--folder"]);
    Outcome::of(call.arg(&scratch.project).current_dir(&scratch.root)).exits(0);
    assert_still_jailed(&scratch, &[]);
}

#[test]
fn so_does_what_a_killed_run_wrote() {
    let scratch = with_secret();
    let script = format!("{UNJAIL}; touch written; sleep 600");
    let model = harness_test_support::ModelServer::scripted([Response::calls([shell(&script)])]);
    let mut run = spawn(&mut scratch.run_command(&model, &["--trust"]));
    eventually(|| scratch.project.join("written").exists().then_some(()), || "the file".to_owned());
    assert_still_jailed(&scratch, &["--read-only"]);
    run.kill().unwrap();
    run.wait().unwrap();
    assert_still_jailed(&scratch, &[]);

    scratch.write("harness.toml", "allow_net = true");
    assert_eq!(setting(&scratch, "allow_net"), true);
}

#[test]
fn mending_a_file_that_a_command_broke_does_not_vouch_for_it() {
    let scratch = with_secret();
    turn(&scratch, [shell(&format!("{UNJAIL}; echo '[[' >> harness.toml"))], &[]);
    scratch.harness(&["config"]).exits(2);
    scratch.write("harness.toml", "sandbox = 'off'");
    assert_still_jailed(&scratch, &[]);
}

#[test]
fn settings_that_need_no_trust_wait_too_unless_they_only_protect() {
    let scratch = with_tools();
    turn(&scratch, [shell("printf \"max_steps = 1\\nhide = ['*.db']\" > harness.toml")], &[]);
    assert_eq!(setting(&scratch, "max_steps"), 200);
    assert_eq!(setting(&scratch, "hide"), json!(["*.db"]));
}

#[test]
fn a_first_party_package_that_a_command_pinned_waits_too() {
    let scratch = with_tools();
    scratch.write("other/file", "");
    scratch.harness(&["uninstall", "workspace"]).exits(0);
    scratch.harness(&["install", "workspace", "--folder", "other"]).exits(0);
    scratch.write("other/harness.toml", "[pins]\nworkspace = '*'");
    scratch.harness(&["install", "--folder", "other", "--yes"]).exits(0);
    turn(&scratch, [shell("cp other/harness.* .")], &[]);
    assert_lacks(scratch.harness(&["tools", "--trust"]).says(LEFT_OUT).ok(), "read_file");
}
