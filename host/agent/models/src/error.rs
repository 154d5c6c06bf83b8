//! Model errors, classified by what the caller can do about them.

use std::time::Duration;

use harness_base::Error;
use serde_json::Value;

const MAX_QUOTED_CHARS: usize = 600;

/// Phrases with which providers say that the prompt exceeds the context window.
const OVERFLOW_WORDS: [&str; 12] = [
    "context_length_exceeded",
    "exceed context limit",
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
/// Phrases that say that the credit or the daily quota is used up.
const QUOTA_WORDS: [&str; 7] = [
    "insufficient_quota",
    "credit balance is too low",
    "api usage limits",
    "perday",
    "per day",
    "per-day",
    "daily quota",
];
const KEY_WORDS: [&str; 4] =
    ["authentication_error", "invalid_api_key", "api key not valid", "valid api key"];
const UNKNOWN_MODEL_WORDS: [&str; 6] = [
    "model_not_found",
    "model not exist",
    "invalid model",
    "model identifier is invalid",
    "not a valid model",
    "unknown model",
];
/// Phrases that mark an error inside a stream, which often has no status, as permanent.
const PERMANENT_WORDS: [&str; 5] =
    ["invalid_request", "invalid_prompt", "authentication", "permission", "not_found"];

/// Phrases with which providers refuse one image, as opposed to images as such.
pub(crate) const IMAGE_WORDS: [&str; 18] = [
    ".image.source",
    ".image_url.url",
    "could not process image",
    "empty_image",
    "failed to load image",
    "image dimensions",
    "image exceeds",
    "image is not valid",
    "image_content_policy",
    "image_file_",
    "image_parse_error",
    "image_too_",
    "invalid_base64",
    "invalid_image",
    "process input image",
    "unsupported image",
    "unsupported_image",
    "valid image",
];
/// Parts of the error codes with which a provider blocks a request for good. Sending it again would
/// be trying to get around the block.
pub(crate) const BLOCKED_CODES: [&str; 3] =
    ["_policy", "content_filter", "data_residency_mismatch"];

/// A failure to get a reply from a model.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct ModelError {
    pub kind: ErrorKind,
    /// The cause on the first line, and the fix, where one is known, on the lines below.
    pub message: String,
}

/// The class of a [`ModelError`], which decides whether to retry, fall back, compact or stop.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The same request may work later.
    Transient {
        retry_after: Option<Duration>,
    },
    /// A rate limit was hit, so the same request will work later.
    RateLimit {
        retry_after: Option<Duration>,
    },
    /// The account's credit or quota is used up, for longer than is worth waiting.
    Quota,
    /// The key is wrong or missing.
    Unauthorized,
    /// The conversation is too long for the model.
    ContextOverflow,
    Permanent,
}

