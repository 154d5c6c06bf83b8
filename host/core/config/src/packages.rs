//! The settings for packages: where they come from, and what they are given.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::path::Path;

use harness_base::{Error, Result};
use harness_fs::PROJECT_FILE;
use harness_packaging::{Location, Package, SignerRule, document};
use serde_json::{Map, Value, json};

use crate::Options;
use crate::package_texts::{PackageText, is_same_name};
use crate::project::Project;
use crate::values::keys::SettingsFile;
use crate::values::{KEYS, Layers, Level, PackageSettings, Preferences, Sourced};

#[derive(Debug, Clone)]
pub struct PackagingSettings {
    /// The registries from `--registry`, which are searched first.
    pub given_registries: Vec<Location>,
    /// The registries from the user's `config.toml`.
    pub registries: Vec<Location>,
    pub offline: bool,
    /// The lines of the user's and the project's `[signers]`, all of which must be met.
    pub signer_rules: Vec<SignerRule>,
    pub min_release_age_days: u16,
    pub prefer: Preferences,
    /// The `[packages]` tables: the user's, the project's and the caller's. Later ones win.
    values: Vec<Sourced<PackageSettings>>,
    /// The values from `.env`, the environment and `--set`. Later ones win.
    texts: Vec<PackageText>,
    /// Top-level settings that are passed to every package that declares a setting of that name.
    shared: Vec<(&'static str, Sourced<u32>)>,
    /// The `timeout_seconds` of every package that runs commands.
    command_timeout: Option<Sourced<u32>>,
    /// The `registries`, `prefer` and `signers` values of each source, for the listing of settings.
    choices: Vec<Sourced<Value>>,
}

impl PackagingSettings {
    pub(crate) fn resolve(
        options: &Options,
        layers: &Layers,
        file: SettingsFile,
        path: &Path,
        project: &Project,
        texts: Vec<PackageText>,
    ) -> Result<Self> {
        let real = |root: Location, base: &Path| match root.resolved_against(base) {
            Location::Folder(root) => Location::Folder(root.canonicalize().unwrap_or(root)),
            url => url,
        };
        let given = |text: &String| match Location::from_argument(text) {
            Ok(root) => Ok(real(root, &std::env::current_dir()?)),
            Err(cause) => Err(Error::usage(format_args!("--registry is wrong: {cause}"))),
        };
        let beside_file = |root: &Location| real(root.clone(), path.parent().unwrap_or(path));
        let user_file = path.into();
        let project_file = project.pins_folder.join(PROJECT_FILE).into();
        let values = vec![
            Sourced::new(
                file.packages.unwrap_or_default(),
                Level::User,
                "packages",
                Some(&user_file),
            ),
            Sourced::new(
                project.trusted_package_settings(),
                Level::Project,
                "packages",
                Some(&project_file),
            ),
            Sourced::new(options.package_settings.clone(), Level::Flag, "packages", None),
        ];
        let mut shared = Vec::new();
        for key in [&KEYS.fetch_max_chars, &KEYS.image_max_edge, &KEYS.image_max_bytes] {
            shared.extend(layers.get(key)?.map(|set| (key.name, set)));
        }
        let mut choices = vec![
            Sourced::new(json!(options.registries), Level::Flag, "registries", None),
            Sourced::new(
                json!(project.trusted_registries().collect::<Vec<_>>()),
                Level::Project,
                "registries",
                Some(&project_file),
            ),
            Sourced::new(json!(file.registries), Level::User, "registries", Some(&user_file)),
            Sourced::new(
                json!(project.trusted_preferences()),
                Level::Project,
                "prefer",
                Some(&project_file),
            ),
            Sourced::new(json!(file.prefer), Level::User, "prefer", Some(&user_file)),
            Sourced::new(
                json!(project.file.signers),
                Level::Project,
                "signers",
                Some(&project_file),
            ),
            Sourced::new(json!(file.signers), Level::User, "signers", Some(&user_file)),
        ];
        choices.retain(|set| !set.value.is_null() && set.value != json!([]));
        Ok(Self {
            given_registries: options.registries.iter().map(given).collect::<Result<_>>()?,
            registries: file.registries.iter().flatten().map(beside_file).collect(),
            offline: options.offline,
            signer_rules: [
                file.signers.clone().unwrap_or_default().rules(path),
                project.file.signers.rules(&project_file),
            ]
            .concat(),
            min_release_age_days: layers.get(&KEYS.min_release_age_days)?.map_or(0, |it| it.value),
            prefer: file
                .prefer
                .clone()
                .into_iter()
                .flatten()
                .chain(project.trusted_preferences())
                .collect(),
            values,
            texts,
            shared,
            command_timeout: layers.get(&KEYS.command_timeout_seconds)?,
            choices,
        })
    }

    /// Replaces all that the user set for packages.
    pub(crate) fn replace_values(&mut self, values: Sourced<PackageSettings>) {
        self.values = vec![values];
        self.texts.clear();
        self.shared.clear();
        self.command_timeout = None;
        self.prefer.clear();
    }

