//! The state that a front end draws.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use harness_base::AgentMode;
use harness_display::timer;
use harness_models::Usage;
use serde::Serialize;

use crate::commands::Timing;
use crate::{Ask, Entry, Message};

/// The conversation's entries, and the state of the chat around them.
#[derive(Debug, Default)]
pub struct View {
    /// Increases when `items` is replaced by another conversation's. Within one epoch, no item is
    /// moved or removed.
    pub epoch: u64,
    pub items: Vec<Item>,
    pub status: Status,
    /// What the agent is busy with, if anything.
    pub work: Option<Work>,
    /// The messages that the agent has yet to take. Those that steer the running turn come first.
    pub queue: VecDeque<Message>,
    /// The messages that could not be sent. They stay here until
    /// [`Chat::take_unsent`](crate::Chat::take_unsent) collects them.
    pub unsent: Vec<Message>,
    pub ask: Option<Ask>,
    /// Increases when new completions become available, so that an open menu can refresh.
    pub completions_revision: u64,
    /// Increases whenever the agent starts to wait for the user, at a question or at the end of its work.
    /// A front end then rings a bell.
    pub calls_for_attention: u64,
    /// Whether the chat has ended, usually because the user asked to exit.
    pub is_closed: bool,
    revision: u64,
}

/// An entry with its revision, so that a front end redraws only what changed.
#[derive(Debug, Clone)]
pub struct Item {
    /// The value of [`View::revision`] when this item last changed.
    pub revision: u64,
    pub entry: Arc<Entry>,
}

/// The facts that the status line and `/status` show.
#[derive(Debug, Clone, Default)]
pub struct Status {
    pub model: String,
    /// The project folder, formatted for display.
    pub folder: String,
    pub session: Option<String>,
    /// The name that the user gave the conversation.
    pub name: Option<String>,
    pub mode: AgentMode,
    pub jail: String,
    pub context_tokens: u64,
    pub context_limit: u64,
    /// The total usage of the conversation.
    pub usage: Usage,
}

/// What the agent is doing.
#[derive(Debug, Clone)]
pub struct Work {
    pub started: Instant,
    pub activity: String,
    /// While a model is asked, when it was last heard from.
    pub silent_since: Option<Instant>,
    /// Whether this is a turn that takes messages between its steps.
    pub can_be_steered: bool,
}

/// A message in the queue, as a front end shows it.
#[derive(Debug, Clone, Serialize)]
pub struct Queued {
    /// Says when the model gets it.
    pub label: &'static str,
    pub text: String,
}

impl Work {
    /// A shorter silence of the model's is not worth mentioning.
    pub const NOTABLE_SILENCE: Duration = Duration::from_secs(3);

    /// Says how long the work has taken, and how long the model has been silent.
    pub fn describe_time(&self) -> String {
        let silence = self.silent_since.map(|it| it.elapsed());
        let silence = silence.filter(|it| *it >= Self::NOTABLE_SILENCE);
        let silence = silence.map(|it| format!(" · nothing has arrived for {}", timer(it)));
        format!("{}{}", timer(self.started.elapsed()), silence.unwrap_or_default())
    }
}

impl View {
    /// Returns the latest revision, which increases whenever an item is added or changed.
    pub fn revision(&self) -> u64 {
        self.revision
    }

    /// Returns the open question's text if later entries have followed it, so that a front end can
    /// repeat it beside the choices.
    pub fn buried_question(&self) -> Option<&str> {
        let at = self.ask.as_ref().map(|ask| ask.item).filter(|at| at + 1 < self.items.len())?;
        match &*self.items[at].entry {
            Entry::Request(request) => Some(&request.question),
            _ => None,
        }
    }

    /// Whether a message that is sent now reaches the model within the running turn.
    pub fn can_be_steered(&self) -> bool {
        self.work.as_ref().is_some_and(|work| work.can_be_steered)
    }

