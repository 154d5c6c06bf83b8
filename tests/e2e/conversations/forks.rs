//! `harness sessions fork`, `rename` and `search`.

use harness_test_support::{ModelServer, Outcome, Response, Scratch, eventually};
use serde_json::json;

use super::{against, answering, assert_lacks, read, said, shell, turn, with_tools, write};
use crate::fixtures::{assert_has, with_workspace};

fn fork(scratch: &Scratch, arguments: &[&str]) -> String {
    scratch.harness(&[&["sessions", "fork"], arguments].concat()).ok().trim().to_owned()
}

#[test]
fn a_fork_has_the_first_turns_and_the_original_stays_byte_for_byte() {
    let scratch = with_workspace();
    let original = turn(&scratch, [write("first", &"long ".repeat(3000))], &[]);
    turn(&scratch, [write("second", "")], &["--continue"]);
    let folder = scratch.home.join("sessions").join(&original);
    let before = scratch.snapshot(&folder);
    for (turn, hint) in [("0", "from 1 to 2"), ("3", "from 1 to 2")] {
        scratch.harness(&["sessions", "fork", "--turn", turn]).exits(2).says(hint);
    }

    let id = fork(&scratch, &[&original, "--turn", "1"]);
    let server = answering();
    scratch.run(&server, &["--session", &id]).ok();
    assert_has(said(&server.last_request()), "long long");
    assert_lacks(said(&server.last_request()), "second");
    assert_eq!(scratch.snapshot(&folder), before);
    assert_eq!(scratch.text("second"), "");

    let whole =
        scratch.harness(&["sessions", "fork", &original, "--name", "copy", "--json"]).json();
    assert_eq!(
        [&whole["turns"], &whole["forked_from"], &whole["name"]],
        [&json!(2), &json!(original), &json!("copy")]
    );
    scratch.harness(&["sessions", "replay", "copy"]).ok();
    scratch.harness(&["sessions", "export", "copy", "--format", "atif"]).ok();
}

#[test]
fn a_turn_that_is_changing_files_is_left_out_of_a_fork() {
    let scratch = with_tools();
    turn(&scratch, [write("first", "")], &[]);
    let script = "touch one; until [ -e go ]; do sleep 0.05; done; touch two";
    let server =
        ModelServer::scripted([Response::calls([shell(script)]), Response::answer("Done.")]);
    std::thread::scope(|scope| {
        scope.spawn(|| scratch.run(&server, &["--continue"]).ok());
        eventually(|| scratch.project.join("one").exists().then_some(()), String::new);
        let refused = scratch.harness(&["sessions", "fork", "--turn", "2"]);
        let forked = scratch.harness(&["sessions", "fork", "--json"]);
        scratch.write("go", "");
        assert_has(refused.stderr, "turn 2 has not ended");
        assert_eq!(forked.json()["turns"], 1);
    });
    assert_has(scratch.harness(&["undo"]).ok(), "removed  one\nremoved  two\n");
}

#[test]
fn a_turn_that_a_fork_shares_is_undone_once() {
    let scratch = with_workspace();
    let original = turn(&scratch, [write("first", "")], &[]);
    turn(&scratch, [write("second", "")], &["--continue"]);
    fork(&scratch, &[]);
    assert_eq!(scratch.harness(&["undo"]).ok(), "removed  second\n");
    fork(&scratch, &[&original, "--turn", "1"]);
    assert_eq!(scratch.harness(&["undo"]).ok(), "removed  first\n");
    scratch.harness(&["undo"]).fails("nothing to undo");
    assert_eq!(scratch.harness(&["redo"]).ok(), "created  first\n");
    assert_eq!(scratch.harness(&["redo"]).ok(), "created  second\n");
}

#[test]
fn a_fork_reads_saved_outputs_and_keeps_the_egress_guard_also_after_its_original_is_pruned() {
    let scratch = with_tools();
    let server =
        ModelServer::scripted([Response::calls([shell("seq 20000")]), Response::answer("Done.")]);
    let first = scratch.run(&server, &["--json"]);
    let saved = first.events_of("call_finished")[0]["saved"].as_str().unwrap().to_owned();
    let original = first.turn_result()["session"].as_str().unwrap().to_owned();
    let child = fork(&scratch, &[]);
    let grandchild = fork(&scratch, &[&child]);
    scratch
        .harness(&["sessions", "prune", &original, &child])
        .says("stay for as long as its forks do")
        .exits(0);
    assert_eq!(
        scratch.harness(&["sessions", "list", "--json"]).json().as_array().unwrap().len(),
        1
    );

    let calls = [
        read(&saved),
        ("read_output", json!({"id": "p1", "offset": 0, "length": 6})),
        shell("true"),
    ];
    let server = ModelServer::scripted([Response::calls(calls), Response::answer("Done.")]);
    scratch.run(&server, &["--session", &grandchild]).ok();
    let results = server.last_request().results();
    assert_has(&results[1], "p1 exited");
    assert_has(&results[2], "1\n2\n3");
    assert_has(&results[3], "p2 exited");
    assert_has(
        scratch.harness(&["sessions", "audit", &grandchild]).ok(),
        "the output of a command",
    );

    scratch.harness(&["sessions", "prune", &grandchild]).ok();
    assert_eq!(std::fs::read_dir(scratch.home.join("sessions")).unwrap().count(), 0);
}

#[test]
fn a_conversation_is_found_by_its_name_and_by_what_was_said() {
    let scratch = with_workspace();
    let say = |task: &str, answer: &str| {
        let server = ModelServer::scripted([Response::answer(answer)]);
        let outcome = Outcome::of(&mut against(&scratch, &server, &["run", task, "--json"]));
        outcome.turn_result()["session"].as_str().unwrap().to_owned()
    };
    let parser = say("Fix the parser", "In the end it was the fault of the TOKENIZER alone.");
    let cache = say("修复缓存", "Done.");
    let found = |words: &[&str]| -> Vec<_> {
        let found = scratch.harness(&[&["sessions", "search", "--json"], words].concat()).json();
        found.as_array().unwrap().iter().map(|it| it["id"].as_str().unwrap().to_owned()).collect()
    };
    assert_eq!(found(&["tokenizer", "Parser"]), [parser.as_str()]);
    assert_eq!(found(&["缓存"]), [cache.as_str()]);
    assert!(found(&["parser 缓存"]).is_empty());
    assert_has(
        scratch.harness(&["sessions", "search", "tokenizer"]).ok(),
        "…the fault of the TOKENIZER",
    );

    scratch.harness(&["sessions", "rename", &parser, " lexer  bug "]).ok();
    scratch.harness(&["sessions", "rename", &cache, "lexer bug"]).exits(2).says(&parser);
    scratch
        .harness(&["sessions", "rename", &cache, "a\x1b[2J"])
        .exits(2)
        .says("no control characters");
    assert_eq!(found(&["lexer"]), [parser.as_str()]);
    assert_has(scratch.harness(&["sessions", "list"]).ok(), "[lexer bug] Fix the parser");
    assert_eq!(turn(&scratch, [], &["--session", "lexer bug"]), parser);
    scratch.harness(&["sessions", "rename", "lexer bug", ""]).ok();
    scratch.harness(&["sessions", "show", "lexer bug"]).exits(2);
}
