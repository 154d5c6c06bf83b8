//! Encodes messages for Ollama's API.

use harness_tool::Content;
use serde_json::{Value, json};

use crate::dialect::{Style, flagged_text};
use crate::{Message, Reply, portable};

pub(super) fn message(message: &Message, style: &Style<'_>) -> Value {
    let (mut encoded, content) = match message {
        Message::Assistant(reply) => return assistant(reply, style),
        Message::User(content) => {
            (json!({"role": "user", "content": Content::text_of(content)}), content)
        }
        Message::ToolResult(result) => {
            let encoded = json!({
                "role": "tool",
                "tool_name": portable::name(&result.name),
                "tool_call_id": result.id,
                "content": flagged_text(result),
            });
            (encoded, &result.content)
        }
    };
    let images: Vec<_> = content.iter().filter_map(image_data).collect();
    if !images.is_empty() {
        encoded["images"] = images.into();
    }
    encoded
}

fn image_data(content: &Content) -> Option<&str> {
    match content {
        Content::Image { data, .. } => Some(data),
        _ => None,
    }
}

fn assistant(reply: &Reply, style: &Style<'_>) -> Value {
    let mut message = json!({"role": "assistant", "content": reply.text});
    if reply.model == style.options.name && !reply.reasoning.is_empty() {
        message["thinking"] = reply.reasoning.as_str().into();
    }
    if !reply.calls.is_empty() {
        let calls = reply.calls.iter().map(|call| {
            let function = json!({"name": portable::name(&call.name), "arguments": call.arguments});
            json!({"id": call.id, "type": "function", "function": function})
        });
        message["tool_calls"] = calls.collect();
    }
    message
}
