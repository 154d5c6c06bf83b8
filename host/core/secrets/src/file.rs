//! Finds the values in a file of variables, INI, YAML, JSON, PEM or plain words.

use crate::MIN_BYTES;
use crate::variable::password_in_url;

/// The length from which a value is masked if its name hints at a secret.
const MIN_BYTES_IF_NAMED: usize = 4;
const SECRET_NAMES: [&str; 7] = ["auth", "credential", "key", "pass", "pwd", "secret", "token"];
const ORDINARY_VALUES: [&str; 8] =
    ["127.0.0.1", "development", "false", "localhost", "null", "password", "production", "true"];

/// Returns each value with its name, which is empty if it has none.
pub(crate) fn values_in(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let lines = text.trim_start_matches('\u{FEFF}').split(['\n', '\r']).map(str::trim);
    let values = lines.filter(|line| !line.starts_with(['#', ';'])).flat_map(named_values);
    // A program may print an escaped line break as a real one.
    let lines = values.flat_map(|(name, value)| value.split("\\n").map(move |line| (name, line)));
    lines.filter(|(_, line)| !line.starts_with("-----"))
}

/// Returns the values to mask in the output of a command that can read the file. That is nearly all
/// of them, but not ports or `true`, which are everywhere in ordinary output.
pub(crate) fn maskable_values_in(text: &str) -> impl Iterator<Item = &str> {
    let values = values_in(text).flat_map(|(name, value)| {
        let name = name.to_lowercase();
        let is_named = SECRET_NAMES.iter().any(|word| name.contains(word));
        let min_bytes = if is_named { MIN_BYTES_IF_NAMED } else { MIN_BYTES };
        let password = password_in_url(value).filter(|it| it.len() >= MIN_BYTES_IF_NAMED);
        Some(value).filter(|it| it.len() >= min_bytes).into_iter().chain(password)
    });
    values.filter(|it| !ORDINARY_VALUES.contains(it))
}

/// Splits a line into its values, each with the name that it is given, if any.
fn named_values(line: &str) -> Vec<(&str, &str)> {
    let quoted: Vec<_> = line.split('"').collect();
    let members = quoted.windows(3).filter(|it| it[1].trim() == ":").map(|it| (it[0], it[2]));
    let members: Vec<_> = members.collect();
    // Base64 ends in `=`, with no value after it.
    let assignment = line.trim_end_matches('=').find('=').map(|at| (&line[..at], &line[at + 1..]));
    let is_name = |(name, _): &(&str, &str)| !name.contains(": ") && !name.contains('{');
    match assignment.filter(is_name) {
        Some((name, value)) => vec![(name, unquoted(value))],
        None if !members.is_empty() => members,
        None => match line.split_once(": ") {
            Some((name, value)) => vec![(name, unquoted(value))],
            None if is_empty_variable(line) || line.starts_with("-----") => Vec::new(),
            None => {
                let words: Vec<_> = line.split([' ', '\t', ':', '"', '\'']).collect();
                std::iter::once("")
                    .chain(words.iter().copied())
                    .zip(words.iter().copied())
                    .collect()
            }
        },
    }
}

fn is_empty_variable(line: &str) -> bool {
    line.ends_with('=') && !line.trim_start_matches("export").contains(char::is_lowercase)
}

/// Strips the quotes around a value, or the comment after it.
fn unquoted(value: &str) -> &str {
    let value = value.trim();
    match value.chars().next().filter(|first| "\"'`".contains(*first)) {
        Some(quote) => value[1..].rsplit_once(quote).map_or(&value[1..], |(inside, _)| inside),
        None => value.split_once(" #").map_or(value, |(before, _)| before.trim_end()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_found_in_each_format_and_ordinary_values_are_not() {
        for (text, expected) in [
            ("\u{FEFF}A=swordfish\r\nPORT=3000\r\nNODE_ENV=development\r\nEMPTY_ONE=", "swordfish"),
            (
                "export PIN_KEY='a b4' # note\n# OLD=commented\nB=plain-value # x",
                "a b4,plain-value",
            ),
            ("DB=pg://me:hunter2@db/app", "pg://me:hunter2@db/app,hunter2"),
            ("//example.com/:_authToken=YWJjZGVm==", "YWJjZGVm=="),
            (
                r#"{"id": 1, "token":"a=bc", "pem": "first-line\nlast-line"}"#,
                "a=bc,first-line,last-line",
            ),
            ("password: 'from=yaml'", "from=yaml"),
            (
                "-----BEGIN PRIVATE KEY-----\nTUlJRXZRSUI=\n-----END PRIVATE KEY-----",
                "TUlJRXZRSUI=",
            ),
            ("machine host login me password hunter2", "hunter2"),
        ] {
            assert_eq!(maskable_values_in(text).collect::<Vec<_>>().join(","), expected, "{text}");
        }
    }
}
