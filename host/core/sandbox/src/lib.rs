//! Runs WebAssembly components. Each call gets a fresh instance that holds only what was granted.
//!
//! [`Sandbox`] compiles a component into a [`Program`], and [`Program::call`] runs one of its tools
//! with the rights in a [`Call`]. The `capability` folder has one module for each import. Nothing
//! here knows about models or any particular tool.
//!
//! Internal to `harness`: this API may change in any release.

mod bare;
mod bindings;
mod cache;
mod call;
mod capability;
mod clock;
mod compiler;
mod engine;
mod limits;
mod run;
mod walk;

pub use bindings::{DeclaredTool, Part};
pub use call::{
    Approved, Call, CallError, Commands, Context, DataFolder, FileGrants, FileUse, ToolRequest,
    ToolRequests,
};
pub use engine::{INTERFACE_VERSION, LoadError, Program, Sandbox};
pub use limits::Limit;
pub use run::Description;
