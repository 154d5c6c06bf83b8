//! Encodes messages for the Chat Completions API.

use harness_tool::{Content, ToolResult};
use serde_json::{Value, json};

use crate::dialect::{ProviderQuirk, Style, data_url, flagged_text, images_of, runs};
use crate::{Message, Reply, portable};

/// The placeholder signature that Gemini documents for calls that it did not make.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";

/// Encodes the messages. A tool message can hold only text, and nothing may come between a reply
/// and its results, so the images of consecutive results follow them in one user message.
pub(super) fn messages(messages: &[Message], style: &Style<'_>) -> Vec<Value> {
    let content = |parts: &[Content]| match parts {
        [Content::Text { text }] if style.last_mark().is_none() => text.as_str().into(),
        parts => parts.iter().map(part).collect::<Value>(),
    };
    let mut encoded = Vec::new();
    for run in runs(messages) {
        let mut images = Vec::new();
        for message in run {
            encoded.push(match message {
                Message::User(parts) => json!({"role": "user", "content": content(parts)}),
                Message::Assistant(reply) => assistant(reply, style),
                Message::ToolResult(result) => {
                    add_images(result, &mut images);
                    let text = content(&[Content::text(flagged_text(result))]);
                    json!({"role": "tool", "tool_call_id": result.id, "content": text})
                }
            });
        }
        if !images.is_empty() {
            encoded.push(json!({"role": "user", "content": content(&images)}));
        }
    }
    encoded
}

fn part(content: &Content) -> Value {
    match content {
        Content::Text { text } => json!({"type": "text", "text": text}),
        Content::Image { media_type, data } => {
            json!({"type": "image_url", "image_url": {"url": data_url(media_type, data)}})
        }
        _ => Value::Null,
    }
}

fn assistant(reply: &Reply, style: &Style<'_>) -> Value {
    let mut message = json!({"role": "assistant", "content": reply.text});
    let opaque = style.opaque(reply);
    if !reply.calls.is_empty() {
        if reply.text.is_empty() {
            message["content"] = Value::Null;
        }
        let calls = reply.calls.iter().map(|call| {
            let function = json!({"name": portable::name(&call.name), "arguments": json!(call.arguments).to_string()});
            with_fields(json!({"id": call.id, "type": "function", "function": function}), &opaque["calls"][&call.id])
        });
        message["tool_calls"] = calls.collect();
        let first = &mut message["tool_calls"][0];
        if style.has_quirk(ProviderQuirk::SignEveryCall) && first.get("extra_content").is_none() {
            first["extra_content"] = json!({"google": {"thought_signature": NO_SIGNATURE}});
        }
    }
    if style.has_quirk(ProviderQuirk::ReasonEveryCall) {
        message["reasoning_content"] = "".into();
    }
    with_fields(message, &opaque["message"])
}

fn with_fields(mut object: Value, fields: &Value) -> Value {
    for (name, value) in fields.as_object().into_iter().flatten() {
        object[name] = value.clone();
    }
    object
}

fn add_images(result: &ToolResult, images: &mut Vec<Content>) {
    if images_of(result).next().is_some() {
        images.push(Content::text(format!("From the {} call {}:", result.name, result.id)));
        images.extend(images_of(result).cloned());
    }
}
