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
            (Response::error(400, "prompt is too long"), "too long", "no longer fits the model"),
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
