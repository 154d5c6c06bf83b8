//! Recognises, from the text of a rejection, how requests to a server must be adjusted.

/// The names that the limit on output tokens has in requests.
pub(crate) const OUTPUT_LIMIT_FIELDS: [&str; 3] =
    ["max_tokens", "max_completion_tokens", "max_output_tokens"];
/// A smaller number in a rejection is no limit on output tokens. It may be the status.
const MIN_OUTPUT_LIMIT: u64 = 1000;

/// How servers speak of structured output when they do not name its field.
const STRUCTURED_OUTPUT_WORDS: [&str; 9] = [
    "schema",
    "grammar",
    "json mode",
    "structured output",
    "output format",
    "output_config",
    "response mime type",
    "invalid format",
    "parameter: 'text'",
];

/// An adjustment that a server needs. A quirk is adopted only if it changes the request, so a
/// keyword that belongs to one dialect does no harm in another.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ProviderQuirk {
    MaxCompletionTokens,
    NoStreamOptions,
    NoToolChoice,
    /// Gemini requires a signature even on calls that another model made.
    SignEveryCall,
    /// DeepSeek requires `reasoning_content` on every reply with calls.
    ReasonEveryCall,
    /// Mistral accepts only call ids in its own format.
    ShortIds,
    /// Mistral rejects a user message directly after a tool result.
    ReplyAfterResults,
    /// The chat templates of Gemma and others reject two user messages in a row.
    AlternatingRoles,
    /// The reasoning in the first N messages was signed for another prompt or another account.
    StaleReasoning(usize),
    /// Some gateways look up an item that has an id, although nothing was stored.
    NoItemIds,
    /// The model cannot write more tokens than this in one reply.
    OutputLimit(u64),
    ThinkingBudget,
    /// The server rejects the `thinking` field that is sent when no effort is set.
    NoDefaultThinking,
    NoSummary,
    NoEncryptedReasoning,
    NoEffort,
    NoSampling,
    NoCacheMarks,
    NoImages,
    /// The server refuses the field for an answer's schema, or this schema in it.
    NoStructuredOutput,
}

impl ProviderQuirk {
    /// Returns the quirks whose keywords appear in a rejection, the least harmful first.
    pub(crate) fn named_in(rejection: &str, messages: usize) -> impl Iterator<Item = Self> {
        let signs: [(_, &[&str]); 20] = [
            // Such a rejection may quote the schema, and so have any of the other keywords.
            (Self::NoStructuredOutput, &["response_format", "text.format", "output_config.format"]),
            (Self::MaxCompletionTokens, &["max_completion_tokens"]),
            (Self::NoStreamOptions, &["stream_options"]),
            (Self::NoToolChoice, &["tool_choice"]),
            (Self::SignEveryCall, &["thought_signature"]),
            (Self::ReasonEveryCall, &["reasoning_content"]),
            (Self::ShortIds, &["tool call id was"]),
            (Self::ReplyAfterResults, &["after role 'tool'"]),
            (
                Self::AlternatingRoles,
                &["roles must alternate", "should alternate", "successive user"],
            ),
            (Self::StaleReasoning(messages), &["`signature`", "invalid_encrypted_content"]),
            (Self::NoItemIds, &["items are not persisted", "provided without its required"]),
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
                    "think value",
                    "reasoning is mandatory",
                    "thinking.type.disabled",
                ],
            ),
            (Self::NoDefaultThinking, &["thinking", "adaptive"]),
            (Self::NoSampling, &["temperature", "top_p", "presence_penalty"]),
            (Self::NoCacheMarks, &["cache_control", "prompt_cache_breakpoint"]),
            (
                Self::NoImages,
                &["image_url", "image input", "not support image", "content must be a string"],
            ),
            (Self::NoStructuredOutput, &STRUCTURED_OUTPUT_WORDS),
        ];
        let said = rejection.to_lowercase();
        let is_named = move |words: &[&str]| words.iter().any(|it| said.contains(it));
        signs.into_iter().filter_map(move |(quirk, words)| is_named(words).then_some(quirk))
    }

    /// Reads the model's limit on output tokens from the server's message about a request for more:
    /// it is the largest number there that is below what was wanted.
    pub(crate) fn output_limit_in(message: &str, wanted: u64) -> Option<Self> {
        let is_about_limit = OUTPUT_LIMIT_FIELDS.iter().any(|field| message.contains(field));
        let words = message.split(|it: char| !it.is_alphanumeric() && it != '-');
        let numbers = words.filter_map(|word| word.parse().ok());
        let limit = numbers.filter(|it| (MIN_OUTPUT_LIMIT..wanted).contains(it)).max()?;
        (is_about_limit && !message.contains("budget_tokens")).then_some(Self::OutputLimit(limit))
    }

    /// Describes what the user loses through this quirk, if anything. The text follows "MODEL
    /// refuses" in a notice.
    pub(crate) fn loss(self) -> Option<String> {
        let loss = match self {
            Self::OutputLimit(most) => {
                return Some(format!("a `max_output_tokens` over {most}, so it gets that"));
            }
            Self::NoEffort => Some("that reasoning effort, so it uses its own"),
            Self::NoSampling => {
                Some("your temperature, top_p or presence_penalty, so none of them is sent")
            }
            Self::NoCacheMarks => Some("marks for the cache, so none are sent"),
            Self::NoImages => Some("pictures, so they are left out"),
            Self::NoStructuredOutput => {
                Some("to enforce the schema, so its answer is only checked afterwards")
            }
            _ => None,
        };
        loss.map(str::to_owned)
    }
}
