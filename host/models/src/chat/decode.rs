//! A response body, streamed or plain, as a [`Reply`].
//!
//! It reads loose JSON values and not structs, since any field may be missing, null, or of another
//! type on some server.

use std::mem;

use serde_json::{Map, Value, json};

use super::DIALECT;
use super::calls::Calls;
use crate::sse::{self, Rest};
use crate::{Finish, ModelError, OnProgress, Opaque, Progress, Reply, ToolSpec, Usage};

pub(super) struct Decoder<'a> {
    parser: sse::Parser,
    on_progress: OnProgress<'a>,
    reply: Reply,
    calls: Calls,
    /// The message's fields that must go back to the model.
    opaque: Map<String, Value>,
    has_finish_reason: bool,
    is_done: bool,
}

impl<'a> Decoder<'a> {
    pub(super) fn new(on_progress: OnProgress<'a>) -> Self {
        Self {
            parser: sse::Parser::default(),
            on_progress,
            reply: Reply::default(),
            calls: Calls::default(),
            opaque: Map::new(),
            has_finish_reason: false,
            is_done: false,
        }
    }

    pub(super) fn is_done(&self) -> bool {
        self.is_done
    }

    pub(super) fn has_finish_reason(&self) -> bool {
        self.has_finish_reason
    }

    pub(super) fn feed(&mut self, bytes: &[u8]) -> Result<(), ModelError> {
        let events = self.parser.feed(bytes);
        self.events(&events)
    }

    pub(super) fn finish(mut self, model: &str, tools: &[ToolSpec]) -> Result<Reply, ModelError> {
        match mem::take(&mut self.parser).finish() {
            Rest::Events(events) => self.events(&events)?,
            Rest::NotAStream(body) => self.plain(&body)?,
        }
        if !self.has_finish_reason && !self.is_done {
            return Err(ModelError::transient("the model's reply ended before it was finished"));
        }

        let (calls, opaque_calls) = self.calls.finish(tools);
        let opaque = (!self.opaque.is_empty() || !opaque_calls.is_empty()).then(|| Opaque {
            model: model.to_owned(),
            dialect: DIALECT.to_owned(),
            data: json!({"message": self.opaque, "calls": opaque_calls}),
        });
        Ok(Reply { calls, opaque, ..self.reply })
    }

    /// Whatever goes wrong after the finish reason does not spoil a reply that is already whole.
    fn events(&mut self, events: &[sse::Event]) -> Result<(), ModelError> {
        events.iter().try_for_each(|event| match self.event(event) {
            Err(_) if self.has_finish_reason => Ok(()),
            outcome => outcome,
        })
    }

    fn event(&mut self, event: &sse::Event) -> Result<(), ModelError> {
        self.is_done |= event.data.trim() == "[DONE]";
        match event.name.as_str() {
            _ if self.is_done => Ok(()),
            "error" => Err(ModelError::reported(None, &event.data, None)),
            name => match serde_json::from_str(&event.data) {
                Ok(chunk) => self.chunk(&chunk),
                // A keep-alive of the server's own design.
                Err(_) if !name.is_empty() && name != "message" => Ok(()),
                Err(error) => Err(ModelError::transient(format!(
                    "the model's server sent an event that is not JSON: {error}"
                ))),
            },
        }
    }

    fn plain(&mut self, body: &str) -> Result<(), ModelError> {
        // Nothing yet, only comments, or JSON that was cut off: the connection ended early.
        let is_early = body.lines().all(|line| line.trim().is_empty() || line.starts_with(':'));
        let completion: Value = match serde_json::from_str(body) {
            Ok(completion) => completion,
            Err(error) if is_early || error.is_eof() => return Ok(()),
            Err(_) => Value::Null,
        };
        self.chunk(&completion)?;
        if !completion["choices"][0]["message"].is_object() {
            let said = ModelError::reported(Some(200), body, None);
            return Err(ModelError::permanent(format!(
                "{said}\nThat is no chat completion. Check the base URL."
            )));
        }
        self.is_done = true;
        Ok(())
    }

