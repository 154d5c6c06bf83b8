//! The types of a tool call, whoever makes it and wherever the tool runs.
//!
//! Internal to `harness`: this API may change in any release.

mod arguments;
mod call;
mod coerce;
mod function;

pub use arguments::{ArgumentCheck, invalid_arguments};
pub use call::{Content, Part, ToolCall, ToolResult, ToolSpec, image_type};
pub use function::{Function, FunctionResult, call_function, check_function, describe_function};
