//! Formats numbers, times and untrusted text in the same way for every front end.
//!
//! Internal to `harness`: this API may change in any release.

mod changed_names;
#[cfg(feature = "agent")]
mod conversation;
mod permission;
#[cfg(feature = "agent")]
mod receipt;

use std::borrow::Cow;
use std::path::Path;

pub use harness_base::pluralize;
use serde_json::{Map, Value};

pub use self::changed_names::ChangedNames;
#[cfg(feature = "agent")]
pub use self::conversation::{age, describe_event, describe_usage};
pub use self::permission::{WITHDRAWN, answer_label, describe_asker};
#[cfg(feature = "agent")]
pub use self::receipt::{ReceiptLine, Verdict, describe_receipt};

/// The maximum length of a tool call's summary, in characters.
pub const SUMMARY_CHARS: usize = 200;

/// Escapes control characters and bidirectional overrides, so that untrusted text is safe to show.
/// Newlines and tabs are kept.
pub fn escape_controls(text: &str) -> Cow<'_, str> {
    let needs_escape = |character: char| {
        (character.is_control() && !matches!(character, '\n' | '\t'))
            || matches!(character, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(needs_escape) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len());
    for character in text.replace("\r\n", "\n").chars() {
        if needs_escape(character) {
            shown.extend(character.escape_default())
        } else {
            shown.push(character)
        }
    }
    shown.into()
}

/// Returns `text` on one line, truncated to `max_chars` and escaped with [`escape_controls`].
pub fn excerpt(text: &str, max_chars: usize) -> String {
    let mut characters =
        text.split_whitespace().flat_map(|word| " ".chars().chain(word.chars())).skip(1);
    let start: String = characters.by_ref().take(max_chars).collect();
    format!("{}{}", escape_controls(&start), if characters.next().is_some() { "…" } else { "" })
}

pub fn first_sentence(text: &str) -> String {
    excerpt(text.split_inclusive(". ").next().unwrap_or_default(), 80)
}

/// Summarises a tool call's arguments on one line. The subject is the first string argument if that
/// is a short word or there is no `path`, and otherwise the `path`. Any other `path`, numbers and
/// booleans follow, as far as they fit.
pub fn summarize_arguments(arguments: &Map<String, Value>) -> String {
    let is_text = |(_, value): &(&String, &Value)| value.is_string();
    let mut texts = arguments.iter().filter(is_text);
    let is_word = |text: &str| text.len() <= 80 && !text.contains(char::is_whitespace);
    let first = texts.clone().next();
    let has_words_first = first.is_some_and(|(_, value)| value.as_str().is_some_and(is_word));
    let subject = texts.find(|(name, _)| *name == "path" && !has_words_first).or(first);
    let rest = arguments.iter().filter(|argument| Some(*argument) != subject);
    let rest = rest.filter_map(|(name, value)| match value {
        Value::String(text) => (name == "path").then(|| text.clone()),
        Value::Bool(_) | Value::Number(_) => Some(format!("{name}={value}")),
        _ => None,
    });
    let subject =
        subject.and_then(|(_, value)| value.as_str()).map(|it| excerpt(it, SUMMARY_CHARS));
    excerpt(&subject.into_iter().chain(rest).collect::<Vec<_>>().join(" "), SUMMARY_CHARS)
}

pub fn duration(milliseconds: u64) -> String {
    match milliseconds {
        ..1000 => format!("{milliseconds} ms"),
        1000..60_000 => format!("{:.1} s", milliseconds as f64 / 1000.0),
        _ => format!("{} min {} s", milliseconds / 60_000, milliseconds / 1000 % 60),
    }
}

/// Formats the time that something has been running, in whole seconds.
pub fn timer(elapsed: std::time::Duration) -> String {
    match elapsed.as_secs() {
        seconds @ ..60 => format!("{seconds} s"),
        seconds => duration(seconds * 1000),
    }
}

/// Formats a path, with `~` for the user's home folder.
pub fn folder(path: &Path) -> String {
    match std::env::home_dir().and_then(|home| Some(path.strip_prefix(home).ok()?.to_owned())) {
        Some(inside) if inside.as_os_str().is_empty() => "~".to_owned(),
        Some(inside) => format!("~/{}", inside.display()),
        None => path.display().to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_for_a_terminal_are_shown_as_text() {
        assert_eq!(
            escape_controls("a\x1b[2J\u{9b}\r\u{202E}\tb\r\n"),
            "a\\u{1b}[2J\\u{9b}\\r\\u{202e}\tb\n"
        );
        assert_eq!(excerpt("one\n  two\x07 three", 8), "one two\\u{7}…");
    }

    #[test]
    fn a_time_has_the_unit_that_fits() {
        assert_eq!([999, 1040, 61_500].map(duration), ["999 ms", "1.0 s", "1 min 1 s"]);
    }
}
