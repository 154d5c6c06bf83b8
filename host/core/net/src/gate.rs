//! How a session has the last word on what a package sends. A [`Permit`](crate::Permit) decides
//! where a request may go at all, and its gate then judges what the request holds.

use bytes::Bytes;
use http::{HeaderMap, Method, Response};
use tokio_util::sync::CancellationToken;
use url::Url;

use crate::HostPort;

/// A request that is about to be sent. Not even its host's name was looked up yet.
#[derive(Debug, Clone)]
pub struct Outgoing {
    pub method: Method,
    pub url: Url,
    pub place: HostPort,
    /// The package's own headers.
    pub headers: HeaderMap,
    pub body: Bytes,
    /// The names of the package's secrets that will be added.
    pub key_names: Vec<String>,
}

/// Judges a package's requests. An error is a message for the model.
#[async_trait::async_trait]
pub trait Gate: Send + Sync {
    /// Decides whether a request is sent, which may mean asking the user. It may remove headers.
    async fn admit(&self, request: &mut Outgoing) -> Result<(), String>;

    /// Sees a response before the package does.
    async fn observe(&self, request: &Outgoing, response: &Response<Bytes>);
}

/// Judges all that a filtered process does through its proxy.
#[async_trait::async_trait]
pub trait ProxyGate: Gate {
    /// Decides whether a tunnel is opened. It is closed when the returned token is cancelled.
    async fn admit_tunnel(&self, place: &HostPort) -> Result<CancellationToken, String>;

    /// Learns that the process is about to reach a server of the session's own.
    fn note_own_server(&self, place: &HostPort);

    /// Learns why a request or a tunnel failed.
    fn note_error(&self, error: &crate::Error);
}
