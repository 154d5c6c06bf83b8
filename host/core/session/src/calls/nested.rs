//! The calls that one tool makes to other tools. They go through the same tools and into the same
//! log as the model's own calls, and each level can only narrow what the next may call. The exception is
//! a wrapper: whoever may call it has thereby allowed the tools that it uses.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use harness_fs::PathLimit;
use harness_tool::{Content, Part, ToolCall};
use serde_json::{Map, Value};

use super::{Caller, CheckedArguments, Outcome, Runner, Tools};
use crate::FinishedCall;

const MAX_DEPTH: usize = 4;
/// The limit on nested calls at all depths together. The sandbox only counts those of one guest.
const MAX_CALLS: u32 = 10_000;

/// Lets one running call invoke other tools.
pub struct NestedCalls<'a> {
    outer: Runner<'a>,
    call: &'a ToolCall,
    allows: &'a (dyn Fn(&str) -> bool + Sync),
    /// How many nested calls were made. Only the outermost level counts, for all levels.
    made: AtomicU32,
    is_wrapper: bool,
    has_last_failed: AtomicBool,
}

impl<'a> NestedCalls<'a> {
    pub(crate) fn new(
        outer: Runner<'a>,
        call: &'a ToolCall,
        allows: &'a (dyn Fn(&str) -> bool + Sync),
    ) -> Self {
        Self {
            outer,
            call,
            allows,
            made: AtomicU32::new(0),
            is_wrapper: false,
            has_last_failed: AtomicBool::new(false),
        }
    }

    /// With `true`, the calls reach every tool that `allows` accepts, even one that the caller lacks.
    #[must_use]
    pub fn by_wrapper(self, is_wrapper: bool) -> Self {
        Self { is_wrapper, ..self }
    }

    /// Has the calls inherit the calling tool's limit to some paths.
    #[must_use]
    pub fn within(mut self, paths: Option<&'a PathLimit>) -> Self {
        self.outer.caller.paths = paths;
        self
    }

    /// Whether the latest call failed, or reported a command that did.
    pub fn has_last_failed(&self) -> bool {
        self.has_last_failed.load(Ordering::Relaxed)
    }

    pub(crate) fn id(&self) -> &str {
        &self.call.id
    }

    /// Calls a tool and returns its full result. An error is a message for the calling tool.
    pub async fn make_call(
        &self,
        name: String,
        arguments: Map<String, Value>,
    ) -> Result<Vec<Part>, String> {
        let levels = std::iter::successors(Some(self), |level| level.outer.parent);
        let (depth, outermost) = levels.enumerate().last().unwrap_or((0, self));
        let number = outermost.made.fetch_add(1, Ordering::Relaxed).saturating_add(1);
        if depth >= MAX_DEPTH {
            return Err(format!("Not run: tools can call each other only {MAX_DEPTH} deep."));
        } else if number > MAX_CALLS {
            return Err(format!(
                "Not run: one call can make at most {MAX_CALLS} calls of other tools. Split the work."
            ));
        }
        let id = format!("{}.{number}", self.id());
        let is_wrapper = self.is_wrapper && self.offers(&name);
        let caller = Caller { is_wrapper, ..self.outer.caller };
        let runner = Runner { tools: self, caller, parent: Some(self), ..self.outer };
        let logged = runner.run_alone(&ToolCall::new(id, name, arguments)).await;
        let (parts, FinishedCall { result, failed, .. }) =
            logged.map_err(|error| self.outer.caller.session.describe_for_tool(error))?;
        self.has_last_failed.store(failed, Ordering::Relaxed);
        if result.is_error { Err(Content::text_of(&result.content)) } else { Ok(parts) }
    }

    fn admits(&self, call: &ToolCall, caller: Caller<'_>) -> bool {
        caller.is_wrapper() || self.offers(&call.name)
    }
}

#[async_trait::async_trait]
impl Tools for NestedCalls<'_> {
    fn offers(&self, tool: &str) -> bool {
        tool != self.call.name
            && (self.allows)(tool)
            && (self.is_wrapper || self.outer.tools.offers(tool))
    }

    fn is_read_only(&self, tool: &str) -> bool {
        self.outer.tools.is_read_only(tool)
    }

    async fn check_arguments(
        &self,
        call: &ToolCall,
        caller: Caller<'_>,
    ) -> Option<CheckedArguments> {
        match self.admits(call, caller) {
            true => self.outer.tools.check_arguments(call, caller).await,
            false => None,
        }
    }

    async fn call(&self, call: &ToolCall, caller: Caller<'_>) -> Outcome {
        if self.admits(call, caller) {
            return self.outer.tools.call(call, caller).await;
        }
        Err(format!("{:?} is not among the tools that {} may call.", call.name, self.call.name))
            .into()
    }
}

impl std::fmt::Debug for NestedCalls<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("NestedCalls").field("call", &self.call.id).finish_non_exhaustive()
    }
}
