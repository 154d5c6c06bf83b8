//! The model gets shorter results than programs do.

use harness_test_support::{ModelServer, Outcome, Response, sha256};
use serde_json::json;

use super::{against, answering, assert_lacks, edit, log_of, read, with_tools};
use crate::fixtures::assert_has;

#[test]
fn the_model_gets_each_path_once_and_short_hashes_while_json_keeps_its_form() {
    let scratch = with_tools();
    let (before, after) = ("one\nfox\ntwo\nthree\nfour\nfox\n", "1\nfox\ntwo\nthree\nfour\nfox\n");
    scratch.write("src/a.txt", before);
    scratch.write("src/b.txt", "fox\n");
    let search = json!({"pattern": "fox", "context": 1});
    let full_search = "src/a.txt-1-one\nsrc/a.txt:2:fox\nsrc/a.txt-3-two\n--\nsrc/a.txt-5-four\nsrc/a.txt:6:fox\n--\nsrc/b.txt:1:fox\n";
    assert_eq!(scratch.call("grep", search.clone()).ok(), full_search);

    let calls = [("grep", search), read("src/a.txt"), edit("src/a.txt", "one", "1")];
    let steps = calls.map(|(tool, arguments)| Response::call(tool, arguments));
    let server = ModelServer::scripted(steps.into_iter().chain([Response::answer("Done.")]));
    let outcome = scratch.run(&server, &["--json"]).exits(0);
    let lines = "1\tone\n2\tfox\n3\ttwo\n4\tthree\n5\tfour\n6\tfox\n";
    let worded = |search: &str, digits: usize| {
        [
            search.to_owned(),
            format!("src/a.txt: lines 1-6 of 6, sha256 {}\n{lines}", &sha256(before)[..digits]),
            format!("Edited src/a.txt: 1 change at line 1. sha256 {}", &sha256(after)[..digits]),
        ]
    };
    let brief = worded("src/a.txt\n1-one\n2:fox\n3-two\n5-four\n6:fox\nsrc/b.txt\n1:fox\n", 8);
    assert_eq!(server.last_request().results(), brief);
    let events = outcome.events_of("call_finished");
    let in_json: Vec<_> =
        events.iter().map(|it| it["content"][0]["text"].as_str().unwrap()).collect();
    assert_eq!(in_json, worded(full_search, 64));

    // A resumed conversation has the same bytes, although the log holds the file's lines only once.
    let session = outcome.turn_result()["session"].as_str().unwrap().to_owned();
    let resumed = answering();
    Outcome::of(&mut against(&scratch, &resumed, &["run", "Go on.", "--session", &session])).ok();
    assert_eq!(resumed.last_request().results(), brief);
    let log = std::fs::read_to_string(log_of(&scratch, &session)).unwrap();
    assert_eq!(log.matches("4\\tthree").count(), 1);
}

#[test]
fn a_brief_result_is_masked_and_truncated_like_any_other() {
    let scratch = with_tools();
    let key = "dummy-key-0123456789abcdef";
    let long_path = format!("{}/notes.txt", "folder/".repeat(10));
    scratch.write(&long_path, format!("line {key}\n{}", "line of text\n".repeat(199)));
    scratch.configure("max_result_chars = 1500");
    let search = |count| Response::call("grep", json!({"pattern": "line", "max_results": count}));
    let server = ModelServer::scripted([search(40), search(200), Response::answer("Done.")]);
    Outcome::of(scratch.run_command(&server, &[]).env("HARNESS_API_KEY", key)).ok();
    let results = server.last_request().results();
    assert_has(&results[0], "\n39:line of text\n40:line of text\n[Stopped at 40");
    assert_lacks(&results[0], "left out");
    let saved = results[1].split_once("is saved in ").unwrap().1.split_once(" ]").unwrap().0;
    let saved = std::fs::read_to_string(saved).unwrap();
    assert_has(&saved, "\n100:line of text\n");
    [&results[0], &results[1], &saved].into_iter().for_each(|text| assert_lacks(text, key));
}

#[test]
fn a_match_keeps_its_indentation_only_where_that_says_something() {
    let scratch = with_tools();
    scratch.write("a", "\t  fox\n");
    let searches = [
        json!({"pattern": "fox"}),
        json!({"pattern": "\t"}),
        json!({"pattern": "fox", "context": 1}),
    ];
    let calls = Response::calls(searches.map(|arguments| ("grep", arguments)));
    let server = ModelServer::scripted([calls, Response::answer("Done.")]);
    scratch.run(&server, &[]).ok();
    assert_eq!(server.last_request().results(), ["a\n1:fox\n", "a\n1:\t  fox\n", "a\n1:\t  fox\n"]);
}
