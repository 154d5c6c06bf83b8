//! What goes to a server of chat completions, and all that may come back.

use std::time::{Duration, SystemTime};

use harness_test_support::{ModelServer, Outcome, Response, Tiny};
use serde_json::{Value, json};

use crate::fixtures::{assert_has, install, with_workspace};

fn call_delta(name: &str, arguments: Value) -> Value {
    json!({"tool_calls": [{"function": {"name": name, "arguments": arguments}}]})
}

fn text_event(text: &str) -> Value {
    json!({"choices": [{"delta": {"content": text}}]})
}

#[test]
fn a_request_holds_only_what_was_set_and_its_prefix_never_changes() {
    let (scratch, server) = (
        with_workspace(),
        ModelServer::scripted([
            Response::call("glob", json!({"pattern": "*"})),
            Response::answer("Done."),
        ]),
    );
    Outcome::of(scratch.run_command(&server, &[]).env("HARNESS_API_KEY", "sk-test-key")).ok();

    let [first, second] = server.requests().try_into().unwrap();
    assert_eq!(
        (first.path.as_str(), first.headers["authorization"].as_str()),
        ("/v1/chat/completions", "Bearer sk-test-key")
    );
    let mut body = second.body();
    let id = body["messages"][2]["tool_calls"][0]["id"].clone();
    assert_has(
        body["messages"][0]["content"].take().as_str().unwrap(),
        &format!("Project: {}", scratch.project.display()),
    );
    body["tools"].take();
    let call = json!({"id": id, "type": "function", "function": {"name": "glob", "arguments": r#"{"pattern":"*"}"#}});
    let messages = json!([
        {"role": "system", "content": null},
        {"role": "user", "content": "Do the task."},
        {"role": "assistant", "content": null, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": id, "content": "No files match.\n"},
    ]);
    assert_eq!(
        body,
        json!({"model": "scripted", "tools": null, "messages": messages, "stream": true, "stream_options": {"include_usage": true}})
    );

    let first = String::from_utf8(first.bytes).unwrap();
    assert!(second.bytes.starts_with(first.rsplit_once(r#"],"stream""#).unwrap().0.as_bytes()));
}

#[test]
fn settings_add_fields_to_the_body() {
    let (scratch, server) = (with_workspace(), ModelServer::scripted([Response::answer("Done.")]));
    scratch.configure("[extra_body]\ntemperature = 0.5\ntool_choice = { type = 'function', function = { name = 'glob' } }");
    scratch.run(&server, &[]).ok();
    let body = server.last_request().body();
    assert_eq!(
        (&body["temperature"], &body["tool_choice"]["function"]["name"]),
        (&json!(0.5), &json!("glob"))
    );
    scratch.configure("[extra_body]\nmessages = []");
    scratch.run(&server, &[]).exits(2).says("sets `messages`");
}

#[test]
fn arguments_in_any_harmless_form_are_run_and_a_made_up_id_is_kept() {
    let scratch = with_workspace();
    install(&scratch, &scratch.package("tiny", "1.0.0", "", &Tiny::default().component())).ok();
    let forms = [
        json!(""),
        Value::Null,
        json!("null"),
        json!({"a": 1}),
        json!(r#""{\"a\":1}""#),
        json!(r#"{"a":1,}"#),
    ];
    let calls = forms.map(|arguments| Response::deltas([call_delta("version", arguments)], "stop"));
    let server = ModelServer::scripted(
        calls.into_iter().chain([Response::deltas([json!({"content": "Done."})], "tool_calls")]),
    );
    assert_eq!(scratch.run(&server, &[]).ok(), "Done.\n");

    assert_eq!(server.last_request().results(), ["ok"; 6]);
    assert_eq!(server.requests()[1].messages()[2..], server.last_request().messages()[2..4]);
}

#[test]
fn a_call_that_was_cut_off_is_not_run() {
    let scratch = with_workspace();
    let server = ModelServer::scripted([
        Response::deltas(
            [call_delta("write_file", json!(r#"{"path": "a", "content": "hal"#))],
            "tool_calls",
        ),
        Response::deltas(
            [call_delta("write_file", json!(r#"{"path": "a", "content": "whole"}"#))],
            "length",
        ),
        Response::answer("Done."),
    ]);
    scratch.run(&server, &[]).ok();
    let results = server.last_request().results();
    assert_has(&results[0], "Not run: the arguments could not be read, as they are cut off");
    assert_has(&results[1], "Not run: your reply was cut off");
    assert!(!scratch.project.join("a").exists());
}

#[test]
fn an_answer_that_was_cut_off_is_asked_for_again_and_never_called_done() {
    let (scratch, cut) =
        (with_workspace(), Response::deltas([json!({"content": "It is"})], "length"));
    let server = ModelServer::scripted([cut.clone(), Response::answer("Short.")]);
    assert_eq!(scratch.run(&server, &[]).ok(), "Short.\n");
    assert_has(server.last_request().messages()[3]["content"].as_str().unwrap(), "was cut off");

    let step = || Response::call("glob", json!({"pattern": "*"}));
    let server = ModelServer::scripted([cut.clone(), step(), cut.clone(), step()]);
    assert_eq!(
        scratch.run(&server, &["--max-steps", "4"]).exits(3).says("limit of 4 steps").stdout,
        ""
    );

    let outcome = scratch
        .run(&ModelServer::scripted([cut.clone(), cut]), &[])
        .exits(3)
        .says("max_output_tokens");
    assert_eq!(outcome.stdout, "It is\n");
    scratch
        .run(&ModelServer::scripted([Response::deltas([], "content_filter")]), &[])
        .fails("content filter");
}

#[test]
fn framing_makes_no_difference() {
    let scratch = with_workspace();
    let finish = json!({"choices": [{"delta": {}, "finish_reason": "stop"}]});
    let late_error = Response::events([
        text_event("Grüß 🦀"),
        finish.clone(),
        json!({"error": {"message": "Late"}}),
    ]);
    let noisy = format!(
        ": hi\r\n\r\ndata:\r\n\r\nevent: ping\r\ndata: x\r\n\r\ndata:{}\r\n\r\ndata: {finish}",
        text_event("Grüß 🦀")
    );
    let plain = json!({"choices": [{"message": {"role": "assistant", "content": "Grüß 🦀"}, "finish_reason": "stop"}]});
    for response in [
        Response::answer("Grüß 🦀").in_pieces_of(1),
        Response::answer("Grüß 🦀").then_stall(),
        late_error.clone().in_pieces_of(1),
        late_error.in_pieces_of(4096),
        Response::events([text_event("Grüß 🦀"), finish.clone()]).then_stall(),
        Response::events([text_event("Grüß 🦀"), plain.clone()]),
        Response::events([
            json!({"choices": [{"delta": {}, "message": {"content": "Grüß 🦀"}}]}),
            finish.clone(),
        ]),
        Response::raw(200, noisy).in_pieces_of(3),
        Response::raw(200, format!("{plain:#}")).in_pieces_of(7),
        Response::events([text_event("Grüß 🦀"), finish]).then_cut(),
    ] {
        assert_eq!(scratch.run(&ModelServer::scripted([response]), &[]).ok(), "Grüß 🦀\n");
    }
}

#[test]
fn a_plain_json_reply_can_call_tools() {
    let call = |pattern| json!({"function": {"name": "glob", "arguments": {"pattern": pattern}}});
    let plain =
        json!({"choices": [{"message": {"content": null, "tool_calls": [call("a"), call("b")]}}]});
    let server =
        ModelServer::scripted([Response::raw(200, plain.to_string()), Response::answer("Done.")]);
    with_workspace().run(&server, &[]).ok();
    assert_eq!(server.last_request().results(), ["No files match.\n"; 2]);
}

#[test]
fn a_broken_stream_is_dropped_and_tried_again() {
    let scratch = with_workspace();
    scratch.configure("model_timeout_seconds = 2");
    let half_a_call = json!({"choices": [{"delta": call_delta("write_file", json!(r#"{"path":"a","content":""}"#))}]});
    for broken in [
        Response::events([text_event("Lost "), json!({"error": {"message": "Overloaded"}})]),
        Response::events([text_event("Lost "), half_a_call]),
        Response::deltas([json!({"content": "Lost "})], "abort"),
        Response::events([text_event("Lost ")]).then_cut(),
        Response::events([text_event("Lost ")]).then_stall(),
        Response::raw(502, "<html><title>Bad Gateway</title></html>"),
    ] {
        let server = ModelServer::scripted([broken, Response::answer("Whole.")]);
        assert_eq!(scratch.run(&server, &[]).says("Retry 1 of 5").ok(), "Whole.\n");
        assert_eq!(server.requests()[0].bytes, server.requests()[1].bytes);
    }
    assert!(!scratch.project.join("a").exists());
}

#[test]
fn retry_after_is_followed_in_each_form() {
    let past = httpdate::fmt_http_date(SystemTime::now() - Duration::from_secs(60));
    let limited = |wait: &str| Response::error(429, "Slow down").header("retry-after", wait);
    let server = ModelServer::scripted([
        limited("1"),
        limited("0.05"),
        limited(&past),
        Response::answer("Done."),
    ]);
    let scratch = with_workspace();
    let retries = scratch.run(&server, &["--json"]).exits(0).events_of("retry");
    assert_eq!(
        retries.iter().map(|retry| retry["wait_ms"].as_u64().unwrap()).collect::<Vec<_>>(),
        [1000, 50, 0]
    );

    let tomorrow = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(86_400));
    scratch
        .run(&ModelServer::scripted([limited(&tomorrow)]), &[])
        .fails("It asks for a wait of 86");

    scratch.configure("max_retries = 2");
    let server = ModelServer::reacting(move |_| limited("0"));
    scratch.run(&server, &[]).fails("Gave up after 2 retries");
    assert_eq!(server.requests().len(), 3);
}

#[test]
fn what_cannot_pass_is_not_retried_and_names_its_fix() {
    let scratch = with_workspace();
    for (response, words) in [
        (Response::error(401, "Bad key sk-test-key"), "Bad key [key]\n  Check the key"),
        (Response::error(402, "No credit"), "Check the account's credit"),
        (Response::error(404, "No such model"), "Check the model's name"),
        (Response::error(422, "Bad field"), "answered 422: Bad field"),
        (
            Response::error(400, "The maximum context length is 8192 tokens"),
            "does not fit the model",
        ),
        (Response::events([json!({"error": {"code": 400, "message": "Bad image"}})]), "Bad image"),
        (
            Response::raw(200, "<html><title>Sign in</title></html>"),
            "an HTML page, perhaps from a proxy (Sign in)",
        ),
        (Response::raw(307, "").header("location", "/elsewhere"), "redirects to /elsewhere"),
    ] {
        let server = ModelServer::scripted([response]);
        let outcome =
            Outcome::of(scratch.run_command(&server, &[]).env("HARNESS_API_KEY", "sk-test-key"))
                .fails(words);
        assert_eq!((outcome.stdout.as_str(), server.requests().len()), ("", 1));
    }
    for file in
        scratch.snapshot(&scratch.home.join("sessions")).keys().filter(|path| path.is_file())
    {
        assert!(!std::fs::read_to_string(file).unwrap().contains("sk-test-key"));
    }
}

#[test]
fn a_dead_endpoint_is_named() {
    let scratch = with_workspace();
    scratch.configure("max_retries = 0");
    // Bound, so that no other test gets the port, but not listening.
    let socket = rustix::net::socket(
        rustix::net::AddressFamily::INET,
        rustix::net::SocketType::STREAM,
        None,
    )
    .unwrap();
    rustix::net::bind(&socket, &"127.0.0.1:0".parse::<std::net::SocketAddr>().unwrap()).unwrap();
    let address = std::net::TcpListener::from(socket.try_clone().unwrap()).local_addr().unwrap();
    let outcome = scratch.harness(&[
        "run",
        "x",
        "--model",
        "m",
        "--base-url",
        &format!("http://user:hunter2@{address}/v1"),
    ]);
    assert!(
        !outcome.fails(&format!("cannot connect to http://{address}")).stderr.contains("hunter2")
    );
}

#[test]
fn a_demand_for_max_completion_tokens_is_met_once_and_remembered() {
    let (scratch, demand) = (
        with_workspace(),
        Response::error(400, "Use 'max_completion_tokens' instead of 'max_tokens'."),
    );
    scratch.configure("max_output_tokens = 900");
    let server = ModelServer::scripted([
        demand.clone(),
        Response::call("glob", json!({"pattern": "*"})),
        Response::answer("Done."),
    ]);
    scratch.run(&server, &[]).ok();
    let limits: Vec<_> = server
        .requests()
        .iter()
        .map(|request| {
            json!([request.body()["max_tokens"], request.body()["max_completion_tokens"]])
        })
        .collect();
    assert_eq!(limits, [json!([900, null]), json!([null, 900]), json!([null, 900])]);

    let stubborn = ModelServer::reacting(move |_| demand.clone());
    scratch.run(&stubborn, &[]).fails("answered 400");
    assert_eq!(stubborn.requests().len(), 2);
}

#[test]
fn reasoning_goes_back_to_its_own_model_also_after_a_resume() {
    let (scratch, signature) = (with_workspace(), json!({"google": {"thought_signature": "abc"}}));
    let detail = |text, signature| json!([{"type": "reasoning.text", "index": 0, "text": text, "signature": signature}]);
    let thinking = [
        json!({"reasoning_content": "Look ", "reasoning_details": detail("Look ", "")}),
        json!({"reasoning_content": "first.", "reasoning_details": detail("first.", "sig")}),
        json!({"tool_calls": [{"id": "c", "extra_content": signature, "function": {"name": "glob", "arguments": {"pattern": "*"}}}]}),
    ];
    let server = ModelServer::reacting(move |request| match request.number {
        0 => Response::deltas(thinking.clone(), "tool_calls"),
        _ => Response::answer("Done."),
    });
    let result = scratch.run(&server, &["--json"]).exits(0).turn_result();
    let session = result["session"].as_str().unwrap();
    scratch.run(&server, &["--session", session]).ok();
    scratch.run(&server, &["--session", session, "--model", "another"]).ok();

    let sent_back = |number: usize| {
        let reply = &server.requests()[number].messages()[2];
        json!([
            reply["reasoning_content"],
            reply["reasoning_details"],
            reply["tool_calls"][0]["extra_content"]
        ])
    };
    let whole = json!(["Look first.", detail("Look first.", "sig"), signature]);
    assert_eq!(
        [sent_back(1), sent_back(2), sent_back(3)],
        [whole.clone(), whole, json!([null, null, null])]
    );
}

#[test]
fn a_server_that_cuts_the_prompt_in_silence_is_warned_of() {
    let scratch = with_workspace();
    scratch.write("big.txt", "some words in a line\n".repeat(1000));
    for (prompt_tokens, is_warned) in [(2048, true), (7000, false)] {
        let answer = json!({"choices": [{"delta": {"content": "Done."}, "finish_reason": "stop"}], "usage": {"prompt_tokens": prompt_tokens}});
        let server = ModelServer::scripted([
            Response::call("read_file", json!({"path": "big.txt"})),
            Response::events([answer]),
        ]);
        assert_eq!(
            scratch.run(&server, &[]).exits(0).stderr.contains("OLLAMA_CONTEXT_LENGTH"),
            is_warned
        );
    }
}

#[test]
fn an_odd_name_and_a_schema_with_references_are_mapped_there_and_back() {
    let scratch = with_workspace();
    let schema =
        r##"{"properties": {"n": {"$ref": "#/$defs/n"}}, "$defs": {"n": {"type": "integer"}}}"##;
    let name = format!("notes.{}", "long".repeat(20));
    install(
        &scratch,
        &scratch.package(
            "odd",
            "1.0.0",
            "",
            &Tiny { tool: &name, schema, ..Tiny::default() }.component(),
        ),
    )
    .ok();
    let server =
        ModelServer::reacting(|request| match (request.number, &request.tool_names()[0]) {
            (0, name) => Response::calls([
                (name.as_str(), json!({"n": 1})),
                (name.as_str(), json!({"n": "one"})),
            ]),
            _ => Response::answer("Done."),
        });
    scratch.run(&server, &["--tools", &name]).ok();

    let (request, body) = (server.last_request(), server.last_request().body());
    let sent = &request.tool_names()[0];
    assert!(
        sent.len() == 64
            && sent.starts_with("notes_long")
            && body["messages"][2]["tool_calls"][0]["function"]["name"] == *sent
    );
    assert_eq!(
        body["tools"][0]["function"]["parameters"],
        json!({"type": "object", "properties": {"n": {"type": "integer"}}})
    );
    assert_eq!(request.results()[0], "ok");
    assert_has(&request.results()[1], "n is not of type \"integer\"");
}
