//! One agent's way to the session's stream of events.

use std::sync::Arc;

use super::{Session, SessionError};
use crate::Event;

#[derive(Debug, Clone)]
pub struct Recorder {
    session: Arc<Session>,
    sub_agent: Option<Arc<str>>,
}

impl Recorder {
    pub fn main(session: Arc<Session>) -> Self {
        Self { session, sub_agent: None }
    }

    pub(crate) fn of_sub_agent(&self, id: &str) -> Self {
        Self { session: Arc::clone(&self.session), sub_agent: Some(id.into()) }
    }

    pub fn session(&self) -> &Session {
        &self.session
    }

    /// `None` for the main agent.
    pub fn sub_agent(&self) -> Option<&str> {
        self.sub_agent.as_deref()
    }

    /// Logs an event and passes it on. If it cannot be logged, it has not happened.
    pub fn emit(&self, event: &Event) -> Result<(), SessionError> {
        self.session.emit_as(self.sub_agent(), event)
    }

    /// Like [`Self::emit`], for an event that the conversation does not depend on: it is passed on
    /// even if it cannot be logged.
    pub fn tell(&self, event: &Event) {
        self.session.tell_as(self.sub_agent(), event);
    }

    pub fn notify(&self, message: impl Into<String>) {
        self.tell(&Event::Notice { message: message.into() });
    }
}
