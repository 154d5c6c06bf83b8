//! `--continue`, and listing and pruning sessions.

use std::time::{Duration, SystemTime};

use harness_test_support::{ModelServer, Response};
use rustix::process::Signal;
use serde_json::json;

use super::{answering, by_hand, edit, log_of, read, turn};
use crate::agent::signal_at;
use crate::fixtures::{assert_has, with_workspace};

#[test]
fn this_folders_sessions_come_first_and_continue_takes_the_latest_of_them() {
    let (scratch, server) = (with_workspace(), answering());
    scratch.write("../other/a", "");
    scratch.run(&server, &["--continue"]).exits(2).says("there is no conversation in");
    let (older, newer) = (turn(&scratch, [], &[]), turn(&scratch, [read("a")], &[]));
    let elsewhere = turn(&scratch, [], &["--folder", "../other"]);
    scratch.call("glob", json!({"pattern": "*"})).ok();
    assert_eq!(turn(&scratch, [], &["--continue"]), newer);
    assert_eq!(turn(&scratch, [], &["--session", &older[older.len() - 8..]]), older);
    scratch.run(&server, &["--session", "2"]).exits(2).says("fits 4 sessions");

    let listed = scratch.harness(&["sessions", "list", "--json"]).json();
    let rows: Vec<_> = listed
        .as_array()
        .unwrap()
        .iter()
        .map(|it| json!([it["id"], it["is_here"], it["turns"]]))
        .collect();
    assert_eq!(
        rows,
        [json!([older, true, 2]), json!([newer, true, 2]), json!([elsewhere, false, 1])]
    );
    assert_has(scratch.harness(&["sessions", "list"]).ok(), "1 turn   done  Do the task. (in \"");
    let events = scratch.harness(&["sessions", "show", &newer, "--json"]);
    assert_eq!(events.events_of("call_started")[0]["arguments"], json!({"path": "a"}));

    std::fs::write(log_of(&scratch, &elsewhere), "rubbish\n").unwrap();
    assert_has(scratch.harness(&["sessions", "list"]).ok(), "damaged");
}

#[test]
fn a_limit_a_failure_or_a_cancel_ends_the_turn_and_not_the_conversation() {
    let scratch = with_workspace();
    let looking = ModelServer::reacting(|_| Response::call("glob", json!({"pattern": "*"})));
    signal_at(
        &scratch,
        &ModelServer::scripted([Response::raw(200, "").then_stall()]),
        "step_started",
        Signal::INT,
    )
    .exits(130);
    scratch.run(&looking, &["--continue", "--max-steps", "1"]).exits(3);
    scratch.run(&ModelServer::scripted([]), &["--continue"]).exits(1);
    let server = answering();
    scratch.run(&server, &["--continue"]).ok();
    assert_eq!(
        server
            .last_request()
            .messages()
            .iter()
            .filter(|it| it["content"] == "Do the task.")
            .count(),
        4
    );
}

#[test]
fn prune_removes_old_sessions_and_the_copies_that_only_they_needed() {
    let scratch = with_workspace();
    scratch.write("a", "oldest");
    let old = turn(&scratch, [edit("a", "oldest", "middle")], &[]);
    let recent = turn(&scratch, [edit("a", "middle", "newest")], &[]);
    let log = std::fs::File::options().append(true).open(log_of(&scratch, &old)).unwrap();
    log.set_modified(SystemTime::now() - Duration::from_secs(31 * 86_400)).unwrap();
    let copies =
        || by_hand(&scratch, "grep -rhoE 'oldest|middle|newest' ../home/snapshots | sort | xargs");

    assert_eq!(
        scratch.harness(&["sessions", "prune", "--dry-run"]).says("Would remove 1 session").ok(),
        format!("{old}\n")
    );
    log.lock().unwrap();
    scratch.harness(&["sessions", "prune"]).says("stays, as it is open").ok();
    assert_eq!(copies(), "middle newest oldest\n");
    drop(log);
    scratch.harness(&["sessions", "prune", &recent, "unknown"]).exits(2);
    scratch.harness(&["sessions", "prune"]).says("Removed 1 session").ok();
    assert_eq!(copies(), "middle newest\n");

    scratch.harness(&["undo"]).ok();
    assert_eq!(scratch.text("a"), "middle");
    scratch.harness(&["sessions", "prune", &recent]).ok();
    assert_eq!(by_hand(&scratch, "find ../home/snapshots ../home/sessions -type f"), "");
}
