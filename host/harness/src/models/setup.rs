//! What `harness setup` does, without its questions.

use std::path::PathBuf;

use harness_packaging::document;
use serde_json::{Map, json};
use toml_edit::{DocumentMut, Item, Table};
use url::Url;

use super::catalogue::{CUSTOM, Catalogue, ModelName};
use super::row::OF_ENDPOINT;
use super::target::{Target, key_names};
use crate::packages::first_party;
use crate::settings::{Entry, KEYS, Layers, Level, Secrets, Sourced};
use crate::{Error, Result, Settings};

const MOST_NAMES_SHOWN: usize = 20;

/// Tries a provider, and stores it as the user's. No project has a say in it.
#[derive(Debug)]
pub struct Setup {
    layers: Layers,
    secrets: Secrets,
    config_file: PathBuf,
}

/// A provider that can be chosen.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ProviderInfo {
    /// As in `PROVIDER/MODEL`.
    pub name: String,
    /// Its address, if it has one yet.
    pub base_url: Option<String>,
    /// The variable for its key. With none, it is the user's own server.
    pub key_variable: Option<String>,
    /// Where a key for it was found.
    pub key_found: Option<String>,
    /// Whether AWS credentials will do in place of a key.
    pub signs: bool,
    /// The model to suggest.
    pub default_model: Option<String>,
}

/// What the user answered so far.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Choice {
    /// A [`ProviderInfo::name`].
    pub provider: String,
    /// In place of the provider's own.
    pub base_url: Option<String>,
    /// In place of the one that was found.
    pub key: Option<String>,
    /// What the server calls it.
    pub model: String,
}

/// A service whose key a first-party package can use.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Service {
    /// The package.
    pub package: String,
    /// The one host that gets the key.
    pub host: String,
    /// The variable for its key.
    pub variable: String,
}

impl Setup {
    /// Changes nothing yet.
    pub fn new(settings: &Settings) -> Self {
        let mut layers = settings.layers.clone();
        layers.retain(|entry| match entry.set.origin.level {
            Level::User | Level::Default => true,
            Level::Environment => entry.key == KEYS.providers.name,
            _ => false,
        });
        Self {
            layers,
            secrets: settings.secrets.users_own(),
            config_file: settings.home.config_file(),
        }
    }

    /// In the order in which a key picks one. The last is any other endpoint.
    pub fn providers(&self) -> Result<Vec<ProviderInfo>> {
        let catalogue = Catalogue::new(&self.layers);
        let info = |name: &str| {
            let row = catalogue.provider(name)?;
            let moved = self.secrets.variable(row.base_url_variable.as_slice());
            Ok(ProviderInfo {
                name: name.to_owned(),
                key_found: catalogue
                    .key_place(name, &self.secrets)?
                    .map(|it| it.origin.to_string()),
                base_url: moved.map(|url| url.value).or(row.base_url),
                key_variable: row.key_variables.first().cloned(),
                signs: row.aws_service.is_some(),
                default_model: row.default_model,
            })
        };
        catalogue.providers().into_iter().map(info).collect()
    }

    /// Those that have no key yet.
    pub fn services(&self) -> Result<Vec<Service>> {
        let mut services = Vec::new();
        for (package, secret) in first_party::secrets() {
            let has_key = self.secrets.variable(&secret.env).is_some()
                || self.secrets.stored_at(&secret.env)?.is_some();
            services.extend(secret.env.first().filter(|_| !has_key).map(|variable| Service {
                package: package.to_string(),
                host: secret.host.clone(),
                variable: variable.clone(),
            }));
        }
        Ok(services)
    }

    /// The names that the chosen server has for its models.
    pub async fn models(&self, choice: &Choice) -> Result<Vec<String>> {
        self.target(choice)?.connect()?.served_models().await.map_err(Error::failed)
    }

    /// Asks the chosen model for a few tokens.
    pub async fn check(&self, choice: &Choice) -> Result<()> {
        self.target(choice)?.try_out().await
    }

    /// Stores the chosen key, if there is one, and returns where.
    pub fn store_key(&self, choice: &Choice) -> Result<Option<String>> {
        let Some(key) = &choice.key else { return Ok(None) };
        let url = Url::parse(&self.target(choice)?.origin()).map_err(Error::usage)?;
        let names = key_names(&Catalogue::new(&self.layers).provider(&choice.provider)?, &url);
        names.first().map(|name| self.secrets.store(name, key)).transpose()
    }

    /// Stores a service's key, and returns where.
    pub fn store_service_key(&self, service: &Service, key: &str) -> Result<String> {
        self.secrets.store(&service.variable, key)
    }

