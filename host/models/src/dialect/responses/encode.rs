//! Messages as the items of a response's input.

use serde_json::{Value, json};

use crate::dialect::{Style, data_url, items};
use crate::{Content, Message, Reply, ToolCall, ToolResult, portable};

pub(super) fn items_of(message: &Message, style: &Style<'_>) -> Vec<Value> {
    match message {
        Message::User(content) => {
            // Some servers' templates print a list as it is.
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

pub(super) fn said(text: &str) -> Value {
    json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]})
}

fn part(content: &Content) -> Value {
    match content {
        Content::Text { text } => json!({"type": "input_text", "text": text}),
        Content::Image { media_type, data } => {
            json!({"type": "input_image", "image_url": data_url(media_type, data), "detail": "auto"})
        }
    }
}

/// Reasoning, and each message's phase, must come back in their places.
fn assistant(reply: &Reply, style: &Style<'_>) -> Vec<Value> {
    let mut calls = reply.calls.iter().map(call);
    match style.opaque(reply) {
        Value::Null => {
            (!reply.text.is_empty()).then(|| said(&reply.text)).into_iter().chain(calls).collect()
        }
        layout => items(layout)
            .filter_map(
                |it| if it["type"] == "function_call" { calls.next() } else { Some(it.clone()) },
            )
            .collect(),
    }
}

fn call(call: &ToolCall) -> Value {
    let (name, arguments) = (portable::name(&call.name), json!(call.arguments).to_string());
    json!({"type": "function_call", "call_id": call.id, "name": name, "arguments": arguments})
}

fn call_output(result: &ToolResult) -> Value {
    let output: Value = match (result.flagged_text(), result.pictures().next()) {
        (text, None) => text.into(),
        (text, Some(_)) => {
            [&Content::text(text)].into_iter().chain(result.pictures()).map(part).collect()
        }
    };
    json!({"type": "function_call_output", "call_id": result.id, "output": output})
}
