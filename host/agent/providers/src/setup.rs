//! The logic of `harness setup`, without the interactive prompts.

use std::collections::BTreeSet;
use std::path::PathBuf;

use harness_base::{Error, Result};
use harness_config::model::{ModelName, ModelTable};
use harness_config::{Entry, Home, KEYS, Layers, Level, Secrets, Settings, Sourced};
use serde_json::{Map, json};

use crate::credentials::TYPED;
use crate::reload::load_without_project;
use crate::{Target, list_settings, save};

/// Tests a provider and saves it in the user's settings. Project settings are ignored.
#[derive(Debug)]
pub struct Setup {
    layers: Layers,
    secrets: Secrets,
    config_file: PathBuf,
    home: Option<Home>,
}

/// A provider that can be chosen.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ProviderInfo {
    /// The `PROVIDER` in `PROVIDER/MODEL`.
    pub name: String,
    /// The provider's URL, if one is configured.
    pub base_url: Option<String>,
    /// The environment variable for its key. A provider without one is the user's own server.
    pub key_variable: Option<String>,
    /// Where a key for it was found.
    pub key_found: Option<String>,
    /// Whether AWS credentials can be used instead of a key.
    pub signs: bool,
    /// The model to suggest.
    pub default_model: Option<String>,
}

/// The user's answers so far.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct ProviderChoice {
    /// A [`ProviderInfo::name`].
    pub provider: String,
    /// Overrides the provider's URL.
    pub base_url: Option<String>,
    /// Overrides the key that was found.
    pub key: Option<String>,
    /// The server's name for the model.
    pub model: String,
}

/// A service whose key a first-party package can use.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Service {
    /// The name of the package that uses the key.
    pub package: String,
    /// The only host that the key is sent to.
    pub host: String,
    /// The environment variable for the key.
    pub variable: String,
}

impl Setup {
    /// Takes the settings that setup needs. It writes nothing.
    pub fn new(settings: &Settings) -> Self {
        let mut layers = settings.layers.clone();
        layers.retain(|entry| match entry.set.origin.level {
            Level::User | Level::Default => true,
            Level::Environment => entry.key == KEYS.providers.name,
            _ => false,
        });
        Self {
            layers,
            secrets: settings.secrets.without_dotenv(),
            config_file: settings.home.config_file(),
            home: settings.options.home.clone(),
        }
    }

    /// Reads the user's settings as they are now. Fails if they have a mistake.
    pub fn load() -> Result<Self> {
        Ok(Self::new(&load_without_project(None)?))
    }

    /// Finds a provider by its name, in any case. The error lists the names.
    pub fn provider(&self, name: &str) -> Result<ProviderInfo> {
        let providers = self.providers()?;
        let name = name.to_lowercase();
        let name = ModelTable::new(&self.layers).provider_named(&name).unwrap_or(&name);
        let found = providers.iter().find(|it| it.name.to_lowercase() == name);
        found.cloned().ok_or_else(|| {
            let names: Vec<_> = providers.iter().map(|it| it.name.as_str()).collect();
            Error::usage("that is no provider")
                .with_hint(format_args!("Give a number, or one of: {}.", names.join(", ")))
        })
    }

    /// Lists the providers in the order in which their keys select a default. The last entry stands
    /// for any other endpoint.
    pub fn providers(&self) -> Result<Vec<ProviderInfo>> {
        let table = ModelTable::new(&self.layers);
        let info = |name: &str| {
            let row = table.provider(name)?;
            let moved = self.secrets.variable(row.base_url_variable.as_slice());
            Ok(ProviderInfo {
                name: name.to_owned(),
                key_found: table.key_origin(name, &self.secrets)?.map(|it| it.origin.to_string()),
                base_url: moved.map(|url| url.value).or(row.base_url),
                key_variable: row.key_variables.first().cloned(),
                signs: row.aws_service.is_some(),
                default_model: row.default_model,
            })
        };
        table.providers().into_iter().map(info).collect()
    }

    /// Returns the model that the user's settings name, if they name one. Fails if it has no provider.
    pub fn saved_choice(&self) -> Result<Option<ProviderChoice>> {
        let Some(name) = self.layers.get(&KEYS.model)? else { return Ok(None) };
        let ModelName { provider, id } = ModelTable::new(&self.layers).resolve(&name)?.value;
        Ok(Some(ProviderChoice { provider, model: id, ..ProviderChoice::default() }))
    }

