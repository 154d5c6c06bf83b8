//! A tool's description, a call of it, and its result.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// A piece of a message or of a tool's result.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Content {
    Text {
        text: String,
    },
    Image {
        media_type: String,
        /// The image in base64, which is how every provider's API and the log carry it.
        data: String,
    },
}

impl Content {
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text { text: text.into() }
    }

    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text { text } => Some(text),
            Self::Image { .. } => None,
        }
    }

    /// Returns the text pieces of `content`, joined by newlines.
    pub fn text_of(content: &[Self]) -> String {
        content.iter().filter_map(Self::as_text).collect::<Vec<_>>().join("\n")
    }
}

/// The description of a tool that is sent to the model.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// The JSON Schema of the tool's arguments.
    pub parameters: Arc<Value>,
}

/// A request to run a tool.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    pub arguments: Map<String, Value>,
    /// Why the arguments could not be read. Such a call is not run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub malformed: Option<String>,
}

impl ToolCall {
    pub fn new(
        id: impl Into<String>,
        name: impl Into<String>,
        arguments: Map<String, Value>,
    ) -> Self {
        Self { id: id.into(), name: name.into(), arguments, malformed: None }
    }
}

/// The result of a [`ToolCall`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolResult {
    /// The id of the call that this result answers.
    pub id: String,
    pub name: String,
    pub content: Vec<Content>,
    pub is_error: bool,
}

/// A piece of a tool's full result, before any truncation.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Part {
    pub media_type: String,
    pub data: Vec<u8>,
}

impl Part {
    pub fn text(text: String) -> Self {
        Self { media_type: "text/plain".to_owned(), data: text.into_bytes() }
    }

    pub fn is_text(&self) -> bool {
        let essence = self.media_type.split(';').next().unwrap_or_default().trim();
        essence.starts_with("text/") || essence == "application/json" || essence.ends_with("+json")
    }
}

/// Returns the media type of a picture that models can see, judged by its first bytes.
pub fn image_type(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
        [0xFF, 0xD8, 0xFF, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', ..] => Some("image/gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
        _ => None,
    }
}
