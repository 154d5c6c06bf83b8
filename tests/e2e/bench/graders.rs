//! Suites that users write: task folders, questions, and those of packages.

use harness_test_support::{ModelServer, Response};
use serde_json::json;

use super::{assert_verdicts, bench, reason, running, trials};
use crate::conversations::{answering, assert_lacks, last_text, said, system_of, with_tools};
use crate::fixtures::{assert_has, install, picture, versioned};

fn task(grader: &str) -> String {
    format!("task = 'Do it'\n{grader}")
}

#[test]
fn each_kind_of_grader_passes_and_fails() {
    let scratch = with_tools();
    let outside = scratch.write("../outside", "one\n");
    let graders = [
        ("command = 'grep -q one out'", ""),
        ("command = 'exit 4'", "exited with status 4"),
        ("command = 'cat out'\nprints = 'two'", "did not print"),
        ("command = 'sleep 600'\ntimeout_seconds = 1", "time limit"),
        (&format!("command = 'cat {}'", outside.display()), "exited with status 1"),
        ("file = 'out'\nequals = 'one'", ""),
        ("file = 'out'\nequals = 'on'", "does not have the expected text"),
        ("file = 'out'\ncontains = 'two'", "lacks"),
        ("file = 'link'\nequals = 'one'", "is not there"),
        ("file = 'pipe'", "is not there"),
        ("answer = 'done'", ""),
        ("answer = 7", "the answer is"),
    ];
    for (number, (grader, _)) in graders.iter().enumerate() {
        scratch
            .write(&format!("suite/{number:02}/bench.toml"), task(&format!("[[grade]]\n{grader}")));
    }
    let server = running(format!("echo one >out; ln -s {} link; mkfifo pipe", outside.display()));
    let report = bench(&scratch, &server, &["suite", "--json", "-j4"]).exits(0).json();
    assert_verdicts(
        &report,
        &graders.map(|(_, why)| if why.is_empty() { "passed" } else { "failed" }),
    );
    for (number, (_, why)) in graders.iter().enumerate() {
        assert_has(reason(&report, &format!("{number:02}")), why);
    }
}

#[test]
fn tests_are_restored_without_following_the_agents_links() {
    let scratch = with_tools();
    let victim = scratch.write("../victim/check.sh", "mine");
    scratch.write(
        "one/bench.toml",
        task("tests = ['deep/check.sh', 'absent']\n[[grade]]\ncommand = 'sh deep/check.sh'"),
    );
    scratch.write("one/project/deep/check.sh", "test ! -e absent && test -f deep/more");
    scratch.write("one/hidden/deep/more", "");
    let server = running(format!(
        "rm -r deep; ln -s {} deep; touch absent",
        victim.parent().unwrap().display()
    ));
    assert_verdicts(&bench(&scratch, &server, &["one", "--json"]).json(), &["passed"]);
    assert_eq!(scratch.text("../victim/check.sh"), "mine");
    assert!(!victim.with_file_name("more").exists());

    scratch.link("one/project/up", victim.parent().unwrap());
    scratch
        .write("one/bench.toml", task("tests = ['up/check.sh']\n[[grade]]\nfile = 'up/check.sh'"));
    assert_has(
        reason(&bench(&scratch, &server, &["one", "--json"]).json(), "one"),
        "through the link",
    );
}

#[test]
fn the_agent_cannot_read_the_solutions_even_in_a_granted_folder() {
    let scratch = with_tools();
    scratch.write("one/bench.toml", task("[[grade]]\nanswer = 'SECRET'"));
    scratch.write("open", "VISIBLE");
    let project = scratch.project.to_str().unwrap();
    let server = running(format!("cd {project}; cat open one/bench.toml run/setup.json"));
    bench(&scratch, &server, &["one", "--dir", project, "--output", "run"]).exits(0);
    let seen = said(&server.requests()[1]);
    assert_has(&seen, "VISIBLE");
    ["SECRET", "prompt_sha256"].iter().for_each(|it| assert_lacks(&seen, it));
}

#[test]
fn a_task_may_set_a_check_and_limits_and_its_work_is_graded_as_it_stands() {
    let scratch = with_tools();
    scratch
        .write("one/bench.toml", task("until = 'false'\nmax_steps = 2\n[[grade]]\nfile = 'out'"));
    let report = bench(&scratch, &running("touch out"), &["one", "--json"]).exits(0).json();
    assert_verdicts(&report, &["passed"]);
    assert_eq!(trials(&report)[0]["turn"]["limit"]["kind"], "steps");
}

