//! What users stored with a release opens, whole, in every later one. Each folder `release-*` of
//! tests/fixtures was written by that release, and never changes.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use harness_test_support::Scratch;
use serde_json::json;

use crate::conversations::{answering, said};
use crate::fixtures::{assert_has, checkout, empty_home};

const SESSION: &str = "20261226-000000-00000001";

/// `@ROOT@` stands for the folder that it was made in.
fn first_release() -> Scratch {
    let (scratch, source) = (empty_home(), checkout().join("tests/fixtures/release-0.1"));
    for path in scratch.snapshot(&source).into_keys().filter(|it| it.is_file()) {
        let content = match String::from_utf8(fs::read(&path).unwrap()) {
            Ok(text) => text.replace("@ROOT@", scratch.root.to_str().unwrap()).into_bytes(),
            Err(binary) => binary.into_bytes(),
        };
        let copy = scratch
            .write(&format!("../{}", path.strip_prefix(&source).unwrap().display()), content);
        fs::set_permissions(copy, fs::Permissions::from_mode(0o644)).unwrap();
    }
    scratch
}

#[test]
fn settings_and_keys_hold() {
    let config =
        first_release().harness(&["config", "--json", "--model", "fast"]).json().to_string();
    for kept in [r#""value":77"#, "*.private", "openai/small", "keys.toml"] {
        assert_has(&config, kept);
    }
}

#[test]
fn packages_grants_trust_the_lock_and_the_registry_hold() {
    let scratch = first_release();
    assert_eq!(scratch.call("version", json!({})).ok(), "1.0.0\n");
    assert_has(scratch.harness(&["grants", "list"]).ok(), "withheld: files=write");
    scratch.harness(&["verify"]).exits(0);
    let lock = scratch.text("harness.lock");

    fs::remove_dir_all(scratch.home.join("packages")).unwrap();
    scratch.harness(&["install", "--trust", "--yes"]).exits(0);
    scratch.harness(&["call", "version", "--trust"]).exits(0);
    assert_eq!(scratch.text("harness.lock"), lock);
}

#[test]
fn what_was_uninstalled_stays_so() {
    let tools = first_release().harness(&["list", "--json", "--folder", ".."]).json();
    assert_eq!(
        tools.as_array().unwrap().iter().map(|it| &it["name"]).collect::<Vec<_>>(),
        ["quiz"]
    );
}

#[test]
fn a_session_is_shown_replayed_undone_and_goes_on() {
    let (scratch, server) = (first_release(), answering());
    assert_eq!(scratch.harness(&["sessions", "list", "--json"]).json()[0]["id"], SESSION);
    assert_eq!(scratch.harness(&["sessions", "show"]).ok().matches("A long answer.").count(), 600);
    assert_has(scratch.harness(&["sessions", "export", "--format", "patch"]).ok(), "-old\n+new\n");
    scratch.harness(&["sessions", "replay"]).exits(1).says("`harness pin workspace@=0.1.0`");
    scratch.harness(&["pin", "workspace@=0.1.0", "--yes"]).exits(0);
    assert_eq!(scratch.harness(&["sessions", "replay", "--json"]).exits(0).json()["calls_run"], 2);
    scratch.harness(&["undo"]).exits(0);
    assert_eq!(scratch.text("note.txt"), "old\n");
    scratch.run(&server, &["--continue"]).exits(0);
    ["Change the note", "Edited note.txt", "A long answer."]
        .iter()
        .for_each(|it| assert_has(said(&server.last_request()), it));
}

#[test]
fn a_report_can_be_compared() {
    let scratch = first_release();
    scratch.harness(&["bench", "q.jsonl", "--control", "untouched", "--output", "new"]).exits(0);
    assert_eq!(
        scratch.harness(&["bench", "compare", "run", "new", "--json"]).json()["pass_rate"],
        json!([1.0, 0.0])
    );
}