    /// Makes it the user's model. Comments and other settings stay, and so does the chain with `None`.
    /// Returns the file.
    pub fn save(&self, choice: &Choice, fallback: Option<&[String]>) -> Result<PathBuf> {
        // The file is often a link into the user's dotfiles.
        let path = self.config_file.canonicalize().unwrap_or_else(|_| self.config_file.clone());
        document::edit(&path, |text| {
            let mut file: DocumentMut = text.parse().map_err(std::io::Error::other)?;
            // At the top, an endpoint would take every name.
            for key in OF_ENDPOINT {
                if let Some((key, item)) = file.remove_entry(key) {
                    provider_table(&mut file, CUSTOM)?.entry_format(&key).or_insert(item);
                }
            }
            set(
                file.as_table_mut(),
                KEYS.model.name,
                format!("{}/{}", choice.provider, choice.model).into(),
            );
            if let Some(names) = fallback {
                set(file.as_table_mut(), KEYS.fallback.name, names.iter().collect());
            }
            if let Some(url) = &choice.base_url {
                let table = provider_table(&mut file, &choice.provider)?;
                set(table, KEYS.base_url.name, url.into());
            }
            if choice.key.is_some() || choice.base_url.is_some() {
                retire_keys(&mut file, &choice.provider);
            }
            Ok(file.to_string())
        })?;
        Ok(self.config_file.clone())
    }

    fn target(&self, choice: &Choice) -> Result<Target> {
        let mut row = Map::new();
        row.extend(choice.base_url.clone().map(|url| ("base_url".to_owned(), url.into())));
        row.extend(choice.key.clone().map(|key| ("api_key".to_owned(), key.into())));
        if choice.base_url.is_some() {
            // What was written for the old address is not sent to the new one.
            for key in ["api_key", "token_command"] {
                row.entry(key).or_insert("".into());
            }
        }
        let mut layers = self.layers.clone();
        layers.add(Entry::flag(
            &KEYS.providers,
            "what you typed",
            Some(json!({&choice.provider: row})),
        ));
        let name = ModelName { provider: choice.provider.clone(), id: choice.model.clone() };
        Target::resolve(
            &Sourced::new(name, Level::Flag, "your choice", None),
            &layers,
            &self.secrets,
        )
    }
}

/// The served names, those most like `wanted` first.
pub(super) fn nearest(wanted: &str, mut served: Vec<String>) -> String {
    served.sort_by_cached_key(|name| strsim::damerau_levenshtein(wanted, name));
    let more = match served.len().saturating_sub(MOST_NAMES_SHOWN) {
        0 => String::new(),
        count => format!(" and {count} more"),
    };
    served.truncate(MOST_NAMES_SHOWN);
    format!("It does not list {wanted:?}. Use one of: {}{more}.", served.join(", "))
}

/// Tables that were written in braces get lines of their own.
fn provider_table<'a>(file: &'a mut DocumentMut, name: &str) -> std::io::Result<&'a mut Table> {
    let mut table = file.as_table_mut();
    for key in [KEYS.providers.name, name] {
        let item = table.entry(key).or_insert(Item::None);
        let mut inner = std::mem::take(item).into_table().unwrap_or_default();
        inner.set_implicit(true);
        *item = Item::Table(inner);
        table = item.as_table_mut().ok_or_else(|| std::io::Error::other("no table"))?;
    }
    Ok(table)
}

/// A comment after the old value stays.
fn set(table: &mut Table, key: &str, mut value: toml_edit::Value) {
    if let Some(old) = table.get(key).and_then(Item::as_value) {
        *value.decor_mut() = old.decor().clone();
    }
    table[key] = Item::Value(value);
}

/// Turns the row's own key into a comment, or it would win over the one that was just checked.
fn retire_keys(file: &mut DocumentMut, provider: &str) {
    let Ok(table) = provider_table(file, provider) else { return };
    for name in [KEYS.api_key.name, KEYS.token_command.name] {
        if let Some((key, Item::Value(old))) = table.remove_entry(name) {
            let above = key.leaf_decor().prefix().and_then(|it| it.as_str()).unwrap_or_default();
            let before = table.decor().prefix().and_then(|it| it.as_str()).unwrap_or("\n");
            let comment = format!(
                "{before}{above}# Replaced: {name} ={}\n",
                old.to_string().replace('\n', "\n# ")
            );
            table.set_implicit(false);
            table.decor_mut().set_prefix(comment);
        }
    }
}

impl std::fmt::Debug for Choice {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}/{}", self.provider, self.model)
    }
}
