//! The HTTP client that sends requests to a model's server and streams the responses.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::fmt;
use std::ops::ControlFlow;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use harness_config::model::DialectName;
use harness_net::client::{retry_after, root_cause};
use http_body::{Frame, SizeHint};
use reqwest::Method;
use reqwest::header::{self, HeaderMap, HeaderValue};
use serde_json::Value;
use tokio::sync::OnceCell;
use url::Url;

use crate::auth::{Authenticator, header_name, secret_value};
use crate::dialect::{self, Dialect};
use crate::{Auth, AwsProfile, ErrorKind, ModelError};

/// How long to spend reading a body to its end, which lets the next request reuse the connection.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(50);
const MAX_REPLY_MIB: usize = 128;
const MAX_ERROR_BYTES: usize = 64 << 10;
/// A model that hides its thinking may send only keep-alives for this many times the timeout.
const KEEP_ALIVE_TIMEOUTS: u32 = 4;
/// The placeholder for the AWS region in a base URL's host. The URL parser lowercases hosts.
const REGION: &str = ".region.";
const ABANDONED: &str = "the response was abandoned";

/// Where a model is served.
#[derive(Clone)]
pub struct Endpoint {
    pub base_url: Url,
    /// The AWS profile that supplies the region, if the host contains `.REGION.`.
    pub aws: Option<AwsProfile>,
    pub auth: Auth,
    /// The hint to show when the server rejects `auth`.
    pub auth_hint: String,
    pub headers: Vec<(String, String)>,
    /// How long the server may stay silent.
    pub timeout: Duration,
    /// For a header that was not sent, the hint to show when an error names it.
    pub header_hints: Vec<(String, String)>,
    pub inspector: Option<Inspector>,
}

/// Sees the headers and the first bytes of each response. `Break` abandons the response.
pub type Inspector = Arc<dyn Fn(&HeaderMap, &[u8]) -> ControlFlow<()> + Send + Sync>;

/// Finds the dialect whose route ends this path.
pub fn dialect_of_path(path: &str) -> Option<DialectName> {
    dialect::of_path(path)
}

/// Returns the path that a dialect's own SDKs append to a base URL from their environment variable.
pub fn implied_path(name: DialectName) -> Option<&'static str> {
    dialect::named(name).implied_path()
}

/// Returns the header in which a dialect sends the key, unless the key is a bearer token.
pub fn key_header(name: DialectName) -> Option<&'static str> {
    dialect::named(name).key_header()
}

pub(crate) struct Client {
    /// The client and the resolved base URL. They are built lazily, as a fallback may never be
    /// used.
    connection: OnceCell<(reqwest::Client, Url)>,
    dialect: &'static dyn Dialect,
    headers: HeaderMap,
    authenticator: Authenticator,
    endpoint: Endpoint,
}

/// A response with an error status.
pub(crate) struct Rejection {
    pub(crate) status: u16,
    pub(crate) body: String,
    retry_after: Option<Duration>,
}

/// A response body that is read in chunks, up to a size limit.
pub(crate) struct ResponseBody<'a> {
    client: &'a Client,
    response: reqwest::Response,
    received: usize,
}

impl Client {
    pub(crate) fn new(
        endpoint: Endpoint,
        dialect: &'static dyn Dialect,
    ) -> Result<Self, ModelError> {
        let authenticator = Authenticator::new(endpoint.auth.clone())?;
        let mut headers = HeaderMap::new();
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
        for (name, value) in dialect.headers() {
            headers.insert(*name, HeaderValue::from_static(value));
        }
        for (name, value) in &endpoint.headers {
            headers.insert(header_name(name)?, secret_value(value)?);
            // Register each word, because a server quotes the key without its "Bearer" prefix.
            value.split_whitespace().for_each(|word| authenticator.register_secret(word));
        }
        let url = &endpoint.base_url;
        let keys = url.query_pairs().filter(|(name, _)| name != "api-version");
        keys.for_each(|(_, value)| authenticator.register_secret(&value));
        url.password().into_iter().for_each(|password| authenticator.register_secret(password));
        Ok(Self { connection: OnceCell::new(), dialect, headers, authenticator, endpoint })
    }

