//! Finds the JSON in an answer. Models often put it in a code fence, or between sentences.
//!
//! Nothing is repaired or guessed. In particular, a value inside broken JSON is never taken for the
//! whole, and neither is one of several values.

use serde_json::Value;

/// Returns the answer's one JSON value, as written and parsed, or else says what is wrong.
pub(crate) fn only_value(answer: &str) -> Result<(&str, Value), String> {
    let answer = answer.trim_start_matches('\u{FEFF}').trim();
    let mut wholes = std::iter::once(answer).chain(only_code_block(answer));
    if let Some(found) = wholes.find_map(|text| Some((text, serde_json::from_str(text).ok()?))) {
        return Ok(found);
    }
    let mut found = None;
    for text in bracketed_parts(answer) {
        match (serde_json::from_str::<Value>(text), &found) {
            (Ok(value), None) => found = Some((text, value)),
            (Ok(value), Some((_, first))) if value == *first => {}
            (Ok(_), Some(_)) => return Err("the answer has more than one JSON value".to_owned()),
            (Err(error), _) => return Err(format!("the answer is not valid JSON: {error}")),
        }
    }
    found.ok_or_else(|| "the answer is not JSON".to_owned())
}

/// Returns the content of the answer's code block, if it has exactly one.
fn only_code_block(answer: &str) -> Option<&str> {
    let starts_line = |at: &usize| *at == 0 || answer.as_bytes()[at - 1] == b'\n';
    let fences: Vec<_> = answer.match_indices("```").map(|it| it.0).filter(starts_line).collect();
    let [open, close] = fences[..] else { return None };
    let (_language, content) = answer[open..close].split_once('\n')?;
    Some(content.trim())
}

/// Returns the outermost parts in brackets or braces that may be meant as JSON.
fn bracketed_parts(answer: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    let mut rest = answer;
    while let Some(start) = rest.find(['{', '[']) {
        let (before, opened) = rest.split_at(start);
        let (part, after) = opened.split_at(bracketed_length(opened));
        let lead = before.trim_end_matches([' ', '\t']);
        let stands_apart = rest.len() - start == answer.len() || lead.ends_with(['\n', ':']);
        let is_link_text = after.starts_with('(');
        // Within a sentence, `[1]` is a footnote and `{name}` a placeholder.
        if !is_link_text && (stands_apart || part.contains('"')) {
            parts.push(part);
        }
        rest = after;
    }
    parts
}

/// Returns the length up to and with the bracket that closes the first one, or else the whole length.
fn bracketed_length(text: &str) -> usize {
    let mut depth = 0_usize;
    let mut is_in_string = false;
    let mut bytes = text.bytes().enumerate();
    while let Some((at, byte)) = bytes.next() {
        match (byte, is_in_string) {
            (b'"', _) => is_in_string = !is_in_string,
            (b'\\', true) => _ = bytes.next(),
            (b'{' | b'[', false) => depth += 1,
            (b'}' | b']', false) if depth == 1 => return at + 1,
            (b'}' | b']', false) => depth -= 1,
            _ => {}
        }
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    const PADDED: [(&str, &str); 12] = [
        ("\u{FEFF} {\"a\": 1}\r\n", r#"{"a": 1}"#),
        ("12345678901234567890123", "12345678901234567890123"),
        (r#""a [1] string""#, r#""a [1] string""#),
        ("```json\n{\"a\": \"```\"}\n```", r#"{"a": "```"}"#),
        ("It is:\r\n```\r\ntrue\r\n```\r\nI read [\"a\"].", "true"),
        (r#"```json {"a": 1}```"#, r#"{"a": 1}"#),
        (r#"As [1] and {name} say, it is {"a": "}\""}."#, r#"{"a": "}\""}"#),
        ("The numbers: [1, 2]", "[1, 2]"),
        ("[]\nThere are none.", "[]"),
        ("[Source](a.md)\n{\"a\": 1}", r#"{"a": 1}"#),
        ("```sh\nls\n```\n```json\n[1]\n```", "[1]"),
        ("{\"a\": 1}\nOnce more: {\"a\":1}", r#"{"a": 1}"#),
    ];

    #[test]
    fn the_value_is_found_as_models_write_it() {
        for (answer, json) in PADDED {
            assert_eq!(only_value(answer).map(|it| it.0), Ok(json), "{answer}");
        }
    }

    #[test]
    fn nothing_is_guessed() {
        for (answer, fault) in [
            ("", "not JSON"),
            ("I could not find it [1].", "not JSON"),
            (r#"{"items": [{"a": 1}],}"#, "trailing comma"),
            (r#"[{"a": 1}, {"a""#, "EOF"),
            (r#"{a: {"b": 1}}"#, "key must be a string"),
            ("{\"a\": 1}\n{\"a\": 2}", "more than one"),
            ("{\"a\": 1}\n{\"a\":", "EOF"),
            ("```\n[1]\n```\n```\n[2]\n```", "more than one"),
            (&"[".repeat(100_000), "recursion limit"),
        ] {
            let said = only_value(answer).unwrap_err();
            assert!(said.contains(fault), "{answer:.40}: {said}");
        }
    }
}
