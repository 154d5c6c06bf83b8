//! The MCP servers that the settings name.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::Value;

use super::{KEYS, Layers, Level, Sourced, typed};
use crate::Result;

const MAX_NAME: usize = 32;

/// A table under `[mcp_servers]`.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct McpServer {
    pub(crate) command: Option<String>,
    pub(crate) args: Vec<String>,
    pub(crate) cwd: Option<PathBuf>,
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) pass_env: Vec<String>,
    pub(crate) read_dirs: Vec<PathBuf>,
    pub(crate) network: bool,
    pub(crate) jail: Option<bool>,
    pub(crate) url: Option<String>,
    pub(crate) headers: BTreeMap<String, String>,
    pub(crate) bearer_variable: Option<String>,
    pub(crate) timeout_seconds: Option<NonZeroU32>,
    pub(crate) start_timeout_seconds: Option<NonZeroU32>,
    pub(crate) enabled: Option<bool>,
}

/// By the name that their tools start with. A table with no command and no url only adds to the server
/// that a flag or an editor names. No other server inherits a right by its name.
pub(super) fn resolve(layers: &Layers) -> Result<BTreeMap<String, McpServer>> {
    let is_whole = |table: &Value| table.get("command").or(table.get("url")).is_some();
    let mut tables = BTreeMap::<String, Sourced<Value>>::new();
    for layer in layers.values_of(KEYS.mcp_servers.name).rev() {
        for (name, table) in layer.value.as_object().into_iter().flatten() {
            let is_plain = |letter: char| letter.is_ascii_alphanumeric() || letter == '-';
            let name: String =
                name.chars().map(|it| if is_plain(it) { it } else { '_' }).take(MAX_NAME).collect();
            let mut table = layer.with(table.clone());
            match tables.remove(&name) {
                Some(other) if other.origin == layer.origin => {
                    return Err(layer.refuse(format_args!(
                        "has two servers whose tools would start with {name}\nRename one."
                    )));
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
        let server = typed::<McpServer>(&table)?.value;
        if server.command.is_some() && server.url.is_some() {
            return Err(
                table.refuse(format_args!("gives {name} both a command and a url\nLeave out one."))
            );
        } else if server.enabled != Some(false) {
            servers.insert(name, server);
        }
    }
    Ok(servers)
}

impl McpServer {
    pub(crate) fn has_network(&self) -> bool {
        self.command.is_some() && (self.network || self.jail == Some(false))
    }
}

/// Leaves out the values, as some are keys.
impl std::fmt::Debug for McpServer {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("McpServer").field("command", &self.command).finish_non_exhaustive()
    }
}
