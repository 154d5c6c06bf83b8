//! Shows that each rule of the strict servers can fail.

use harness_test_support::{Dialect, Refusal};
use serde_json::{Value, json};

use super::lab::png;
use crate::fixtures::{assert_has, checkout};

#[track_caller]
fn assert_refused(dialect: Dialect, request: &Value, words: &str) {
    let refusal = Refusal::of(dialect, request).unwrap_or_else(|| panic!("no refusal: {words}"));
    assert_has(refusal.message(), words);
    let status = if words.contains("not persisted") { 404 } else { 400 };
    assert_eq!(refusal.status, status, "{words}");
}

/// Checks that `good` is accepted, and that each change to it, as a JSON pointer and a value, is not.
#[track_caller]
fn assert_each_refused(dialect: Dialect, good: &Value, changes: &[(&str, Value, &str)]) {
    assert_eq!(Refusal::of(dialect, good).map(|it| it.body), None);
    for (pointer, value, words) in changes {
        let mut request = good.clone();
        let (parent, name) = pointer.rsplit_once('/').unwrap();
        match (request.pointer_mut(parent).unwrap(), name.parse::<usize>()) {
            (Value::Array(items), Ok(index)) => items.insert(index, value.clone()),
            (parent, _) => parent[name] = value.clone(),
        }
        assert_refused(dialect, &request, words);
    }
}

/// Each file is a request that the first release sent in one of our conversations.
#[test]
fn the_first_releases_bad_requests_are_refused() {
    let expected = [
        ("a_huge_image.messages", "exceed max allowed size: 8000 pixels"),
        ("default_tools.chat", "Proto field is not repeating, cannot start list"),
        ("loose_schemas.responses", "array schema missing items"),
        ("many_wide_images.messages", "for many-image requests: 2000 pixels"),
        ("odd_names.chat", "is not a 'regex'"),
        ("odd_names.messages", "Property keys should match pattern"),
        ("old_drafts.chat", "Invalid schema for function 'lab__draft4'"),
        ("old_drafts.messages", "It must match JSON Schema draft 2020-12"),
        ("over_a_hundred_images.messages", "Too much media: 0 document pages + 104 images > 100"),
        ("reasoning.responses", "Missing required parameter: 'input[1].id'"),
        ("root_alternatives.chat", "not have 'oneOf'/'anyOf'/'allOf'/'enum'/'not' at the top"),
        ("root_alternatives.messages", "does not support oneOf, allOf, or anyOf at the top level"),
        ("root_alternatives.responses", "not have 'oneOf'/'anyOf'/'allOf'/'enum'/'not' at the top"),
        (
            "text_beside_calls.responses",
            "Missing required parameter: 'input[1].content[0].annotations'",
        ),
    ];
    let folder = checkout().join("tests/fixtures/refused-0.1");
    assert_eq!(folder.read_dir().unwrap().count(), expected.len());
    for (name, words) in expected {
        let text = std::fs::read_to_string(folder.join(format!("{name}.json"))).unwrap();
        let dialect = Dialect::ALL.into_iter().find(|it| name.ends_with(&it.name())).unwrap();
        assert_refused(dialect, &serde_json::from_str(&text).unwrap(), words);
    }
}

