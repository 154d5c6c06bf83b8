//! What may come back from a server, in every dialect.

use harness_test_support::{Dialect, ModelServer, Response, Said, Tiny};
use serde_json::json;

use super::{GLOB, KEY, assert_unseen, run_in, saying, with_providers};
use crate::fixtures::{assert_has, install};

#[test]
fn sloppy_calls_are_run_and_cut_ones_are_not() {
    let write = r#"{"path": "a", "content": "whole"}"#;
    let script = [
        Said::call("", "glob", r#"{"pattern": "*",}"#),
        Said::call("b", "glob", &json!(GLOB).to_string()),
        Said::call("c", "write_file", &write[..28]),
        Said { is_cut: true, ..Said::call("d", "write_file", write) },
    ];
    for dialect in Dialect::ALL {
        let server = saying(script.clone());
        let scratch = with_providers(&server, "");
        let results = run_in(&scratch, dialect, &["--json"]).exits(0).events_of("call_finished");
        let expected =
            ["No files match", "No files match", "they are cut off", "your reply was cut off"];
        assert_eq!(results.len(), 4);
        results
            .iter()
            .zip(expected)
            .for_each(|(it, words)| assert_has(it["content"].to_string(), words));
        assert!(!scratch.project.join("a").exists());
        let made_up = &server.requests()[1].exchanges()[0];
        assert_eq!((made_up.1.len(), made_up), (9, &server.last_request().exchanges()[0]));
    }
}

#[test]
fn framing_makes_no_difference() {
    let said =
        Said { text: "Grüß 🦀".into(), tokens: [9, 4, 2], ..Said::call("c", "glob", GLOB) };
    for dialect in Dialect::ALL {
        let noisy = dialect
            .events(&said)
            .iter()
            .map(|it| {
                format!(": hi\r\n\r\ndata:\r\n\r\nevent: ping\r\ndata: x\r\n\r\ndata:{it}\r\n\r\n")
            })
            .collect::<String>();
        for response in [
            dialect.stream(&said).then_cut(),
            Response::raw(200, noisy).in_pieces_of(1),
            Response::raw(200, format!("{:#}", dialect.whole(&said))).in_pieces_of(7),
        ] {
            let server = ModelServer::scripted([response, dialect.stream(&Said::text("Done."))]);
            let replies = run_in(&with_providers(&server, ""), dialect, &["--json"])
                .exits(0)
                .events_of("reply");
            let usage = json!({"input_tokens": 9, "cached_tokens": 4, "cache_write_tokens": 0, "output_tokens": 2});
            let calls = json!([{"id": "c", "name": "glob", "arguments": {"pattern": "*"}}]);
            assert_eq!(
                ["text", "calls", "usage"].map(|field| replies[0][field].clone()),
                [json!("Grüß 🦀"), calls, usage]
            );
        }
    }
}

#[test]
fn a_stream_that_fails_ends_early_or_stalls_is_dropped_and_tried_again() {
    let lost = Said {
        text: "Lost".into(),
        ..Said::call("c", "write_file", r#"{"path": "a", "content": ""}"#)
    };
    for dialect in Dialect::ALL {
        let mut start = dialect.events(&lost);
        start.pop();
        let error = json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}});
        for (broken, cause) in [
            (Response::events(start.iter().chain([&error])), "Overloaded"),
            (Response::events(&start), "ended before it was finished"),
            (Response::events(&start).then_stall(), "was silent for 2 s"),
        ] {
            let server = ModelServer::scripted([broken, dialect.stream(&Said::text("Whole."))]);
            let scratch = with_providers(&server, "model_timeout_seconds = 2");
            assert_eq!(run_in(&scratch, dialect, &[]).says(cause).ok(), "Whole.\n");
            assert_eq!(server.requests()[0].bytes, server.requests()[1].bytes);
            assert!(!scratch.project.join("a").exists());
        }
    }
}

#[test]
fn each_failure_names_its_cause_and_its_fix_and_no_key() {
    let page = "<html><title>Blocked</title></html>";
    for dialect in Dialect::ALL {
        for (response, cause, fix) in [
            (
                Response::error(401, &format!("Bad key {KEY}")),
                "401: Bad key [key]",
                "Check the key in `providers.",
            ),
            (Response::error(404, "No model m"), "404: No model m", "Check the model's name"),
            (Response::error(400, "prompt is too long"), "too long", "does not fit the model"),
            (
                Response::error(400, "m does not support tools"),
                "does not support",
                "tool_calls = \"text\"",
            ),
            (
                Response::raw(403, page),
                "an HTML page, perhaps from a proxy (Blocked)",
                "Check the base URL and the proxy",
            ),
            (Response::raw(200, page), "an HTML page", "Check the base URL, and `dialect`"),
        ] {
            let server = ModelServer::scripted([response]);
            let scratch = with_providers(&server, "");
            assert_unseen(KEY, &run_in(&scratch, dialect, &[]).fails(cause).says(fix), &scratch);
            assert_eq!(server.requests().len(), 1);
        }
    }
}

