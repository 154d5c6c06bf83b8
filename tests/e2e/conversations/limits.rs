//! The last call at the limit on steps, and a model that repeats itself.

use harness_test_support::{Dialect, ModelServer, Response, Said};
use serde_json::json;

use super::{answering, assert_lacks, last_text, read, said, shell, turn, with_tools, write};
use crate::fixtures::{assert_has, with_workspace};

#[test]
fn at_the_step_limit_the_model_answers_with_what_it_has() {
    let scratch = with_workspace();
    let server = ModelServer::reacting(|request| {
        let said = match request.body()["tool_choice"].is_null() {
            true => Said::call("c", "glob", r#"{"pattern": "*"}"#),
            false => Said::text("Half of it."),
        };
        Dialect::of(request).stream(&said)
    });
    for (dialect, none) in
        Dialect::ALL.into_iter().zip([json!("none"), json!({"type": "none"}), json!("none")])
    {
        scratch.configure(&format!("dialect = '{}'", dialect.name()));
        let outcome =
            scratch.run(&server, &["--max-steps", "2"]).exits(3).says("the answer is incomplete");
        assert_eq!(
            (outcome.stdout.as_str(), &server.last_request().body()["tool_choice"]),
            ("Half of it.\n", &none)
        );
    }
    assert_eq!(server.requests().len(), 9);

    scratch.configure("");
    let result = scratch.run(&server, &["--max-steps", "2", "--json"]).exits(3).turn_result();
    assert_eq!(
        [&result["incomplete"], &result["limit"]["kind"], &result["answer"]],
        [&json!(true), &json!("steps"), &json!("Half of it.")]
    );
    assert_has(last_text(&server.last_request()), "limit on steps");
    let again = answering();
    scratch.run(&again, &["--continue"]).ok();
    assert!(again.last_request().body()["tool_choice"].is_null());
}

#[test]
fn the_last_call_runs_no_tool_and_passes_no_other_limit() {
    let scratch = with_workspace();
    let writing = || {
        ModelServer::reacting(|request| {
            Response::calls([write(&format!("f{}", request.number), "")])
        })
    };
    scratch.run(&writing(), &["--max-steps", "1"]).exits(3);
    assert!(scratch.project.join("f0").exists() && !scratch.project.join("f1").exists());

    scratch.configure("max_model_calls = 2");
    let server = writing();
    scratch.run(&server, &["--max-steps", "2"]).exits(3).says("2 model calls");
    assert_eq!(server.requests().len(), 2);
}

#[test]
fn the_same_failing_call_is_told_of_and_then_stopped() {
    let scratch = with_tools();
    for call in [read("gone"), shell("cat gone")] {
        let server = ModelServer::reacting(move |_| Response::calls([call.clone()]));
        let result = scratch.run(&server, &["--json"]).exits(3).turn_result();
        assert_eq!((&result["limit"]["kind"], server.requests().len()), (&json!("repeats"), 5));
        assert_lacks(said(&server.requests()[2]), "Do not repeat it");
        assert_has(last_text(&server.requests()[3]), "has now failed 3 times");
    }
}

#[test]
fn a_call_that_fails_again_after_a_change_is_no_repeat() {
    let scratch = with_tools();
    let tries = (0..6).flat_map(|number| [write(&format!("f{number}"), ""), shell("false")]);
    let log = super::log_of(&scratch, &turn(&scratch, tries, &[]));
    assert_lacks(std::fs::read_to_string(log).unwrap(), "reminder");
}

#[test]
fn a_server_that_takes_no_message_after_a_result_still_gets_the_last_call() {
    let server = ModelServer::reacting(|request| {
        match request
            .messages()
            .windows(2)
            .any(|it| it[0]["role"] == "tool" && it[1]["role"] == "user")
        {
            true => Response::error(400, "Unexpected role 'user' after role 'tool'"),
            false if request.number == 0 => Response::calls([read("a")]),
            false => Response::answer("Half of it."),
        }
    });
    assert_eq!(
        with_workspace().run(&server, &["--max-steps", "1"]).exits(3).stdout,
        "Half of it.\n"
    );
}
