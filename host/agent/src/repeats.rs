//! Notices a model that makes the same failing call again and again.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use harness_models::{Content, ToolCall, ToolResult};

pub(crate) const TOLD_AT: u32 = 3;
pub(crate) const STOPPED_AT: u32 = 5;
/// A failure that has not come again within this many steps is forgotten.
const WINDOW_STEPS: u32 = 8;

#[derive(Debug, Default)]
pub(crate) struct Repeats(HashMap<u64, Streak>);

#[derive(Debug, Default)]
struct Streak {
    steps: u32,
    last_step: u32,
}

impl Repeats {
    /// In how many steps this call has now failed in this way.
    pub(crate) fn failed(&mut self, step: u32, call: &ToolCall, result: &ToolResult) -> u32 {
        self.0.retain(|_, streak| step - streak.last_step <= WINDOW_STEPS);
        let mut hasher = DefaultHasher::new();
        (&call.name, &call.arguments).hash(&mut hasher);
        // Ids and times differ from one try to the next.
        let text = Content::text_of(&result.content);
        text.replace(|letter: char| letter.is_ascii_digit(), "").hash(&mut hasher);
        let streak = self.0.entry(hasher.finish()).or_default();
        streak.steps += u32::from(streak.last_step != step);
        streak.last_step = step;
        streak.steps
    }

    /// Something was changed, so what failed may now work.
    pub(crate) fn forget(&mut self) {
        self.0.clear();
    }
}
