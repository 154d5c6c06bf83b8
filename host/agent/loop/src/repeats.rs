//! Detects a model that keeps repeating the same failing call.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use harness_tool::{Content, ToolCall, ToolResult};

/// The number of identical failures at which the model is warned.
pub(crate) const WARN_AT: u32 = 3;
/// The number of identical failures at which the turn is stopped.
pub(crate) const STOP_AT: u32 = 5;
/// A failure that does not recur within this many steps is forgotten.
const WINDOW_STEPS: u32 = 8;

#[derive(Debug, Default)]
pub(crate) struct Repeats(HashMap<u64, Streak>);

#[derive(Debug, Default)]
struct Streak {
    steps: u32,
    last_step: u32,
}

impl Repeats {
    /// Records a failure, and returns the number of steps in which this call has failed this way.
    pub(crate) fn failed(&mut self, step: u32, call: &ToolCall, result: &ToolResult) -> u32 {
        self.0.retain(|_, streak| step - streak.last_step <= WINDOW_STEPS);
        let mut hasher = DefaultHasher::new();
        (&call.name, &call.arguments).hash(&mut hasher);
        // Ignore digits, because ids and timestamps differ between attempts.
        let text = Content::text_of(&result.content);
        text.replace(|character: char| character.is_ascii_digit(), "").hash(&mut hasher);
        let streak = self.0.entry(hasher.finish()).or_default();
        streak.steps += u32::from(streak.last_step != step);
        streak.last_step = step;
        streak.steps
    }

    /// Resets the counts after a call changed something, since what failed may then work.
    pub(crate) fn reset(&mut self) {
        self.0.clear();
    }
}
