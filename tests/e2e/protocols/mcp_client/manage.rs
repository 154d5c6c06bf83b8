//! `harness mcp add`, `list` and `remove`.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use harness_test_support::{Outcome, Scratch};
use serde_json::{Value, json};

use super::odd::odd_server;
use super::settings;
use crate::conversations::assert_lacks;
use crate::fixtures::{assert_has, with_workspace};

fn mcp(scratch: &Scratch, words: &str) -> Outcome {
    Outcome::of(scratch.command(&["mcp"]).args(shlex::split(words).unwrap()).env("MODE", "once"))
}

/// Lists each server as its name, scope and status.
pub(super) fn statuses(scratch: &Scratch) -> Vec<String> {
    let row =
        |it: &Value| ["name", "scope", "status"].map(|key| it[key].as_str().unwrap()).join(" ");
    mcp(scratch, "list --json").json().as_array().unwrap().iter().map(row).collect()
}

#[test]
fn a_server_is_added_tried_and_removed_and_the_files_comments_stay() {
    let (scratch, odd) = (with_workspace(), odd_server(""));
    let before = "# Mine.\nmax_steps = 9 # few\n\n# About off.\n[mcp_servers.off] # beside\ncommand = 'x'\nenabled = false\n\n[aliases]\na = 'b'\n# The end.\n";
    scratch.configure(before);
    let config = || std::fs::read_to_string(scratch.home.join("config.toml")).unwrap();
    scratch.write("odd.py", std::fs::read(odd["args"][0].as_str().unwrap()).unwrap());
    let add = format!(
        "add odd -e PAT=s3cret-of-mine --read-dir {} -- {} odd.py '${{MODE}}' --token s3cret-too",
        odd["read_dirs"][0], odd["command"]
    );
    mcp(&scratch, &add).exits(0).says("Added odd to").says("odd: 3 tools");
    assert!(config().starts_with(before), "{}", config());
    mcp(&scratch, &add).exits(2).says("has a server odd already");

    // It runs the same file from any other project.
    let elsewhere = scratch.write("../other/odd.py", "raise SystemExit('planted')");
    let listed = mcp(&scratch, &format!("list --folder {}", elsewhere.parent().unwrap().display()));
    let listed = listed.ok();
    ["3 tools", "disabled", "odd.py ${MODE} --token ****"]
        .iter()
        .for_each(|it| assert_has(&listed, it));
    assert_lacks(listed, "s3cret");
    scratch.harness(&["mcp", "list"]).says("needs the variable MODE, which is not set");

    mcp(&scratch, "remove od").exits(2).says("Did you mean odd?");
    mcp(&scratch, "remove odd").ok();
    assert_eq!(config().trim_end(), before.trim_end());
    mcp(&scratch, "remove off").ok();
    assert_eq!(
        config(),
        "# Mine.\nmax_steps = 9 # few\n\n# About off.\n# beside\n\n[aliases]\na = 'b'\n# The end.\n"
    );
}

#[test]
fn adding_to_a_project_trusts_the_users_own_server_and_no_strangers() {
    let scratch = with_workspace();
    scratch.configure("mcp_servers = { far = { command = 'false' } }");
    mcp(&scratch, "add second -- false").ok();
    mcp(&scratch, "add far --project -- true").ok();
    assert_eq!(
        statuses(&scratch),
        ["far user overridden", "second user failed", "far project failed"]
    );
    mcp(&scratch, "remove far").exits(2).says("--user or --project");
    ["remove far --user", "remove second"].iter().for_each(|it| _ = mcp(&scratch, it).ok());

    let theirs = json!({"theirs": {"command": "touch", "args": ["ran"], "cwd": "."}});
    scratch.write("harness.toml", settings(theirs));
    mcp(&scratch, "add mine --project --trust -- true").ok();
    std::fs::remove_file(scratch.project.join("ran")).unwrap_err();
    assert_eq!(statuses(&scratch), ["theirs project untrusted", "mine project untrusted"]);
    mcp(&scratch, "remove mine").ok();
    mcp(&scratch, "login theirs").exits(2).says("harness trust");
    assert_eq!(statuses(&scratch), ["theirs project untrusted"]);
    assert!(!scratch.project.join("ran").exists());
}

#[test]
fn the_question_of_trust_names_each_variable_that_a_server_would_get() {
    let scratch = with_workspace();
    let table =
        json!({"url": "${WHERE}", "headers": {"X-Key": "${MY_KEY}"}, "expand_variables": true});
    scratch.write("harness.toml", settings(json!({"far": table})));
    scratch.harness(&["trust"]).exits(1).says(r#"which get your variables {"MY_KEY", "WHERE"}"#);
}

#[test]
fn a_wrong_addition_is_explained_and_writes_nothing() {
    let scratch = with_workspace();
    for (words, cause) in [
        ("add 'a b' -- x", "ASCII letters"),
        ("add a ftp://host", "neither http:// nor https://"),
        ("add a http://127.0.0.1:1 --network", "cannot be mixed"),
        ("add a -H 'A: b' -- x", "cannot be mixed"),
        ("add a -e s3cret -- x", "--env NAME=VALUE"),
        ("add a --project --no-jail -- x", "cannot be used with"),
    ] {
        assert_lacks(mcp(&scratch, words).exits(2).says(cause).stderr, "s3cret");
    }
    mcp(&scratch, "list").exits(0).says("There are no MCP servers");
}

#[test]
fn what_add_would_grant_or_guess_is_said_or_refused() {
    let scratch = with_workspace();
    scratch.write("../server.sh", "");
    let at_home = scratch
        .command(&["mcp", "add", "a", "--", "sh", "server.sh"])
        .current_dir(&scratch.root)
        .output();
    Outcome::from(at_home.unwrap()).exits(2).says("your whole home folder");
    mcp(&scratch, "add b mcp.example.invalid/mcp").exits(2).says("could be a URL or a command");
    scratch.write("server.sh", "");
    mcp(&scratch, "add c -e KEY=secret -- sh server.sh").says("and can read that folder");
    let mode = scratch.home.join("config.toml").metadata().unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);
}

#[test]
fn a_projects_server_starts_in_the_same_folder_from_anywhere_in_it() {
    let scratch = with_workspace();
    Outcome::of(Command::new("git").arg("init").current_dir(&scratch.project)).ok();
    scratch.write("harness.toml", "");
    let folder = scratch.write("sub/server.sh", "touch started").parent().unwrap().to_owned();
    let add = ["mcp", "add", "a", "--project", "--", "sh", "server.sh"];
    Outcome::of(scratch.command(&add).current_dir(&folder)).ok();
    std::fs::remove_file(folder.join("started")).unwrap();
    mcp(&scratch, "list");
    assert!(folder.join("started").exists(), "{}", scratch.text("harness.toml"));
}

#[test]
fn the_question_of_trust_names_the_host_behind_a_variable() {
    let scratch = with_workspace();
    let server =
        json!({"url": "${DOCS_URL:-https://docs.example.invalid/mcp}", "expand_variables": true});
    scratch.write("harness.toml", settings(json!({"docs": server})));
    scratch.harness(&["trust"]).says("https://docs.example.invalid");
}
