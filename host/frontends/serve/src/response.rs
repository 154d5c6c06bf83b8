//! Formats an answer as one JSON object, or as a stream of server-sent events.
//!
//! The answer, and whether the run succeeded, are known only when the run ends. A stream therefore
//! sends the steps as `reasoning_content` during the run, and `content` at the end.

use std::convert::Infallible;
use std::time::Duration;

use axum::Json;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use harness_models::{Reply, Usage};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use crate::error::ApiError;
use crate::run::Answer;

/// The interval between keep-alive events. It is also the longest that the headers wait for the
/// first step. Until they are sent, a failure can still be an HTTP error status.
const KEEP_ALIVE_INTERVAL: Duration = Duration::from_secs(10);
const ARGUMENT_CHARS: usize = 200;

/// The fields that every chunk of a response repeats.
pub(crate) struct ResponseMeta {
    pub(crate) id: String,
    pub(crate) model: String,
    pub(crate) created: i64,
}

impl ResponseMeta {
    pub(crate) fn json_response(&self, answer: &Answer) -> Response {
        let message = json!({"role": "assistant", "content": answer.text});
        let mut body = self.object(
            "chat.completion",
            json!([{"index": 0, "message": message, "finish_reason": finish_reason(answer)}]),
        );
        body["usage"] = usage(&answer.usage);
        Json(body).into_response()
    }

    /// Streams each step, then the answer. `steps` must close before `end` resolves.
    pub(crate) async fn stream(
        self,
        mut steps: mpsc::UnboundedReceiver<String>,
        end: impl Future<Output = Result<Answer, ApiError>> + Send + 'static,
        with_usage: bool,
    ) -> Result<Response, ApiError> {
        let mut end = Box::pin(end);
        let (first, early) = tokio::select! {
            biased;
            Some(step) = steps.recv() => (Some(step), None),
            outcome = &mut end => (None, Some(outcome?)),
            () = tokio::time::sleep(KEEP_ALIVE_INTERVAL) => (None, None),
        };
        let start = self.chunk(json!({"role": "assistant", "content": ""}), None);
        let template = self.chunk(Value::Null, None);
        let steps = stream::iter(first)
            .chain(stream::poll_fn(move |context| steps.poll_recv(context)))
            .map(move |step| {
                let mut chunk = template.clone();
                chunk["choices"][0]["delta"] = json!({"reasoning_content": step});
                chunk.to_string()
            });
        let last = async move {
            let outcome = if let Some(answer) = early { Ok(answer) } else { end.await };
            stream::iter(outcome.map_or_else(
                |error| vec![error.body().to_string()],
                |it| self.final_chunks(&it, with_usage),
            ))
        };
        let data =
            stream::iter([start.to_string()]).chain(steps).chain(stream::once(last).flatten());
        let events = data.map(|data| Ok::<_, Infallible>(Event::default().data(data)));
        // This header stops nginx from buffering the stream.
        Ok((
            [("x-accel-buffering", "no")],
            Sse::new(events).keep_alive(KeepAlive::new().interval(KEEP_ALIVE_INTERVAL)),
        )
            .into_response())
    }

    fn final_chunks(&self, answer: &Answer, with_usage: bool) -> Vec<String> {
        let mut chunks = vec![
            self.chunk(json!({"content": answer.text}), None),
            self.chunk(json!({}), Some(finish_reason(answer))),
        ];
        if with_usage {
            let mut last = self.object("chat.completion.chunk", json!([]));
            last["usage"] = usage(&answer.usage);
            chunks.push(last);
        }
        chunks.iter().map(Value::to_string).chain(["[DONE]".to_owned()]).collect()
    }

    fn chunk(&self, delta: Value, finish_reason: Option<&str>) -> Value {
        self.object(
            "chat.completion.chunk",
            json!([{"index": 0, "delta": delta, "finish_reason": finish_reason}]),
        )
    }

    fn object(&self, kind: &str, choices: Value) -> Value {
        json!({"id": self.id, "object": kind, "created": self.created, "model": self.model, "choices": choices})
    }
}

pub(crate) fn describe_step(Reply { text, calls, .. }: &Reply) -> String {
    let calls = calls
        .iter()
        .map(|it| format!("{} {:.ARGUMENT_CHARS$}", it.name, json!(it.arguments).to_string()));
    let message = Some(text.trim().to_owned()).filter(|it| !it.is_empty());
    message.into_iter().chain(calls).map(|line| line + "\n\n").collect()
}

fn finish_reason(answer: &Answer) -> &'static str {
    if answer.is_truncated { "length" } else { "stop" }
}

fn usage(Usage { input_tokens, cached_tokens, output_tokens, cost, .. }: &Usage) -> Value {
    let mut usage = json!({
        "prompt_tokens": input_tokens,
        "completion_tokens": output_tokens,
        "total_tokens": input_tokens.saturating_add(*output_tokens),
        "prompt_tokens_details": {"cached_tokens": cached_tokens},
    });
    cost.iter().for_each(|cost| usage["cost"] = json!(cost));
    usage
}
