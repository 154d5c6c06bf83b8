//! Masks the values of revealed files in a command's output, before it is stored or read.
//!
//! This keeps a secret out of the conversation when a program prints it by accident. It is no
//! barrier: a command can always print a value in another form.

use std::borrow::Cow;

use crate::RevealedFile;
use crate::files::read_text;

const MASKED: &[u8] = b"[masked]";
/// Shorter values, such as ports and `true`, are everywhere in ordinary output.
const MIN_BYTES: usize = 8;
/// The same for a value whose name says that it is a secret.
const MIN_BYTES_IF_NAMED: usize = 4;
const SECRET_NAMES: [&str; 7] = ["auth", "credential", "key", "pass", "pwd", "secret", "token"];
const ORDINARY_VALUES: [&str; 8] =
    ["127.0.0.1", "development", "false", "localhost", "null", "password", "production", "true"];

/// Replaces secrets in a stream, wherever that is cut into chunks.
#[derive(Debug)]
pub struct SecretFilter {
    /// The longest comes first, so that it wins over a secret that is its prefix.
    secrets: Vec<Vec<u8>>,
    /// Whether a secret starts with each byte.
    first_bytes: [bool; 256],
    /// The end of the stream so far, if it may be the start of a secret.
    held: Vec<u8>,
}

impl SecretFilter {
    /// Reads the files as they are now.
    pub fn for_files(files: &[RevealedFile]) -> Self {
        let texts: Vec<_> = files.iter().filter_map(|file| read_text(&file.real)).collect();
        Self::new(texts.iter().flat_map(|text| secrets_in(text)))
    }

    fn new<'a>(secrets: impl Iterator<Item = &'a str>) -> Self {
        let mut secrets: Vec<_> = secrets.map(|secret| secret.as_bytes().to_vec()).collect();
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        let mut first_bytes = [false; 256];
        secrets.iter().for_each(|secret| first_bytes[usize::from(secret[0])] = true);
        Self { secrets, first_bytes, held: Vec::new() }
    }

    /// Takes the next chunk, and returns what can be passed on.
    pub fn mask<'a>(&mut self, chunk: &'a [u8]) -> Cow<'a, [u8]> {
        if self.secrets.is_empty() {
            return chunk.into();
        }
        self.held.extend(chunk);
        self.release(false).into()
    }

    /// Returns what was held back, at the end of the stream.
    pub fn finish(&mut self) -> Vec<u8> {
        self.release(true)
    }

    fn release(&mut self, is_end: bool) -> Vec<u8> {
        let mut masked = Vec::with_capacity(self.held.len());
        let mut rest = self.held.as_slice();
        while let Some(&byte) = rest.first() {
            let fits = |it: &&Vec<u8>| rest.starts_with(it) || !is_end && it.starts_with(rest);
            let may_start = self.first_bytes[usize::from(byte)];
            match may_start.then(|| self.secrets.iter().find(fits)).flatten() {
                Some(secret) if secret.len() > rest.len() => break,
                Some(secret) => {
                    masked.extend(MASKED);
                    rest = &rest[secret.len()..];
                }
                None => {
                    masked.push(byte);
                    rest = &rest[1..];
                }
            }
        }
        self.held = rest.to_vec();
        masked
    }
}

/// Finds the values to mask in a file of variables, INI, YAML, JSON, PEM or plain words.
fn secrets_in(text: &str) -> impl Iterator<Item = &str> {
    let lines = text.trim_start_matches('\u{FEFF}').split(['\n', '\r']).map(str::trim);
    let values = lines.filter(|line| !line.starts_with(['#', ';'])).flat_map(named_values);
    values.flat_map(|(name, value)| {
        let name = name.to_lowercase();
        let is_named = SECRET_NAMES.iter().any(|word| name.contains(word));
        let min_bytes = if is_named { MIN_BYTES_IF_NAMED } else { MIN_BYTES };
        // A program may print an escaped line break as a real one.
        let lines = value.split("\\n").filter(move |line| line.len() >= min_bytes);
        let password = password_in_url(value).filter(|it| it.len() >= MIN_BYTES_IF_NAMED);
        lines.chain(password).filter(|it| !ORDINARY_VALUES.contains(it) && !it.starts_with("-----"))
    })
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

fn password_in_url(value: &str) -> Option<&str> {
    let (user, _) = value.split_once("://")?.1.rsplit_once('@')?;
    Some(user.split_once(':')?.1)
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
            assert_eq!(secrets_in(text).collect::<Vec<_>>().join(","), expected, "{text}");
        }
    }

    #[test]
    fn the_result_is_the_same_however_the_stream_is_cut() {
        let printed = b"a secsecret, secret-longer, secret-l and sec";
        for size in 1..=printed.len() {
            let mut filter = SecretFilter::new(["secret", "secret-longer"].into_iter());
            let mut masked: Vec<_> =
                printed.chunks(size).flat_map(|chunk| filter.mask(chunk).into_owned()).collect();
            masked.extend(filter.finish());
            assert_eq!(masked, b"a sec[masked], [masked], [masked]-l and sec", "{size}");
        }
    }
}
