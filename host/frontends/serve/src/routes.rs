//! The HTTP handlers for chat completions, the model list and the health check.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use harness_http::Connection;
use serde_json::{Value, json};
use tokio::runtime::Handle;
use tokio::sync::mpsc;

use crate::Service;
use crate::body::drain;
use crate::error::ApiError;
use crate::request::{LABELS, Request};
use crate::response::ResponseMeta;
use crate::run::{self, Run};

const ROUTES: &str = "There are POST /v1/chat/completions, GET /v1/models and GET /v1/health.";

/// The handlers' state: the service, and the runtime that executes the runs.
type Shared = State<(Arc<Service>, Handle)>;

pub(crate) fn all(service: Arc<Service>, runs: Handle) -> Router {
    Router::new()
        .route("/v1/chat/completions", post(complete))
        .route("/v1/models", get(models))
        .route("/v1/health", get(health))
        .fallback(async || {
            ApiError::new(StatusCode::NOT_FOUND, format_args!("There is no such route. {ROUTES}"))
        })
        .method_not_allowed_fallback(async || {
            ApiError::new(
                StatusCode::METHOD_NOT_ALLOWED,
                format_args!("That is the wrong method. {ROUTES}"),
            )
        })
        .with_state((service, runs))
}

/// Answers without a key, for load balancers, but gives details only to authorized clients.
async fn health(State((service, _)): Shared, headers: HeaderMap) -> Json<Value> {
    let config = &service.config;
    Json(match service.access.check(&headers) {
        Err(_) => json!({"status": "ok"}),
        Ok(()) => json!({
            "status": "ok",
            "api_runs_dir": service.runs_dir.to_string_lossy(),
            "input_wrapper": config.input_wrapper,
            "output_wrapper": config.output_wrapper,
            "max_concurrent_runs": config.max_runs,
            "extra_tools": config.options.extra_tools,
        }),
    })
}

async fn models(State((service, _)): Shared, headers: HeaderMap) -> Result<Json<Value>, ApiError> {
    service.access.check(&headers)?;
    let backends = service.backends.iter().map(|name| format!("{}--{name}", LABELS[0]));
    let row = |id| json!({"id": id, "object": "model", "created": 0, "owned_by": "harness"});
    let rows: Vec<_> = LABELS.map(str::to_owned).into_iter().chain(backends).map(row).collect();
    Ok(Json(json!({"object": "list", "data": rows})))
}

/// Handles a chat completion. If the client disconnects, this future or its stream is dropped,
/// which cancels the run.
async fn complete(
    State((service, runs)): Shared,
    Extension(connection): Extension<Connection>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, ApiError> {
    if let Err(refusal) = service.access.check(&headers).and_then(|()| require_json(&headers)) {
        if !headers.contains_key(header::EXPECT) {
            drain(body.into_data_stream()).await;
        }
        return Err(refusal);
    }
    let (bytes, reservation) = service.bodies.read(body).await?;
    let place = service.queue.take_place()?;
    connection.keep_until_answered();
    let checker = Arc::clone(&service);
    let check = move || {
        let request = Request::parse(&bytes)?;
        request
            .workspace_root
            .as_deref()
            .map(|it| checker.roots.find(it))
            .transpose()
            .map(|_| (request, place))
    };
    let (request, place) = runs.spawn_blocking(check).await.map_err(ApiError::failed)??;
    let slot = service.queue.wait(place).await?;
    drop(reservation);

    let name = run::new_name();
    let (progress, mut steps) = mpsc::unbounded_channel();
    let meta = ResponseMeta {
        id: format!("chatcmpl_{name}"),
        model: request.label.clone(),
        created: jiff::Timestamp::now().as_second(),
    };
    let streams = request.stream;
    let with_usage = request.streams_usage;
    let cancel_on_drop = slot.cancel.clone().drop_guard();
    let run = Run { service, name: name.clone(), request, cancel: slot.cancel.clone(), progress };
    let running = runs.spawn(async move { (run.execute().await, drop(slot)).0 });
    let end = async move { (running.await.map_err(ApiError::failed)?, cancel_on_drop.disarm()).0 };
    let response = if streams {
        meta.stream(steps, end, with_usage).await
    } else {
        steps.close();
        end.await.map(|answer| meta.json_response(&answer))
    };
    Ok(([("x-request-id", name)], response).into_response())
}

/// Requires a JSON content type, because a web page can send some other types without a CORS
/// preflight.
fn require_json(headers: &HeaderMap) -> Result<(), ApiError> {
    let media_type =
        headers.get(header::CONTENT_TYPE).and_then(|it| it.to_str().ok()?.split(';').next());
    match media_type.is_some_and(|it| it.trim().eq_ignore_ascii_case("application/json")) {
        true => Ok(()),
        false => Err(ApiError::new(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            "Send the header `Content-Type: application/json`.",
        )),
    }
}
