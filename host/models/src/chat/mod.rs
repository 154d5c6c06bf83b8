//! OpenAI's chat completions, as the many servers that copy it really speak it.

mod calls;
mod decode;
mod encode;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use serde_json::{Map, Value, json};

use self::decode::Decoder;
use crate::http::{Answer, Client, Refusal};
use crate::{Endpoint, Model, ModelError, OnProgress, Reply, Transcript};

const DIALECT: &str = "chat";
const USAGE_TIMEOUT: Duration = Duration::from_secs(3);

/// The fields that [`ChatOptions::extra_body`] must not have.
pub const RESERVED_BODY_FIELDS: [&str; 3] = ["model", "messages", "tools"];

#[derive(Debug, Clone, Default)]
pub struct ChatOptions {
    pub model: String,
    pub max_output_tokens: Option<u64>,
    /// Added to each request, over our own fields.
    pub extra_body: Map<String, Value>,
}

#[derive(Debug)]
pub struct ChatCompletions {
    client: Client,
    options: ChatOptions,
    /// What this server's refusals have taught us.
    wants_max_completion_tokens: AtomicBool,
    refuses_stream_options: AtomicBool,
}

impl ChatCompletions {
    /// Sends nothing yet. Fails on a key that cannot go in a header.
    pub fn new(endpoint: Endpoint, options: ChatOptions) -> Result<Self, ModelError> {
        Ok(Self {
            client: Client::new(endpoint, "/chat/completions")?,
            options,
            wants_max_completion_tokens: AtomicBool::new(false),
            refuses_stream_options: AtomicBool::new(false),
        })
    }

    async fn send(&self, transcript: &Transcript) -> Result<Answer<'_>, ModelError> {
        loop {
            let fields = self.fields();
            match self
                .client
                .post(encode::request(transcript, &self.options.model, &fields))
                .await?
            {
                Ok(answer) => return Ok(answer),
                Err(refusal) => {
                    self.learn_from(&refusal);
                    if self.fields() == fields {
                        return Err(refusal.into());
                    }
                }
            }
        }
    }

    /// The request's fields besides the model, the messages and the tools.
    fn fields(&self) -> Map<String, Value> {
        let mut fields = Map::from_iter([("stream".to_owned(), true.into())]);
        if !self.refuses_stream_options.load(Relaxed)
            && self.options.extra_body.get("stream") != Some(&false.into())
        {
            fields.insert("stream_options".to_owned(), json!({"include_usage": true}));
        }
        fields.extend(
            self.options.max_output_tokens.map(|limit| ("max_tokens".to_owned(), limit.into())),
        );
        fields.extend(self.options.extra_body.clone());
        if self.wants_max_completion_tokens.load(Relaxed)
            && let Some(limit) = fields.shift_remove("max_tokens")
        {
            fields.entry("max_completion_tokens").or_insert(limit);
        }
        fields
    }

    fn learn_from(&self, refusal: &Refusal) {
        let names = |field| matches!(refusal.status, 400 | 422) && refusal.body.contains(field);
        self.wants_max_completion_tokens.fetch_or(names("max_completion_tokens"), Relaxed);
        self.refuses_stream_options.fetch_or(names("stream_options"), Relaxed);
    }

    async fn attempt(
        &self,
        transcript: &Transcript,
        on_progress: OnProgress<'_>,
    ) -> Result<Reply, ModelError> {
        let mut answer = self.send(transcript).await?;
        let mut decoder = Decoder::new(on_progress);
        while !decoder.is_done() && !decoder.has_finish_reason() {
            let Some(bytes) = answer.next().await? else { break };
            decoder.feed(&bytes)?;
        }
        // Only the token counts can follow, and they are not worth a failure or a long wait.
        let rest = async {
            while !decoder.is_done()
                && let Ok(Some(bytes)) = answer.next().await
                && decoder.feed(&bytes).is_ok()
            {}
        };
        let _ = tokio::time::timeout(USAGE_TIMEOUT, rest).await;
        answer.drain().await;
        decoder.finish(&self.options.model, transcript.tools())
    }
}

#[async_trait::async_trait]
impl Model for ChatCompletions {
    fn name(&self) -> &str {
        &self.options.model
    }

    async fn reply(
        &self,
        transcript: &Transcript,
        on_progress: OnProgress<'_>,
    ) -> Result<Reply, ModelError> {
        self.attempt(transcript, on_progress).await.map_err(|error| self.client.without_key(error))
    }
}
