//! Tries a model, for `harness setup` and `harness doctor`.

use std::sync::Mutex;

use harness_base::{Error, Result, lock};
use harness_models::{ErrorKind, Finish, Message, Model, ModelError, Progress, Transcript};
use harness_tool::{Content, ToolCall, ToolResult, ToolSpec};

use crate::Target;
use crate::discovery::{Discovering, assumption};

const ASK_FOR_CALL: &str = include_str!("../prompts/check-request.md");
const CALL_RESULT: &str = include_str!("../prompts/check-result.md");
/// Enough for a reasoning model to think before its call. Only what is written is paid for.
const ROUND_TRIP_TOKENS: u64 = 2048;
const PROBE_TOKENS: u64 = 16;
const MAX_NAMES_SHOWN: usize = 20;

/// What [`Target::round_trip`] found.
#[derive(Debug)]
pub struct RoundTrip {
    /// Whether the model called a tool, and its server then accepted the result.
    pub outcome: Result<bool>,
    pub context_tokens: usize,
    /// What a run with this model would tell the user.
    pub notices: Vec<String>,
}

impl Target {
    /// Asks for a few tokens, to check the URL, the key and the model's name.
    pub async fn probe(&self) -> Result<()> {
        let mut transcript = Transcript::default();
        transcript.instruct("Answer with one word.".to_owned(), Vec::new());
        transcript.push(Message::User(vec![Content::text("Say OK.")]));
        match self.limited_to(PROBE_TOKENS).remote()?.reply(&transcript, &|_| {}).await {
            Ok(_) => Ok(()),
            Err(error) => Err(self.explain(error).await),
        }
    }

    /// Sends a system prompt and tools as a run would, asks for one call, and answers it. The call
    /// is not run, and nothing is retried.
    pub async fn round_trip(&self, system_prompt: &str, tools: &[ToolSpec]) -> Result<RoundTrip> {
        let model = Discovering::new(self.limited_to(ROUND_TRIP_TOKENS))?;
        let notices = Mutex::new(Vec::new());
        let on_progress = |progress: Progress<'_>| {
            if let Progress::Notice(notice) = progress {
                lock(&notices).push(notice.to_owned());
            }
        };
        let mut transcript = Transcript::default();
        transcript.instruct(system_prompt.to_owned(), tools.to_vec());
        transcript.push(Message::User(vec![Content::text(ASK_FOR_CALL.trim_end())]));
        let exchange = async {
            let reply = model.reply(&transcript, &on_progress).await?;
            let calls = reply.calls.clone();
            if reply.finish == Finish::Filtered {
                return Err(ModelError::permanent("the provider's filter stopped the reply"));
            }
            if calls.is_empty() {
                return Ok(false);
            }
            transcript.push(Message::Assistant(reply));
            for ToolCall { id, name, .. } in calls {
                let content = vec![Content::text(CALL_RESULT.trim_end())];
                transcript.push(Message::ToolResult(ToolResult {
                    id,
                    name,
                    content,
                    is_error: false,
                }));
            }
            model.reply(&transcript, &on_progress).await.map(|_| true)
        };
        let outcome = match exchange.await {
            // A run would go on without that tool, but then not everything works.
            Ok(_) if model.has_refused_tool() => {
                let refusal = Error::failed("its server refused the definition of a tool");
                Err(lock(&notices).drain(..).fold(refusal, Error::with_hint))
            }
            Ok(has_called) => {
                // The replies may have shown what kind of server it is.
                model.prepare(&on_progress).await;
                Ok(has_called)
            }
            Err(error) => Err(self.explain(error).await),
        };

        let mut notices = std::mem::take(&mut *lock(&notices));
        if !self.announces_assumption && !model.has_described_model() && outcome.is_ok() {
            notices.extend(assumption(self));
        }
        let context_tokens = model.context_tokens().unwrap_or_default();
        Ok(RoundTrip { outcome, context_tokens, notices })
    }

    /// If the server does not list the model, replaces the hint by the models that it does list.
    async fn explain(&self, error: ModelError) -> Error {
        let served = match (error.kind, self.remote()) {
            (ErrorKind::Permanent, Ok(remote)) => remote.served_models().await.unwrap_or_default(),
            _ => Vec::new(),
        };
        let id = &self.options.id;
        // Ollama lists a model with the tag that a request may leave out.
        if served.is_empty()
            || served.iter().any(|it| it.trim_end_matches(":latest") == id || it == id)
        {
            return error.into();
        }
        Error::failed(error.cause()).with_hint(nearest(id, served))
    }
}

/// Returns a hint that lists the served models, with the names closest to `wanted` first.
fn nearest(wanted: &str, mut served: Vec<String>) -> String {
    served.sort_by_cached_key(|name| strsim::damerau_levenshtein(wanted, name));
    let more = match served.len().saturating_sub(MAX_NAMES_SHOWN) {
        0 => String::new(),
        count => format!(" and {count} more"),
    };
    served.truncate(MAX_NAMES_SHOWN);
    format!("It does not list {wanted:?}. Use one of: {}{more}.", served.join(", "))
}
