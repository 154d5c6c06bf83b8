//! OpenAI's Responses API. Nothing is stored on the server, so each request holds the whole
//! conversation.

mod decode;
mod encode;

use bytes::{BufMut, BytesMut};
use harness_config::model::{CacheMarks, Effort};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::{
    Decoder, Dialect, ProviderQuirk, Style, WireTool, effort_name, openai_schema, set, write,
};
use crate::Message;

pub(super) struct Responses;

impl Dialect for Responses {
    fn name(&self) -> &'static str {
        "responses"
    }

    fn route(&self) -> &'static str {
        "/responses"
    }

    /// This dialect has no cache marks, as its servers cache automatically.
    fn cache_marks(&self, _configured: Option<CacheMarks>) -> CacheMarks {
        CacheMarks::None
    }

    /// llama.cpp reports a truncated reply as complete.
    fn may_hide_truncation(&self) -> bool {
        true
    }

    fn open(&self, body: &mut BytesMut, system: &str, tools: &[WireTool<'_>], _: &Style<'_>) {
        #[derive(Serialize)]
        #[serde(tag = "type", rename = "function")]
        struct Tool<'a> {
            #[serde(flatten)]
            tool: &'a WireTool<'a>,
            /// By default the server would make every parameter required.
            strict: bool,
        }

        if !tools.is_empty() {
            let tools: Vec<_> = tools.iter().map(|tool| Tool { tool, strict: false }).collect();
            write(body, r#","tools":"#, &tools);
        }
        write(body, r#","instructions":"#, &system);
        body.put_slice(br#","input":["#);
    }

    fn messages(&self, messages: &[Message], style: &Style<'_>) -> Vec<Value> {
        messages.iter().flat_map(|message| encode::items_of(message, style)).collect()
    }

    /// An output message needs an id of its own, even if the server never gave it one.
    fn place(&self, item: &mut Value, position: usize, style: &Style<'_>) {
        let lacks_id = item["role"] == "assistant" && item.get("id").is_none();
        if lacks_id && !style.has_quirk(ProviderQuirk::NoItemIds) {
            item["id"] = format!("msg_{position}").into();
        }
    }

    fn fields(&self, style: &Style<'_>) -> Map<String, Value> {
        let mut fields = style.common_fields();
        set(&mut fields, "store", Some(false));
        if !style.has_quirk(ProviderQuirk::NoEncryptedReasoning) {
            set(&mut fields, "include", Some(["reasoning.encrypted_content"]));
        }
        set(&mut fields, "max_output_tokens", style.max_output_tokens());
        let reasoning = style.effort().map(|effort| {
            if effort == Effort::Off || style.has_quirk(ProviderQuirk::NoSummary) {
                json!({"effort": effort_name(effort)})
            } else {
                json!({"effort": effort_name(effort), "summary": "auto"})
            }
        });
        set(&mut fields, "reasoning", reasoning);
        fields
    }

    /// OpenAI takes only an object at the root, even when it is not strict.
    fn add_output_schema(&self, fields: &mut Map<String, Value>, schema: &Value) {
        let mut format = openai_schema(schema).unwrap_or_default();
        format["type"] = if format.is_null() { "json_object" } else { "json_schema" }.into();
        set(fields, "text", (schema["type"] == "object").then(|| json!({"format": format})));
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<decode::Output>::default()
    }
}
