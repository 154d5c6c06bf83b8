//! Decodes the events of Anthropic's Messages API.

use harness_tool::ToolSpec;
use serde_json::{Value, json};

use crate::dialect::{Decoder, Draft, RawCall, append_text, finish_calls, items, text_of};
use crate::{Finish, ModelError, Usage};

#[derive(Default)]
pub(super) struct Blocks {
    blocks: Vec<Block>,
    /// The token counts. Each is cumulative, and a later event may update only some of them.
    usage: serde_json::Map<String, Value>,
}

struct Block {
    index: Option<u64>,
    body: Value,
    streamed_input: String,
}

impl Decoder for Blocks {
    fn event(&mut self, event: &Value, draft: &mut Draft<'_>) -> Result<(), ModelError> {
        let index = event["index"].as_u64();
        match event["type"].as_str().unwrap_or_default() {
            // If a proxy restarts the stream, two replies would be merged into one.
            "message_start" if !self.blocks.is_empty() => {
                return Err(ModelError::interrupted("it started again"));
            }
            "message_start" => self.message(&event["message"], draft)?,
            "content_block_start" => self.start(index, &event["content_block"], draft),
            "content_block_delta" => self.extend(index, &event["delta"], draft),
            "message_delta" => {
                self.count(&event["usage"]);
                stop(&event["delta"]["stop_reason"], draft)?;
            }
            "message_stop" => draft.has_ended = true,
            _ => {}
        }
        Ok(())
    }

    fn whole(&mut self, message: &Value, draft: &mut Draft<'_>) -> Result<bool, ModelError> {
        self.message(message, draft)?;
        Ok(message["content"].is_array())
    }

    fn finish(self: Box<Self>, draft: &mut Draft<'_>, tools: &[ToolSpec]) -> Option<Value> {
        let count = |name| self.usage.get(name).and_then(Value::as_u64).unwrap_or(0);
        let read = count("cache_read_input_tokens");
        let written = count("cache_creation_input_tokens");
        draft.reply.usage = Usage {
            input_tokens: count("input_tokens").saturating_add(read).saturating_add(written),
            cached_tokens: read,
            cache_write_tokens: written,
            output_tokens: count("output_tokens"),
            cost: None,
        };

        let mut calls = Vec::new();
        let mut layout = Vec::new();
        let mut has_thought = false;
        for Block { body, streamed_input, .. } in self.blocks {
            match body["type"].as_str().unwrap_or_default() {
                "tool_use" => {
                    let was_streamed = !streamed_input.trim().is_empty();
                    let arguments =
                        if was_streamed { streamed_input } else { text_of(&body["input"]) };
                    calls.push(RawCall {
                        id: text_of(&body["id"]),
                        name: text_of(&body["name"]),
                        arguments,
                    });
                    layout.push(json!({"type": "tool_use"}));
                }
                "text" => layout.push(body),
                // A truncated thinking block has no signature, so the server would reject it.
                "thinking"
                    if draft.reply.finish != Finish::Complete
                        && text_of(&body["signature"]).is_empty() => {}
                "thinking" | "redacted_thinking" => {
                    has_thought = true;
                    layout.push(body);
                }
                _ => {}
            }
        }
        draft.reply.calls = finish_calls(calls, tools);
        has_thought.then(|| layout.into())
    }
}

impl Blocks {
    fn message(&mut self, message: &Value, draft: &mut Draft<'_>) -> Result<(), ModelError> {
        self.count(&message["usage"]);
        items(&message["content"]).for_each(|block| self.start(None, block, draft));
        stop(&message["stop_reason"], draft)
    }

    fn start(&mut self, index: Option<u64>, body: &Value, draft: &mut Draft<'_>) {
        let follows_its_kind = self.blocks.last().is_some_and(|it| it.body["type"] == body["type"]);
        match body["type"].as_str() {
            // Citations split one sentence into several blocks.
            Some("text") if !follows_its_kind => draft.start_paragraph(),
            Some("thinking") => draft.start_thought(),
            _ => {}
        }
        draft.add_text(&body["text"]);
        draft.add_reasoning(&body["thinking"]);
        self.blocks.push(Block { index, body: body.clone(), streamed_input: String::new() });
    }

    fn extend(&mut self, index: Option<u64>, delta: &Value, draft: &mut Draft<'_>) {
        draft.add_text(&delta["text"]);
        draft.add_reasoning(&delta["thinking"]);
        let mut open = self.blocks.iter_mut().rev();
        let Some(block) = open.find(|block| index.is_none() || block.index == index) else {
            return;
        };
        block.streamed_input.push_str(&text_of(&delta["partial_json"]));
        for name in ["text", "thinking", "signature"] {
            if let Some(text) = delta[name].as_str() {
                append_text(&mut block.body, name, text);
            }
        }
    }

    fn count(&mut self, usage: &Value) {
        let counts = usage.as_object().into_iter().flatten();
        let known = counts.filter(|(_, count)| count.as_u64() > Some(0));
        self.usage.extend(known.map(|(name, count)| (name.clone(), count.clone())));
    }
}

fn stop(reason: &Value, draft: &mut Draft<'_>) -> Result<(), ModelError> {
    match reason.as_str() {
        None | Some("") => Ok(()),
        Some("model_context_window_exceeded") => {
            Err(ModelError::reported(None, "the context window is full", None))
        }
        Some(reason) => draft.end(reason),
    }
}
