//! Writes an agent's events to the session's log, and reads them back.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex};

use harness_base::lock;
use harness_models::Usage;
use harness_session::{
    Caller, LastRun, LogLine, Session, SessionError, SessionEvent, StoredSession,
};
use harness_snapshots::{Change, NetChanges, Version};
use jiff::Timestamp;
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use crate::receipt::ReceiptBuilder;
use crate::{Aside, Event, Receipt};

/// Receives every event in order, after it is logged. It may be called from any thread, and must
/// not emit events itself.
pub type Listener = Arc<dyn Fn(&Event) + Send + Sync>;

/// Emits the events of one agent of a session.
#[derive(Clone)]
pub struct Recorder {
    session: Arc<Session>,
    listener: Listener,
    totals: Arc<Mutex<Totals>>,
    sub_agent: Option<Arc<str>>,
}

/// A line of the log.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Record {
    /// The sub-agent that the event is from, or `None` for the main agent.
    pub agent: Option<String>,
    pub time: Timestamp,
    pub event: Event,
}

/// The token usage and file changes of all the agents of a session.
#[derive(Debug, Default)]
struct Totals {
    usage_by_model: BTreeMap<String, Usage>,
    changes: NetChanges,
    /// Follows the turn that is running.
    receipt: ReceiptBuilder,
}

/// Reads the events of these types from a log, or all events if no type is named. It needs no lock.
pub fn records<'a>(
    stored: &StoredSession,
    types: &'a [&'a str],
) -> Result<impl Iterator<Item = Result<Record, SessionError>> + use<'a>, SessionError> {
    let record = |LogLine { event, agent, time }| Record { agent, time, event };
    Ok(stored.lines(types)?.map(move |line| line.map(record)))
}

impl Recorder {
    /// Starts a new session beneath `root`, and returns its main agent's recorder.
    pub fn create(root: &Path, project: &Path, listener: Listener) -> Result<Self, SessionError> {
        Ok(Self::new(Session::create(root, project, forward_to(&listener))?, listener))
    }

    /// Opens a stored session. [`RestoredConversations::read`](crate::RestoredConversations::read)
    /// then rebuilds its conversations.
    pub fn resume(
        stored: StoredSession,
        project: &Path,
        listener: Listener,
    ) -> Result<(Self, LastRun), SessionError> {
        let (session, last_run) = Session::resume(stored, project, forward_to(&listener))?;
        Ok((Self::new(session, listener), last_run))
    }

    fn new(session: Session, listener: Listener) -> Self {
        Self { session: session.into(), listener, totals: Arc::default(), sub_agent: None }
    }

    /// Returns the recorder of a sub-agent of the same session, or with `None`, of its main agent.
    #[must_use]
    pub fn for_agent(&self, sub_agent: Option<&str>) -> Self {
        Self { sub_agent: sub_agent.map(Arc::from), ..self.clone() }
    }

    pub fn session(&self) -> &Arc<Session> {
        &self.session
    }

    /// Returns `None` for the main agent.
    pub fn sub_agent(&self) -> Option<&str> {
        self.sub_agent.as_deref()
    }

    /// Logs an event and passes it to the listener. An event that cannot be logged has not
    /// happened.
    pub fn emit(&self, event: &Event) -> Result<(), SessionError> {
        let _order =
            self.session.append(self.sub_agent(), Some(event).filter(|it| !it.is_fleeting()))?;
        self.add_to_totals(event);
        lock(&self.totals).receipt.apply(self.sub_agent(), event);
        dispatch(&self.listener, self.sub_agent(), event);
        Ok(())
    }

    /// Like [`Self::emit`], for an event that the conversation does not depend on. The listener
    /// gets it even if it cannot be logged.
    pub fn emit_best_effort(&self, event: &Event) {
        if self.emit(event).is_err() {
            dispatch(&self.listener, self.sub_agent(), event);
        }
    }

    /// Emits a notice for the user.
    pub fn notify(&self, message: impl Into<String>) {
        self.emit_best_effort(&Event::Notice { message: message.into() });
    }

    pub(crate) fn caller<'a>(&'a self, cancel: &'a CancellationToken) -> Caller<'a> {
        Caller::new(&self.session, self.sub_agent(), cancel)
    }

    pub(crate) fn usage_by_model(&self) -> BTreeMap<String, Usage> {
        lock(&self.totals).usage_by_model.clone()
    }

    /// Returns the receipt for all that was logged since the last call. A sub-agent gets none, as
    /// its work is part of the main agent's turn.
    pub(crate) fn take_receipt(&self) -> Option<Receipt> {
        match self.sub_agent {
            Some(_) => None,
            None => std::mem::take(&mut lock(&self.totals).receipt).finish(),
        }
    }

    /// Returns a line for each file that differs from its state before the session.
    pub(crate) fn changed_files(&self) -> Vec<String> {
        let line = |change: &Change| match (change.before, change.after) {
            (Some(Version::Unkept(_)), _) | (Some(_), Some(_)) => change.path.to_string(),
            (None, _) => format!("{} (new)", change.path),
            (_, None) => format!("{} (removed)", change.path),
        };
        lock(&self.totals).changes.iter().filter(|it| !it.is_of_folder()).map(line).collect()
    }

    pub(crate) fn add_to_totals(&self, event: &Event) {
        match event {
            Event::Reply(reply) | Event::Aside(Aside { reply, .. }) => {
                *lock(&self.totals).usage_by_model.entry(reply.model.clone()).or_default() +=
                    reply.usage;
            }
            Event::FilesChanged { changes, .. }
            | Event::Undone { changes, .. }
            | Event::Redone { changes, .. } => {
                lock(&self.totals).changes.add(changes.iter().cloned())
            }
            _ => {}
        }
    }
}

/// Adapts the listener so that the session's own events join the agent's in one stream.
fn forward_to(listener: &Listener) -> harness_session::Listener {
    let listener = Arc::clone(listener);
    Box::new(move |sub_agent: Option<&str>, event: SessionEvent| {
        dispatch(&listener, sub_agent, &event.into())
    })
}

fn dispatch(listener: &Listener, sub_agent: Option<&str>, event: &Event) {
    match sub_agent {
        Some(id) => {
            listener(&Event::SubAgent { id: id.to_owned(), event: Box::new(event.clone()) })
        }
        None => listener(event),
    }
}

impl Serialize for Record {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        LogLine { event: &self.event, agent: self.agent.clone(), time: self.time }
            .serialize(serializer)
    }
}

impl std::fmt::Debug for Recorder {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter
            .debug_struct("Recorder")
            .field("session", &self.session)
            .field("sub_agent", &self.sub_agent)
            .finish_non_exhaustive()
    }
}
