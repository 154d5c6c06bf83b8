//! What the front end and the agent's thread both reach.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use harness::{CancellationToken, Sessions};
use tokio::sync::{Notify, oneshot, watch};

use crate::project::{Offer, Project};
use crate::transcript::Transcript;
use crate::{Entry, View};

pub(crate) struct Shared {
    state: Mutex<State>,
    pub(crate) changed: watch::Sender<()>,
    /// For the worker, when the queue has grown or the chat is closed.
    pub(crate) wake: Notify,
    /// For the worker, once the user looks at the models.
    pub(crate) wants_models: Notify,
}

pub(crate) struct State {
    pub(crate) view: View,
    pub(crate) transcript: Transcript,
    pub(crate) project: Project,
    pub(crate) offer: Arc<Offer>,
    pub(crate) served_models: Vec<String>,
    /// Of the work that runs.
    pub(crate) cancel: CancellationToken,
    /// Where the answer to `view.ask` goes.
    pub(crate) answer: Option<oneshot::Sender<String>>,
    /// The kinds of request that the user allowed for this conversation.
    pub(crate) allowed: HashSet<String>,
}

impl Shared {
    pub(crate) fn new(project: Project) -> Self {
        let mut state = State {
            view: View::default(),
            transcript: Transcript::default(),
            project: project.clone(),
            offer: Arc::default(),
            served_models: Vec::new(),
            cancel: CancellationToken::new(),
            answer: None,
            allowed: HashSet::new(),
        };
        state.set_project(project);
        state.begin_work("Opening");
        Self {
            state: state.into(),
            changed: watch::Sender::new(()),
            wake: Notify::new(),
            wants_models: Notify::new(),
        }
    }

    /// For a short look. After a panic the state is still fit to be drawn.
    pub(crate) fn read(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.read());
        self.changed.send_replace(());
        result
    }

    pub(crate) fn say(&self, entry: Entry) {
        self.change(|state| state.view.push(entry));
    }

    pub(crate) fn project(&self) -> Project {
        self.read().project.clone()
    }

    pub(crate) fn sessions(&self) -> Sessions {
        Sessions::new(&self.project().settings)
    }
}

impl State {
    pub(crate) fn set_project(&mut self, project: Project) {
        self.project = project;
        self.view.status.folder = crate::words::folder(&self.project.folder);
        self.name_model();
    }

    /// A fallback may have taken over since the last time.
    pub(crate) fn name_model(&mut self) {
        self.project.model.name().clone_into(&mut self.view.status.model);
        self.view.status.context_limit = self.project.model.context_tokens().unwrap_or(0) as u64;
    }

    pub(crate) fn take_offer(&mut self, offer: Offer, jail: String) {
        for notice in &offer.notices {
            if self.transcript.said.insert(notice.clone()) {
                self.view.push(Entry::warning(notice));
            }
        }
        (self.offer, self.view.status.jail) = (offer.into(), jail);
        self.view.completions_revision += 1;
    }

    /// Returns what cancels it.
    pub(crate) fn begin_work(&mut self, activity: &str) -> CancellationToken {
        self.view.work = Some((Instant::now(), activity.to_owned()));
        self.cancel = CancellationToken::new();
        self.cancel.clone()
    }

    /// What was queued goes back to the user, who may no longer mean it.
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
