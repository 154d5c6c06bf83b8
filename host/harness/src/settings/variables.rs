//! Settings in variables, of the environment or of a `.env` file.

use serde_json::Value;

use super::keys::{ALL, About, KEYS};
use super::{Entry, Level, Sourced};
use crate::{Error, Result};

pub(super) const PREFIX: &str = "HARNESS_";
/// A key counts only with its endpoint. Alone it is some other program's.
const PAIRS: [(&str, &str); 2] = [("API_BASE", "API_KEY"), ("MODEL_ENDPOINT", "MODEL_API_KEY")];

/// An empty variable counts as unset.
pub(super) fn from_environment(name: &str) -> Option<Sourced<String>> {
    let value = std::env::var_os(name)?.to_string_lossy().trim().to_owned();
    (!value.is_empty()).then(|| Sourced::new(value, Level::Environment, name, None))
}

/// The settings among the variables that `find` gives, each read or else refused.
pub(super) fn entries(
    find: impl Fn(&str) -> Option<Sourced<String>>,
) -> Vec<Result<Entry, Sourced<Error>>> {
    let first = |about: &About| {
        find(&own_name(about)).or_else(|| about.variables.iter().find_map(|name| find(name)))
    };
    let endpoint = About::of(KEYS.base_url.name).and_then(first);
    let paired_key = || {
        let endpoint = &endpoint.as_ref()?.origin.name;
        find(PAIRS.iter().find(|(url, _)| url == endpoint)?.1)
    };
    let entry =
        |about: &'static About| {
            let is_key = about.name == KEYS.api_key.name;
            let set = is_key.then(paired_key).flatten().or_else(|| first(about))?;
            Some(match read(&set.value, about) {
                Ok(value) => Ok(Entry { key: about.name, set: set.with(value) }),
                Err(cause) => Err(set
                    .with(set.refuse(format_args!("is wrong: {cause}\nCorrect it, or unset it.")))),
            })
        };
    ALL.iter().filter_map(entry).collect()
}

/// A notice for each name that looks like a slip for one of ours.
pub(super) fn misspelt<'a>(names: impl Iterator<Item = &'a str>) -> Vec<String> {
    let notice = |name: &str| {
        let key = name.strip_prefix(PREFIX)?.to_lowercase();
        let is_slip =
            |about: &&About| strsim::damerau_levenshtein(&key, about.name) <= key.len().min(8) / 4;
        let meant = ALL.iter().find(is_slip).filter(|_| About::of(&key).is_none())?;
        Some(format!("{name} is not a setting. Did you mean {}?", own_name(meant)))
    };
    names.filter_map(notice).collect()
}

fn own_name(about: &About) -> String {
    format!("{PREFIX}{}", about.name.to_uppercase())
}

/// The first reading of the text that has the key's type.
fn read(text: &str, about: &About) -> Result<Value, String> {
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
        match (about.check)(&reading) {
            Ok(()) => return Ok(reading),
            Err(cause) => causes.push(cause),
        }
    }
    // A reading of the right type says best what is wrong.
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
            assert_eq!(read(text, About::of(key).unwrap()), Ok(value));
        }
        assert!(read("0,5", About::of("temperature").unwrap()).is_err());
    }
}