    /// Sends the pieces as one body, without joining them.
    pub(crate) async fn post(
        &self,
        body: Vec<Bytes>,
    ) -> Result<Result<ResponseBody<'_>, Rejection>, ModelError> {
        let send = || self.send(Method::POST, self.dialect.route(), &body);
        match send().await? {
            Err(Rejection { status: 401 | 403, .. }) if self.authenticator.renew().await => {
                send().await
            }
            outcome => Ok(outcome),
        }
    }

    pub(crate) async fn models(&self) -> Result<Vec<String>, ModelError> {
        let list = self.query(self.dialect.models_route(), None).await?;
        let ids = list["data"].as_array().into_iter().flatten().filter_map(|it| it["id"].as_str());
        Ok(ids.map(|id| id.trim_start_matches("models/").to_owned()).collect())
    }

    /// Gets a route, or posts `json` to it. An answer that is not JSON is returned as null.
    pub(crate) async fn query(
        &self,
        route: &str,
        json: Option<Value>,
    ) -> Result<Value, ModelError> {
        let method = if json.is_some() { Method::POST } else { Method::GET };
        let json = json.map(|json| Bytes::from(json.to_string()));
        let mut response_body = self.send(method, route, json.as_slice()).await??;
        let mut body = Vec::new();
        while let Some(piece) = response_body.next().await? {
            body.extend(piece);
        }
        Ok(serde_json::from_slice(&body).unwrap_or_default())
    }

    async fn connect(&self) -> Result<(reqwest::Client, Url), ModelError> {
        let Endpoint { base_url, aws, timeout, .. } = &self.endpoint;
        let mut url = base_url.clone();
        if let Some((aws, host)) =
            aws.as_ref().zip(base_url.host_str().filter(|it| it.contains(REGION)))
        {
            let host = host.replacen(REGION, &format!(".{}.", aws.region().await?), 1);
            url.set_host(Some(&host))
                .map_err(|error| ModelError::permanent(format!("{host}: {error}")))?;
        }
        // A base URL may end in a route already.
        let route =
            dialect::of_path(base_url.path()).map_or("", |name| dialect::named(name).route());
        url.set_path(base_url.path().trim_end_matches('/').trim_end_matches(route));
        let http = harness_net::client::client_for(&url).read_timeout(*timeout).build().map_err(
            |error| ModelError::permanent(format!("HTTP cannot be set up: {}", root_cause(&error))),
        )?;
        Ok((http, url))
    }

    async fn send(
        &self,
        method: Method,
        route: &str,
        body: &[Bytes],
    ) -> Result<Result<ResponseBody<'_>, Rejection>, ModelError> {
        let (http, base) = self.connection.get_or_try_init(|| self.connect()).await?;
        let mut url = base.clone();
        let (path, query) = route.split_once('?').unwrap_or((route, ""));
        url.set_path(&format!("{}{path}", base.path().trim_end_matches('/')));
        if base.query().is_none() && !query.is_empty() {
            url.set_query(Some(query));
        }
        let mut request = http.request(method, url).headers(self.headers.clone());
        if !body.is_empty() {
            request =
                request.body(reqwest::Body::wrap(SegmentedBody(body.iter().cloned().collect())));
        }
        let mut request = request.build().map_err(|error| self.failed(&error))?;
        self.authenticator.authorize(&mut request, body).await?;
        let response = http.execute(request).await.map_err(|error| self.failed(&error))?;
        let status = response.status();
        tracing::debug!(%status, "the model's server answered");
        if status.is_redirection() {
            let target =
                response.headers().get(header::LOCATION).and_then(|target| target.to_str().ok());
            let target = target.unwrap_or("elsewhere");
            return Err(ModelError::permanent(format!("{} redirects to {target}", self.origin()))
                .with_hint("Set the base URL to where it leads."));
        }
        let retry_after = retry_after(response.headers());
        let mut response_body = ResponseBody { client: self, response, received: 0 };
        if status.is_success() {
            return Ok(Ok(response_body));
        }
        let mut body = Vec::new();
        while let (true, Ok(Some(piece))) =
            (body.len() < MAX_ERROR_BYTES, response_body.next().await)
        {
            body.extend(piece);
        }
        Ok(Err(Rejection {
            status: status.as_u16(),
            body: String::from_utf8_lossy(&body).into_owned(),
            retry_after,
        }))
    }

    /// Redacts secrets from an error, and adds the hint if the credentials were rejected or a
    /// header is missing.
    pub(crate) fn redact_and_hint(&self, error: ModelError) -> ModelError {
        let error = ModelError { message: self.authenticator.redact(&error.message), ..error };
        let mut header_hints = self.endpoint.header_hints.iter();
        if let Some((_, hint)) = header_hints.find(|(name, _)| error.message.contains(name)) {
            return error.with_hint(hint);
        }
        match error.kind {
            ErrorKind::Unauthorized => error.with_hint(&self.endpoint.auth_hint),
            _ => error,
        }
    }

    /// Fails if a server has sent nothing but keep-alives for too long.
    pub(crate) fn check_idle_timeout(&self, idle: Duration) -> Result<(), ModelError> {
        if idle <= self.endpoint.timeout * KEEP_ALIVE_TIMEOUTS {
            return Ok(());
        }
        Err(ModelError::transient(format!(
            "{} sent only keep-alives for {} s",
            self.origin(),
            idle.as_secs()
        ))
        .with_hint("If the model is only slow, raise `model_timeout_seconds`."))
    }

    fn failed(&self, error: &reqwest::Error) -> ModelError {
        let origin = self.origin();
        let cause = root_cause(error);
        if cause.contains("certificate") {
            ModelError::permanent(format!("{origin} is not trusted: {cause}"))
                .with_hint("Add its certificate to the system's, or set SSL_CERT_FILE.")
        } else if error.is_connect() {
            ModelError::transient(format!("cannot connect to {origin}: {cause}"))
                .with_hint("Check the base URL, and that the server is running.")
        } else if error.is_timeout() {
            ModelError::transient(format!(
                "{origin} was silent for {} s",
                self.endpoint.timeout.as_secs()
            ))
            .with_hint("If the model is only slow, raise `model_timeout_seconds`.")
        } else {
            ModelError::transient(format!("the connection to {origin} broke: {cause}"))
        }
    }

    /// Returns only the scheme, host and port, because the rest of a URL can hold a password or a
    /// key.
    fn origin(&self) -> String {
        let url = self.connection.get().map_or(&self.endpoint.base_url, |(_, url)| url);
        url.origin().ascii_serialization()
    }
}

