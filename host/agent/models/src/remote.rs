//! Implements [`Model`] over HTTP, and adapts requests to the quirks of the server.

use std::sync::{Mutex, Once};
use std::time::{Duration, Instant};

use harness_base::lock;
use harness_config::model::{TokenCounts, ToolCalls};
use serde_json::Value;

use crate::dialect::{self, Reader, Style};
use crate::http::{Client, Rejection, ResponseBody};
use crate::left_out::LeftOut;
use crate::quirk::ProviderQuirk;
use crate::refusal::{self, Search};
use crate::text_tools::{self, CallFilter};
use crate::think::{self, ThinkFilter};
use crate::{
    Endpoint, ErrorKind, Finish, Model, ModelError, ModelOptions, OnProgress, Progress, Reply,
    Transcript, Usage, request,
};

const USAGE_TIMEOUT: Duration = Duration::from_secs(3);
const RECEIVING_INTERVAL: Duration = Duration::from_secs(2);

/// One model at one endpoint, in any dialect.
#[derive(Debug)]
pub struct Remote {
    client: Client,
    options: ModelOptions,
    /// The quirks learnt from requests that this server rejected.
    quirks: Mutex<Vec<ProviderQuirk>>,
    left_out: Mutex<LeftOut>,
}

/// Why a response with a good status gave no reply.
enum Unanswered {
    /// It failed before any of the reply was shown.
    Refused(ModelError),
    BrokeOff(ModelError),
}

impl Remote {
    /// Creates the model without sending a request. Fails if a header is invalid.
    pub fn new(endpoint: Endpoint, options: ModelOptions) -> Result<Self, ModelError> {
        Ok(Self {
            client: Client::new(endpoint, dialect::named(options.dialect))?,
            options,
            quirks: Mutex::default(),
            left_out: Mutex::default(),
        })
    }

    /// Asks the server for the names of its models.
    pub async fn served_models(&self) -> Result<Vec<String>, ModelError> {
        self.client.models().await.map_err(|error| self.client.redact_and_hint(error))
    }

    /// Whether requests go without a tool, because the server refused its definition.
    pub fn has_refused_tool(&self) -> bool {
        lock(&self.left_out).tools().next().is_some()
    }

    /// Gets a route of the server, or posts `json` to it, and returns the JSON of the answer. The
    /// route is relative to the base URL, and may start with `/..`.
    pub async fn query(&self, route: &str, json: Option<Value>) -> Result<Value, ModelError> {
        self.client.query(route, json).await.map_err(|error| self.client.redact_and_hint(error))
    }

    /// Gets a reply. Whenever the server refuses the request over something that can be changed or
    /// left out, sends it again that way.
    async fn negotiate(
        &self,
        transcript: &Transcript,
        on_progress: OnProgress<'_>,
    ) -> Result<Reply, ModelError> {
        let mut search = Search::default();
        loop {
            let quirks = [&lock(&self.quirks)[..], &transcript.quirks()].concat();
            let mut left_out = lock(&self.left_out).clone();
            left_out.0.extend(search.items());
            let style = Style { options: &self.options, quirks: &quirks, left_out: &left_out };
            if let Some(error) = search.refusal_of_all_tools(transcript, &left_out) {
                return Err(error);
            }
            if style.sends_images() {
                transcript.fit_images(on_progress).await;
            }
            let error = match self.client.post(request::body(transcript, &style)).await? {
                Ok(response) => {
                    match self.receive(response, transcript, &search, on_progress).await {
                        Err(Unanswered::Refused(error)) => error,
                        Err(Unanswered::BrokeOff(error)) => return Err(error),
                        Ok(reply) => return Ok(reply),
                    }
                }
                Err(rejection) => match quirk_in(&rejection, transcript, &style) {
                    Some(quirk) => {
                        self.adopt(quirk, transcript, on_progress);
                        continue;
                    }
                    None => rejection.into(),
                },
            };
            let redacted = self.client.redact_and_hint(error.clone());
            if !search.advance(&redacted, transcript, &style).await {
                return Err(refusal::name_settings(error, &self.options));
            }
        }
    }

    fn adopt(&self, quirk: ProviderQuirk, transcript: &Transcript, on_progress: OnProgress<'_>) {
        match quirk {
            ProviderQuirk::StaleReasoning(_) => transcript.quirks().push(quirk),
            _ => lock(&self.quirks).push(quirk),
        }
        if let Some(loss) = quirk.loss() {
            on_progress(Progress::Notice(&format!("{} refuses {loss}.", self.options.name)));
        }
    }

