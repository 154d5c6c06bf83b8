//! What a server's refusal teaches about the requests that it takes.

/// A lesson counts only if it changes the request, so words of one dialect do no harm in another.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Lesson {
    MaxCompletionTokens,
    NoStreamOptions,
    NoToolChoice,
    /// Gemini wants a signature on calls that another model made.
    SignEveryCall,
    /// DeepSeek wants reasoning with them.
    ReasonEveryCall,
    /// Mistral takes only ids like its own.
    ShortIds,
    /// And no message from the user right after a result.
    ReplyAfterResults,
    /// The reasoning in this many messages was signed for another prompt, or another account.
    StaleReasoning(usize),
    ThinkingBudget,
    NoSummary,
    NoEncryptedReasoning,
    NoEffort,
    NoSampling,
    NoCacheMarks,
    NoImages,
}

impl Lesson {
    /// Those that a refusal's words point to, the mildest first.
    pub(crate) fn named_in(refusal: &str, messages: usize) -> impl Iterator<Item = Self> {
        let signs: [(_, &[&str]); 15] = [
            (Self::MaxCompletionTokens, &["max_completion_tokens"]),
            (Self::NoStreamOptions, &["stream_options"]),
            (Self::NoToolChoice, &["tool_choice"]),
            (Self::SignEveryCall, &["thought_signature"]),
            (Self::ReasonEveryCall, &["reasoning_content"]),
            (Self::ShortIds, &["tool call id was"]),
            (Self::ReplyAfterResults, &["after role 'tool'"]),
            (Self::StaleReasoning(messages), &["`signature`", "invalid_encrypted_content"]),
            (
                Self::ThinkingBudget,
                &["adaptive thinking", "'adaptive'", "effort parameter", "output_config:"],
            ),
            (Self::NoSummary, &["reasoning.summary", "reasoning summaries"]),
            (Self::NoEncryptedReasoning, &["encrypted content is not supported"]),
            (
                Self::NoEffort,
                &[
                    "reasoning_effort",
                    "reasoning.effort",
                    "support effort level",
                    "not support thinking",
                    "reasoning is mandatory",
                    "thinking.type.disabled",
                ],
            ),
            (Self::NoSampling, &["temperature", "top_p", "presence_penalty"]),
            (Self::NoCacheMarks, &["cache_control", "prompt_cache_breakpoint"]),
            (
                Self::NoImages,
                &["image_url", "image input", "not support image", "content must be a string"],
            ),
        ];
        let said = refusal.to_lowercase();
        let is_named = move |words: &[&str]| words.iter().any(|it| said.contains(it));
        signs.into_iter().filter_map(move |(lesson, words)| is_named(words).then_some(lesson))
    }

    /// If the user loses something by it, what. Completes "it refuses …".
    pub(crate) fn loss(self) -> Option<&'static str> {
        match self {
            Self::NoEffort => Some("that reasoning effort, so it uses its own"),
            Self::NoSampling => {
                Some("your temperature, top_p or presence_penalty, so none of them is sent")
            }
            Self::NoCacheMarks => Some("marks for the cache, so none are sent"),
            Self::NoImages => Some("pictures, so they are left out"),
            _ => None,
        }
    }
}
