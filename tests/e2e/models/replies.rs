//! How a reply is understood: its finish reason, its errors, and the reasoning or calls in its text.

use harness_test_support::{Dialect, ModelServer, Outcome, Response, Said, StrictServer};
use serde_json::{Value, json};

use super::{GLOB, run_in, saying, with_providers};
use crate::fixtures::{assert_has, picture, with_workspace};

const WRITTEN_CALLS: [&str; 2] = [
    r#"<tool_call>{"name": "glob", "arguments": {"pattern": "*"}}</tool_call>"#,
    "Let me look.\n<function=glob>\n<parameter=pattern>*</parameter>\n</function>",
];

/// Runs a turn in which the model sends this first, and then "Done.". Also counts the requests.
fn after(dialect: Dialect, first: Response) -> (Outcome, usize) {
    let server = ModelServer::scripted([first, dialect.stream(&Said::text("Done."))]);
    (run_in(&with_providers(&server, ""), dialect, &[]), server.requests().len())
}

fn ending(text: &str, reason: &str, native: Option<&str>) -> Response {
    let choice = json!({"delta": {"content": text}, "finish_reason": reason, "native_finish_reason": native});
    Response::events([json!({"choices": [choice]}).to_string(), "[DONE]".to_owned()])
}

fn joined(outcome: &Outcome, kind: &str) -> String {
    outcome.events_of(kind).iter().map(|it| it["text"].as_str().unwrap()).collect()
}

#[test]
fn a_reply_that_its_finish_reason_calls_broken_is_asked_for_again() {
    let schema_failed = json!({"content": [], "stop_reason": "schema_enforcement_failed"});
    for (dialect, response, named) in [
        (
            Dialect::Chat,
            ending("I will", "function_call_filter: MALFORMED_FUNCTION_CALL", None),
            "MALFORMED_FUNCTION_CALL",
        ),
        (Dialect::Chat, ending("", "stop", Some("MALFORMED_RESPONSE")), "MALFORMED_RESPONSE"),
        (Dialect::Chat, ending("", "OTHER", None), "(OTHER)"),
        (Dialect::Chat, ending("It is", "MAX_TOKENS", None), "was cut off"),
        (
            Dialect::Messages,
            Response::raw(200, schema_failed.to_string()),
            "schema_enforcement_failed",
        ),
    ] {
        assert_eq!(after(dialect, response).0.says(named).ok(), "Done.\n");
    }
}

