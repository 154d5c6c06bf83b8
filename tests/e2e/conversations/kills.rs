//! `kill -9` at any moment.

use std::io::{BufRead, BufReader};
use std::process::Command;
use std::time::Duration;

use fastrand::Rng;
use harness_test_support::{ModelServer, Outcome, Response, Scratch};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::{
    answering, assert_lacks, edit, log_of, read, said, shell, state, turn, with_tools, write,
};
use crate::agent::signal_at;
use crate::fixtures::{assert_has, install, spawn, versioned, with_workspace};

const KILLS: u64 = 200;
const LINES: usize = 8000;

/// Large, so that a kill can fall within a write.
fn version(number: usize) -> String {
    format!("version {number}\n{}end\n", "the same line again\n".repeat(LINES))
}

fn script() -> Vec<Response> {
    let steps = [
        vec![edit("a", "version 0", "version 1")],
        vec![read("a"), read("b"), write("new/c", &version(0))],
        vec![shell("echo ran >> count; sed 's/version 0/version 1/' b > .b && mv .b b")],
        vec![edit("a", "version 1", "version 2"), edit("new/c", "version 0", "version 1")],
    ];
    steps.into_iter().map(Response::calls).chain([Response::answer("Done.")]).collect()
}

/// Returns the last event before the kill.
fn kill_and_resume(scratch: &Scratch, seed: u64) -> String {
    std::fs::remove_dir_all(&scratch.project).unwrap();
    ["a", "b"].iter().for_each(|path| _ = scratch.write(path, version(0)));
    let (before, mut random) = (state(scratch), Rng::with_seed(seed));
    let (after_event, pause) =
        (random.usize(..33), Duration::from_micros(random.u64(..30_000) >> random.u32(..6)));

    let server = ModelServer::scripted(script());
    let (mut child, mut events) =
        (spawn(&mut scratch.run_command(&server, &["--json"])), Vec::<Value>::new());
    for line in BufReader::new(child.stdout.take().unwrap()).lines().map_while(Result::ok) {
        events.extend(serde_json::from_str::<Value>(&line));
        if events.len() == after_event + 1 {
            std::thread::sleep(pause);
            child.kill().unwrap();
        }
    }
    child.wait().unwrap();
    for path in ["a", "b", "new/c"]
        .into_iter()
        .filter(|path| path.len() == 1 || scratch.project.join(path).exists())
    {
        assert!(
            (0..3).any(|number| scratch.text(path) == version(number)),
            "seed {seed}: {path} is half-written"
        );
    }

    // The server refuses a request in which a call lacks its result.
    let again = answering();
    scratch.run(&again, &["--session", events[0]["session"].as_str().unwrap()]).ok();
    let messages = again.last_request().messages();
    for finished in events.iter().filter(|event| event["type"] == "call_finished") {
        let result = messages.iter().find(|message| message["tool_call_id"] == finished["id"]);
        let whole = finished["content"][0]["text"].as_str().unwrap();
        let replaced = finished["brief"]["replaces_lines"].as_u64().unwrap_or(0) as usize;
        let brief = finished["brief"]["text"].as_str().into_iter();
        let sent: String = brief.chain(whole.split_inclusive('\n').skip(replaced)).collect();
        assert_eq!(result.and_then(|it| it["content"].as_str()), Some(&*sent), "seed {seed}");
    }
    let replies = messages.iter().filter(|message| message["role"] == "assistant").count();
    assert!(
        replies >= events.iter().filter(|event| event["type"] == "reply").count(),
        "seed {seed}"
    );
    assert!(
        std::fs::read(scratch.project.join("count")).unwrap_or_default().len() <= "ran\n".len(),
        "seed {seed}"
    );
    assert!(
        !state(scratch).keys().any(|path| path.to_string_lossy().contains(".harness-")),
        "seed {seed}: a staged file is left"
    );

    if state(scratch) != before {
        scratch.harness(&["undo"]).ok();
        assert_eq!(state(scratch), before, "seed {seed}");
    }
    scratch.harness(&["sessions", "prune", "--older-than", "0"]).ok();
    events.last().unwrap()["type"].as_str().unwrap().to_owned()
}

#[test]
fn after_each_of_200_seeded_kills_the_session_resumes_whole_and_no_file_is_half_written() {
    let scratch = with_tools();
    let moments: Vec<_> = (0..KILLS).map(|seed| kill_and_resume(&scratch, seed)).collect();
    for moment in ["step_started", "call_started", "snapshot"] {
        assert!(moments.iter().any(|it| it == moment), "no kill came after {moment}: {moments:?}");
    }
    assert!(moments.iter().filter(|it| *it != "turn_result").count() > 150, "{moments:?}");
}

