//! Lists, adds and removes the MCP servers of the settings files, and reads those of `.mcp.json`.
//!
//! Internal to `harness`: this API may change in any release.

mod declared;
mod edit;
mod import;

pub use declared::{DeclaredServer, McpScope, cwd_for, declared_servers};
pub use edit::{add_servers, remove_server};
pub use import::{Importable, McpJson, describe_rights, import_notice};
