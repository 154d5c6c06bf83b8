//! A model's failures, sorted by what can be done about them.

use std::time::Duration;

use serde_json::Value;

const MAX_QUOTED_CHARS: usize = 600;

/// How providers say that the prompt does not fit.
const OVERFLOW_WORDS: [&str; 11] = [
    "context_length_exceeded",
    "context length",
    "context size",
    "context window",
    "exceeds the maximum number of tokens",
    "exceeded model token limit",
    "input is too long",
    "maximum prompt length",
    "prompt is too long",
    "reduce the length of the messages",
    "request_too_large",
];
/// An error inside a stream often has no status, only one of these.
const PERMANENT_WORDS: [&str; 5] =
    ["invalid_request", "authentication", "invalid_api_key", "permission", "not_found"];

#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct ModelError {
    pub kind: ErrorKind,
    /// The cause and, where one is known, the fix.
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// The same request may work later.
    Transient {
        retry_after: Option<Duration>,
    },
    /// The conversation is too long for the model.
    ContextOverflow,
    Permanent,
}

impl ModelError {
    pub fn transient(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Transient { retry_after: None }, message: message.into() }
    }

    pub fn permanent(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Permanent, message: message.into() }
    }

    /// What a server said, with its HTTP status, or with none if it said so inside a stream.
    pub(crate) fn reported(status: Option<u16>, body: &str, retry_after: Option<Duration>) -> Self {
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        // Gemini wraps its error in a list.
        let json = json.get(0).unwrap_or(&json);
        let code = ["/error/code", "/error/status", "/code"]
            .into_iter()
            .find_map(|at| json.pointer(at)?.as_u64());
        let status =
            status.or(code.filter(|code| (400..600).contains(code)).map(|code| code as u16));
        let lower = body.to_lowercase();
        let says = |words: &[&str]| words.iter().any(|word| lower.contains(word));

        let transient = ErrorKind::Transient { retry_after };
        let (kind, fix) = match status {
            _ if says(&["insufficient_quota"]) || status == Some(402) => {
                (ErrorKind::Permanent, "\nCheck the account's credit, or use another model.")
            }
            Some(408 | 429) => (transient, ""),
            _ if says(&OVERFLOW_WORDS) || status == Some(413) => (
                ErrorKind::ContextOverflow,
                "\nThe conversation no longer fits the model. Start a new one, and set `context_tokens` to the model's size.",
            ),
            Some(500..) => (transient, ""),
            None if !says(&PERMANENT_WORDS) => (transient, ""),
            Some(401 | 403) => {
                (ErrorKind::Permanent, "\nCheck the key in HARNESS_API_KEY or `api_key`.")
            }
            Some(404 | 405) => (
                ErrorKind::Permanent,
                "\nCheck the model's name, and the base URL, which usually ends in /v1.",
            ),
            _ => (ErrorKind::Permanent, ""),
        };
        let said = match status {
            Some(status) => format!("answered {status}"),
            None => "reported an error".to_owned(),
        };
        Self { kind, message: format!("the model's server {said}: {}{fix}", quote(json, body)) }
    }
}

fn quote(json: &Value, body: &str) -> String {
    let message = ["/error/message", "/error", "/message", "/detail"]
        .into_iter()
        .find_map(|at| json.pointer(at)?.as_str());
    let text = match message {
        Some(message) => message.to_owned(),
        None if body.trim().is_empty() => "(nothing more)".to_owned(),
        None if body.trim_start().starts_with('<') => {
            let title =
                body.split_once("<title>").and_then(|(_, rest)| rest.split_once("</title>"));
            format!(
                "an HTML page, perhaps from a proxy ({})",
                title.map_or("no title", |(title, _)| title)
            )
        }
        None => body.to_owned(),
    };
    text.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(MAX_QUOTED_CHARS).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_providers_overflow_is_recognised() {
        for message in [
            "This model's maximum context length is 8192 tokens.",
            "prompt is too long: 210000 tokens > 200000 maximum",
            "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).",
            "request (9000 tokens) exceeds the available context size (8192 tokens)",
            "Please reduce the length of the messages or completion.",
            "Input is too long for requested model.",
        ] {
            let body = serde_json::json!({"error": {"message": message}}).to_string();
            assert_eq!(
                ModelError::reported(Some(400), &body, None).kind,
                ErrorKind::ContextOverflow,
                "{message}"
            );
        }
    }

    #[test]
    fn only_what_can_pass_is_transient() {
        let is_transient = |status, body| {
            matches!(ModelError::reported(status, body, None).kind, ErrorKind::Transient { .. })
        };
        assert!(is_transient(Some(429), "") && is_transient(Some(503), ""));
        assert!(is_transient(None, r#"{"error":{"message":"Overloaded"}}"#));
        assert!(!is_transient(Some(429), r#"{"error":{"code":"insufficient_quota"}}"#));
        assert!(!is_transient(None, r#"{"error":{"code":402,"message":"No credit"}}"#));
        assert!(!is_transient(None, r#"{"error":{"type":"invalid_request_error"}}"#));
    }
}
