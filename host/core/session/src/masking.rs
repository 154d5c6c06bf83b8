//! Masks known secrets in tool results and in the log.

use std::borrow::Cow;

use harness_secrets::{MASK, SecretSet};
use harness_tool::Part;
use serde_json::Value;

/// The fields of events that hold free text. The others, such as paths, hashes and signatures, are
/// needed as they are to resume or to undo.
const TEXT_FIELDS: [&str; 11] = [
    "answer",
    "arguments",
    "command",
    "malformed",
    "message",
    "reason",
    "reasoning",
    "request",
    "system_prompt",
    "text",
    "value",
];
/// What a provider wants back unchanged. Its reasoning is signed, but for that in [`UNSIGNED_REASONING`].
const OPAQUE_FIELD: &str = "opaque";
const UNSIGNED_REASONING: &str = "/data/reasoning_content";

/// Masks a result's text. The model is told, or it could write the mask back over the real value.
pub fn mask_result(parts: &mut Vec<Part>) {
    let secrets = harness_secrets::known();
    let mut first_name = None;
    for part in parts.iter_mut().filter(|part| part.is_text()) {
        if let Cow::Owned(masked) = secrets.mask(&part.data) {
            first_name = first_name.or(secrets.name_in(&part.data));
            part.data = masked;
        }
    }
    parts.extend(first_name.map(|name| {
        Part::text(format!(
            "[{MASK} stands for a secret, such as {name}. The original is unchanged: do not write {MASK} over it.]"
        ))
    }));
}

/// Masks the free text in the JSON of an event.
pub(crate) fn mask_event(secrets: &SecretSet, event: &mut Value) {
    match event {
        Value::Array(items) => items.iter_mut().for_each(|item| mask_event(secrets, item)),
        Value::Object(fields) => {
            for (name, value) in fields {
                if name == OPAQUE_FIELD {
                    value
                        .pointer_mut(UNSIGNED_REASONING)
                        .into_iter()
                        .for_each(|it| secrets.mask_json(it));
                } else if TEXT_FIELDS.contains(&name.as_str()) {
                    secrets.mask_json(value);
                } else {
                    mask_event(secrets, value);
                }
            }
        }
        _ => {}
    }
}
