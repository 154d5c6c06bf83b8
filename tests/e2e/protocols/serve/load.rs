//! The queue, clients that leave, and the end.

use harness_test_support::{ModelServer, Pending, eventually};
use serde_json::json;

use super::{names_in, saying, saying_in, start};
use crate::conversations::{answering, with_tools};
use crate::fixtures::{assert_has, with_workspace};
use crate::protocols::{obedient, statuses, wait_for_file};

#[track_caller]
fn wait_for_requests(model: &ModelServer, count: usize) {
    eventually(|| (model.requests().len() >= count).then_some(()), || format!("{count} requests"));
}

/// Of two requests for one place, the one that did not get it is answered first. Returns the other.
fn one_waits(mut both: Vec<Pending>) -> Pending {
    let refused =
        eventually(|| both.iter().position(Pending::is_answered), || "a refusal".to_owned());
    both.remove(refused).finish().refuses(429, "--max-queued-runs");
    both.remove(0)
}

#[test]
fn past_the_limit_a_run_waits_and_a_client_that_leaves_cancels_its_own() {
    for streams in [false, true] {
        let (scratch, model) = (with_tools(), obedient());
        let api = start(
            &scratch,
            &model,
            &["--max-concurrent-runs", "1", "--max-queued-runs", "1", "--allow-root", "."],
        );
        let mut request =
            saying_in(&scratch.project, "run_command {\"command\": \"touch waits; sleep 600\"}");
        request["stream"] = json!(streams);
        let first = api.begin(&request);
        wait_for_file(&scratch, "waits");
        let second = one_waits(vec![api.begin(&saying("Hi")), api.begin(&saying("Hi"))]);
        assert_eq!((api.get("health", &[]).status, model.requests().len()), (200, 1));
        drop(first);
        assert_eq!(second.finish().answer(), "You said: Hi");
        assert_eq!(statuses(&scratch), ["cancelled", "done"]);
    }
}

#[test]
fn many_runs_at_once_each_get_their_own_answer() {
    let (scratch, model) = (with_workspace(), obedient());
    let api = start(&scratch, &model, &["--max-concurrent-runs", "8"]);
    let write = |number| {
        saying(&format!("write_file {}", json!({"path": format!("file-{number}-"), "content": ""})))
    };
    let pending: Vec<_> = (0..24).map(|number| api.begin(&write(number))).collect();
    for (number, reply) in pending.into_iter().map(Pending::finish).enumerate() {
        assert_has(reply.answer(), &format!("file-{number}-"));
        let workspace = scratch
            .home
            .join("api-runs")
            .join(&reply.headers["x-request-id"])
            .join("agent_workspace");
        assert_eq!(names_in(workspace), [format!("file-{number}-")]);
    }
}

#[test]
fn a_stop_lets_runs_end_and_turns_away_those_that_wait() {
    let (scratch, model) = (with_tools(), obedient());
    let mut api = start(
        &scratch,
        &model,
        &[
            "--max-concurrent-runs",
            "1",
            "--max-queued-runs",
            "1",
            "--grace-seconds",
            "600",
            "--allow-root",
            ".",
        ],
    );
    let running = api.begin(&saying_in(&scratch.project, "run_command {\"command\": \"touch waits; until [ -e go ]; do sleep 0.1; done; echo over\"}"));
    wait_for_file(&scratch, "waits");
    let waiting = one_waits(vec![api.begin(&saying("Hi")), api.begin(&saying("Hi"))]);
    api.stop();
    assert_eq!(waiting.finish().refuses(503, "was not run").headers["x-should-retry"], "true");
    scratch.write("go", "");
    assert_has(running.finish().answer(), "over");
    assert_eq!(api.end(), Some(0));
}

#[test]
fn after_the_grace_a_run_is_cancelled_and_not_to_be_repeated() {
    let (scratch, model) = (with_workspace(), obedient());
    let mut api = start(&scratch, &model, &["--grace-seconds", "0"]);
    let running = api.begin(&saying("stall"));
    wait_for_requests(&model, 1);
    api.stop();
    assert_eq!(running.finish().refuses(503, "cancelled").headers["x-should-retry"], "false");
    assert_eq!((api.end(), statuses(&scratch)), (Some(0), vec![json!("cancelled")]));
}

#[test]
fn an_mcp_server_that_does_not_come_up_stops_no_run() {
    let (scratch, model) = (with_workspace(), answering());
    scratch.configure("[mcp_servers.broken]\ncommand = 'false'");
    assert_eq!(start(&scratch, &model, &[]).post(&saying("Hi")).answer(), "Done.");
}
