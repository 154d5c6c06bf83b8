//! The session log: what it holds, and that it alone is enough to go on.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use harness_test_support::{ModelServer, Outcome, Response, Scratch};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::agent::signal_at;
use crate::fixtures::{action, assert_has, spawn, with_probe, with_workspace};

fn session_of(outcome: &Outcome) -> String {
    outcome.events()[0]["session"].as_str().unwrap().to_owned()
}

fn log_path(scratch: &Scratch, session: &str) -> PathBuf {
    scratch.home.join("sessions").join(session).join("log.jsonl")
}

fn answering() -> ModelServer {
    ModelServer::reacting(|_| Response::answer("Done."))
}

#[test]
fn the_log_names_each_package_stores_large_payloads_once_and_rebuilds_the_conversation() {
    let scratch = with_workspace();
    scratch.write("big.txt", "a large payload\n".repeat(1000));
    let read = || Response::call("read_file", json!({"path": "big.txt"}));
    let first = ModelServer::scripted([read(), read(), Response::answer("Done.")]);
    let session = session_of(&scratch.run(&first, &["--json"]).exits(0));

    let log = fs::read_to_string(log_path(&scratch, &session)).unwrap();
    let opened: Value = serde_json::from_str(log.lines().next().unwrap()).unwrap();
    assert_eq!((&opened["format"], &opened["agent"]), (&json!(1), &json!("main")));
    assert_eq!(
        opened["packages"][0]["sha256"],
        scratch.harness(&["list", "--json"]).json()[0]["sha256"]
    );
    assert!(!log.contains("a large payload"));
    assert_eq!(scratch.snapshot(&log_path(&scratch, &session).with_file_name("blobs")).len(), 1);

    let second = answering();
    scratch.run(&second, &["--session", &session]).ok();
    let mut expected = first.last_request().messages();
    expected.extend([
        json!({"role": "assistant", "content": "Done."}),
        json!({"role": "user", "content": "Do the task."}),
    ]);
    assert_eq!(second.last_request().messages(), expected);
    assert!(fs::read_to_string(log_path(&scratch, &session)).unwrap().starts_with(&log));
}

#[test]
fn after_a_cancel_or_a_kill_every_call_has_its_result() {
    let scratch = with_probe("");
    for (signal, running) in
        [(Signal::INT, "was cancelled"), (Signal::KILL, "may or may not have run")]
    {
        let sleep = || ("peek", action("runaway.sleep", "", ""));
        let calls = [
            ("probe", action("session.count", "", "")),
            sleep(),
            sleep(),
            ("write_file", json!({"path": "late", "content": ""})),
        ];
        let session = session_of(&signal_at(
            &scratch,
            &ModelServer::scripted([Response::calls(calls)]),
            "call_progress",
            signal,
        ));

        let server = answering();
        scratch.run(&server, &["--session", &session]).ok();
        let results = server.last_request().results();
        assert_eq!(
            (results[0].as_str(), results[3].as_str()),
            ("1", "Error: Not run: the turn ended first.")
        );
        assert_has(&results[1], running);
        assert!(!scratch.project.join("late").exists());
    }
}

#[test]
fn state_belongs_to_its_session_and_survives_a_resume() {
    let scratch = with_probe("");
    let set = scratch
        .harness(&["call", "probe", &action("session.set", "key", "kept").to_string(), "--json"])
        .exits(0)
        .json();
    let again = |name| {
        scratch
            .harness(&[
                "call",
                "probe",
                &action(name, "key", "").to_string(),
                "--session",
                set["session"].as_str().unwrap(),
            ])
            .ok()
    };
    assert_eq!(scratch.call("probe", action("session.get", "key", "")).ok(), "unset\n");
    assert_eq!(
        ["session.get", "session.keys", "session.remove", "session.get"].map(again),
        ["kept\n", "key\n", "removed\n", "unset\n"]
    );
}

#[test]
fn a_torn_last_line_is_dropped_and_other_damage_is_named() {
    let (scratch, server) = (with_workspace(), answering());
    let session = session_of(&scratch.run(&server, &["--json"]));
    let append = |text: &str| {
        fs::File::options()
            .append(true)
            .open(log_path(&scratch, &session))
            .unwrap()
            .write_all(text.as_bytes())
            .unwrap()
    };

    append(r#"{"type":"reply","te"#);
    scratch.run(&server, &["--session", &session]).says("last line was torn").ok();
    scratch.run(&server, &["--session", &session]).ok();
    assert_eq!(server.last_request().messages().len(), 6);

    append("{\"type\":\"session_opened\",\"format\":2}\n");
    scratch
        .run(&server, &["--session", &session])
        .fails("log.jsonl, line")
        .says("it is in format 2");
}

#[test]
fn a_session_must_exist_belong_here_and_be_free() {
    let (scratch, server) = (with_workspace(), answering());
    let session = session_of(&scratch.run(&server, &["--json"]));
    scratch.run(&server, &["--session", "../sessions"]).exits(2).says("there is no session");
    scratch.write("inner/a", "");
    scratch.run(&server, &["--session", &session, "--folder", "inner"]).exits(2).says("belongs to");

    let (asked, is_asked) = std::sync::mpsc::channel();
    let stalling = ModelServer::reacting(move |_| {
        asked.send(()).unwrap();
        Response::raw(200, "").then_stall()
    });
    let mut holder = spawn(&mut scratch.run_command(&stalling, &["--session", &session]));
    is_asked.recv().unwrap();
    let second = scratch.run(&server, &["--session", &session]);
    holder.kill().and_then(|()| holder.wait()).unwrap();
    second.fails("is open in another process");
}
