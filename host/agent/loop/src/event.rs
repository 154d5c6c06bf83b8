//! The stream of events that the session log and every front end consume.

use std::collections::BTreeMap;

use harness_base::{AgentMode, Error};
use harness_fs::Digest;
use harness_models::{Reply, Usage};
use harness_session::{AnsweredRequest, Brief, FinishedCall, PackageUsed, SessionEvent};
use harness_snapshots::Change;
use harness_tool::{Content, ToolResult, ToolSpec};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{CommandRun, Receipt};

/// Something that happened in a session.
///
/// The JSON form is stable: types and fields may be added, but existing ones do not change. Only a
/// variant that is marked as non-exhaustive gains fields.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    /// The first event each time that a session is created or resumed.
    #[non_exhaustive]
    SessionOpened {
        /// The version of the log's format.
        format: u32,
        session: String,
        /// The version of the program.
        harness: String,
        folder: String,
        packages: Vec<PackageUsed>,
        #[serde(default)]
        read_only: bool,
    },
    /// Sets the system prompt and the tools from this point on.
    #[non_exhaustive]
    Instructed {
        system_prompt: String,
        tools: Vec<ToolSpec>,
        /// The names of the other tools that the model may call. It loads their definitions on demand.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        on_demand: Vec<String>,
    },
    /// A message from an earlier conversation, which the caller added to this one.
    Recalled {
        speaker: Speaker,
        content: Vec<Content>,
    },
    #[non_exhaustive]
    TurnStarted {
        model: String,
        content: Vec<Content>,
    },
    /// A further message within a turn, from whoever gave the task.
    Interjected {
        content: Vec<Content>,
    },
    #[non_exhaustive]
    StepStarted {
        step: u32,
        /// Whether this is the final call at the step limit, in which the model cannot use tools.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_last: bool,
    },
    TextDelta {
        text: String,
    },
    ReasoningDelta {
        text: String,
    },
    /// The request is retried. Discard the step's deltas so far.
    #[non_exhaustive]
    Retry {
        attempt: u32,
        max_retries: u32,
        wait_ms: u64,
        reason: String,
    },
    /// Another model takes over. Discard the step's deltas so far.
    #[non_exhaustive]
    ModelSwitched {
        from: String,
        to: String,
        reason: String,
    },
    Reply(Reply),
    /// The step ended before its reply did. The model gets this much of it, marked as interrupted.
    #[non_exhaustive]
    ReplyInterrupted {
        text: String,
    },
    /// A tool call is about to run.
    #[non_exhaustive]
    CallStarted {
        id: String,
        name: String,
        arguments: Map<String, Value>,
        /// The id of the call that made this one, if a tool made it rather than the model.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        parent: Option<String>,
        /// Whether the parent is a wrapper of this tool, and so reports the result as its own.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        wrapped: bool,
    },
    CallProgress {
        id: String,
        message: String,
    },
    /// The end of what a running call's command has printed so far. It replaces the previous one.
    #[non_exhaustive]
    CallOutput {
        id: String,
        tail: String,
    },
    #[non_exhaustive]
    CallFinished {
        /// The result. The model receives it as it is, unless there is a `brief`.
        #[serde(flatten)]
        result: ToolResult,
        /// How the tool shortened the result for the model.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        brief: Option<Brief>,
        duration_ms: u64,
        /// Whether the call failed. It is also true if the tool worked but reports a failed
        /// command.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        failed: bool,
        /// The file with the full text, if the model gets a truncated result.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        saved: Option<String>,
        /// The id of the call that made this one, if any. That tool then receives the result,
        /// untruncated, instead of the model.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        parent: Option<String>,
    },
    /// The turn ran a command that could change files. What that changed is logged before this.
    CommandRan(CommandRun),
    /// The user ran a command of their own. The model gets it with their next message.
    UserCommand {
        command: String,
        /// This is `None` if the command was stopped.
        exit_code: Option<i32>,
        /// The command's output.
        text: String,
        duration_ms: u64,
    },
    PermissionAnswered(AnsweredRequest),
    /// The mode from here on. It is `auto` each time that the session is opened.
    ModeChanged {
        mode: AgentMode,
    },
    /// The events before this one are the first `turns` turns of the session `from`.
    Forked {
        from: String,
        turns: u32,
    },
    /// The state of the project before the turn's first write.
    Snapshot {
        tree: Digest,
    },
    /// What undo needs in place of the unkept changes in the `FilesChanged` that follows: each ignored
    /// or large file, with the versions of which it has a backup.
    BackedUp {
        changes: Vec<Change>,
    },
    /// Files changed while no call or process of the turn was running. Undo leaves that alone.
    UserEdited {
        changes: Vec<Change>,
        /// As in `BackedUp`.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        backups: Vec<Change>,
    },
    /// The state of git's folders at the snapshot, and each time that it has changed.
    GitRecorded {
        state: Digest,
        /// Whether the turn made the change from the previous state.
        by_turn: bool,
    },
    /// An undo took git's refs from the first of these states to the second.
    GitRewound {
        turn: u32,
        states: [Digest; 2],
        /// Whether it was asked to move branches back.
        moved_branches: bool,
    },
    /// Files that the turn changed since the snapshot, or since the previous event about files.
    FilesChanged {
        /// The call that has just ended, if one has.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        call: Option<String>,
        changes: Vec<Change>,
    },
    /// The user undid a turn's changes. Turns count from 1.
    Undone {
        turn: u32,
        changes: Vec<Change>,
    },
    Redone {
        turn: u32,
        changes: Vec<Change>,
    },
    Aside(Aside),
    Compacted(Compaction),
    /// A sub-agent was created with this task and the named tools.
    #[non_exhaustive]
    AgentSpawned {
        id: String,
        task: Vec<Content>,
        tools: Vec<String>,
    },
    /// An event of a sub-agent. The log stores only the inner `event`, with that agent's id.
    SubAgent {
        id: String,
        event: Box<Event>,
    },
    /// A status message about slow work in progress, other than a step or a call.
    Activity {
        message: String,
    },
    #[non_exhaustive]
    StateChanged {
        package: String,
        key: String,
        value: Option<String>,
    },
    /// A message from the harness to the model.
    Reminder {
        text: String,
    },
    /// A message from the harness to the model about its surroundings. It supersedes any earlier one
    /// on the same topic.
    #[non_exhaustive]
    Briefing {
        /// `environment`, `mode`, `output schema`, or the path of a file of instructions.
        topic: String,
        text: String,
    },
    /// A message from the harness to the model that is held until the next turn starts.
    News {
        text: String,
    },
    /// A message from the harness to the user.
    Notice {
        message: String,
    },
    TurnResult(TurnResult),
}

