//! Decides which part of a named value is a secret.
//!
//! A secret is masked in every file that the model reads, and stops any request that holds it. So a
//! host name or a path must not be taken for one.

use std::path::Path;

/// The usual ends of a word in a secret's name, as in `API_KEY` or `_authToken`.
const SECRET_WORDS: [&str; 10] = [
    "auth",
    "authorization",
    "credential",
    "credentials",
    "key",
    "pass",
    "password",
    "pwd",
    "secret",
    "token",
];
/// A name that ends in one of these is that of a setting, even if it is about a secret, as `AUTH_DOMAIN` is.
const SETTING_WORDS: [&str; 16] = [
    "audience", "commit", "domain", "endpoint", "file", "hash", "header", "host", "id", "issuer",
    "name", "path", "provider", "sha", "type", "version",
];
const KEY_FILE_ENDINGS: [&str; 5] = [".json", ".key", ".p12", ".pem", ".pfx"];
/// A run of letters and digits that is this long, and has both, was generated and not typed.
const MIN_RANDOM_RUN: usize = 12;

pub(crate) fn secrets_in<'a>(name: &str, value: &'a str) -> impl Iterator<Item = &'a str> {
    let name = name.to_lowercase();
    let words = || name.split(|letter: char| !letter.is_alphabetic());
    let value = value.trim();
    let value = value.strip_prefix("Bearer ").unwrap_or(value);
    let is_secret = match value.split_once("://") {
        // The secret of a webhook or a signed link comes after the host.
        Some((_, rest)) => rest.split_once(['/', '?']).is_some_and(|(_, it)| looks_random(it)),
        None if is_path(value) => false,
        None if words().next_back().is_some_and(|last| SETTING_WORDS.contains(&last)) => false,
        None if words().any(|word| SECRET_WORDS.iter().any(|end| word.ends_with(end))) => true,
        None => looks_random(value),
    };
    is_secret.then_some(value).into_iter().chain(password_in_url(value))
}

pub(crate) fn password_in_url(value: &str) -> Option<&str> {
    let (user, _) = value.split_once("://")?.1.rsplit_once('@')?;
    Some(user.split_once(':')?.1)
}

fn is_path(value: &str) -> bool {
    let is_folder_here = |it: &Path| it.is_absolute() && it.parent().is_some() && it.is_dir();
    KEY_FILE_ENDINGS.iter().any(|ending| value.ends_with(ending))
        || Path::new(value).parent().is_some_and(is_folder_here)
}

fn looks_random(value: &str) -> bool {
    value.split(|letter: char| !letter.is_ascii_alphanumeric()).any(|run| {
        let digits = run.bytes().filter(u8::is_ascii_digit).count();
        run.len() >= MIN_RANDOM_RUN && (1..run.len()).contains(&digits)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_known_by_its_name_or_its_look_and_a_setting_is_none() {
        for (name, value, expected) in [
            ("GH_TOKEN", "open-sesame", "open-sesame"),
            ("//example.com/:_authToken", "open-sesame", "open-sesame"),
            ("Authorization", "Bearer open-sesame", "open-sesame"),
            ("GH_PAT", "ghp_a1b2c3d4e5f6g7", "ghp_a1b2c3d4e5f6g7"),
            ("DATABASE_URL", "pg://me:hunter2@db/app", "hunter2"),
            ("HOOK", "https://a.example/T0a1b2c3d4e5f6", "https://a.example/T0a1b2c3d4e5f6"),
            ("AUTH_URL", "https://auth.example.com/login", ""),
            ("GIT_AUTHOR_NAME", "A Long Name", ""),
            ("SSH_AUTH_SOCK", "/tmp/agent.1", ""),
            ("MODEL", "claude-sonnet-5-5", ""),
            ("CI_COMMIT_SHA", "6b7d0293244f4a8b", ""),
            ("AUTH_DOMAIN", "login.app.example", ""),
            ("TOKEN_HEADER", "Authorization", ""),
            ("GOOGLE_APPLICATION_CREDENTIALS", "config/creds.json", ""),
            ("HOST", "db1.example.com", ""),
        ] {
            assert_eq!(secrets_in(name, value).collect::<Vec<_>>().join(","), expected, "{name}");
        }
    }
}
