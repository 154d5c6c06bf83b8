//! When processes end, and that none is left.

use harness_test_support::Scratch;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use super::{
    Jailed, NAMESPACES, eventually, first_output, in_both, is_sleeping, passed, script, shell,
    unique_seconds,
};
use crate::fixtures::{BINARY, and_terminal, assert_has, spawn};

/// Sleeps in a pipeline, in a session of its own, and deaf to TERM. Each would outlast the test.
pub fn stubborn(seconds: &str) -> String {
    format!("(setsid sleep {seconds} &); (trap '' TERM; sleep {seconds}) | sleep {seconds}")
}

/// Prints the processes that sleep so long.
pub fn find(seconds: &str) -> (&'static str, serde_json::Value) {
    shell(&format!(
        "for p in /proc/[0-9]*; do tr '\\0' ' ' <$p/cmdline; echo; done 2>/dev/null | grep -c '^sleep {seconds}'; true"
    ))
}

#[test]
fn a_command_returns_on_its_exit_and_what_it_left_can_be_cancelled() {
    in_both(|jail| {
        let seconds = unique_seconds();
        let [started, _, before, cancelled, after] = jail.session([
            shell(&format!(
                "sleep {seconds} & echo started; until grep -q ^sleep /proc/$!/comm; do :; done"
            )),
            ("process_status", json!({"id": "p1"})),
            find(&seconds),
            ("cancel_process", json!({"id": "p1"})),
            find(&seconds),
        ]);
        assert_has(passed(started), "started\n[It left processes running");
        assert!(before.ends_with("\n1") && after.ends_with("\n0"), "{before} {after}");
        assert_has(cancelled, "p1 cancelled");
    });
}

#[test]
fn after_a_timeout_or_a_cancel_every_process_is_gone() {
    in_both(|jail| {
        let seconds = unique_seconds();
        let command = format!("echo so far; {}", stubborn(&seconds));
        let [timed_out, first, _, cancelled, second] = jail.session([
            ("run_command", json!({"command": command, "timeout_seconds": 2})),
            find(&seconds),
            ("start_process", json!({"command": command})),
            ("cancel_process", json!({"id": "p3"})),
            find(&seconds),
        ]);
        assert!(timed_out.starts_with("p1 timeout"), "{timed_out}");
        assert!(
            timed_out.contains("\nso far\n") && timed_out.contains("timeout_seconds"),
            "{timed_out}"
        );
        assert_has(cancelled, "p3 cancelled");
        assert!(first.ends_with("\n0") && second.ends_with("\n0"), "{first} {second}");
    });
}

#[test]
fn the_end_of_a_session_ends_its_processes_and_their_output_is_kept() {
    in_both(|jail| {
        let seconds = unique_seconds();
        let server = script([
            ("start_process", json!({"command": format!("echo kept; {}", stubborn(&seconds))})),
            first_output("p1"),
        ]);
        let run = jail.run(&server, &["--json"]).says("Ended with the session: p1.");
        assert!(!is_sleeping(&seconds));

        let result = run.turn_result();
        let session = ["--session", result["session"].as_str().unwrap()];
        let read = jail
            .harness(
                &[&["call", "read_output", r#"{"id": "p1", "offset": 0}"#], &session[..]].concat(),
            )
            .ok();
        assert!(read.starts_with("p1 session_closed") && read.contains("\nkept\n"), "{read}");
        assert_has(jail.sh_with("true", &session), "p2 exited");
    });
}

#[test]
fn a_killed_harness_leaves_nothing_and_the_model_is_told() {
    for mode in [NAMESPACES, super::LANDLOCK, "off"] {
        let (jail, seconds) = (Jailed::new(mode), unique_seconds());
        jail.outside("git init -q");
        let before = jail.snapshot(&jail.project);
        let server = script([shell(&format!("touch $TMPDIR/a-temp-file; {}", stubborn(&seconds)))]);
        let mut harness = spawn(&mut jail.run_command(&server, &[]));
        eventually("the command ran", || is_sleeping(&seconds));
        let folder = jail.home.join("sessions").read_dir().unwrap().next().unwrap().unwrap().path();
        let index = folder.join("processes/index.jsonl");
        eventually("its start was recorded", || index.metadata().is_ok_and(|it| it.len() > 0));
        harness.kill().unwrap();
        harness.wait().unwrap();
        eventually("its processes were gone", || !is_sleeping(&seconds));
        eventually("the placeholder was gone", || !jail.project.join(".git/commondir").exists());
        assert_eq!(jail.snapshot(&jail.project), before);

        let session = folder.file_name().unwrap();
        let server = script([("process_status", json!({}))]);
        jail.run(&server, &["--session", session.to_str().unwrap()]).ok();
        let results = server.last_request().results();
        assert_has(&results[0], "may or may not have run");
        assert_has(&results[1], "p1 session_closed");
    }
}

#[test]
fn ctrl_c_ends_the_command_before_the_harness() {
    in_both(|jail| {
        let seconds = unique_seconds();
        let harness = spawn(&mut jail.shell_command(&stubborn(&seconds), &[]));
        eventually("the command ran", || is_sleeping(&seconds));
        kill_process(Pid::from_child(&harness), Signal::INT).unwrap();
        assert_eq!(harness.wait_with_output().unwrap().status.code(), Some(130));
        assert!(!is_sleeping(&seconds));
    });
}

#[test]
fn a_command_that_kills_its_reaper_does_not_get_away() {
    in_both(|jail| {
        let seconds = unique_seconds();
        let [lost, next] = jail.session([
            shell(&format!(
                "(setsid sleep {seconds} &); sleep 0.2; kill -9 $PPID; sleep {seconds}"
            )),
            find(&seconds),
        ]);
        assert!(lost.starts_with("p1 cancelled") && lost.contains("Its jail was ended"), "{lost}");
        assert_eq!(next, "p2 exited, exit code 0\n0");
    });
}

#[test]
fn the_limit_on_processes_is_named() {
    let jail = Jailed::new(NAMESPACES);
    jail.configure("max_processes = 2");
    let start = || ("start_process", json!({"command": "printf '> '; sleep 999"}));
    let [_, _, refused, _, allowed] = jail.session([
        start(),
        start(),
        shell("true"),
        ("cancel_process", json!({"id": "p1"})),
        shell("true"),
    ]);
    assert_has(
        refused,
        "2 processes at once (max_processes) is reached. Cancel one first: p1, p2.",
    );
    passed(allowed);
}

#[test]
fn a_process_that_outlives_a_signal_later_exits_by_itself() {
    let [.., signalled, ended] = Jailed::new(NAMESPACES).session([
        ("start_process", json!({"command": "trap '' HUP; printf '> '; sleep 5; exit 3"})),
        first_output("p1"),
        ("cancel_process", json!({"id": "p1", "signal": "HUP"})),
        ("read_output", json!({"id": "p1", "offset": 99, "wait_ms": 60_000})),
    ]);
    assert_has(signalled, "p1 running");
    assert_has(ended, "p1 exited, exit code 3");
}

#[test]
fn no_temp_folder_is_left_and_one_that_a_power_cut_left_is_removed() {
    let jail = Jailed { scratch: and_terminal(Scratch::new(BINARY)), mode: NAMESPACES };
    jail.write("../home/cache/jail/running/old/tmp/file", "");
    jail.passes("mkdir -p $TMPDIR/a/b && chmod 0 $TMPDIR/a");
    assert_eq!(jail.home.join("cache/jail/running").read_dir().unwrap().count(), 0);
}
