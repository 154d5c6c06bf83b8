//! What `harness setup` does, without its questions.

use std::path::PathBuf;

use harness_packaging::document;
use serde_json::{Map, json};
use toml_edit::DocumentMut;

use super::catalogue::{Catalogue, ModelName};
use super::{Target, save};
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

    /// What the provider calls the model that the user typed, perhaps as an alias or with the provider in front.
    pub fn model_id(&self, provider: &ProviderInfo, typed: &str) -> String {
        // Some have names that start with their own.
        let is_own_name = provider
            .default_model
            .as_ref()
            .is_some_and(|it| it.starts_with(&format!("{}/", provider.name)));
        match Catalogue::new(&self.layers).split(typed) {
            Some((name, id))
                if name == provider.name
                    && !id.is_empty()
                    && (!is_own_name || id.contains('/')) =>
            {
                id
            }
            _ => typed,
        }
        .to_owned()
    }

    /// Asks the chosen model for a few tokens.
    pub async fn check(&self, choice: &Choice) -> Result<()> {
        self.target(choice)?.try_out().await
    }

    /// Stores the chosen key, if there is one, and returns where.
    pub fn store_key(&self, choice: &Choice) -> Result<Option<String>> {
        let Some(key) = &choice.key else { return Ok(None) };
        let target = self.target(choice)?;
        let names = Catalogue::new(&self.layers)
            .provider(&choice.provider)?
            .key_names(Some(target.base_url()));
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
            save::choice(&mut file, choice, fallback)?;
            Ok(file.to_string())
        })?;
        Ok(self.config_file.clone())
    }

    fn target(&self, choice: &Choice) -> Result<Target> {
        let mut row = Map::new();
        row.extend(choice.base_url.clone().map(|url| ("base_url".to_owned(), url.into())));
        row.extend(choice.key.clone().map(|key| ("api_key".to_owned(), key.into())));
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

impl std::fmt::Debug for Choice {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}/{}", self.provider, self.model)
    }
}
