//! Translates microharness's `config.json` into values for the user's `config.toml`.

use std::io;
use std::path::{Path, PathBuf};

use harness_base::{Error, Result};
use harness_config::model::ModelTable;
use harness_config::{KEYS, Level, Settings, Sourced, check};
use harness_packaging::document;
use json_comments::StripComments;
use serde_json::{Map, Value, json};
use toml_edit::{DocumentMut, Item, Key};

use crate::save;

const CHARS_PER_TOKEN: f64 = 4.0;
/// Their numbers: each with our key for it, and the factor between the two units.
const NUMBERS: [(&str, &str, f64); 7] = [
    ("max_context_tokens", KEYS.context_tokens.name, 1.0),
    ("context_tokens", KEYS.context_tokens.name, 1.0),
    ("max_tokens", KEYS.context_tokens.name, 1.0),
    ("trigger_ratio", KEYS.compact_at_percent.name, 100.0),
    ("max_tool_tokens", KEYS.max_result_chars.name, CHARS_PER_TOKEN),
    ("bash_timeout", KEYS.command_timeout_seconds.name, 1.0),
    ("max_step_retries", KEYS.max_retries.name, 1.0),
];
/// Their keys whose values are the same in ours.
const WORDS: [(&str, &str); 3] = [
    ("permission_mode", KEYS.mode.name),
    ("reasoning_effort", KEYS.reasoning.name),
    ("cache_ttl", KEYS.cache.name),
];
/// Their keys that together describe the models.
const MODEL_KEYS: [&str; 6] =
    ["default_model", "model", "models", "provider", "providers", "endpoint"];

/// The values to add to a `config.toml`, each with its dotted key.
#[derive(Debug)]
pub(super) struct NewSettings {
    file: PathBuf,
    values: Vec<(Vec<String>, Value)>,
}

struct Translation<'a> {
    theirs: &'a Value,
    current: &'a Settings,
    values: Vec<(Vec<String>, Value)>,
    left_out: &'a mut Vec<String>,
}

impl NewSettings {
    /// Reads the `config.json` of the user's folder, and that of the project's, whose keys win.
    pub(super) fn read(
        users: Option<&Path>,
        projects: Option<&Path>,
        current: &Settings,
        left_out: &mut Vec<String>,
    ) -> Result<Self> {
        let mut theirs = read_json(users, "config.json")?;
        let mut providers = read_json(users, "providers.json")?;
        if let Some(Value::Object(inline)) = theirs.remove("providers") {
            providers.extend(inline);
        }
        let mut projects = read_json(projects, "config.json")?;
        if let Some(Value::Object(aliases)) = projects.remove("models") {
            add_project_aliases(&mut theirs, aliases, current, left_out);
        }
        theirs.extend(projects);
        // A stranger's provider could name one of the user's keys.
        if theirs.insert("providers".to_owned(), providers.into()).is_some() {
            left_out.push("`providers` is taken only from your own folder.".to_owned());
        }
        let theirs = &theirs.into();
        let mut translation = Translation { theirs, current, values: Vec::new(), left_out };
        translation.add_models();
        translation.add_others();
        Ok(Self { file: current.home.config_file(), values: translation.values })
    }

    pub(super) fn lines(&self) -> impl Iterator<Item = String> {
        self.values.iter().map(|(path, value)| {
            let keys: Vec<_> = path.iter().map(|key| Key::new(key).to_string()).collect();
            format!("{} = {value}", keys.join("."))
        })
    }

    pub(super) fn save(&self) -> Result<()> {
        save::edit(&self.file, |file: &mut DocumentMut| {
            for (path, value) in &self.values {
                let Some((key, tables)) = path.split_last() else { continue };
                // Strings, whole numbers and lists of them are written the same in JSON and TOML.
                let value = value.to_string().parse().map_err(io::Error::other)?;
                save::table_at(file, tables)?.insert(key, Item::Value(value));
            }
            Ok(())
        })
    }
}

