//! Checks against what real servers send. Each needs something from outside, named by a variable,
//! and so runs only with `--ignored`.

use harness_test_support::{ModelServer, Outcome, Response};
use serde_json::{Value, json};

use crate::fixtures::{assert_has, with_workspace};

fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("set {name}; see docs/development.md"))
}

/// What a recording holds: its text, how its reasoning ends, its calls, and its tokens in, cached and out.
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
        _ => panic!("add what {name} holds to this test"),
    }
}

#[test]
#[ignore = "needs HARNESS_TEST_STREAMS, a folder of recorded chat streams"]
fn recorded_streams_decode_however_they_are_split() {
    let scratch = with_workspace();
    let files: Vec<_> = std::fs::read_dir(variable("HARNESS_TEST_STREAMS"))
        .unwrap()
        .map(|file| file.unwrap().path())
        .collect();
    assert!(!files.is_empty());
    for file in files {
        let (stream, name) =
            (std::fs::read_to_string(&file).unwrap(), file.file_stem().unwrap().to_str().unwrap());
        let (text, reasoning, calls, tokens) = recorded(name);
        for piece in [1, 7, stream.len()] {
            let server = ModelServer::scripted([
                Response::raw(200, stream.as_str()).in_pieces_of(piece),
                Response::answer("Done."),
            ]);
            let reply = scratch.run(&server, &["--json"]).exits(0).events_of("reply").remove(0);
            let decoded = reply["calls"].as_array().unwrap();
            assert_eq!(
                decoded
                    .iter()
                    .map(|call| json!([call["name"], call["arguments"]]))
                    .collect::<Value>(),
                calls,
                "{name}"
            );
            decoded.iter().for_each(|call| assert_has(&stream, &format!("\"id\":{}", call["id"])));
            assert_eq!(reply["text"], text, "{name}");
            let thought = reply["reasoning"].as_str().unwrap_or_default();
            assert!(
                thought.ends_with(reasoning) && thought.is_empty() == reasoning.is_empty(),
                "{name}: {thought}"
            );
            assert_eq!(
                ["input_tokens", "cached_tokens", "output_tokens"]
                    .map(|count| reply["usage"][count].clone()),
                tokens,
                "{name}"
            );
        }
    }
}

fn run_live(config: &str, task: &str, flags: &[&str]) -> Outcome {
    let scratch = with_workspace();
    scratch.write("notes.txt", "The sky is green.\n");
    scratch.configure(config);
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
    let outcome =
        run_live("[extra_body]\nstop = ['.']", "What is the capital of France?", &["--tools", ""])
            .exits(0);
    let deltas: Vec<_> = outcome
        .events_of("text_delta")
        .iter()
        .map(|delta| delta["text"].as_str().unwrap().to_owned())
        .collect();
    let result = outcome.turn_result();
    assert!(
        deltas.len() > 1 && result["usage"]["output_tokens"].as_u64() > Some(1),
        "{outcome:#?}"
    );
    assert_eq!(result["answer"], deltas.concat());
}

#[test]
#[ignore = "needs HARNESS_TEST_BASE_URL and HARNESS_TEST_MODEL, a real server"]
fn a_live_server_calls_a_tool_and_accepts_its_result() {
    let forced = "[extra_body]\ntool_choice = 'required'\nparallel_tool_calls = false";
    let task = "Call read_file with {\"path\": \"notes.txt\"}";
    // Forced, it never answers. Its second reply shows that it took the first one's result.
    let outcome = run_live(forced, task, &["--tools", "read_file", "--max-steps", "2"]).exits(3);
    assert_has(
        outcome.events_of("call_finished")[0]["content"][0]["text"].as_str().unwrap(),
        "1\tThe sky is green.",
    );
    let prompts: Vec<_> = outcome
        .events_of("reply")
        .iter()
        .map(|reply| reply["usage"]["input_tokens"].as_u64().unwrap())
        .collect();
    assert!(matches!(prompts[..], [first, second] if second > first), "{outcome:#?}");
}
