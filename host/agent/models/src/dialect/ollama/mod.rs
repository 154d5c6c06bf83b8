//! Ollama's own chat API. Unlike its OpenAI-compatible routes, it lets a request set the size of the
//! context, and can refuse a long prompt instead of silently truncating it.

mod decode;
mod encode;

use bytes::BytesMut;
use harness_config::model::{CacheMarks, Effort};
use serde_json::{Map, Value, json};

use super::chat::Chat;
use super::{Decoder, Dialect, Style, WireTool, set};
use crate::Message;

pub(super) struct Ollama;

impl Dialect for Ollama {
    fn name(&self) -> &'static str {
        "ollama"
    }

    /// The base URL ends in `/v1`, so that it is the same for all of Ollama's dialects.
    fn route(&self) -> &'static str {
        "/../api/chat"
    }

    fn cache_marks(&self, _configured: Option<CacheMarks>) -> CacheMarks {
        CacheMarks::None
    }

    fn streams_json_lines(&self) -> bool {
        true
    }

    fn open(&self, body: &mut BytesMut, system: &str, tools: &[WireTool<'_>], style: &Style<'_>) {
        Chat.open(body, system, tools, style);
    }

    fn messages(&self, messages: &[Message], style: &Style<'_>) -> Vec<Value> {
        messages.iter().map(|message| encode::message(message, style)).collect()
    }

    fn fields(&self, style: &Style<'_>) -> Map<String, Value> {
        let options = style.options;
        let mut tuning = Map::new();
        set(&mut tuning, "num_ctx", Some(options.context_tokens));
        set(&mut tuning, "num_predict", style.max_output_tokens());
        set(&mut tuning, "temperature", style.sampling(options.temperature));
        set(&mut tuning, "top_p", style.sampling(options.top_p));
        set(&mut tuning, "presence_penalty", style.sampling(options.presence_penalty));

        let mut fields = Map::new();
        set(&mut fields, "stream", Some(true));
        // With these, Ollama would drop the start of a conversation that does not fit.
        set(&mut fields, "truncate", Some(false));
        set(&mut fields, "shift", Some(false));
        set(&mut fields, "options", Some(tuning));
        let think = style.effort().map(|effort| match effort {
            Effort::Off => json!(false),
            effort => json!(effort.min(Effort::High).to_string()),
        });
        set(&mut fields, "think", think);
        fields
    }

    /// `options` holds what is several fields in other dialects, so it is merged.
    fn add_extra_fields(&self, fields: &mut Map<String, Value>, extra: Map<String, Value>) {
        for (name, value) in extra {
            match (fields.get_mut(&name), value) {
                (Some(Value::Object(ours)), Value::Object(theirs)) => ours.extend(theirs),
                (_, value) => _ = fields.insert(name, value),
            }
        }
    }

    fn add_output_schema(&self, fields: &mut Map<String, Value>, schema: &Value) {
        set(fields, "format", schema.is_object().then(|| schema.clone()));
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<decode::Lines>::default()
    }
}
