//! The view, as lines of JSON: first the end of the conversation, and then whatever changes.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Query, State};
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use harness_chat::{Chat, Entry, Highlighter, Item, words};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::{Answer, blocking};
use crate::markup;

/// How many items a page gets at first, and for each look further back.
const PAGE: usize = 100;
const PAUSE: Duration = Duration::from_millis(30);

/// What one page has been sent.
#[derive(Default)]
struct Reader {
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
    let start = (Reader::default(), chat.changes());
    let lines = futures_util::stream::unfold(start, move |(mut reader, mut changes)| {
        let chat = chat.clone();
        async move {
            if reader.has_seen_end {
                return None;
            } else if reader.epoch.is_some() {
                tokio::time::sleep(PAUSE).await;
                changes.changed().await.ok()?;
            }
            let (line, reader) =
                tokio::task::spawn_blocking(move || (reader.next(&chat), reader)).await.ok()?;
            Some((Ok::<_, Infallible>(format!("{line}\n")), (reader, changes)))
        }
    });
    ([(CONTENT_TYPE, "application/x-ndjson")], Body::from_stream(lines))
}

pub(crate) async fn earlier(
    State(chat): State<Chat>,
    Query(Before { before }): Query<Before>,
) -> Answer<Value> {
    blocking(move || {
        let (epoch, items) = chat.view(|view| {
            let items = view.items.iter().cloned().enumerate().take(before);
            (view.epoch, items.skip(before.saturating_sub(PAGE)).collect())
        });
        Ok(json!({"epoch": epoch, "items": shown(items, &mut Highlighter::default())}))
    })
    .await
}

impl Reader {
    fn next(&mut self, chat: &Chat) -> Value {
        let (mut update, items) = chat.view(|view| {
            let is_fresh = self.epoch.replace(view.epoch) != Some(view.epoch);
            let seen = std::mem::replace(&mut self.revision, view.revision());
            let first = view.items.len().saturating_sub(PAGE);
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
                "activity": view.work.as_ref().map(|(_, activity)| activity),
                "queue": view.queue.iter().map(|it| words::excerpt(&it.text, 200)).collect::<Vec<_>>(),
                "ask": view.ask,
                "unsent": view.unsent.iter().map(|it| &it.sender).collect::<Vec<_>>(),
                "completions_revision": view.completions_revision,
                "is_closed": view.is_closed,
            });
            (plain(update), items.collect())
        });
        update["items"] = shown(items, &mut self.highlighter);
        update
    }
}

fn shown(items: Vec<(usize, Item)>, highlighter: &mut Highlighter) -> Value {
    let show = |(at, Item { entry, .. })| match &*entry {
        Entry::Reply { reasoning, text } => {
            json!([at, {"type": "reply", "reasoning": reasoning, "nodes": markup::of(text, highlighter)}])
        }
        entry => json!([at, entry]),
    };
    plain(items.into_iter().map(show).collect())
}

/// Characters that hide or reorder text are as misleading on a page as in a terminal.
pub(crate) fn plain(value: Value) -> Value {
    match value {
        Value::String(text) => words::plain(&text).into(),
        Value::Array(items) => items.into_iter().map(plain).collect(),
        Value::Object(fields) => fields.into_iter().map(|(name, it)| (name, plain(it))).collect(),
        other => other,
    }
}
