//! The events that a session has even with no model: its opening, its tool calls and its notices.

use std::time::Duration;

use harness_base::{AgentMode, Decision, PermissionRequest};
use harness_tool::ToolResult;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::Brief;

/// An agent's event type has each of these variants too, with the same JSON. So `harness call` and a
/// conversation can write to one log.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum SessionEvent {
    SessionOpened {
        format: u32,
        session: String,
        harness: String,
        folder: String,
        packages: Vec<PackageUsed>,
        #[serde(default)]
        read_only: bool,
    },
    CallStarted {
        id: String,
        name: String,
        arguments: Map<String, Value>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        parent: Option<String>,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        wrapped: bool,
    },
    /// This event goes to the listener, but is not logged.
    CallProgress {
        id: String,
        message: String,
    },
    /// This event goes to the listener, but is not logged.
    CallOutput {
        id: String,
        tail: String,
    },
    CallFinished(FinishedCall),
    PermissionAnswered(AnsweredRequest),
    ModeChanged {
        mode: AgentMode,
    },
    StateChanged {
        package: String,
        key: String,
        value: Option<String>,
    },
    Notice {
        message: String,
    },
}

/// A call that has ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FinishedCall {
    /// The result, truncated if it is too long for a model.
    #[serde(flatten)]
    pub result: ToolResult,
    /// How the model's wording of the result differs, if the tool has a shorter one for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub brief: Option<Brief>,
    pub duration_ms: u64,
    /// Whether the call failed, or reports a command that did.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub failed: bool,
    /// The file that has the whole text of a truncated result.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub saved: Option<String>,
    /// The id of the call that made this one, if a tool did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<String>,
}

/// A permission request that the user was shown, and how it ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AnsweredRequest {
    pub request: PermissionRequest,
    /// This is `None` if the request was withdrawn before the user answered.
    pub decision: Option<Decision>,
    /// How long the request was open.
    pub waited_ms: u64,
}

impl AnsweredRequest {
    pub fn new(request: &PermissionRequest, decision: Option<Decision>, waited: Duration) -> Self {
        let mut request = request.clone();
        request.changes.clear();
        Self { request, decision, waited_ms: waited.as_millis() as u64 }
    }
}

/// A package that a session used.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PackageUsed {
    pub name: String,
    pub version: String,
    pub sha256: String,
    /// Where the package came from, in the notation of a lock file.
    #[serde(default)]
    pub source: String,
}