/// Whether the error is that an [`Inspector`] abandoned the response.
pub fn is_abandoned(error: &ModelError) -> bool {
    error.cause() == ABANDONED
}

impl From<Rejection> for ModelError {
    fn from(rejection: Rejection) -> Self {
        Self::reported(Some(rejection.status), &rejection.body, rejection.retry_after)
    }
}

impl ResponseBody<'_> {
    pub(crate) async fn next(&mut self) -> Result<Option<Bytes>, ModelError> {
        let piece = self.response.chunk().await.map_err(|error| self.client.failed(&error))?;
        if let (0, Some(inspect), Some(start)) =
            (self.received, &self.client.endpoint.inspector, &piece)
            && inspect(self.response.headers(), start).is_break()
        {
            return Err(ModelError::transient(ABANDONED));
        }
        self.received += piece.as_ref().map_or(0, Bytes::len);
        if self.received > MAX_REPLY_MIB << 20 {
            return Err(ModelError::permanent(format!("the reply passed {MAX_REPLY_MIB} MiB"))
                .with_hint("Set `max_output_tokens`."));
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

/// A request body that is sent from several buffers without joining them.
struct SegmentedBody(VecDeque<Bytes>);

impl http_body::Body for SegmentedBody {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        Poll::Ready(self.0.pop_front().map(|piece| Ok(Frame::data(piece))))
    }

    /// Gives the exact size, so that the request has a `Content-Length`. Not every server accepts
    /// chunked encoding.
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

impl fmt::Debug for Client {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.endpoint.fmt(formatter)
    }
}
