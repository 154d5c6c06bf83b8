//! All that a front end draws.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use harness::model::Usage;
use harness::{Error, Result};
use serde::Serialize;

use crate::{Entry, Message};

#[derive(Debug, Default)]
pub struct View {
    /// It goes up when `items` are those of another conversation. Until then none is moved or removed.
    pub epoch: u64,
    pub items: Vec<Item>,
    pub status: Status,
    /// Since when it has been at work, and at what just now.
    pub work: Option<(Instant, String)>,
    /// What waits for that work to end.
    pub queue: VecDeque<Message>,
    /// What could not be sent, and waits for [`Chat::take_unsent`](crate::Chat::take_unsent).
    pub unsent: Vec<Message>,
    pub ask: Option<Ask>,
    /// It goes up when there are more completions than there were.
    pub completions_revision: u64,
    /// The user asked to leave.
    pub is_closed: bool,
    revision: u64,
}

#[derive(Debug, Clone)]
pub struct Item {
    /// Higher for each change of any item.
    pub revision: u64,
    pub entry: Arc<Entry>,
}

#[derive(Debug, Clone, Default)]
pub struct Status {
    pub model: String,
    /// The project, for people to read.
    pub folder: String,
    pub session: Option<String>,
    pub jail: String,
    pub context_tokens: u64,
    pub context_limit: u64,
    /// Of the whole conversation.
    pub usage: Usage,
}

/// What waits for the user. Its question is an [`Entry::Request`].
#[derive(Debug, Clone, Serialize)]
pub struct Ask {
    pub id: u64,
    /// The place of that entry.
    pub item: usize,
    /// For a permission, the last one denies it.
    pub choices: Vec<String>,
    /// Whether any text will do, as for the model's questions and never for a permission.
    pub takes_text: bool,
}

impl View {
    /// The highest that an item has.
    pub fn revision(&self) -> u64 {
        self.revision
    }

    /// Returns its place.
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

    /// Takes over the items and the counts of a conversation that was put together elsewhere.
    pub(crate) fn show(&mut self, other: Self) {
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
    /// `None` if it is a message. Fails if it is meant as a choice, and is none.
    pub(crate) fn answer_in(&self, typed: &str) -> Result<Option<String>> {
        let (word, is_number) = (typed.to_lowercase(), |text: &str| text.parse::<usize>().is_ok());
        // Among numbers, a number stands for itself.
        let has_numbers = self.choices.iter().any(|it| is_number(it));
        let numbered = || {
            self.choices.get(word.parse::<usize>().ok().filter(|_| !has_numbers)?.checked_sub(1)?)
        };
        match self.choices.iter().find(|it| it.to_lowercase() == word).or_else(numbered) {
            Some(chosen) => Ok(Some(chosen.clone())),
            None if self.takes_text => Ok(Some(typed.to_owned())),
            None if ["n", "no"].contains(&&*word) => Ok(self.choices.last().cloned()),
            None if ["y", "yes"].contains(&&*word) || is_number(&word) => {
                Err(Error::usage(format_args!(
                    "that is none of the choices\nType a number from 1 to {}.",
                    self.choices.len()
                )))
            }
            None => Ok(None),
        }
    }
}

impl Status {
    /// The status line, but for the model. What is not known is left out.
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
