//! The state that a front end draws.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use harness_base::{Error, Result};
use harness_models::Usage;
use serde::Serialize;

use crate::{Entry, Message};

/// The conversation's entries, and the state of the chat around them.
#[derive(Debug, Default)]
pub struct View {
    /// Increases when `items` is replaced by another conversation's. Within one epoch, no item is
    /// moved or removed.
    pub epoch: u64,
    pub items: Vec<Item>,
    pub status: Status,
    /// While the agent is busy, holds when it started and what it is doing.
    pub work: Option<(Instant, String)>,
    /// The messages that wait for the current work to end.
    pub queue: VecDeque<Message>,
    /// The messages that could not be sent. They stay here until
    /// [`Chat::take_unsent`](crate::Chat::take_unsent) collects them.
    pub unsent: Vec<Message>,
    pub ask: Option<Ask>,
    /// Increases when new completions become available, so that an open menu can refresh.
    pub completions_revision: u64,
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
    pub jail: String,
    pub context_tokens: u64,
    pub context_limit: u64,
    /// The total usage of the conversation.
    pub usage: Usage,
}

/// A question or permission request that awaits the user's answer. Its text is in an
/// [`Entry::Request`].
#[derive(Debug, Clone, Serialize)]
pub struct Ask {
    pub id: u64,
    /// The index of that entry in [`View::items`].
    pub item: usize,
    /// The answers on offer. For a permission request, the last one denies it.
    pub choices: Vec<String>,
    /// Whether free text is a valid answer. It is for the model's questions, and never for a
    /// permission request.
    pub takes_text: bool,
    /// Whether it came while nothing was running, when the user does not expect a question.
    pub is_unprompted: bool,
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

    /// Switches to the conversation in `other`, taking its items, session id and token counts.
    pub(crate) fn switch_to(&mut self, other: Self) {
        self.revision = self.revision.max(other.revision);
        (self.epoch, self.items) = (self.epoch + 1, other.items);
        let Status { session, context_tokens, usage, .. } = other.status;
        self.status = Status { session, context_tokens, usage, ..self.status.clone() };
    }

    pub(crate) fn set_activity(&mut self, now: &str) {
        self.work.iter_mut().for_each(|(_, activity)| now.clone_into(activity));
    }
}

impl Ask {
    /// Interprets `typed` as an answer. Returns `None` if it is an ordinary message. Fails if it
    /// looks like a choice but matches none. Between turns, a "no" may be meant for the model, and
    /// so it is not taken for an answer.
    pub(crate) fn parse_answer(&self, typed: &str, is_idle: bool) -> Result<Option<String>> {
        let word = typed.to_lowercase();
        let is_number = |text: &str| text.parse::<usize>().is_ok();
        // If any choice is itself a number, a typed number is a value and not a position.
        let has_numbers = self.choices.iter().any(|it| is_number(it));
        let numbered = || {
            self.choices.get(word.parse::<usize>().ok().filter(|_| !has_numbers)?.checked_sub(1)?)
        };
        match self.choices.iter().find(|it| it.to_lowercase() == word).or_else(numbered) {
            Some(chosen) => Ok(Some(chosen.clone())),
            None if self.takes_text => Ok(Some(typed.to_owned())),
            None if !is_idle && ["n", "no"].contains(&&*word) => Ok(self.choices.last().cloned()),
            None if ["y", "yes", "n", "no"].contains(&&*word) || is_number(&word) => {
                Err(Error::usage("that is none of the choices")
                    .with_hint(format_args!("Type a number from 1 to {}.", self.choices.len())))
            }
            None => Ok(None),
        }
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