    /// Returns every value that is set, the strongest first, each with the name of its table.
    pub(crate) fn listed(&self) -> Vec<(String, Sourced<Value>)> {
        let tables = self.values.iter().map(|set| set.with(json!(set.value)));
        let texts =
            self.texts.iter().map(|it| it.set.with(json!({&it.package: {&it.key: it.set.value}})));
        let mut sets: Vec<_> = tables.chain(texts).rev().collect();
        sets.sort_by_key(|set| set.origin.level);
        let choices = self.choices.iter().map(|set| (set.origin.name.clone(), set.clone()));
        sets.into_iter().map(|set| ("packages".to_owned(), set)).chain(choices).collect()
    }

    /// Adds a notice for each package that has settings and looks like a typo of a name in `in_use`.
    /// Fails if `--set` names any package that is not in use.
    pub fn check_names(&self, in_use: &[&str], notices: &mut Vec<String>) -> Result<()> {
        let guess = |name: &str| {
            let meant = document::closest(name, in_use.iter().copied())?;
            Some(format!("Did you mean `{meant}`?"))
        };
        let unused = |name: &str| format!("names {name:?}, which is not in use");
        for layer in &self.values {
            for name in layer.value.keys().filter(|name| !in_use.contains(&name.as_str())) {
                let notice = |guess| format!("{} {}. {guess}", layer.origin, unused(name));
                notices.extend(guess(name).map(notice));
            }
        }
        for PackageText { package, set, .. } in &self.texts {
            if in_use.iter().any(|name| is_same_name(name, package)) {
                continue;
            } else if set.origin.level == Level::Flag {
                let hint = guess(package).unwrap_or("`harness list` shows those that are.".into());
                return Err(set.usage_error(unused(package)).with_hint(hint));
            }
            let notice = |guess| format!("{} {}. {guess}", set.origin, unused(package));
            notices.extend(guess(package).map(notice));
        }
        Ok(())
    }

    /// Lists what each source sets for a package, the weakest first.
    fn given_to(&self, package: &Package) -> Vec<(String, Sourced<Value>)> {
        let name = package.manifest.package.name.as_str();
        let declared = &package.manifest.settings;
        let mut given = Vec::new();
        for layer in &self.values {
            let table = layer.value.get(name).into_iter().flatten();
            given.extend(table.map(|(key, value)| (key.clone(), layer.with(value.clone()))));
        }
        for text in self.texts.iter().filter(|it| is_same_name(&it.package, name)) {
            let alike = || declared.iter().find(|(key, _)| is_same_name(key, &text.key));
            given.push(match declared.get_key_value(&text.key).or_else(alike) {
                Some((key, setting)) => (key.clone(), text.set.with(text.value_as(setting.kind))),
                None => (text.key.clone(), text.set.with(Value::Null)),
            });
        }
        given.sort_by_key(|(_, set)| Reverse(set.origin.level));
        given
    }

    /// Returns the values that are set for a package. Fails on a wrong type, a misspelt key, or an
    /// unknown key in `--set`. Any other unknown key may belong to another version of the package,
    /// so it only adds to `notices`.
    pub fn values_for(
        &self,
        package: &Package,
        notices: &mut Vec<String>,
    ) -> Result<Map<String, Value>> {
        let name = &package.manifest.package.name;
        let declared = &package.manifest.settings;
        let mut values = Map::new();
        let mut levels = HashMap::new();
        let given = self.given_to(package);
        for (key, set) in &given {
            let refuse = |problem| set.usage_error(format_args!("sets {name}.{key}, {problem}"));
            let Some(setting) = declared.get(key) else {
                let known: Vec<_> = declared.keys().map(String::as_str).collect();
                if let Some(meant) = document::closest(key, known.iter().copied()) {
                    return Err(refuse("which that package does not have".to_owned())
                        .with_hint(format_args!("Did you mean `{meant}`?")));
                }
                let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
                let unknown =
                    refuse(format!("which this version does not have. Its settings are: {known}."));
                let is_text = self.texts.iter().any(|it| it.set.origin == set.origin);
                if is_text && set.origin.level == Level::Flag {
                    return Err(unknown);
                }
                notices.push(unknown.to_string());
                continue;
            };
            setting.kind.check(&set.value).map_err(|expected| {
                refuse(format!("which must be {expected}")).with_hint("Correct it.")
            })?;
            values.insert(key.clone(), set.value.clone());
            levels.insert(key.as_str(), set.origin.level);
        }
        let runs_commands = package.manifest.capabilities.process;
        let timeout = self.command_timeout.clone().filter(|_| runs_commands);
        for (key, set) in self.shared.iter().chain(&timeout.map(|set| ("timeout_seconds", set))) {
            let fits =
                declared.get(*key).is_some_and(|it| it.kind.check(&set.value.into()).is_ok());
            if fits && levels.get(key).is_none_or(|own| set.origin.level < *own) {
                values.insert((*key).to_owned(), set.value.into());
            }
        }
        Ok(values)
    }
}
