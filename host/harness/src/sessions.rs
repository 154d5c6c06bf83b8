//! Stored conversations.

use std::path::{Path, PathBuf};
use std::time::Duration;

use harness_history::RewindOptions;
use serde_json::Value;

use crate::event::{Change, Record};
use crate::{
    Affected, Audit, CancellationToken, Patch, Pruned, Replay, Result, Reversal, SessionInfo,
    Settings,
};

/// The user's stored conversations, as seen from one project. Any method that takes an id also
/// accepts a unique prefix or suffix of it. The methods that are not async block on file I/O.
#[derive(Debug, Clone)]
pub struct Sessions(harness_history::Sessions);

impl Sessions {
    /// Creates a handle, without reading any session yet.
    pub fn new(settings: &Settings) -> Self {
        Self(harness_history::Sessions::new(&settings.0))
    }

    /// Lists the sessions: this project's first, and within that order the latest first. Each is
    /// read lazily. Sessions of `harness call`, which have no turn, are left out.
    pub fn list(&self) -> Result<impl Iterator<Item = SessionInfo> + use<>> {
        self.0.list()
    }

    /// Finds the session with this id or, with `None`, this project's latest. Fails if there is
    /// none.
    pub fn find(&self, id: Option<&str>) -> Result<SessionInfo> {
        self.0.find(id)
    }

    /// Lists, in the order of [`Self::list`], the sessions whose name, messages and replies have every
    /// word of `query` between them.
    pub fn search(&self, query: &str) -> Result<impl Iterator<Item = SessionInfo> + use<>> {
        self.0.search(query)
    }

    /// Gives a session a name, which then works wherever its id does. An empty name removes it. Fails
    /// if another session has that name.
    pub fn rename(&self, id: &str, name: &str) -> Result<SessionInfo> {
        self.0.rename(id, name)
    }

    /// Creates a session with the first `turns` turns of another, or with all of them. Fails if that
    /// has no such turn.
    pub fn fork(&self, id: &str, turns: Option<u32>) -> Result<SessionInfo> {
        self.0.fork(id, turns)
    }

    /// Returns every record in the session's log.
    pub fn records(&self, id: &str) -> Result<impl Iterator<Item = Result<Record>> + use<>> {
        self.0.records(id)
    }

    /// Returns what each package of the session read, wrote and contacted, and what was refused.
    pub fn audit(&self, id: &str) -> Result<Audit> {
        self.0.audit(id)
    }

    /// Returns all that the session's turns changed and that was not undone, as one patch.
    pub fn patch(&self, id: &str) -> Result<Patch> {
        self.0.patch(id)
    }

    /// Returns a patch for the changes that an event reported. Fails if a file's snapshot is no
    /// longer kept.
    pub fn patch_of(&self, changes: &[Change]) -> Result<Patch> {
        self.0.patch_of(changes)
    }

    /// Exports the whole conversation as Markdown, with every call and its result, as it was before
    /// any compaction.
    pub fn markdown(&self, id: &str) -> Result<String> {
        self.0.markdown(id)
    }

    /// Exports the whole conversation as an ATIF trajectory that includes those of its sub-agents.
    /// Fails if the session has no turn.
    pub fn atif(&self, id: &str) -> Result<Value> {
        self.0.atif(id)
    }

    /// Writes a trace and a state file into `folder` for each turn from `first_turn` on, counted
    /// from 1. Those of sub-agents go into `agents/` there. Returns the paths of the main traces.
    pub fn write_traces(&self, id: &str, first_turn: u32, folder: &Path) -> Result<Vec<PathBuf>> {
        self.0.write_traces(id, first_turn, folder)
    }

    /// Replays the session on a scratch copy of the files that it started from, with the package
    /// versions that it used. Unless `live` is set, commands and web requests are answered from the
    /// log.
    pub async fn replay(&self, id: &str, live: bool, cancel: &CancellationToken) -> Result<Replay> {
        self.0.replay(id, live, cancel).await
    }

    /// Undoes the latest turn in this project that changed anything. If the user changed the same
    /// file, or none of the turn can be undone, this fails and changes nothing, unless `partly` is
    /// set.
    pub fn undo(&self, partly: bool) -> Result<Reversal> {
        self.0.rewind(RewindOptions::undo(partly))
    }

    /// Like [`Self::undo`], and also moves branches back to where they were before the turn. After
    /// an undo that kept the turn's commits, this takes back just those.
    pub fn undo_with_git(&self, partly: bool) -> Result<Reversal> {
        self.0.rewind(RewindOptions { git: true, ..RewindOptions::undo(partly) })
    }

    /// Reverses the last undo, unless a turn has changed files since.
    pub fn redo(&self, partly: bool) -> Result<Reversal> {
        self.0.rewind(RewindOptions::redo(partly))
    }

    /// Creates `folder`, and writes there every file that the session's undos and redos removed or
    /// overwrote. Returns each file's path, with the note `recovered` or why it is not there.
    pub fn recover(&self, id: &str, folder: &Path) -> Result<Vec<Affected>> {
        self.0.recover(id, folder)
    }

    /// Returns the ids of the sessions, in any project, that were last written at least `age` ago.
    pub fn older_than(&self, age: Duration) -> Result<Vec<String>> {
        self.0.older_than(age)
    }

    /// Removes these sessions, except any that is open. If an id is unknown, fails before removing
    /// any.
    pub fn prune(&self, ids: &[String], is_dry_run: bool) -> Result<Pruned> {
        self.0.prune(ids, is_dry_run)
    }
}
