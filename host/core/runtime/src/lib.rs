//! Which tools there are, and how a call gets to its component, MCP server or function.
//!
//! [`Catalog`] lists the tools and compiles nothing. [`Router`] runs a call with just the rights that it
//! should have. [`ToolSession`] adds a session's log to that, and is all that `harness call` and
//! `harness mcp` need. Internal to `harness`: this API may change in any release.

mod approvals;
mod catalog;
mod egress;
mod live_output;
mod modes;
mod network;
mod observer;
mod registries;
mod router;
mod session_secrets;
pub mod shell;
mod tool_session;

pub use approvals::{Approvals, Verdict};
pub use catalog::{
    AgentTool, Catalog, ConfiguredServer, Effect, LoadedPackage, Tool, confinements, is_of_server,
    start_servers,
};
pub use egress::refuse_secrets;
pub use harness_manager::is_compile_notice;
pub use modes::ModeSwitch;
pub use network::command_line;
pub use observer::{StartedProcess, WriteObserver};
pub use router::{Router, SOURCES_MEDIA_TYPE, TracedCall, USER_CALL_ID};
pub use session_secrets::register_secrets_of;
pub use tool_session::{ToolSession, UserMessage, log_opened};
