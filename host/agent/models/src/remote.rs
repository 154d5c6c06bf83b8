//! Implements [`Model`] over HTTP, and adapts requests to the quirks of the server.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use harness_base::lock;
use harness_config::model::{TokenCounts, ToolCalls};
use harness_tool::Content;

use crate::dialect::{self, Reader, Style};
use crate::http::{Client, Rejection, ResponseBody};
use crate::quirk::ProviderQuirk;
use crate::text_tools::{self, CallFilter};
use crate::{
    Endpoint, Finish, Message, Model, ModelError, ModelOptions, OnProgress, Progress, Reply,
    Transcript, Usage, request,
};

const USAGE_TIMEOUT: Duration = Duration::from_secs(3);

/// One model at one endpoint, in any dialect.
#[derive(Debug)]
pub struct Remote {
    client: Client,
    options: ModelOptions,
    /// The quirks learnt from requests that this server rejected.
    quirks: Mutex<Vec<ProviderQuirk>>,
}

impl Remote {
    /// Creates the model without sending a request. Fails if a header is invalid.
    pub fn new(endpoint: Endpoint, options: ModelOptions) -> Result<Self, ModelError> {
        Ok(Self {
            client: Client::new(endpoint, dialect::named(options.dialect))?,
            options,
            quirks: Mutex::default(),
        })
    }

    /// Asks once for a few tokens, to check the URL, the key and the model's name.
    pub async fn probe(&mut self) -> Result<(), ModelError> {
        self.options.max_output_tokens = Some(16);
        let mut transcript = Transcript::default();
        transcript.instruct("Answer with one word.".to_owned(), Vec::new());
        transcript.push(Message::User(vec![Content::text("Say OK.")]));
        self.reply(&transcript, &|_| {}).await.map(drop)
    }

    /// Asks the server for the names of its models.
    pub async fn served_models(&self) -> Result<Vec<String>, ModelError> {
        self.client.models().await.map_err(|error| self.client.redact_and_hint(error))
    }

    /// Sends the request. If a rejection reveals a quirk, records it and sends the adjusted
    /// request.
    async fn send(
        &self,
        transcript: &Transcript,
        on_progress: OnProgress<'_>,
    ) -> Result<ResponseBody<'_>, ModelError> {
        loop {
            let quirks = [&lock(&self.quirks)[..], &transcript.quirks()].concat();
            let body =
                request::body(transcript, &Style { options: &self.options, quirks: &quirks });
            let rejection = match self.client.post(body).await? {
                Ok(response) => return Ok(response),
                Err(rejection) => rejection,
            };
            let Some(quirk) = self.quirk_in(&rejection, transcript, quirks) else {
                return Err(rejection.into());
            };
            match quirk {
                ProviderQuirk::StaleReasoning(_) => transcript.quirks().push(quirk),
                _ => lock(&self.quirks).push(quirk),
            }
            if let Some(loss) = quirk.loss() {
                on_progress(Progress::Notice(&format!("{} refuses {loss}.", self.options.name)));
            }
        }
    }

    /// Finds a quirk that the rejection mentions and that would change the request.
    fn quirk_in(
        &self,
        rejection: &Rejection,
        transcript: &Transcript,
        known: Vec<ProviderQuirk>,
    ) -> Option<ProviderQuirk> {
        // llama.cpp and OpenRouter reject images with 404 or 500, rather than 400 or 422.
        let has_its_status = |quirk: &ProviderQuirk| match rejection.status {
            404 | 500 => *quirk == ProviderQuirk::NoImages,
            status => matches!(status, 400 | 422),
        };
        let body = |quirks: &[ProviderQuirk]| {
            request::body(transcript, &Style { options: &self.options, quirks })
        };
        let changes_it =
            |quirk: &ProviderQuirk| body(&known) != body(&[&known[..], &[*quirk]].concat());
        ProviderQuirk::named_in(&rejection.body, transcript.messages().len())
            .filter(has_its_status)
            .find(changes_it)
    }

    async fn attempt(
        &self,
        transcript: &Transcript,
        on_progress: OnProgress<'_>,
    ) -> Result<Reply, ModelError> {
        let mut response = self.send(transcript, on_progress).await?;
        let mut reader = Reader::new(&self.options, on_progress);
        let mut last_event = Instant::now();
        while !reader.is_complete() {
            let Some(bytes) = response.next().await? else { break };
            if reader.feed(&bytes)? {
                last_event = Instant::now();
            }
            self.client.check_idle_timeout(last_event.elapsed())?;
        }
        // Only the token counts can follow, and they are not worth a failure or a long wait.
        let rest = async {
            while !reader.has_ended()
                && let Ok(Some(bytes)) = response.next().await
                && reader.feed(&bytes).is_ok()
            {}
        };
        let _ = tokio::time::timeout(USAGE_TIMEOUT, rest).await;
        response.drain().await;
        reader.finish(transcript.tools())
    }

    async fn attempt_with_text_tools(
        &self,
        transcript: &Transcript,
        on_progress: OnProgress<'_>,
    ) -> Result<Reply, ModelError> {
        let filter = Mutex::new(CallFilter::default());
        let filtered = |progress: Progress<'_>| match progress {
            Progress::Text(text) => match lock(&filter).feed(text).as_str() {
                "" => {}
                shown => on_progress(Progress::Text(shown)),
            },
            other => on_progress(other),
        };
        let mut reply = self.attempt(transcript, &filtered).await?;
        text_tools::take_calls(&mut reply, transcript.tools());
        Ok(Reply { opaque: None, ..reply })
    }
}

#[async_trait::async_trait]
impl Model for Remote {
    fn name(&self) -> &str {
        &self.options.name
    }

    fn context_tokens(&self) -> Option<usize> {
        Some(self.options.context_tokens)
    }

    async fn reply(
        &self,
        transcript: &Transcript,
        on_progress: OnProgress<'_>,
    ) -> Result<Reply, ModelError> {
        let ModelOptions { name, max_output_tokens, price, cache, .. } = &self.options;
        let reply = match self.options.tool_calls {
            ToolCalls::Native => self.attempt(transcript, on_progress).await,
            ToolCalls::Text => self.attempt_with_text_tools(transcript, on_progress).await,
        };
        let mut reply = reply.map_err(|error| self.client.redact_and_hint(error))?;
        let usage = &mut reply.usage;
        if dialect::named(self.options.dialect).may_hide_truncation()
            && max_output_tokens.is_some_and(|limit| usage.output_tokens >= limit)
        {
            reply.finish = Finish::Length;
        }
        if usage.cost.is_none() && (usage.input_tokens > 0 || usage.output_tokens > 0) {
            let Usage { input_tokens, cached_tokens, cache_write_tokens, output_tokens, .. } =
                *usage;
            let tokens =
                TokenCounts { input_tokens, cached_tokens, cache_write_tokens, output_tokens };
            usage.cost = price.as_ref().map(|price| price.of(&tokens, *cache));
        }
        Ok(Reply { model: name.clone(), ..reply })
    }
}
