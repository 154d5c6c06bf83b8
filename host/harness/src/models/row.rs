//! A table under `[providers]` or `[models]`. Both take the same keys, and a model's wins.

use std::collections::BTreeMap;

use harness_models::{Cache, CacheMarks, DialectName, Effort, Price, ReasoningStyle, ToolCalls};
use serde::Deserialize;
use serde_json::{Map, Value};

/// The keys at the top of a file that hold for every model.
pub(super) const SHARED: [&str; 9] = [
    "tool_calls",
    "reasoning",
    "cache",
    "context_tokens",
    "max_output_tokens",
    "temperature",
    "top_p",
    "presence_penalty",
    "extra_body",
];
/// Those that hold for the provider `custom` alone.
pub(super) const OF_ENDPOINT: [&str; 5] =
    ["base_url", "api_key", "auth_header", "token_command", "dialect"];

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Row {
    pub(super) base_url: Option<String>,
    pub(super) base_url_variable: Option<String>,
    pub(super) dialect: Option<DialectName>,
    pub(super) default_model: Option<String>,

    pub(super) key_variables: Vec<String>,
    pub(super) api_key: Option<String>,
    pub(super) token_command: Option<String>,
    pub(super) auth_header: Option<String>,
    pub(super) headers: BTreeMap<String, String>,
    /// With no key, requests are signed for this service.
    pub(super) aws_service: Option<String>,
    pub(super) aws_region: Option<String>,
    pub(super) aws_profile: Option<String>,

    pub(super) tool_calls: ToolCalls,
    pub(super) text_only: bool,
    pub(super) context_tokens: usize,
    pub(super) max_output_tokens: Option<u64>,
    pub(super) reasoning: Option<Effort>,
    /// Those that it accepts; by default all.
    pub(super) efforts: Option<Vec<Effort>>,
    pub(super) reasoning_style: Option<ReasoningStyle>,
    pub(super) cache: Cache,
    pub(super) cache_marks: Option<CacheMarks>,
    pub(super) temperature: Option<f64>,
    pub(super) top_p: Option<f64>,
    pub(super) presence_penalty: Option<f64>,
    pub(super) extra_body: Map<String, Value>,
    pub(super) price: Option<Price>,
    /// Each reply says what it cost.
    pub(super) reports_cost: bool,
}
