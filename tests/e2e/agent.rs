//! The loop, through `harness run` and a scripted model.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::Stdio;

use harness_test_support::{ModelServer, Outcome, Response, Scratch};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::fixtures::{action, assert_has, empty_home, spawn, with_probe, with_workspace};

/// Sends `signal` once an event of this type is printed.
pub fn signal_at(scratch: &Scratch, server: &ModelServer, event: &str, signal: Signal) -> Outcome {
    let mut child = spawn(&mut scratch.run_command(server, &["--json"]));
    let (mut stdout, mut is_sent) = (String::new(), false);
    for line in BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap) {
        let printed: Value = serde_json::from_str(&line).unwrap();
        if (printed["type"] == event || printed["event"]["type"] == event)
            && !std::mem::replace(&mut is_sent, true)
        {
            kill_process(Pid::from_child(&child), signal).unwrap();
        }
        stdout += &(line + "\n");
    }
    Outcome { stdout, ..child.wait_with_output().unwrap().into() }
}

#[test]
fn it_finds_and_fixes_a_bug() {
    let scratch = with_workspace();
    scratch.write("lib/greet.sh", "greet() { echo \"Hello, $1\"; }\n");
    scratch.write("lib/math.sh", "# Arithmetic.\nperimeter() {\n  echo $(( $1 + $2 ))\n}\n");
    scratch.write("test.sh", ". lib/math.sh\n[ \"$(perimeter 3 4)\" = 14 ]\n");
    let test_passes = || {
        std::process::Command::new("sh")
            .arg("test.sh")
            .current_dir(&scratch.project)
            .status()
            .unwrap()
            .success()
    };
    assert!(!test_passes());

    // Each step is made from the result of the one before.
    let server = ModelServer::reacting(|request| {
        let results = request.results();
        let path = || results[0].lines().next().unwrap();
        match results.as_slice() {
            [] => Response::call("grep", json!({"pattern": r"perimeter\(\)"})),
            [_] => Response::call("read_file", json!({"path": path()})),
            [_, file] => {
                let hash = file.lines().next().unwrap().rsplit(' ').next().unwrap();
                let sum = file.split("$(( ").nth(1).unwrap().split(" ))").next().unwrap();
                Response::call(
                    "edit_file",
                    json!({"path": path(), "old_str": sum, "new_str": format!("2 * ({sum})"), "expected_hash": hash}),
                )
            }
            _ => Response::answer(&format!("Fixed {}.", path())),
        }
    });
    let mut command = scratch.run_command(&server, &["--folder", "project"]);
    let outcome = Outcome::of(command.current_dir(&scratch.root));

    assert_eq!(
        outcome.says("✓ grep").says("✓ edit_file lib/math.sh").says("4 steps").ok(),
        "Fixed lib/math.sh.\n"
    );
    assert_eq!(
        scratch.text("lib/math.sh"),
        "# Arithmetic.\nperimeter() {\n  echo $(( 2 * ($1 + $2) ))\n}\n"
    );
    assert!(test_passes());
}

#[test]
fn the_demo_runs_in_an_empty_home_and_says_that_it_is_scripted() {
    let scratch = empty_home();
    let outcome = scratch
        .harness(&["demo"])
        .says("is scripted")
        .says("Installed the default packages: workspace");
    let outcome = outcome.says("p1 exited, exit code 1").says("p2 exited, exit code 0");
    assert_has(outcome.says("+    echo $((cents - cents * percent / 100))").ok(), "Fixed");

    scratch.harness(&["uninstall", "workspace"]).ok();
    assert_eq!(scratch.harness(&["demo"]).fails("the packages workspace and terminal").stdout, "");
}

#[test]
fn json_prints_each_event_and_ends_with_the_result() {
    let server = ModelServer::scripted([
        Response::call("glob", json!({"pattern": "*"})),
        Response::answer("No files."),
    ]);
    let outcome = with_workspace().run(&server, &["--json"]).exits(0);
    let types: Vec<_> =
        outcome.events().iter().map(|event| event["type"].as_str().unwrap().to_owned()).collect();
    let expected = "session_opened instructed turn_started step_started reply call_started call_finished \
                    step_started text_delta text_delta reply turn_result";
    assert_eq!(types.join(" "), expected);
    let result = outcome.turn_result();
    assert_eq!(
        (&result["status"], &result["answer"], &result["steps"]),
        (&json!("done"), &json!("No files."), &json!(2))
    );
    assert_eq!(outcome.stderr, "");
}

