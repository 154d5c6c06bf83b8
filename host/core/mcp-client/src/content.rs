//! Converts a server's results, resources and prompts to the [`Part`]s that every tool returns.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use harness_tool::Part;
use rmcp::model::{CallToolResult, ContentBlock, GetPromptResult, ResourceContents, Role};
use serde_json::{Value, json};

/// One message of a prompt that a server has filled in.
#[derive(Debug)]
pub struct PromptMessage {
    pub is_from_assistant: bool,
    pub part: Part,
}

/// Returns the result's parts, or its text as an error if the tool reported a failure.
pub(crate) fn to_parts(
    CallToolResult { content, structured_content, is_error, .. }: CallToolResult,
) -> Result<Vec<Part>, String> {
    let structured = structured_content.filter(|it| !it.is_null() && !is_repeated_by(it, &content));
    let mut parts: Vec<_> = content.into_iter().map(part).collect();
    parts.extend(structured.map(|it| Part::text(it.to_string())));
    if is_error != Some(true) {
        return Ok(parts);
    }
    let texts: Vec<_> = parts
        .iter()
        .filter(|it| it.is_text())
        .map(|it| String::from_utf8_lossy(&it.data))
        .collect();
    Err(if texts.is_empty() {
        "The tool failed, and did not say why.".to_owned()
    } else {
        texts.join("\n")
    })
}

pub(crate) fn to_messages(prompt: GetPromptResult) -> Vec<PromptMessage> {
    let message = |it: rmcp::model::PromptMessage| PromptMessage {
        is_from_assistant: it.role == Role::Assistant,
        part: part(it.content),
    };
    prompt.messages.into_iter().map(message).collect()
}

/// Converts a resource. Its text follows its URI, since one result may hold several.
pub(crate) fn resource_part(resource: ResourceContents) -> Part {
    match resource {
        ResourceContents::TextResourceContents { uri, text, .. } => {
            Part::text(format!("{uri}\n{text}"))
        }
        ResourceContents::BlobResourceContents { mime_type, blob, .. } => {
            decoded(mime_type.unwrap_or_else(|| "application/octet-stream".to_owned()), &blob)
        }
        _ => unknown(),
    }
}

/// Whether the content says all that the structured result does, so that the model need not pay
/// for both. Servers should repeat it as text, but some give only a summary there.
fn is_repeated_by(structured: &Value, content: &[ContentBlock]) -> bool {
    let texts: Vec<_> = content.iter().filter_map(|it| Some(it.as_text()?.text.as_str())).collect();
    let says = |text: &str, value: &Value| {
        value == text || serde_json::from_str::<Value>(text).is_ok_and(|it| it == *value)
    };
    let is_said = |value: &Value| {
        let item_by_item = value.as_array().is_some_and(|items| {
            items.len() == texts.len() && texts.iter().zip(items).all(|(text, it)| says(text, it))
        });
        !content.is_empty()
            && (item_by_item
                || texts.iter().any(|text| says(text, value))
                || *value == json!(content))
    };
    // The SDKs wrap a result that is not an object in one that has a single field.
    let wrapped = structured.as_object().filter(|it| it.len() == 1);
    is_said(structured) || wrapped.is_some_and(|it| it.values().all(is_said))
}

fn part(block: ContentBlock) -> Part {
    match block {
        ContentBlock::Text(it) => Part::text(it.text),
        ContentBlock::Image(it) => decoded(it.mime_type, &it.data),
        ContentBlock::Audio(it) => decoded(it.mime_type, &it.data),
        ContentBlock::ResourceLink(it) => Part::text(format!("{}: {}", it.name, it.uri)),
        ContentBlock::Resource(it) => resource_part(it.resource),
        _ => unknown(),
    }
}

fn decoded(media_type: String, data: &str) -> Part {
    match STANDARD.decode(data) {
        Ok(data) => Part { media_type, data },
        Err(_) => Part::text(format!(
            "[A part of type {media_type:.100} is left out, as it is not base64.]"
        )),
    }
}

fn unknown() -> Part {
    Part::text("[A part of an unknown kind is left out.]".to_owned())
}
