//! Counts with their nouns, and quoting that keeps text from being read as code or markup.

use std::fmt::Display;

/// Formats a count with its regular noun, such as `1 file`, `2 files`, `2 retries` or `2 processes`.
pub fn pluralize(count: impl Display, noun: &str) -> String {
    let count = count.to_string();
    match noun.strip_suffix('y') {
        _ if count == "1" => format!("1 {noun}"),
        Some(stem) if !stem.ends_with(['a', 'e', 'o', 'u']) => format!("{count} {stem}ies"),
        _ if noun.ends_with(['s', 'x']) || noun.ends_with("ch") => format!("{count} {noun}es"),
        _ => format!("{count} {noun}s"),
    }
}

/// Quotes `text` as one word of a command that the user may paste into a shell.
pub fn shell_word(text: &str) -> String {
    let is_plain = |letter: char| letter.is_alphanumeric() || "_-./@:+,".contains(letter);
    if text.chars().all(is_plain) {
        text.to_owned()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}

/// Puts `text` in a Markdown code block, with a fence that it cannot close.
pub fn fenced(text: &str) -> String {
    let longest = text.split(|letter| letter != '`').map(str::len).max().unwrap_or_default();
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{}\n{fence}\n", text.trim_end_matches('\n'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_count_of_one_has_the_singular() {
        let counts = [(0, "step"), (1, "step"), (11, "retry"), (2, "key"), (21, "process")];
        assert_eq!(
            counts.map(|(count, noun)| pluralize(count, noun)),
            ["0 steps", "1 step", "11 retries", "2 keys", "21 processes"]
        );
    }
}
