//! Interprets the reason that a server gives for ending a reply. Routers and compatible endpoints
//! pass on their providers' reasons, so one table serves every dialect.

use crate::Finish;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Reason {
    Finished(Finish),
    /// The reply is unusable, and another attempt may go better.
    Failed,
    Unknown,
}

/// A reason is looked up by these parts of it, in this order. Gemini sends compounds such as
/// `function_call_filter: MALFORMED_FUNCTION_CALL` and `content_filter: PROHIBITED_CONTENT`.
const PARTS: [(Reason, &[&str]); 5] = [
    (Reason::Failed, &["malformed", "function_call_filter", "unexpected_tool", "too_many_tool"]),
    (
        Reason::Finished(Finish::Filtered),
        &[
            "content_filter",
            "refusal",
            "safety",
            "recitation",
            "prohibited",
            "blocklist",
            "spii",
            "sensitive",
            "guardrail",
            "toxic",
        ],
    ),
    (Reason::Failed, &["error", "failed", "abort", "cancel", "timeout", "insufficient", "missing"]),
    (
        Reason::Finished(Finish::Length),
        &["length", "max_tokens", "max_output_tokens", "incomplete"],
    ),
    (
        Reason::Finished(Finish::Complete),
        &["stop", "end", "eos", "complete", "tool_call", "tool_use", "function_call"],
    ),
];

impl Reason {
    pub(super) fn of(reason: &str) -> Self {
        let reason = reason.to_lowercase();
        let found = PARTS.iter().find(|(_, parts)| parts.iter().any(|it| reason.contains(it)));
        found.map_or(Self::Unknown, |(meaning, _)| *meaning)
    }

    /// Whether the reason says that something went wrong.
    pub(super) fn is_trouble(self) -> bool {
        !matches!(self, Self::Finished(Finish::Complete) | Self::Unknown)
    }
}
