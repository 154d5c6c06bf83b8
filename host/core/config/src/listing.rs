//! The settings in force, for people to read.

use std::path::PathBuf;

use harness_jail::CommandLimits;
use serde::Serialize;
use serde_json::Value;

use crate::Settings;
use crate::project::Claim;
use crate::values::keys::{ALL, KEYS};
use crate::values::model_row::Values;
use crate::values::source::dotted;
use crate::values::{Entry, Level, Sourced, mask, masked};

/// The settings in force, with every API key masked.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Listing {
    /// The user's `config.toml`, which need not exist.
    pub file: PathBuf,
    /// Every setting. One whose values accumulate appears once for each source that sets it.
    pub settings: Vec<Setting>,
    /// The settings that apply to the model that would be used.
    pub model: Vec<Setting>,
    /// What the project's files set, and the user has not trusted.
    pub untrusted: Vec<Setting>,
    /// What else the user should know, such as why there is no model.
    pub notes: Vec<String>,
}

/// One setting's value, and where it came from.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Setting {
    /// The setting's name in `config.toml`, or the environment variable of an API key.
    pub key: String,
    /// The value, which is null if the setting is not set.
    pub value: Value,
    /// The kind of source: `flag`, `environment`, `.env`, `project`, `user` or `default`.
    pub level: &'static str,
    /// The flag, the environment variable, or the key and its file.
    pub source: String,
}

impl Settings {
    /// Lists each value, and where it came from. The caller resolves the model, and passes in its values and
    /// what the user should know about it.
    pub fn list(&self, model: &Values, model_notes: Vec<String>) -> Listing {
        let accumulating = [
            KEYS.hide.name,
            KEYS.extra_tools.name,
            KEYS.allow_hosts.name,
            KEYS.secret_hosts.name,
            KEYS.extra_body.name,
            KEYS.net.name,
            KEYS.expose.name,
            KEYS.reveal.name,
            KEYS.git_config.name,
        ];
        let tables =
            [KEYS.providers.name, KEYS.models.name, KEYS.aliases.name, KEYS.mcp_servers.name];
        let mut settings = Vec::new();
        for key in ALL.iter().map(|info| info.name) {
            let values = self.layers.values_of(key);
            if tables.contains(&key) {
                let own = values.filter(|set| set.origin.level != Level::Default);
                let shown = |set: &Sourced<Value>| match key == KEYS.mcp_servers.name {
                    true => set.with(mask::servers(set.value.clone())),
                    false => set.clone(),
                };
                own.for_each(|set| flatten(key, &shown(set), &mut settings));
                continue;
            }
            let before = settings.len();
            let count = if accumulating.contains(&key) { usize::MAX } else { 1 };
            settings.extend(values.take(count).map(|set| Setting::new(key, set)));
            if settings.len() == before {
                let default = match key == KEYS.max_command_memory_mib.name {
                    true => CommandLimits::default().memory_mib().into(),
                    false => Value::Null,
                };
                settings.push(Setting::new(key, &Sourced::new(default, Level::Default, key, None)));
            }
        }
        for (table, set) in self.packages.listed() {
            flatten(&table, &set, &mut settings);
        }

        let mut notes = self.notices.clone();
        for (_, secret) in harness_first_party::secrets() {
            match self.secrets.find(&secret.env) {
                Ok(key) => settings.extend(key.map(|key| {
                    Setting::new(&key.origin.name, &key.with(key.value.as_str().into()))
                })),
                Err(error) => notes.push(error.to_string()),
            }
        }
        let model = model.iter().map(|(key, set)| Setting::new(key, set)).collect();
        notes.extend(model_notes);
        notes.dedup();
        let mut untrusted = Vec::new();
        for claim in
            self.project.claims(&Default::default()).iter().filter(|it| !self.project.trusts(it))
        {
            match claim {
                Claim::Value(Entry { key, set }) => {
                    untrusted
                        .push(Setting { key: set.origin.name.clone(), ..Setting::new(key, set) });
                }
                other => notes.push(format!("Not trusted, and so left out: {other}.")),
            }
        }
        Listing { file: self.home.config_file(), settings, model, untrusted, notes }
    }
}

impl Setting {
    fn new(key: &str, Sourced { value, origin }: &Sourced<Value>) -> Self {
        let level = match origin.level {
            Level::Flag => "flag",
            Level::Environment => "environment",
            Level::DotEnv => ".env",
            Level::Project => "project",
            Level::User => "user",
            Level::Default => "default",
        };
        let source = match (origin.level, &origin.file) {
            (Level::Default, _) => level.to_owned(),
            (Level::Project | Level::User, Some(file)) if origin.name == key => {
                file.display().to_string()
            }
            _ => origin.to_string(),
        };
        let last = key.rsplit('.').next().unwrap_or(key);
        Self { key: key.to_owned(), value: masked(last, value), level, source }
    }
}

/// Adds one setting for each leaf value of nested tables.
fn flatten(key: &str, set: &Sourced<Value>, settings: &mut Vec<Setting>) {
    let Some(table) = set.value.as_object().filter(|_| !key.ends_with(".headers")) else {
        return settings.push(Setting::new(key, set));
    };
    for (name, value) in table {
        let inner = Sourced { value: value.clone(), origin: set.origin.within(name) };
        flatten(&dotted(key, name), &inner, settings);
    }
}
