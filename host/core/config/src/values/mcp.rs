//! The MCP servers that the settings name.

use std::collections::BTreeMap;
use std::num::{NonZeroU16, NonZeroU32};
use std::path::{Path, PathBuf};

use harness_base::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{KEYS, Layers, Level, Sourced, typed};

const MAX_NAME: usize = 32;

/// A table under `[mcp_servers]`.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct McpServer {
    pub command: Option<String>,
    pub args: Vec<String>,
    pub cwd: Option<PathBuf>,
    pub env: BTreeMap<String, String>,
    pub pass_env: Vec<String>,
    pub read_dirs: Vec<PathBuf>,
    pub network: bool,
    pub jail: Option<bool>,
    pub url: Option<String>,
    pub transport: Option<McpTransport>,
    pub headers: BTreeMap<String, String>,
    pub bearer_variable: Option<String>,
    pub oauth: McpOAuth,
    /// Whether `${NAME}` stands for the user's environment variable.
    pub expand_variables: bool,
    pub timeout_seconds: Option<NonZeroU32>,
    pub start_timeout_seconds: Option<NonZeroU32>,
    pub enabled: Option<bool>,
}

/// How a server at a URL is spoken to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum McpTransport {
    /// Streamable HTTP, which is the default.
    Http,
    /// The older HTTP with server-sent events.
    Sse,
}

/// How to log in to a server, where the defaults will not do.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct McpOAuth {
    /// A client that was registered beforehand. Without one, the harness registers itself.
    pub client_id: Option<String>,
    pub client_secret_variable: Option<String>,
    /// The scopes to ask for, in place of those that the server names.
    pub scopes: Vec<String>,
    pub callback_port: Option<NonZeroU16>,
}

/// Returns the prefix of the tools of the server that has this key in a file.
pub fn tool_prefix(key: &str) -> String {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || letter == '-';
    key.chars().map(|it| if is_plain(it) { it } else { '_' }).take(MAX_NAME).collect()
}

/// Whether the table names a server by itself, and does not only extend another.
pub fn is_whole(table: &Value) -> bool {
    table.get("command").or(table.get("url")).is_some()
}

/// Merges the server tables of all layers, keyed by the prefix of each server's tool names.
///
/// A table with no `command` and no `url` only extends the server of that name that a flag or an
/// editor gives. No other server inherits a permission just by having the same name.
pub(crate) fn resolve(
    layers: &Layers,
    project_base: Option<&Path>,
) -> Result<BTreeMap<String, McpServer>> {
    let mut tables = BTreeMap::<String, Sourced<Value>>::new();
    for layer in layers.values_of(KEYS.mcp_servers.name).rev() {
        for (name, table) in layer.value.as_object().into_iter().flatten() {
            let name = tool_prefix(name);
            let mut table = layer.with(table.clone());
            match tables.remove(&name) {
                Some(other) if other.origin == layer.origin => {
                    return Err(layer
                        .usage_error(format_args!(
                            "has two servers whose tools would start with {name}"
                        ))
                        .with_hint("Rename one."));
                }
                Some(users)
                    if layer.origin.level == Level::Flag && users.origin.level == Level::User =>
                {
                    if is_whole(&users.value) {
                        table = users;
                    } else if let (Some(fields), Value::Object(more)) =
                        (table.value.as_object_mut(), users.value)
                    {
                        fields.extend(more);
                    }
                }
                _ => {}
            }
            tables.insert(name, table);
        }
    }
    let mut servers = BTreeMap::new();
    for (name, table) in tables.into_iter().filter(|(_, table)| is_whole(&table.value)) {
        let mut server = typed::<McpServer>(&table)?.value;
        // A project's `cwd` must lead to the same folder from any of its subfolders.
        if let Some(base) = project_base.filter(|_| table.origin.level == Level::Project) {
            server.cwd = server.cwd.map(|cwd| base.join(cwd));
        }
        if server.command.is_some() && server.url.is_some() {
            return Err(table
                .usage_error(format_args!("gives {name} both a command and a url"))
                .with_hint("Leave out one."));
        } else if server.enabled != Some(false) {
            servers.insert(name, server);
        }
    }
    Ok(servers)
}

impl McpServer {
    pub fn has_network(&self) -> bool {
        self.command.is_some() && (self.network || self.jail == Some(false))
    }
}

/// Omits the values, because some are API keys.
impl std::fmt::Debug for McpServer {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("McpServer").field("command", &self.command).finish_non_exhaustive()
    }
}
