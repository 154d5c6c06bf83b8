//! Runs a reply's calls. Adjacent read-only ones run at the same time, any other runs alone, and
//! every call gets a result, in the order of the calls.

use std::time::{Duration, Instant};

use futures_util::{Stream, StreamExt, stream};
use harness_models::{Content, ToolCall, ToolResult};
use tokio_util::sync::CancellationToken;

use crate::{Event, Part, Session, SessionError, Toolbox, result};

const AT_ONCE: usize = 8;

pub(crate) const REPLY_WAS_CUT: &str = "Not run: your reply was cut off by the limit on output tokens. Make the call again, in smaller pieces if it is long.";
pub(crate) const TURN_ENDED: &str = "Not run: the turn ended first.";
pub(crate) const MAY_HAVE_RUN: &str = "The harness stopped during this call, so it may or may not have run. Check its effect before you repeat it.";

#[derive(Clone, Copy)]
pub(crate) struct Runner<'a> {
    pub(crate) session: &'a Session,
    pub(crate) toolbox: &'a dyn Toolbox,
    pub(crate) max_result_chars: usize,
    pub(crate) cancel: &'a CancellationToken,
}

/// A call's whole result, and its `CallFinished` with the bounded one.
struct Ran {
    parts: Vec<Part>,
    is_error: bool,
    finished: Event,
}

impl<'a> Runner<'a> {
    /// Yields each call's `CallFinished`, for the caller to record. A call that must run alone
    /// starts only once all before it have been taken.
    pub(crate) fn run_in_order(
        self,
        calls: &'a [ToolCall],
    ) -> impl Stream<Item = Result<Event, SessionError>> + Send {
        let is_read_only = |call: &ToolCall| self.toolbox.is_read_only(&call.name);
        let groups = calls.chunk_by(|a, b| is_read_only(a) && is_read_only(b));
        let groups: Vec<Vec<_>> = groups
            .map(|group| group.iter().map(|call| self.run_unless_refused(call)).collect())
            .collect();
        stream::iter(groups).map(|group| stream::iter(group).buffered(AT_ONCE)).flatten()
    }

    /// The log gets the bounded result, and the caller the whole one.
    pub(crate) async fn run_alone(self, call: &ToolCall) -> Result<ToolResult, SessionError> {
        let Ran { parts, is_error, finished } = self.run(call).await?;
        self.session.emit(&finished)?;
        Ok(result_of(call, result::for_model(&parts, usize::MAX, self.session), is_error))
    }

    async fn run_unless_refused(self, call: &ToolCall) -> Result<Event, SessionError> {
        if let Some(reason) = &call.malformed {
            return Ok(refused(
                call,
                &format!(
                    "Not run: the arguments could not be read, as {reason}. Send one whole JSON object."
                ),
            ));
        } else if self.cancel.is_cancelled() {
            return Ok(refused(call, TURN_ENDED));
        }
        Ok(self.run(call).await?.finished)
    }

    async fn run(self, call: &ToolCall) -> Result<Ran, SessionError> {
        let ToolCall { id, name, arguments, .. } = call.clone();
        self.session.emit(&Event::CallStarted { id, name, arguments })?;
        let start = Instant::now();
        let outcome = self.toolbox.call(call, self.cancel).await;
        let (duration, is_error) = (start.elapsed(), outcome.is_err());
        let parts = outcome.unwrap_or_else(|message| vec![Part::text(message)]);
        let bounded = result::for_model(&parts, self.max_result_chars, self.session);
        Ok(Ran {
            parts,
            is_error,
            finished: finished(result_of(call, bounded, is_error), duration),
        })
    }
}

/// The `CallFinished` of a call that is not run.
pub(crate) fn refused(call: &ToolCall, why: &str) -> Event {
    finished(result_of(call, vec![Content::text(why)], true), Duration::ZERO)
}

fn result_of(call: &ToolCall, content: Vec<Content>, is_error: bool) -> ToolResult {
    ToolResult { id: call.id.clone(), name: call.name.clone(), content, is_error }
}

fn finished(result: ToolResult, duration: Duration) -> Event {
    Event::CallFinished { result, duration_ms: duration.as_millis() as u64 }
}
