//! One session with a server, in whichever revision of the protocol it speaks.

use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{ClientCapabilities, ClientConfig, Implementation, ProtocolVersion};
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{Peer, RoleClient};

use crate::program::Running;
use crate::{Address, silence};

pub(crate) struct Connection {
    service: RunningService<RoleClient, ClientConfig>,
    process: Option<Running>,
}

/// Its cause, and whether time ran out.
struct Failure(String, bool);

impl Connection {
    /// Fails with what completes "the server …".
    pub(crate) async fn open(address: &Address, patience: Duration) -> Result<Self, String> {
        let newest = ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::LATEST],
            legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
        };
        let outcome = match Self::try_open(address, newest, patience).await {
            // Some older servers end at a first message that is not the handshake.
            Err(Failure(_, false)) => {
                Self::try_open(address, ClientLifecycleMode::Initialize, patience).await
            }
            outcome => outcome,
        };
        outcome.map_err(|failure| failure.0)
    }

    pub(crate) fn peer(&self) -> &Peer<RoleClient> {
        self.service.peer()
    }

    /// With what its program has to say to it.
    pub(crate) async fn explain(&self, cause: &str) -> String {
        explained(cause, self.process.as_ref()).await
    }

    async fn try_open(
        address: &Address,
        lifecycle: ClientLifecycleMode,
        patience: Duration,
    ) -> Result<Self, Failure> {
        let client = ClientConfig::new(
            ClientCapabilities::default(),
            Implementation::new("harness", env!("CARGO_PKG_VERSION")),
        )
        .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE);
        let not_started =
            |error: &dyn std::fmt::Display| Failure(format!("did not start: {error}"), false);
        let (opened, process) = match address {
            Address::Program(program) => {
                let (process, pipes) =
                    Arc::clone(program).start().await.map_err(|it| not_started(&it))?;
                (
                    tokio::time::timeout(patience, client.serve_with_lifecycle(pipes, lifecycle))
                        .await,
                    Some(process),
                )
            }
            Address::Url(url, headers) => {
                let http = harness_http::client_for(url)
                    .default_headers(headers.clone())
                    .build()
                    .map_err(|it| not_started(&it))?;
                let transport = StreamableHttpClientTransport::with_client(
                    http,
                    StreamableHttpClientTransportConfig::with_uri(url.as_str()),
                );
                (
                    tokio::time::timeout(
                        patience,
                        client.serve_with_lifecycle(transport, lifecycle),
                    )
                    .await,
                    None,
                )
            }
        };
        let (cause, is_late) = match opened {
            Ok(Ok(service)) => return Ok(Self { service, process }),
            Ok(Err(error)) if error.is_authorization_required() => (
                "wants a key, or another one. Set `bearer_variable` or `headers`".to_owned(),
                false,
            ),
            Ok(Err(error)) => (format!("did not answer in MCP: {}", cause_of(&error)), false),
            Err(_) => (silence(patience, "start_timeout_seconds"), true),
        };
        Err(Failure(explained(&cause, process.as_ref()).await, is_late))
    }
}

fn cause_of(error: &ClientInitializeError) -> String {
    match error {
        // It names no source, and its own message is full of Rust's types.
        ClientInitializeError::TransportError { error, .. } => harness_http::root_cause(error),
        error => harness_http::root_cause(error),
    }
}

async fn explained(cause: &str, process: Option<&Running>) -> String {
    match process {
        Some(process) => format!("{cause}.{}", process.last_words().await),
        None => format!("{cause}."),
    }
}

impl std::fmt::Debug for Connection {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Connection").finish_non_exhaustive()
    }
}
