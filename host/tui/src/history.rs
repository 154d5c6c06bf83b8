//! What was sent before, for the arrow keys.

#[derive(Debug, Default)]
pub(crate) struct History {
    /// The oldest first.
    messages: Vec<String>,
    /// While one is shown: how far back it is, and the text that it took the place of.
    browsing: Option<(usize, String)>,
}

impl History {
    pub(crate) fn add(&mut self, message: String) {
        self.browsing = None;
        if !message.trim().is_empty() && self.messages.last() != Some(&message) {
            self.messages.push(message);
        }
    }

    pub(crate) fn add_older(&mut self, older: Vec<String>) {
        self.messages.splice(..0, older);
        self.messages.dedup();
    }

    pub(crate) fn back(&mut self, draft: String) -> Option<String> {
        let steps = self.browsing.as_ref().map_or(0, |(steps, _)| steps + 1);
        let message = self.messages.iter().nth_back(steps)?.clone();
        self.browsing.get_or_insert((0, draft)).0 = steps;
        Some(message)
    }

    pub(crate) fn forward(&mut self) -> Option<String> {
        match self.browsing.take()? {
            (0, draft) => Some(draft),
            (steps, draft) => {
                self.browsing = Some((steps - 1, draft));
                self.messages.iter().nth_back(steps - 1).cloned()
            }
        }
    }
}
