//! One POST to a model's server, and its streamed answer.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use harness_http::{retry_after, root_cause};
use http_body::{Frame, SizeHint};
use reqwest::header::{self, HeaderMap, HeaderValue};
use url::Url;

use crate::ModelError;

/// Reading a body to its end lets the next request use the same connection.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(50);
const MAX_REPLY_MIB: usize = 128;
const MAX_ERROR_BYTES: usize = 64 << 10;

/// Where a model is served.
#[derive(Clone)]
pub struct Endpoint {
    pub base_url: Url,
    pub api_key: Option<String>,
    /// How long the server may stay silent.
    pub timeout: Duration,
}

#[derive(Debug)]
pub(crate) struct Client {
    http: reqwest::Client,
    url: Url,
    endpoint: Endpoint,
}

/// A request that the server did not accept.
pub(crate) struct Refusal {
    pub(crate) status: u16,
    pub(crate) body: String,
    retry_after: Option<Duration>,
}

pub(crate) struct Answer<'a> {
    client: &'a Client,
    response: reqwest::Response,
    received: usize,
}

impl Client {
    /// `route` is added to the base URL, unless that already ends in it.
    pub(crate) fn new(endpoint: Endpoint, route: &str) -> Result<Self, ModelError> {
        let mut url = endpoint.base_url.clone();
        url.set_path(&format!(
            "{}{route}",
            endpoint.base_url.path().trim_end_matches('/').trim_end_matches(route)
        ));

        let mut headers = HeaderMap::from_iter([(
            header::CONTENT_TYPE,
            HeaderValue::from_static("application/json"),
        )]);
        if let Some(key) = &endpoint.api_key {
            let mut bearer = HeaderValue::try_from(format!("Bearer {key}")).map_err(|_| {
                ModelError::permanent("the API key has a character that no key has\nCopy it again.")
            })?;
            bearer.set_sensitive(true);
            headers.insert(header::AUTHORIZATION, bearer);
        }
        let builder =
            harness_http::client_for(&url).default_headers(headers).read_timeout(endpoint.timeout);
        let http = builder.build().map_err(|error| {
            ModelError::permanent(format!("HTTP cannot be set up: {}", root_cause(&error)))
        })?;
        Ok(Self { http, url, endpoint })
    }

    /// Sends the pieces as one body, without joining them.
    pub(crate) async fn post(
        &self,
        pieces: [Bytes; 2],
    ) -> Result<Result<Answer<'_>, Refusal>, ModelError> {
        let request =
            self.http.post(self.url.clone()).body(reqwest::Body::wrap(Pieces(pieces.into())));
        let response = request.send().await.map_err(|error| self.failed(&error))?;
        let status = response.status();
        tracing::debug!(%status, "the model's server answered");
        if status.is_redirection() {
            let target =
                response.headers().get(header::LOCATION).and_then(|target| target.to_str().ok());
            let target = target.unwrap_or("elsewhere");
            return Err(ModelError::permanent(format!(
                "{} redirects to {target}\nSet the base URL to where it leads.",
                self.origin()
            )));
        }
        let retry_after = retry_after(response.headers());
        let mut answer = Answer { client: self, response, received: 0 };
        if status.is_success() {
            return Ok(Ok(answer));
        }
        let mut body = Vec::new();
        while let (true, Ok(Some(piece))) = (body.len() < MAX_ERROR_BYTES, answer.next().await) {
            body.extend(piece);
        }
        Ok(Err(Refusal {
            status: status.as_u16(),
            body: String::from_utf8_lossy(&body).into_owned(),
            retry_after,
        }))
    }

    /// Servers quote the key that they refuse, and errors end up in logs.
    pub(crate) fn without_key(&self, mut error: ModelError) -> ModelError {
        // A shorter one is a placeholder for a local server, and may be an ordinary word.
        if let Some(key) = self.endpoint.api_key.as_ref().filter(|key| key.len() >= 8) {
            error.message = error.message.replace(key, "[key]");
        }
        error
    }

    fn failed(&self, error: &reqwest::Error) -> ModelError {
        let (origin, cause) = (self.origin(), root_cause(error));
        if cause.contains("certificate") {
            ModelError::permanent(format!(
                "{origin} is not trusted: {cause}\nAdd its certificate to the system's, or set SSL_CERT_FILE."
            ))
        } else if error.is_connect() {
            ModelError::transient(format!(
                "cannot connect to {origin}: {cause}\nCheck the base URL, and that the server is running."
            ))
        } else if error.is_timeout() {
            ModelError::transient(format!(
                "{origin} was silent for {} s (model_timeout_seconds)",
                self.endpoint.timeout.as_secs()
            ))
        } else {
            ModelError::transient(format!("the connection to {origin} broke: {cause}"))
        }
    }

    /// The rest of a URL can hold a password or a key.
    fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }
}

impl From<Refusal> for ModelError {
    fn from(refusal: Refusal) -> Self {
        Self::reported(Some(refusal.status), &refusal.body, refusal.retry_after)
    }
}

impl Answer<'_> {
    pub(crate) async fn next(&mut self) -> Result<Option<Bytes>, ModelError> {
        let piece = self.response.chunk().await.map_err(|error| self.client.failed(&error))?;
        self.received += piece.as_ref().map_or(0, Bytes::len);
        if self.received > MAX_REPLY_MIB << 20 {
            return Err(ModelError::permanent(format!(
                "the reply passed {MAX_REPLY_MIB} MiB\nSet `max_output_tokens`."
            )));
        }
        Ok(piece)
    }

    pub(crate) async fn drain(mut self) {
        let _ = tokio::time::timeout(DRAIN_TIMEOUT, async {
            while let Ok(Some(_)) = self.next().await {}
        })
        .await;
    }
}

struct Pieces(VecDeque<Bytes>);

impl http_body::Body for Pieces {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        Poll::Ready(self.0.pop_front().map(|piece| Ok(Frame::data(piece))))
    }

    /// Exact, so that the request has a `Content-Length`; not every server reads chunks.
    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.0.iter().map(|piece| piece.len() as u64).sum())
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Endpoint")
            .field("host", &self.base_url.host_str())
            .finish_non_exhaustive()
    }
}
