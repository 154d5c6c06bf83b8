//! Reads the chunks of a chat completion.

use harness_tool::ToolSpec;
use serde_json::{Map, Value, json};

use super::calls::Calls;
use crate::dialect::finish::Reason;
use crate::dialect::{Decoder, Draft, append_text, items};
use crate::{ModelError, Reply, Usage};

#[derive(Default)]
pub(super) struct Chunks {
    calls: Calls,
    /// The message's fields that must be sent back to the model, or null if there are none.
    opaque: Value,
}

impl Decoder for Chunks {
    fn event(&mut self, chunk: &Value, draft: &mut Draft<'_>) -> Result<(), ModelError> {
        draft.has_ended |= chunk == "[DONE]";
        let choice = items(&chunk["choices"]).find(|it| it["index"].as_u64().unwrap_or(0) == 0);
        let choice = choice.unwrap_or(&Value::Null);
        if !choice["error"].is_null() {
            return Err(ModelError::reported(None, &choice.to_string(), None));
        }
        if let Some(usage) = [&chunk["usage"], &chunk["x_groq"]["usage"], &choice["usage"]]
            .into_iter()
            .find(|usage| usage.is_object())
        {
            draft.reply.usage = usage_of(usage);
        }

        // Some servers end a stream with the whole message again.
        let is_blank = draft.reply.text.is_empty() && self.calls.is_empty();
        let (message, add_call): (_, fn(&mut Calls, &Value)) = match &choice["delta"] {
            delta if is_blank && delta.as_object().is_none_or(Map::is_empty) => {
                (&choice["message"], Calls::add_whole)
            }
            delta => (delta, Calls::add_delta),
        };
        self.reasoning(message, draft);
        content(&message["content"], draft);
        content(&message["refusal"], draft);
        items(&message["tool_calls"]).for_each(|call| add_call(&mut self.calls, call));

        let Some(reason) = choice["finish_reason"].as_str().filter(|it| !it.is_empty()) else {
            return Ok(());
        };
        // OpenRouter reports some of its providers' failures as "stop", with their own reason here.
        let native = choice["native_finish_reason"].as_str();
        let hides =
            |native: &&str| Reason::of(native).is_trouble() && !Reason::of(reason).is_trouble();
        draft.end(native.filter(hides).unwrap_or(reason))
    }

    fn whole(&mut self, completion: &Value, draft: &mut Draft<'_>) -> Result<bool, ModelError> {
        self.event(completion, draft)?;
        Ok(completion["choices"][0]["message"].is_object())
    }

    fn finish(self: Box<Self>, draft: &mut Draft<'_>, tools: &[ToolSpec]) -> Option<Value> {
        let (calls, opaque_calls) = self.calls.finish(tools);
        draft.reply.calls = calls;
        extract_inline_reasoning(&mut draft.reply);
        (!self.opaque.is_null() || !opaque_calls.is_empty())
            .then(|| json!({"message": self.opaque, "calls": opaque_calls}))
    }
}

impl Chunks {
    fn reasoning(&mut self, message: &Value, draft: &mut Draft<'_>) {
        // A server that sends both `reasoning_content` and `reasoning` puts the same text in each.
        match &message["reasoning_content"] {
            shown @ Value::String(text) => {
                draft.add_reasoning(shown);
                if self.opaque.is_null() {
                    self.opaque = json!({});
                }
                append_text(&mut self.opaque, "reasoning_content", text);
            }
            _ => draft.add_reasoning(&message["reasoning"]),
        }
        if message["extra_content"].is_object() {
            self.opaque["extra_content"] = message["extra_content"].clone();
        }
        for detail in items(&message["reasoning_details"]) {
            match &mut self.opaque["reasoning_details"] {
                Value::Array(details) => add_detail(details, detail),
                none => *none = json!([detail]),
            }
        }
    }
}

/// Adds content that is either a string or Mistral's list of text and thinking parts.
fn content(content: &Value, draft: &mut Draft<'_>) {
    draft.add_text(content);
    for part in items(content) {
        draft.add_text(&part["text"]);
        items(&part["thinking"]).for_each(|thought| draft.add_reasoning(&thought["text"]));
    }
}

/// Moves leading `<reasoning>` blocks, which Bedrock sends, from the text to the reasoning.
fn extract_inline_reasoning(reply: &mut Reply) {
    let mut rest = reply.text.as_str();
    while let Some((thought, after)) =
        rest.strip_prefix("<reasoning>").and_then(|it| it.split_once("</reasoning>"))
    {
        reply.reasoning.push_str(thought);
        rest = after;
    }
    reply.text.drain(..reply.text.len() - rest.len());
}

/// Merges a detail into the block that it continues. OpenRouter streams one block of reasoning as
/// many details, and its signature covers them all.
fn add_detail(details: &mut Vec<Value>, detail: &Value) {
    let is_text = detail["type"] == "reasoning.text" || detail["type"] == "reasoning.summary";
    let continues = |last: &&mut Value| {
        is_text && last["type"] == detail["type"] && last["index"] == detail["index"]
    };
    let Some(block) = details.last_mut().filter(continues) else {
        details.push(detail.clone());
        return;
    };
    for (name, value) in detail.as_object().into_iter().flatten() {
        match (name.as_str(), value) {
            ("text" | "summary", Value::String(text)) => append_text(block, name, text),
            _ if value.is_null() || value == "" => {}
            _ => block[name] = value.clone(),
        }
    }
}

fn usage_of(usage: &Value) -> Usage {
    let count = |at| usage.pointer(at).and_then(Value::as_u64);
    let input_tokens = count("/prompt_tokens").unwrap_or(0);
    let cached = count("/prompt_tokens_details/cached_tokens")
        .or(count("/prompt_cache_hit_tokens"))
        .or(count("/cached_tokens"));
    // Some servers omit reasoning from `completion_tokens`, but all include it in the total.
    let beyond_input = count("/total_tokens").unwrap_or(0).saturating_sub(input_tokens);
    // When the user brings their own key to OpenRouter, `cost` is only OpenRouter's fee.
    let upstream = usage["cost_details"]["upstream_inference_cost"]
        .as_f64()
        .filter(|_| usage["is_byok"] == true);
    Usage {
        input_tokens,
        cached_tokens: cached.unwrap_or(0),
        cache_write_tokens: count("/prompt_tokens_details/cache_write_tokens").unwrap_or(0),
        output_tokens: count("/completion_tokens").unwrap_or(0).max(beyond_input),
        cost: usage["cost"]
            .as_f64()
            .map(|cost| cost + upstream.unwrap_or(0.0))
            .filter(|cost| *cost >= 0.0),
    }
}