    /// Lists the services that have no key yet.
    pub fn services(&self) -> Result<Vec<Service>> {
        let mut services = Vec::new();
        for (package, secret) in harness_first_party::secrets() {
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

    /// Asks the chosen server for the names of its models.
    pub async fn models(&self, choice: &ProviderChoice) -> Result<Vec<String>> {
        self.target(choice)?.remote()?.served_models().await.map_err(Error::from)
    }

    /// Returns the provider's id for a model that the user typed, possibly as an alias or with the
    /// provider as a prefix.
    pub fn model_id(&self, provider: &ProviderInfo, typed: &str) -> String {
        // Some providers have model ids that start with the provider's name.
        let is_own_name = provider
            .default_model
            .as_ref()
            .is_some_and(|it| it.starts_with(&format!("{}/", provider.name)));
        match ModelTable::new(&self.layers).split(typed) {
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
    pub async fn check(&self, choice: &ProviderChoice) -> Result<()> {
        self.target(choice)?.probe().await
    }

    /// Stores the chosen key, if there is one, and returns where.
    pub fn store_key(&self, choice: &ProviderChoice) -> Result<Option<String>> {
        let Some(key) = &choice.key else { return Ok(None) };
        let target = self.target(choice)?;
        let names = ModelTable::new(&self.layers)
            .provider(&choice.provider)?
            .key_names(Some(target.base_url()));
        names.first().map(|name| self.secrets.store(name, key)).transpose()
    }

    /// Stores a service's key, and returns where.
    pub fn store_service_key(&self, service: &Service, key: &str) -> Result<String> {
        self.secrets.store(&service.variable, key)
    }

    /// Saves the choice as the user's model, and returns the config file's path. Comments and other
    /// settings are kept, and so are the fallbacks if `fallback` is `None`.
    pub fn save(&self, choice: &ProviderChoice, fallback: Option<&[String]>) -> Result<PathBuf> {
        save::edit(&self.config_file, |file| save::choice(file, choice, fallback))?;
        Ok(self.config_file.clone())
    }

    /// Lists the environment variables that win over a choice that has been saved.
    pub fn overriding_variables(&self, choice: &ProviderChoice) -> Result<BTreeSet<String>> {
        let is_own_server = self.provider(&choice.provider)?.is_own_server();
        let was_saved = |key: &str| {
            key == "model"
                || (key == "api_key" && (choice.key.is_some() || is_own_server))
                || (key == "base_url" && choice.base_url.is_some())
        };
        let listing = list_settings(&load_without_project(self.home.clone())?);
        let general =
            listing.settings.iter().filter(|it| it.key == "model" || it.key == "base_url");
        let winners = general.chain(listing.model.iter().filter(|it| was_saved(&it.key)));
        Ok(winners.filter(|it| it.level == "environment").map(|it| it.source.clone()).collect())
    }

    fn target(&self, choice: &ProviderChoice) -> Result<Target> {
        let mut layers = self.layers.clone();
        layers.add(choice.entry());
        let name = ModelName { provider: choice.provider.clone(), id: choice.model.clone() };
        Target::resolve(
            &Sourced::new(name, Level::Flag, "your choice", None),
            &layers,
            &self.secrets,
        )
    }
}

impl ProviderInfo {
    /// Whether the user runs it, and so is asked for its URL.
    pub fn is_own_server(&self) -> bool {
        self.key_variable.is_none()
    }

    /// Says in a few words what it takes to use the provider.
    pub fn describe(&self) -> String {
        match (&self.key_found, self.is_own_server(), &self.base_url) {
            (Some(place), ..) => format!("its key is in {place}"),
            (None, false, _) => "needs a key".to_owned(),
            (None, true, Some(_)) => "your own server".to_owned(),
            (None, true, None) => "any other endpoint".to_owned(),
        }
    }

    /// Returns the URL to offer. One with a password or a query may hold a secret, and is not shown.
    pub fn suggested_url(&self) -> Option<&str> {
        self.base_url.as_deref().filter(|url| !url.contains(['@', '?']))
    }

    /// Begins a choice of this provider. Only the user's own server takes another URL, so that a
    /// hosted provider's key goes nowhere else.
    pub fn choose(&self, base_url: Option<String>) -> ProviderChoice {
        let is_new = |url: &String| self.is_own_server() && Some(&**url) != self.suggested_url();
        let base_url = base_url.filter(is_new);
        ProviderChoice { provider: self.name.clone(), base_url, ..ProviderChoice::default() }
    }
}

impl ProviderChoice {
    /// Returns the typed URL and key as a setting that wins over all others.
    pub(crate) fn entry(&self) -> Option<Entry> {
        let mut row = Map::new();
        row.extend(self.base_url.clone().map(|url| ("base_url".to_owned(), url.into())));
        row.extend(self.key.clone().map(|key| ("api_key".to_owned(), key.into())));
        Entry::flag(&KEYS.providers, TYPED, Some(json!({&self.provider: row})))
    }
}

impl std::fmt::Debug for ProviderChoice {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}/{}", self.provider, self.model)
    }
}
