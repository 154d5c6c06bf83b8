//! The providers, models and aliases of all layers, and what a model's name means among them.

use std::fmt;

use harness_base::{Error, Result};
use harness_packaging::document;
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use super::known_models::KnownModel;
use super::model_row::{Row, Values, row_of};
use super::{KEYS, Layers, Level, Secrets, ServerType, Sourced};

/// The name of the provider that the top-level `base_url` and related settings describe.
pub const CUSTOM: &str = "custom";
/// Names that other programs have for our providers.
const SYNONYMS: [(&str, &str); 6] = [
    ("local", "lmstudio"),
    ("lm-studio", "lmstudio"),
    ("llama-cpp", "llamacpp"),
    ("llama.cpp", "llamacpp"),
    ("open-router", "openrouter"),
    ("google-ai-studio", "google"),
];

/// A model, identified by its provider and its id there.
#[derive(Debug, Clone)]
pub struct ModelName {
    pub provider: String,
    /// The name that the provider's server uses for the model.
    pub id: String,
}

/// A view of the settings that looks up providers, models and aliases.
#[derive(Debug, Clone, Copy)]
pub struct ModelTable<'a>(pub &'a Layers);

impl<'a> ModelTable<'a> {
    pub fn new(layers: &'a Layers) -> Self {
        Self(layers)
    }

