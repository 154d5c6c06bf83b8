//! Checks against what real servers send. Each needs something from outside, named by a variable,
//! and so runs only with `--ignored`.

use harness_test_support::{Dialect, ModelServer, Outcome, Response, Said, Tiny};
use serde_json::{Value, json};

use super::{run_in, with_providers};
use crate::fixtures::{assert_has, install, with_workspace};

fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("set {name}; see docs/development.md"))
}

/// What a recording holds: how its text ends, how its reasoning ends, its calls, and its tokens in, cached and out.
fn recorded(name: &str) -> (&'static str, &'static str, Value, [u64; 3]) {
    let weather = json!([["weather", {"location": "San Francisco"}]]);
    match name {
        "alibaba-tool-call" => ("", "", weather, [295, 0, 22]),
        "azure-model-router.1" => ("Capital of Denmark.", "", json!([]), [15, 0, 78]),
        "deepseek-tool-call" => ("", "set to \"San Francisco\".", weather, [339, 320, 83]),
        "groq-tool-call" => ("", "", json!([["weather", {}]]), [210, 0, 15]),
        "mistral-incremental-tool-call" => (
            "",
            "",
            json!([["webSearchTool", {"query": "current Berlin weather"}]]),
            [171, 128, 14],
        ),
        "mistral-reasoning" => (
            "2 + 2 = 4",
            "is asking for 2+2. This is basic arithmetic. 2+2=4.",
            json!([]),
            [10, 0, 46],
        ),
        "mistral-tool-call" => ("", "", weather, [124, 0, 22]),
        "moonshotai-stream" => ("Hello!", "Thinking aloud. ", json!([]), [9, 0, 12]),
        "xai-tool-call" => ("", "First, the user is", weather, [291, 290, 222]),
        "anthropic-clear-thinking.1" => {
            ("925 ÷ 5 = 185", "by 5.\n\n925 ÷ 5 = 185", json!([]), [69, 0, 53])
        }
        "anthropic-json-tool.2" => {
            let elements =
                json!([{"location": "San Francisco", "temperature": 58, "condition": "sunny"}]);
            (
                "I'll invoke the JSON response tool.",
                "",
                json!([["json", {"elements": elements}]]),
                [849, 0, 47],
            )
        }
        "anthropic-message-delta-input-tokens" => ("pong", "", json!([]), [61, 0, 2]),
        "anthropic-refusal" => ("", "", json!([]), [18, 0, 5]),
        "anthropic-text" => {
            ("today? Is there anything I can help you with?", "", json!([]), [12, 0, 30])
        }
        "anthropic-tool-no-args" => (
            "I'll update the issue list for you.",
            "",
            json!([["updateIssueList", {}]]),
            [565, 0, 48],
        ),
        "openai-phase.1" => ("morning brief with timestamps.", "", json!([]), [7112, 3072, 463]),
        "openai-reasoning-encrypted-content.1" => (
            "",
            "reporting the final product.",
            json!([["calculator", {"a": 12, "b": 7, "op": "add"}]]),
            [134, 0, 28],
        ),
        _ => panic!("add what {name} holds to this test"),
    }
}

/// The first reply of a run that gets this stream, or else the turn's result.
fn decoded(dialect: Dialect, stream: Response) -> Value {
    let server = ModelServer::scripted([stream, dialect.stream(&Said::text("Done."))]);
    let outcome = run_in(&with_providers(&server, ""), dialect, &["--json"]);
    outcome
        .events_of("reply")
        .into_iter()
        .next()
        .unwrap_or_else(|| outcome.turn_result()["reason"].take())
}

fn check_recording(name: &str, stream: &str, reply: &Value) {
    if name == "openai-error.1" {
        assert_has(reply.to_string(), "You exceeded your current quota");
        return assert_has(reply.to_string(), "Check the account's credit");
    }
    let (text, reasoning, calls, tokens) = recorded(name);
    for (field, end) in [("text", text), ("reasoning", reasoning)] {
        let whole = reply[field].as_str().unwrap_or_default();
        assert!(whole.ends_with(end) && whole.is_empty() == end.is_empty(), "{name}: {whole}");
    }
    let decoded = reply["calls"].as_array().unwrap();
    assert_eq!(
        decoded.iter().map(|call| json!([call["name"], call["arguments"]])).collect::<Value>(),
        calls,
        "{name}"
    );
    decoded.iter().for_each(|call| assert_has(stream, &format!("id\":{}", call["id"])));
    let counts = ["input_tokens", "cached_tokens", "output_tokens"]
        .map(|count| reply["usage"][count].clone());
    assert_eq!(counts, tokens, "{name}");
    assert_eq!(reply["finish"], if name == "anthropic-refusal" { "filtered" } else { "complete" });
    for field in ["signature", "encrypted_content"] {
        let kept = &reply["opaque"]["data"][0][field];
        assert_eq!(
            stream.contains(&format!("\"{field}\":{kept}")),
            stream.contains(&format!("\"{field}\":")),
            "{name}"
        );
    }
}

