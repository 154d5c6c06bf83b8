//! A running server: calls to it, reconnecting after a failure, and keeping its listing current.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use harness_base::lock;
use harness_net::client::root_cause;
use harness_tool::Part;
use rmcp::ServiceError;
use rmcp::model::{CallToolRequestParams, GetPromptRequestParams};
use serde_json::{Map, Value};
use tokio::sync::Mutex;
use tokio::time::timeout;

use crate::address::timeout_message;
use crate::connection::{Changes, Connection};
use crate::listing::Action;
use crate::{Address, Failure, Listing, PromptMessage, content, resources};

/// The timeouts for starting a server and for one tool call.
#[derive(Debug, Clone, Copy)]
pub struct Timeouts {
    pub start: Duration,
    pub call: Duration,
}

/// An MCP server that has been started. After a failure, the next call reconnects to it.
#[derive(Debug)]
pub struct Server {
    name: String,
    address: Address,
    timeouts: Timeouts,
    /// This is `None` after a failure, until the next call reconnects. It stays locked while the
    /// listing is read again, so that no call overtakes that.
    connection: Mutex<Option<Arc<Connection>>>,
    changes: Changes,
    listing: std::sync::Mutex<Arc<Listing>>,
}

/// The futures are boxed, or each crate that awaits one would compile its own copy of most of rmcp.
impl Server {
    /// Connects to the server, and lists its tools and prompts.
    pub fn start(
        name: String,
        address: Address,
        timeouts: Timeouts,
    ) -> BoxFuture<'static, Result<Self, Failure>> {
        Box::pin(async move {
            let server = Self {
                name,
                address,
                timeouts,
                connection: Mutex::default(),
                changes: Changes::default(),
                listing: Default::default(),
            };
            match server.connect().await {
                Ok(_) => Ok(server),
                Err(it) => Err(Failure { cause: server.address.without_secrets(it.cause), ..it }),
            }
        })
    }

    /// Returns what the server offered when it was last asked.
    pub fn listing(&self) -> Arc<Listing> {
        Arc::clone(&lock(&self.listing))
    }

    /// Has the listing read again, for a server that may have changed without saying so.
    pub fn expect_changes(&self) {
        self.changes.note();
    }

    /// Reads the listing again if it may have changed. A server that has ended is left to its next
    /// call, and one that does not answer keeps its listing.
    pub fn refresh(&self) -> BoxFuture<'_, ()> {
        Box::pin(async move {
            self.list_if_changed(&mut *self.connection.lock().await).await;
        })
    }

    /// Calls a tool. An error is a message for the model. To cancel the call, drop the future.
    pub fn call<'a>(
        &'a self,
        tool: &'a str,
        arguments: Map<String, Value>,
    ) -> BoxFuture<'a, Result<Vec<Part>, String>> {
        Box::pin(async move {
            let connection = self.connect().await.map_err(|it| self.describe(it))?;
            let peer = connection.peer();
            let Some(action) = self.listing().tool(tool).map(|it| it.action) else {
                return Err(self.describe(format!("no longer has the tool {tool}.").into()));
            };
            let request = async {
                match action {
                    Action::Call => {
                        let call = CallToolRequestParams::new(tool.to_owned());
                        peer.call_tool(call.with_arguments(arguments)).await.map(content::to_parts)
                    }
                    // Half of the time is left for the pages, so that what came in it is returned.
                    Action::ListResources => {
                        resources::list(peer, self.timeouts.call / 2).await.map(Ok)
                    }
                    Action::ReadResource => {
                        let uri = arguments.get("uri").and_then(Value::as_str);
                        resources::read(peer, uri.unwrap_or_default()).await.map(Ok)
                    }
                }
            };
            self.answer(&connection, request).await?
        })
    }

    /// Has the server fill in one of its prompts. An error is a whole sentence.
    pub fn fill_prompt<'a>(
        &'a self,
        prompt: &'a str,
        arguments: Map<String, Value>,
    ) -> BoxFuture<'a, Result<Vec<PromptMessage>, String>> {
        Box::pin(async move {
            let connection = self.connect().await.map_err(|it| self.describe(it))?;
            let request = GetPromptRequestParams::new(prompt).with_arguments(arguments);
            let filled = self.answer(&connection, connection.peer().get_prompt(request)).await;
            filled.map(content::to_messages)
        })
    }

    /// Ends the server's process, if it has one, and returns notices for the user.
    pub fn close(&self) -> Vec<String> {
        match &self.address {
            Address::Program(program) => program.close(),
            Address::Url(..) => Vec::new(),
        }
    }

    /// Waits for the answer to a request. If the server is gone or hangs, the connection is dropped.
    async fn answer<T>(
        &self,
        connection: &Arc<Connection>,
        request: impl Future<Output = Result<T, ServiceError>>,
    ) -> Result<T, String> {
        let fail = |cause: String| Err(self.describe(cause.into()));
        let cause = match timeout(self.timeouts.call, request).await {
            Ok(Ok(answer)) => return Ok(answer),
            Ok(Err(ServiceError::McpError(error))) => {
                // It may have dropped the tool without saying so.
                self.changes.note();
                return fail(format!("refused the call: {}", error.message));
            }
            Ok(Err(error @ (ServiceError::TransportClosed | ServiceError::TransportSend(_)))) => {
                if let Some(denial) = self.address.denial(&self.name, &error) {
                    return Err(self.describe(denial));
                }
                format!("is gone: {}", root_cause(&error))
            }
            Ok(Err(error)) => return fail(format!("gave no usable answer: {error}")),
            Err(_) => timeout_message(self.timeouts.call, "timeout_seconds"),
        };
        self.connection.lock().await.take_if(|it| Arc::ptr_eq(it, connection));
        let cause = connection.explain(&cause).await;
        fail(format!(
            "{cause}\nThe call may have had its effect. The next one starts afresh, without what the server remembered."
        ))
    }

    /// Returns the open connection or a new one. Either way the listing is current afterwards.
    async fn connect(&self) -> Result<Arc<Connection>, Failure> {
        let mut connection = self.connection.lock().await;
        self.list_if_changed(&mut connection).await;
        if let Some(open) = connection.as_ref().filter(|it| !it.peer().is_transport_closed()) {
            return Ok(Arc::clone(open));
        }
        *connection = None;
        let limit = self.timeouts.start;
        let new = Connection::open(&self.name, &self.address, &self.changes, limit).await?;
        self.changes.take();
        let cause = match self.list(&new).await {
            Ok(()) => return Ok(Arc::clone(connection.insert(new.into()))),
            Err(ServiceError::Timeout { .. }) => timeout_message(limit, "start_timeout_seconds"),
            Err(error) => match self.address.denial(&self.name, &error) {
                Some(denial) => return Err(denial),
                None => format!("did not list its tools: {}", root_cause(&error)),
            },
        };
        Err(new.explain(&cause).await.into())
    }

    /// Drops a connection that turns out to be broken, so that the next call starts afresh.
    async fn list_if_changed(&self, connection: &mut Option<Arc<Connection>>) {
        if let Some(open) = connection
            && self.changes.take()
            && let Err(ServiceError::TransportSend(_)) = self.list(open).await
        {
            *connection = None;
        }
    }

    async fn list(&self, connection: &Connection) -> Result<(), ServiceError> {
        let listing = Listing::read(connection, self.timeouts.start).await?;
        *lock(&self.listing) = listing.into();
        Ok(())
    }

    fn describe(&self, failure: Failure) -> String {
        format!("The MCP server {} {}", self.name, self.address.without_secrets(failure.cause))
    }
}
