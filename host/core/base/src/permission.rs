//! The one way that the user is asked to allow something.

/// Something that only the user can allow.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct PermissionRequest {
    /// A question to answer with yes or no.
    pub question: String,
    /// What a yes allows, in plain words. Each entry may have several lines.
    pub details: Vec<String>,
    /// Describes the later requests that a yes may also cover, if there are any. All of those
    /// requests have this same text.
    pub kind: Option<String>,
    /// The tool call that asks, if the request comes from one.
    pub call: Option<CallId>,
}

impl PermissionRequest {
    /// Creates a request that comes from no tool call, and whose answer holds only once.
    pub fn new(question: impl Into<String>, details: Vec<String>) -> Self {
        Self { question: question.into(), details, kind: None, call: None }
    }
}

/// Identifies a tool call within a turn.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct CallId {
    /// The sub-agent that made the call, or `None` for the main agent.
    pub agent: Option<String>,
    /// The id that the call has in its events.
    pub id: String,
}

/// Asks the user for permission. Each front end has its own implementation.
#[async_trait::async_trait]
pub trait Permissions: Send + Sync {
    /// Returns whether the user allowed the request.
    async fn allows(&self, request: &PermissionRequest) -> bool;
}

/// Denies every request, for use when there is no user to ask.
#[derive(Debug, Clone, Copy)]
pub struct Nobody;

#[async_trait::async_trait]
impl Permissions for Nobody {
    async fn allows(&self, _request: &PermissionRequest) -> bool {
        false
    }
}
