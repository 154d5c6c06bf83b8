//! The history of sent messages, which the arrow keys browse.

use std::collections::HashMap;

#[derive(Debug, Default)]
pub(crate) struct History {
    /// The sent messages, oldest first.
    messages: Vec<String>,
    /// How many messages back the input is. Position 0 is the draft.
    position: usize,
    /// The text at each visited position, with the user's edits. Sending a message clears it.
    edits: HashMap<usize, String>,
}

impl History {
    pub(crate) fn add(&mut self, message: String) {
        (self.position, self.edits) = Default::default();
        if !message.trim().is_empty() && self.messages.last() != Some(&message) {
            self.messages.push(message);
        }
    }

    pub(crate) fn latest_first(&self) -> impl Iterator<Item = &String> {
        self.messages.iter().rev()
    }

    pub(crate) fn add_older(&mut self, older: Vec<String>) {
        self.messages.splice(..0, older);
        self.messages.dedup();
    }

    /// Moves `back` messages into the past, and saves `shown` for the current position. Returns the
    /// text to show, or `None` at either end of the history.
    pub(crate) fn step(&mut self, back: isize, shown: String) -> Option<String> {
        let position = self.position.checked_add_signed(back)?;
        let sent = || self.messages.iter().nth_back(position.checked_sub(1)?).cloned();
        let text = self.edits.remove(&position).or_else(sent)?;
        self.edits.insert(std::mem::replace(&mut self.position, position), shown);
        Some(text)
    }
}
