//! The providers, models and aliases of all layers, and what a model's name means among them.

use std::fmt;

use harness_packaging::document;
use serde::Deserialize;
use serde_json::Value;

use super::row::{OF_ENDPOINT, Row, SHARED};
use crate::settings::{Entry, KEYS, Layers, Level, Secrets, Sourced};
use crate::{Error, Result};

/// The provider that `base_url` and its kin describe.
pub(super) const CUSTOM: &str = "custom";

#[derive(Debug, Clone)]
pub(crate) struct ModelName {
    pub(super) provider: String,
    /// What the server calls it.
    pub(super) id: String,
}

/// A row's values by key, each from the place that wins.
pub(super) type Values = Vec<(String, Sourced<Value>)>;

#[derive(Clone, Copy)]
pub(crate) struct Catalogue<'a>(&'a Layers);

impl<'a> Catalogue<'a> {
    pub(crate) fn new(layers: &'a Layers) -> Self {
        Self(layers)
    }

    /// Ours in their order, and then the user's.
    pub(super) fn providers(self) -> Vec<&'a str> {
        let mut names = self.names_in(KEYS.providers.name);
        names.retain(|name| *name != CUSTOM);
        names.push(CUSTOM);
        names
    }

    pub(super) fn provider(self, name: &str) -> Result<Row> {
        row_of(&self.values(&ModelName { provider: name.to_owned(), id: String::new() }))
    }

    /// Those that hold a provider's key or its address.
    pub(crate) fn variables(self) -> Result<Vec<String>> {
        let rows: Vec<_> =
            self.providers().into_iter().map(|it| self.provider(it)).collect::<Result<_>>()?;
        Ok(rows
            .into_iter()
            .flat_map(|row| row.key_variables.into_iter().chain(row.base_url_variable))
            .collect())
    }

    /// The default model of each provider that has a key, with where that is.
    pub(super) fn with_keys(self, secrets: &Secrets) -> Result<Vec<Sourced<ModelName>>> {
        let mut found = Vec::new();
        for provider in self.providers() {
            if let (Some(id), Some(key)) =
                (self.provider(provider)?.default_model, self.key_place(provider, secrets)?)
            {
                found.push(key.with(ModelName { provider: provider.to_owned(), id }));
            }
        }
        Ok(found)
    }

    pub(super) fn key_place(
        self,
        provider: &str,
        secrets: &Secrets,
    ) -> Result<Option<Sourced<()>>> {
        let values = self.values(&ModelName { provider: provider.to_owned(), id: String::new() });
        let names = row_of(&values)?.key_variables;
        let in_row = values.iter().find(|(key, _)| key == "api_key" || key == "token_command");
        match secrets.variable(&names).map(|it| it.with(())).or(in_row.map(|(_, it)| it.with(()))) {
            None => Ok(secrets.stored_at(&names)?.map(|it| it.with(()))),
            found => Ok(found),
        }
    }

    /// Whether the name leads to a provider.
    pub(crate) fn knows(self, name: &str) -> bool {
        self.split(name).or_else(|| self.listed(name)).is_some()
    }

    /// Whether the model goes to its provider although there is an endpoint. Routers and local servers
    /// have names like `openai/gpt-oss-20b` too, so that takes an alias of the user's own, or a name
    /// that is set above an endpoint in a file.
    pub(super) fn overrules(self, model: &Sourced<String>, endpoint: &Sourced<String>) -> bool {
        let is_own_alias =
            self.alias(&model.value).is_some_and(|(_, level)| level != Level::Default);
        let is_above = model.origin.level < endpoint.origin.level
            && endpoint.origin.level > Level::Environment;
        is_own_alias
            || self.split(&model.value).is_some_and(|(provider, _)| is_above || provider == CUSTOM)
    }

    /// Fails with the valid names.
    pub(super) fn resolve(self, name: &Sourced<String>) -> Result<Sourced<ModelName>> {
        let has_endpoint = self.0.values_of(KEYS.base_url.name).next().is_some();
        let at_endpoint = has_endpoint.then(|| (CUSTOM, self.unaliased(&name.value)));
        let found = self.split(&name.value).or(at_endpoint).or_else(|| self.listed(&name.value));
        let (provider, id) = found.ok_or_else(|| self.unknown(name))?;
        let id = match id {
            "" => self.provider(provider)?.default_model.ok_or_else(|| {
                name.refuse(format_args!(
                    "names no model of {provider}\nWrite it as {provider}/NAME, or choose from its list with `harness setup`."
                ))
            })?,
            id => id.to_owned(),
        };
        Ok(name.with(ModelName { provider: provider.to_owned(), id }))
    }

    /// Within a layer, a model's table wins over its provider's, and that over the top of the file.
    pub(super) fn values(self, model: &ModelName) -> Values {
        let (name, mut found) = (model.to_string(), Vec::new());
        for Entry { key, set } in self.0.entries() {
            let mut add_row = |row: &str, rank: usize| {
                for (key, value) in set.value[row].as_object().into_iter().flatten() {
                    let origin = set.origin.within(row).within(key);
                    found.push((rank, key.clone(), Sourced { value: value.clone(), origin }));
                }
            };
            if *key == KEYS.providers.name {
                add_row(&model.provider, 1);
            } else if *key == KEYS.models.name && !model.id.is_empty() {
                for pattern in set.value.as_object().into_iter().flat_map(|rows| rows.keys()) {
                    match pattern.strip_suffix('*') {
                        Some(start) if name.starts_with(start) => add_row(pattern, 2 + start.len()),
                        None if *pattern == name => add_row(pattern, usize::MAX),
                        _ => {}
                    }
                }
            } else if SHARED.contains(key)
                || (model.provider == CUSTOM && OF_ENDPOINT.contains(key))
            {
                found.push((0, (*key).to_owned(), set.clone()));
            }
        }
        found.sort_by_key(|(rank, _, set)| (set.origin.level, usize::MAX - rank));

        let mut values = Values::new();
        for (_, key, set) in found {
            match (values.iter_mut().find(|(known, _)| *known == key), set.value) {
                (None, value) => values.push((key, Sourced { value, origin: set.origin })),
                // These add up, field by field.
                (Some((_, winner)), Value::Object(lower))
                    if key == "extra_body" || key == "headers" =>
                {
                    if let Value::Object(fields) = &mut winner.value {
                        lower
                            .into_iter()
                            .for_each(|(name, value)| _ = fields.entry(name).or_insert(value));
                    }
                }
                _ => {}
            }
        }
        values
    }

    fn names_in(self, table: &'a str) -> Vec<&'a str> {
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

    fn alias(self, name: &str) -> Option<(&'a str, Level)> {
        let mut tables = self.0.values_of(KEYS.aliases.name);
        tables.find_map(|table| Some((table.value.get(name)?.as_str()?, table.origin.level)))
    }

    fn unaliased<'n>(self, name: &'n str) -> &'n str
    where
        'a: 'n,
    {
        self.alias(name).map_or(name, |(meant, _)| meant)
    }

    /// The provider and the rest, which is empty for its default model.
    fn split<'n>(self, name: &'n str) -> Option<(&'n str, &'n str)>
    where
        'a: 'n,
    {
        let name = self.unaliased(name);
        let (provider, id) = name.split_once('/').unwrap_or((name, ""));
        self.providers().contains(&provider).then_some((provider, id))
    }

    /// A model that has a table may go without its provider's name.
    fn listed<'n>(self, name: &'n str) -> Option<(&'n str, &'n str)>
    where
        'a: 'n,
    {
        let mut listed =
            self.names_in(KEYS.models.name).into_iter().filter_map(|it| self.split(it));
        listed.find(|(_, id)| *id == self.unaliased(name))
    }

    fn unknown(self, name: &Sourced<String>) -> Error {
        let (providers, aliases) = (self.providers(), self.names_in(KEYS.aliases.name));
        let start = name.value.split('/').next().unwrap_or_default().to_lowercase();
        let guess = document::closest(&start, providers.iter().chain(&aliases).copied());
        name.refuse(format_args!(
            "names {:?}, which is of no provider, and no endpoint is set{}\n\
             Write PROVIDER/MODEL, with one of: {}.\n\
             Or use an alias: {}. Or name its server with --base-url.",
            self.unaliased(&name.value),
            guess.map(|meant| format!(". Did you mean {meant}?")).unwrap_or_default(),
            providers.join(", "),
            aliases.join(", "),
        ))
    }
}

pub(super) fn row_of(values: &Values) -> Result<Row> {
    let table = |values: &[(String, Sourced<Value>)]| {
        Row::deserialize(
            values.iter().map(|(key, set)| (key.clone(), set.value.clone())).collect::<Value>(),
        )
    };
    table(values).map_err(|error| match values.chunks(1).find(|one| table(one).is_err()) {
        Some([(_, wrong)]) => wrong.refuse(format_args!("is wrong: {error}\nCorrect it.")),
        _ => Error::usage(error),
    })
}

impl ModelName {
    pub(super) fn at_endpoint(id: &str) -> Self {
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
