//! Tries each configured model with the system prompt and the tools of a real run.

use harness_loop::Instructions;
use harness_providers::{RoundTrip, Target};
use serde::Serialize;

/// Stands in for a system prompt that could not be built, which is reported as a problem.
const PLAIN_PROMPT: &str = "Answer with one word.";

/// The result of asking a model to call a tool, and sending it a result.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct EndpointCheck {
    /// The model's name.
    pub model: String,
    /// The scheme, host and port of the model's server.
    pub origin: String,
    /// What went wrong, and the fix.
    pub problem: Option<String>,
    /// Whether the model called a tool, and its server accepted the result.
    pub called_tool: bool,
    /// The size of the model's context, as far as it is known.
    pub context_tokens: Option<usize>,
}

impl EndpointCheck {
    /// Adds what the user should know about the model to `notes`.
    pub(super) async fn of(
        target: &Target,
        prompt: Option<&Instructions>,
        notes: &mut Vec<String>,
    ) -> Self {
        let mut system_prompt =
            prompt.map_or(PLAIN_PROMPT.to_owned(), Instructions::sent_system_prompt);
        harness_secrets::known().mask_text(&mut system_prompt);
        let tools = prompt.map(Instructions::sent_tools).unwrap_or_default();
        let model = target.name().to_owned();
        let (outcome, context_tokens) = match target.round_trip(&system_prompt, &tools).await {
            Ok(RoundTrip { outcome, context_tokens, notices }) => {
                notes.extend(notices);
                (outcome, Some(context_tokens))
            }
            Err(error) => (Err(error), None),
        };
        if matches!(outcome, Ok(false)) && !tools.is_empty() {
            notes.push(format!(
                "{model} was asked to call a tool, and did not. If it does not in tasks either, use another model, or set `tool_calls = \"text\"`."
            ));
        }
        Self {
            model,
            origin: target.origin(),
            called_tool: matches!(outcome, Ok(true)),
            problem: outcome.err().map(|error| error.to_string()),
            context_tokens,
        }
    }
}
