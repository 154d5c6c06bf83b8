//! Encodes messages for Anthropic's Messages API.

use harness_tool::{Content, ToolCall, ToolResult};
use serde_json::{Value, json};

use crate::dialect::{Style, items};
use crate::{Message, Reply, portable};

/// Encodes one message, or consecutive tool results as one. Returns `None` if the message would be
/// empty, which the server rejects.
pub(super) fn message(run: &[Message], style: &Style<'_>) -> Option<Value> {
    let mut role = "user";
    let mut content = Vec::new();
    for message in run {
        match message {
            Message::User(parts) => content.extend(blocks(parts)),
            Message::ToolResult(result) => content.push(tool_result(result)),
            Message::Assistant(reply) => (role, content) = ("assistant", assistant(reply, style)),
        }
    }
    (!content.is_empty()).then(|| json!({"role": role, "content": content}))
}

fn blocks(content: &[Content]) -> impl Iterator<Item = Value> {
    content.iter().filter_map(|content| match content {
        Content::Text { text } => text_block(text),
        Content::Image { media_type, data } => {
            Some(json!({"type": "image", "source": {"type": "base64", "media_type": media_type, "data": data}}))
        }
        _ => None,
    })
}

/// Returns `None` for blank text, which the server rejects.
fn text_block(text: &str) -> Option<Value> {
    (!text.trim().is_empty()).then(|| json!({"type": "text", "text": text}))
}

fn tool_result(result: &ToolResult) -> Value {
    let mut content: Vec<_> = blocks(&result.content).collect();
    if content.is_empty() {
        content.extend(text_block("(no text)"));
    }
    json!({"type": "tool_result", "tool_use_id": result.id, "is_error": result.is_error, "content": content})
}

/// Encodes a reply. Signed thinking must be sent back unchanged and in its original position.
fn assistant(reply: &Reply, style: &Style<'_>) -> Vec<Value> {
    let mut calls = reply.calls.iter().map(tool_use);
    match style.opaque(reply) {
        Value::Null => text_block(&reply.text).into_iter().chain(calls).collect(),
        layout => items(layout)
            .filter_map(|block| match block["type"].as_str() {
                Some("tool_use") => calls.next(),
                Some("text") => text_block(block["text"].as_str()?),
                _ => Some(block.clone()),
            })
            .collect(),
    }
}

fn tool_use(call: &ToolCall) -> Value {
    json!({"type": "tool_use", "id": call.id, "name": portable::name(&call.name), "input": call.arguments})
}
