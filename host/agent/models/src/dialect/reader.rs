//! Reads a response body, streamed or plain, into a [`Reply`], using the dialect's decoder.

use std::mem;

use harness_tool::ToolSpec;
use serde_json::Value;

use super::{Decoder, Draft, MAX_CALLS};
use crate::sse::{self, Rest};
use crate::{ModelError, ModelOptions, OnProgress, Opaque, Progress, Reply};

pub(crate) struct Reader<'a> {
    options: &'a ModelOptions,
    parser: sse::Parser,
    decoder: Box<dyn Decoder>,
    draft: Draft<'a>,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(options: &'a ModelOptions, on_progress: OnProgress<'a>) -> Self {
        let draft = Draft {
            reply: Reply::default(),
            on_progress,
            is_complete: false,
            has_ended: false,
            unknown_reason: None,
        };
        Self {
            options,
            parser: sse::Parser::new(super::named(options.dialect).streams_json_lines()),
            decoder: super::named(options.dialect).decoder(),
            draft,
        }
    }

    /// Whether only token counts can follow.
    pub(crate) fn is_complete(&self) -> bool {
        self.draft.is_complete || self.draft.has_ended
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.draft.has_ended
    }

    /// Decodes more of the body. Returns whether the bytes completed an event other than a
    /// keep-alive.
    pub(crate) fn feed(&mut self, bytes: &[u8]) -> Result<bool, ModelError> {
        let events = self.parser.feed(bytes);
        self.events(&events)?;
        Ok(events.iter().any(|event| !matches!(event.name.as_str(), "ping" | "keepalive")))
    }

    pub(crate) fn finish(mut self, tools: &[ToolSpec]) -> Result<Reply, ModelError> {
        match mem::take(&mut self.parser).finish() {
            Rest::Events(events) => self.events(&events)?,
            Rest::NotAStream(body) => self.plain(&body)?,
        }
        if !self.is_complete() {
            return Err(ModelError::transient("the model's reply ended before it was finished"));
        }
        let opaque = self.decoder.finish(&mut self.draft, tools).map(|data| Opaque {
            model: self.options.name.clone(),
            dialect: super::named(self.options.dialect).name().to_owned(),
            data,
        });
        if self.draft.reply.calls.len() > MAX_CALLS {
            return Err(ModelError::permanent(format!(
                "the reply has more than {MAX_CALLS} calls"
            ))
            .with_hint("Set `max_output_tokens`."));
        }
        let Draft { reply, on_progress, unknown_reason, .. } = self.draft;
        if let Some(reason) = unknown_reason {
            if reply.text.trim().is_empty() && reply.calls.is_empty() {
                return Err(ModelError::interrupted(&reason));
            }
            on_progress(Progress::Notice(&format!(
                "The reply may be incomplete: the server ended it with the reason {reason:?}."
            )));
        }
        Ok(Reply { opaque, ..reply })
    }

    /// Decodes events. Errors after the finish reason are ignored, as the reply is already
    /// complete.
    fn events(&mut self, events: &[sse::Event]) -> Result<(), ModelError> {
        events.iter().try_for_each(|event| match self.event(event) {
            Err(_) if self.draft.is_complete => Ok(()),
            outcome => outcome,
        })
    }

    fn event(&mut self, sse::Event { name, data }: &sse::Event) -> Result<(), ModelError> {
        if self.draft.has_ended {
            return Ok(());
        } else if data.trim() == "[DONE]" {
            return self.decoder.event(&"[DONE]".into(), &mut self.draft);
        }
        match serde_json::from_str(data) {
            _ if name == "error" => Err(ModelError::reported(None, data, None)),
            Ok(event) if is_error(&event) => Err(ModelError::reported(None, data, None)),
            Ok(event) => self.decoder.event(&event, &mut self.draft),
            // Treat a named event that is not JSON as a server-specific keep-alive.
            Err(_) if !name.is_empty() && name != "message" && !data.starts_with('{') => Ok(()),
            Err(error) => Err(ModelError::transient(format!(
                "the model's server sent an event that is not JSON: {error}"
            ))),
        }
    }

    fn plain(&mut self, body: &str) -> Result<(), ModelError> {
        // An empty body, only comments, or truncated JSON means that the connection ended early.
        let is_early = body.lines().all(|line| line.trim().is_empty() || line.starts_with(':'));
        let whole: Value = match serde_json::from_str(body) {
            Ok(whole) => whole,
            Err(error) if is_early || error.is_eof() => return Ok(()),
            Err(_) => Value::Null,
        };
        if is_error(&whole) {
            return Err(ModelError::reported(None, body, None));
        } else if !self.decoder.whole(&whole, &mut self.draft)? {
            return Err(ModelError::permanent(ModelError::reported(Some(200), body, None).cause())
                .with_hint(format_args!(
                    "That is no reply in the {} dialect. Check the base URL, and `dialect`.",
                    super::named(self.options.dialect).name()
                )));
        }
        self.draft.has_ended = true;
        Ok(())
    }
}