#[test]
fn the_model_is_told_once_what_is_gone_and_which_call_may_have_run() {
    let scratch = with_tools();
    let steps = [
        ("start_process", json!({"command": "sleep 300"})),
        shell("echo once >> count; sleep 300"),
    ];
    let server = ModelServer::scripted(steps.map(|call| Response::calls([call])));
    let mut child = spawn(&mut scratch.run_command(&server, &[]));
    while std::fs::read(scratch.project.join("count")).unwrap_or_default().is_empty() {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(10));
    }
    child.kill().and_then(|()| child.wait()).unwrap();
    assert_has(scratch.harness(&["sessions", "list"]).ok(), "unfinished");

    let again = answering();
    (0..2).for_each(|_| _ = scratch.run(&again, &["--continue"]).ok());
    let told = said(&again.last_request());
    for words in [
        "may or may not have run",
        "stopped in the middle of the last turn",
        r#"are gone, as they ended when the harness last did: p1 (\"sleep 300\")"#,
    ] {
        assert_eq!(told.matches(words).count(), 1, "{words} in {told}");
    }
    assert_eq!(scratch.text("count"), "once\n");

    assert_has(scratch.harness(&["sessions", "export", "--format", "patch"]).ok(), "+once");
    scratch.harness(&["undo"]).ok();
    assert!(!scratch.project.join("count").exists());
}

#[test]
fn what_the_user_changes_after_a_kill_is_not_the_turns() {
    let scratch = with_tools();
    scratch.write("src/a", "");
    let server = ModelServer::scripted([Response::calls([write("made", ""), shell("sleep 300")])]);
    let session =
        signal_at(&scratch, &server, "files_changed", Signal::KILL).events()[0]["session"].clone();
    let pulse = log_of(&scratch, session.as_str().unwrap()).with_file_name("pulse");
    assert!(pulse.exists());
    super::by_hand(&scratch, "sleep 0.3; touch mine; mv src lib");
    assert_eq!(scratch.harness(&["undo"]).ok(), "removed  made\n");
    assert!(scratch.project.join("mine").exists() && scratch.project.join("lib/a").exists());
}

#[test]
fn a_full_disk_ends_the_turn_with_a_clear_message_and_all_that_was_finished_is_kept() {
    let scratch = with_workspace();
    scratch.write("a", "some text\n".repeat(300));
    turn(&scratch, [read("a")], &[]);
    let server = ModelServer::reacting(|_| Response::calls([read("a")]));
    // Past this size a write fails, as on a full disk, and may leave half a line.
    let (run, mut limited) = (scratch.run_command(&server, &["--json"]), Command::new("bash"));
    limited
        .args(["-c", "trap '' XFSZ; ulimit -f 40; exec \"$@\"", "bash"])
        .arg(run.get_program())
        .args(run.get_args());
    limited
        .env_clear()
        .envs(run.get_envs().filter_map(|(name, value)| Some((name, value?))))
        .current_dir(&scratch.project);
    let outcome = Outcome::of(&mut limited).exits(1);
    let reason = outcome.turn_result()["reason"].as_str().unwrap().to_owned();
    assert!(
        reason.contains("the session cannot be stored") && reason.contains("Make room on the disk"),
        "{reason}"
    );

    let again = answering();
    assert_lacks(scratch.run(&again, &["--continue"]).exits(0).stderr, "torn");
    let whole = again
        .last_request()
        .results()
        .iter()
        .filter(|result| result.contains("300\tsome text"))
        .count();
    assert!(whole > 2 && whole == outcome.events_of("call_finished").len(), "{whole}");
}

#[test]
fn a_package_version_that_is_gone_is_named_and_the_conversation_goes_on() {
    let (scratch, server) = (with_workspace(), answering());
    install(&scratch, &versioned(&scratch, "notes", "0.1.0", "")).ok();
    turn(&scratch, [("version", json!({}))], &[]);
    install(&scratch, &versioned(&scratch, "notes", "0.2.0", "")).ok();
    scratch
        .run(&server, &["--continue"])
        .says("had the package notes 0.1.0, and goes on with 0.2.0")
        .says("notes@=0.1.0")
        .ok();
    scratch.harness(&["uninstall", "notes"]).ok();
    scratch.run(&server, &["--continue"]).says("notes 0.2.0, and goes on without it").ok();
    assert_eq!(server.last_request().results(), ["0.1.0"]);
    assert_has(said(&server.last_request()), "goes on without it and its tools");
}