impl ModelError {
    /// Creates an error. Its kind decides what the agent does about it.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    pub fn transient(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Transient { retry_after: None }, message: message.into() }
    }

    pub fn permanent(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Permanent, message: message.into() }
    }

    pub(crate) fn interrupted(reason: &str) -> Self {
        Self::transient(format!("the model's server broke off its reply ({reason})"))
    }

    /// Returns the first line of [`Self::message`], which is the cause without the fix.
    pub fn cause(&self) -> &str {
        self.message.lines().next().unwrap_or_default()
    }

    pub(crate) fn with_hint(self, hint: impl std::fmt::Display) -> Self {
        Self { message: format!("{}\n{hint}", self.message), ..self }
    }

    /// Classifies an error that a server reported. `status` is `None` for an error inside a stream.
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

        let is_blocked = field(json, "code")
            .is_some_and(|code| BLOCKED_CODES.iter().any(|part| code.contains(part)));

        let has_wait_header = retry_after.is_some();
        let retry_after = retry_after.or_else(|| retry_delay(json));
        let transient = ErrorKind::Transient { retry_after };
        let limited = ErrorKind::RateLimit { retry_after };
        let (kind, fix) = match status {
            Some(200) => (ErrorKind::Permanent, ""),
            // The model wrote a call that the server could not read. The body quotes it.
            _ if says(&["tool_use_failed", "tool call validation failed"]) => (transient, ""),
            // llama.cpp answers 500 to an image or a schema that it cannot use.
            _ if is_blocked || says(&IMAGE_WORDS) || says(&["schema conversion failed"]) => {
                (ErrorKind::Permanent, "")
            }
            _ if says(&["request too large"]) && says(&["rate_limit_exceeded"]) => (
                ErrorKind::Quota,
                "\nThis one request is over the account's limit for a minute. Raise that, or use another model.",
            ),
            Some(429) if has_wait_header && !says(&["insufficient_quota"]) => (limited, ""),
            _ if says(&QUOTA_WORDS) || status == Some(402) => {
                (ErrorKind::Quota, "\nCheck the account's credit and quota, or use another model.")
            }
            Some(429) => (limited, ""),
            None if says(&["rate_limit"]) => (limited, ""),
            Some(408) => (transient, ""),
            _ if says(&OVERFLOW_WORDS) || status == Some(413) => (
                ErrorKind::ContextOverflow,
                "\nThe conversation does not fit the model, even when compacted. Set `context_tokens` to the model's size, or offer fewer tools.",
            ),
            _ if says(&[
                "does not support tools",
                "tools param requires",
                "enable-auto-tool-choice",
            ]) =>
            {
                (
                    ErrorKind::Permanent,
                    "\nTurn on the server's tool calls, or set `tool_calls = \"text\"`.",
                )
            }
            Some(500..) => (transient, ""),
            Some(407) => (ErrorKind::Permanent, "\nCheck the user and password in HTTPS_PROXY."),
            Some(403) if is_html(body) => {
                (ErrorKind::Permanent, "\nCheck the base URL and the proxy.")
            }
            _ if says(&KEY_WORDS) || matches!(status, Some(401 | 403)) => {
                (ErrorKind::Unauthorized, "")
            }
            _ if says(&UNKNOWN_MODEL_WORDS) || matches!(status, Some(404 | 405)) => (
                ErrorKind::Permanent,
                "\nCheck the model's name; `harness doctor` lists those that are served. Or check the base URL, which usually ends in /v1, and `dialect`.",
            ),
            None if !says(&PERMANENT_WORDS) => (transient, ""),
            _ => (ErrorKind::Permanent, ""),
        };
        let said = match status {
            Some(status) => format!("answered {status}"),
            None => "reported an error".to_owned(),
        };
        Self { kind, message: format!("the model's server {said}: {}{fix}", quote(json, body)) }
    }
}

impl From<ModelError> for Error {
    fn from(error: ModelError) -> Self {
        let hint = error.message.lines().skip(1);
        hint.fold(Self::failed(error.cause()), Self::with_hint).with_source(error)
    }
}

/// Reads the retry delay that Gemini gives in the body instead of a header.
fn retry_delay(json: &Value) -> Option<Duration> {
    let mut details = json.pointer("/error/details")?.as_array()?.iter();
    let seconds = details.find_map(|detail| detail["retryDelay"].as_str())?.strip_suffix('s')?;
    Duration::try_from_secs_f64(seconds.parse().ok()?).ok()
}

fn is_html(body: &str) -> bool {
    body.trim_start().starts_with('<')
}

/// Returns a text field of an error, which may be in an `error` object or not.
fn field<'a>(json: &'a Value, name: &str) -> Option<&'a str> {
    json["error"][name].as_str().or(json[name].as_str())
}

