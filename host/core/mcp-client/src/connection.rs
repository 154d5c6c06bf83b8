//! One session with a server, in whichever revision of the protocol it speaks.

use std::error::Error;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use harness_base::lock;
use harness_config::McpTransport;
use harness_net::client::root_cause;
use rmcp::model::{
    ClientCapabilities, ClientConfig, Implementation, ProtocolVersion, ServerCapabilities,
    SubscriptionFilter,
};
use rmcp::service::{
    ClientCacheConfig, ClientInitializeError, ClientLifecycleMode, ClientServiceExt,
    NotificationContext, RunningService,
};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{ClientHandler, Peer, RoleClient};
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::address::timeout_message;
use crate::http::HttpClient;
use crate::program::ServerProcess;
use crate::sse::SseTransport;
use crate::{Address, Endpoint, Failure};

/// How long to wait for a server to confirm that it will report changes.
const SUBSCRIBE_WAIT: Duration = Duration::from_secs(2);

type Service = RunningService<RoleClient, Changes>;

pub(crate) struct Connection {
    service: Service,
    process: Option<ServerProcess>,
    /// The task that reads the subscription to changes. It ends when this is dropped.
    subscription: Mutex<JoinSet<()>>,
}

/// Whether a server's tools or prompts may have changed since they were last listed. Clones share
/// the answer.
#[derive(Debug, Clone, Default)]
pub(crate) struct Changes(Arc<AtomicBool>);

/// Why an attempt to connect failed.
enum OpenError {
    /// The server may not know the newest revision.
    Handshake(Failure),
    Final(Failure),
}

impl Connection {
    /// Connects to the server `name`. It reports to `changes` from then on.
    pub(crate) async fn open(
        name: &str,
        address: &Address,
        changes: &Changes,
        limit: Duration,
    ) -> Result<Self, Failure> {
        let attempt = |lifecycle| Self::try_open(name, address, changes.clone(), lifecycle, limit);
        let newest = ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::LATEST],
            legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
        };
        let outcome = match address {
            Address::Url(endpoint) if endpoint.transport == McpTransport::Sse => {
                attempt(ClientLifecycleMode::Initialize).await
            }
            _ => match attempt(newest).await {
                // Some older servers exit if the first message is not the `initialize` handshake.
                Err(OpenError::Handshake(_)) => attempt(ClientLifecycleMode::Initialize).await,
                outcome => outcome,
            },
        };
        let connection = outcome.map_err(|(OpenError::Handshake(it) | OpenError::Final(it))| it)?;
        // The model reads a resource again because it expects a change.
        connection.peer().set_response_cache_config(ClientCacheConfig::disabled()).await;
        Ok(connection)
    }

    pub(crate) fn peer(&self) -> &Peer<RoleClient> {
        self.service.peer()
    }

    pub(crate) fn capabilities(&self) -> ServerCapabilities {
        self.peer().peer_info().map(|it| it.capabilities.clone()).unwrap_or_default()
    }

    /// Asks the server to report changes to its lists, unless it does so already. Before revision
    /// 2026-07-28 servers report them unasked.
    pub(crate) async fn subscribe(&self) {
        let ServerCapabilities { tools, prompts, .. } = self.capabilities();
        let mut filter = SubscriptionFilter::default();
        filter.tools_list_changed = tools.and_then(|it| it.list_changed).filter(|it| *it);
        filter.prompts_list_changed = prompts.and_then(|it| it.list_changed).filter(|it| *it);
        let version = self.peer().peer_info().map(|it| it.protocol_version.clone());
        let is_subscribed = {
            let mut task = lock(&self.subscription);
            task.try_join_next();
            !task.is_empty()
        };
        if is_subscribed
            || version < Some(ProtocolVersion::V_2026_07_28)
            || filter == SubscriptionFilter::default()
        {
            return;
        }
        if let Ok(Ok(mut subscription)) = timeout(SUBSCRIBE_WAIT, self.peer().listen(filter)).await
        {
            let changes = self.service.service().clone();
            lock(&self.subscription).spawn(async move {
                while let Ok(Some(_)) = subscription.next().await {
                    changes.note();
                }
                // The server may have been restarted, and the next listing subscribes again.
                changes.note();
            });
        }
    }

    /// Returns `cause`, followed by the exit code and stderr of the server's process, if any.
    pub(crate) async fn explain(&self, cause: &str) -> String {
        with_exit_details(cause, self.process.as_ref()).await
    }

    async fn try_open(
        name: &str,
        address: &Address,
        changes: Changes,
        lifecycle: ClientLifecycleMode,
        limit: Duration,
    ) -> Result<Self, OpenError> {
        let (opened, process) = match address {
            Address::Program(program) => {
                let (process, pipes) = Arc::clone(program)
                    .start()
                    .await
                    .map_err(|error| OpenError::Final(format!("did not start: {error}").into()))?;
                let opening = async {
                    changes.serve_with_lifecycle(pipes, lifecycle).await.map_err(cause_of)
                };
                (timeout(limit, opening).await, Some(process))
            }
            Address::Url(endpoint) => {
                (timeout(limit, open_endpoint(name, endpoint, changes, lifecycle)).await, None)
            }
        };
        let explain =
            async |cause: String| with_exit_details(&cause, process.as_ref()).await.into();
        match opened {
            Ok(Ok(service)) => Ok(Self { service, process, subscription: Mutex::default() }),
            Ok(Err(error)) => match address.denial(name, &*error) {
                Some(denial) => Err(OpenError::Final(denial)),
                None => {
                    let cause = format!("did not answer in MCP: {}", root_cause(&*error));
                    Err(OpenError::Handshake(explain(cause).await))
                }
            },
            Err(_) => Err(OpenError::Final(
                explain(timeout_message(limit, "start_timeout_seconds")).await,
            )),
        }
    }
}

impl Changes {
    pub(crate) fn note(&self) {
        self.0.store(true, Relaxed);
    }

    pub(crate) fn take(&self) -> bool {
        self.0.swap(false, Relaxed)
    }
}

impl ClientHandler for Changes {
    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.note();
    }

    async fn on_prompt_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.note();
    }

    fn get_info(&self) -> ClientConfig {
        let us = Implementation::new("harness", env!("CARGO_PKG_VERSION"));
        ClientConfig::new(ClientCapabilities::default(), us)
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }
}

async fn open_endpoint(
    name: &str,
    endpoint: &Endpoint,
    changes: Changes,
    lifecycle: ClientLifecycleMode,
) -> Result<Service, Box<dyn Error + Send + Sync>> {
    let client = HttpClient::new(name, endpoint, changes.clone())?;
    let opened = match endpoint.transport {
        McpTransport::Http => {
            let config = StreamableHttpClientTransportConfig::with_uri(endpoint.url.as_str());
            let transport = StreamableHttpClientTransport::with_client(client, config);
            changes.serve_with_lifecycle(transport, lifecycle).await
        }
        McpTransport::Sse => {
            let transport = SseTransport::open(client, &endpoint.url).await?;
            changes.serve_with_lifecycle(transport, lifecycle).await
        }
    };
    opened.map_err(cause_of)
}

/// Unwraps the variants that have no `source()`, and whose own messages say little.
fn cause_of(error: ClientInitializeError) -> Box<dyn Error + Send + Sync> {
    match error {
        ClientInitializeError::TransportError { error, .. } => error.error,
        ClientInitializeError::LegacyFallbackFailed { fallback, .. } => cause_of(*fallback),
        error => error.into(),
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
