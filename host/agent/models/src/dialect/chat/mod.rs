//! OpenAI's Chat Completions API, with the variations of the many servers that imitate it.

mod calls;
mod decode;
mod encode;

use bytes::BytesMut;
use harness_config::model::{Effort, ReasoningStyle};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::{
    Decoder, Dialect, ProviderQuirk, Style, WireTool, effort_name, openai_schema, set, write,
};
use crate::Message;

pub(super) struct Chat;

impl Dialect for Chat {
    fn name(&self) -> &'static str {
        "chat"
    }

    fn route(&self) -> &'static str {
        "/chat/completions"
    }

    fn open(&self, body: &mut BytesMut, system: &str, tools: &[WireTool<'_>], style: &Style<'_>) {
        #[derive(Serialize)]
        #[serde(tag = "type", rename = "function")]
        struct Tool<'a> {
            function: &'a WireTool<'a>,
        }

        if !tools.is_empty() {
            let tools: Vec<_> = tools.iter().map(|function| Tool { function }).collect();
            write(body, r#","tools":"#, &tools);
        }
        let system = json!({"role": "system", "content": style.system(system)});
        write(body, r#","messages":["#, &system);
    }

    fn messages(&self, messages: &[Message], style: &Style<'_>) -> Vec<Value> {
        encode::messages(messages, style)
    }

    fn fields(&self, style: &Style<'_>) -> Map<String, Value> {
        let options = style.options;
        let mut fields = style.common_fields();
        let is_streamed = options.extra_body.get("stream") != Some(&false.into());
        if is_streamed && !style.has_quirk(ProviderQuirk::NoStreamOptions) {
            fields.insert("stream_options".to_owned(), json!({"include_usage": true}));
        }
        set(&mut fields, "presence_penalty", style.sampling(options.presence_penalty));
        let limit = if style.has_quirk(ProviderQuirk::MaxCompletionTokens) {
            "max_completion_tokens"
        } else {
            "max_tokens"
        };
        set(&mut fields, limit, style.max_output_tokens());

        let Some(effort) = style.effort() else { return fields };
        let is_on = effort != Effort::Off;
        let name = effort_name(effort);
        match options.reasoning_style {
            Some(ReasoningStyle::Nested) => {
                set(&mut fields, "reasoning", Some(json!({"effort": name})))
            }
            Some(ReasoningStyle::Switch) => {
                let switch = json!({"type": if is_on { "enabled" } else { "disabled" }});
                set(&mut fields, "thinking", Some(switch));
                set(&mut fields, "reasoning_effort", is_on.then_some(name));
            }
            _ => set(&mut fields, "reasoning_effort", Some(name)),
        }
        fields
    }

    fn add_output_schema(&self, fields: &mut Map<String, Value>, schema: &Value) {
        let format = match openai_schema(schema) {
            Some(described) => json!({"type": "json_schema", "json_schema": described}),
            None => json!({"type": "json_object"}),
        };
        set(fields, "response_format", schema.is_object().then_some(format));
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<decode::Chunks>::default()
    }
}