#[test]
fn a_dash_reads_the_task_from_stdin() {
    let (scratch, server) = (with_workspace(), ModelServer::scripted([Response::answer("Yes.")]));
    let mut child = spawn(
        scratch
            .command(&["run", "-", "--model", "m", "--base-url", &server.base_url()])
            .stdin(Stdio::piped()),
    );
    child.stdin.take().unwrap().write_all("Two\nlines, é".as_bytes()).unwrap();
    assert_eq!(Outcome::from(child.wait_with_output().unwrap()).ok(), "Yes.\n");
    assert_eq!(
        server.last_request().messages()[1],
        json!({"role": "user", "content": "Two\nlines, é"})
    );
}

#[test]
fn bad_calls_become_errors_and_the_run_goes_on() {
    let calls = [
        ("read_fiel", json!({"path": "a"})),
        ("str_replace_editor", json!({"command": "view", "path": "a"})),
        ("read_file", json!({"path": 3.5, "lines": 1})),
        ("read_file", json!({})),
        ("probe", action("runaway.panic", "", "")),
        ("read_file", json!({"path": "a", "start_line": null})),
    ];
    let (scratch, server) = (
        with_probe(""),
        ModelServer::scripted([Response::calls(calls), Response::answer("Done.")]),
    );
    scratch.write("a", "text\n");
    assert_eq!(scratch.run(&server, &[]).says("✗ read_fiel").ok(), "Done.\n");

    let results = server.last_request().results();
    assert_has(&results[0], "Error: There is no tool named \"read_fiel\". Did you mean read_file?");
    assert_has(&results[1], "There is no tool named");
    assert_has(&results[2], "path is not of type \"string\"");
    assert_has(&results[2], "'lines' was unexpected");
    assert_has(
        &results[3],
        "\"path\" is a required property\nUse: read_file(path: string, start_line?: integer, end_line?: integer)",
    );
    assert_has(&results[4], "the probe gave up");
    assert_has(&results[5], "1\ttext");
}

#[test]
fn read_only_calls_run_together_and_keep_their_order() {
    // The first can end only if the second runs meanwhile.
    let calls = [
        ("peek", action("session.await", "key", "")),
        ("peek", action("session.set", "key", "met")),
    ];
    let server = ModelServer::scripted([Response::calls(calls), Response::answer("Done.")]);
    with_probe("").run(&server, &[]).ok();
    assert_eq!(server.last_request().results(), ["met", "set"]);
}

#[test]
fn any_other_call_runs_alone() {
    let calls = [
        ("peek", action("session.set-late", "key", "first")),
        ("probe", action("session.get", "key", "")),
        ("probe", action("session.set-late", "key", "second")),
        ("peek", action("session.get", "key", "")),
    ];
    let server = ModelServer::scripted([Response::calls(calls), Response::answer("Done.")]);
    with_probe("").run(&server, &[]).ok();
    assert_eq!(server.last_request().results(), ["set", "first", "set", "second"]);
}

#[test]
fn the_time_limit_stops_a_model_or_a_tool() {
    let scratch = with_probe("");
    for response in [
        Response::raw(200, "").then_stall(),
        Response::call("probe", action("runaway.loop", "", "")),
    ] {
        scratch
            .run(&ModelServer::scripted([response]), &["--max-seconds", "1"])
            .exits(3)
            .says("time limit of 1 s");
    }
}

#[test]
fn a_long_result_is_bounded_and_the_rest_can_be_read() {
    let scratch = with_workspace();
    scratch.write("big.txt", (1..=9000).map(|line| format!("entry {line}\n")).collect::<String>());
    let server = ModelServer::reacting(|request| match request.results().as_slice() {
        [] => Response::call("read_file", json!({"path": "big.txt"})),
        [cut] => {
            let saved = cut.split("is saved in ").nth(1).unwrap().split(' ').next().unwrap();
            Response::calls([
                ("grep", json!({"pattern": "entry 5000$", "path": saved})),
                ("write_file", json!({"path": format!("{saved}.new"), "content": ""})),
                (
                    "read_file",
                    json!({"path": format!("{}/../log.jsonl", saved.rsplit_once('/').unwrap().0)}),
                ),
            ])
        }
        _ => Response::answer("Done."),
    });
    scratch.run(&server, &[]).ok();

    let results = server.last_request().results();
    assert!((29_000..=30_000).contains(&results[0].chars().count()), "{}", results[0].len());
    assert!(
        results[0].contains("\n1\tentry 1\n")
            && results[0].ends_with("9000\tentry 9000\n")
            && !results[0].contains("entry 5000\n")
    );
    assert_has(&results[1], "\n5001:5000\tentry 5000");
    assert_has(&results[2], "granted read-only");
    assert_has(&results[3], "outside the granted folders");
    assert_eq!(scratch.call("read_file", json!({"path": "big.txt"})).ok().lines().count(), 9001);
}

