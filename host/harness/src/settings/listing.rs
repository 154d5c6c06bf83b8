//! The settings in force, for people to read.

use std::path::PathBuf;

use serde::Serialize;
use serde_json::Value;

use super::keys::{ALL, KEYS};
use super::source::dotted;
use super::{Entry, Level, Settings, Sourced, masked};
use crate::packages::first_party;
use crate::project::Claim;

/// What [`Settings::list`] gives. Every key in it is masked.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Listing {
    /// The user's `config.toml`, which need not exist.
    pub file: PathBuf,
    /// Each setting. One whose values add up is here once for each place that sets it.
    pub settings: Vec<Setting>,
    /// All that holds for the model that would be used.
    pub model: Vec<Setting>,
    /// What the project's files set, and the user has not trusted.
    pub untrusted: Vec<Setting>,
    /// What else the user should know, such as why there is no model.
    pub notes: Vec<String>,
}

/// One value.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Setting {
    /// As in `config.toml`, or a key's variable.
    pub key: String,
    /// Null if it is not set.
    pub value: Value,
    /// `flag`, `environment`, `.env`, `project`, `user` or `default`.
    pub level: &'static str,
    /// The flag, the variable, or the key and its file.
    pub source: String,
}

impl Settings {
    /// Each value, and where it came from.
    pub fn list(&self) -> Listing {
        let adding =
            [KEYS.hide.name, KEYS.extra_tools.name, KEYS.allow_hosts.name, KEYS.extra_body.name];
        let tables =
            [KEYS.providers.name, KEYS.models.name, KEYS.aliases.name, KEYS.mcp_servers.name];
        let mut settings = Vec::new();
        for key in ALL.iter().map(|about| about.name) {
            let values = self.layers.values_of(key);
            if tables.contains(&key) {
                let own = values.filter(|set| set.origin.level != Level::Default);
                let shown = |set: &Sourced<Value>| match key == KEYS.mcp_servers.name {
                    true => set.with(super::mask::servers(set.value.clone())),
                    false => set.clone(),
                };
                own.for_each(|set| flatten(key, &shown(set), &mut settings));
                continue;
            }
            let (before, count) =
                (settings.len(), if adding.contains(&key) { usize::MAX } else { 1 });
            settings.extend(values.take(count).map(|set| Setting::new(key, set)));
            if settings.len() == before {
                settings
                    .push(Setting::new(key, &Sourced::new(Value::Null, Level::Default, key, None)));
            }
        }
        for set in self.packages.listed() {
            flatten(&set.origin.name, &set, &mut settings);
        }

        let mut notes = self.notices.clone();
        for (_, secret) in first_party::secrets() {
            match self.secrets.find(&secret.env) {
                Ok(key) => settings.extend(key.map(|key| {
                    Setting::new(&key.origin.name, &key.with(key.value.as_str().into()))
                })),
                Err(error) => notes.push(error.to_string()),
            }
        }
        let mut model = Vec::new();
        match self.targets() {
            Ok(targets) => {
                model
                    .extend(targets.first.values().iter().map(|(key, set)| Setting::new(key, set)));
                notes.extend(targets.notices);
            }
            Err(error) => notes.push(error.to_string()),
        }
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

/// One setting for each value in a table of tables.
fn flatten(key: &str, set: &Sourced<Value>, settings: &mut Vec<Setting>) {
    let Some(table) = set.value.as_object().filter(|_| !key.ends_with(".headers")) else {
        return settings.push(Setting::new(key, set));
    };
    for (name, value) in table {
        let inner = Sourced { value: value.clone(), origin: set.origin.within(name) };
        flatten(&dotted(key, name), &inner, settings);
    }
}
