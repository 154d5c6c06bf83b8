//! Talks to language models: messages that belong to no wire dialect, the [`Model`] trait, the
//! chat completions dialect, and the one layer of retries.
//!
//! Nothing here knows of any one tool. Internal to `harness`: this API may change in any release.

mod arguments;
mod chat;
mod error;
mod http;
mod message;
mod portable;
mod retry;
mod sse;
mod transcript;

pub use chat::{ChatCompletions, ChatOptions, RESERVED_BODY_FIELDS};
pub use error::{ErrorKind, ModelError};
pub use http::Endpoint;
pub use message::{Content, Finish, Message, Opaque, Reply, ToolCall, ToolResult, ToolSpec, Usage};
pub use retry::Retrying;
pub use transcript::Transcript;

/// What happens while a reply is on its way.
#[derive(Debug, Clone, Copy)]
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
}

/// Where a model reports [`Progress`].
pub type OnProgress<'a> = &'a (dyn Fn(Progress<'_>) + Sync);

/// A language model.
#[async_trait::async_trait]
pub trait Model: Send + Sync {
    fn name(&self) -> &str;

    /// The model's next message. To cancel, drop the future.
    async fn reply(
        &self,
        transcript: &Transcript,
        on_progress: OnProgress<'_>,
    ) -> Result<Reply, ModelError>;
}
