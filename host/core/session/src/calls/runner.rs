//! Runs a list of calls. Adjacent read-only calls run at the same time, and any other runs alone.
//! Every call gets a result, in the order of the calls.

use std::time::Instant;

use futures_util::{Stream, StreamExt, stream};
use harness_tool::{Content, Part, ToolCall, ToolResult};

use super::{Caller, NestedCalls, Outcome, Tools};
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
        let groups: Vec<Vec<_>> = groups
            .map(|group| group.iter().map(|call| self.run_unless_refused(call)).collect())
            .collect();
        stream::iter(groups)
            .map(|group| stream::iter(group).buffered(MAX_CONCURRENT_CALLS))
            .flatten()
    }

    /// Runs one call and also logs its end. Returns the full result along with what was logged.
    pub async fn run_alone(
        self,
        call: &ToolCall,
    ) -> Result<(Vec<Part>, FinishedCall), SessionError> {
        let (parts, _, finished) = self.run(call).await?;
        self.emit(SessionEvent::CallFinished(finished.clone()))?;
        if self.parent.is_none() {
            self.caller.session.check_storage()?;
        }
        Ok((parts, finished))
    }

    async fn run_unless_refused(self, call: &ToolCall) -> Result<FinishedCall, SessionError> {
        if let Some(reason) = &call.malformed {
            let why = format!(
                "Not run: the arguments could not be read, as {reason}. Send one whole JSON object."
            );
            return Ok(FinishedCall::refused(call, &why));
        } else if self.caller.cancel.is_cancelled() {
            return Ok(FinishedCall::refused(call, TURN_ENDED));
        }
        let (_, brief_parts, mut finished) = self.run(call).await?;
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
        call: &ToolCall,
    ) -> Result<(Vec<Part>, Option<Vec<Part>>, FinishedCall), SessionError> {
        let ToolCall { id, name, arguments, .. } = call.clone();
        let parent = self.parent.map(|parent| parent.id().to_owned());
        self.emit(SessionEvent::CallStarted { id, name, arguments, parent: parent.clone() })?;

        let start = Instant::now();
        let caller = Caller { runner: Some(&self), ..self.caller };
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
