//! What each tool does.

use serde_json::json;

use super::{Jailed, NAMESPACES, first_output, in_both, passed, shell};
use crate::fixtures::{action, and_terminal, assert_has, with_probe};

#[test]
fn a_command_gets_a_fresh_shell_and_a_failure_is_an_ordinary_result() {
    in_both(|jail| {
        jail.write("sub/file", "");
        let [first, second, third, killed] = jail.session([
            shell("export A=1; cd sub; echo out; echo err >&2; echo again >/dev/stdout; exit 3"),
            shell("echo \"[$A] $PWD\"; cat"),
            (
                "run_command",
                json!({"command": "echo $B; ls", "workdir": "sub", "env": {"B": "x y"}}),
            ),
            shell("kill -SEGV $$"),
        ]);
        assert_eq!(first, "p1 exited, exit code 3\nout\nerr\nagain");
        assert_eq!(second, format!("p2 exited, exit code 0\n[] {}", jail.project.display()));
        assert_eq!(third, "p3 exited, exit code 0\nx y\nfile");
        assert_eq!(killed, "p4 exited, exit code 139 (signal SEGV)");
    });
}

#[test]
fn bad_arguments_name_their_cause() {
    let jail = Jailed::new(NAMESPACES);
    jail.write("file", "");
    for (tool, arguments, words) in [
        ("run_command", json!({"command": " "}), "is empty"),
        ("run_command", json!({"command": "a\0"}), "NUL"),
        ("run_command", json!({"command": "true", "env": {"A=B": ""}}), "variable's name"),
        ("run_command", json!({"command": "true", "workdir": ".."}), "--dir"),
        ("run_command", json!({"command": "true", "workdir": "file"}), "not a folder"),
        ("run_command", json!({"command": "true", "timeout_seconds": 0}), "timeout_seconds"),
        ("read_output", json!({"id": "p7"}), "no process \"p7\""),
    ] {
        jail.call(tool, arguments).fails(words);
    }
    let [long, _, signal, input] = jail.session([
        shell(&"x".repeat(200_000)),
        shell("true"),
        ("cancel_process", json!({"id": "p1", "signal": "NOPE"})),
        ("write_input", json!({"id": "p1", "input": "a"})),
    ]);
    assert_has(long, "at most 128 KiB");
    assert_has(signal, "no signal \"NOPE\"");
    assert_has(input, "it has ended");
}

#[test]
fn the_model_can_use_a_repl_interrupt_it_and_kill_it() {
    in_both(|jail| {
        let typing =
            |input| ("write_input", json!({"id": "p1", "input": input, "wait_ms": 60_000}));
        let [started, _, defined, sum, _, interrupted, after, killed] = jail.session([
            ("start_process", json!({"command": "/usr/bin/python3 -q", "pty": true})),
            first_output("p1"),
            typing("import time; x = 6\n"),
            typing("print('\\x1b[31m%d\\x1b[0m' % (x * 7))\n"),
            typing("_ = print(end='slee' + 'ping', flush=True), time.sleep(999)\n"),
            ("cancel_process", json!({"id": "p1", "signal": "INT"})),
            typing("x * 100\n"),
            ("cancel_process", json!({"id": "p1", "signal": "KILL"})),
        ]);
        assert_has(&started, "p1 running");
        assert!(
            format!("{defined}{sum}").contains("\n42\n") && !sum.contains(['\x1b', '\r']),
            "{sum}"
        );
        assert!(interrupted.starts_with("p1 running"), "{interrupted}");
        assert_has(format!("{interrupted}{after}"), "KeyboardInterrupt");
        assert_has(after, "\n600\n");
        assert_has(killed, "p1 cancelled, exit code 137 (signal KILL)");
    });
}