/// The author of a recalled message.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Speaker {
    User,
    Assistant,
}

/// A model call that is not part of the conversation.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Aside {
    /// `summary`, `split` or `merge`.
    pub purpose: String,
    pub system_prompt: String,
    pub request: String,
    pub reply: Reply,
}

/// An edit that shortens the conversation. Message indices count from 0, and refer to the
/// conversation before the edit.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Compaction {
    pub reason: CompactionReason,
    /// The estimated size before the edit. Both estimates include the system prompt and the tools.
    pub tokens_before: u64,
    pub tokens_after: u64,
    /// The index of the first recent message. Earlier ones lose their reasoning, or are replaced by
    /// `summary`.
    pub recent: usize,
    /// Shorter replacement content, by message index.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stubs: Vec<(usize, Vec<Content>)>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summary: Option<Vec<Content>>,
}

/// What triggered a [`Compaction`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CompactionReason {
    /// The conversation is near its budget.
    Budget,
    /// The provider rejected the conversation as too long.
    Overflow,
    /// The conversation was idle for so long that the provider's prompt cache expired.
    Idle,
    /// The user asked for it.
    Asked,
}

/// The outcome of one turn.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TurnResult {
    pub status: Status,
    /// The model's answer, which is empty if the turn ended without one.
    pub answer: String,
    /// Whether `answer` was given before the work was done.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub incomplete: bool,
    /// Which limit ended the turn.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit: Option<StopCause>,
    /// Why the turn is not done, and what to do about it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    pub session: String,
    /// The number of steps in this turn, including those of sub-agents.
    pub steps: u32,
    /// The usage of this turn, including that of sub-agents.
    pub usage: Usage,
    /// The usage of the whole conversation, by model.
    #[serde(default)]
    pub models: BTreeMap<String, Usage>,
    /// What the turn did to the project, if it changed any file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub receipt: Option<Box<Receipt>>,
}

/// How a turn ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Done,
    Failed,
    Limit,
    Cancelled,
}

