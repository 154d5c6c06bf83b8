//! The result of running one task once. The JSON format is stable: fields may be added, but
//! existing ones never change.

use harness_loop::{Status, StopCause, TurnResult};
use harness_models::Usage;
use harness_packaging::document::Format;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Trial {
    pub format: Format,
    pub task: String,
    pub task_sha256: String,
    /// Which repeat of the task this is, counted from 1.
    pub repeat: u32,
    pub verdict: Verdict,
    /// The reward, or `None` if the verdict is [`Verdict::Error`].
    pub reward: Option<f64>,
    /// Why the trial did not pass.
    pub reason: Option<String>,
    /// The ways in which the trial deviated from what the task specifies.
    pub notes: Vec<String>,
    /// The model's turn, or `None` if no model was called.
    pub turn: Option<Turn>,
    /// The total duration, including setup and grading.
    pub seconds: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Passed,
    Failed,
    /// The trial could not be run or graded, so it says nothing about the model.
    Error,
}

/// The model's part in a trial.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Turn {
    pub session: String,
    pub status: Status,
    pub limit: Option<StopCause>,
    pub answer: String,
    /// The models that answered, including fallbacks.
    pub models: Vec<String>,
    pub steps: u32,
    pub usage: Usage,
    pub seconds: f64,
}

/// The result of grading a trial.
#[derive(Debug)]
pub(crate) struct Grade {
    /// A reward of 1 or more passes.
    pub(crate) reward: f64,
    pub(crate) reason: Option<String>,
}

impl Trial {
    pub fn is_graded(&self) -> bool {
        self.verdict != Verdict::Error
    }

    /// Returns the cost in US dollars, or `None` if tokens were used at an unknown price.
    pub fn cost(&self) -> Option<f64> {
        match &self.turn {
            Some(turn) if !turn.models.is_empty() => turn.usage.cost,
            _ => Some(0.0),
        }
    }
}

impl Turn {
    pub(crate) fn of(result: &TurnResult, seconds: f64) -> Self {
        Self {
            session: result.session.clone(),
            status: result.status,
            limit: result.limit,
            answer: result.answer.clone(),
            models: result.models.keys().cloned().collect(),
            steps: result.steps,
            usage: result.usage,
            seconds,
        }
    }
}

impl Grade {
    pub(crate) fn of(failure_reason: Option<String>) -> Self {
        Self { reward: if failure_reason.is_some() { 0.0 } else { 1.0 }, reason: failure_reason }
    }
}
