//! The HTTP client for one server. It sends the login's token, and refreshes that when it is due
//! or is refused.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use futures_util::stream::BoxStream;
use reqwest::StatusCode;
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::model::ClientJsonRpcMessage;
use rmcp::transport::streamable_http_client::{
    AuthRequiredError, StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse,
};
use sse_stream::Sse;

use crate::Endpoint;
use crate::connection::Changes;
use crate::oauth::Tokens;

pub(crate) type HttpError = StreamableHttpError<reqwest::Error>;
pub(crate) type Events = BoxStream<'static, Result<Sse, sse_stream::Error>>;
type Headers = HashMap<HeaderName, HeaderValue>;

#[derive(Clone)]
pub(crate) struct HttpClient {
    client: reqwest::Client,
    tokens: Option<Arc<Tokens>>,
    changes: Changes,
}

impl HttpClient {
    pub(crate) fn new(name: &str, endpoint: &Endpoint, changes: Changes) -> reqwest::Result<Self> {
        let client = harness_net::client::client_for(&endpoint.url);
        let tokens = endpoint.logins.clone().map(|it| Tokens::new(name, endpoint, it).into());
        Ok(Self {
            client: client.default_headers(endpoint.headers.clone()).build()?,
            tokens,
            changes,
        })
    }

    /// Sends a request with the current token, and once more if that is refused and there is a
    /// newer one.
    async fn authorized<T, F>(&self, send: impl Fn(Option<String>) -> F) -> Result<T, HttpError>
    where
        F: Future<Output = Result<T, HttpError>>,
    {
        let Some(tokens) = &self.tokens else { return self.interpret(send(None).await) };
        let token = tokens.current().await;
        let outcome = self.interpret(send(token.clone()).await);
        let newer = match &outcome {
            Err(HttpError::AuthRequired(_)) => tokens.replace(token.clone()).await,
            // A refresh would not help, but the user may have logged in again with more scopes.
            Err(HttpError::InsufficientScope(_)) => tokens.replace(None).await,
            _ => return outcome,
        };
        match newer.map_err(not_renewed)? {
            newer @ Some(_) if newer != token => self.interpret(send(newer).await),
            _ => outcome,
        }
    }

    fn interpret<T>(&self, outcome: Result<T, HttpError>) -> Result<T, HttpError> {
        let is_unauthorized = match &outcome {
            // rmcp takes a 401 for a refusal only if it has a `WWW-Authenticate` header.
            Err(HttpError::UnexpectedServerResponse(text)) => text.starts_with("HTTP 401"),
            Err(HttpError::Client(error)) => error.status() == Some(StatusCode::UNAUTHORIZED),
            // The server was restarted. rmcp opens a new session by itself.
            Err(HttpError::SessionExpired) => {
                self.changes.note();
                false
            }
            _ => false,
        };
        match is_unauthorized {
            true => Err(HttpError::AuthRequired(AuthRequiredError::new(String::new()))),
            false => outcome,
        }
    }
}

impl StreamableHttpClient for HttpClient {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, HttpError> {
        self.authorized(|token| {
            self.client.post_message(
                uri.clone(),
                message.clone(),
                session.clone(),
                token,
                headers.clone(),
            )
        })
        .await
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<(), HttpError> {
        self.authorized(|token| {
            self.client.delete_session(uri.clone(), session.clone(), token, headers.clone())
        })
        .await
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<Events, HttpError> {
        self.authorized(|token| {
            self.client.get_stream(
                uri.clone(),
                session.clone(),
                last_event.clone(),
                token,
                headers.clone(),
            )
        })
        .await
    }
}

fn not_renewed(error: harness_base::Error) -> HttpError {
    io::Error::other(error.to_string()).into()
}
