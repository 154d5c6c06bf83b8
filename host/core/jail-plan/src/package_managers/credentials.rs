//! Recognises credentials in settings, by a setting's name or by their place in a URL.

/// The endings of names that hold a credential, in the form that [`normalise`] gives.
const SECRET_ENDINGS: [&str; 19] = [
    "token",
    "tokens",
    "password",
    "passwd",
    "pass",
    "pwd",
    "passphrase",
    "secret",
    "secrets",
    "key",
    "keyfile",
    "auth",
    "authident",
    "authorization",
    "credential",
    "credentials",
    "clientcert",
    "cookies",
    "username",
];

/// Returns a key in lowercase, with no `-` or `_`, so that all its spellings are equal.
pub(super) fn normalise(key: &str) -> String {
    key.to_ascii_lowercase().replace(['-', '_'], "")
}

/// Whether the name of a setting or a file suggests that it holds a credential.
pub(crate) fn is_secret_name(name: &str) -> bool {
    let name = normalise(name);
    SECRET_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// Returns a value without its credentials: the userinfo and query of each URL, and each option
/// such as `-Dpassword=x`.
pub(super) fn scrub(value: &str) -> String {
    let is_secret_option = |word: &str| {
        word.split_once('=').is_some_and(|(name, _)| !name.contains("://") && is_secret_name(name))
    };
    let words = value.split_inclusive(char::is_whitespace);
    words.filter(|word| !is_secret_option(word)).map(scrub_urls).collect()
}

/// Scrubs a word that may be a list of URLs, as `GOPROXY` is.
fn scrub_urls(word: &str) -> String {
    let mut parts = word.split("://");
    let mut scrubbed = parts.next().unwrap_or_default().to_owned();
    for mut rest in parts {
        // Up to the last `@`, since a password may hold any character. A path may hold `/@scope`.
        let userinfo = rest.rmatch_indices('@').map(|(at, _)| &rest[..at]).find(|userinfo| {
            let has_password = userinfo.split('/').next().is_some_and(|start| {
                start.split_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_err())
            });
            !userinfo.contains('/') || has_password && !userinfo.ends_with('/')
        });
        // The user name of an SSH address is no secret, and is needed.
        if let Some(userinfo) = userinfo.filter(|it| it.contains(':') || !scrubbed.ends_with("ssh"))
        {
            rest = &rest[userinfo.len() + 1..];
        }
        let (address, query) = rest.split_once('?').unwrap_or((rest, ""));
        let is_after_url = |letter: char| letter.is_whitespace() || ",|\"'".contains(letter);
        scrubbed += &format!("://{address}{}", query.trim_start_matches(|it| !is_after_url(it)));
    }
    scrubbed
}

/// Returns the variable that a value refers to, if it is just `${NAME}` or Maven's `${env.NAME}`.
pub(super) fn referenced_variable(value: &str) -> Option<&str> {
    let name = value.trim().trim_matches(['"', '\'']).strip_prefix("${")?.strip_suffix('}')?;
    let name = name.strip_prefix("env.").unwrap_or(name);
    name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_').then_some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_leave_a_value_and_the_rest_stays() {
        for (value, expected) in [
            ("https://user:pw@a.test/simple", "https://a.test/simple"),
            ("https://tok@a.test:8/x https://u:p@b.test", "https://a.test:8/x https://b.test"),
            ("https://me@corp.test:p/w@a.test/@scope/", "https://a.test/@scope/"),
            (
                "https://u:p@a.test,https://b.test?sig=1|direct",
                "https://a.test,https://b.test|direct",
            ),
            ("\"https://a.test/?token=1\"", "\"https://a.test/\""),
            ("-Xmx1g -Drepo.password=x -Da=b", "-Xmx1g -Da=b"),
            ("ssh://u:p@a.test/x", "ssh://a.test/x"),
        ] {
            assert_eq!(scrub(value), expected);
        }
        for value in ["ssh://git@a.test/x", "http://a.test:80/x@1", "http://[::1]:80/@scope"] {
            assert_eq!(scrub(value), value);
        }
    }
}
