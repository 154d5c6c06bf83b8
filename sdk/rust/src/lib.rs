//! Write `harness` tools as typed Rust functions.
//!
//! The doc comments are what the model reads, and the JSON Schema comes from the parameters'
//! types. This is a whole package:
//!
//! ```
//! use harness_sdk::{Result, files, tool};
//!
//! /// Count the words in a text file.
//! #[tool(read_only)]
//! fn count_words(
//!     path: String,
//!     /// Count only words of at least this many letters.
//!     min_length: Option<usize>,
//! ) -> Result<String> {
//!     let text = String::from_utf8(files::read(&path)?)?;
//!     let long_enough = |word: &&str| word.chars().count() >= min_length.unwrap_or(1);
//!     Ok(text.split_whitespace().filter(long_enough).count().to_string())
//! }
//!
//! harness_sdk::package!(count_words);
//! ```
//!
//! Build it as a `cdylib` for `wasm32-wasip2`. Each call runs in a fresh instance, so whatever
//! must last goes through [`context`].

pub mod context;
mod error;
pub mod files;
#[cfg(feature = "http")]
pub mod http;
mod output;
mod provider;
mod schema;
mod untrusted;

pub use bindings::harness::tools::{process, tools};
pub use error::{Error, Result};
/// Turns a documented function into a tool.
///
/// Each parameter's type implements `Deserialize` and `JsonSchema`; an `Option` is optional. Doc
/// comments and `#[serde]` or `#[schemars]` attributes on a parameter go into its schema. The
/// function returns anything that is [`IntoOutput`].
///
/// - `#[tool(read_only)]`: may run beside other read-only calls, and gets no right to write.
/// - `#[tool(opt_in)]`: offered to the model only when the user asks for it.
pub use harness_sdk_macros::tool;
pub use output::{IntoOutput, Json, Output};
pub use untrusted::untrusted;

#[allow(clippy::all, unsafe_code, missing_debug_implementations, reason = "generated code")]
#[doc(hidden)]
pub mod bindings {
    wit_bindgen::generate!({
        path: "../../wit",
        world: "tool-package",
        pub_export_macro: true,
        default_bindings_module: "harness_sdk::bindings",
    });
}

/// What the macros expand to. Not public API.
#[doc(hidden)]
pub mod __private {
    pub use {schemars, serde};

    pub use crate::bindings::exports::harness::tools::provider as wit;
    pub use crate::provider::{Tool, call, list_tools, parse_arguments};
    pub use crate::schema::schema_of;
}
