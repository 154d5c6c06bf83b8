//! What the page can ask for. These routes are the page's own, and no contract.

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use harness::{Error, ErrorKind, Packages, Sessions, Summary};
use harness_chat::{Chat, Message, Sent, words};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{folders, updates};

/// More than the largest picture, so that one which is too large is told so in the usual words.
const MAX_BODY_BYTES: usize = 32 << 20;
const SESSIONS_LISTED: usize = 100;

pub(crate) struct Refusal(Error);
pub(crate) type Answer<T> = Result<Json<T>, Refusal>;

#[derive(Deserialize)]
struct Choice {
    ask: u64,
    choice: usize,
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

pub(crate) fn routes(chat: Chat) -> Router {
    Router::new()
        .route("/api/updates", get(updates::stream))
        .route("/api/earlier", get(updates::earlier))
        .route("/api/send", post(send))
        .route("/api/cancel", post(cancel))
        .route("/api/choose", post(choose))
        .route("/api/unsent", post(unsent))
        .route("/api/complete", post(complete))
        .route("/api/picture", post(picture))
        .route(
            "/api/history",
            get(async |State(chat): State<Chat>| blocking(move || Ok(chat.history())).await),
        )
        .route("/api/sessions", get(sessions))
        .route("/api/folders", get(folders::list))
        .route("/api/packages", get(packages))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .with_state(chat)
}

/// Off the server's thread, so that Stop never waits.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> harness::Result<T> + Send + 'static,
) -> Answer<T> {
    Ok(Json(tokio::task::spawn_blocking(work).await.map_err(Error::failed)??))
}

/// Gives what the input should now hold.
async fn send(State(chat): State<Chat>, Json(message): Json<Message>) -> Answer<String> {
    blocking(move || {
        Ok(match chat.send(message)? {
            Sent::Taken => String::new(),
            Sent::Unfinished(start) => start,
        })
    })
    .await
}

async fn cancel(State(chat): State<Chat>) -> Json<()> {
    chat.cancel();
    Json(())
}

async fn unsent(
    State(chat): State<Chat>,
    Json(sender): Json<Option<String>>,
) -> Json<Vec<Message>> {
    Json(chat.take_unsent(sender.as_deref()))
}

async fn choose(
    State(chat): State<Chat>,
    Json(Choice { ask, choice }): Json<Choice>,
) -> Answer<()> {
    Ok(Json(chat.choose(ask, choice)?))
}

async fn complete(State(chat): State<Chat>, Json(typed): Json<String>) -> Answer<impl Serialize> {
    blocking(move || Ok(chat.complete(&typed))).await
}

async fn picture(
    State(chat): State<Chat>,
    Query(Named { name }): Query<Named>,
    bytes: Bytes,
) -> Answer<impl Serialize> {
    blocking(move || chat.picture(&name, &bytes)).await
}

async fn sessions(State(chat): State<Chat>) -> Answer<Vec<Value>> {
    let row = |it: harness::SessionInfo| json!({"id": it.id, "title": words::plain(&it.title), "detail": words::about(&it)});
    blocking(move || {
        Ok(Sessions::new(&chat.settings()).list()?.take(SESSIONS_LISTED).map(row).collect())
    })
    .await
}

async fn packages(State(chat): State<Chat>) -> Answer<Vec<Value>> {
    let row = |Summary {
                   name,
                   version,
                   description,
                   sha256,
                   source,
                   pinned,
                   capabilities,
                   tools,
                   ..
               }| {
        updates::plain(json!({
            "name": name, "version": version, "description": description, "sha256": sha256, "source": source,
            "pinned": pinned, "capabilities": capabilities.in_words(), "tools": tools,
        }))
    };
    Ok(Json(Packages::new(&chat.settings(), |_| {}).list().await?.into_iter().map(row).collect()))
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let status = match self.0.kind() {
            ErrorKind::Usage => StatusCode::BAD_REQUEST,
            _ => StatusCode::CONFLICT,
        };
        (status, self.0.to_string()).into_response()
    }
}
