//! Turns what a scan found into events.

use harness_base::{CallId, Result};
use harness_fs::Digest;
use harness_loop::{Event, Recorder};
use harness_snapshots::{Author, Changes};

/// Logs changes that are the turn's.
pub(crate) fn log_changes(
    recorder: &Recorder,
    call: Option<CallId>,
    changes: Changes,
) -> Result<()> {
    if changes.is_empty() {
        return Ok(());
    }
    let Changes { listed, backups } = changes;
    let caller = recorder.for_agent(call.as_ref().and_then(|call| call.agent.as_deref()));
    if !backups.is_empty() || listed.iter().any(|it| it.unkept().is_some()) {
        caller.emit(&Event::BackedUp { changes: backups })?;
    }
    Ok(caller.emit(&Event::FilesChanged { call: call.map(|call| call.id), changes: listed })?)
}

/// Logs the later of two states of git's folders, if they differ.
pub(crate) fn log_git(
    recorder: &Recorder,
    [before, after]: [Option<Digest>; 2],
    author: Author,
) -> Result<()> {
    let Some(state) = after.filter(|_| after != before) else { return Ok(()) };
    Ok(recorder.emit(&Event::GitRecorded { state, by_turn: author == Author::Turn })?)
}