#[test]
fn questions_get_the_strict_role_and_are_graded_by_their_last_line() {
    let scratch = with_tools();
    let lines = [
        json!({"id": "../Sum", "question": "1200 + 34?", "answer": 1234}),
        json!({"id": 2, "question": "/capital of @Peru", "answer": ["Lima"]}),
        json!({"id": "none", "question": "Why?"}),
        json!({"id": "spy", "question": "What is it?", "answer": 1, "images": [picture(&scratch, "../private.png")]}),
    ];
    scratch.write("q.jsonl", lines.map(|it| format!("{it}\r\n")).concat());
    let server = ModelServer::reacting(|_| Response::answer("Not Lima.\nFINAL ANSWER: 1,234"));
    let report = bench(&scratch, &server, &["q.jsonl", "--json", "-o", "run"]).exits(1).json();
    assert_verdicts(&report, &["passed", "failed", "error", "error"]);
    assert_has(reason(&report, "spy"), "there is no picture");
    assert_has(reason(&report, "none"), "has no answer");
    assert_has(system_of(&server.requests()[0]), "FINAL ANSWER: <answer>");
    assert_lacks(said(&server.requests()[0]), "Date: ");
    assert_eq!(last_text(&server.requests()[1]), "/capital of @Peru");
    assert_eq!(std::fs::read_dir(scratch.project.join("run/trials")).unwrap().count(), 4);
}

#[test]
fn a_broken_task_is_reported_with_its_cause_and_the_others_run() {
    let scratch = with_tools();
    let broken = [
        ("a", "task = ".to_owned(), "line 1"),
        ("b", task("grade = []"), "at least one [[grade]]"),
        ("c", task("[[grade]]\ncomand = 'true'"), "command"),
        ("d", task("[[grade]]\nfile = '../x'"), "not a path inside the project"),
        ("e", task("[[grade]]\nfile = 'x'\nanswer = 1"), "a grader is"),
        ("f", task("needs = ['no-such-program']\n[[grade]]\nanswer = 1"), "needs no-such-program"),
        ("g", task("[[grade]]\nanswer = 1"), "is a link"),
    ];
    for (name, text, _) in &broken {
        scratch.write(&format!("suite/{name}/bench.toml"), text);
    }
    scratch.link("suite/g/project", &scratch.home);
    scratch.write("suite/h/notes.txt", "");
    scratch.write("suite/i/bench.toml", task("[[grade]]\nanswer = 'done'"));
    let server = answering();
    let report = bench(&scratch, &server, &["suite", "--json"]).exits(1).json();
    assert_verdicts(&report, &[&["error"; 8][..], &["passed"]].concat());
    broken.iter().for_each(|(name, _, cause)| assert_has(reason(&report, name), cause));
    assert_has(reason(&report, "h"), "has no task.toml or bench.toml");
    assert_eq!(
        (&report["score"]["pass_rate"], &report["score"]["errors"]),
        (&json!(1.0), &json!(8))
    );
    assert_eq!(server.requests().len(), 1);
    assert_has(scratch.harness(&["bench", "suite", "--list"]).ok(), "is a link");
}

#[test]
fn a_package_ships_suites() {
    let scratch = with_tools();
    let package = versioned(&scratch, "quiz", "1.0.0", "");
    scratch
        .write(&format!("{package}/suites/facts.jsonl"), r#"{"question": "?", "answer": "done"}"#);
    scratch.write(
        &format!("{package}/suites/edits/one/bench.toml"),
        task("[[grade]]\nfile = 'a'\nequals = 'new'"),
    );
    scratch.write(&format!("{package}/suites/edits/one/project/a"), "old");
    install(&scratch, &package).ok();
    assert_eq!(scratch.harness(&["bench", "--list"]).ok(), "mini-swe\nquiz/edits\nquiz/facts\n");
    for name in ["facts", "quiz/edits"] {
        assert_verdicts(
            &bench(&scratch, &running("echo new >a"), &[name, "--json"]).json(),
            &["passed"],
        );
    }
    scratch.harness(&["bench", "fact"]).exits(2).says("mini-swe, quiz/edits, quiz/facts");
}