#[test]
#[ignore = "needs HARNESS_TEST_STREAMS, a folder of recorded streams"]
fn recorded_streams_decode_however_they_are_split() {
    let root = std::path::PathBuf::from(variable("HARNESS_TEST_STREAMS"));
    for (dialect, folder) in Dialect::ALL.into_iter().zip(["chat", "anthropic", "responses"]) {
        let files: Vec<_> =
            root.join(folder).read_dir().unwrap().map(|it| it.unwrap().path()).collect();
        assert!(!files.is_empty());
        for file in files {
            let (stream, name) = (
                std::fs::read_to_string(&file).unwrap(),
                file.file_stem().unwrap().to_str().unwrap(),
            );
            let whole = Response::raw(200, stream.as_str());
            let reply = decoded(dialect, whole.clone());
            check_recording(name, &stream, &reply);
            assert_eq!(decoded(dialect, whole.clone().in_pieces_of(1)), reply, "{name}");
            for seed in 0..12 {
                assert_eq!(
                    decoded(dialect, whole.clone().split_at_random(seed)),
                    reply,
                    "{name}, seed {seed}"
                );
            }
        }
    }
}

fn run_live(dialect: Dialect, config: &str, task: &str, flags: &[&str]) -> Outcome {
    let scratch = with_workspace();
    // Given optional parameters, a very small model now and then fills them with nonsense.
    let schema = r#"{"type": "object", "properties": {"path": {"type": "string", "enum": ["notes.txt"]}}, "required": ["path"], "additionalProperties": false}"#;
    let tool = Tiny { tool: "read_note", answer: "The sky is green.", schema, ..Tiny::default() };
    install(&scratch, &scratch.package("notes", "0.1.0", "", &tool.component())).ok();
    scratch.configure(&format!("dialect = '{}'\n{config}", dialect.name()));
    let (url, model) = (variable("HARNESS_TEST_BASE_URL"), variable("HARNESS_TEST_MODEL"));
    Outcome::of(
        scratch
            .command(&["run", task, "--json", "--base-url", &url, "--model", &model])
            .args(flags),
    )
}

#[test]
#[ignore = "needs HARNESS_TEST_BASE_URL and HARNESS_TEST_MODEL, a real server"]
fn a_live_server_streams_an_answer() {
    let stop = "[extra_body]\nstop = ['.']\nstop_sequences = ['.']";
    for dialect in Dialect::ALL {
        let outcome =
            run_live(dialect, stop, "What is the capital of France?", &["--tools", ""]).exits(0);
        let (deltas, result) = (outcome.events_of("text_delta"), outcome.turn_result());
        assert!(
            deltas.len() > 1 && result["usage"]["output_tokens"].as_u64() > Some(1),
            "{outcome:#?}"
        );
        assert_eq!(
            result["answer"],
            deltas.iter().map(|it| it["text"].as_str().unwrap()).collect::<String>()
        );
    }
}

#[test]
#[ignore = "needs HARNESS_TEST_BASE_URL and HARNESS_TEST_MODEL, a real server"]
fn a_live_server_accepts_an_earlier_answer() {
    let (url, model) = (variable("HARNESS_TEST_BASE_URL"), variable("HARNESS_TEST_MODEL"));
    for dialect in Dialect::ALL {
        let scratch = with_workspace();
        scratch.run(&ModelServer::scripted([Response::answer("Paris.")]), &["--tools", ""]).ok();
        scratch.configure(&format!("dialect = '{}'\nmax_output_tokens = 2", dialect.name()));
        let mut run =
            scratch.command(&["run", "And Italy?", "--continue", "--json", "--tools", ""]);
        let outcome = Outcome::of(run.args(["--base-url", &url, "--model", &model]));
        assert!(!outcome.events_of("reply").is_empty(), "{outcome:#?}");
    }
}

