//! Error responses in the format of OpenAI's API.

use std::fmt::Display;

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

#[derive(Debug, Clone)]
pub(crate) struct ApiError {
    pub(crate) status: StatusCode,
    pub(crate) message: String,
    may_retry: bool,
}

impl ApiError {
    pub(crate) fn new(status: StatusCode, message: impl Display) -> Self {
        Self { status, message: message.to_string(), may_retry: false }
    }

    pub(crate) fn invalid(message: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub(crate) fn failed(message: impl Display) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, message)
    }

    /// Creates an error that tells the client to retry. Use it only if the run has not started.
    pub(crate) fn try_again(status: StatusCode, message: impl Display) -> Self {
        Self { may_retry: true, ..Self::new(status, message) }
    }

    pub(crate) fn body(&self) -> Value {
        let kind =
            if self.status.is_server_error() { "server_error" } else { "invalid_request_error" };
        json!({"error": {"message": self.message, "type": kind}})
    }
}

impl From<harness_base::Error> for ApiError {
    fn from(error: harness_base::Error) -> Self {
        Self::failed(error)
    }
}

impl From<std::io::Error> for ApiError {
    fn from(error: std::io::Error) -> Self {
        Self::failed(error)
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(self.body())).into_response();
        let headers = response.headers_mut();
        // OpenAI's SDKs honor this header. Without it they would retry a failed run, repeating its
        // side effects and costs.
        headers.insert(
            "x-should-retry",
            HeaderValue::from_static(if self.may_retry { "true" } else { "false" }),
        );
        if self.may_retry {
            headers.insert(header::RETRY_AFTER, HeaderValue::from(1));
        } else if self.status == StatusCode::UNAUTHORIZED {
            headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}
