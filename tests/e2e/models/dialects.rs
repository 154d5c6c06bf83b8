//! What each dialect's requests hold, and a conversation that moves between them.

use harness_test_support::{Dialect, Said};
use serde_json::{Value, json};

use super::{GLOB, KEY, run_in, saying, with_providers};
use crate::fixtures::assert_has;

fn thoughtful_call(id: &'static str) -> Said {
    Said { thought: "Look first.", text: "Looking.".into(), ..Said::call(id, "glob", GLOB) }
}

/// The second request of a turn with one call, less its long texts.
fn second_request(dialect: Dialect) -> (Value, harness_test_support::Request) {
    let server = saying([thoughtful_call("c1")]);
    let outcome =
        run_in(&with_providers(&server, ""), dialect, &["--tools", "glob", "--json"]).exits(0);
    let reply = outcome.events_of("reply").remove(0);
    assert_eq!((&reply["text"], &reply["reasoning"]), (&json!("Looking."), &json!("Look first.")));
    assert!(
        !outcome.events_of("text_delta").is_empty()
            && !outcome.events_of("reasoning_delta").is_empty()
    );
    let mut body = server.last_request().body();
    assert!(body["tools"][0]["description"].take().is_string());
    (body, server.last_request())
}

#[test]
fn a_request_in_messages() {
    let (mut body, request) = second_request(Dialect::Messages);
    assert_has(body["system"][0]["text"].take().as_str().unwrap(), "You are an agent");
    assert_eq!(body["tools"][0]["input_schema"].take()["required"], json!(["pattern"]));
    let (mark, found) =
        (json!({"type": "ephemeral"}), json!([{"type": "text", "text": "No files match.\n"}]));
    let expected = json!({
        "model": "m",
        "tools": [{"name": "glob", "description": null, "input_schema": null}],
        "system": [{"type": "text", "text": null, "cache_control": mark}],
        "messages": [
            {"role": "user", "content": [{"type": "text", "text": "Do the task."}]},
            {"role": "assistant", "content": [
                {"type": "thinking", "thinking": "Look first.", "signature": "signed:Look first."},
                {"type": "text", "text": "Looking."},
                {"type": "tool_use", "id": "c1", "name": "glob", "input": {"pattern": "*"}},
            ]},
            {"role": "user", "content": [
                {"type": "tool_result", "tool_use_id": "c1", "is_error": false, "content": found, "cache_control": mark},
            ]},
        ],
        "stream": true,
        "max_tokens": 32000,
        "thinking": {"type": "adaptive", "display": "summarized"},
    });
    assert_eq!(body, expected);
    let header = |name| request.headers.get(name).map(String::as_str);
    assert_eq!(
        (
            request.path.as_str(),
            header("x-api-key"),
            header("anthropic-version"),
            header("authorization")
        ),
        ("/v1/messages", Some(KEY), Some("2023-06-01"), None)
    );
}

