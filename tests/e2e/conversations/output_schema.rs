//! `--output-schema`: what is printed, what the model is told, and which schemas are refused.

use harness_test_support::{ModelServer, Outcome, Response, Scratch};
use serde_json::{Value, json};

use super::{against, answering, assert_lacks, last_text, read, said, with_tools, write};
use crate::fixtures::{assert_has, with_workspace};

const SCHEMA: &str = r#"{
  "type": "object",
  "properties": {"city": {"type": "string"}, "sizes": {"type": "array", "items": {"type": "integer"}}},
  "required": ["city"]
}"#;
const FLAGS: [&str; 2] = ["--output-schema", "schema.json"];
const VALID: &str = r#"{"city": "Zürich"}"#;
const INVALID: &str = r#"{"sizes": [1, "two"]}"#;

fn with_schema(scratch: Scratch) -> Scratch {
    scratch.write("schema.json", SCHEMA);
    scratch
}

fn answers<const COUNT: usize>(texts: [&str; COUNT]) -> ModelServer {
    ModelServer::scripted(texts.map(Response::answer))
}

fn run(scratch: &Scratch, server: &ModelServer, more: &[&str]) -> Outcome {
    scratch.run(server, &[&FLAGS, more].concat())
}

#[test]
fn only_the_json_of_a_padded_answer_is_printed() {
    let scratch = with_schema(with_workspace());
    let padded = format!("Here it is:\n```json\n{VALID}\n```\nAnything else?");
    let server = answers([&padded, &padded]);
    assert_eq!(run(&scratch, &server, &[]).ok(), format!("{VALID}\n"));
    assert_has(said(&server.requests()[0]), r#"\"required\":[\"city\"]"#);
    assert_eq!(run(&scratch, &server, &["--json"]).exits(0).turn_result()["answer"], VALID);
}

#[test]
fn each_violation_goes_back_with_its_path() {
    let server = answers(["Zürich.", INVALID, VALID]);
    assert_eq!(run(&with_schema(with_workspace()), &server, &[]).ok(), format!("{VALID}\n"));
    assert_has(last_text(&server.requests()[1]), "- the answer is not JSON");
    let objection = last_text(&server.requests()[2]);
    assert_has(&objection, r#"- at the top level: "city" is a required property"#);
    assert_has(&objection, r#"- at /sizes/1: "two" is not of type "integer""#);
}

#[test]
fn after_three_corrections_the_turn_stops_with_no_answer() {
    let scratch = with_schema(with_workspace());
    let server = ModelServer::reacting(|_| Response::answer(INVALID));
    let outcome = run(&scratch, &server, &[]).exits(3);
    assert_eq!(outcome.says("4 answers in a row did not match the schema").stdout, "");
    assert_eq!(server.requests().len(), 4);

    let result = run(&scratch, &server, &["--json"]).exits(3).turn_result();
    assert_eq!([&result["answer"], &result["limit"]["kind"]], ["", "schema"]);
    assert_has(result["reason"].as_str().unwrap(), "at /sizes/1");
}

#[test]
fn calls_between_wrong_answers_do_not_lift_the_bound() {
    let server = ModelServer::reacting(|request| match request.number % 2 {
        0 => Response::answer(INVALID),
        _ => Response::calls([read("schema.json")]),
    });
    run(&with_schema(with_workspace()), &server, &[]).exits(3).says("did not match the schema");
    assert_eq!(server.requests().len(), 7);
}

#[test]
fn an_unknown_server_enforces_the_schema_only_where_no_call_is_needed() {
    let server = ModelServer::scripted([
        Response::answer(INVALID),
        Response::answer(VALID),
        Response::calls([write("made", "x")]),
        Response::answer(VALID),
    ]);
    let outcome = run(&with_schema(with_tools()), &server, &["--until", "test -e made"]);
    assert_eq!(outcome.ok(), format!("{VALID}\n"));
    let fields = |body: Value| json!([body["response_format"]["type"], body["tool_choice"]]);
    assert_eq!(
        server.requests().iter().map(|it| fields(it.body())).collect::<Value>(),
        json!([[null, null], ["json_schema", "none"], [null, null], [null, null]])
    );
}

#[test]
fn the_answer_at_the_step_limit_is_printed_only_if_it_matches() {
    let scratch = with_schema(with_workspace());
    for (answer, printed) in [(VALID, format!("{VALID}\n")), (INVALID, String::new())] {
        let server =
            ModelServer::scripted([Response::calls([read("a")]), Response::answer(answer)]);
        let outcome = run(&scratch, &server, &["--max-steps", "1"]).exits(3);
        assert_eq!(outcome.stderr.contains("at /sizes/1"), printed.is_empty());
        assert_eq!(outcome.stdout, printed);
        assert_eq!(server.last_request().body()["response_format"]["type"], "json_schema");
        assert_has(said(&server.last_request()), "must be only JSON");
    }
}

#[test]
fn a_cut_answer_is_not_printed() {
    let cut = Response::deltas([json!({"content": r#"{"city": "Z"#})], "length");
    let server = ModelServer::scripted([cut.clone(), cut]);
    assert_eq!(run(&with_schema(with_workspace()), &server, &[]).exits(3).stdout, "");
}

#[test]
fn a_schema_holds_for_its_own_turn_and_is_told_once() {
    let (scratch, server) = (with_schema(with_workspace()), answers([VALID, VALID, "Prose."]));
    run(&scratch, &server, &[]).ok();
    run(&scratch, &server, &["--continue"]).ok();
    assert_eq!(scratch.run(&server, &["--continue"]).ok(), "Prose.\n");
    let told = said(&server.last_request());
    assert_eq!(told.matches("must match this JSON Schema").count(), 1);
    assert_has(told, "no longer need to be JSON");
}

#[test]
fn a_sub_agent_answers_in_prose() {
    let server = ModelServer::scripted([
        Response::call("spawn_agent", json!({"task": "Look.", "wait": true})),
        Response::answer("It is Zürich."),
        Response::answer(VALID),
    ]);
    assert_eq!(run(&with_schema(with_workspace()), &server, &[]).ok(), format!("{VALID}\n"));
    assert_lacks(said(&server.requests()[1]), "JSON Schema");
    assert_has(&server.last_request().results()[0], "It is Zürich.");
}

#[test]
fn each_task_of_a_batch_is_held_to_the_schema() {
    let scratch = with_schema(with_workspace());
    scratch.write("tasks.txt", "One\n\nTwo\n");
    let server = answers([INVALID, VALID, &format!("So: {VALID}")]);
    let mut command = against(&scratch, &server, &["batch", "tasks.txt", "--json"]);
    let results = Outcome::of(command.args(FLAGS)).exits(0).events();
    assert_eq!(results.iter().map(|it| &it["answer"]).collect::<Vec<_>>(), [VALID; 2]);
}

#[test]
fn a_schema_is_read_as_editors_save_it() {
    let (scratch, text) = (with_workspace(), format!("\u{FEFF}{}", SCHEMA.replace('\n', "\r\n")));
    let utf16: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.into_bytes(), utf16] {
        scratch.write("schema.json", bytes);
        assert_eq!(run(&scratch, &answers([INVALID, VALID]), &[]).ok(), format!("{VALID}\n"));
    }
}

#[test]
fn a_wrong_schema_fails_before_any_request_and_leaves_no_session() {
    let (scratch, server) = (with_workspace(), answering());
    let other = scratch.write("other.json", SCHEMA);
    let refers_to = |target: String| json!({"$ref": target}).to_string();
    run(&scratch, &server, &[]).exits(2).says("schema.json: it cannot be read");
    for (text, cause) in [
        (" \n", "it is empty"),
        ("{\n\"type\": \"object\",\n}", "not JSON: trailing comma at line 3"),
        ("[]", "not a JSON object"),
        (r#"{"properties": {"a": {"type": "text"}}}"#, "at /properties/a/type"),
        (r#"{"type": "string", "pattern": "("}"#, "not a valid JSON Schema"),
        (r#"{"city": "string"}"#, "any answer would match it"),
        (r#"{"name": "a", "schema": {"type": "object"}}"#, "wraps the schema"),
        (&refers_to("#/$defs/missing".to_owned()), "cannot be followed"),
        (&refers_to(format!("{}/a.json", server.base_url())), "No file or URL is fetched"),
        (&refers_to(format!("file://{}", other.display())), "No file or URL is fetched"),
        (&" ".repeat(300_000), "larger than 256 KiB"),
    ] {
        scratch.write("schema.json", text);
        run(&scratch, &server, &[]).exits(2).says(cause);
    }
    let mut research = against(&scratch, &server, &["research", "Why?"]);
    Outcome::of(research.args(FLAGS)).exits(2).says("takes no --output-schema");
    assert!(server.requests().is_empty());
    assert_eq!(scratch.harness(&["sessions", "list", "--json"]).json(), json!([]));
}

#[test]
fn a_projects_schema_waits_for_trust() {
    let (scratch, server) = (with_schema(with_workspace()), answers(["Prose.", "Prose.", VALID]));
    scratch.write("harness.toml", "output_schema = 'schema.json'");
    assert_eq!(scratch.run(&server, &[]).says("output_schema").ok(), "Prose.\n");
    assert_eq!(scratch.run(&server, &["--trust"]).ok(), format!("{VALID}\n"));
}