#[test]
fn a_filtered_reply_is_no_answer_and_an_unknown_reason_is_reported() {
    for (reason, native) in [("content_filter: PROHIBITED_CONTENT", None), ("stop", Some("SAFETY"))]
    {
        let (outcome, requests) = after(Dialect::Chat, ending("Half", reason, native));
        assert_eq!((outcome.fails("content filter").stdout.as_str(), requests), ("", 1));
    }
    for (reason, native, is_reported) in
        [("eos_token", None, false), ("stop", Some("new"), false), ("new", None, true)]
    {
        let (outcome, _) = after(Dialect::Chat, ending("42", reason, native));
        assert_eq!(outcome.stderr.contains(r#"with the reason "new""#), is_reported);
        assert_eq!(outcome.ok(), "42\n");
    }
}

#[test]
fn an_error_in_a_stream_is_retried_only_if_that_can_help() {
    for (code, requests) in [
        ("misalignment_policy_violation", 1),
        ("bio_policy", 1),
        ("invalid_image", 1),
        ("data_residency_mismatch", 1),
        ("server_error", 2),
    ] {
        let failed = json!({"type": "response.failed", "response": {"error": {"code": code, "message": "No."}}});
        for event in [failed, json!({"type": "error", "code": code, "message": "No."})] {
            let (outcome, sent) = after(Dialect::Responses, Response::events([event]));
            assert_eq!(
                (outcome.says("No.").code == Some(0), sent),
                (requests == 2, requests),
                "{code}"
            );
        }
    }
}

#[test]
fn openrouters_error_has_its_providers_own_words() {
    let own = json!({"type": "error", "error": {"message": "Output blocked"}}).to_string();
    for raw in [own.as_str(), "Output blocked"] {
        let metadata = json!({"raw": raw, "provider_name": "Anthropic"});
        let error = json!({"error": {"code": 400, "message": "Provider returned error", "metadata": metadata}});
        for response in [Response::raw(400, error.to_string()), Response::events([error])] {
            after(Dialect::Chat, response)
                .0
                .fails("Provider returned error; Anthropic said: Output blocked");
        }
    }
}

#[test]
fn claude_is_asked_for_its_thinking_unless_it_has_only_a_budget_or_refuses() {
    let adaptive = json!({"type": "adaptive", "display": "summarized"});
    let refusal = Response::error(400, "thinking: Extra inputs are not permitted");
    for (row, first, expected) in [
        ("", None, vec![&adaptive]),
        ("reasoning_style = 'budget'", None, vec![&Value::Null]),
        ("", Some(refusal), vec![&adaptive, &Value::Null]),
    ] {
        let done = Dialect::Messages.stream(&Said::text("Done."));
        let server = ModelServer::scripted(first.into_iter().chain([done]));
        let scratch = with_providers(&server, &format!("[models.'messages/m']\n{row}"));
        run_in(&scratch, Dialect::Messages, &[]).ok();
        let sent: Vec<_> =
            server.requests().iter().map(|it| it.body()["thinking"].take()).collect();
        assert_eq!(sent.iter().collect::<Vec<_>>(), expected);
    }
}

/// A reply with ids as OpenAI gives them, whose encrypted reasoning is only in its last event.
fn reply_as_azure_streams_it() -> Response {
    let mut output = json!([
        {"type": "reasoning", "id": "rs_7", "summary": [], "content": null},
        {"type": "message", "id": "msg_7", "phase": "commentary", "content": [{"type": "output_text", "text": "Looking."}]},
        {"type": "function_call", "id": "fc_7", "call_id": "c", "name": "glob", "arguments": GLOB},
    ]);
    let done = |index: usize| json!({"type": "response.output_item.done", "output_index": index, "item": output[index]});
    let items = [0, 1, 2].map(done);
    output[0]["encrypted_content"] = "sealed".into();
    let last = json!({"type": "response.completed", "response": {"status": "completed", "output": output}});
    Response::events(items.into_iter().chain([last]))
}

#[test]
fn reasoning_goes_back_with_its_id_and_with_content_from_the_last_event() {
    let server = StrictServer::reacting(|request| match request.number {
        0 => reply_as_azure_streams_it(),
        _ => Dialect::Responses.stream(&Said::text("Done.")),
    });
    let scratch = with_providers(&server, "");
    run_in(&scratch, Dialect::Responses, &[]).ok();
    let input = server.last_request().body()["input"].take();
    assert_eq!([&input[1]["id"], &input[2]["id"], &input[3]["id"]], ["rs_7", "msg_7", "fc_7"]);
    assert_eq!([&input[1]["encrypted_content"], &input[2]["phase"]], ["sealed", "commentary"]);

    // The first release stored no ids.
    let files = scratch.snapshot(&scratch.home).into_keys();
    for log in files.filter(|path| path.extension().is_some_and(|it| it == "jsonl")) {
        let without = |text: String, id| text.replace(&format!(r#","id":"{id}""#), "");
        let text = std::fs::read_to_string(&log).unwrap();
        std::fs::write(log, ["rs_7", "msg_7", "fc_7"].into_iter().fold(text, without)).unwrap();
    }
    run_in(&scratch, Dialect::Responses, &["--continue"]).ok();
    let resumed = server.last_request().text();
    assert!(resumed.contains("Looking.") && !resumed.contains("rs_7"), "{resumed}");
    server.assert_accepted_all();
}

#[test]
fn a_gateway_that_looks_ids_up_gets_the_reasoning_without_them() {
    let refusal =
        "Item with id 'rs_7' not found. Items are not persisted when `store` is set to false.";
    let done = Dialect::Responses.stream(&Said::text("Done."));
    let server =
        ModelServer::scripted([reply_as_azure_streams_it(), Response::error(404, refusal), done]);
    run_in(&with_providers(&server, ""), Dialect::Responses, &[]).ok();
    let sent = server.last_request().text();
    assert!(sent.contains("sealed") && !sent.contains(r#"_7""#), "{sent}");
}

#[test]
fn think_tags_hold_reasoning_however_the_text_arrives() {
    let text = "<think>Six times seven.</think>\n\n42";
    let by_letter = Response::deltas(text.chars().map(|it| json!({"content": it})), "stop");
    let whole = Dialect::ALL.map(|dialect| (dialect, dialect.stream(&Said::text(text))));
    for (dialect, response) in whole.into_iter().chain([(Dialect::Chat, by_letter)]) {
        let server = ModelServer::scripted([response]);
        let outcome = run_in(&with_providers(&server, ""), dialect, &["--json"]).exits(0);
        assert_eq!(outcome.turn_result()["answer"], "42");
        assert_eq!(outcome.events_of("reply")[0]["reasoning"], "Six times seven.");
        let shown = ["reasoning_delta", "text_delta"].map(|kind| joined(&outcome, kind));
        assert_eq!(shown, ["Six times seven.", "42"]);
    }
}

#[test]
fn an_answer_that_only_quotes_markup_stays_whole() {
    for text in [
        "Qwen wraps its reasoning in <think>…</think>, and then answers.".to_owned(),
        "<think> opens the reasoning.".to_owned(),
        format!("A call such as {} is parsed by the server.", WRITTEN_CALLS[0]),
        format!("It looks like this:\n\n```\n{}\n```", WRITTEN_CALLS[1]),
    ] {
        assert_eq!(after(Dialect::Chat, Response::answer(&text)).0.ok(), text + "\n");
    }
}

#[test]
fn a_call_written_as_text_is_not_run_but_asked_for_again() {
    for dialect in Dialect::ALL {
        let [tagged, xml] = WRITTEN_CALLS.map(Said::text);
        // A real call starts the count again.
        let server = saying([tagged.clone(), xml, Said::call("c", "glob", GLOB), tagged]);
        let outcome = run_in(&with_providers(&server, ""), dialect, &["--json"]).exits(0);
        assert_eq!(outcome.turn_result()["answer"], "Done.");
        assert_eq!(outcome.events_of("call_started").len(), 1);
        assert_has(server.requests()[1].text(), "so nothing was run. Make the call again");
    }
}

#[test]
fn a_call_written_as_text_is_never_the_answer() {
    let server = ModelServer::reacting(|_| Response::answer(WRITTEN_CALLS[0]));
    let scratch = with_providers(&server, "");
    let outcome = run_in(&scratch, Dialect::Chat, &[]).fails("as text 3 times in a row");
    assert_eq!(outcome.says("tool_calls = \"text\"").stdout, "");
    assert_eq!(server.requests().len(), 3);
    assert_eq!(run_in(&scratch, Dialect::Chat, &["--max-steps", "1"]).exits(3).stdout, "");
}

#[test]
fn a_bad_call_by_the_model_costs_no_tool() {
    let refusal = "tool call validation failed: parameters for tool glob did not match schema";
    let server = ModelServer::scripted([Response::error(400, refusal), Response::answer("Done.")]);
    with_workspace().run(&server, &[]).says("Retry 1").ok();
    assert!(server.last_request().tool_names().contains(&"glob".to_owned()));
}

#[test]
fn a_server_that_refuses_every_tool_fails_the_turn() {
    let server = ModelServer::reacting(|request| match request.tool_names().is_empty() {
        true => Response::answer("I fixed it."),
        false => Response::error(400, "tools.0.function.parameters: JSON schema is invalid"),
    });
    with_workspace().run(&server, &[]).fails("It refuses every tool. Set `tool_calls = \"text\"`");
}

#[test]
fn a_request_that_is_blocked_by_policy_is_not_tried_without_its_images() {
    let refusal =
        json!({"error": {"code": "bio_policy", "message": "This text or image is not allowed."}});
    let server = ModelServer::reacting(move |_| Response::raw(400, refusal.to_string()));
    let scratch = with_workspace();
    let image = picture(&scratch, "a.png");
    scratch.run(&server, &["--images", image.to_str().unwrap()]).fails("bio_policy");
    assert_eq!(server.requests().len(), 1);
}
