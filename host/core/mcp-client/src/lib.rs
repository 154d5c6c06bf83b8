//! A client for the tools, resources and prompts of MCP servers. A server is either a program,
//! which runs in a jail of its own, or a URL, which may need an OAuth login.
//!
//! A server's failure fails one call, and never the turn. Internal to `harness`: this API may
//! change in any release.

mod address;
mod connection;
mod content;
mod http;
mod listing;
pub mod oauth;
mod pages;
mod program;
mod resources;
mod schema;
mod server;
mod sse;

pub use address::{Address, Endpoint, Failure};
pub use content::PromptMessage;
pub use listing::{Listing, Prompt, PromptArgument, Tool};
pub use program::Program;
pub use server::{Server, Timeouts};