#[test]
#[ignore = "needs HARNESS_TEST_BASE_URL and HARNESS_TEST_MODEL, a real server"]
fn a_live_server_calls_a_tool_and_accepts_its_result() {
    for dialect in Dialect::ALL {
        let choice = if dialect == Dialect::Messages { "{ type = 'any' }" } else { "'required'" };
        let forced = format!("[extra_body]\ntool_choice = {choice}\nparallel_tool_calls = false");
        let task = "Call read_note with {\"path\": \"notes.txt\"}";
        // Forced, it calls in each step. Its second reply shows that it took the first one's result, and
        // its third that it takes the last call at the limit.
        let outcome =
            run_live(dialect, &forced, task, &["--tools", "read_note", "--max-steps", "2"])
                .exits(3);
        let result = outcome.events_of("call_finished").remove(0);
        assert_has(result["content"][0]["text"].as_str().unwrap(), "The sky is green.");
        let prompts: Vec<_> = outcome
            .events_of("reply")
            .iter()
            .map(|it| it["usage"]["input_tokens"].as_u64().unwrap())
            .collect();
        assert!(
            matches!(prompts[..], [first, second, last] if first < second && second < last),
            "{outcome:#?}"
        );
    }
}

#[test]
#[ignore = "needs HARNESS_TEST_OLLAMA_URL and HARNESS_TEST_MODEL, a real Ollama"]
fn ollama_reads_a_prompt_that_its_default_context_would_cut() {
    let (url, model) = (variable("HARNESS_TEST_OLLAMA_URL"), variable("HARNESS_TEST_MODEL"));
    let scratch = with_workspace();
    scratch.configure("max_output_tokens = 8\nmax_model_calls = 1\ncompact_at_percent = 90");
    // Most tokenizers take a digit or two at a time.
    let task = format!("Ignore these digits, and say OK: {}", "3 1 4 1 5 ".repeat(450));
    let input_tokens = |task: &str, flags: &[&str]| {
        let mut command = scratch.command(&["run", task, "--json", "--tools", ""]);
        let outcome = Outcome::of(command.args(flags).env("OLLAMA_BASE_URL", &url));
        let reply = outcome.events_of("reply").into_iter().next();
        let reply = reply.unwrap_or_else(|| panic!("{outcome:#?}"));
        (reply["usage"]["input_tokens"].as_u64().unwrap(), outcome.stdout)
    };
    let (_, events) =
        input_tokens("Say OK.", &["--base-url", &format!("{url}/v1"), "--model", &model]);
    assert_has(events, "Ollama is asked to give");
    assert!(input_tokens(&task, &["--model", &format!("ollama/{model}")]).0 > 4096);
}

/// A very small model does not write this JSON unless the server makes it. It is offered a tool, so
/// only its correction is held to the schema.
fn assert_schema_is_enforced(flags: &[&str], variables: &[(&str, &str)]) {
    let scratch = with_workspace();
    let schema = json!({
        "type": "object",
        "properties": {"capital_city": {"enum": ["Paris", "Rome"]}},
        "required": ["capital_city"],
    });
    scratch.write("schema.json", schema.to_string());
    let mut command =
        scratch.command(&["run", "What is the capital of France?", "--tools", "glob"]);
    command.args(["--output-schema", "schema.json"]).args(flags).envs(variables.iter().copied());
    let outcome = Outcome::of(command.env("HARNESS_TEMPERATURE", "0")).exits(0);
    assert!(outcome.json()["capital_city"].is_string() && !outcome.stderr.contains("refuses"));
}

#[test]
#[ignore = "needs HARNESS_TEST_BASE_URL and HARNESS_TEST_MODEL, a real server"]
fn a_live_server_enforces_a_schema() {
    let (url, model) = (variable("HARNESS_TEST_BASE_URL"), variable("HARNESS_TEST_MODEL"));
    assert_schema_is_enforced(&["--base-url", &url, "--model", &model], &[]);
}

#[test]
#[ignore = "needs HARNESS_TEST_OLLAMA_URL and HARNESS_TEST_MODEL, a real Ollama"]
fn ollama_enforces_a_schema() {
    let (url, model) = (variable("HARNESS_TEST_OLLAMA_URL"), variable("HARNESS_TEST_MODEL"));
    let name = format!("ollama/{model}");
    assert_schema_is_enforced(&["--model", &name], &[("OLLAMA_BASE_URL", &url)]);
}
