//! Collects the errors that a developer would see in the page's console.

use harness_sdk::untrusted;
use serde_json::Value;

const MAX_ERRORS: usize = 20;
const MAX_ERROR_CHARS: usize = 500;

/// The first distinct errors, in order.
#[derive(Default)]
pub struct ConsoleErrors {
    kept: Vec<String>,
    omitted: usize,
}

impl ConsoleErrors {
    /// Takes an event of the DevTools protocol, and keeps it if it reports an error.
    pub fn note(&mut self, event: &str, about: &Value) {
        let error = match event {
            "Runtime.exceptionThrown" => uncaught(&about["exceptionDetails"]),
            "Runtime.consoleAPICalled" if matches!(text(&about["type"]), "error" | "assert") => {
                let arguments = about["args"].as_array().into_iter().flatten();
                let arguments: Vec<_> = arguments.map(describe).collect();
                format!("console.{}: {}", text(&about["type"]), arguments.join(" "))
            }
            "Log.entryAdded" if about["entry"]["level"] == "error" => {
                match (text(&about["entry"]["text"]), text(&about["entry"]["url"])) {
                    // Chromium asks for this by itself.
                    (_, url) if url.ends_with("/favicon.ico") => return,
                    (message, "") => message.to_owned(),
                    (message, url) => format!("{message} ({url})"),
                }
            }
            _ => return,
        };
        let mut shown: String = error.chars().take(MAX_ERROR_CHARS).collect();
        shown.extend((shown.len() < error.len()).then_some('…'));
        match self.kept.contains(&shown) {
            true => {}
            false if self.kept.len() < MAX_ERRORS => self.kept.push(shown),
            false => self.omitted += 1,
        }
    }

    pub fn report(&self) -> String {
        if self.kept.is_empty() {
            return "No console errors.".to_owned();
        }
        let rest = (self.omitted > 0).then(|| format!("\nAnd {} more.", self.omitted));
        format!("Console errors:\n{}{}", untrusted(&self.kept.join("\n")), rest.unwrap_or_default())
    }
}

fn uncaught(details: &Value) -> String {
    let error = format!("{} {}", text(&details["text"]), describe(&details["exception"]));
    match (text(&details["url"]), details["lineNumber"].as_u64()) {
        // A syntax error has no stack trace to say where it is.
        (url, Some(line)) if !error.contains(url) => format!("{error} ({url}:{})", line + 1),
        _ => error,
    }
}

/// Describes a JavaScript value: an error by its stack trace, and a plain object by its first fields.
fn describe(object: &Value) -> String {
    match (&object["value"], object["preview"]["properties"].as_array()) {
        (Value::String(string), _) => string.clone(),
        (_, Some(fields)) if object["subtype"].is_null() => {
            let field = |it: &Value| format!("{}: {}", text(&it["name"]), text(&it["value"]));
            format!("{{{}}}", fields.iter().map(field).collect::<Vec<_>>().join(", "))
        }
        _ if object["type"] == "undefined" => "undefined".to_owned(),
        (value, _) => object["description"].as_str().map_or_else(|| value.to_string(), Into::into),
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
