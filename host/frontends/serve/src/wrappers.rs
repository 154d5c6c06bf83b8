//! The two optional model calls around a run. The input wrapper separates the task from the
//! required answer format, and the output wrapper rewrites the result in that format.

use harness_models::{Finish, Message, Model, Reply, Transcript, TranscriptExt};
use harness_tool::Content;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::error::ApiError;

const INPUT: &str = include_str!("../prompts/input-wrapper.md");
const OUTPUT: &str = include_str!("../prompts/output-wrapper.md");

/// A request, split into the agent's task and the format that the answer must have.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Plan {
    pub(crate) agent_instruction: String,
    #[serde(default)]
    pub(crate) output_contract: Value,
    #[serde(default)]
    pub(crate) wrapper_notes: Value,
}

/// A wrapper's reply, and the request messages that produced it.
pub(crate) struct Exchange {
    pub(crate) request: Value,
    pub(crate) reply: Reply,
}

pub(crate) async fn split(
    model: &dyn Model,
    request: &Value,
    cancel: &CancellationToken,
) -> Result<(Plan, Exchange), ApiError> {
    let exchange = ask("input", INPUT, model, request, cancel).await?;
    // Models often wrap the JSON object in a code fence or a sentence.
    let text = &exchange.reply.text;
    let object = text.find('{').zip(text.rfind('}')).and_then(|(start, end)| text.get(start..=end));
    let plan = object.and_then(|it| serde_json::from_str::<Plan>(it).ok());
    match plan.filter(|it| !it.agent_instruction.trim().is_empty()) {
        Some(plan) => Ok((plan, exchange)),
        None => Err(ApiError::failed(format_args!(
            "The input wrapper gave no JSON object with an agent_instruction: {text:.300}"
        ))),
    }
}

pub(crate) async fn format(
    model: &dyn Model,
    result: &Value,
    cancel: &CancellationToken,
) -> Result<Exchange, ApiError> {
    ask("output", OUTPUT, model, result, cancel).await
}

impl Plan {
    /// Returns the plan for a request that the input wrapper has not split.
    pub(crate) fn plain(agent_instruction: String) -> Self {
        Self { agent_instruction, output_contract: "".into(), wrapper_notes: "".into() }
    }

    pub(crate) fn task(&self) -> String {
        let section = |title: &str, value: &Value| {
            let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            if value.is_null() || text.trim().is_empty() {
                String::new()
            } else {
                format!("\n\n{title}: {}", text.trim())
            }
        };
        format!(
            "{}{}{}",
            self.agent_instruction,
            section("The answer's format", &self.output_contract),
            section("Notes", &self.wrapper_notes)
        )
    }
}

async fn ask(
    name: &str,
    system: &str,
    model: &dyn Model,
    wrapper_input: &Value,
    cancel: &CancellationToken,
) -> Result<Exchange, ApiError> {
    let mut transcript = Transcript::default();
    transcript.instruct(system.to_owned(), Vec::new());
    transcript.push(Message::User(vec![Content::text(format!("{wrapper_input:#}"))]));
    let cause = match cancel.run_until_cancelled(model.reply(&transcript, &|_| {})).await {
        Some(Ok(reply)) if reply.text.trim().is_empty() => "its reply is empty".to_owned(),
        Some(Ok(reply)) if reply.finish == Finish::Filtered => {
            "the provider's filter cut it off".to_owned()
        }
        Some(Ok(reply)) => {
            return Ok(Exchange { request: json!(transcript.to_chat_messages()), reply });
        }
        Some(Err(error)) => error.to_string(),
        None => "it was cancelled".to_owned(),
    };
    Err(ApiError::failed(format_args!("The {name} wrapper failed: {cause}")))
}
