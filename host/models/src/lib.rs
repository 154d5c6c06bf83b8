//! Talks to language models: messages that belong to no wire dialect, the [`Model`] trait, the
//! dialects, authentication, and the one layer of retries and fallback.
//!
//! Nothing here knows of any one tool. Internal to `harness`: this API may change in any release.

mod arguments;
mod auth;
mod chain;
mod dialect;
mod error;
mod http;
mod lesson;
mod message;
mod options;
mod portable;
mod price;
mod remote;
mod request;
mod sse;
mod text_tools;
mod transcript;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use auth::{Auth, AwsProfile, Token};
pub use chain::{Chain, Patience};
pub use error::{ErrorKind, ModelError};
pub use http::Endpoint;
pub use message::{Content, Finish, Message, Opaque, Reply, ToolCall, ToolResult, ToolSpec, Usage};
pub use options::{
    Cache, CacheMarks, DialectName, Effort, ModelOptions, RESERVED_BODY_FIELDS, ReasoningStyle,
    ToolCalls,
};
pub use price::Price;
pub use remote::Remote;
pub use transcript::Transcript;

/// What happens while a reply is on its way.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Progress<'a> {
    Text(&'a str),
    Reasoning(&'a str),
    /// The attempt failed, and what it streamed is void. The next one comes after `wait`.
    Retry {
        attempt: u32,
        of: u32,
        wait: std::time::Duration,
        error: &'a ModelError,
    },
    /// One model failed, and what it streamed is void. Another takes over.
    Switch {
        from: &'a str,
        to: &'a str,
        error: &'a ModelError,
    },
    /// Something that the user should know.
    Notice(&'a str),
}

/// Where a model reports [`Progress`].
pub type OnProgress<'a> = &'a (dyn Fn(Progress<'_>) + Sync);

/// A language model.
#[async_trait::async_trait]
pub trait Model: Send + Sync {
    fn name(&self) -> &str;

    /// How many tokens it can read, if it knows.
    fn context_tokens(&self) -> Option<usize> {
        None
    }

    /// The model's next message. To cancel, drop the future.
    async fn reply(
        &self,
        transcript: &Transcript,
        on_progress: OnProgress<'_>,
    ) -> Result<Reply, ModelError>;
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