fn is_error(value: &Value) -> bool {
    !value["error"].is_null() || value["object"] == "error" || value["type"] == "error"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzz_a_reply_is_the_same_however_its_bytes_arrive() {
        use harness_config::model::DialectName::{Chat, Messages, Responses};

        let stream = |events: &str| {
            events.lines().map(|it| format!("data: {}\n\n", it.trim())).collect::<String>()
        };
        let chat = r#"{"choices":[{"delta":{"content":"é <tool_call>{\"name\":\"a\"}</tool_call>","reasoning":"r","reasoning_details":[{"index":0,"text":"t"}]}}]}
            {"choices":[{"delta":{"tool_calls":[{"index":0,"id":"1","function":{"name":"a","arguments":"{\"b\":1}"}}]}}]}
            {"choices":[{"finish_reason":"stop"}],"usage":{"prompt_tokens":9,"completion_tokens":1,"total_tokens":12,"prompt_tokens_details":{"cached_tokens":2}}}"#;
        let messages = r#"{"type":"message_start","message":{"usage":{"input_tokens":9,"cache_read_input_tokens":1,"cache_creation_input_tokens":2}}}
            {"type":"content_block_start","index":0,"content_block":{"type":"thinking"}}
            {"type":"content_block_delta","index":0,"delta":{"thinking":"é","signature":"s"}}
            {"type":"content_block_start","index":1,"content_block":{"type":"tool_use","id":"1","name":"a"}}
            {"type":"content_block_delta","index":1,"delta":{"partial_json":"{}"}}
            {"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"output_tokens":1}}"#;
        let responses = r#"{"type":"response.output_item.added","output_index":0,"item":{"type":"function_call","call_id":"1","name":"a"}}
            {"type":"response.function_call_arguments.delta","output_index":0,"delta":"{}"}
            {"type":"response.output_text.delta","output_index":1,"delta":"é"}
            {"type":"response.output_item.done","output_index":2,"item":{"type":"reasoning","summary":[{"text":"r"}]}}
            {"type":"response.completed","response":{"status":"completed","output":[],"usage":{"input_tokens":9,"output_tokens":1}}}"#;
        for (dialect, events) in [(Chat, chat), (Messages, messages), (Responses, responses)] {
            let options = ModelOptions { dialect, ..ModelOptions::default() };
            let read = |bytes: &[u8], size| {
                let mut reader = Reader::new(&options, &|_| {});
                bytes.chunks(size).try_for_each(|piece| reader.feed(piece).map(drop)).ok()?;
                let mut reply = reader.finish(&[]).ok()?;
                crate::text_tools::take_calls(&mut reply, &[]);
                let mut sum = reply.usage;
                sum += reply.usage;
                Some((
                    reply.text,
                    reply.calls.into_iter().map(|it| (it.name, it.arguments)).collect::<Vec<_>>(),
                    sum,
                ))
            };
            assert!(read(stream(events).as_bytes(), 1).is_some());
            harness_fuzz::fuzz_bytes(600, &[stream(events)], |bytes| {
                assert_eq!(read(bytes, 7), read(bytes, usize::MAX))
            });
        }
    }
}
