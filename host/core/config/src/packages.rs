//! The settings for packages: where they come from, and what they are given.

use std::collections::HashMap;
use std::path::Path;

use harness_base::{Error, Result};
use harness_fs::PROJECT_FILE;
use harness_packaging::{Location, Package, SignerRule, document};
use serde_json::{Map, Value, json};

use crate::Options;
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
    ) -> Result<Self> {
        let real = |root: Location, base: &Path| match root.resolved_against(base) {
            Location::Folder(root) => Location::Folder(root.canonicalize().unwrap_or(root)),
            url => url,
        };
        let given = |text: &String| match text.parse() {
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
            shared,
            command_timeout: layers.get(&KEYS.command_timeout_seconds)?,
            choices,
        })
    }

    /// Replaces all that the user set for packages.
    pub(crate) fn replace_values(&mut self, values: Sourced<PackageSettings>) {
        self.values = vec![values];
        self.shared.clear();
        self.command_timeout = None;
        self.prefer.clear();
    }

    /// Returns every value that is set. Each origin names the value's table.
    pub(crate) fn listed(&self) -> impl Iterator<Item = Sourced<Value>> {
        self.values.iter().rev().map(|set| set.with(json!(set.value))).chain(self.choices.clone())
    }

    /// Returns a notice for each `[packages.NAME]` that looks like a typo of a name in `in_use`.
    pub fn misspelt_names(&self, in_use: &[&str]) -> Vec<String> {
        let names =
            self.values.iter().flat_map(|layer| layer.value.keys().map(move |name| (layer, name)));
        let unused = names.filter(|(_, name)| !in_use.contains(&name.as_str()));
        let notice = |(layer, name): (&Sourced<_>, &String)| {
            let meant = document::closest(name, in_use.iter().copied())?;
            Some(
                layer
                    .usage_error(format_args!(
                        "names {name:?}, which is not in use. Did you mean `{meant}`?"
                    ))
                    .to_string(),
            )
        };
        unused.filter_map(notice).collect()
    }

    /// Returns the values that are set for a package. Fails on a wrong type or a misspelt key. Any
    /// other unknown key may belong to another version of the package, so it only adds to
    /// `notices`.
    pub fn values_for(
        &self,
        package: &Package,
        notices: &mut Vec<String>,
    ) -> Result<Map<String, Value>> {
        let name = &package.manifest.package.name;
        let declared = &package.manifest.settings;
        let mut values = Map::new();
        let mut levels = HashMap::new();
        for layer in &self.values {
            for (key, value) in layer.value.get(name.as_str()).into_iter().flatten() {
                let refuse =
                    |problem| layer.usage_error(format_args!("sets {name}.{key}, {problem}"));
                let Some(setting) = declared.get(key) else {
                    let known: Vec<_> = declared.keys().map(String::as_str).collect();
                    if let Some(meant) = document::closest(key, known.iter().copied()) {
                        return Err(refuse("which that package does not have".to_owned())
                            .with_hint(format_args!("Did you mean `{meant}`?")));
                    }
                    let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
                    notices.push(
                        refuse(format!(
                            "which this version does not have. Its settings are: {known}."
                        ))
                        .to_string(),
                    );
                    continue;
                };
                let checked = setting.kind.check(value);
                checked.map_err(|expected| {
                    refuse(format!("which must be {expected}")).with_hint("Correct it.")
                })?;
                values.insert(key.clone(), value.clone());
                levels.insert(key.as_str(), layer.origin.level);
            }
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
