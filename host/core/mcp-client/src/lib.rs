//! A client that lists and calls the tools of MCP servers. A server is either a program, which runs
//! in a jail of its own, or a URL.
//!
//! A server's failure fails one call, and never the turn. Internal to `harness`: this API may
//! change in any release.

mod connection;
mod content;
mod program;

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use harness_tool::Part;
use reqwest::header::HeaderMap;
use rmcp::ServiceError;
use rmcp::model::{CallToolRequestParams, CallToolResult};
use serde_json::{Map, Value};
use tokio::sync::Mutex;
use tokio::time::timeout;
use url::Url;

use self::connection::Connection;
pub use self::program::Program;

const MAX_PAGES: usize = 32;
const MAX_TOOLS: usize = 200;
const MAX_TOOL_KIB: usize = 64;
/// Shorter values, such as `true`, are not treated as secrets.
const SHORTEST_SECRET: usize = 8;

/// How to reach a server: a program on stdio, or a URL and the headers to send to it.
#[derive(Debug)]
pub enum Address {
    Program(Arc<Program>),
    Url(Url, HeaderMap),
}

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
    /// This is `None` after a failure, until the next call reconnects.
    connection: Mutex<Option<Arc<Connection>>>,
}

/// A tool that a server offers. `parameters` is the JSON Schema of its arguments.
#[derive(Debug)]
pub struct Tool {
    pub name: String,
    pub description: String,
    pub parameters: Value,
}

/// The futures are boxed, or each crate that awaits one would compile its own copy of most of rmcp.
impl Server {
    /// Connects to the server and lists its tools. `notify` is told of tools that are left out. An
    /// error's text is written to follow the words "the server".
    pub fn start(
        name: String,
        address: Address,
        timeouts: Timeouts,
        notify: &(dyn Fn(String) + Sync),
    ) -> BoxFuture<'_, Result<(Self, Vec<Tool>), String>> {
        Box::pin(async move {
            let server = Self { name, address, timeouts, connection: Mutex::default() };
            let listed =
                server.list().await.map_err(|cause| server.address.without_secrets(cause))?;
            let count = listed.len();
            let mut tools = Vec::new();
            for tool in listed.into_iter().take(MAX_TOOLS) {
                let parameters = tool.schema_as_json_value();
                let name = String::from(tool.name);
                let description =
                    tool.description.map(String::from).or(tool.title).unwrap_or_default();
                // Either flaw could make the provider refuse every request to the model.
                if name.len() + description.len() + parameters.to_string().len()
                    > MAX_TOOL_KIB << 10
                {
                    notify(format!(
                        "{name:.100} is left out, as it takes over {MAX_TOOL_KIB} KiB to describe."
                    ));
                } else if parameters.get("type").is_some_and(|kind| kind != "object") {
                    notify(format!("{name:.100} is left out, as its arguments are no object."));
                } else {
                    tools.push(Tool { name, description, parameters });
                }
            }
            if count > MAX_TOOLS {
                notify(format!("Only the first {MAX_TOOLS} of its {count} tools are used."));
            }
            Ok((server, tools))
        })
    }

    /// Calls a tool. An error is a message for the model. To cancel the call, drop the future.
    pub fn call(
        &self,
        tool: &str,
        arguments: Map<String, Value>,
    ) -> BoxFuture<'_, Result<Vec<Part>, String>> {
        let failure =
            |cause| format!("The MCP server {} {}", self.name, self.address.without_secrets(cause));
        let request =
            self.request(CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments));
        request.map(move |result| content::to_parts(result.map_err(failure)?)).boxed()
    }

    /// Ends the server's process, if it has one, and returns notices for the user.
    pub fn close(&self) -> Vec<String> {
        match &self.address {
            Address::Program(program) => program.close(),
            Address::Url(..) => Vec::new(),
        }
    }

    async fn list(&self) -> Result<Vec<rmcp::model::Tool>, String> {
        let connection = self.connect().await?;
        let limit = self.timeouts.start;
        let cause = match timeout(limit, connection.peer().list_all_tools_with_max_pages(MAX_PAGES))
            .await
        {
            Ok(Ok(tools)) => return Ok(tools.items),
            Ok(Err(error)) => format!("did not list its tools: {error}"),
            Err(_) => timeout_message(limit, "start_timeout_seconds"),
        };
        Err(connection.explain(&cause).await)
    }

    async fn request(&self, request: CallToolRequestParams) -> Result<CallToolResult, String> {
        let connection = self.connect().await?;
        let cause = match timeout(self.timeouts.call, connection.peer().call_tool(request)).await {
            Ok(Ok(result)) => return Ok(result),
            Ok(Err(ServiceError::McpError(error))) => {
                return Err(format!("refused the call: {}", error.message));
            }
            Ok(Err(error @ (ServiceError::TransportClosed | ServiceError::TransportSend(_)))) => {
                format!("is gone: {}", harness_net::client::root_cause(&error))
            }
            Ok(Err(error)) => return Err(format!("gave no usable answer: {error}")),
            Err(_) => timeout_message(self.timeouts.call, "timeout_seconds"),
        };
        self.connection.lock().await.take_if(|it| Arc::ptr_eq(it, &connection));
        let cause = connection.explain(&cause).await;
        Err(format!(
            "{cause}\nThe call may have had its effect. The next one starts afresh, without what the server remembered."
        ))
    }

    async fn connect(&self) -> Result<Arc<Connection>, String> {
        let mut connection = self.connection.lock().await;
        if let Some(open) = connection.as_ref().filter(|it| !it.peer().is_transport_closed()) {
            return Ok(Arc::clone(open));
        }
        *connection = None;
        Ok(Arc::clone(
            connection.insert(Connection::open(&self.address, self.timeouts.start).await?.into()),
        ))
    }
}

impl Address {
    /// Redacts secrets from `text`. A failing server may print its key, and an error may quote a
    /// URL that has one.
    fn without_secrets(&self, text: String) -> String {
        let secrets: Vec<_> = match self {
            Self::Program(program) => program.env_values().collect(),
            Self::Url(url, headers) => {
                let keys =
                    headers.values().filter_map(|it| it.to_str().ok()?.split(' ').next_back());
                keys.chain([&url[url::Position::BeforePath..]]).chain(url.password()).collect()
            }
        };
        secrets
            .into_iter()
            .filter(|it| it.len() >= SHORTEST_SECRET)
            .fold(text, |text, it| text.replace(it, "****"))
    }
}

fn timeout_message(limit: Duration, setting: &str) -> String {
    format!("gave no answer in MCP within {} s ({setting})", limit.as_secs())
}
