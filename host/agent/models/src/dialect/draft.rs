//! Accumulates a reply while its response is decoded.

use harness_tool::{ToolCall, ToolSpec};
use serde_json::{Map, Value};

use super::finish::Reason;
use crate::error::excerpt;
use crate::{Finish, ModelError, OnProgress, Progress, Reply, arguments, portable};

/// A partly decoded reply. Text that is added to it is also reported as progress.
pub(crate) struct Draft<'a> {
    pub(super) reply: Reply,
    pub(super) on_progress: OnProgress<'a>,
    /// Whether the server has sent the finish reason, after which only token counts can follow.
    pub(super) is_complete: bool,
    /// Whether the stream has ended.
    pub(super) has_ended: bool,
    /// The finish reason, if we do not know what it means.
    pub(super) unknown_reason: Option<String>,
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

    /// Records why the reply ended. Fails if that makes the reply unusable.
    pub(super) fn end(&mut self, reason: &str) -> Result<(), ModelError> {
        match Reason::of(reason) {
            Reason::Failed => return Err(ModelError::interrupted(reason)),
            // A later "stop" does not override an earlier "length" or "content_filter".
            Reason::Finished(Finish::Complete) => {}
            Reason::Finished(finish) => self.reply.finish = finish,
            Reason::Unknown => self.unknown_reason = Some(excerpt(reason)),
        }
        self.is_complete = true;
        Ok(())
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

/// Gives each call a unique id, parses its arguments, and restores the tool's own names.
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
            Ok(arguments) => {
                call.arguments = match tool {
                    Some(tool) => portable::restore_names(arguments, &tool.parameters),
                    None => arguments,
                }
            }
            Err(reason) => call.malformed = Some(reason),
        }
        calls.push(call);
    }
    calls
}
