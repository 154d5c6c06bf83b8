//! What was sent before, for the arrow keys.

use std::collections::HashMap;

#[derive(Debug, Default)]
pub(crate) struct History {
    /// The oldest first.
    messages: Vec<String>,
    /// How far back the text in the input is. The draft is at 0.
    place: usize,
    /// Each text as the user left it, until one is sent.
    left: HashMap<usize, String>,
}

impl History {
    pub(crate) fn add(&mut self, message: String) {
        (self.place, self.left) = Default::default();
        if !message.trim().is_empty() && self.messages.last() != Some(&message) {
            self.messages.push(message);
        }
    }

    pub(crate) fn add_older(&mut self, older: Vec<String>) {
        self.messages.splice(..0, older);
        self.messages.dedup();
    }

    /// What takes the place of `shown`, if there is anything that way.
    pub(crate) fn step(&mut self, back: isize, shown: String) -> Option<String> {
        let place = self.place.checked_add_signed(back)?;
        let sent = || self.messages.iter().nth_back(place.checked_sub(1)?).cloned();
        let text = self.left.remove(&place).or_else(sent)?;
        self.left.insert(std::mem::replace(&mut self.place, place), shown);
        Some(text)
    }
}