#[test]
fn an_odd_name_and_a_schema_with_references_are_mapped_there_and_back() {
    let schema =
        r##"{"properties": {"n": {"$ref": "#/$defs/n"}}, "$defs": {"n": {"type": "integer"}}}"##;
    let component = Tiny { tool: "notes.add", schema, ..Tiny::default() }.component();
    for dialect in [Dialect::Messages, Dialect::Responses] {
        let server = ModelServer::reacting(move |request| match request.number {
            0 => dialect.stream(&Said::call(
                "c",
                request.body()["tools"][0]["name"].as_str().unwrap(),
                "",
            )),
            _ => dialect.stream(&Said::text("Done.")),
        });
        let scratch = with_providers(&server, "");
        install(&scratch, &scratch.package("odd", "1.0.0", "", &component)).ok();
        run_in(&scratch, dialect, &["--tools", "notes.add"]).says("✓ notes.add").ok();
        let sent = server.last_request().text();
        assert!(!sent.contains("notes.add") && !sent.contains("$ref"), "{sent}");
    }
}

#[test]
fn a_response_that_used_all_its_tokens_is_cut_even_if_it_is_called_completed() {
    let server = saying([Said { tokens: [9, 0, 50], ..Said::text("It is") }]);
    let scratch = with_providers(&server, "max_output_tokens = 50");
    assert_eq!(run_in(&scratch, Dialect::Responses, &[]).says("was cut off").ok(), "Done.\n");
}

#[test]
fn reasoning_that_was_signed_for_another_prompt_is_dropped_and_later_reasoning_is_not() {
    for (dialect, refusal) in [
        (Dialect::Messages, "Invalid `signature` in `thinking` block"),
        (Dialect::Responses, "invalid_encrypted_content"),
    ] {
        let thinking =
            |thought, id| dialect.stream(&Said { thought, ..Said::call(id, "glob", GLOB) });
        let script = [
            thinking("old", "a"),
            Response::error(400, refusal),
            thinking("new", "b"),
            dialect.stream(&Said::text("Done.")),
        ];
        let server = ModelServer::scripted(script);
        run_in(&with_providers(&server, ""), dialect, &[]).ok();
        assert_eq!(
            ["signed:old", "signed:new"].map(|it| server.last_request().text().contains(it)),
            [false, true]
        );
    }
}

#[test]
fn a_model_that_cannot_see_gets_a_line_in_place_of_a_picture() {
    for (row, requests) in [("text_only = true", 2), ("", 3)] {
        let server = ModelServer::reacting(|request| match request.number {
            0 => Response::call("read_image", json!({"path": "a.png"})),
            _ if request.text().contains("image_url") => {
                Response::error(400, "unknown variant `image_url`")
            }
            _ => Response::answer("Done."),
        });
        let scratch = with_providers(&server, &format!("[models.'chat/m']\n{row}"));
        image::RgbImage::new(2, 2).save(scratch.project.join("a.png")).unwrap();
        let outcome = run_in(&scratch, Dialect::Chat, &[]).exits(0);
        assert_eq!(
            (server.requests().len(), outcome.stderr.contains("refuses pictures")),
            (requests, row.is_empty())
        );
        assert_has(&server.last_request().results()[0], "A picture is left out");
    }
}

#[test]
fn keep_alives_and_cut_calls_do_not_go_on_for_ever() {
    let server =
        ModelServer::scripted([Response::raw(200, ":\n\nevent: ping\ndata: {}\n\n").endlessly()]);
    let scratch = with_providers(&server, "model_timeout_seconds = 1\nmax_retries = 0");
    run_in(&scratch, Dialect::Messages, &[]).fails("sent only keep-alives");

    let server = saying(vec![Said { is_cut: true, ..Said::call("", "glob", GLOB) }; 9]);
    run_in(&with_providers(&server, ""), Dialect::Chat, &[])
        .exits(3)
        .says("Raise `max_output_tokens`");
    assert_eq!(server.requests().len(), 3);
}

#[test]
fn a_failed_response_is_judged_by_its_error_and_not_by_the_prompt_that_it_repeats() {
    let failed = json!({"instructions": "Ask permission once per day.", "error": {"code": "server_error", "message": "Oops"}});
    let failed = Response::events([json!({"type": "response.failed", "response": failed})]);
    let server = ModelServer::scripted([failed, Dialect::Responses.stream(&Said::text("Done."))]);
    run_in(&with_providers(&server, ""), Dialect::Responses, &[]).says("Oops").ok();
}

#[test]
fn bedrocks_inline_reasoning_is_no_part_of_the_answer() {
    let server =
        saying([Said::text("<reasoning>Let me </reasoning><reasoning>think.</reasoning>42")]);
    let reply = run_in(&with_providers(&server, ""), Dialect::Chat, &["--json"])
        .exits(0)
        .events_of("reply")
        .remove(0);
    assert_eq!([&reply["reasoning"], &reply["text"]], ["Let me think.", "42"]);
}
