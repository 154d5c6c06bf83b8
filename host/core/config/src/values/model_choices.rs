//! The values that the settings for a model can take.

use std::fmt;

use serde::Deserialize;

/// The wire protocol of a model's API.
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
    /// Ollama's own API.
    Ollama,
}

/// The kinds of server that can be asked about their models.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ServerType {
    /// The server is never asked.
    None,
    Anthropic,
    OpenRouter,
    Ollama,
    LmStudio,
    Vllm,
    LlamaCpp,
}

/// A setting for sampling, which some servers refuse.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sampling {
    Temperature,
    TopP,
    PresencePenalty,
}

/// How the model makes tool calls.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolCalls {
    #[default]
    Native,
    /// Tools are described in the prompt and calls are parsed from the reply, for a model that has
    /// no native tool calls.
    Text,
}

/// Which requests ask the server to enforce the schema of an answer.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StructuredOutput {
    /// All of them. The server must still let the model call tools.
    Always,
    /// Those that need no tool call, since many servers silently suppress calls under a schema.
    #[default]
    WithoutTools,
    Off,
}

/// How much reasoning a model is asked for.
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

/// The ways to request a reasoning effort that differ from the dialect's standard one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReasoningStyle {
    /// In chat completions, `reasoning.effort`, as OpenRouter has it.
    Nested,
    /// In chat completions, a `thinking` switch beside the effort, as DeepSeek has it.
    Switch,
    /// In Messages, a budget of tokens, for models that are older than adaptive thinking.
    Budget,
    /// In Messages, adaptive thinking, in which the model decides how much to think.
    Adaptive,
}

/// How long a provider is asked to cache the prompt.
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
    /// The provider caches automatically, or not at all.
    None,
    /// Marks go on the system prompt and on the last message.
    CacheControl,
    /// A mark goes on the system prompt.
    PromptCacheBreakpoint,
}

impl DialectName {
    /// The dialects that a base URL can select by ending in their route.
    pub const ALL: [Self; 3] = [Self::Chat, Self::Messages, Self::Responses];
}

impl Effort {
    pub const ALL: [Self; 6] =
        [Self::Off, Self::Low, Self::Medium, Self::High, Self::XHigh, Self::Max];

    /// Returns the highest accepted effort that does not exceed this one, or else the lowest
    /// accepted one. Only `Off` can result in `Off`. Returns `None` if no effort qualifies.
    pub fn clamped_to(self, accepted: &[Self]) -> Option<Self> {
        let candidates = accepted.iter().copied().filter(|it| *it != Self::Off || self == *it);
        candidates.clone().filter(|it| *it <= self).max().or(candidates.min())
    }
}

impl fmt::Display for Effort {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&format!("{self:?}").to_lowercase())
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
