//! Parses a tool call's arguments, and tolerates the harmless mistakes that models make. Truncated
//! arguments are never completed, because the guess could write half a file.

use harness_base::pluralize;
use serde_json::{Map, Value};

/// Stays well below a JSON parser's depth limit, even when the arguments are nested in a log event.
const MAX_DEPTH: usize = 64;

/// Parses the arguments as a JSON object. The error is a reason to show to the model.
pub(crate) fn parse(text: &str) -> Result<Map<String, Value>, String> {
    if text.trim().is_empty() {
        return Ok(Map::new());
    }
    let parsed = serde_json::from_str(text)
        .or_else(|error| serde_json::from_str(&repair(text)).map_err(|_| error));
    match parsed {
        Ok(deep) if depth(&deep) > MAX_DEPTH => {
            Err(format!("they are nested more than {MAX_DEPTH} deep"))
        }
        Ok(Value::Object(arguments)) => Ok(arguments),
        Ok(Value::Null) => Ok(Map::new()),
        Ok(Value::String(encoded_twice)) => parse(&encoded_twice),
        Ok(_) => Err("they are not a JSON object".to_owned()),
        Err(error) if error.is_eof() => {
            Err(format!("they are cut off after {}", pluralize(text.len(), "byte")))
        }
        Err(error) => Err(format!("they are not valid JSON: {error}")),
    }
}

fn depth(value: &Value) -> usize {
    let items = value
        .as_array()
        .into_iter()
        .flatten()
        .chain(value.as_object().into_iter().flat_map(Map::values));
    items.map(|item| depth(item) + 1).max().unwrap_or(0)
}

/// Drops trailing commas, and escapes raw newlines and tabs in strings. Neither changes the
/// meaning.
fn repair(text: &str) -> String {
    let mut repaired = String::with_capacity(text.len());
    let mut in_string = false;
    let mut escaped = false;
    for (at, character) in text.char_indices() {
        match character {
            ',' if !in_string && text[at + 1..].trim_start().starts_with(['}', ']']) => {}
            '\n' | '\r' | '\t' if in_string && !escaped => {
                repaired.extend(character.escape_default())
            }
            _ => repaired.push(character),
        }
        in_string ^= character == '"' && !escaped;
        escaped = character == '\\' && !escaped;
    }
    repaired
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn harmless_slips_are_accepted() {
        let cases = [
            ("", json!({})),
            ("null", json!({})),
            (r#""{\"a\": 1}""#, json!({"a": 1})),
            (r#"{"a": [1, ], "b": "x\",}", }"#, json!({"a": [1], "b": "x\",}"})),
            ("{\"a\": \"one\n\ttwo\\\\\",}", json!({"a": "one\n\ttwo\\"})),
        ];
        for (text, expected) in cases {
            assert_eq!(Value::Object(parse(text).unwrap()), expected, "{text}");
        }
    }

    #[test]
    fn the_rest_is_refused_with_its_reason() {
        assert!(parse(r#"{"content": "half a fi"#).unwrap_err().contains("cut off"));
        assert!(
            parse(&format!("{{\"a\":{}{}}}", "[".repeat(99), "]".repeat(99)))
                .unwrap_err()
                .contains("nested")
        );
        assert!(parse("[1]").unwrap_err().contains("not a JSON object"));
        assert!(parse("{path: a}").unwrap_err().contains("not valid JSON"));
    }

    #[test]
    fn fuzz_mending_never_changes_what_is_json_already() {
        harness_fuzz::fuzz(
            3000,
            &[r#"{"a": [1, "x\",}", {"é": "\\"}], "b": ",]"}"#, r#""{\"a\": 1,}""#],
            |text| {
                let parsed = parse(text);
                if let (Ok(ours), Ok(Value::Object(plain))) = (parsed, serde_json::from_str(text)) {
                    assert_eq!(ours, plain);
                }
            },
        );
    }
}
