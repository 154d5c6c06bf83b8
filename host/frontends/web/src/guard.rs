//! Access control, which keeps out other local users, other sites, and DNS rebinding.
//!
//! The token is sent in a header, because a cookie would also go to every other port of this host.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use harness_base::{Error, Result};
use harness_http::Connection;
use serde_json::json;
use subtle::ConstantTimeEq;

const TICKET_TTL: Duration = Duration::from_secs(120);
const ALLOWED_HOSTS: [&str; 3] = ["127.0.0.1", "localhost", "[::1]"];
const NO_TOKEN: &str =
    "This page has no valid token. Open the address that harness printed when it started.";

/// The content security policy. Even if text were injected as markup, it could not run or load
/// anything.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";
const HEADERS: [(&str, &str); 7] = [
    ("content-security-policy", POLICY),
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "no-referrer"),
    ("x-content-type-options", "nosniff"),
    ("x-dns-prefetch-control", "off"),
];

pub(crate) struct Guard {
    token: String,
    /// A single-use secret and the time it was issued. It can be exchanged for the token until
    /// `TICKET_TTL` has passed.
    ticket: Mutex<Option<(String, Instant)>>,
}

impl Guard {
    pub(crate) fn new() -> Result<Self> {
        Ok(Self { token: secret()?, ticket: Mutex::default() })
    }

    pub(crate) fn token(&self) -> &str {
        &self.token
    }

    pub(crate) fn issue_ticket(&self) -> Result<String> {
        let ticket = secret()?;
        *self.ticket.lock().unwrap_or_else(PoisonError::into_inner) =
            Some((ticket.clone(), Instant::now()));
        Ok(ticket)
    }

    /// Combines the routers behind the `Host` and `Origin` checks. `private` also requires the
    /// token, and `public` must serve no user data.
    pub(crate) fn protect(self: Arc<Self>, public: Router, private: Router) -> Router {
        private
            .route_layer(middleware::from_fn_with_state(Arc::clone(&self), require_token))
            .route("/api/enter", post(enter).with_state(self))
            .merge(public)
            .layer(middleware::from_fn(require_same_origin))
    }
}

async fn require_same_origin(request: Request, next: Next) -> Response {
    let mut response = match rejection_reason(request.headers()) {
        Some(rejection_reason) => (StatusCode::FORBIDDEN, rejection_reason).into_response(),
        None => next.run(request).await,
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

fn rejection_reason(headers: &HeaderMap) -> Option<&'static str> {
    let text = |name| headers.get(name).map(|it| it.to_str().unwrap_or_default());
    let host = text(header::HOST).unwrap_or_default();
    // Accept any port, since a tunnel may forward from a different one.
    if host.contains('@')
        || !host.parse::<Authority>().is_ok_and(|it| ALLOWED_HOSTS.contains(&it.host()))
    {
        return Some("This server answers only as 127.0.0.1 or localhost.");
    }
    let is_foreign =
        text(header::ORIGIN).is_some_and(|it| it.strip_prefix("http://") != Some(host));
    is_foreign.then_some("This server answers only its own page.")
}

async fn require_token(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    if !has_bearer_token(request.headers(), &guard.token) {
        return (StatusCode::UNAUTHORIZED, NO_TOKEN).into_response();
    }
    request.extensions().get().into_iter().for_each(Connection::keep_until_answered);
    next.run(request).await
}

/// Exchanges a valid ticket, or the token itself, for the token and the message size limit.
async fn enter(State(guard): State<Arc<Guard>>, headers: HeaderMap) -> Response {
    let mut ticket = guard.ticket.lock().unwrap_or_else(PoisonError::into_inner);
    let used = ticket.take_if(|(ticket, issued)| {
        has_bearer_token(&headers, ticket) && issued.elapsed() < TICKET_TTL
    });
    if used.is_none() && !has_bearer_token(&headers, &guard.token) {
        return (StatusCode::UNAUTHORIZED, NO_TOKEN).into_response();
    }
    Json(json!({"token": guard.token, "max_message_bytes": harness_chat::MAX_MESSAGE_BYTES}))
        .into_response()
}

fn has_bearer_token(headers: &HeaderMap, secret: &str) -> bool {
    let given =
        headers.get(header::AUTHORIZATION).and_then(|it| it.as_bytes().strip_prefix(b"Bearer "));
    given.is_some_and(|given| given.ct_eq(secret.as_bytes()).into())
}

fn secret() -> Result<String> {
    let mut bytes = [0; 24];
    getrandom::fill(&mut bytes).map_err(|error| {
        Error::failed(format_args!("no token can be made: {error}")).with_source(error)
    })?;
    Ok(hex::encode(bytes))
}

impl std::fmt::Debug for Guard {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Guard").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_ticket_is_good_only_while_it_is_young() {
        for (age, status) in
            [(TICKET_TTL / 2, StatusCode::OK), (TICKET_TTL, StatusCode::UNAUTHORIZED)]
        {
            let guard = Guard::new().unwrap();
            *guard.ticket.lock().unwrap() = Some(("ticket".into(), Instant::now() - age));
            let bearer = (header::AUTHORIZATION, HeaderValue::from_static("Bearer ticket"));
            let response = enter(State(guard.into()), HeaderMap::from_iter([bearer])).await;
            assert_eq!(response.status(), status);
        }
    }
}
