//! Reads settings from environment variables, or from the variables of a `.env` file.

use harness_base::{Error, Result};
use serde_json::Value;

use super::keys::{ALL, KEYS, KeyInfo};
use super::{Entry, Level, Sourced};

pub(crate) const PREFIX: &str = "HARNESS_";
/// Pairs of an endpoint variable and its API key variable. The key is used only together with its
/// endpoint, because on its own it belongs to some other program.
const PAIRS: [(&str, &str); 2] = [("API_BASE", "API_KEY"), ("MODEL_ENDPOINT", "MODEL_API_KEY")];
/// Variables whose names are so general that they are read only if [`GENERAL_NAMES_NEED`] is set too,
/// each with the key that it sets.
const GENERAL_NAMES: [(&str, &str); 6] = [
    ("MAX_ROUNDS", KEYS.max_steps.name),
    ("MAX_RUNTIME_SECONDS", KEYS.max_seconds.name),
    ("TIMEOUT_SECONDS", KEYS.model_timeout_seconds.name),
    ("MAX_OUTPUT_TOKENS", KEYS.max_output_tokens.name),
    ("MAX_RETRIES", KEYS.max_retries.name),
    ("COMPACT_TRIGGER_TOKENS", KEYS.compact_at_tokens.name),
];
const GENERAL_NAMES_NEED: &str = "API_BASE";

/// Reads an environment variable. An empty one counts as unset.
pub(crate) fn from_environment(name: &str) -> Option<Sourced<String>> {
    let value = std::env::var_os(name)?.to_string_lossy().trim().to_owned();
    (!value.is_empty()).then(|| Sourced::new(value, Level::Environment, name, None))
}

/// Looks up each setting's variables with `find`. Returns an entry or a parse error for each
/// setting that is set.
pub(crate) fn entries(
    find: impl Fn(&str) -> Option<Sourced<String>>,
) -> Vec<Result<Entry, Sourced<Error>>> {
    let general = if find(GENERAL_NAMES_NEED).is_some() { &GENERAL_NAMES[..] } else { &[] };
    let first = |info: &KeyInfo| {
        let general = general.iter().filter(|(_, key)| *key == info.name).map(|(name, _)| name);
        let mut others = info.variables.iter().chain(general);
        find(&prefixed_name(info)).or_else(|| others.find_map(|name| find(name)))
    };
    let endpoint = KeyInfo::of(KEYS.base_url.name).and_then(first);
    let paired_key = || {
        let endpoint = &endpoint.as_ref()?.origin.name;
        find(PAIRS.iter().find(|(url, _)| url == endpoint)?.1)
    };
    let entry = |info: &'static KeyInfo| {
        let is_key = info.name == KEYS.api_key.name;
        let set = is_key.then(paired_key).flatten().or_else(|| first(info))?;
        Some(match parse_value(&set.value, info) {
            Ok(value) => Ok(Entry { key: info.name, set: set.with(value) }),
            Err(cause) => Err(set.with(
                set.usage_error(format_args!("is wrong: {cause}"))
                    .with_hint("Correct it, or unset it."),
            )),
        })
    };
    ALL.iter().filter_map(entry).collect()
}

/// Returns a notice for each name that looks like a typo of one of our variables.
pub(crate) fn misspelt<'a>(names: impl Iterator<Item = &'a str>) -> Vec<String> {
    let notice = |name: &str| {
        let key = name.strip_prefix(PREFIX)?.to_lowercase();
        let is_typo =
            |info: &&KeyInfo| strsim::damerau_levenshtein(&key, info.name) <= key.len().min(8) / 4;
        let meant = ALL.iter().find(is_typo).filter(|_| KeyInfo::of(&key).is_none())?;
        Some(format!("{name} is not a setting. Did you mean {}?", prefixed_name(meant)))
    };
    names.filter_map(notice).collect()
}

fn prefixed_name(info: &KeyInfo) -> String {
    format!("{PREFIX}{}", info.name.to_uppercase())
}

/// Parses `text` in several ways, and returns the first value that is valid for the key.
pub(crate) fn parse_value(text: &str, info: &KeyInfo) -> Result<Value, String> {
    let lower = text.to_lowercase();
    let number = lower.replace('_', "");
    let thousands = number.strip_suffix('k').and_then(|it| it.parse::<u32>().ok());
    let whole = number.strip_suffix(".0").unwrap_or(&number).parse::<u64>().ok();
    let switch = ["0", "no", "off", "1", "yes", "on"].iter().position(|it| *it == lower);
    let readings = [
        Some(text.into()),
        serde_json::from_str(text).ok(),
        serde_json::from_str(&lower).ok(),
        Some(lower.as_str().into()),
        whole.map(Value::from),
        thousands.map(|count| (u64::from(count) * 1024).into()),
        number.parse::<f64>().ok().filter(|it| it.is_finite()).map(Value::from),
        switch.map(|at| (at >= 3).into()),
        (!text.starts_with('['))
            .then(|| text.split(',').map(str::trim).filter(|it| !it.is_empty()).collect()),
    ];
    let mut causes = Vec::new();
    for reading in readings.into_iter().flatten() {
        match (info.check)(&reading) {
            Ok(()) => return Ok(reading),
            Err(cause) => causes.push(cause),
        }
    }
    // The most useful error is one about a value that at least had the right type.
    let best = causes.iter().position(|cause| !cause.starts_with("invalid type"));
    Err(causes.swap_remove(best.unwrap_or(0)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn text_is_read_as_its_keys_type() {
        for (key, text, value) in [
            ("model", "16k", json!("16k")),
            ("context_tokens", "16K", json!(16_384)),
            ("context_tokens", "32_000", json!(32_000)),
            ("model_timeout_seconds", "60.0", json!(60)),
            ("temperature", ".5", json!(0.5)),
            ("allow_net", "True", json!(true)),
            ("allow_net", "0", json!(false)),
            ("reasoning", "High", json!("high")),
            ("fallback", "a/b, c", json!(["a/b", "c"])),
            ("extra_body", r#"{"Seed": 1}"#, json!({"Seed": 1})),
        ] {
            assert_eq!(parse_value(text, KeyInfo::of(key).unwrap()), Ok(value));
        }
        assert!(parse_value("0,5", KeyInfo::of("temperature").unwrap()).is_err());
    }
}