    fn chunk(&mut self, chunk: &Value) -> Result<(), ModelError> {
        let choice = chunk["choices"].as_array().and_then(|choices| {
            choices.iter().find(|choice| choice["index"].as_u64().unwrap_or(0) == 0)
        });
        let choice = choice.unwrap_or(&Value::Null);
        if let Some(failed) = [chunk, choice]
            .into_iter()
            .find(|part| !part["error"].is_null() || part["object"] == "error")
        {
            return Err(ModelError::reported(None, &failed.to_string(), None));
        }
        if let Some(usage) = [&chunk["usage"], &chunk["x_groq"]["usage"], &choice["usage"]]
            .into_iter()
            .find(|usage| usage.is_object())
        {
            self.reply.usage = usage_of(usage);
        }

        // Some servers end a stream with the whole message again.
        let is_blank = self.reply.text.is_empty() && self.calls.is_empty();
        let (message, add_call): (_, fn(&mut Calls, &Value)) = match &choice["delta"] {
            delta if is_blank && delta.as_object().is_none_or(Map::is_empty) => {
                (&choice["message"], Calls::add_whole)
            }
            delta => (delta, Calls::add_delta),
        };
        self.reasoning(message);
        self.content(&message["content"]);
        self.content(&message["refusal"]);
        for call in message["tool_calls"].as_array().into_iter().flatten() {
            add_call(&mut self.calls, call);
        }

        self.reply.finish = match choice["finish_reason"].as_str() {
            None | Some("") => return Ok(()),
            Some(
                reason @ ("error"
                | "abort"
                | "cancelled"
                | "network_error"
                | "insufficient_system_resource"),
            ) => {
                return Err(ModelError::transient(format!(
                    "the model's server broke off its reply ({reason})"
                )));
            }
            Some("length" | "max_tokens" | "model_length") => Finish::Length,
            Some("content_filter") => Finish::Filtered,
            // A later "stop" does not undo a cut.
            Some(_) => self.reply.finish,
        };
        self.has_finish_reason = true;
        Ok(())
    }

    /// Text, or Mistral's list of text and thinking parts.
    fn content(&mut self, content: &Value) {
        if let Some(text) = content.as_str().filter(|text| !text.is_empty()) {
            self.reply.text.push_str(text);
            (self.on_progress)(Progress::Text(text));
        }
        for part in content.as_array().into_iter().flatten() {
            self.content(&part["text"]);
            for thought in part["thinking"].as_array().into_iter().flatten() {
                self.show_reasoning(&thought["text"]);
            }
        }
    }

    fn reasoning(&mut self, message: &Value) {
        // A server that sends both sends the same text in each.
        self.show_reasoning(if message["reasoning_content"].is_string() {
            &message["reasoning_content"]
        } else {
            &message["reasoning"]
        });
        if let Some(text) = message["reasoning_content"].as_str() {
            append_text(&mut self.opaque, "reasoning_content", text);
        }
        if message["extra_content"].is_object() {
            self.opaque.insert("extra_content".to_owned(), message["extra_content"].clone());
        }
        for detail in message["reasoning_details"].as_array().into_iter().flatten() {
            if let Value::Array(details) =
                self.opaque.entry("reasoning_details").or_insert_with(|| json!([]))
            {
                add_detail(details, detail);
            }
        }
    }

    fn show_reasoning(&mut self, text: &Value) {
        if let Some(text) = text.as_str().filter(|text| !text.is_empty()) {
            self.reply.reasoning.push_str(text);
            (self.on_progress)(Progress::Reasoning(text));
        }
    }
}

/// OpenRouter streams one block of reasoning as many details, and its signature covers them all.
fn add_detail(details: &mut Vec<Value>, detail: &Value) {
    let is_text = detail["type"] == "reasoning.text" || detail["type"] == "reasoning.summary";
    let continues = |last: &&mut Value| {
        is_text && last["type"] == detail["type"] && last["index"] == detail["index"]
    };
    let Some(block) = details.last_mut().filter(continues).and_then(Value::as_object_mut) else {
        details.push(detail.clone());
        return;
    };
    for (name, value) in detail.as_object().into_iter().flatten() {
        match (name.as_str(), value) {
            ("text" | "summary", Value::String(text)) => append_text(block, name, text),
            _ if value.is_null() || value == "" => {}
            _ => _ = block.insert(name.clone(), value.clone()),
        }
    }
}

fn append_text(object: &mut Map<String, Value>, name: &str, text: &str) {
    match object.get_mut(name) {
        Some(Value::String(so_far)) => so_far.push_str(text),
        _ => _ = object.insert(name.to_owned(), text.into()),
    }
}

fn usage_of(usage: &Value) -> Usage {
    let count = |at| usage.pointer(at).and_then(Value::as_u64);
    let input_tokens = count("/prompt_tokens").unwrap_or(0);
    let cached = count("/prompt_tokens_details/cached_tokens")
        .or(count("/prompt_cache_hit_tokens"))
        .or(count("/cached_tokens"));
    // Some leave reasoning out of `completion_tokens`, but none leaves it out of the total.
    let beyond_input = count("/total_tokens").unwrap_or(0).saturating_sub(input_tokens);
    Usage {
        input_tokens,
        cached_tokens: cached.unwrap_or(0),
        output_tokens: count("/completion_tokens").unwrap_or(0).max(beyond_input),
    }
}
