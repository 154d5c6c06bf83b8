//! Runs WebAssembly. Each call gets a fresh instance that holds only what was granted.
//!
//! [`Sandbox`] makes a [`Program`] of a component, a command, or source with its interpreter.
//! [`Program::call`] runs one of its tools with the rights in a [`Call`]. The `capability` folder has
//! one module for each import. Nothing here knows about models or any particular tool.
//!
//! Internal to `harness`: this API may change in any release.

mod bare;
mod bindings;
mod cache;
mod cache_file;
mod call;
mod capability;
mod clock;
mod command;
mod compiler;
mod engine;
mod interpreter;
mod limits;
mod media_type;
mod program;
mod run;
mod trace;
mod walk;

pub use bare::Docs;
pub use bindings::{DeclaredTool, Part};
pub use cache_file::CacheFile;
pub use call::{
    Approved, Call, CallError, Commands, Context, DataFolder, FileGrants, FileUse, ToolRequest,
    ToolRequests,
};
pub use engine::{INTERFACE_VERSION, LoadError, Program, Sandbox};
pub use interpreter::{SourceError, SourceFault};
pub use limits::Limit;
pub use program::Description;
pub use trace::{Attempt, Need, Trace};
