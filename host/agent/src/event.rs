//! The one stream of events. The session log and every front end are its readers.

use std::collections::BTreeMap;

use harness_models::{Content, Reply, ToolResult, ToolSpec, Usage};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// Its JSON is a contract: types and fields may be added, and none changes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    /// First each time that a session is opened, new or not.
    SessionOpened {
        /// The version of the log's format.
        format: u32,
        session: String,
        /// The version of the program.
        harness: String,
        folder: String,
        packages: Vec<PackageUsed>,
    },
    /// What the model is told from here on.
    Instructed {
        system_prompt: String,
        tools: Vec<ToolSpec>,
    },
    TurnStarted {
        model: String,
        content: Vec<Content>,
    },
    StepStarted {
        step: u32,
    },
    TextDelta {
        text: String,
    },
    ReasoningDelta {
        text: String,
    },
    /// The step's deltas so far are void.
    Retry {
        attempt: u32,
        max_retries: u32,
        wait_ms: u64,
        reason: String,
    },
    /// Another model takes over, and the step's deltas so far are void.
    ModelSwitched {
        from: String,
        to: String,
        reason: String,
    },
    Reply(Reply),
    /// Logged before the call runs.
    CallStarted {
        id: String,
        name: String,
        arguments: Map<String, Value>,
    },
    CallProgress {
        id: String,
        message: String,
    },
    CallFinished {
        /// As the model gets it.
        #[serde(flatten)]
        result: ToolResult,
        duration_ms: u64,
    },
    StateChanged {
        package: String,
        key: String,
        value: Option<String>,
    },
    /// From the harness to the model.
    Reminder {
        text: String,
    },
    /// From the harness to the user.
    Notice {
        message: String,
    },
    TurnResult(TurnResult),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PackageUsed {
    pub name: String,
    pub version: String,
    pub sha256: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TurnResult {
    pub status: Status,
    /// Empty if the turn ended without one.
    pub answer: String,
    /// Why the turn is not done, and what to do about it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    pub session: String,
    pub steps: u32,
    /// Of this turn.
    pub usage: Usage,
    /// Of the whole conversation, by model.
    #[serde(default)]
    pub models: BTreeMap<String, Usage>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Done,
    Failed,
    Limit,
    Cancelled,
}

impl Event {
    /// Whether it is only of use as it happens, and so stays out of the log.
    pub fn is_fleeting(&self) -> bool {
        matches!(
            self,
            Self::TextDelta { .. } | Self::ReasoningDelta { .. } | Self::CallProgress { .. }
        )
    }
}