/// Returns the server's own words on one line.
fn quote(json: &Value, body: &str) -> String {
    let message = ["/error/message", "/error", "/message", "/detail"]
        .into_iter()
        .find_map(|at| json.pointer(at)?.as_str());
    let text = match message {
        Some(message) => message.to_owned(),
        None if body.trim().is_empty() => "(nothing more)".to_owned(),
        None if is_html(body) => {
            let title =
                body.split_once("<title>").and_then(|(_, rest)| rest.split_once("</title>"));
            format!(
                "an HTML page, perhaps from a proxy ({})",
                title.map_or("no title", |(title, _)| title)
            )
        }
        None => body.to_owned(),
    };
    let mut quoted = excerpt(&text);

    // OpenAI's message may say neither which part of the request is at fault, nor how.
    let code = field(json, "code").filter(|code| code.contains("image") || code.contains("policy"));
    let details = [code, field(json, "param")].into_iter().flatten();
    let details: Vec<_> = details.filter(|detail| !text.contains(detail)).collect();
    if !details.is_empty() {
        quoted += &format!(" ({})", excerpt(&details.join(", ")));
    }

    // OpenRouter says only "Provider returned error", and has that provider's error in `raw`.
    let metadata = &json["error"]["metadata"];
    if let Some(raw) = metadata.get("raw").filter(|raw| !raw.is_null()) {
        let raw = raw.as_str().map_or_else(|| raw.to_string(), str::to_owned);
        let inner: Value = serde_json::from_str(&raw).unwrap_or_default();
        let provider = excerpt(metadata["provider_name"].as_str().unwrap_or("the provider"));
        quoted += &format!("; {provider} said: {}", quote(inner.get(0).unwrap_or(&inner), &raw));
    }
    quoted
}

pub(crate) fn excerpt(text: &str) -> String {
    excerpt_of(text, MAX_QUOTED_CHARS)
}

/// Puts the text on one line and truncates it. It never cuts inside what could be a key, because
/// half a key would escape redaction.
pub(crate) fn excerpt_of(text: &str, max_chars: usize) -> String {
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let Some((end, _)) = text.char_indices().nth(max_chars) else { return text };
    let is_in_key =
        |character: char| character.is_ascii_alphanumeric() || "-_.+/=".contains(character);
    format!("{}…", text[..end].trim_end_matches(is_in_key))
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
    fn each_failure_is_sorted_by_what_can_be_done() {
        use ErrorKind::{Permanent, Quota, RateLimit, Transient, Unauthorized};

        let gemini = r#"[{"error":{"code":429,"details":[{"violations":[{"quotaId":"RequestsPerMinute"}]},{"retryDelay":"2.5s"}]}}]"#;
        let cases = [
            (Some(429), "", RateLimit { retry_after: None }),
            (None, r#"{"error":{"type":"rate_limit_error"}}"#, RateLimit { retry_after: None }),
            (Some(429), gemini, RateLimit { retry_after: Some(Duration::from_millis(2500)) }),
            (Some(429), &gemini.replace("PerMinute", "PerDay"), Quota),
            (Some(429), r#"{"error":{"code":"insufficient_quota"}}"#, Quota),
            (Some(400), "Your credit balance is too low to access the API.", Quota),
            (None, r#"{"error":{"code":402,"message":"No credit"}}"#, Quota),
            (Some(413), "Request too large for TPM. rate_limit_exceeded", Quota),
            (Some(400), r#"{"error":{"code":"tool_use_failed"}}"#, Transient { retry_after: None }),
            (Some(529), "", Transient { retry_after: None }),
            (None, r#"{"error":{"message":"Overloaded"}}"#, Transient { retry_after: None }),
            (Some(400), "Please pass a valid API key", Unauthorized),
            (None, r#"{"error":{"type":"invalid_request_error"}}"#, Permanent),
        ];
        for (status, body, kind) in cases {
            assert_eq!(ModelError::reported(status, body, None).kind, kind, "{body}");
        }
        let retry_after = Some(Duration::from_secs(2));
        assert_eq!(
            ModelError::reported(Some(429), "tokens per day", retry_after).kind,
            RateLimit { retry_after }
        );
    }

    #[test]
    fn a_long_message_is_not_cut_inside_a_key() {
        let text = format!("{} sk-{}", "é".repeat(MAX_QUOTED_CHARS - 20), "k".repeat(40));
        assert!(excerpt(&text).ends_with("é …"));
    }
}