    /// Reads a response. A stream can still hold a refusal, so the search is concluded only when
    /// the reply starts.
    async fn receive(
        &self,
        response: ResponseBody<'_>,
        transcript: &Transcript,
        search: &Search,
        on_progress: OnProgress<'_>,
    ) -> Result<Reply, Unanswered> {
        let started = Once::new();
        let conclude = || {
            lock(&self.left_out).0.extend(search.items());
            search.notices(&self.options.name).for_each(|it| on_progress(Progress::Notice(&it)));
        };
        let report = |progress: Progress<'_>| {
            if !matches!(progress, Progress::Receiving) {
                started.call_once(conclude);
            }
            on_progress(progress);
        };
        let reply = match self.options.tool_calls {
            ToolCalls::Native => {
                self.read_with_inline_reasoning(response, transcript, &report).await
            }
            ToolCalls::Text => self.read_with_text_tools(response, transcript, &report).await,
        };
        match reply {
            Ok(reply) => {
                started.call_once(conclude);
                Ok(reply)
            }
            Err(error) if started.is_completed() => Err(Unanswered::BrokeOff(error)),
            Err(error) => Err(Unanswered::Refused(error)),
        }
    }

    async fn read(
        &self,
        mut response: ResponseBody<'_>,
        transcript: &Transcript,
        on_progress: OnProgress<'_>,
    ) -> Result<Reply, ModelError> {
        let mut reader = Reader::new(&self.options, on_progress);
        let mut last_event = Instant::now();
        let mut last_report = last_event;
        while !reader.is_complete() {
            let Some(bytes) = response.next().await? else { break };
            if reader.feed(&bytes)? {
                last_event = Instant::now();
            }
            if last_event - last_report >= RECEIVING_INTERVAL {
                last_report = last_event;
                on_progress(Progress::Receiving);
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
        let mut reply = reader.finish(transcript.tools())?;
        let limit = self.options.max_output_tokens;
        if dialect::named(self.options.dialect).may_hide_truncation()
            && limit.is_some_and(|limit| reply.usage.output_tokens >= limit)
        {
            reply.finish = Finish::Length;
        }
        Ok(reply)
    }

    async fn read_with_inline_reasoning(
        &self,
        response: ResponseBody<'_>,
        transcript: &Transcript,
        on_progress: OnProgress<'_>,
    ) -> Result<Reply, ModelError> {
        let filter = Mutex::new(ThinkFilter::default());
        let filtered = |progress: Progress<'_>| match progress {
            Progress::Text(text) => lock(&filter).feed(text, on_progress),
            other => on_progress(other),
        };
        let mut reply = self.read(response, transcript, &filtered).await?;
        lock(&filter).finish(on_progress);
        think::take_reasoning(&mut reply);
        Ok(reply)
    }

    async fn read_with_text_tools(
        &self,
        response: ResponseBody<'_>,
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
        let mut reply = self.read_with_inline_reasoning(response, transcript, &filtered).await?;
        text_tools::take_calls(&mut reply, transcript.tools());
        Ok(Reply { opaque: None, ..reply })
    }
}

/// Finds a quirk that the rejection mentions and that would change the request.
fn quirk_in(
    rejection: &Rejection,
    transcript: &Transcript,
    style: &Style<'_>,
) -> Option<ProviderQuirk> {
    let error = ModelError::reported(Some(rejection.status), &rejection.body, None);
    if refusal::is_about_an_item(&error, transcript) {
        return None;
    }
    // llama.cpp, Ollama and OpenRouter reject some things with 404 or 500, rather than 400 or 422.
    let has_its_status = |quirk: &ProviderQuirk| match rejection.status {
        404 => matches!(quirk, ProviderQuirk::NoImages | ProviderQuirk::NoItemIds),
        500 => matches!(quirk, ProviderQuirk::NoImages | ProviderQuirk::NoStructuredOutput),
        status => matches!(status, 400 | 422),
    };
    let changes_it = |quirk: &ProviderQuirk| {
        let quirks = &[style.quirks, &[*quirk]].concat();
        request::body(transcript, style) != request::body(transcript, &Style { quirks, ..*style })
    };
    let output_limit = request::max_output_tokens(style)
        .filter(|_| error.kind == ErrorKind::Permanent)
        .and_then(|wanted| ProviderQuirk::output_limit_in(error.cause(), wanted));
    let named = ProviderQuirk::named_in(&rejection.body, transcript.messages().len());
    output_limit.into_iter().chain(named).filter(has_its_status).find(changes_it)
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
        let ModelOptions { name, price, cache, .. } = &self.options;
        let reply = self.negotiate(transcript, on_progress).await;
        let mut reply = reply.map_err(|error| self.client.redact_and_hint(error))?;
        let usage = &mut reply.usage;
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