#[test]
fn a_request_in_responses() {
    let (mut body, request) = second_request(Dialect::Responses);
    assert_has(body["instructions"].take().as_str().unwrap(), "You are an agent");
    assert_eq!(body["tools"][0]["parameters"].take()["required"], json!(["pattern"]));
    let expected = json!({
        "model": "m",
        "tools": [{"type": "function", "name": "glob", "description": null, "parameters": null, "strict": false}],
        "instructions": null,
        "input": [
            {"type": "message", "role": "user", "content": "Do the task."},
            {"type": "reasoning", "id": "rs_1", "summary": [{"type": "summary_text", "text": "Look first."}], "encrypted_content": "signed:Look first."},
            {"type": "message", "id": "msg_2", "status": "completed", "role": "assistant", "content": [
                {"type": "output_text", "text": "Looking.", "annotations": []},
            ]},
            {"type": "function_call", "call_id": "c1", "name": "glob", "arguments": r#"{"pattern":"*"}"#},
            {"type": "function_call_output", "call_id": "c1", "output": "No files match.\n"},
        ],
        "stream": true,
        "store": false,
        "include": ["reasoning.encrypted_content"],
    });
    assert_eq!(body, expected);
    assert_eq!(
        (request.path.as_str(), &request.headers["authorization"]),
        ("/v1/responses", &format!("Bearer {KEY}"))
    );
}

#[test]
fn a_picture_reaches_the_model_in_each() {
    for (dialect, place, kind) in [
        (Dialect::Chat, "/messages/4/content/1", "image_url"),
        (Dialect::Messages, "/messages/2/content/0/content/1", "image"),
        (Dialect::Responses, "/input/2/output/1", "input_image"),
    ] {
        let server = saying([Said::call("c", "read_image", r#"{"path": "a.png"}"#)]);
        let scratch = with_providers(&server, "");
        image::RgbImage::new(2, 2).save(scratch.project.join("a.png")).unwrap();
        run_in(&scratch, dialect, &[]).ok();
        let part = server.last_request().body().pointer(place).cloned().unwrap_or_default();
        assert_eq!(part["type"], kind);
        assert!(
            ["image/png", "iVBORw0KGgo"].iter().all(|it| part.to_string().contains(it)),
            "{part}"
        );
    }
}

#[test]
fn the_prefix_stays_the_same_but_for_the_mark_that_moves_on_also_after_a_resume() {
    for dialect in Dialect::ALL {
        let server = saying([thoughtful_call("a"), thoughtful_call("b")]);
        let scratch = with_providers(&server, "");
        let result = run_in(&scratch, dialect, &["--json"]).exits(0).turn_result();
        run_in(&scratch, dialect, &["--session", result["session"].as_str().unwrap()]).ok();

        let requests: Vec<_> = server.requests().iter().map(|request| request.text()).collect();
        assert_eq!(requests.len(), 4);
        for pair in requests.windows(2) {
            let prefix = pair[0].rsplit_once(r#"],"stream""#).unwrap().0;
            let prefix = prefix
                .strip_suffix(r#","cache_control":{"type":"ephemeral"}}]}"#)
                .unwrap_or(prefix);
            assert!(pair[1].starts_with(prefix), "{pair:#?}");
        }
    }
}

#[test]
fn a_conversation_moves_between_dialects_and_reasoning_goes_only_to_its_own_model() {
    let turn =
        |thought, id| [Said { thought, ..Said::call(id, "glob", GLOB) }, Said::text("Done.")];
    // An id that other providers refuse, and then one twice.
    let script =
        [turn("chat", "functions.glob:0"), turn("messages", "same"), turn("responses", "same")];
    let server = saying(script.concat());
    let scratch = with_providers(&server, "");
    let result = run_in(&scratch, Dialect::Chat, &["--json"]).exits(0).turn_result();
    let resume = ["--session", result["session"].as_str().unwrap()];
    run_in(&scratch, Dialect::Messages, &resume).ok();
    run_in(&scratch, Dialect::Responses, &resume).ok();

    for dialect in Dialect::ALL {
        run_in(&scratch, dialect, &resume).ok();
        let request = server.last_request();
        let signed =
            Dialect::ALL.map(|it| request.text().contains(&format!("signed:{}", it.name())));
        assert_eq!(signed, Dialect::ALL.map(|it| it == dialect));
        assert_eq!(request.text().matches("No files match.").count(), 3);
        let ids: Vec<_> = request.exchanges().into_iter().step_by(2).map(|(_, id)| id).collect();
        assert_eq!(ids[0] == "functions.glob:0", dialect == Dialect::Chat, "{ids:?}");
        assert!(ids[1] == "same" && (ids[2] != "same" || dialect == Dialect::Responses), "{ids:?}");
    }
}

#[test]
fn a_url_that_ends_in_a_route_picks_its_dialect() {
    let server = saying([]);
    let scratch = with_providers(&server, "");
    for route in ["/v1/messages", "/v1/responses", "/chat/completions"] {
        let url = format!("http://{}{route}", server.address());
        assert_eq!(
            scratch.harness(&["run", "x", "--model", "m", "--base-url", &url]).ok(),
            "Done.\n"
        );
        assert_eq!(server.last_request().path, route);
    }
}
