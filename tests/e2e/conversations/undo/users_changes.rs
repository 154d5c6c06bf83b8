//! Undo takes back the agent's changes only, and what it removes can be recovered.

use harness_test_support::{ModelServer, Response};
use rustix::process::Signal;
use serde_json::json;

use super::Step::{Agent, User};
use super::{interleaved, pad};
use crate::agent::signal_at;
use crate::conversations::{by_hand, edit, read, shell, turn, with_tools, write};
use crate::fixtures::{assert_has, spawn};

#[test]
fn files_that_the_user_saves_while_the_model_thinks_are_left_alone() {
    for is_watched in [false, true] {
        let scratch = with_tools();
        by_hand(&scratch, "echo 0 > a; echo 0 > notes; echo 0 > last");
        if is_watched {
            pad(&scratch);
        }
        let run = interleaved(
            &scratch,
            [
                Agent(shell("echo 1 > a")),
                User("echo mine > notes; echo mine > new"),
                Agent(read("notes")),
                Agent(write("made", "")),
                User("echo mine > last"),
            ],
        );
        let paths = |kind| -> Vec<_> {
            let events = run.events_of(kind);
            let changes = events.iter().flat_map(|it| it["changes"].as_array().unwrap());
            changes.map(|it| it["path"].clone()).collect()
        };
        assert_eq!(paths("files_changed"), ["a", "made"]);
        assert_eq!(paths("user_edited"), ["new", "notes", "last"]);
        scratch.harness(&["sessions", "replay"]).says("Ran 2 calls again").ok();

        assert_eq!(scratch.harness(&["undo"]).ok(), "restored  a\nremoved   made\n");
        assert_eq!(by_hand(&scratch, "cat a notes new last"), "0\nmine\nmine\nmine\n");
    }
}

#[test]
fn where_both_changed_a_file_it_stops_and_partly_gives_the_users_version() {
    let scratch = with_tools();
    by_hand(&scratch, "echo 0 | tee both first last");
    interleaved(
        &scratch,
        [
            Agent(shell("echo 1 > both; echo 1 > last")),
            User("echo mine | tee both first last"),
            Agent(shell("rm both first")),
        ],
    );
    scratch.harness(&["undo"]).fails("both you and that turn changed: both\n");
    assert!(!scratch.project.join("first").exists());
    scratch.harness(&["undo", "--partly"]).says("last (changed since)").ok();
    assert_eq!(by_hand(&scratch, "cat both first last"), "mine\nmine\nmine\n");
}

#[test]
fn a_background_process_counts_as_running_only_until_it_ends() {
    let scratch = with_tools();
    let process = json!({"command": "until [ -e go ]; do sleep 0.02; done; echo 1 > late"});
    let is_logged =
        r#"until grep -q '"path":"late"' ../home/sessions/*/log.jsonl; do sleep 0.02; done"#;
    interleaved(
        &scratch,
        [Agent(("start_process", process)), User("touch go"), User(is_logged), User("touch mine")],
    );
    assert_eq!(scratch.harness(&["undo"]).ok(), "removed  go\nremoved  late\n");
}

#[test]
fn after_a_kill_while_the_model_thinks_nothing_more_is_the_turns() {
    let scratch = with_tools();
    let project = scratch.project.clone();
    let server = ModelServer::reacting(move |request| match request.number {
        0 => Response::calls([write("made", "")]),
        _ => {
            std::fs::write(project.join("mine"), "").unwrap();
            Response::deltas([json!({"content": "Hm"})], "").in_pieces_of(1).then_stall()
        }
    });
    signal_at(&scratch, &server, "text_delta", Signal::KILL);
    assert_eq!(scratch.harness(&["undo"]).ok(), "removed  made\n");
    assert!(scratch.project.join("mine").exists());
}

#[test]
fn what_a_killed_command_did_is_undone_even_after_another_session_changed_the_same_file() {
    let scratch = with_tools();
    scratch.write("a", "0");
    let server = ModelServer::scripted([Response::calls([shell("echo 1 > a; sleep 300")])]);
    let mut child = spawn(&mut scratch.run_command(&server, &[]));
    by_hand(&scratch, "timeout 100 sh -c 'until grep -q 1 a; do sleep 0.02; done'");
    child.kill().and_then(|()| child.wait()).unwrap();
    turn(&scratch, [shell("sleep 0.3; echo 2 > a")], &[]);
    for expected in ["1\n", "0"] {
        scratch.harness(&["undo"]).ok();
        assert_eq!(scratch.text("a"), expected);
    }
}

#[test]
fn what_an_undo_or_a_redo_replaced_can_be_recovered_after_more_turns_and_a_prune() {
    let scratch = with_tools();
    by_hand(&scratch, "echo old > a; echo '*.log' > .gitignore");
    let session = turn(&scratch, [edit("a", "old", "new"), shell("echo kept > x.log")], &[]);
    scratch.harness(&["sessions", "recover"]).says("No undo or redo").ok();
    scratch.harness(&["undo"]).says(&format!("`harness sessions recover {session}`")).ok();
    scratch.harness(&["redo"]).ok();
    let later = turn(&scratch, [shell("rm a x.log")], &[]);
    scratch.harness(&["sessions", "prune", &later]).ok();

    let listed = scratch.harness(&["sessions", "recover", &session]).ok();
    assert_has(&listed, "recovered/1-before-undo-of-turn-1/a\n");
    assert_eq!(by_hand(&scratch, "cat recovered/*/*"), "new\nkept\nold\n");
    scratch.harness(&["sessions", "recover", &session]).fails("--output");
}

#[test]
fn an_ignored_file_that_both_wrote_is_left_and_stops_undo_only_if_the_turn_removed_it() {
    let scratch = with_tools();
    by_hand(
        &scratch,
        "printf '%s\n' '*.log' out/ > .gitignore; mkdir out; echo 0 | tee a server.log out/report",
    );
    interleaved(
        &scratch,
        [
            Agent(shell("echo 1 | tee a server.log test.log out/report")),
            User("echo mine > server.log"),
            Agent(shell("echo 2 >> server.log")),
        ],
    );
    by_hand(&scratch, "echo mine | tee test.log out/report");
    let undo = scratch.harness(&["undo"]).says("server.log (ignored, and you changed it too)");
    assert_eq!(undo.ok(), "restored  a\n");
    assert_eq!(by_hand(&scratch, "cat server.log test.log out/report"), "mine\n2\nmine\nmine\n");
    scratch.harness(&["sessions", "recover", "-o", "../out"]).ok();
    assert_eq!(scratch.text("../out/not-restored-from-before-turn-1/server.log"), "mine\n");

    turn(&scratch, [shell("rm a test.log")], &[]);
    scratch.write("test.log", "again");
    scratch.harness(&["undo"]).fails("changed since that turn: test.log");
}
