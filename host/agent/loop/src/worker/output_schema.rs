//! Holds an agent's answer to the turn's JSON Schema, if the turn has one.

use harness_models::TranscriptExt;
use harness_session::SessionError;

use super::Worker;
use crate::Event;
use crate::template::fill;
use crate::turn::Stop;

const HOLDS: &str = include_str!("../../prompts/schema-holds.md");
const LIFTED: &str = include_str!("../../prompts/schema-lifted.md");
const VIOLATED: &str = include_str!("../../prompts/schema-violated.md");
/// The topic of the briefing that has the schema.
const TOPIC: &str = "output schema";
/// How many times in a row an answer is sent back.
const MAX_CORRECTIONS: u32 = 3;

impl Worker {
    /// Tells the model the schema, or that an earlier turn's no longer holds. Some servers enforce a
    /// schema without showing it to the model, so it is told in any case.
    pub(super) fn brief_on_schema(&mut self) -> Result<(), SessionError> {
        let told = self.conversation.briefing_on(TOPIC);
        let text = match self.conversation.transcript().output_schema() {
            Some(schema) => schema.instructions(),
            None if told.is_some() => fill(LIFTED, &[]),
            None => return Ok(()),
        };
        if told == Some(&text) {
            return Ok(());
        }
        self.record(Event::Briefing { topic: TOPIC.to_owned(), text })
    }

    /// Says that the schema also holds for the answer at the step limit, which has no second try.
    pub(super) fn remind_of_schema(&mut self) -> Result<(), SessionError> {
        let schema = self.conversation.transcript().output_schema();
        self.remind(schema.map(|_| fill(HOLDS, &[])).into_iter().collect())
    }

    /// Checks the answer. If it does not match, sends the violations to the model and returns false.
    /// Fails once the model has had all its tries.
    pub(super) fn answer_matches_schema(&mut self) -> Result<bool, Stop> {
        let Some(schema) = self.conversation.transcript().output_schema() else { return Ok(true) };
        let Err(violations) = schema.check(&self.work.answer) else {
            self.work.corrections = 0;
            return Ok(true);
        };
        self.work.answer.clear();
        if self.work.corrections == MAX_CORRECTIONS {
            return Err(Stop::Schema { answers: MAX_CORRECTIONS + 1, violations });
        }
        self.work.corrections += 1;
        self.remind(vec![fill(VIOLATED, &[("violations", &violations.to_string())])])?;
        self.conversation.expect_correction();
        Ok(false)
    }

    /// Returns only the JSON of the turn's last answer, or nothing if that does not match. A turn that
    /// stopped early has an answer that was never checked.
    pub(super) fn valid_part_of(&self, answer: String) -> String {
        let schema = self.conversation.transcript().output_schema().filter(|_| !answer.is_empty());
        match schema.map(|schema| schema.check(&answer)) {
            None => answer,
            Some(Ok(json)) => json.to_owned(),
            Some(Err(violations)) => {
                self.recorder.notify(format!(
                    "The last answer is left out, as it does not match the schema:\n{violations}"
                ));
                String::new()
            }
        }
    }
}
