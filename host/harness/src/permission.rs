//! The one way that the user is asked to allow something.

/// Something that only the user can allow.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct PermissionRequest {
    /// A question to answer with yes or no.
    pub question: String,
    /// What a yes allows, in plain words. One may have several lines.
    pub details: Vec<String>,
    /// If a yes may stand for later requests too, which those are. They all have these same words.
    pub kind: Option<String>,
    /// The call that asks, if one does.
    pub call: Option<CallId>,
}

/// Which call of a turn is meant.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct CallId {
    /// The sub-agent that made it, if one did.
    pub agent: Option<String>,
    /// As in its events.
    pub id: String,
}

/// Asks the user. Each front end has its own.
#[async_trait::async_trait]
pub trait Permissions: Send + Sync {
    /// Whether the user said yes.
    async fn allows(&self, request: &PermissionRequest) -> bool;
}

/// With nobody to ask, the answer is no.
#[derive(Debug, Clone, Copy)]
pub struct Nobody;

#[async_trait::async_trait]
impl Permissions for Nobody {
    async fn allows(&self, _request: &PermissionRequest) -> bool {
        false
    }
}
