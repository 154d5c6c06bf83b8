//! The conversation, built from events alone. The loop and a resume both go through [`apply`], so
//! the log cannot lack anything that the model was sent.
//!
//! [`apply`]: Conversation::apply

use std::collections::BTreeMap;

use harness_models::{Content, Message, ToolCall, Transcript, Usage};

use crate::Event;

#[derive(Debug, Default)]
pub struct Conversation {
    transcript: Transcript,
    unanswered: Vec<Unanswered>,
    /// By model.
    usage: BTreeMap<String, Usage>,
}

/// A call of the last reply that has no result yet.
#[derive(Debug, Clone)]
pub(crate) struct Unanswered {
    pub(crate) call: ToolCall,
    pub(crate) started: bool,
}

impl Conversation {
    pub fn transcript(&self) -> &Transcript {
        &self.transcript
    }

    pub(crate) fn unanswered(&self) -> &[Unanswered] {
        &self.unanswered
    }

    pub(crate) fn usage(&self) -> &BTreeMap<String, Usage> {
        &self.usage
    }

    pub fn apply(&mut self, event: Event) {
        if let Event::Reply(reply) = &event {
            *self.usage.entry(reply.model.clone()).or_default() += reply.usage;
        }
        match event {
            Event::Instructed { system_prompt, tools } => {
                self.transcript.instruct(system_prompt, tools)
            }
            Event::TurnStarted { content, .. } => self.transcript.push(Message::User(content)),
            Event::Reminder { text } => {
                self.transcript.push(Message::User(vec![Content::text(text)]))
            }
            // Some providers refuse a message with nothing in it.
            Event::Reply(reply) if reply.text.is_empty() && reply.calls.is_empty() => {}
            Event::Reply(reply) => {
                self.unanswered = reply
                    .calls
                    .iter()
                    .map(|call| Unanswered { call: call.clone(), started: false })
                    .collect();
                self.transcript.push(Message::Assistant(reply));
            }
            Event::CallStarted { id, .. } => {
                if let Some(open) = self.unanswered.iter_mut().find(|open| open.call.id == id) {
                    open.started = true;
                }
            }
            // A call that the user made directly is logged too, but answers nothing.
            Event::CallFinished { result, .. } => {
                if let Some(at) = self.unanswered.iter().position(|open| open.call.id == result.id)
                {
                    self.unanswered.remove(at);
                    self.transcript.push(Message::ToolResult(result));
                }
            }
            _ => {}
        }
    }
}
