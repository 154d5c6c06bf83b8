//! Accumulates a reply while its response is decoded.

use harness_tool::{ToolCall, ToolSpec};
use serde_json::{Map, Value};

use crate::{OnProgress, Progress, Reply, arguments, portable};

/// A partly decoded reply. Text that is added to it is also reported as progress.
pub(crate) struct Draft<'a> {
    pub(super) reply: Reply,
    pub(super) on_progress: OnProgress<'a>,
    /// Whether the server has sent the finish reason, after which only token counts can follow.
    pub(super) is_complete: bool,
    /// Whether the stream has ended.
    pub(super) has_ended: bool,
}

/// A tool call as the server sent it, before its arguments are parsed.
#[derive(Debug, Default)]
pub(crate) struct RawCall {
    pub(crate) id: String,
    pub(crate) name: String,
    pub(crate) arguments: String,
}

impl Draft<'_> {
    pub(super) fn add_text(&mut self, text: &Value) {
        if let Some(text) = text.as_str().filter(|text| !text.is_empty()) {
            self.reply.text.push_str(text);
            (self.on_progress)(Progress::Text(text));
        }
    }

    pub(super) fn add_reasoning(&mut self, text: &Value) {
        if let Some(text) = text.as_str().filter(|text| !text.is_empty()) {
            self.reply.reasoning.push_str(text);
            (self.on_progress)(Progress::Reasoning(text));
        }
    }

    /// Separates the next block of text from the previous one.
    pub(super) fn start_paragraph(&mut self) {
        if !self.reply.text.is_empty() {
            self.add_text(&"\n\n".into());
        }
    }

    pub(super) fn start_thought(&mut self) {
        if !self.reply.reasoning.is_empty() {
            self.add_reasoning(&"\n\n".into());
        }
    }
}

/// Gives each call a unique id, restores its tool's original name, and parses its arguments.
pub(crate) fn finish_calls(
    raw: impl IntoIterator<Item = RawCall>,
    tools: &[ToolSpec],
) -> Vec<ToolCall> {
    let mut calls = Vec::<ToolCall>::new();
    for RawCall { mut id, name, arguments } in raw.into_iter().take(super::MAX_CALLS + 1) {
        if id.is_empty() || calls.iter().any(|earlier| earlier.id == id) {
            // The strictest server accepts only ids of nine letters or digits.
            id = std::iter::repeat_with(fastrand::alphanumeric).take(9).collect();
        }
        let tool = tools.iter().find(|tool| portable::name(&tool.name) == name);
        let name = tool.map_or(name, |tool| tool.name.clone());
        let mut call = ToolCall::new(id, name, Map::new());
        match arguments::parse(&arguments) {
            Ok(arguments) => call.arguments = arguments,
            Err(reason) => call.malformed = Some(reason),
        }
        calls.push(call);
    }
    calls
}
