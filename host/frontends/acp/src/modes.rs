//! A session's mode, as the editor shows and switches it.

use agent_client_protocol::v1::schema::{
    CurrentModeUpdate, SessionMode, SessionModeState, SessionUpdate,
};
use harness_base::{AgentMode, Error, Result, lock};

use crate::session::Session;

impl Session {
    pub(crate) fn modes(&self) -> SessionModeState {
        let described =
            |mode: &AgentMode| SessionMode::new(mode.name(), mode.name()).description(mode.about());
        SessionModeState::new(
            self.mode.get().name(),
            AgentMode::ALL.iter().map(described).collect(),
        )
    }

    /// Sets the mode that the editor names, also for a turn that is running. Fails if there is no such mode.
    pub(crate) fn choose_mode(&self, id: &str) -> Result<()> {
        let mode = AgentMode::named(id).ok_or_else(|| {
            Error::usage(format_args!("there is no mode {id:?}"))
                .with_hint("Choose auto, ask or plan.")
        })?;
        self.mode.set(mode);
        Ok(())
    }

    /// Sets the mode, and tells the editor.
    pub(crate) fn switch_mode(&self, mode: AgentMode) {
        self.mode.set(mode);
        let update = SessionUpdate::CurrentModeUpdate(CurrentModeUpdate::new(mode.name()));
        lock(&self.updates).send(update);
    }
}