#[test]
fn a_prompt_is_answered_and_a_shell_keeps_its_state() {
    in_both(|jail| {
        let ask = "printf 'Go on? [y/n] ' >/dev/tty; read a </dev/tty; echo \"got $a\"; exit 4";
        let wait = |id| ("read_output", json!({"id": id, "offset": 1 << 20, "wait_ms": 60_000}));
        let all = |id| ("read_output", json!({"id": id, "offset": 0}));
        let [.., asked, _, _, _, _, shell, list] = jail.session([
            ("start_process", json!({"command": ask, "pty": true})),
            ("write_input", json!({"id": "p1", "input": "y\n"})),
            wait("p1"),
            all("p1"),
            ("start_process", json!({})),
            ("write_input", json!({"id": "p2", "input": "A=kept\n"})),
            ("write_input", json!({"id": "p2", "input": "echo \"<$A>\"; exit\n"})),
            wait("p2"),
            all("p2"),
            ("process_status", json!({})),
        ]);
        assert!(
            asked.starts_with("p1 exited, exit code 4\n") && asked.contains("got y"),
            "{asked}"
        );
        assert_has(shell, "\n<kept>\n");
        assert!(
            list.starts_with("p1 exited, exit code 4, ") && list.ends_with("a shell"),
            "{list}"
        );
    });
}

#[test]
fn input_goes_down_a_pipe_and_can_be_ended() {
    let [_, _, sorted, _, stuck, interrupted] = Jailed::new(NAMESPACES).session([
        ("start_process", json!({"command": "sort"})),
        ("write_input", json!({"id": "p1", "input": "b\n", "wait_ms": 0})),
        ("write_input", json!({"id": "p1", "input": "a\n\u{4}", "wait_ms": 60_000})),
        ("start_process", json!({"command": "sleep 999"})),
        ("write_input", json!({"id": "p2", "input": "x".repeat(200_000)})),
        ("write_input", json!({"id": "p2", "input": "\u{3}", "wait_ms": 60_000})),
    ]);
    assert_eq!(sorted, "p1 exited, exit code 0\na\nb");
    assert_has(stuck, "p2 is not reading its input");
    assert_eq!(interrupted, "p2 cancelled, exit code 130 (signal INT)");
}

#[test]
fn a_script_is_not_judged_by_its_text() {
    in_both(|jail| {
        let script =
            "/usr/bin/python3 -c 'import os; print(os.environ[\"TERM\"])' # rm -rf / ~/.ssh";
        assert_has(passed(jail.sh(script)), "\ndumb");
    });
}

#[test]
fn a_package_reaches_only_its_own_processes_and_a_read_only_tool_starts_none() {
    let scratch = with_probe("[capabilities]\nprocess = true\n[limits]\ntimeout_seconds = 1");
    let jail = Jailed { scratch: and_terminal(scratch), mode: NAMESPACES };
    let [_, read, signalled, peeked, waited, _, left] = jail.session([
        ("start_process", json!({"command": "echo private; sleep 999"})),
        ("probe", action("process.read", "p1", "")),
        ("probe", action("process.signal", "p1", "")),
        ("peek", action("process.run", "touch made", "")),
        ("probe", action("process.run", "sleep 2", "")),
        ("probe", action("process.leave", "sleep 1; touch left", "")),
        shell("sleep 2; ls"),
    ]);
    assert_has(read, "no process \"p1\"");
    assert_has(signalled, "no process \"p1\"");
    assert_has(peeked, "read-only tool cannot start");
    assert_eq!(waited, "exited", "the wait counted towards the call's time limit");
    assert_eq!(left, "p4 exited, exit code 0");
}

#[test]
fn a_terminal_takes_tabs_and_an_interrupt_spares_its_background_jobs() {
    let typing = |input| ("write_input", json!({"id": "p1", "input": input, "wait_ms": 60_000}));
    let jail = Jailed::new(NAMESPACES);
    let [.., jobs] = jail.session([
        ("start_process", json!({})),
        first_output("p1"),
        typing("tty >name; cat >made <<END\n\tindent\nEND\n"),
        typing("sleep 999 & sh -c 'printf wait; exec sleep 998'\n"),
        ("cancel_process", json!({"id": "p1", "signal": "INT"})),
        typing("jobs\n"),
    ]);
    assert_has(jobs, "Running");
    assert_eq!([jail.text("made"), jail.text("name")], ["\tindent\n", "/dev/pts/0\n"]);
}

#[test]
fn an_ordinary_mistake_is_not_blamed_on_the_jail() {
    in_both(|jail| {
        for script in [
            "/usr/bin/python3 -c 'import nope'",
            "/usr/bin/python3 -c 'open(\"nope\")'",
            "echo FAILED test_offline_mode test_filePermissions; false",
            "echo true >script; ./script",
            "mkdir -p sub; cd sub; cat ../nope",
        ] {
            let result = jail.is_refused(script);
            assert!(!result.contains("jail"), "{result}");
        }
    });
}
