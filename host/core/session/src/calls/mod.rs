//! Running tool calls, and logging them. A model, the user and another tool all call the same way.

mod nested;
mod runner;

use harness_fs::PathLimit;
use harness_tool::{Part, ToolCall, ToolSpec};
use serde_json::{Map, Value};
use tokio_util::sync::CancellationToken;

pub use self::nested::NestedCalls;
pub use self::runner::{Runner, TURN_ENDED};
use crate::Session;

/// A set of tools that can be called by name.
#[async_trait::async_trait]
pub trait Tools: Send + Sync {
    /// Whether there is a tool of this name to call.
    fn offers(&self, tool: &str) -> bool;

    /// Whether the tool can change nothing. It is false for an unknown tool.
    fn is_read_only(&self, tool: &str) -> bool;

    /// Whether a call of `second` may start before a call of `first` has ended.
    fn can_overlap(&self, first: &str, second: &str) -> bool {
        self.is_read_only(first) && self.is_read_only(second)
    }

    /// Returns how the offered tools now differ from those at the start.
    async fn changes(&self) -> ToolChanges {
        ToolChanges::default()
    }

    /// Validates and corrects a call's arguments before it starts, so that the log, the user and
    /// every guard see what the tool will get. Returns `None` if [`Self::call`] has to do that.
    async fn check_arguments(
        &self,
        call: &ToolCall,
        caller: Caller<'_>,
    ) -> Option<CheckedArguments>;

    /// Runs a call. Soon after `caller.cancel` is set this returns, and the tool no longer runs.
    async fn call(&self, call: &ToolCall, caller: Caller<'_>) -> Outcome;
}

/// A call's arguments as its tool gets them, or a message for the model on what is wrong with them.
pub type CheckedArguments = Result<Map<String, Value>, String>;

/// The difference between two sets of tools.
#[derive(Debug, Default)]
pub struct ToolChanges {
    pub added: Vec<ToolSpec>,
    /// The new definitions of tools that have kept their names.
    pub changed: Vec<ToolSpec>,
    pub removed: Vec<String>,
}

impl ToolChanges {
    pub fn is_empty(&self) -> bool {
        self.added.is_empty() && self.changed.is_empty() && self.removed.is_empty()
    }
}

/// Who makes a call, and in which session.
#[derive(Debug, Clone, Copy)]
pub struct Caller<'a> {
    /// The id of the sub-agent that calls. It is `None` for the main agent and for the user.
    pub sub_agent: Option<&'a str>,
    pub cancel: &'a CancellationToken,
    /// The paths that the calling tool is limited to. They also hold for this call.
    pub paths: Option<&'a PathLimit>,
    session: &'a Session,
    runner: Option<&'a Runner<'a>>,
    checked_arguments: Option<&'a CheckedArguments>,
    is_wrapper: bool,
}

impl<'a> Caller<'a> {
    /// Creates a caller. A call that is made with it directly, and not through a [`Runner`], is not
    /// logged, and so cannot call other tools.
    pub fn new(
        session: &'a Session,
        sub_agent: Option<&'a str>,
        cancel: &'a CancellationToken,
    ) -> Self {
        Self {
            session,
            sub_agent,
            cancel,
            paths: None,
            runner: None,
            checked_arguments: None,
            is_wrapper: false,
        }
    }

    pub fn session(&self) -> &'a Session {
        self.session
    }

    /// What [`Tools::check_arguments`] returned for this call, if it was asked.
    pub fn checked_arguments(&self) -> Option<&'a CheckedArguments> {
        self.checked_arguments
    }

    /// Whether a wrapper makes the call, of a tool that its manifest says it uses. A list of offered
    /// tools does not apply to such a call.
    pub fn is_wrapper(&self) -> bool {
        self.is_wrapper
    }

    /// Lets `call` call other tools: those that this caller has and that `allows` accepts. Returns
    /// `None` if the call did not come through a [`Runner`].
    pub fn nested_calls(
        &self,
        call: &'a ToolCall,
        allows: &'a (dyn Fn(&str) -> bool + Sync),
    ) -> Option<NestedCalls<'a>> {
        Some(NestedCalls::new(*self.runner?, call, allows))
    }
}

/// The result of running a call.
#[derive(Debug, Clone)]
pub struct Outcome {
    /// An error is a message for the model, and never ends the turn.
    pub result: Result<Vec<Part>, String>,
    /// Whether the call failed, or reports a command that did.
    pub has_failed: bool,
    /// Where the result came from, if the tool can reach the web.
    pub sources: Option<WebSources>,
    /// A shorter wording of the result's first part, which the agent's model gets in its place.
    pub brief: Option<Vec<u8>>,
}

/// The web addresses behind a result.
#[derive(Debug, Clone)]
pub enum WebSources {
    /// The tool listed its sources in a typed part of the result.
    Declared(Vec<String>),
    /// The tool listed none. These are the URLs that the host successfully fetched for it.
    Fetched(Vec<String>),
}

impl From<Result<Vec<Part>, String>> for Outcome {
    fn from(result: Result<Vec<Part>, String>) -> Self {
        Self { has_failed: result.is_err(), result, sources: None, brief: None }
    }
}