    pub fn queued(&self) -> Vec<Queued> {
        let shown = |it: &Message| Queued {
            label: if it.waits { "Queued" } else { "Next step" },
            text: harness_display::excerpt(&it.text, 200),
        };
        self.queue.iter().map(shown).collect()
    }

    /// Returns the title for a window, which says whether the agent works or waits for the user.
    pub fn title(&self) -> String {
        let state = match (&self.ask, &self.work) {
            (Some(_), _) => "Needs your answer",
            (None, Some(_)) => "Working",
            (None, None) => "Waiting for you",
        };
        let Status { name, folder, .. } = &self.status;
        let place = name.as_deref().unwrap_or(folder.rsplit('/').next().unwrap_or(folder));
        format!("{state} · {} · harness", harness_display::excerpt(place, 60))
    }

    /// Returns the text of the model's latest reply.
    pub(crate) fn last_reply(&self) -> Option<&str> {
        self.items.iter().rev().find_map(|item| match &*item.entry {
            Entry::Reply { text, .. } if !text.trim().is_empty() => Some(text.as_str()),
            _ => None,
        })
    }

    /// Appends an entry and returns its index.
    pub(crate) fn push(&mut self, entry: Entry) -> usize {
        self.revision += 1;
        self.items.push(Item { revision: self.revision, entry: entry.into() });
        self.items.len() - 1
    }

    pub(crate) fn edit(&mut self, at: usize) -> Option<&mut Entry> {
        let item = self.items.get_mut(at)?;
        self.revision += 1;
        item.revision = self.revision;
        Some(Arc::make_mut(&mut item.entry))
    }

    /// Switches to the conversation in `other`, taking its items, session id, name and token counts.
    pub(crate) fn switch_to(&mut self, other: Self) {
        self.revision = self.revision.max(other.revision);
        (self.epoch, self.items) = (self.epoch + 1, other.items);
        let Status { session, name, context_tokens, usage, .. } = other.status;
        self.status = Status { session, name, context_tokens, usage, ..self.status.clone() };
    }

    pub(crate) fn set_activity(&mut self, now: &str) {
        self.work.iter_mut().for_each(|work| now.clone_into(&mut work.activity));
    }

    pub(crate) fn set_silent_since(&mut self, since: Option<Instant>) {
        self.work.iter_mut().for_each(|work| work.silent_since = since);
    }

    /// Adds a message to the queue. One that steers the running turn goes before those that wait for its
    /// end, but never before a command, on whose effect it may count.
    pub(crate) fn enqueue(&mut self, mut message: Message) {
        let has_command =
            self.queue.iter().any(|it| !it.is_turn() && it.timing() != Timing::AtOnce);
        message.waits |= has_command || !message.is_plain() || !self.can_be_steered();
        let first_waiting = self.queue.iter().position(|it| it.waits).filter(|_| !message.waits);
        self.queue.insert(first_waiting.unwrap_or(self.queue.len()), message);
    }

    pub(crate) fn take_steering_message(&mut self) -> Option<Message> {
        self.queue.pop_front_if(|it| !it.waits)
    }

    pub(crate) fn hide(&mut self, at: usize) {
        self.edit(at).into_iter().for_each(|entry| *entry = Entry::Hidden);
    }
}

impl Status {
    /// Returns the parts of the status line that follow the model's name. Unknown values are
    /// omitted.
    pub fn figures(&self) -> Vec<String> {
        let Usage { input_tokens, cached_tokens, cost, .. } = self.usage;
        let share = |name, part: u64, whole: u64| {
            (whole > 0).then(|| format!("{name} {:.0}%", part as f64 * 100.0 / whole as f64))
        };
        let figures = [
            share("context", self.context_tokens, self.context_limit),
            share("cache", cached_tokens, input_tokens),
            cost.map(|cost| format!("${cost:.*}", if cost < 1.0 { 4 } else { 2 })),
            (!self.jail.is_empty()).then(|| format!("jail {}", self.jail)),
        ];
        figures.into_iter().flatten().collect()
    }
}
