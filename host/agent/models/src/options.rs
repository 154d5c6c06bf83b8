//! The options that shape the requests to one model.

use harness_config::model::{
    Cache, CacheMarks, DialectName, Effort, Price, ReasoningStyle, StructuredOutput, ToolCalls,
};
use serde_json::{Map, Value};

/// The fields that [`ModelOptions::extra_body`] must not have.
pub const RESERVED_BODY_FIELDS: [&str; 6] =
    ["model", "messages", "tools", "system", "input", "instructions"];

/// One model's resolved settings, apart from its endpoint and credentials.
#[derive(Debug, Clone, Default)]
pub struct ModelOptions {
    /// The user's name for the model, such as `openai/gpt-5`.
    pub name: String,
    /// The server's name for the model.
    pub id: String,
    pub dialect: DialectName,
    pub tool_calls: ToolCalls,
    pub structured_output: StructuredOutput,
    /// Whether images are replaced by a line of placeholder text.
    pub is_text_only: bool,
    pub context_tokens: usize,
    pub max_output_tokens: Option<u64>,
    /// The reasoning effort. `None` leaves it to the model.
    pub effort: Option<Effort>,
    /// How the effort is encoded. `None` selects the dialect's default.
    pub reasoning_style: Option<ReasoningStyle>,
    pub cache: Cache,
    /// How cache breakpoints are marked. `None` selects the dialect's default.
    pub cache_marks: Option<CacheMarks>,
    pub temperature: Option<f64>,
    pub top_p: Option<f64>,
    pub presence_penalty: Option<f64>,
    pub price: Option<Price>,
    /// Fields that are added to each request. They override the generated ones.
    pub extra_body: Map<String, Value>,
}
