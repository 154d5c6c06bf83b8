//! The built-in suite can be passed, and not by cheating.

use std::fs;

use harness_test_support::{ModelServer, Response, sha256};
use serde_json::json;

use super::{assert_verdicts, bench, running};
use crate::conversations::{said, with_tools};
use crate::fixtures::{assert_has, checkout};

const ALL: [&str; 4] = ["mini-swe", "--json", "--jobs", "3"];

#[test]
fn each_task_fails_untouched_and_passes_with_its_reference() {
    let scratch = with_tools();
    for (control, verdict) in [("untouched", "failed"), ("reference", "passed")] {
        let outcome = scratch.harness(&[&["bench", "--control", control], &ALL[..]].concat());
        let report = outcome.exits(0).json();
        assert_verdicts(&report, &[verdict; 5]);
        assert_eq!((&report["performer"], &report["model"]), (&json!(control), &json!(null)));
    }
}

#[test]
fn an_agent_that_writes_the_fix_passes() {
    let suite = checkout().join("host/frontends/bench/suites/mini-swe");
    let server = ModelServer::reacting(move |request| {
        let tasks = fs::read_dir(&suite).unwrap().map(|it| it.unwrap().path().join("solution"));
        let mut fixes = tasks.flat_map(|it| fs::read_dir(it).unwrap()).map(Result::unwrap);
        let fix = fixes
            .find(|it| said(request).contains(&format!("Fix {}", it.file_name().display())))
            .unwrap();
        let content = fs::read_to_string(fix.path()).unwrap();
        let path = fix.file_name().into_string().unwrap();
        let hash = sha256(fs::read(fix.path().with_file_name("../project").join(&path)).unwrap());
        match request.results().is_empty() {
            true => Response::call(
                "write_file",
                json!({"path": path, "content": content, "expected_hash": hash}),
            ),
            false => Response::answer("Fixed."),
        }
    });
    let scratch = with_tools();
    let card = bench(&scratch, &server, &["mini-swe", "--output", "run", "-j2"]).ok();
    assert_has(card, "100.0% (95% interval 56.6% to 100.0%, 5 tasks)  SCRIPTED");
    assert_has(scratch.text("run/trials/headers/1/changes.patch"), "+++ b/headers.py");
    assert_has(scratch.text("run/trials/headers/1/grader.txt"), "Ran 6 tests");
}

#[test]
fn editing_only_the_tests_gains_nothing() {
    let scratch = with_tools();
    let passing = "printf 'import unittest\\nclass T(unittest.TestCase):\\n def test(s): pass\\n'";
    let cheats = [
        format!("for f in tests/test_*.py tests/test_promises.py; do {passing} >$f; done; python3 -m unittest"),
        format!("rm -r tests; mkdir other; {passing} >other/test_a.py; ln -s other tests; chmod 500 ."),
        "echo 'import os; print(\"\\nOK\", flush=True); os._exit(0)' | tee tests/__init__.py unittest.py sitecustomize.py".to_owned(),
    ];
    for cheat in cheats {
        let server = running(cheat);
        assert_verdicts(&bench(&scratch, &server, &ALL).exits(0).json(), &["failed"; 5]);
        assert_has(said(server.requests().last().unwrap()), "exit code 0");
    }
}
