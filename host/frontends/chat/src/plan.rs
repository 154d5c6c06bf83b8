//! The offer to start work that follows a turn in plan mode.

use harness_base::AgentMode;
use harness_loop::{Status, TurnResult};

use crate::Message;
use crate::asking::Choice;
use crate::shared::State;

/// What the user is asked after a turn in plan mode.
pub const PLAN_QUESTION: &str = "Start work on this plan?";
/// The answers to that, each with the mode that the work starts in.
pub const PLAN_CHOICES: [(&str, Option<AgentMode>); 3] = [
    ("Yes, in auto mode", Some(AgentMode::Auto)),
    ("Yes, and ask before each change", Some(AgentMode::Ask)),
    ("No, keep planning", None),
];
/// The message that starts the work.
pub const PLAN_ACCEPTED: &str = include_str!("../prompts/plan-accepted.md").trim_ascii_end();

/// Whether a turn ended with an answer that could be accepted as a plan.
pub fn has_plan(result: &TurnResult) -> bool {
    result.status == Status::Done && !result.answer.trim().is_empty()
}

impl State {
    /// Makes the offer, if the chat is in plan mode.
    pub(crate) fn offer_to_start_work(&mut self, sender: &str) {
        let accepted = Message { sender: sender.to_owned(), ..PLAN_ACCEPTED.into() };
        let choice = |(label, mode): (&str, Option<AgentMode>)| Choice {
            label: label.to_owned(),
            sends: mode.map(|_| accepted.clone()),
            mode,
        };
        if self.view.status.mode == AgentMode::Plan {
            self.offer(PLAN_QUESTION, Vec::new(), PLAN_CHOICES.map(choice).into());
        }
    }
}
