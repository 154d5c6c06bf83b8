//! Tracks a turn's usage against its budget, and defines the reasons for stopping early.

use std::sync::Mutex;
use std::time::Duration;

use harness_base::{Error, lock, pluralize};
use harness_config::Budget;
use harness_models::{Model, ModelError, Reply, Usage};
use harness_schema::Violations;
use harness_session::SessionError;
use tokio_util::sync::CancellationToken;

use crate::{Status, StopCause};

/// The state that the main agent and its sub-agents share during one turn.
pub(crate) struct Turn<'a> {
    pub(crate) model: &'a dyn Model,
    pub(crate) budget: Budget,
    /// Cancelled when the user cancels, at the time limit, and when the main agent is done.
    pub(crate) stop: CancellationToken,
    spent: Mutex<Spent>,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Spent {
    pub(crate) steps: u32,
    pub(crate) usage: Usage,
    model_calls: u32,
    /// The name of a model that gave a reply of unknown cost.
    unpriced: Option<String>,
}

/// Why a turn ends without being done.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Stop {
    #[error("stopped at the limit of {}", pluralize(.0, "step"))]
    Steps(u32),
    #[error("stopped at the limit of {}", pluralize(.0, "model call"))]
    ModelCalls(u32),
    #[error("stopped at the limit on cost, ${limit}, having spent ${spent:.4}")]
    Cost { limit: f64, spent: f64 },
    #[error("stopped, as {0} did not say what its reply cost")]
    UnknownCost(String),
    #[error("stopped at the time limit of {} s", .0.as_secs())]
    Time(Duration),
    #[error("the reply was cut off by the limit on output tokens, also when asked again")]
    OutputTokens,
    #[error("about {tokens} tokens cannot be made to fit a context of {limit}")]
    Context { tokens: u64, limit: u64 },
    #[error("stopped, as the model made the same failing call of {tool} {times} times")]
    Repeats { tool: String, times: u32 },
    #[error(
        "stopped, as the check still fails, and the model answered {0} times without trying anything"
    )]
    Check(u32),
    #[error(
        "stopped, as {answers} answers in a row did not match the schema\nThe faults of the last:\n{violations}"
    )]
    Schema { answers: u32, violations: Violations },
    #[error("the model wrote its tool call as text {0} times in a row, so it was not run")]
    WrittenCalls(u32),
    #[error("cancelled")]
    Cancelled,
    #[error("the provider's content filter stopped the reply")]
    Filtered,
    #[error("{0}")]
    Failed(Error),
    #[error(transparent)]
    Model(#[from] ModelError),
    #[error(transparent)]
    Session(#[from] SessionError),
}

impl<'a> Turn<'a> {
    pub(crate) fn new(model: &'a dyn Model, budget: Budget, cancel: &CancellationToken) -> Self {
        Self { model, budget, stop: cancel.child_token(), spent: Mutex::default() }
    }

    pub(crate) fn spent(&self) -> Spent {
        lock(&self.spent).clone()
    }

    pub(crate) fn context_tokens(&self) -> usize {
        self.model.context_tokens().unwrap_or(self.budget.context_tokens)
    }

    pub(crate) fn result_chars(&self) -> usize {
        self.budget.result_chars(self.model.context_tokens())
    }

    /// Counts a step, or fails if the budget is used up. The final call for an answer is allowed in
    /// addition to the step limit.
    pub(crate) fn take_step(&self, is_last_call: bool) -> Result<(), Stop> {
        let mut spent = lock(&self.spent);
        self.check(&spent)?;
        if spent.steps >= self.budget.max_steps && !is_last_call {
            return Err(Stop::Steps(self.budget.max_steps));
        }
        spent.steps += 1;
        Ok(())
    }

    /// Counts a model call, or fails if the budget is used up.
    pub(crate) fn take_model_call(&self) -> Result<(), Stop> {
        let mut spent = lock(&self.spent);
        self.check(&spent)?;
        spent.model_calls += 1;
        Ok(())
    }

    pub(crate) fn add_usage(&self, reply: &Reply) {
        let mut spent = lock(&self.spent);
        spent.usage += reply.usage;
        if reply.usage.cost.is_none() {
            spent.unpriced = Some(reply.model.clone());
        }
    }

    fn check(&self, Spent { usage, model_calls, unpriced, .. }: &Spent) -> Result<(), Stop> {
        let spent = usage.cost.unwrap_or_default();
        match (self.budget.max_cost, unpriced) {
            _ if self.stop.is_cancelled() => Err(Stop::Cancelled),
            _ if self.budget.max_model_calls.is_some_and(|most| *model_calls >= most) => {
                Err(Stop::ModelCalls(*model_calls))
            }
            (Some(limit), _) if spent >= limit => Err(Stop::Cost { limit, spent }),
            (Some(_), Some(model)) => Err(Stop::UnknownCost(model.clone())),
            _ => Ok(()),
        }
    }
}

impl Stop {
    pub(crate) fn limit(&self) -> Option<StopCause> {
        Some(match *self {
            Self::Steps(_) => StopCause::Steps,
            Self::ModelCalls(_) => StopCause::ModelCalls,
            Self::Cost { .. } | Self::UnknownCost(_) => StopCause::Cost,
            Self::Time(limit) => StopCause::Time { seconds: limit.as_secs() },
            Self::OutputTokens => StopCause::OutputTokens,
            Self::Context { tokens, limit } => StopCause::Context { tokens, limit },
            Self::Repeats { .. } => StopCause::Repeats,
            Self::Check(_) => StopCause::Check,
            Self::Schema { .. } => StopCause::Schema,
            _ => return None,
        })
    }

    pub(crate) fn status(&self) -> Status {
        match self {
            Self::Cancelled => Status::Cancelled,
            _ if self.limit().is_some() => Status::Limit,
            _ => Status::Failed,
        }
    }
}

impl From<Stop> for Error {
    fn from(stop: Stop) -> Self {
        let hint = match stop {
            Stop::Failed(error) => return error,
            Stop::Model(error) => return error.into(),
            Stop::Session(error) => return error.into(),
            Stop::Cancelled | Stop::Filtered => return Self::failed(stop),
            Stop::Steps(_) => "Raise it with --max-steps, or go on with --continue.",
            Stop::ModelCalls(_) => "Raise `max_model_calls`, or go on with --continue.",
            Stop::Cost { .. } => "Raise it with --max-cost, or go on with --continue.",
            Stop::UnknownCost(_) => {
                "Leave out --max-cost, or use a model that has a `price` and counts its tokens."
            }
            Stop::Time(_) => "Raise it with --max-seconds, or go on with --continue.",
            Stop::OutputTokens => "Raise `max_output_tokens`.",
            Stop::Context { .. } => {
                "Raise `context_tokens` if the model has more, or offer fewer tools and instructions."
            }
            Stop::Repeats { .. } => "See why it fails, then go on with --continue.",
            Stop::Schema { .. } => {
                "Check that the task can be answered in that schema, then go on with --continue."
            }
            Stop::WrittenCalls(_) => {
                "Check the server's chat template and tool parser, set `tool_calls = \"text\"`, or use another model."
            }
            Stop::Check(_) => "See why it fails, then go on with --continue.",
        };
        Self::failed(stop).with_hint(hint)
    }
}
