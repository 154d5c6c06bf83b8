//! Encodes messages as input items for the Responses API.

use harness_tool::{Content, ToolCall, ToolResult};
use serde_json::{Value, json};

use crate::dialect::{ProviderQuirk, Style, data_url, flagged_text, images_of, items};
use crate::{Message, Reply, portable};

pub(super) fn items_of(message: &Message, style: &Style<'_>) -> Vec<Value> {
    match message {
        Message::User(content) => {
            // Send plain text as a string, as some servers' chat templates print a list verbatim.
            let content: Value = match &content[..] {
                [Content::Text { text }] => text.as_str().into(),
                parts => parts.iter().map(part).collect(),
            };
            vec![json!({"type": "message", "role": "user", "content": content})]
        }
        Message::Assistant(reply) => assistant(reply, style),
        Message::ToolResult(result) => vec![call_output(result)],
    }
}

/// Encodes the assistant's text as an output message, as llama.cpp takes no plain string here.
fn assistant_message(text: &str) -> Value {
    let content = json!([{"type": "output_text", "text": text, "annotations": []}]);
    json!({"type": "message", "status": "completed", "role": "assistant", "content": content})
}

fn part(content: &Content) -> Value {
    match content {
        Content::Text { text } => json!({"type": "input_text", "text": text}),
        Content::Image { media_type, data } => {
            json!({"type": "input_image", "image_url": data_url(media_type, data), "detail": "auto"})
        }
        _ => Value::Null,
    }
}

/// Encodes a reply. Reasoning items and each message's phase must be sent back in their original
/// positions.
fn assistant(reply: &Reply, style: &Style<'_>) -> Vec<Value> {
    let mut calls = reply.calls.iter().map(call);
    let layout = style.opaque(reply);
    if layout.is_null() {
        let text = (!reply.text.is_empty()).then(|| assistant_message(&reply.text));
        return text.into_iter().chain(calls).collect();
    }
    let sends_ids = !style.has_quirk(ProviderQuirk::NoItemIds);
    let encode = |kept: &Value| {
        let mut item = match kept["type"].as_str()? {
            "function_call" => calls.next()?,
            "message" => assistant_message(kept["content"][0]["text"].as_str()?),
            // Reasoning must have its id, and the first release did not store that.
            _ if sends_ids && kept["id"].is_null() => return None,
            _ => kept.clone(),
        };
        let fields = item.as_object_mut()?;
        for name in ["id", "phase"] {
            fields.extend(kept.get(name).map(|value| (name.to_owned(), value.clone())));
        }
        fields.retain(|name, _| sends_ids || name != "id");
        Some(item)
    };
    items(layout).filter_map(encode).collect()
}

fn call(call: &ToolCall) -> Value {
    let name = portable::name(&call.name);
    let arguments = json!(call.arguments).to_string();
    json!({"type": "function_call", "call_id": call.id, "name": name, "arguments": arguments})
}

fn call_output(result: &ToolResult) -> Value {
    let output: Value = match (flagged_text(result), images_of(result).next()) {
        (text, None) => text.into(),
        (text, Some(_)) => {
            [&Content::text(text)].into_iter().chain(images_of(result)).map(part).collect()
        }
    };
    json!({"type": "function_call_output", "call_id": result.id, "output": output})
}
