//! The limits on a turn.

use std::time::Duration;

use harness_base::{Error, Result};

use crate::values::{KEYS, Layers};

/// What one turn may use, its sub-agents included.
#[derive(Debug, Clone, Copy)]
pub struct Budget {
    pub max_steps: u32,
    pub max_model_calls: Option<u32>,
    pub max_time: Option<Duration>,
    /// In US dollars.
    pub max_cost: Option<f64>,
    /// A longer result is saved, and the model gets its head and tail.
    pub max_result_chars: usize,
    /// The context size to assume for a model that does not report its own.
    pub context_tokens: usize,
    pub compact_at: CompactAt,
    /// If set, how much of the latest steps a compaction leaves as it is.
    pub compact_recent_tokens: Option<usize>,
    /// If set, the most that a summary may have.
    pub compact_summary_tokens: Option<usize>,
    /// How many sub-agents may run at once.
    pub workers: usize,
}

/// When a conversation is compacted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CompactAt {
    /// At this percentage of the model's context size.
    Percent(u8),
    Tokens(usize),
}

impl Budget {
    /// The longest result that a model with this context gets whole. At 4 characters a token, that is
    /// at most a quarter of the context.
    pub fn result_chars(&self, context_tokens: Option<usize>) -> usize {
        self.max_result_chars.min(context_tokens.unwrap_or(self.context_tokens))
    }

    pub(crate) fn resolve(layers: &Layers) -> Result<Self> {
        let limit = |key| Ok::<_, Error>(layers.get(key)?.map(|limit| limit.value));
        let percent = layers.value(&KEYS.compact_at_percent)?;
        let tokens = layers.get(&KEYS.compact_at_tokens)?;
        Ok(Self {
            compact_at: match tokens.filter(|it| it.origin.level <= percent.origin.level) {
                Some(tokens) => CompactAt::Tokens(tokens.value),
                None => CompactAt::Percent(percent.value),
            },
            compact_recent_tokens: layers.get(&KEYS.compact_recent_tokens)?.map(|it| it.value),
            compact_summary_tokens: layers.get(&KEYS.compact_summary_tokens)?.map(|it| it.value),
            workers: layers.value(&KEYS.workers)?.value,
            max_steps: layers.value(&KEYS.max_steps)?.value,
            max_model_calls: limit(&KEYS.max_model_calls)?,
            max_time: limit(&KEYS.max_seconds)?.map(|seconds| Duration::from_secs(seconds.into())),
            max_cost: layers.get(&KEYS.max_cost)?.map(|cost| cost.value),
            max_result_chars: layers.value(&KEYS.max_result_chars)?.value,
            context_tokens: layers.value(&KEYS.context_tokens)?.value,
        })
    }
}
