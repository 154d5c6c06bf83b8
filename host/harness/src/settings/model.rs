//! The settings that say which model to use, and how.

use std::fmt;
use std::path::Path;
use std::time::Duration;

use harness_models::{
    ChatCompletions, ChatOptions, Endpoint, Model, RESERVED_BODY_FIELDS, Retrying,
};
use serde_json::{Map, Value};
use url::Url;

use super::{ConfigFile, Options, Sourced};
use crate::{Error, Home, Result};

#[derive(Clone)]
pub(super) struct ModelSettings {
    name: Option<Sourced<String>>,
    base_url: Option<Sourced<String>>,
    api_key: Option<Sourced<String>>,
    max_output_tokens: Option<Sourced<u64>>,
    max_retries: Sourced<u32>,
    timeout_seconds: Sourced<u32>,
    extra_body: Sourced<Map<String, Value>>,
}

impl ModelSettings {
    pub(super) fn resolve(options: &Options, file: &ConfigFile, path: &Path) -> Result<Self> {
        let layered = |flag: Option<Sourced<String>>, variable, key, in_file: &Option<String>| {
            flag.or_else(|| Sourced::variable(variable))
                .or_else(|| Sourced::file(path, key, in_file.clone()))
        };
        let extra_body = Sourced::or_default(
            Sourced::file(path, "extra_body", file.extra_body.clone()),
            Map::new(),
        );
        if let Some(field) =
            RESERVED_BODY_FIELDS.iter().find(|field| extra_body.value.contains_key(**field))
        {
            return Err(extra_body
                .refuse(format_args!("sets `{field}`, which the harness fills in\nRemove it.")));
        }
        let max_output_tokens = Sourced::file(path, "max_output_tokens", file.max_output_tokens);
        let timeout_seconds =
            Sourced::file(path, "model_timeout_seconds", file.model_timeout_seconds);
        Ok(Self {
            name: layered(
                Sourced::flag("--model", options.model.clone()),
                "HARNESS_MODEL",
                "model",
                &file.model,
            ),
            base_url: layered(
                Sourced::flag("--base-url", options.base_url.clone()),
                "HARNESS_BASE_URL",
                "base_url",
                &file.base_url,
            ),
            api_key: layered(None, "HARNESS_API_KEY", "api_key", &file.api_key),
            max_output_tokens: max_output_tokens.map(|tokens| tokens.at_least(1)).transpose()?,
            max_retries: Sourced::or_default(
                Sourced::file(path, "max_retries", file.max_retries),
                5,
            ),
            timeout_seconds: Sourced::or_default(timeout_seconds, 300).at_least(1)?,
            extra_body,
        })
    }

    pub(super) fn connect(&self, home: &Home) -> Result<Box<dyn Model>> {
        let (name, base_url) =
            match (self.name.as_ref().filter(|name| !name.value.is_empty()), &self.base_url) {
                (Some(name), Some(base_url)) => (name, base_url),
                (Some(_), None) => {
                    return Err(how_to_set_a_model("no endpoint is set for the model", home));
                }
                (None, _) => return Err(how_to_set_a_model("no model is set", home)),
            };
        // The value is not quoted, since a key is sometimes pasted in the wrong place.
        let url =
            Url::parse(&base_url.value).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let endpoint = Endpoint {
            base_url: url.ok_or_else(|| {
                base_url
                    .refuse("is not an http or https URL\nWrite it like http://localhost:11434/v1.")
            })?,
            api_key: self
                .api_key
                .as_ref()
                .map(|key| key.value.trim().to_owned())
                .filter(|key| !key.is_empty()),
            timeout: Duration::from_secs(self.timeout_seconds.value.into()),
        };
        let options = ChatOptions {
            model: name.value.clone(),
            max_output_tokens: self.max_output_tokens.as_ref().map(|tokens| tokens.value),
            extra_body: self.extra_body.value.clone(),
        };
        let model = ChatCompletions::new(endpoint, options).map_err(Error::usage)?;
        Ok(Box::new(Retrying { model, max_retries: self.max_retries.value }))
    }
}

fn how_to_set_a_model(problem: &str, home: &Home) -> Error {
    Error::usage(format_args!(
        "{problem}\n\
         Name any OpenAI-compatible endpoint, and a model that it serves:\n\
         \x20 export HARNESS_BASE_URL=http://localhost:11434/v1\n\
         \x20 export HARNESS_MODEL=NAME\n\
         \x20 export HARNESS_API_KEY=KEY    # if it needs one\n\
         Or pass --base-url and --model, or set base_url, model and api_key in {}.\n\
         `harness demo` needs no model.",
        home.config_file().display()
    ))
}

/// Leaves out the key, and the URL, which may hold one.
impl fmt::Debug for ModelSettings {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("ModelSettings").field("name", &self.name).finish_non_exhaustive()
    }
}
