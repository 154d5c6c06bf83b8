//! Runs a list of calls. Adjacent read-only calls run at the same time, and any other runs alone.
//! Every call gets a result, in the order of the calls.

use std::time::Instant;

use futures_util::{Stream, StreamExt, stream};
use harness_tool::{Content, Part, ToolCall, ToolResult};

use super::{Caller, CheckedArguments, NestedCalls, Outcome, Tools};
use crate::masking::mask_result;
use crate::{Brief, FinishedCall, SessionError, SessionEvent, truncate};

const MAX_CONCURRENT_CALLS: usize = 8;

/// The result of a call that was still waiting when its turn ended.
pub const TURN_ENDED: &str = "Not run: the turn ended first.";

/// Logs the start of each call, runs it, and truncates its result.
#[derive(Clone, Copy)]
pub struct Runner<'a> {
    pub(super) tools: &'a dyn Tools,
    pub(super) caller: Caller<'a>,
    pub(super) max_result_chars: usize,
    /// The call that makes these calls, if they come from a tool.
    pub(super) parent: Option<&'a NestedCalls<'a>>,
}

/// A call with its arguments corrected, and the outcome of their check.
struct CheckedCall {
    call: ToolCall,
    arguments: Option<CheckedArguments>,
}

impl<'a> Runner<'a> {
    /// Creates a runner. A result of more than `max_result_chars` is saved to a file, and only its
    /// start and end are kept.
    pub fn new(tools: &'a dyn Tools, caller: Caller<'a>, max_result_chars: usize) -> Self {
        Self { tools, caller, max_result_chars, parent: None }
    }

    /// Runs `calls` and yields their results in order. The caller must log each finished call. A
    /// call that runs alone starts only once all the results before it have been taken from the
    /// stream.
    pub fn run_in_order(
        self,
        calls: &'a [ToolCall],
    ) -> impl Stream<Item = Result<FinishedCall, SessionError>> + Send {
        let groups = calls.chunk_by(|a, b| self.tools.can_overlap(&a.name, &b.name));
        // Calls are checked one by one, so that they also start in their order.
        let run_group = move |group: &'a [ToolCall]| {
            let checked = stream::iter(group).then(move |call| self.check(call));
            checked
                .map(move |call| self.run_unless_refused(call))
                .buffered(MAX_CONCURRENT_CALLS)
                .boxed()
        };
        stream::iter(groups.map(run_group).collect::<Vec<_>>()).flatten()
    }

    /// Runs one call and also logs its end. Returns the full result along with what was logged.
    pub async fn run_alone(
        self,
        call: &ToolCall,
    ) -> Result<(Vec<Part>, FinishedCall), SessionError> {
        let (parts, _, finished) = self.run(self.check(call).await).await?;
        self.emit(SessionEvent::CallFinished(finished.clone()))?;
        if self.parent.is_none() {
            self.caller.session.check_storage()?;
        }
        Ok((parts, finished))
    }

    async fn check(self, call: &ToolCall) -> CheckedCall {
        let checking =
            self.caller.cancel.run_until_cancelled(self.tools.check_arguments(call, self.caller));
        let arguments = if call.malformed.is_none() { checking.await.flatten() } else { None };
        let mut call = call.clone();
        if let Some(Ok(corrected)) = &arguments {
            call.arguments.clone_from(corrected);
        }
        CheckedCall { call, arguments }
    }

    async fn run_unless_refused(self, checked: CheckedCall) -> Result<FinishedCall, SessionError> {
        let call = &checked.call;
        if let Some(reason) = &call.malformed {
            let why = format!(
                "Not run: the arguments could not be read, as {reason}. Send one whole JSON object."
            );
            return Ok(FinishedCall::refused(call, &why));
        } else if self.caller.cancel.is_cancelled() {
            return Ok(FinishedCall::refused(call, TURN_ENDED));
        }
        let (_, brief_parts, mut finished) = self.run(checked).await?;
        if let Some(mut parts) = brief_parts {
            mask_result(&mut parts);
            let (brief, _) =
                truncate::for_model(&parts, self.max_result_chars, self.caller.session);
            finished.brief = Brief::between(&finished.result.content, &brief);
        }
        Ok(finished)
    }

    /// Returns the full result, the same in its brief wording if it has one, and what to log.
    async fn run(
        self,
        checked: CheckedCall,
    ) -> Result<(Vec<Part>, Option<Vec<Part>>, FinishedCall), SessionError> {
        let call = &checked.call;
        let ToolCall { id, name, arguments, .. } = call.clone();
        let parent = self.parent.map(|parent| parent.id().to_owned());
        let wrapped = self.caller.is_wrapper();
        self.emit(SessionEvent::CallStarted {
            id,
            name,
            arguments,
            parent: parent.clone(),
            wrapped,
        })?;

        let start = Instant::now();
        let checked_arguments = checked.arguments.as_ref();
        let caller = Caller { runner: Some(&self), checked_arguments, ..self.caller };
        let Outcome { result, has_failed, brief, .. } = self.tools.call(call, caller).await;
        let duration_ms = start.elapsed().as_millis() as u64;

        let is_error = result.is_err();
        let mut parts = result.unwrap_or_else(|message| vec![Part::text(message)]);
        let brief_parts = brief.map(|data| {
            let first = Part { media_type: "text/plain".to_owned(), data };
            std::iter::once(first).chain(parts.iter().skip(1).cloned()).collect()
        });
        mask_result(&mut parts);
        let (content, saved) =
            truncate::for_model(&parts, self.max_result_chars, self.caller.session);
        let result = result_of(call, content, is_error);
        let finished =
            FinishedCall { result, brief: None, duration_ms, failed: has_failed, saved, parent };
        Ok((parts, brief_parts, finished))
    }

    fn emit(&self, event: SessionEvent) -> Result<(), SessionError> {
        self.caller.session.emit(self.caller.sub_agent, event)
    }
}

impl FinishedCall {
    /// Creates the record of a call that is not run, with `why` as its error result.
    pub fn refused(call: &ToolCall, why: &str) -> Self {
        let result = result_of(call, vec![Content::text(why)], true);
        Self { result, brief: None, duration_ms: 0, failed: true, saved: None, parent: None }
    }
}

fn result_of(call: &ToolCall, content: Vec<Content>, is_error: bool) -> ToolResult {
    ToolResult { id: call.id.clone(), name: call.name.clone(), content, is_error }
}

impl std::fmt::Debug for Runner<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Runner").field("caller", &self.caller).finish_non_exhaustive()
    }
}