#[test]
fn the_bound_is_a_setting_and_at_most_a_quarter_of_the_context() {
    let scratch = with_workspace();
    scratch.write("big.txt", "é\n".repeat(5000));
    for (config, limit) in [("max_result_chars = 2000", 2000), ("context_tokens = 8192", 8192)] {
        scratch.configure(config);
        let server = ModelServer::scripted([
            Response::call("read_file", json!({"path": "big.txt"})),
            Response::answer("Done."),
        ]);
        scratch.run(&server, &[]).ok();
        assert!(
            (limit - 300..=limit).contains(&server.last_request().results()[0].chars().count())
        );
    }
}

#[test]
fn what_is_neither_text_nor_a_real_picture_is_saved() {
    let server = ModelServer::scripted([
        Response::call("probe", action("session.part", "image/png", "no picture")),
        Response::answer("Done."),
    ]);
    let scratch = with_probe("");
    scratch.run(&server, &[]).ok();
    let result = server.last_request().results().remove(0);
    let saved = result
        .strip_prefix("[10 bytes of image/png cannot be shown. It is saved in ")
        .unwrap()
        .trim_end_matches(']');
    assert_eq!(scratch.text(saved), "no picture");
}

#[test]
fn ctrl_c_stops_a_stream_a_retry_or_a_tool() {
    let scratch = with_probe("");
    let cases = [
        (
            Response::events([json!({"choices": [{"delta": {"content": "Hm"}}]})]).then_stall(),
            "text_delta",
        ),
        (Response::error(429, "Slow down").header("retry-after", "500"), "retry"),
        (Response::call("probe", action("runaway.loop", "", "")), "call_progress"),
        (Response::call("probe", action("runaway.sleep", "", "")), "call_progress"),
    ];
    for (response, event) in cases {
        let outcome =
            signal_at(&scratch, &ModelServer::scripted([response]), event, Signal::INT).exits(130);
        assert_eq!(outcome.turn_result()["status"], "cancelled");
    }
}

#[test]
fn escape_codes_from_a_model_or_a_file_stay_text_in_the_steps() {
    let scratch = with_workspace();
    scratch.write("a", "\x1b]0;title\x07\n");
    let call = json!({"index": 0, "id": "c", "function": {"name": "grep", "arguments": r#"{"pattern": "\u001b"}"#}});
    let server = ModelServer::scripted([
        Response::deltas([json!({"content": "\x1b[2J", "tool_calls": [call]})], "stop"),
        Response::error(400, "\x1b[31m"),
    ]);
    let outcome = scratch
        .run(&server, &[])
        .fails("\\u{1b}[31m")
        .says("\\u{1b}[2J")
        .says("a:1:\\u{1b}]0;title\\u{7}");
    assert!(!outcome.stderr.contains(['\x1b', '\x07']));
}

#[test]
fn a_closed_pipe_is_no_error_but_a_full_disk_is() {
    let scratch = with_workspace();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert_eq!(Outcome::of(scratch.command(&["tools"]).stdout(writer)).exits(0).stderr, "");
    let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
    Outcome::of(scratch.command(&["tools"]).stdout(full)).fails("stdout cannot be written");
}

#[test]
fn the_middle_of_one_long_line_can_be_reached() {
    let scratch = with_workspace();
    scratch.write("min.js", format!("{0}middle{0}", "é".repeat(50_000)));
    let server = ModelServer::scripted([
        Response::call("read_file", json!({"path": "min.js"})),
        Response::answer("Done."),
    ]);
    scratch.run(&server, &[]).ok();
    let result = server.last_request().results().remove(0);
    let wrapped = scratch
        .text(result.split("broken, is saved in ").nth(1).unwrap().split(' ').next().unwrap());
    assert!(
        wrapped.lines().all(|line| line.len() <= 400)
            && wrapped.replace('\n', "").ends_with(&scratch.text("min.js"))
    );
}

#[test]
fn a_second_signal_ends_it_even_while_stdout_is_blocked() {
    let server = ModelServer::scripted([Response::answer(&"x".repeat(1 << 20))]);
    let scratch = with_workspace();
    let mut child = spawn(&mut scratch.run_command(&server, &[]));
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    for signal in [Signal::INT, Signal::TERM] {
        kill_process(Pid::from_child(&child), signal).unwrap();
    }
    assert_eq!(child.wait().unwrap().code(), Some(130));
}
