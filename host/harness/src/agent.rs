//! A conversation with its tools.

use harness_history::RewindOptions;
use serde_json::{Map, Value};

use crate::model::{Content, Model, ToolResult};
use crate::{
    CancellationToken, Event, Permissions, Questions, Result, Reversal, Settings, Speaker, Task,
    TurnResult,
};

/// One stored conversation in one project, with its tools.
#[derive(Debug)]
pub struct Agent {
    inner: harness_agent::Agent,
    settings: Settings,
}

impl Agent {
    /// Starts a new session. `on_event` gets every event in order, from any thread.
    ///
    /// Fails as [`Prompt::load`](crate::Prompt::load) does, or if the session cannot be stored.
    pub async fn start(
        settings: &Settings,
        on_event: impl Fn(&Event) + Send + Sync + 'static,
    ) -> Result<Self> {
        let inner = harness_agent::Agent::load(&settings.0, None, on_event).await?;
        Ok(Self { inner, settings: settings.clone() })
    }

    /// Resumes a stored session. Fails as [`Self::start`] does, or if the session is unknown, in
    /// use, or belongs to another project.
    pub async fn resume(
        settings: &Settings,
        session: &str,
        on_event: impl Fn(&Event) + Send + Sync + 'static,
    ) -> Result<Self> {
        let inner = harness_agent::Agent::load(&settings.0, Some(session), on_event).await?;
        Ok(Self { inner, settings: settings.clone() })
    }

    /// Sets who is asked when a call wants more than was granted. By default that is [`Nobody`](crate::Nobody).
    #[must_use]
    pub fn with_permissions(self, permissions: impl Permissions + 'static) -> Self {
        Self { inner: self.inner.with_permissions(permissions), ..self }
    }

    /// Sets who answers the model's questions. Without that, the model is not offered `ask_user`.
    #[must_use]
    pub fn with_questions(self, questions: impl Questions + 'static) -> Self {
        Self { inner: self.inner.with_questions(questions), ..self }
    }

    /// Switches the mode, from the next turn on. It starts as [`Options::mode`](crate::Options::mode) says.
    pub fn set_mode(&self, mode: crate::AgentMode) {
        self.inner.mode_switch().set(mode);
    }

    /// The settings that it was opened with.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Stops the session's processes, and returns any notices for the user.
    pub fn close(self) -> Vec<String> {
        self.inner.close()
    }

    /// The session's id.
    pub fn session(&self) -> &str {
        self.inner.session()
    }

    /// Adds a message of an earlier conversation, which the model then gets as part of this one.
    pub fn recall(&mut self, speaker: Speaker, content: Vec<Content>) -> Result<()> {
        self.inner.recall(speaker, content)
    }

    /// Estimates how many tokens the conversation has.
    pub fn tokens(&self) -> u64 {
        self.inner.tokens()
    }

    /// Compacts the conversation now, and returns whether it got shorter. If that fails, nothing is lost.
    pub async fn compact(&mut self, model: &dyn Model, cancel: &CancellationToken) -> Result<bool> {
        self.inner.compact(model, cancel).await
    }

    /// Runs one turn. However it ends, the conversation can go on with another.
    pub async fn run(
        &mut self,
        model: &dyn Model,
        task: impl Into<Task>,
        cancel: &CancellationToken,
    ) -> TurnResult {
        self.inner.run(model, task.into().0, cancel).await
    }

    /// Runs a turn in which up to four sub-agents, with the read-only tools, investigate the parts
    /// of a question. The answer cites only URLs that were fetched or found.
    pub async fn research(
        &mut self,
        model: &dyn Model,
        question: impl Into<Task>,
        cancel: &CancellationToken,
    ) -> TurnResult {
        self.inner.research(model, question.into().0, cancel).await
    }

    /// Like [`Sessions::undo`](crate::Sessions::undo), among this conversation's turns. It blocks while it
    /// restores the files.
    pub fn undo(&mut self, partly: bool) -> Result<Reversal> {
        self.inner.rewind_blocking(RewindOptions::undo(partly))
    }

    /// Like [`Sessions::undo_with_git`](crate::Sessions::undo_with_git), among this conversation's turns.
    pub fn undo_with_git(&mut self, partly: bool) -> Result<Reversal> {
        self.inner.rewind_blocking(RewindOptions { git: true, ..RewindOptions::undo(partly) })
    }

    /// Reverses the last undo of this conversation. It blocks while it restores the files.
    pub fn redo(&mut self, partly: bool) -> Result<Reversal> {
        self.inner.rewind_blocking(RewindOptions::redo(partly))
    }

    /// Calls one offered tool with no model, and returns its whole result. Fails if there is no such
    /// tool, or the call cannot be logged.
    pub async fn call(
        &self,
        tool: &str,
        arguments: Map<String, Value>,
        cancel: &CancellationToken,
    ) -> Result<ToolResult> {
        Ok(self.inner.tools().call(tool, arguments, cancel).await?.result)
    }

    /// Like [`Self::call`], for a caller that is a model: a long result is saved, and truncated.
    pub async fn call_as_model(
        &self,
        tool: &str,
        arguments: Map<String, Value>,
        cancel: &CancellationToken,
    ) -> Result<ToolResult> {
        Ok(self.inner.tools().call_as_model(tool, arguments, cancel).await?.result)
    }
}
