//! The input to a model, with the cached encoding of its last request.

use std::sync::{Mutex, MutexGuard};

use harness_base::lock;
use harness_config::model::DialectName;
use harness_schema::OutputSchema;
use harness_tool::{Content, ToolSpec};
use serde_json::Value;

use crate::dialect::{self, Style};
use crate::images::Substitutes;
use crate::left_out::LeftOut;
use crate::quirk::ProviderQuirk;
use crate::request::Prefix;
use crate::{Message, ModelOptions, OnProgress};

/// Everything that a model is sent: the system prompt, the tools and the messages so far.
#[derive(Debug, Default)]
pub struct Transcript {
    system: String,
    tools: Vec<ToolSpec>,
    messages: Vec<Message>,
    text_bytes: usize,
    forbids_calls: bool,
    output_schema: Option<OutputSchema>,
    /// Whether the next reply only has to correct an answer that did not match the schema.
    pub(crate) expects_correction: bool,
    prefix: Mutex<Prefix>,
    /// The server quirks that apply only to these messages.
    quirks: Mutex<Vec<ProviderQuirk>>,
    substitutes: Mutex<Substitutes>,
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

    /// Whether the next reply must not call tools. The tools are still sent, because earlier
    /// messages refer to them.
    pub fn forbids_calls(&self) -> bool {
        self.forbids_calls
    }

    /// Replaces the system prompt and the tools.
    pub fn instruct(&mut self, system: String, tools: Vec<ToolSpec>) {
        (self.system, self.tools, self.prefix) = (system, tools, Mutex::default());
    }

    pub fn push(&mut self, message: Message) {
        let texts = message.content().iter().filter_map(Content::as_text);
        self.text_bytes += texts.map(str::len).sum::<usize>();
        self.messages.push(message);
    }

    pub(crate) fn quirks(&self) -> MutexGuard<'_, Vec<ProviderQuirk>> {
        lock(&self.quirks)
    }

    pub(crate) fn substitutes(&self) -> MutexGuard<'_, Substitutes> {
        lock(&self.substitutes)
    }

    /// Brings the images within the limits for a request. If this is cancelled, the next call starts
    /// again from the first image.
    pub(crate) async fn fit_images(&self, on_progress: OnProgress<'_>) {
        let substitutes = std::mem::take(&mut *self.substitutes());
        let updated = substitutes.update(&self.messages, on_progress).await;
        *self.substitutes() = updated;
    }

    pub(crate) fn prefix(&self) -> MutexGuard<'_, Prefix> {
        lock(&self.prefix)
    }
}

/// Transcript operations for the loop and for exports. They are in a trait to keep them out of the
/// public API.
pub trait TranscriptExt {
    /// Returns the size of the user and tool text, which every provider counts as input.
    fn text_bytes(&self) -> usize;

    /// Returns the system prompt and the messages in the Chat Completions format.
    fn to_chat_messages(&self) -> Vec<Value>;

    fn forbid_calls(&mut self, forbidden: bool);

    /// Returns the schema that the answer must match, which a server may be asked to enforce.
    fn output_schema(&self) -> Option<&OutputSchema>;

    fn set_output_schema(&mut self, schema: Option<OutputSchema>);

    /// Says whether the next reply only has to correct an answer, and so needs no tools.
    fn expect_correction(&mut self, is_expected: bool);

    /// Edits earlier messages, which invalidates the provider's prompt cache.
    fn rewrite(&mut self, change: impl FnOnce(&mut Vec<Message>));
}

impl TranscriptExt for Transcript {
    fn text_bytes(&self) -> usize {
        self.text_bytes
    }

    fn to_chat_messages(&self) -> Vec<Value> {
        let style =
            Style { options: &ModelOptions::default(), quirks: &[], left_out: &LeftOut::default() };
        let system = serde_json::json!({"role": "system", "content": self.system});
        let messages = dialect::named(DialectName::Chat).messages(&self.messages, &style);
        std::iter::once(system).chain(messages).collect()
    }

    fn forbid_calls(&mut self, forbidden: bool) {
        self.forbids_calls = forbidden;
    }

    fn output_schema(&self) -> Option<&OutputSchema> {
        self.output_schema.as_ref()
    }

    fn set_output_schema(&mut self, schema: Option<OutputSchema>) {
        (self.output_schema, self.expects_correction) = (schema, false);
    }

    fn expect_correction(&mut self, is_expected: bool) {
        self.expects_correction = is_expected;
    }

    fn rewrite(&mut self, change: impl FnOnce(&mut Vec<Message>)) {
        let mut messages = std::mem::take(&mut self.messages);
        change(&mut messages);
        (self.text_bytes, self.prefix, self.quirks, self.substitutes) = Default::default();
        messages.into_iter().for_each(|message| self.push(message));
    }
}
