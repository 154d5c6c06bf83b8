//! Talks to language models. It has the provider-independent messages, the [`Model`] trait, the
//! wire formats ("dialects"), authentication, and the only layer of retries and fallback.
//!
//! Nothing here depends on a particular tool. Internal to `harness`: this API may change in any
//! release.

mod arguments;
mod auth;
mod chain;
mod dialect;
mod error;
mod http;
mod images;
mod left_out;
mod message;
mod options;
mod quirk;
mod refusal;
mod remote;
mod request;
mod sse;
mod text_tools;
mod think;
mod transcript;
mod written_call;

use harness_portable as portable;

pub use auth::{Auth, AwsProfile, Token};
pub use chain::{Chain, RetryPolicy};
pub use error::{ErrorKind, ModelError};
pub use http::{Endpoint, Inspector, dialect_of_path, implied_path, is_abandoned, key_header};
pub use images::{ImageLimits, fit_image, is_image};
pub use message::{Finish, Message, Opaque, Reply, Usage};
pub use options::{ModelOptions, RESERVED_BODY_FIELDS};
pub use remote::Remote;
pub use transcript::{Transcript, TranscriptExt};
pub use written_call::has_written_call;

/// An update that a model reports while it produces a reply.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Progress<'a> {
    Text(&'a str),
    Reasoning(&'a str),
    /// The reply is still arriving. This comes every few seconds, also while there is nothing to show.
    Receiving,
    /// The attempt failed, so discard what it streamed. The next attempt starts after `wait`.
    Retry {
        attempt: u32,
        of: u32,
        wait: std::time::Duration,
        error: &'a ModelError,
    },
    /// A model failed, so discard what it streamed. Another model takes over.
    Switch {
        from: &'a str,
        to: &'a str,
        error: &'a ModelError,
    },
    /// Something that the user should know.
    Notice(&'a str),
}

/// The callback through which a model reports [`Progress`].
pub type OnProgress<'a> = &'a (dyn Fn(Progress<'_>) + Sync);

/// A language model.
#[async_trait::async_trait]
pub trait Model: Send + Sync {
    fn name(&self) -> &str;

    /// Returns the size of the context window in tokens, if it is known.
    fn context_tokens(&self) -> Option<usize> {
        None
    }

    /// Learns what must be known before a request is put together, such as the size of the context
    /// window. It is called before each step, so it must be quick once that is known.
    async fn prepare(&self, _on_progress: OnProgress<'_>) {}

    /// Returns the model's next message. To cancel, drop the future.
    async fn reply(
        &self,
        transcript: &Transcript,
        on_progress: OnProgress<'_>,
    ) -> Result<Reply, ModelError>;
}
