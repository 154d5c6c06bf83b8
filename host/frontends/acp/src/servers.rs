//! Converts the editor's MCP servers to the form that they have in the user's settings.

use agent_client_protocol::v1::schema::McpServer;
use harness_base::{Error, Result};
use serde_json::{Map, Value, json};

pub(crate) fn as_settings(servers: Vec<McpServer>) -> Result<Map<String, Value>> {
    let row = |server| match server {
        McpServer::Stdio(it) => {
            let env: Map<_, _> = it.env.into_iter().map(|it| (it.name, it.value.into())).collect();
            Ok((
                it.name,
                json!({"command": it.command.to_string_lossy(), "args": it.args, "env": env}),
            ))
        }
        McpServer::Http(it) => {
            let headers: Map<_, _> =
                it.headers.into_iter().map(|it| (it.name, it.value.into())).collect();
            Ok((it.name, json!({"url": it.url, "headers": headers})))
        }
        _ => Err(Error::usage("an MCP server must be on stdio or streamable HTTP")
            .with_hint("Remove the others from the editor's settings.")),
    };
    servers.into_iter().map(row).collect()
}
