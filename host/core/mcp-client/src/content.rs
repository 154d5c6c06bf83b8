//! Converts an MCP tool's result to the [`Part`]s that every tool returns.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use harness_tool::Part;
use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};

/// Returns the result's parts, or its text as an error if the tool reported a failure.
pub(crate) fn to_parts(
    CallToolResult { content, structured_content, is_error, .. }: CallToolResult,
) -> Result<Vec<Part>, String> {
    let mut parts: Vec<_> = content.into_iter().map(part).collect();
    // If there is text too, it repeats the structured content.
    let structured = structured_content.filter(|_| !parts.iter().any(Part::is_text));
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

fn part(block: ContentBlock) -> Part {
    match block {
        ContentBlock::Text(it) => Part::text(it.text),
        ContentBlock::Image(it) => decoded(it.mime_type, &it.data),
        ContentBlock::Audio(it) => decoded(it.mime_type, &it.data),
        ContentBlock::ResourceLink(it) => Part::text(format!("{}: {}", it.name, it.uri)),
        ContentBlock::Resource(it) => match it.resource {
            ResourceContents::TextResourceContents { uri, text, .. } => {
                Part::text(format!("{uri}\n{text}"))
            }
            ResourceContents::BlobResourceContents { mime_type, blob, .. } => {
                decoded(mime_type.unwrap_or_else(|| "application/octet-stream".to_owned()), &blob)
            }
            _ => unknown(),
        },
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
