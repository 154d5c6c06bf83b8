//! Names the setting behind a field that a server refused.

use crate::quirk::OUTPUT_LIMIT_FIELDS;
use crate::{ErrorKind, ModelError, ModelOptions};

/// The fields of a request, in any dialect, that each setting decides.
const FIELDS: [(&str, &[&str]); 6] = [
    ("max_output_tokens", &OUTPUT_LIMIT_FIELDS),
    ("reasoning", &["budget_tokens", "reasoning_effort", "effort", "output_config"]),
    ("temperature", &["temperature"]),
    ("top_p", &["top_p"]),
    ("presence_penalty", &["presence_penalty"]),
    ("cache", &["cache_control", "prompt_cache_breakpoint"]),
];

/// Adds a hint that names the settings which the error is about, if there are any.
pub(crate) fn name_settings(error: ModelError, options: &ModelOptions) -> ModelError {
    let has_hint = error.message.contains('\n');
    if error.kind != ErrorKind::Permanent || has_hint {
        return error;
    }
    let words: Vec<_> =
        error.message.split(|it: char| !it.is_alphanumeric() && it != '_').collect();
    let is_named = |field: &&str| words.contains(field);
    let extra = options.extra_body.keys().map(String::as_str).filter(is_named);
    let mut settings: Vec<_> = extra.map(|field| format!("`extra_body.{field}`")).collect();
    // A field of `extra_body` overrides the one that a setting would give.
    if settings.is_empty() {
        let named = FIELDS.iter().filter(|(_, fields)| fields.iter().any(is_named));
        settings.extend(named.map(|(setting, _)| format!("`{setting}`")));
    }
    if settings.is_empty() {
        return error;
    }
    error.with_hint(format_args!(
        "Change the setting {} for {}, then go on with --continue.",
        settings.join(" or "),
        options.name
    ))
}
