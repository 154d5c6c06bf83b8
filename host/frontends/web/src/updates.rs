//! Streams the view as JSON lines: first the latest items, and then each change.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::extract::{Query, State};
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use harness_chat::{Chat, Entry, Highlighter, Item, Work};
use harness_display as display;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::{ApiResult, blocking};
use crate::markup;

/// How many items a page receives at first, and for each request for earlier ones.
const PAGE_SIZE: usize = 100;
const MIN_UPDATE_INTERVAL: Duration = Duration::from_millis(30);

/// Tracks what one connected page has been sent.
#[derive(Default)]
struct Subscriber {
    epoch: Option<u64>,
    revision: u64,
    has_seen_end: bool,
    highlighter: Highlighter,
}

#[derive(Deserialize)]
pub(crate) struct Before {
    before: usize,
}

pub(crate) async fn stream(State(chat): State<Chat>) -> impl IntoResponse {
    let start = (Subscriber::default(), chat.changes());
    let lines = futures_util::stream::unfold(start, move |(mut subscriber, mut changes)| {
        let chat = chat.clone();
        async move {
            if subscriber.has_seen_end {
                return None;
            } else if subscriber.epoch.is_some() {
                tokio::time::sleep(MIN_UPDATE_INTERVAL).await;
                changes.changed().await.ok()?;
            }
            let (line, subscriber) =
                tokio::task::spawn_blocking(move || (subscriber.next(&chat), subscriber))
                    .await
                    .ok()?;
            Some((Ok::<_, Infallible>(format!("{line}\n")), (subscriber, changes)))
        }
    });
    ([(CONTENT_TYPE, "application/x-ndjson")], Body::from_stream(lines))
}

pub(crate) async fn earlier(
    State(chat): State<Chat>,
    Query(Before { before }): Query<Before>,
) -> ApiResult<Value> {
    blocking(move || {
        let (epoch, items) = chat.view(|view| {
            let items = view.items.iter().cloned().enumerate().take(before);
            (view.epoch, items.skip(before.saturating_sub(PAGE_SIZE)).collect())
        });
        Ok(json!({"epoch": epoch, "items": render_items(items, &mut Highlighter::default())}))
    })
    .await
}

impl Subscriber {
    fn next(&mut self, chat: &Chat) -> Value {
        let (mut update, items) = chat.view(|view| {
            let is_fresh = self.epoch.replace(view.epoch) != Some(view.epoch);
            let seen = std::mem::replace(&mut self.revision, view.revision());
            let first = view.items.len().saturating_sub(PAGE_SIZE);
            let is_new = |(at, item): &(usize, &Item)| if is_fresh { *at >= first } else { item.revision > seen };
            let items = view.items.iter().enumerate().filter(is_new).map(|(at, item)| (at, item.clone()));
            self.has_seen_end = view.is_closed;
            let update = json!({
                "epoch": view.epoch,
                "first": is_fresh.then_some(first),
                "model": view.status.model,
                "folder": view.status.folder,
                "session": view.status.session,
                "figures": view.status.figures(),
                "name": view.status.name,
                "title": view.title(),
                "mode": view.status.mode,
                "mode_about": view.status.mode.about(),
                "work": view.work.as_ref().map(describe_work),
                "queue": view.queued(),
                "placeholder": view.ask.as_ref().map(|ask| ask.placeholder(view.work.is_none())),
                "calls_for_attention": view.calls_for_attention,
                "waiting": view.queue.iter().chain(&view.unsent).map(|it| &it.sender).collect::<Vec<_>>(),
                "ask": view.ask,
                "buried_question": view.buried_question(),
                "unsent": view.unsent.iter().map(|it| &it.sender).collect::<Vec<_>>(),
                "completions_revision": view.completions_revision,
                "is_closed": view.is_closed,
            });
            (escape_strings(update), items.collect())
        });
        update["items"] = render_items(items, &mut self.highlighter);
        update
    }
}

fn describe_work(Work { started, activity, silent_since, can_be_steered }: &Work) -> Value {
    // During the wait before a retry, the silence has yet to begin, and so is negative.
    let silent_ms = silent_since.map(|since| {
        let until = since.saturating_duration_since(Instant::now());
        since.elapsed().as_millis() as i64 - until.as_millis() as i64
    });
    json!({
        "activity": activity,
        "elapsed_ms": started.elapsed().as_millis() as u64,
        "silent_ms": silent_ms,
        "notable_silence_ms": Work::NOTABLE_SILENCE.as_millis() as u64,
        "can_be_steered": can_be_steered,
    })
}

fn render_items(items: Vec<(usize, Item)>, highlighter: &mut Highlighter) -> Value {
    let show = |(at, Item { entry, .. })| match &*entry {
        Entry::Reply { reasoning, text } => {
            json!([at, {"type": "reply", "reasoning": reasoning, "source": text, "nodes": markup::render(text, highlighter)}])
        }
        entry => json!([at, entry]),
    };
    escape_strings(items.into_iter().map(show).collect())
}

/// Escapes control and bidirectional characters in every string. They can hide or reorder text on a
/// page as they can in a terminal.
pub(crate) fn escape_strings(value: Value) -> Value {
    match value {
        Value::String(text) => display::escape_controls(&text).into(),
        Value::Array(items) => items.into_iter().map(escape_strings).collect(),
        Value::Object(fields) => {
            fields.into_iter().map(|(name, it)| (name, escape_strings(it))).collect()
        }
        other => other,
    }
}
