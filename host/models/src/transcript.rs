//! All that a model is sent: its instructions, its tools and the messages so far.

use std::sync::{Mutex, PoisonError};

use bytes::{Bytes, BytesMut};

use crate::{Content, Message, ToolSpec};

#[derive(Debug, Default)]
pub struct Transcript {
    system: String,
    tools: Vec<ToolSpec>,
    messages: Vec<Message>,
    text_bytes: usize,
    wire: Mutex<Wire>,
}

/// The start of the last request. Messages are only ever added, so a step encodes just its own, and
/// the prefix stays byte for byte the same for the provider's cache.
#[derive(Debug, Default)]
struct Wire {
    encoder: String,
    messages: usize,
    bytes: Bytes,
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
        (self.system, self.tools, self.wire) = (system, tools, Mutex::default());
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

    /// The encoding so far. `extend` gets what `encoder` wrote before, which is empty the first
    /// time, and appends the messages that are new.
    pub(crate) fn encoded(
        &self,
        encoder: &str,
        extend: impl FnOnce(&mut BytesMut, &[Message]),
    ) -> Bytes {
        let mut wire = self.wire.lock().unwrap_or_else(PoisonError::into_inner);
        if wire.encoder != encoder {
            *wire = Wire { encoder: encoder.to_owned(), ..Wire::default() };
        }
        // No copy, unless an earlier request still holds these bytes.
        let mut bytes = BytesMut::from(std::mem::take(&mut wire.bytes));
        extend(&mut bytes, &self.messages[wire.messages..]);
        (wire.messages, wire.bytes) = (self.messages.len(), bytes.freeze());
        wire.bytes.clone()
    }
}
