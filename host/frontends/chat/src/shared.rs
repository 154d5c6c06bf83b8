//! The state that the front end and the worker thread share, behind one mutex.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use harness_base::{AgentMode, Result};
use harness_history::Sessions;
use harness_runtime::ModeSwitch;
use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;

use crate::asking::Responder;
use crate::project::{Project, Resources};
use crate::transcript::Transcript;
use crate::{Entry, View, Work};

pub(crate) struct Shared {
    state: Mutex<State>,
    pub(crate) changed: watch::Sender<()>,
    /// Wakes the worker when the queue has grown or the chat is closed.
    pub(crate) wake: Notify,
    /// Tells the worker to fetch the provider's model list, once the user looks for a model.
    pub(crate) wants_models: Notify,
}

pub(crate) struct State {
    pub(crate) view: View,
    pub(crate) transcript: Transcript,
    pub(crate) project: Project,
    pub(crate) resources: Arc<Resources>,
    pub(crate) served_models: Vec<String>,
    /// Cancels the running work.
    pub(crate) cancel: CancellationToken,
    /// Receives the answer to `view.ask`.
    pub(crate) responder: Option<Responder>,
    /// The switch of the open agent's mode. It follows `view.status.mode`.
    pub(crate) mode_switch: ModeSwitch,
    /// What the user allowed for longer than once in this conversation, for `/status` to list.
    pub(crate) allowed: BTreeSet<String>,
}

impl Shared {
    pub(crate) fn new(project: Project) -> Self {
        let mut state = State {
            view: View::default(),
            transcript: Transcript::default(),
            project: project.clone(),
            resources: Arc::default(),
            served_models: Vec::new(),
            cancel: CancellationToken::new(),
            responder: None,
            mode_switch: ModeSwitch::default(),
            allowed: BTreeSet::new(),
        };
        state.set_mode(project.settings.mode);
        state.set_project(project);
        state.begin_work("Opening");
        Self {
            state: state.into(),
            changed: watch::Sender::new(()),
            wake: Notify::new(),
            wants_models: Notify::new(),
        }
    }

    /// Locks the state without notifying front ends. Hold the guard only briefly. Poisoning is
    /// ignored, because the state can still be drawn after a panic.
    pub(crate) fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Changes the state, and then notifies the front ends.
    pub(crate) fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.lock());
        self.changed.send_replace(());
        result
    }

    pub(crate) fn push_entry(&self, entry: Entry) {
        self.change(|state| state.view.push(entry));
    }

    pub(crate) fn project(&self) -> Project {
        self.lock().project.clone()
    }

    /// Has the model use the key that is saved now, if `harness setup` has run meanwhile.
    pub(crate) fn take_up_saved_key(&self) {
        let Some((project, notice)) = self.project().with_saved_key() else { return };
        self.change(|state| state.set_project(project));
        notice.into_iter().for_each(|notice| self.push_entry(notice));
    }

    pub(crate) fn sessions(&self) -> Sessions {
        Sessions::new(&self.project().settings)
    }

    /// Names the conversation. One that has no session yet gets the name along with that.
    pub(crate) fn rename(&self, name: &str) -> Result<()> {
        let session = self.lock().view.status.session.clone();
        let name = match session {
            Some(id) => self.sessions().rename(&id, name)?.name,
            None => Some(self.sessions().check_name(name, None)?),
        };
        self.change(|state| state.view.status.name = name);
        Ok(())
    }
}

impl State {
    pub(crate) fn set_project(&mut self, project: Project) {
        self.project = project;
        self.view.status.folder = harness_display::folder(&self.project.folder);
        self.refresh_model_status();
    }

    pub(crate) fn set_mode(&mut self, mode: AgentMode) {
        self.view.status.mode = mode;
        self.mode_switch.set(mode);
    }

    /// Copies the model's name and context limit to the status, since a fallback model may have
    /// taken over.
    pub(crate) fn refresh_model_status(&mut self) {
        self.project.model.name().clone_into(&mut self.view.status.model);
        self.view.status.context_limit = self.project.model.context_tokens().unwrap_or(0) as u64;
    }

    pub(crate) fn set_resources(&mut self, resources: Resources, jail: String) {
        for notice in &resources.notices {
            if self.transcript.shown_notices.insert(notice.clone()) {
                self.transcript.show_notice(&mut self.view, notice);
            }
        }
        (self.resources, self.view.status.jail) = (resources.into(), jail);
        self.view.completions_revision += 1;
    }

    /// Marks the chat as busy, and returns the token that cancels the new work.
    pub(crate) fn begin_work(&mut self, activity: &str) -> CancellationToken {
        self.view.work = Some(Work {
            started: Instant::now(),
            activity: activity.to_owned(),
            silent_since: None,
            can_be_steered: false,
        });
        self.cancel = CancellationToken::new();
        self.cancel.clone()
    }

    /// Cancels the running work and empties the queue, since the user may no longer want it.
    /// Messages become unsent, and commands are reported as not done.
    pub(crate) fn interrupt(&mut self) {
        self.cancel.cancel();
        for message in std::mem::take(&mut self.view.queue) {
            match message.is_turn() {
                true => self.view.unsent.push(message),
                false => {
                    _ = self
                        .view
                        .push(Entry::info(format_args!("Not done: {}", message.text.trim())))
                }
            }
        }
    }
}
