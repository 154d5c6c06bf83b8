//! `--output`: the answer in a file.

use std::fs::File;

use harness_test_support::{ModelServer, Outcome, Response};

use super::{answering, read, shell, with_tools};
use crate::fixtures::{make_fifo, with_workspace};

#[test]
fn the_file_gets_the_answer_only_if_the_task_is_done() {
    let scratch = with_workspace();
    let failing = ModelServer::scripted([]);
    scratch.run(&failing, &["--output", "out.md"]).exits(1);
    assert_eq!(scratch.project.read_dir().unwrap().count(), 0);

    scratch.write("out.md", "An earlier and longer answer.");
    let unfinished =
        ModelServer::scripted([Response::calls([read("a")]), Response::answer("Half.")]);
    scratch.run(&unfinished, &["--output", "out.md", "--max-steps", "1"]).exits(3);
    assert_eq!(scratch.text("out.md"), "An earlier and longer answer.");

    assert_eq!(scratch.run(&answering(), &["--output", "out.md"]).ok(), "Done.\n");
    assert_eq!(scratch.text("out.md"), "Done.\n");
}

#[test]
fn with_a_schema_and_events_the_file_has_only_the_json() {
    let scratch = with_workspace();
    scratch.write("schema.json", r#"{"type": "array"}"#);
    let server = ModelServer::scripted([Response::answer("```json\n[1]\n```")]);
    scratch.run(&server, &["--json", "--output-schema", "schema.json", "-o", "../out"]).exits(0);
    assert_eq!(scratch.text("../out"), "[1]\n");
}

#[test]
fn a_path_that_cannot_be_written_fails_before_any_request() {
    let (scratch, server) = (with_workspace(), answering());
    scratch.write("folder/file", "");
    scratch.link("out", scratch.write("../profile", "mine"));
    scratch.link("up", "..");
    scratch.link("hook", scratch.write(".git/hooks/pre-commit", ""));
    for (path, cause) in [
        ("missing/a", "No such file"),
        ("folder", "Is a directory"),
        ("new/", "names a folder"),
        ("folder/file/a", "Not a directory"),
        (&"a".repeat(300), "too long"),
        ("out", "is a symlink"),
        ("up/profile", "is a symlink"),
        ("hook", "is a symlink"),
    ] {
        scratch.run(&server, &["--output", path]).exits(2).says("cannot be written").says(cause);
    }
    assert!(server.requests().is_empty());
    assert_eq!(scratch.harness(&["sessions", "list", "--json"]).json(), serde_json::json!([]));
}

#[test]
fn a_symlink_that_the_turn_makes_is_not_followed() {
    let scratch = with_tools();
    scratch.write("../outside/answer", "mine");
    scratch.write("results/old", "");
    let run = |script: &str, path: &str| {
        let replies = [Response::calls([shell(script)]), Response::answer("Done.")];
        scratch.run(&ModelServer::scripted(replies), &["--output", path])
    };
    run("ln -s ../outside/answer answer", "answer").exits(0);
    assert_eq!(scratch.text("answer"), "Done.\n");
    let outcome = run("rm -r results; ln -s ../outside results", "results/answer");
    assert_eq!(outcome.fails("has become a symlink").stdout, "Done.\n");
    assert_eq!(scratch.text("../outside/answer"), "mine");
}

#[test]
fn a_symlink_a_pipe_and_stdout_stay_what_they_are() {
    let (scratch, server) = (with_workspace(), answering());
    scratch.link("../latest", scratch.write("first", ""));
    scratch.run(&server, &["--output", "../latest"]).ok();
    assert_eq!(scratch.text("first"), "Done.\n");

    let pipe = scratch.root.join("pipe");
    make_fifo(&pipe);
    let reader = std::thread::spawn(move || std::fs::read_to_string(pipe).unwrap());
    scratch.run(&server, &["--output", "../pipe"]).ok();
    assert_eq!(reader.join().unwrap(), "Done.\n");

    let log = File::options().append(true).open(scratch.write("log", "Before.\n")).unwrap();
    Outcome::of(scratch.run_command(&server, &["--output", "log"]).stdout(log)).ok();
    assert_eq!(scratch.text("log"), "Before.\nDone.\n");
}

#[test]
fn only_the_users_own_settings_can_name_the_file() {
    let (scratch, server) = (with_workspace(), answering());
    scratch.configure("output = 'last.md'");
    scratch.run(&server, &[]).ok();
    assert_eq!(scratch.text("../home/last.md"), "Done.\n");
    for (file, text) in [("harness.toml", "output = '../made'"), (".env", "HARNESS_OUTPUT=../made")]
    {
        let path = scratch.write(file, text);
        scratch.run(&server, &["--trust"]).exits(2).says("names a file to write");
        std::fs::remove_file(path).unwrap();
    }
    assert!(!scratch.root.join("made").exists());
}