#[test]
fn each_rule_of_messages_can_fail() {
    let text = |text: &str| json!({"type": "text", "text": text});
    let marked = |ttl| json!({"type": "text", "text": "a", "cache_control": {"type": "ephemeral", "ttl": ttl}});
    let tool = json!({"name": "a", "input_schema": {"type": "object"}});
    let call = json!({"type": "tool_use", "id": "c", "name": "a", "input": {}});
    let image = json!({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": png(9)}});
    let good = json!({
        "model": "m", "max_tokens": 2000, "stream": true, "system": [marked("5m")], "tools": [tool],
        "messages": [
            {"role": "user", "content": [text("Go."), image]},
            {"role": "assistant", "content": [{"type": "thinking", "thinking": "", "signature": "s"}, call]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c"}]},
        ],
    });
    let budget = |tokens| json!({"type": "enabled", "budget_tokens": tokens});
    assert_each_refused(
        Dialect::Messages,
        &good,
        &[
            ("/colour", json!(1), "colour: Extra inputs are not permitted"),
            ("/messages/1/content/1/x", json!(1), "messages.1.content.1.x: Extra inputs"),
            ("/max_tokens", json!("9"), "max_tokens: Input should be a valid integer"),
            ("/tools/0", json!({"name": "b"}), "tools.0.input_schema: Field required"),
            ("/tools/0", tool.clone(), "Tool names must be unique"),
            ("/tools/0/name", json!("a.b"), "tools.0.custom.name: String should match"),
            ("/tools/0/input_schema/type", json!("array"), "Input should be 'object'"),
            ("/thinking", budget(1000), "greater than or equal to 1024"),
            ("/thinking", budget(2000), "`max_tokens` must be greater"),
            ("/messages/1/content/0/signature", json!(""), "Invalid `signature`"),
            ("/messages", json!([]), "at least one message"),
            ("/messages/0/content", json!([]), "must have non-empty content"),
            ("/messages/0/content/0", text(""), "blocks must be non-empty"),
            ("/messages/0/content/0", text("\n"), "must contain non-whitespace text"),
            ("/messages/3", json!({"role": "assistant", "content": "So"}), "must end with a user"),
            ("/messages/2/content/0", text("First."), "without `tool_result` blocks"),
            ("/messages/2/content/0/tool_use_id", json!("d"), "unexpected `tool_use_id`"),
            ("/messages/1/content/1/id", json!("c:0"), "tool_use.id: String should match"),
            ("/messages/1/content/1", call.clone(), "`tool_use` ids must be unique"),
            ("/system", json!(vec![marked("5m"); 5]), "A maximum of 4 blocks with cache_control"),
            ("/messages/0/content/0", marked("1h"), "must not come after a ttl='5m'"),
            ("/messages/0/content/1/source/data", json!(png(0)), "Could not process image"),
            ("/messages/0/content/1/source/data", json!("A".repeat(6 << 20)), "exceeds 5 MB"),
            ("/messages/0/content/1/source/media_type", json!("image/gif"), "does not match the"),
        ],
    );
    let huge = json!({"system": "a".repeat(32_000_000)});
    assert_eq!(Refusal::of(Dialect::Messages, &huge).unwrap().status, 413);
}

#[test]
fn each_rule_of_chat_can_fail() {
    let tool = json!({"type": "function", "function": {"name": "a"}});
    let image = json!({"type": "image_url", "image_url": {"url": format!("data:image/png;base64,{}", png(9))}});
    let good = json!({
        "model": "m", "stream": true, "tools": [tool], "tool_choice": "none",
        "messages": [
            {"role": "user", "content": [image]},
            {"role": "assistant", "tool_calls": [{"id": "c", "type": "function", "function": {"name": "a", "arguments": "{}"}}]},
            {"role": "tool", "tool_call_id": "c", "content": "ok"},
        ],
    });
    assert_each_refused(
        Dialect::Chat,
        &good,
        &[
            (
                "/messages/0/content/0/cache_control",
                json!({}),
                "Unknown parameter: 'messages[0].content[0].cache_control'",
            ),
            ("/messages/2/content", json!([image]), "messages[2].content[0]"),
            ("/tools", json!(vec![&tool; 129]), "maximum length 128"),
            ("/tools", json!([]), "only allowed when 'tools' are specified"),
            ("/tools/0/function/name", json!("a.b"), "string does not match pattern"),
            ("/tools/0/function/name", json!("a".repeat(65)), "maximum length 64"),
            ("/messages/1", json!({"role": "assistant"}), "expected a string, got null"),
            ("/messages/1/tool_calls", json!([]), "empty array"),
            ("/messages/1/tool_calls/0/id", json!("c".repeat(41)), "maximum length 40"),
            (
                "/messages/2",
                json!({"role": "user", "content": "a"}),
                "did not have response messages",
            ),
            ("/messages/2/tool_call_id", json!("d"), "must be a response to a preceeding message"),
            ("/messages/0/content/0/image_url/url", json!("data:,"), "unsupported image"),
        ],
    );
}

#[test]
fn each_rule_of_responses_can_fail() {
    let image = json!({"type": "input_image", "detail": "auto", "image_url": format!("data:image/png;base64,{}", png(9))});
    let said = json!({"type": "message", "id": "msg_1", "status": "completed", "role": "assistant", "content": []});
    let call = |id| json!({"type": "function_call", "call_id": id, "name": "a", "arguments": "{}"});
    let good = json!({
        "model": "m", "stream": true, "store": false,
        "input": [
            {"role": "user", "content": [image]},
            {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "e"},
            call("c"),
            {"type": "function_call_output", "call_id": "c", "output": "ok"},
            said,
        ],
    });
    assert_each_refused(
        Dialect::Responses,
        &good,
        &[
            ("/max_tokens", json!(9), "Unknown parameter: 'max_tokens'"),
            ("/input/1/encrypted_content", json!(null), "Items are not persisted"),
            ("/input/2", json!({"role": "user", "content": "a"}), "without its required following"),
            ("/input/2", call("d"), "No tool output found for function call d"),
            ("/input/2/call_id", json!("c".repeat(65)), "maximum length 64"),
            ("/input/4", said.clone(), "Duplicate item found with id msg_1"),
            ("/input/3/call_id", json!("d"), "No tool call found"),
            ("/input/0/content/0/image_url", json!("data:,"), "does not represent a valid image"),
        ],
    );
}

#[test]
fn each_rule_of_structured_output_can_fail() {
    let schema = json!({
        "type": "object", "required": ["a"], "additionalProperties": false,
        "properties": {"a": {"type": "array", "items": {"type": "string"}}},
    });
    let messages = json!([{"role": "user", "content": "Go."}]);
    let described = json!({"name": "a", "strict": true, "schema": schema});
    let mut format = described.clone();
    format["type"] = "json_schema".into();
    let chat = json!({"model": "m", "messages": messages, "response_format": {"type": "json_schema", "json_schema": described}});
    let responses = json!({"model": "m", "input": messages, "text": {"format": format}});
    for (dialect, good, field, at) in [
        (Dialect::Chat, chat, "/response_format", "/response_format/json_schema"),
        (Dialect::Responses, responses, "/text/format", "/text/format"),
    ] {
        let within = |rest: &str| format!("{at}/{rest}");
        assert_each_refused(
            dialect,
            &good,
            &[
                (field, json!({"type": "json_object"}), "must contain the word 'json'"),
                (&within("name"), json!("a b"), "does not match pattern"),
                (&within("schema/type"), json!("array"), "must be a JSON Schema of"),
                (&within("schema/required"), json!([]), "Missing 'a'"),
                (&within("schema/additionalProperties"), json!(true), "supplied and to be false"),
                (&within("schema/properties/a/items"), json!({}), "must have a 'type' key"),
                (&within("schema/properties/a/uniqueItems"), json!(true), "is not permitted"),
                (&within("schema/properties/a/items/format"), json!("uri"), "not a valid format"),
            ],
        );
    }
    let good = json!({
        "model": "m", "max_tokens": 9, "messages": messages,
        "output_config": {"format": {"type": "json_schema", "schema": schema}},
    });
    let within = |rest: &str| format!("/output_config/format/{rest}");
    assert_each_refused(
        Dialect::Messages,
        &good,
        &[
            (&within("name"), json!("a"), "Extra inputs are not permitted"),
            (&within("schema/additionalProperties"), json!(true), "explicitly set to false"),
            (&within("schema/properties/a/minItems"), json!(2), "other than 0 or 1"),
            (&within("schema/properties/a/items/maxLength"), json!(2), "is not supported"),
            (&within("schema/properties/a/anyOf"), json!([{"type": "null"}]), "beside 'anyOf'"),
        ],
    );
}
