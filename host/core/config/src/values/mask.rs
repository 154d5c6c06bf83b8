//! Masks API keys and other secrets in values that are displayed.

use serde_json::Value;
use url::Url;

const MASK: &str = "****";
const SECRET_WORDS: [&str; 5] = ["key", "token", "secret", "password", "headers"];
/// For a key at least this long, the last four characters are shown. They help to tell keys apart,
/// and are too few to help guess one.
const LONG_KEY: usize = 24;

/// Returns `value` with its secrets masked. `name` is the name of the setting or the variable.
pub(crate) fn masked(name: &str, value: &Value) -> Value {
    let lower = name.to_lowercase();
    match value {
        Value::String(text) if is_secret_name(&lower) => key(text).into(),
        Value::String(text) => url(text, lower.ends_with("url")).into(),
        Value::Array(items) => items.iter().map(|item| masked("", item)).collect(),
        Value::Object(table) => {
            let is_headers = lower.ends_with("headers");
            let entry = |(inner, value): (&String, _)| {
                (inner.clone(), masked(if is_headers { name } else { inner }, value))
            };
            table.iter().map(entry).collect()
        }
        other => other.clone(),
    }
}

/// Whether a name in lower case suggests that its value is a secret.
pub(crate) fn is_secret_name(name: &str) -> bool {
    SECRET_WORDS.iter().any(|word| name.contains(word))
}

/// Masks MCP server tables, where a secret can be in any environment variable, in an argument, or
/// in a URL's path.
pub(crate) fn servers(mut tables: Value) -> Value {
    let fields = tables.as_object_mut().into_iter().flat_map(|it| it.values_mut());
    for (field, value) in fields.filter_map(Value::as_object_mut).flatten() {
        match (field.as_str(), value) {
            ("env", Value::Object(variables)) => {
                variables.values_mut().for_each(|it| *it = MASK.into())
            }
            ("url", Value::String(text)) => {
                let origin = Url::parse(text).map(|url| url.origin().ascii_serialization());
                *text = format!("{}/{MASK}", origin.unwrap_or_default());
            }
            ("args", Value::Array(words)) => {
                let mut follows_flag = false;
                for word in words {
                    let text = word.as_str().unwrap_or_default().to_lowercase();
                    let names_key =
                        SECRET_WORDS.iter().chain(&["auth"]).any(|it| text.contains(it));
                    let is_flag = names_key && text.starts_with('-') && !text.contains('=');
                    if std::mem::replace(&mut follows_flag, is_flag)
                        || (names_key && text.contains(['=', ':']))
                    {
                        *word = MASK.into();
                    }
                }
            }
            _ => {}
        }
    }
    tables
}

fn key(text: &str) -> String {
    let end = text.get(text.len().saturating_sub(4)..).filter(|_| text.len() >= LONG_KEY);
    format!("{MASK}{}", end.unwrap_or_default())
}

/// Masks a URL's credentials and query. If a URL `is_expected` and `text` is not one, it is masked
/// as a key, since it may be a key in the wrong setting.
fn url(text: &str, is_expected: bool) -> String {
    let mut url = match Url::parse(text) {
        Ok(url) if url.has_host() => url,
        _ if is_expected => return key(text),
        _ => return text.to_owned(),
    };
    if url.username().is_empty() && url.password().is_none() && url.query().is_none() {
        return text.to_owned();
    }
    let _ = (url.set_username(""), url.set_password(None));
    url.set_query(url.query().map(|_| MASK));
    url.into()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn keys_are_masked_wherever_they_are() {
        let row = json!({
            "base_url": "https://me:pw@example.com/v1?key=k", "api_key": "short", "headers": {"X-Org": "o"},
            "key_variables": ["A_KEY"], "context_tokens": 9, "extra_body": {"Secret": "0123456789abcdef01234567"},
        });
        let shown = json!({
            "base_url": "https://example.com/v1?****", "api_key": "****", "headers": {"X-Org": "****"},
            "key_variables": ["A_KEY"], "context_tokens": 9, "extra_body": {"Secret": "****4567"},
        });
        assert_eq!(masked("providers", &json!({"mine": row})), json!({"mine": shown}));
    }
}
