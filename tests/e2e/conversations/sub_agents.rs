//! `spawn_agent` and `send_agent`, and news of background processes.

use std::sync::{Barrier, Mutex, mpsc};

use harness_test_support::{ModelServer, Request, Response};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::{
    answering, assert_lacks, is_sub_agents, log_of, read, said, shell, state, with_tools, write,
};
use crate::agent::signal_at;
use crate::fixtures::{assert_has, with_workspace};

fn spawn(task: &str, more: Value) -> (&'static str, Value) {
    let mut arguments = more;
    arguments["task"] = task.into();
    ("spawn_agent", arguments)
}

/// The main agent makes these calls, a list in each step, and then answers.
fn leading(
    steps: Vec<Vec<(&'static str, Value)>>,
    sub_agent: impl Fn(&Request) -> Response + Send + Sync + 'static,
) -> ModelServer {
    let steps = Mutex::new(steps.into_iter());
    ModelServer::reacting(move |request| match is_sub_agents(request) {
        true => sub_agent(request),
        false => steps
            .lock()
            .unwrap()
            .next()
            .map_or_else(|| Response::answer("All done."), Response::calls),
    })
}

fn task_of(request: &Request) -> String {
    request.messages()[1]["content"].as_str().unwrap().to_owned()
}

#[test]
fn sub_agents_run_side_by_side_with_their_own_context_and_the_turn_waits_for_them() {
    let (scratch, both) = (with_workspace(), Barrier::new(2));
    let before = state(&scratch);
    let server =
        leading(vec![vec![spawn("one", json!({})), spawn("two", json!({}))]], move |request| {
            if request.results().is_empty() {
                both.wait();
                return Response::calls([
                    write(&task_of(request), "made"),
                    read(&task_of(request)),
                ]);
            }
            Response::answer(&format!("Wrote {}.", task_of(request)))
        });
    let outcome = scratch.run(&server, &["--json"]).exits(0);

    let told = said(&server.last_request());
    for words in
        ["Started a1", "Sub-agent a1 is done", "Wrote one.", "Sub-agent a2 is done", "Wrote two."]
    {
        assert_eq!(told.matches(words).count(), 1, "{words} in {told}");
    }
    assert_lacks(&told, "write_file");
    for request in server.requests().into_iter().filter(is_sub_agents) {
        assert_lacks(said(&request), "Do the task.");
        assert!(
            request.offered_tools().contains(&"write_file".into())
                && !request.offered_tools().contains(&"spawn_agent".into())
        );
    }
    let result = outcome.turn_result();
    assert_eq!(
        (outcome.events_of("turn_result").len(), &result["steps"]),
        (1, &json!(server.requests().len()))
    );
    assert_has(
        std::fs::read_to_string(log_of(&scratch, result["session"].as_str().unwrap())).unwrap(),
        r#""agent":"a2""#,
    );

    scratch.harness(&["sessions", "replay"]).says("Ran 4 calls again").ok();
    assert_eq!(scratch.harness(&["undo"]).ok(), "removed  one\nremoved  two\n");
    assert_eq!(state(&scratch), before);
}

#[test]
fn no_more_run_at_once_than_workers() {
    let scratch = with_workspace();
    scratch.configure("workers = 2");
    let server =
        leading(vec![vec![spawn("any", json!({"wait": true})); 5]], |_| Response::answer("Done."));
    let (mut running, mut most) = (0, 0);
    for event in scratch.run(&server, &["--json"]).exits(0).events_of("sub_agent") {
        running += i32::from(event["event"]["type"] == "turn_started")
            - i32::from(event["event"]["type"] == "turn_result");
        most = most.max(running);
    }
    assert_eq!(most, 2);
    assert!(server.last_request().results().iter().all(|result| result.contains("is done")));

    scratch.configure("workers = 0");
    scratch.run(&server, &[]).ok();
    assert!(
        !server
            .last_request()
            .offered_tools()
            .iter()
            .any(|name| name.ends_with("_agent") || name == "ask_user")
    );
}

#[test]
fn a_sub_agent_has_at_most_the_parents_rights() {
    let scratch = with_tools();
    let tries = |request: &Request| match request.results().as_slice() {
        [] => Response::calls([
            write("x", ""),
            shell("touch x"),
            spawn("deeper", json!({})),
            ("ask_user", json!({"question": "?"})),
        ]),
        results => Response::answer(&results.join("\n")),
    };
    let run = |narrowing: Value, flags: &[&str]| {
        let server = leading(vec![vec![spawn("try", narrowing)]], tries);
        scratch.run(&server, flags).ok();
        assert!(!scratch.project.join("x").exists());
        said(&server.last_request())
    };
    assert_eq!(run(json!({"read_only": true}), &[]).matches("You have no tool named").count(), 4);
    assert_has(run(json!({"tools": ["grep"]}), &[]), "Your tools are: grep.");
    assert_has(run(json!({}), &["--tools", "spawn_agent,glob"]), "Your tools are: glob.");
    assert_has(
        run(json!({"tools": ["write_file"]}), &["--tools", "spawn_agent,glob"]),
        "You cannot give it",
    );
    assert_has(run(json!({}), &["--read-only"]), r#"no tool named \"write_file"#);
    assert_has(run(json!({"tols": []}), &[]), "'tols' was unexpected");
}

#[test]
fn sub_agents_spend_the_parents_budget() {
    let scratch = with_workspace();
    let run = |flags: &[&str]| {
        let server = leading(vec![vec![spawn("any", json!({"wait": true})); 2]], |request| {
            match request.body()["tool_choice"].is_null() {
                true => Response::call("glob", json!({"pattern": "*"})),
                false => Response::answer("Partly."),
            }
        });
        scratch.run(&server, flags).exits(3);
        server
    };
    let server = run(&["--max-steps", "7"]);
    assert_eq!(server.requests().len(), 7 + 3, "each agent has its last call");
    assert_has(
        &server.last_request().results()[1],
        "a2 ended before it was done: stopped at the limit of 7 steps. It answered:",
    );
    scratch.configure("max_model_calls = 6");
    assert_eq!(run(&[]).requests().len(), 6);
}

#[test]
fn a_message_reaches_a_running_sub_agent_and_one_that_ended_goes_on_even_after_a_resume() {
    let (scratch, (sent, is_sent)) = (with_workspace(), mpsc::channel());
    let is_sent = Mutex::new(is_sent);
    let send = |arguments| Response::call("send_agent", arguments);
    let server = ModelServer::reacting(move |request| {
        match (is_sub_agents(request), request.results().len()) {
            (true, 0) => is_sent
                .lock()
                .unwrap()
                .recv()
                .map(|()| Response::call("glob", json!({"pattern": "*"})))
                .unwrap(),
            (true, _) => Response::answer(&said(request)),
            (false, 0) => Response::calls([spawn("first task", json!({}))]),
            (false, 1) => send(json!({"id": "a1", "message": "a hint"})),
            (false, 2) => sent.send(()).map(|()| send(json!({"id": "a1"}))).unwrap(),
            (false, _) => Response::answer("Done."),
        }
    });
    scratch.run(&server, &[]).says("[a1]").ok();
    assert_has(&server.last_request().results()[2], "a hint");

    let steps = [
        json!({"id": "a9"}),
        json!({"id": "a1"}),
        json!({}),
        json!({"id": "a1", "message": "more", "wait": true}),
    ];
    let again = leading(steps.map(|it| vec![("send_agent", it)]).into(), |request| {
        Response::answer(&task_of(request))
    });
    scratch.run(&again, &["--continue"]).ok();
    let expected = [
        "only a1 to a1",
        "a1 is done",
        "No sub-agent or background process is running",
        ">\nfirst task\n<",
    ];
    again.last_request().results()[3..]
        .iter()
        .zip(expected)
        .for_each(|(result, words)| assert_has(result, words));
}

#[test]
fn a_cancel_or_a_kill_stops_the_sub_agents_and_the_model_is_told() {
    let scratch = with_workspace();
    for (signal, words) in [
        (Signal::INT, "a1 ended before it was done: cancelled"),
        (Signal::KILL, "a1 ended before it was done: the harness was stopped"),
    ] {
        let server = leading(vec![vec![spawn("any", json!({"wait": true}))]], |_| {
            Response::events([json!({"choices": [{"delta": {"content": "Hm"}}]})]).then_stall()
        });
        signal_at(&scratch, &server, "text_delta", signal);
        let again = answering();
        scratch.run(&again, &["--continue"]).ok();
        assert_has(said(&again.last_request()), words);
    }
}

#[test]
fn the_model_is_told_when_a_background_process_ends_and_can_wait_for_that() {
    let scratch = with_tools();
    let start = |name: &str| {
        vec![(
            "start_process",
            json!({"command": format!("until [ -e {name} ]; do sleep 0.02; done; echo $$ > {name}.pid; exit 3")}),
        )]
    };
    let steps = vec![
        start("one"),
        vec![write("one", ""), ("send_agent", json!({}))],
        start("two"),
        vec![shell(
            "touch two; until [ -s two.pid ] && ! kill -0 $(cat two.pid); do sleep 0.02; done; sleep 0.5",
        )],
        start("three"),
        vec![("cancel_process", json!({"id": "p4"}))],
    ];
    let server = leading(steps, |_| Response::answer(""));
    scratch.run(&server, &[]).ok();
    let request = server.last_request();
    assert!(
        request.results()[2].starts_with("The background process p1 (")
            && request.results()[2].ends_with("has ended: exited, exit code 3.")
    );
    let reminders: Vec<_> =
        request.messages().into_iter().skip(3).filter(|it| it["role"] == "user").collect();
    assert_eq!(reminders.len(), 1, "{reminders:?}");
    assert_has(reminders[0]["content"].as_str().unwrap(), "The background process p2 (");
}

#[test]
fn a_sub_agent_that_a_kill_found_waiting_keeps_its_task_and_is_told_of_once() {
    let scratch = with_workspace();
    scratch.configure("workers = 1");
    let stalling = |_: &Request| {
        Response::events([json!({"choices": [{"delta": {"content": "Hm"}}]})]).then_stall()
    };
    let server = leading(
        vec![vec![spawn("one", json!({"wait": true})), spawn("two", json!({"wait": true}))]],
        stalling,
    );
    signal_at(&scratch, &server, "text_delta", Signal::KILL);

    let again = leading(
        vec![vec![("send_agent", json!({"id": "a2", "message": "Go on.", "wait": true}))]],
        |request| Response::answer(&said(request)),
    );
    (0..2).for_each(|_| _ = scratch.run(&again, &["--continue"]).ok());
    assert_eq!(said(&again.last_request()).matches("the harness was stopped, but").count(), 2);
    assert_has(&again.last_request().results()[2], r#""two"},{"role":"user","content":"Go on.""#);
}

#[test]
fn the_main_agent_hears_of_a_process_that_a_sub_agent_left_running() {
    let steps =
        vec![vec![spawn("any", json!({"wait": true})), write("go", ""), ("send_agent", json!({}))]];
    let server = leading(steps, |request| match request.results().len() {
        0 => Response::call(
            "start_process",
            json!({"command": "until [ -e go ]; do sleep 0.02; done"}),
        ),
        _ => Response::answer("Started."),
    });
    with_tools().run(&server, &[]).ok();
    assert_has(&server.last_request().results()[2], "The background process p1");
}
