//! Each provider's own structured output.

use harness_test_support::{Dialect, ModelServer, Outcome, Response, Said, StrictServer};
use serde_json::{Value, json};

use super::{Setup, call};
use crate::models::{run_in, with_providers};

const ALWAYS: &str = "[models.'*']\nstructured_output = 'always'";
const FLAGS: [&str; 2] = ["--output-schema", "schema.json"];
const ANSWER: &str = r#"{"name": "a", "sizes": [1, 2], "owner": null}"#;

/// A schema as generators write them, with limits that not every provider takes.
fn generated() -> Value {
    json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object",
        "properties": {
            "name": {"type": "string", "maxLength": 9, "format": "uri-reference", "default": "a"},
            "sizes": {"type": "array", "items": {"type": "integer", "minimum": 1}, "minItems": 2},
            "owner": {"oneOf": [{"$ref": "#/$defs/person"}, {"type": "null"}], "title": "Owner"},
        },
        "required": ["name", "sizes", "owner"],
        "$defs": {"person": {
            "type": "object",
            "properties": {"role": {"enum": ["a", "b"]}, "age": {"type": ["integer", "null"]}},
            "required": ["role", "age"],
        }},
    })
}

/// Returns the part of a request that has the schema.
fn format_in(dialect: Dialect, body: &Value) -> &Value {
    match dialect {
        Dialect::Chat => &body["response_format"]["json_schema"],
        Dialect::Messages => &body["output_config"]["format"],
        Dialect::Responses => &body["text"]["format"],
    }
}

#[test]
fn each_dialect_has_a_strict_schema_beside_its_tools() {
    for dialect in Dialect::ALL {
        let script = [call("c", "lab__images", json!({"widths": []})), Said::text(ANSWER)];
        let setup = Setup::new(StrictServer::saying(script), ALWAYS);
        setup.scratch.write("schema.json", generated().to_string());
        let outcome = setup.accepted(dialect, &[&FLAGS[..], &["--reasoning", "high"]].concat());
        assert_eq!(outcome.stdout.trim(), ANSWER);
        for body in setup.server.requests().iter().map(|it| it.body()) {
            let format = format_in(dialect, &body);
            assert_eq!(format["schema"]["additionalProperties"], false, "{dialect:?}");
            assert!(format["strict"] == true || body["output_config"]["effort"] == "high");
            assert!(body.get("tool_choice").is_none());
        }
    }
}

#[test]
fn a_schema_with_no_strict_form_is_accepted_too() {
    let optional = json!({"type": "object", "properties": {"name": {"type": "string"}}});
    let map = json!({"type": "object", "additionalProperties": {"type": "integer"}});
    let list = json!({"type": "array", "items": {"type": "integer"}});
    for (dialect, schema, answer, is_sent) in [
        (Dialect::Chat, &optional, "{}", true),
        (Dialect::Responses, &map, "{}", true),
        (Dialect::Responses, &list, "[]", false),
        (Dialect::Responses, &json!({"type": "object"}), "{}", true),
        (Dialect::Messages, &list, "[]", true),
        (Dialect::Messages, &map, "{}", false),
    ] {
        let setup = Setup::new(StrictServer::saying([Said::text(answer)]), ALWAYS);
        setup.scratch.write("schema.json", schema.to_string());
        setup.accepted(dialect, &FLAGS);
        let body = setup.server.last_request().body();
        assert_eq!(format_in(dialect, &body).is_object(), is_sent, "{dialect:?}: {schema}");
    }
}

#[test]
fn a_refusal_of_the_field_is_remembered_and_the_answer_is_still_checked() {
    for (dialect, status, refusal) in [
        (Dialect::Chat, 400, "This response_format type is unavailable now"),
        (Dialect::Chat, 400, "json mode cannot be combined with tool/function calling"),
        (Dialect::Chat, 500, "JSON schema conversion failed"),
        (Dialect::Messages, 400, "The compiled grammar is too large"),
        (Dialect::Responses, 400, "'text.format' of type 'json_schema' is not supported"),
    ] {
        let server = ModelServer::reacting(move |request| match request.number {
            _ if format_in(dialect, &request.body()).is_object() => {
                Response::error(status, refusal)
            }
            1 => dialect.stream(&Said::text("{}")),
            _ => dialect.stream(&Said::text(ANSWER)),
        });
        let scratch = with_providers(&server, ALWAYS);
        scratch.write("schema.json", generated().to_string());
        let outcome = run_in(&scratch, dialect, &FLAGS).says("refuses to enforce the schema");
        assert_eq!((outcome.ok().trim(), server.requests().len()), (ANSWER, 3), "{refusal}");
    }
}

#[test]
fn a_providers_own_models_always_get_it_and_its_imitators_do_not() {
    let server = ModelServer::reacting(|request| match request.bytes.is_empty() {
        true => Response::error(404, "Not found"),
        false => Dialect::of(request).stream(&Said::text(ANSWER)),
    });
    let scratch =
        with_providers(&server, "[models.'openai/gpt-6-luna']\nstructured_output = 'off'");
    scratch.write("schema.json", generated().to_string());
    for (model, is_sent) in [
        ("anthropic/claude-sonnet-5-5", true),
        ("openai/gpt-6.2-sol", true),
        ("openai/gpt-6-luna", false),
        ("openai/my-local-model", false),
    ] {
        let mut command = scratch.command(&["run", "Go.", "--model", model]);
        for provider in ["ANTHROPIC", "OPENAI"] {
            command.env(format!("{provider}_BASE_URL"), server.base_url());
            command.env(format!("{provider}_API_KEY"), crate::models::KEY);
        }
        Outcome::of(command.args(FLAGS)).ok();
        let request = server.last_request();
        assert_eq!(
            format_in(Dialect::of(&request), &request.body()).is_object(),
            is_sent,
            "{model}"
        );
    }
}

#[test]
fn ollama_gets_the_format_only_with_a_correction() {
    let server = ModelServer::reacting(|request| {
        let content = if request.body().get("format").is_some() { ANSWER } else { "Prose." };
        let message = json!({"role": "assistant", "content": content});
        Response::raw(200, json!({"message": message, "done": true}).to_string() + "\n")
    });
    let row = "[models.'chat/m']\ndialect = 'ollama'\nserver_type = 'none'";
    let scratch = with_providers(&server, row);
    scratch.write("schema.json", generated().to_string());
    assert_eq!(run_in(&scratch, Dialect::Chat, &FLAGS).ok().trim(), ANSWER);
    let formats: Value = server.requests().iter().map(|it| it.body()["format"].take()).collect();
    assert_eq!(formats, json!([null, generated()]));
}
