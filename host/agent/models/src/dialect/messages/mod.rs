//! Anthropic's Messages API.

mod decode;
mod encode;

use bytes::{BufMut, BytesMut};
use harness_config::model::{CacheMarks, Effort, ReasoningStyle};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::{Decoder, Dialect, ProviderQuirk, Style, WireTool, effort_name, runs, set, write};
use crate::{Message, portable};

/// This dialect requires `max_tokens`. Every current model accepts this value.
const DEFAULT_MAX_TOKENS: u64 = 32_000;
const MIN_THINKING_BUDGET: u64 = 1024;

pub(super) struct Messages;

impl Dialect for Messages {
    fn name(&self) -> &'static str {
        "messages"
    }

    fn route(&self) -> &'static str {
        "/messages"
    }

    /// Anthropic paginates the list, with 20 models a page by default.
    fn models_route(&self) -> &'static str {
        "/models?limit=1000"
    }

    fn implied_path(&self) -> Option<&'static str> {
        Some("/v1")
    }

    fn headers(&self) -> &'static [(&'static str, &'static str)] {
        &[("anthropic-version", "2023-06-01")]
    }

    fn key_header(&self) -> Option<&'static str> {
        Some("x-api-key")
    }

    fn cache_marks(&self, configured: Option<CacheMarks>) -> CacheMarks {
        configured.unwrap_or(CacheMarks::CacheControl)
    }

    fn no_tool_choice(&self) -> Value {
        json!({"type": "none"})
    }

    fn open(&self, body: &mut BytesMut, system: &str, tools: &[WireTool<'_>], style: &Style<'_>) {
        #[derive(Serialize)]
        struct Tool<'a> {
            name: &'a str,
            description: &'a str,
            input_schema: &'a Value,
        }

        let tools: Vec<_> = tools
            .iter()
            .map(|it| Tool {
                name: &it.name,
                description: it.description,
                input_schema: &it.parameters,
            })
            .collect();
        if !tools.is_empty() {
            write(body, r#","tools":"#, &tools);
        }
        write(body, r#","system":"#, &style.system(system));
        body.put_slice(br#","messages":["#);
    }

    fn messages(&self, messages: &[Message], style: &Style<'_>) -> Vec<Value> {
        runs(messages).filter_map(|run| encode::message(run, style)).collect()
    }

    fn fields(&self, style: &Style<'_>) -> Map<String, Value> {
        let options = style.options;
        let mut fields = style.common_fields();
        let fitting = DEFAULT_MAX_TOKENS.min(options.context_tokens as u64 / 4);
        let max_tokens = style.allowed_output(options.max_output_tokens.unwrap_or(fitting));
        set(&mut fields, "max_tokens", Some(max_tokens));

        let has_budget = options.reasoning_style == Some(ReasoningStyle::Budget)
            || style.has_quirk(ProviderQuirk::ThinkingBudget);
        // Unless a summary is asked for, the thinking and the notes between tool calls are empty.
        let adaptive = json!({"type": "adaptive", "display": "summarized"});
        let thinking = match style.effort() {
            None if has_budget || style.has_quirk(ProviderQuirk::NoDefaultThinking) => None,
            None => Some(adaptive),
            Some(Effort::Off) => Some(json!({"type": "disabled"})),
            Some(effort) if has_budget => Some(match budget(effort, max_tokens) {
                Some(tokens) => json!({"type": "enabled", "budget_tokens": tokens}),
                None => json!({"type": "disabled"}),
            }),
            Some(effort) => {
                set(&mut fields, "output_config", Some(json!({"effort": effort_name(effort)})));
                Some(adaptive)
            }
        };
        set(&mut fields, "thinking", thinking);
        fields
    }

    fn add_output_schema(&self, fields: &mut Map<String, Value>, schema: &Value) {
        if let Some(schema) = portable::strict_schema(schema, portable::StrictRules::Anthropic) {
            let config = fields.entry("output_config").or_insert(Value::Null);
            config["format"] = json!({"type": "json_schema", "schema": schema});
        }
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<decode::Blocks>::default()
    }
}

/// Returns the thinking budget, or `None` if it would be below the minimum. Thinking counts towards
/// `max_tokens`, so a quarter of those is reserved for the reply.
fn budget(effort: Effort, max_tokens: u64) -> Option<u64> {
    let wanted = match effort {
        Effort::Off | Effort::Low => 2048,
        Effort::Medium => 8192,
        Effort::High => 16_384,
        Effort::XHigh => 24_000,
        Effort::Max => u64::MAX,
    };
    Some(wanted.min(max_tokens - max_tokens / 4)).filter(|tokens| *tokens >= MIN_THINKING_BUDGET)
}
