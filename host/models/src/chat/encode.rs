//! A transcript as a request body.

use std::borrow::Cow;

use bytes::{BufMut, Bytes, BytesMut};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::DIALECT;
use crate::{Content, Message, Reply, ToolResult, ToolSpec, Transcript, portable};

/// The body in two pieces: all up to the last message, which the transcript keeps, and the rest.
pub(super) fn request(
    transcript: &Transcript,
    model: &str,
    fields: &Map<String, Value>,
) -> [Bytes; 2] {
    let start = transcript.encoded(&format!("{DIALECT} {model}"), |body, new| {
        if body.is_empty() {
            write(body, r#"{"model":"#, &model);
            if !transcript.tools().is_empty() {
                write(
                    body,
                    r#","tools":"#,
                    &transcript.tools().iter().map(tool).collect::<Vec<_>>(),
                );
            }
            write(
                body,
                r#","messages":["#,
                &json!({"role": "system", "content": transcript.system()}),
            );
        }
        for message in messages(new, model) {
            write(body, ",", &message);
        }
    });
    let mut rest = BytesMut::from("]");
    for (name, value) in fields {
        write(&mut rest, ",", name);
        write(&mut rest, ":", value);
    }
    rest.put_u8(b'}');
    [start, rest.freeze()]
}

fn write(body: &mut BytesMut, punctuation: &str, value: &impl Serialize) {
    body.put_slice(punctuation.as_bytes());
    // Neither plain data nor a write to memory can fail.
    let _ = serde_json::to_writer(body.writer(), value);
}

/// Borrows the schema, since copies of them all would be much of a start's work.
fn tool(spec: &ToolSpec) -> impl Serialize {
    #[derive(Serialize)]
    #[serde(tag = "type", rename = "function")]
    struct Tool<'a> {
        function: Function<'a>,
    }

    #[derive(Serialize)]
    struct Function<'a> {
        name: Cow<'a, str>,
        description: &'a str,
        parameters: Cow<'a, Value>,
    }

    let (name, parameters) = (portable::name(&spec.name), portable::schema(&spec.parameters));
    Tool { function: Function { name, description: &spec.description, parameters } }
}

/// A tool's message can hold only text, and nothing may come between a reply and its results. So
/// the pictures of a run of results follow it, in one message from the user.
fn messages(messages: &[Message], model: &str) -> Vec<Value> {
    let mut encoded = Vec::new();
    for run in
        messages.chunk_by(|a, b| matches!((a, b), (Message::ToolResult(_), Message::ToolResult(_))))
    {
        let mut pictures = Vec::new();
        for message in run {
            encoded.push(match message {
                Message::User(content) => user(content),
                Message::Assistant(reply) => assistant(reply, model),
                Message::ToolResult(result) => tool_result(result, &mut pictures),
            });
        }
        if !pictures.is_empty() {
            encoded.push(user(&pictures));
        }
    }
    encoded
}

fn user(content: &[Content]) -> Value {
    let part = |content: &Content| match content {
        Content::Text { text } => json!({"type": "text", "text": text}),
        Content::Image { media_type, data } => {
            json!({"type": "image_url", "image_url": {"url": format!("data:{media_type};base64,{data}")}})
        }
    };
    match content {
        [Content::Text { text }] => json!({"role": "user", "content": text}),
        parts => json!({"role": "user", "content": parts.iter().map(part).collect::<Value>()}),
    }
}

fn assistant(reply: &Reply, model: &str) -> Value {
    let opaque =
        reply.opaque.as_ref().filter(|opaque| opaque.model == model && opaque.dialect == DIALECT);
    let opaque = opaque.map_or(&Value::Null, |opaque| &opaque.data);
    let content = if reply.text.is_empty() && !reply.calls.is_empty() {
        Value::Null
    } else {
        reply.text.as_str().into()
    };
    let mut message = json!({"role": "assistant", "content": content});
    if !reply.calls.is_empty() {
        let calls = reply.calls.iter().map(|call| {
            let function = json!({"name": portable::name(&call.name), "arguments": json!(call.arguments).to_string()});
            with_fields(json!({"id": call.id, "type": "function", "function": function}), &opaque["calls"][&call.id])
        });
        message["tool_calls"] = calls.collect();
    }
    with_fields(message, &opaque["message"])
}

fn with_fields(mut object: Value, fields: &Value) -> Value {
    for (name, value) in fields.as_object().into_iter().flatten() {
        object[name] = value.clone();
    }
    object
}

fn tool_result(result: &ToolResult, pictures: &mut Vec<Content>) -> Value {
    let mut text = Content::text_of(&result.content);
    let own: Vec<_> = result
        .content
        .iter()
        .filter(|content| matches!(content, Content::Image { .. }))
        .cloned()
        .collect();
    if !own.is_empty() {
        pictures.push(Content::text(format!("From the {} call {}:", result.name, result.id)));
        pictures.extend(own);
    }
    if result.is_error {
        // This dialect has no flag for it.
        text.insert_str(0, "Error: ");
    } else if text.is_empty() {
        text.push_str("(no text)");
    }
    json!({"role": "tool", "tool_call_id": result.id, "content": text})
}
