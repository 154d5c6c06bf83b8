//! Compares a reply with the expected answer. Differences of formatting, such as case, quotes and
//! thousands separators, are tolerated. Differences of meaning are not.

use serde::Deserialize;
use serde_json::Value;

pub(crate) const ROLE_PROMPT: &str = include_str!("../prompts/strict-answers.md");
const MARKER: &str = "final answer:";

/// The answers that count as right. There is at least one.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "Value")]
pub(crate) struct Expected(Vec<String>);

impl TryFrom<Value> for Expected {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let text = |value: Value| match value {
            Value::String(text) => Some(text).filter(|text| !text.trim().is_empty()),
            Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
            _ => None,
        };
        let all: Option<Vec<_>> = match value {
            Value::Array(values) => values.into_iter().map(text).collect(),
            one => text(one).map(|text| vec![text]),
        };
        let wrong = "an `answer` is a text, a number, or a list of those that are each right";
        all.filter(|all| !all.is_empty()).map(Self).ok_or(wrong)
    }
}

impl Expected {
    /// Returns a reply that passes, for use as the reference solution.
    pub(crate) fn reference(&self) -> String {
        format!("FINAL ANSWER: {}", self.0[0].split_whitespace().collect::<Vec<_>>().join(" "))
    }

    /// Returns why the reply is wrong, or `None` if it is right.
    pub(crate) fn failure_reason(&self, reply: &str) -> Option<String> {
        let plain = reply.replace("**", "");
        // `**` is Markdown for bold, unless an expected answer contains it, as in `x**2`.
        let given =
            final_answer(if self.0.iter().any(|it| it.contains("**")) { reply } else { &plain });
        let is_right =
            self.0.iter().any(|it| is_same(without_wrapping(it), without_wrapping(given)));
        (!is_right).then(|| format!("the answer is {given:?}, and not {:?}", self.0[0]))
    }
}

/// Returns the first line of text after the last `FINAL ANSWER:`, or the whole reply if it has no
/// such marker.
fn final_answer(reply: &str) -> &str {
    let Some(at) = reply.to_ascii_lowercase().rfind(MARKER) else { return reply.trim() };
    reply[at + MARKER.len()..].trim().lines().next().unwrap_or_default().trim()
}

/// Compares the texts as numbers if `expected` is one, and otherwise as comma-separated lists.
fn is_same(expected: &str, given: &str) -> bool {
    match normalized_number(expected) {
        Some(expected) => normalized_number(given) == Some(expected),
        None => normalized_items(expected).eq(normalized_items(given)),
    }
}

/// Splits a list at its commas and normalizes each item.
fn normalized_items(list: &str) -> impl Iterator<Item = String> {
    list.split(',').map(without_wrapping).map(|member| {
        let words = || member.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase();
        normalized_number(member).unwrap_or_else(words)
    })
}

fn without_wrapping(text: &str) -> &str {
    let text = text.trim();
    let quoted =
        ['`', '"', '\''].iter().find_map(|mark| text.strip_prefix(*mark)?.strip_suffix(*mark));
    let text = quoted.unwrap_or(text);
    text.strip_suffix('.').filter(|it| !it.is_empty()).unwrap_or(text).trim_matches('"')
}

/// Normalizes a number by removing thousands separators, a plus sign and the fraction's trailing
/// zeros. The result stays text so that no digit is rounded.
fn normalized_number(text: &str) -> Option<String> {
    let (sign, digits) = match text.strip_prefix(['-', '−']) {
        Some(digits) => ("-", digits),
        None => ("", text.strip_prefix('+').unwrap_or(text)),
    };
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let is_grouped = whole.split_once(',').is_none_or(|(first, rest)| {
        (1..=3).contains(&first.len()) && rest.split(',').all(|group| group.len() == 3)
    });
    let whole = whole.replace(',', "");
    let mut all = whole.chars().chain(fraction.chars()).peekable();
    (is_grouped && all.peek().is_some() && all.all(|it| it.is_ascii_digit()))
        .then(|| format!("{sign}{whole:0>1}.{}", fraction.trim_end_matches('0')))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn accepts(expected: Value, reply: &str) -> bool {
        Expected::try_from(expected).unwrap().failure_reason(reply).is_none()
    }

    #[test]
    fn fuzz_any_answer_can_be_expected_and_checked() {
        harness_fuzz::fuzz(2000, &["**1,200.50.", "FINAL ANSWER: '-.5', İ\n \n\ra\n\na"], |text| {
            for line in text.lines().filter(|line| !line.trim().is_empty()) {
                Expected::try_from(Value::from(line)).unwrap().failure_reason(text);
            }
        });
    }

    #[test]
    fn spelling_is_forgiven() {
        for (expected, reply) in [
            (json!("New York"), "I think so.\nFINAL ANSWER: new  york."),
            (json!("Paris"), "Final answer: Rome\n**FINAL ANSWER:** Paris"),
            (json!("Paris"), "**FINAL ANSWER: Paris**\nGood luck!"),
            (json!("Paris"), "FINAL ANSWER:\n\n\"Paris\""),
            (json!(1234.5), "1,234.50"),
            (json!("0.5"), ".5"),
            (json!("a, b"), "A,B"),
            (json!("100, 200"), "100,200"),
            (json!("Paris"), "**FINAL ANSWER**: **Paris**"),
            (json!("x**2"), "`x**2`"),
            (json!(["UK", "Britain"]), "britain"),
            (json!(true), "True"),
        ] {
            assert!(accepts(expected, reply), "{reply}");
        }
    }

    #[test]
    fn meaning_is_not() {
        for (expected, reply) in [
            (json!("Paris"), "Paris or Rome"),
            (json!("Paris"), "Paris\nFINAL ANSWER:"),
            (json!(5), "-5"),
            (json!(5), ".5"),
            (json!(12), "1,2"),
            (json!(10), "100"),
            (json!("007"), "7"),
            (json!("9007199254740993"), "9007199254740992"),
            (json!("a, b"), "b, a"),
            (json!("C++"), "C"),
            (json!("."), ""),
        ] {
            assert!(!accepts(expected, reply), "{reply}");
        }
    }
}