/// The limit that ended a turn.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum StopCause {
    Steps,
    ModelCalls,
    Cost,
    Time {
        seconds: u64,
    },
    Context {
        tokens: u64,
        limit: u64,
    },
    OutputTokens,
    Repeats,
    /// The model gave up on the check that its answer had to pass.
    Check,
    /// The model kept giving answers that did not match the output schema.
    Schema,
}

impl TurnResult {
    /// Returns why the turn is not done, as an error with a separate message and hint.
    pub fn error(&self) -> Option<Error> {
        self.reason.as_deref().map(error_from_log)
    }
}

impl Event {
    /// The failure behind a retry, a switch of models, or a turn that is not done.
    pub fn error(&self) -> Option<Error> {
        match self {
            Self::Retry { reason, .. } | Self::ModelSwitched { reason, .. } => {
                Some(error_from_log(reason))
            }
            Self::TurnResult(result) => result.error(),
            _ => None,
        }
    }

    /// Whether the event is only useful live, and so is not logged.
    pub fn is_fleeting(&self) -> bool {
        matches!(
            self,
            Self::TextDelta { .. }
                | Self::ReasoningDelta { .. }
                | Self::CallProgress { .. }
                | Self::CallOutput { .. }
                | Self::Activity { .. }
        )
    }
}

/// Parses an error that the log stores as one string: the message on the first line, then the hint.
fn error_from_log(reason: &str) -> Error {
    let mut lines = reason.lines();
    let error = Error::failed(lines.next().unwrap_or_default());
    lines.fold(error, Error::with_hint)
}

impl From<SessionEvent> for Event {
    fn from(event: SessionEvent) -> Self {
        match event {
            SessionEvent::SessionOpened {
                format,
                session,
                harness,
                folder,
                packages,
                read_only,
            } => Self::SessionOpened { format, session, harness, folder, packages, read_only },
            SessionEvent::CallStarted { id, name, arguments, parent, wrapped } => {
                Self::CallStarted { id, name, arguments, parent, wrapped }
            }
            SessionEvent::CallProgress { id, message } => Self::CallProgress { id, message },
            SessionEvent::CallOutput { id, tail } => Self::CallOutput { id, tail },
            SessionEvent::CallFinished(finished) => finished.into(),
            SessionEvent::PermissionAnswered(answered) => Self::PermissionAnswered(answered),
            SessionEvent::ModeChanged { mode } => Self::ModeChanged { mode },
            SessionEvent::StateChanged { package, key, value } => {
                Self::StateChanged { package, key, value }
            }
            SessionEvent::Notice { message } => Self::Notice { message },
        }
    }
}

impl From<FinishedCall> for Event {
    fn from(finished: FinishedCall) -> Self {
        let FinishedCall { result, brief, duration_ms, failed, saved, parent } = finished;
        Self::CallFinished { result, brief, duration_ms, failed, saved, parent }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sessions_own_events_have_the_same_json_in_both_types() {
        for line in [
            r#"{"type":"session_opened","format":1,"session":"s","harness":"1","folder":"/","packages":[],"read_only":true}"#,
            r#"{"type":"call_started","id":"1","name":"t","arguments":{"a":1}}"#,
            r#"{"type":"call_started","id":"1","name":"t","arguments":{},"parent":"0"}"#,
            r#"{"type":"call_progress","id":"1","message":"m"}"#,
            r#"{"type":"call_finished","id":"1","name":"t","content":[],"is_error":false,"duration_ms":2}"#,
            r#"{"type":"call_finished","id":"1","name":"t","content":[],"is_error":false,"brief":{"text":"a","replaces_lines":1},"duration_ms":2}"#,
            r#"{"type":"call_finished","id":"1","name":"t","content":[],"is_error":true,"duration_ms":2,"failed":true,"saved":"/f","parent":"0"}"#,
            r#"{"type":"call_output","id":"1","tail":"t"}"#,
            r#"{"type":"mode_changed","mode":"plan"}"#,
            r#"{"type":"permission_answered","request":{"question":"q","details":[],"kind":null,"call":null,"asker":null,"privileges":[],"answers":["once","no"]},"decision":{"answer":"no","reason":"r"},"waited_ms":1}"#,
            r#"{"type":"state_changed","package":"p","key":"k","value":null}"#,
            r#"{"type":"notice","message":"m"}"#,
        ] {
            let event: SessionEvent = serde_json::from_str(line).unwrap();
            assert_eq!(serde_json::to_string(&event).unwrap(), line);
            assert_eq!(serde_json::to_string(&Event::from(event)).unwrap(), line);
        }
    }
}
