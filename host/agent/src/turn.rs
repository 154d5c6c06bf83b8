//! What a turn may use, what it has used, and why it stops.

use std::time::Duration;

use harness_models::{ModelError, Usage};

use crate::{SessionError, Status};

/// What one turn may use.
#[derive(Debug, Clone, Copy)]
pub struct Budget {
    pub max_steps: u32,
    pub max_model_calls: Option<u32>,
    pub max_time: Option<Duration>,
    /// In US dollars.
    pub max_cost: Option<f64>,
    /// A longer result is saved, and the model gets its head and tail.
    pub max_result_chars: usize,
    /// Of a model that does not know its own.
    pub context_tokens: usize,
}

/// A turn so far.
#[derive(Default)]
pub(crate) struct Turn {
    pub(crate) steps: u32,
    pub(crate) usage: Usage,
    pub(crate) answer: String,
    /// Whether the last reply was an answer that was cut off.
    pub(crate) was_cut: bool,
    /// Replies in a row whose calls were cut off.
    pub(crate) cut_calls: u32,
    pub(crate) warned_of_truncation: bool,
    /// The model of a reply whose cost is not known.
    pub(crate) unpriced: Option<String>,
}

/// Why a turn ends without being done.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Stop {
    #[error(
        "stopped at the limit of {0} steps\nRaise it with --max-steps, or go on with --session."
    )]
    Steps(u32),
    #[error(
        "stopped at the limit of {0} model calls\nRaise `max_model_calls`, or go on with --session."
    )]
    ModelCalls(u32),
    #[error(
        "stopped at the limit on cost, ${limit}, having spent ${spent:.4}\nRaise it with --max-cost, or go on with --session."
    )]
    Cost { limit: f64, spent: f64 },
    #[error(
        "stopped, as {0} did not say what its reply cost\nLeave out --max-cost, or use a model that has a `price` and counts its tokens."
    )]
    UnknownCost(String),
    #[error("stopped at the time limit of {} s\nRaise it with --max-seconds, or go on with --session.", .0.as_secs())]
    Time(Duration),
    #[error(
        "the reply was cut off by the limit on output tokens, also when asked again\nRaise `max_output_tokens`."
    )]
    OutputTokens,
    #[error("cancelled")]
    Cancelled,
    #[error("the provider's content filter stopped the reply")]
    Filtered,
    #[error(transparent)]
    Model(#[from] ModelError),
    #[error(transparent)]
    Session(#[from] SessionError),
}

impl Budget {
    /// Fails if there may be no other step.
    pub(crate) fn check(&self, turn: &Turn) -> Result<(), Stop> {
        let spent = turn.usage.cost.unwrap_or_default();
        match (self.max_cost, &turn.unpriced) {
            _ if turn.steps >= self.max_steps => Err(Stop::Steps(turn.steps)),
            _ if self.max_model_calls.is_some_and(|most| turn.steps >= most) => {
                Err(Stop::ModelCalls(turn.steps))
            }
            (Some(limit), _) if spent >= limit => Err(Stop::Cost { limit, spent }),
            (Some(_), Some(model)) => Err(Stop::UnknownCost(model.clone())),
            _ => Ok(()),
        }
    }

    /// At 4 characters a token, a quarter of the context is as many characters as it has tokens.
    pub(crate) fn result_chars(&self, context_tokens: Option<usize>) -> usize {
        self.max_result_chars.min(context_tokens.unwrap_or(self.context_tokens))
    }
}

impl Stop {
    pub(crate) fn status(&self) -> Status {
        match self {
            Self::Steps(_)
            | Self::ModelCalls(_)
            | Self::Cost { .. }
            | Self::UnknownCost(_)
            | Self::Time(_)
            | Self::OutputTokens => Status::Limit,
            Self::Cancelled => Status::Cancelled,
            Self::Filtered | Self::Model(_) | Self::Session(_) => Status::Failed,
        }
    }
}