impl Translation<'_> {
    fn add_models(&mut self) {
        let theirs = self.theirs;
        for (name, model) in theirs["models"].as_object().into_iter().flatten() {
            if let Some(ours) = self.model_name(name, model) {
                self.add(&[KEYS.aliases.name, name], ours.into());
            }
        }
        if !theirs["models"].is_null() && !theirs["models"].is_object() {
            self.left_out.push("`models` is no table of aliases.".to_owned());
        }
        let Some(name) = theirs["default_model"].as_str().or(theirs["model"].as_str()) else {
            return;
        };
        let is_alias = !theirs["models"][name].is_null();
        let ours =
            if is_alias { Some(name.into()) } else { self.model_name("default", &json!(name)) };
        ours.into_iter().for_each(|ours| self.add(&[KEYS.model.name], ours.into()));
    }

    /// Returns our name for a model, which is given as a string or as a table. If its server is not one
    /// that we know, adds a provider for it.
    fn model_name(&mut self, alias: &str, model: &Value) -> Option<String> {
        let theirs = self.theirs;
        let table = ModelTable::new(&self.current.layers);
        let is_provider = |name: &str| {
            table.provider_named(name).is_some() || theirs["providers"][name].is_object()
        };
        let (provider, id) = match model.as_str() {
            Some(name) => match name.split_once('/').filter(|(start, _)| is_provider(start)) {
                Some((provider, id)) => (Some(provider), id),
                None => (None, name),
            },
            None => (model["provider"].as_str(), model["model"].as_str().unwrap_or(alias)),
        };
        if model["api_key"].is_string() {
            self.left_out.push(format!("The key of {alias}: keys are not copied."));
        }
        let provider = provider.or(theirs["provider"].as_str()).map(str::to_lowercase);
        // `gemini` is an alias of ours, and a provider of theirs.
        let known = provider.as_deref().and_then(|name| {
            table.provider_named(name).or_else(|| table.provider_named(table.alias(name)?.0))
        });
        let profile = &theirs["providers"][provider.as_deref().unwrap_or_default()];
        let row = known.and_then(|name| table.provider(name).ok()).unwrap_or_default();
        let general = [&profile["endpoint"], &theirs["endpoint"]].map(Value::as_str);
        let general = general.into_iter().flatten().next().filter(|_| known.is_none());
        if let Some(known) =
            known.filter(|_| theirs["endpoint"].is_string() && model["endpoint"].is_null())
        {
            self.left_out
                .push(format!("`endpoint`, for {alias}, as its provider {known} has its own."));
        }
        let endpoint = model["endpoint"].as_str().or(general).map(|it| it.trim_end_matches('/'));

        let Some(endpoint) = endpoint.filter(|it| Some(*it) != row.base_url.as_deref()) else {
            return match (known, provider) {
                (Some(known), _) => Some(format!("{known}/{id}")),
                (None, None) => Some(id.to_owned()),
                (None, Some(unknown)) => {
                    self.left_out
                        .push(format!("{alias}, as its provider {unknown} has no endpoint."));
                    None
                }
            };
        };
        let server = format!("{}-server", alias.replace('/', "-"));
        self.add(&[KEYS.providers.name, &server, KEYS.base_url.name], endpoint.into());
        if profile["endpoint"] == endpoint && profile["env_keys"].is_array() {
            self.add(&[KEYS.providers.name, &server, "key_variables"], profile["env_keys"].clone());
        }
        Some(format!("{server}/{id}"))
    }

    fn add_others(&mut self) {
        for (key, value) in self.theirs.as_object().into_iter().flatten() {
            let number = NUMBERS.iter().find(|(theirs, ..)| theirs == key);
            let word = WORDS.iter().find(|(theirs, _)| theirs == key);
            match (number, word) {
                _ if value.is_null() || MODEL_KEYS.contains(&key.as_str()) => {}
                (Some((_, ours, factor)), _) => {
                    let scaled = value.as_f64().map(|number| (number * factor).round() as i64);
                    self.add(&[ours], scaled.map_or_else(|| value.clone(), Value::from));
                }
                (_, Some((_, ours))) => self.add(&[ours], value.clone()),
                _ if key == "api_key" => {
                    self.left_out.push("`api_key`: keys are not copied.".into())
                }
                _ => self.left_out.push(format!("`{key}` has no counterpart.")),
            }
        }
    }

    /// Adds a value, unless it is not valid, or the user has set that key.
    fn add(&mut self, path: &[&str], value: Value) {
        let [key, inner @ ..] = path else { return };
        if self.values.iter().any(|(added, _)| added == path) {
            return;
        }
        let name = path.join(".");
        let nested = inner.iter().rev().fold(value.clone(), |value, key| json!({*key: value}));
        let mut users =
            self.current.layers.values_of(key).filter(|it| it.origin.level == Level::User);
        let old =
            users.find_map(|set| inner.iter().try_fold(&set.value, |table, key| table.get(key)));
        match (old, check(key, &Sourced::new(nested, Level::User, &format!("`{name}`"), None))) {
            (Some(old), _) if *old == value => {}
            (Some(_), _) => self.left_out.push(format!("`{name}`, as you have set it already.")),
            (None, Err(error)) => self.left_out.push(format!("{}.", error.message())),
            (None, Ok(())) => self.values.push((path.iter().map(|&it| it.into()).collect(), value)),
        }
    }
}

/// Adds a project's aliases to the user's. None may give a name that is in use another meaning, as that
/// would hold in every project.
fn add_project_aliases(
    theirs: &mut Map<String, Value>,
    aliases: Map<String, Value>,
    current: &Settings,
    left_out: &mut Vec<String>,
) {
    let Value::Object(all) = theirs.entry("models").or_insert(json!({})) else { return };
    for (name, model) in aliases {
        match all.contains_key(&name) || ModelTable::new(&current.layers).chooses_provider(&name) {
            true => left_out.push(format!("The project's alias {name}, as that name is in use.")),
            false => _ = all.insert(name, model),
        }
    }
}

/// Reads a JSON object that may have comments. A missing or empty file has no keys.
fn read_json(folder: Option<&Path>, name: &str) -> Result<Map<String, Value>> {
    let Some(path) = folder.map(|folder| folder.join(name)) else { return Ok(Map::new()) };
    let invalid = |cause: &dyn std::fmt::Display| {
        Error::usage(format_args!("{} cannot be read: {cause}", path.display()))
            .with_hint("Correct it, and run `harness setup` again.")
    };
    let bytes = document::read_at_most(&path, document::MAX_CONFIG_MIB)?.unwrap_or_default();
    let text = document::decode(&bytes).ok_or_else(|| invalid(&"it is not UTF-8 text"))?;
    if text.trim().is_empty() {
        return Ok(Map::new());
    }
    let text =
        io::read_to_string(StripComments::new(text.as_bytes())).map_err(|it| invalid(&it))?;
    serde_json::from_str(&text).map_err(|error| invalid(&error))
}
