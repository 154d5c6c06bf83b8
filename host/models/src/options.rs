//! How one model is to be asked.

use std::fmt;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::Price;

/// The fields that [`ModelOptions::extra_body`] must not have.
pub const RESERVED_BODY_FIELDS: [&str; 6] =
    ["model", "messages", "tools", "system", "input", "instructions"];

#[derive(Debug, Clone, Default)]
pub struct ModelOptions {
    /// What the user calls it, such as `openai/gpt-5`.
    pub name: String,
    /// What its server calls it.
    pub id: String,
    pub dialect: DialectName,
    pub tool_calls: ToolCalls,
    /// Pictures are replaced by a line that says so.
    pub is_text_only: bool,
    pub context_tokens: usize,
    pub max_output_tokens: Option<u64>,
    /// With none, the model decides.
    pub effort: Option<Effort>,
    /// With none, the dialect's own.
    pub reasoning_style: Option<ReasoningStyle>,
    pub cache: Cache,
    /// With none, the dialect's own.
    pub cache_marks: Option<CacheMarks>,
    pub temperature: Option<f64>,
    pub top_p: Option<f64>,
    pub presence_penalty: Option<f64>,
    pub price: Option<Price>,
    /// Added to each request, over our own fields.
    pub extra_body: Map<String, Value>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DialectName {
    /// OpenAI's chat completions.
    #[default]
    Chat,
    /// Anthropic's Messages.
    #[serde(alias = "anthropic")]
    Messages,
    /// OpenAI's Responses.
    Responses,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolCalls {
    #[default]
    Native,
    /// Described in the prompt and read from the reply, for a model that has no native ones.
    Text,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Effort {
    #[serde(alias = "none")]
    Off,
    Low,
    Medium,
    High,
    XHigh,
    Max,
}

/// The ways to ask for an effort other than a dialect's own.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReasoningStyle {
    /// In chat completions, `reasoning.effort`, as OpenRouter has it.
    Nested,
    /// In chat completions, a `thinking` switch beside the effort, as DeepSeek has it.
    Switch,
    /// In Messages, a budget of tokens, for models that are older than adaptive thinking.
    Budget,
}

/// How long a provider is asked to keep the prompt.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
pub enum Cache {
    #[serde(rename = "off")]
    Off,
    #[default]
    #[serde(rename = "5m")]
    FiveMinutes,
    #[serde(rename = "1h")]
    OneHour,
}

/// How a provider is told what to cache.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CacheMarks {
    /// It caches by itself, or not at all.
    None,
    /// On the system prompt and the last message.
    CacheControl,
    /// On the system prompt.
    PromptCacheBreakpoint,
}

impl DialectName {
    /// The one whose route ends this path.
    pub fn of_path(path: &str) -> Option<Self> {
        let path = path.trim_end_matches('/');
        [Self::Chat, Self::Messages, Self::Responses]
            .into_iter()
            .find(|name| path.ends_with(name.route()))
    }

    pub(crate) fn route(self) -> &'static str {
        match self {
            Self::Chat => "/chat/completions",
            Self::Messages => "/messages",
            Self::Responses => "/responses",
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Chat => "chat",
            Self::Messages => "messages",
            Self::Responses => "responses",
        }
    }
}

impl Effort {
    /// The most that is accepted and is no more than this, or else the least. Some reasoning never
    /// becomes none. `None` if nothing is accepted.
    pub fn clamped_to(self, accepted: &[Self]) -> Option<Self> {
        let candidates = accepted.iter().copied().filter(|it| *it != Self::Off || self == *it);
        candidates.clone().filter(|it| *it <= self).max().or(candidates.min())
    }

    pub(crate) fn on_the_wire(self) -> String {
        if self == Self::Off { "none".to_owned() } else { self.to_string() }
    }
}

impl fmt::Display for Effort {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl CacheMarks {
    /// The field that marks a piece of content.
    pub(crate) fn field(self, cache: Cache) -> Option<(&'static str, Value)> {
        match (self, cache) {
            (Self::None, _) | (_, Cache::Off) => None,
            (Self::CacheControl, Cache::FiveMinutes) => {
                Some(("cache_control", json!({"type": "ephemeral"})))
            }
            (Self::CacheControl, Cache::OneHour) => {
                Some(("cache_control", json!({"type": "ephemeral", "ttl": "1h"})))
            }
            (Self::PromptCacheBreakpoint, _) => {
                Some(("prompt_cache_breakpoint", json!({"mode": "explicit"})))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Effort::{High, Low, Max, Medium, Off, XHigh};

    #[test]
    fn an_effort_is_clamped_to_what_is_accepted() {
        assert_eq!(Max.clamped_to(&[Low, Medium, High]), Some(High));
        assert_eq!(XHigh.clamped_to(&[Low, High, Max]), Some(High));
        assert_eq!(Off.clamped_to(&[Low, High]), Some(Low));
        assert_eq!(Low.clamped_to(&[Off, High, Max]), Some(High));
        assert_eq!(Off.clamped_to(&[Off, High]), Some(Off));
        assert_eq!(High.clamped_to(&[]), None);
    }
}