    /// Lists the built-in providers in their order, then the user's, and last `custom`.
    pub fn providers(self) -> Vec<&'a str> {
        let mut names = self.names_in(KEYS.providers.name);
        names.retain(|name| *name != CUSTOM);
        names.push(CUSTOM);
        names
    }

    pub fn provider(self, name: &str) -> Result<Row> {
        row_of(&self.provider_values(name))
    }

    fn provider_values(self, name: &str) -> Values {
        self.values(&ModelName { provider: name.to_owned(), id: String::new() })
    }

    /// Lists the environment variables that hold a provider's API key, headers or URL, each with the name of
    /// the setting that it stands for.
    pub fn variables(self) -> Result<Vec<(String, &'static str)>> {
        let mut names = Vec::new();
        for provider in self.providers() {
            let row = self.provider(provider)?;
            names.extend(row.base_url_variable.map(|name| (name, KEYS.base_url.name)));
            let headers = row.header_variables.into_values().chain(row.headers_variable);
            let secret = row.key_variables.into_iter().chain(headers);
            names.extend(secret.map(|name| (name, KEYS.api_key.name)));
        }
        Ok(names)
    }

    /// Returns the path of the URL that the provider was first defined with, such as `/v1`.
    pub fn usual_path(self, provider: &str) -> Option<String> {
        let mut tables = self.0.values_of(KEYS.providers.name).rev().filter(|_| provider != CUSTOM);
        let url = tables.find_map(|table| table.value[provider]["base_url"].as_str())?;
        Some(Url::parse(url).ok()?.path().to_owned())
    }

    pub fn is_built_in(self, provider: &str) -> bool {
        let mut tables = self.0.values_of(KEYS.providers.name);
        tables
            .any(|table| table.origin.level == Level::Default && table.value[provider].is_object())
    }

    /// Lists each URL that a provider with a `server_type` has in any layer, with that type.
    pub fn server_types(self) -> impl Iterator<Item = (Url, ServerType)> {
        let tables = move || self.0.values_of(KEYS.providers.name).map(|table| &table.value);
        tables().filter_map(Value::as_object).flatten().filter_map(move |(name, row)| {
            let server = tables().find_map(|table| table[name].get("server_type"))?;
            Some((row["base_url"].as_str()?.parse().ok()?, ServerType::deserialize(server).ok()?))
        })
    }

    /// Returns the default model of each provider that has an API key, with that key's origin.
    pub fn with_keys(self, secrets: &Secrets) -> Result<Vec<Sourced<ModelName>>> {
        let mut found = Vec::new();
        for provider in self.providers() {
            if let Some(id) = self.provider(provider)?.default_model
                && let Some(key) = self.key_origin(provider, secrets)?
            {
                found.push(key.with(ModelName { provider: provider.to_owned(), id }));
            }
        }
        Ok(found)
    }

    /// Returns where the provider's API key is set, if anywhere. The keyring is not opened.
    pub fn key_origin(self, provider: &str, secrets: &Secrets) -> Result<Option<Sourced<()>>> {
        let values = self.provider_values(provider);
        let names = row_of(&values)?.key_names(None);
        let in_row = values.iter().find(|(key, _)| key == "api_key" || key == "token_command");
        match secrets.variable(&names).map(|it| it.with(())).or(in_row.map(|(_, it)| it.with(()))) {
            None => Ok(secrets.stored_at(&names)?.map(|it| it.with(()))),
            found => Ok(found),
        }
    }

    /// Whether the model name resolves to a provider.
    pub fn knows(self, name: &str) -> bool {
        self.split(name).or_else(|| self.listed(name)).is_some()
    }

    /// Whether the name chooses a provider, by [`Self::knows`] or by the built-in table.
    pub fn chooses_provider(self, name: &str) -> bool {
        self.knows(name) || self.in_built_in_table(name).is_some()
    }

    /// Whether the model goes to its provider even though a custom endpoint is set.
    ///
    /// Routers and local servers also use names like `openai/gpt-oss-20b`, so a provider prefix is
    /// not enough. The name must be an alias that the user defined, or take precedence over an
    /// endpoint that is set in a file, or rank below an endpoint that may belong to another
    /// program.
    pub fn overrides_endpoint(self, model: &Sourced<String>, endpoint: &Sourced<String>) -> bool {
        let is_own_alias =
            self.alias(&model.value).is_some_and(|(_, level)| level != Level::Default);
        let is_above = model.origin.level < endpoint.origin.level
            && endpoint.origin.level > Level::Environment;
        let is_unrelated =
            endpoint.origin.may_be_foreign() && model.origin.level > endpoint.origin.level;
        is_own_alias
            || self
                .split(&model.value)
                .is_some_and(|(provider, _)| is_above || is_unrelated || provider == CUSTOM)
    }

    /// Resolves a name or an alias to a provider and a model id. The error lists the valid names.
    pub fn resolve(self, name: &Sourced<String>) -> Result<Sourced<ModelName>> {
        let has_endpoint = self.0.values_of(KEYS.base_url.name).next().is_some();
        let at_endpoint = has_endpoint.then(|| (CUSTOM, self.unaliased(&name.value)));
        let found = self.split(&name.value).or(at_endpoint).or_else(|| self.listed(&name.value));
        let found = found
            .or_else(|| self.has_endpoint().then(|| (CUSTOM, self.unaliased(&name.value))))
            .or_else(|| self.in_built_in_table(&name.value));
        let (provider, id) = found.ok_or_else(|| self.unknown(name))?;
        let id = match id {
            "" => self.provider(provider)?.default_model.ok_or_else(|| {
                name.usage_error(format_args!("names no model of {provider}")).with_hint(
                    format_args!(
                        "Write it as {provider}/NAME, or choose from its list with `harness setup`."
                    ),
                )
            })?,
            id => id.to_owned(),
        };
        Ok(name.with(ModelName { provider: provider.to_owned(), id }))
    }

    pub fn names_in(self, table: &'a str) -> Vec<&'a str> {
        let mut names = Vec::new();
        for name in self
            .0
            .values_of(table)
            .rev()
            .filter_map(|it| it.value.as_object())
            .flat_map(|it| it.keys())
        {
            if !names.contains(&name.as_str()) {
                names.push(name.as_str());
            }
        }
        names
    }

    pub fn alias(self, name: &str) -> Option<(&'a str, Level)> {
        let mut tables = self.0.values_of(KEYS.aliases.name);
        tables.find_map(|table| Some((table.value.get(name)?.as_str()?, table.origin.level)))
    }

    fn unaliased<'n>(self, name: &'n str) -> &'n str
    where
        'a: 'n,
    {
        self.alias(name).map_or(name, |(meant, _)| meant)
    }

    /// Splits a name into its provider and the model's id, which is empty for the default model.
    pub fn split<'n>(self, name: &'n str) -> Option<(&'n str, &'n str)>
    where
        'a: 'n,
    {
        let name = self.unaliased(name);
        let (provider, id) = name.split_once('/').unwrap_or((name, ""));
        let known = self.provider_named(provider)?;
        // A custom endpoint may well serve a model such as `local/qwen`.
        (known == provider || !self.has_endpoint()).then_some((known, id))
    }

    /// Finds a provider by its name, or by a synonym.
    pub fn provider_named(self, name: &str) -> Option<&'a str> {
        let synonym = || SYNONYMS.iter().find(|(other, _)| *other == name).map(|(_, own)| *own);
        self.providers().into_iter().find(|own| *own == name).or_else(synonym)
    }

    /// Finds a model that has a table under `[models]`. Such a model may be named without its
    /// provider.
    fn listed<'n>(self, name: &'n str) -> Option<(&'n str, &'n str)>
    where
        'a: 'n,
    {
        let mut listed =
            self.names_in(KEYS.models.name).into_iter().filter_map(|it| self.split(it));
        listed.find(|(_, id)| *id == self.unaliased(name))
    }

    /// Finds a model of the built-in table by its bare name. A custom endpoint gets such names, as
    /// it may be a gateway for the same models.
    fn in_built_in_table(self, name: &str) -> Option<(&'static str, &'static str)> {
        let found = KnownModel::all().find(|it| it.id == self.unaliased(name))?;
        (!found.id.contains('/') && !self.has_endpoint()).then_some((found.provider, found.id))
    }

    fn has_endpoint(self) -> bool {
        self.provider(CUSTOM).is_ok_and(|row| row.base_url.is_some())
    }

    fn unknown(self, name: &Sourced<String>) -> Error {
        let providers = self.providers();
        let aliases = self.names_in(KEYS.aliases.name);
        let start = name.value.split('/').next().unwrap_or_default().to_lowercase();
        let guess = document::closest(&start, providers.iter().chain(&aliases).copied());
        name.usage_error(format_args!(
            "names {:?}, which is of no provider, and no endpoint is set{}",
            self.unaliased(&name.value),
            guess.map(|meant| format!(". Did you mean {meant}?")).unwrap_or_default()
        ))
        .with_hint(format_args!(
            "Write PROVIDER/MODEL, with one of: {}.\n\
             Or use an alias: {}. Or name its server with --base-url.",
            providers.join(", "),
            aliases.join(", ")
        ))
    }
}

impl ModelName {
    pub fn at_endpoint(id: &str) -> Self {
        Self { provider: CUSTOM.to_owned(), id: id.to_owned() }
    }
}

impl fmt::Display for ModelName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.provider.as_str() {
            CUSTOM => formatter.write_str(&self.id),
            provider => write!(formatter, "{provider}/{}", self.id),
        }
    }
}
