//! The HTTP API that the page calls. It is private to the page, and may change in any release.

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use harness_base::{Error, ErrorKind};
use harness_chat::{Chat, Message, Sent, describe_session};
use harness_display as display;
use harness_history::{SessionInfo, Sessions};
use harness_manager::{Packages, Summary};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{folders, updates};

/// The body limit exceeds the largest image, so that an oversized image gets the usual error
/// message.
const MAX_BODY_BYTES: usize = 32 << 20;
const SESSIONS_LISTED: usize = 100;

pub(crate) struct ApiError(Error);
pub(crate) type ApiResult<T> = Result<Json<T>, ApiError>;

#[derive(Deserialize)]
struct Choice {
    ask: u64,
    choice: usize,
}

#[derive(Deserialize)]
struct Search {
    #[serde(default)]
    words: String,
}

#[derive(Deserialize)]
struct PictureQuery {
    name: String,
}

pub(crate) fn routes(chat: Chat) -> Router {
    Router::new()
        .route("/api/updates", get(updates::stream))
        .route("/api/earlier", get(updates::earlier))
        .route("/api/send", post(send))
        .route("/api/cancel", post(cancel))
        .route("/api/cycle-mode", post(cycle_mode))
        .route("/api/take-back", post(take_back))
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

/// Runs `work` on a blocking thread, so that the server can always handle the Stop button at once.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> harness_base::Result<T> + Send + 'static,
) -> ApiResult<T> {
    Ok(Json(tokio::task::spawn_blocking(work).await.map_err(Error::from_source)??))
}

async fn send(State(chat): State<Chat>, Json(message): Json<Message>) -> ApiResult<Sent> {
    blocking(move || {
        if chat.view(|view| view.is_closed) {
            return Err(Error::failed("harness has ended, so nothing was sent"));
        }
        chat.send(message)
    })
    .await
}

async fn cancel(State(chat): State<Chat>) -> Json<()> {
    chat.cancel();
    Json(())
}

async fn cycle_mode(State(chat): State<Chat>) -> Json<()> {
    chat.cycle_mode();
    Json(())
}

async fn take_back(State(chat): State<Chat>) -> Json<Vec<Message>> {
    Json(chat.take_back_queued().into_iter().collect())
}

async fn unsent(State(chat): State<Chat>, Json(senders): Json<Vec<String>>) -> Json<Vec<Message>> {
    Json(senders.iter().flat_map(|sender| chat.take_unsent(Some(sender))).collect())
}

async fn choose(
    State(chat): State<Chat>,
    Json(Choice { ask, choice }): Json<Choice>,
) -> ApiResult<()> {
    Ok(Json(chat.choose(ask, choice)?))
}

async fn complete(
    State(chat): State<Chat>,
    Json(typed): Json<String>,
) -> ApiResult<impl Serialize> {
    blocking(move || Ok(chat.complete(&typed))).await
}

async fn picture(
    State(chat): State<Chat>,
    Query(PictureQuery { name }): Query<PictureQuery>,
    bytes: Bytes,
) -> ApiResult<impl Serialize> {
    blocking(move || chat.picture(&name, &bytes)).await
}

/// Lists the conversations that have `words`, or all if there are none.
async fn sessions(
    State(chat): State<Chat>,
    Query(Search { words }): Query<Search>,
) -> ApiResult<Vec<Value>> {
    let row = |it: SessionInfo| {
        let detail = it.excerpt.clone().unwrap_or_else(|| describe_session(&it));
        updates::escape_strings(
            json!({"id": it.id, "title": it.name.unwrap_or(it.title), "detail": detail}),
        )
    };
    blocking(move || {
        let found = Sessions::new(&chat.settings()).search(&words)?;
        Ok(found.take(SESSIONS_LISTED).map(row).collect())
    })
    .await
}

async fn packages(State(chat): State<Chat>) -> ApiResult<Vec<Value>> {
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
        updates::escape_strings(json!({
            "name": name, "version": version, "description": description, "sha256": sha256, "source": source,
            "pinned": pinned, "capabilities": capabilities.in_words(), "tools": tools,
        }))
    };
    Ok(Json(Packages::new(&chat.settings(), |_| {}).list().await?.into_iter().map(row).collect()))
}

impl From<Error> for ApiError {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let status = match self.0.kind() {
            ErrorKind::Usage => StatusCode::BAD_REQUEST,
            _ => StatusCode::CONFLICT,
        };
        (status, display::escape_controls(&self.0.to_string()).into_owned()).into_response()
    }
}
