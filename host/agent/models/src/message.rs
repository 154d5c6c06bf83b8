//! The messages of a conversation, independent of any provider's wire format.

use std::ops::AddAssign;

use harness_tool::{Content, ToolCall, ToolResult};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// One message of a conversation.
#[derive(Debug, Clone, PartialEq)]
pub enum Message {
    User(Vec<Content>),
    Assistant(Reply),
    ToolResult(ToolResult),
}

/// One message from a model.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Reply {
    /// The name of the model that replied. If a model leaves it empty, the agent fills it in.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub model: String,
    pub text: String,
    /// The reasoning, for display. What must be sent back to the model is in `opaque`.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reasoning: String,
    pub calls: Vec<ToolCall>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub opaque: Option<Opaque>,
    pub finish: Finish,
    pub usage: Usage,
}

/// A provider's reasoning and signatures, which are sent back only to the model that made them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Opaque {
    pub model: String,
    pub dialect: String,
    pub data: Value,
}

/// Why a reply ended. It does not say whether the reply calls tools: see [`Reply::calls`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Finish {
    #[default]
    Complete,
    /// Cut off by the limit on output tokens.
    Length,
    /// Cut off by the provider's content filter.
    Filtered,
}

/// Token counts as the provider reported them. A count that it did not report is 0.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Usage {
    /// All input tokens, including `cached_tokens` and `cache_write_tokens`.
    pub input_tokens: u64,
    /// The input tokens that were read from the prompt cache.
    pub cached_tokens: u64,
    pub cache_write_tokens: u64,
    /// All output tokens, including reasoning.
    pub output_tokens: u64,
    /// The cost in US dollars, as far as prices are known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
}

impl Message {
    /// Returns the text and the images of the user or of a tool. A reply has none.
    pub(crate) fn content(&self) -> &[Content] {
        match self {
            Self::User(content) => content,
            Self::ToolResult(result) => &result.content,
            Self::Assistant(_) => &[],
        }
    }
}

impl Reply {
    /// Creates a reply with defaults for the other fields, which can be set afterwards.
    pub fn new(text: impl Into<String>, calls: Vec<ToolCall>) -> Self {
        Self { text: text.into(), calls, ..Self::default() }
    }

    /// Sets the name of the model that replied.
    #[must_use]
    pub fn by(self, model: impl Into<String>) -> Self {
        Self { model: model.into(), ..self }
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        self.input_tokens = self.input_tokens.saturating_add(more.input_tokens);
        self.cached_tokens = self.cached_tokens.saturating_add(more.cached_tokens);
        self.output_tokens = self.output_tokens.saturating_add(more.output_tokens);
        self.cache_write_tokens = self.cache_write_tokens.saturating_add(more.cache_write_tokens);
        self.cost = self.cost.into_iter().chain(more.cost).reduce(|a, b| a + b);
    }
}
