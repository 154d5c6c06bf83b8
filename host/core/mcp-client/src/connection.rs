//! One session with a server, in whichever revision of the protocol it speaks.

use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{ClientCapabilities, ClientConfig, Implementation, ProtocolVersion};
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{Peer, RoleClient};

use crate::program::ServerProcess;
use crate::{Address, timeout_message};

pub(crate) struct Connection {
    service: RunningService<RoleClient, ClientConfig>,
    process: Option<ServerProcess>,
}

/// Why an attempt to connect failed.
struct Failure {
    cause: String,
    timed_out: bool,
}

impl Connection {
    /// Connects to the server. An error's text is written to follow the words "the server".
    pub(crate) async fn open(address: &Address, start_timeout: Duration) -> Result<Self, String> {
        let newest = ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::LATEST],
            legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
        };
        let outcome = match Self::try_open(address, newest, start_timeout).await {
            // Some older servers exit if the first message is not the `initialize` handshake.
            Err(Failure { timed_out: false, .. }) => {
                Self::try_open(address, ClientLifecycleMode::Initialize, start_timeout).await
            }
            outcome => outcome,
        };
        outcome.map_err(|failure| failure.cause)
    }

    pub(crate) fn peer(&self) -> &Peer<RoleClient> {
        self.service.peer()
    }

    /// Returns `cause`, followed by the exit code and stderr of the server's process, if any.
    pub(crate) async fn explain(&self, cause: &str) -> String {
        with_exit_details(cause, self.process.as_ref()).await
    }

    async fn try_open(
        address: &Address,
        lifecycle: ClientLifecycleMode,
        start_timeout: Duration,
    ) -> Result<Self, Failure> {
        let client = ClientConfig::new(
            ClientCapabilities::default(),
            Implementation::new("harness", env!("CARGO_PKG_VERSION")),
        )
        .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE);
        let not_started = |error: &dyn std::fmt::Display| Failure {
            cause: format!("did not start: {error}"),
            timed_out: false,
        };
        let (opened, process) = match address {
            Address::Program(program) => {
                let (process, pipes) =
                    Arc::clone(program).start().await.map_err(|it| not_started(&it))?;
                (
                    tokio::time::timeout(
                        start_timeout,
                        client.serve_with_lifecycle(pipes, lifecycle),
                    )
                    .await,
                    Some(process),
                )
            }
            Address::Url(url, headers) => {
                let http = harness_net::client::client_for(url)
                    .default_headers(headers.clone())
                    .build()
                    .map_err(|it| not_started(&it))?;
                let transport = StreamableHttpClientTransport::with_client(
                    http,
                    StreamableHttpClientTransportConfig::with_uri(url.as_str()),
                );
                (
                    tokio::time::timeout(
                        start_timeout,
                        client.serve_with_lifecycle(transport, lifecycle),
                    )
                    .await,
                    None,
                )
            }
        };
        let (cause, timed_out) = match opened {
            Ok(Ok(service)) => return Ok(Self { service, process }),
            Ok(Err(error)) if error.is_authorization_required() => (
                "wants a key, or another one. Set `bearer_variable` or `headers`".to_owned(),
                false,
            ),
            Ok(Err(error)) => (format!("did not answer in MCP: {}", cause_of(&error)), false),
            Err(_) => (timeout_message(start_timeout, "start_timeout_seconds"), true),
        };
        Err(Failure { cause: with_exit_details(&cause, process.as_ref()).await, timed_out })
    }
}

fn cause_of(error: &ClientInitializeError) -> String {
    match error {
        // This variant has no `source()`, and its own message is full of Rust type names.
        ClientInitializeError::TransportError { error, .. } => {
            harness_net::client::root_cause(error)
        }
        error => harness_net::client::root_cause(error),
    }
}

async fn with_exit_details(cause: &str, process: Option<&ServerProcess>) -> String {
    match process {
        Some(process) => format!("{cause}.{}", process.exit_details().await),
        None => format!("{cause}."),
    }
}

impl std::fmt::Debug for Connection {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Connection").finish_non_exhaustive()
    }
}
