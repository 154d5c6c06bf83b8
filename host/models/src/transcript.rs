//! All that a model is sent: its instructions, its tools and the messages so far.

use std::sync::{Mutex, MutexGuard};

use crate::request::Prefix;
use crate::{Content, Message, ToolSpec, lock};

#[derive(Debug, Default)]
pub struct Transcript {
    system: String,
    tools: Vec<ToolSpec>,
    messages: Vec<Message>,
    text_bytes: usize,
    prefix: Mutex<Prefix>,
}

impl Transcript {
    pub fn system(&self) -> &str {
        &self.system
    }

    pub fn tools(&self) -> &[ToolSpec] {
        &self.tools
    }

    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    /// The size of the users' and tools' text, which every provider counts as input.
    pub fn text_bytes(&self) -> usize {
        self.text_bytes
    }

    pub fn instruct(&mut self, system: String, tools: Vec<ToolSpec>) {
        (self.system, self.tools, self.prefix) = (system, tools, Mutex::default());
    }

    pub fn push(&mut self, message: Message) {
        let content = match &message {
            Message::User(content) => content.as_slice(),
            Message::ToolResult(result) => &result.content,
            Message::Assistant(_) => &[],
        };
        self.text_bytes += content.iter().filter_map(Content::as_text).map(str::len).sum::<usize>();
        self.messages.push(message);
    }

    pub(crate) fn prefix(&self) -> MutexGuard<'_, Prefix> {
        lock(&self.prefix)
    }
}
