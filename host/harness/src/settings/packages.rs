//! The settings for packages: where they come from, and what they are given.

use std::collections::HashMap;
use std::path::Path;

use harness_packaging::{Location, PROJECT_FILE, Package, document};
use serde_json::{Map, Value, json};

use super::keys::SettingsFile;
use super::{KEYS, Layers, Level, Options, Sourced};
use crate::project::{PackageSettings, Preferences, Project};
use crate::{Error, Result};

#[derive(Debug, Clone)]
pub(crate) struct PackagingSettings {
    pub(crate) given_registries: Vec<Location>,
    pub(crate) registries: Vec<Location>,
    pub(crate) offline: bool,
    pub(crate) prefer: Preferences,
    /// The user's, and then the project's, which win.
    values: Vec<Sourced<PackageSettings>>,
    /// For every package that has a setting of that name.
    shared: Vec<(&'static str, Sourced<u32>)>,
    /// The registries and preferences of each place.
    choices: Vec<Sourced<Value>>,
}

impl PackagingSettings {
    pub(super) fn resolve(
        options: &Options,
        layers: &Layers,
        file: SettingsFile,
        path: &Path,
        project: &Project,
    ) -> Result<Self> {
        let real = |root: Location, base: &Path| match root.anchored(base) {
            Location::Folder(root) => Location::Folder(root.canonicalize().unwrap_or(root)),
            url => url,
        };
        let given = |text: &String| match text.parse() {
            Ok(root) => Ok(real(root, &std::env::current_dir()?)),
            Err(cause) => Err(Error::usage(format_args!("--registry is wrong: {cause}"))),
        };
        let beside_file = |root: &Location| real(root.clone(), path.parent().unwrap_or(path));
        let (users, projects) = (path.into(), project.folder.join(PROJECT_FILE).into());
        let values = vec![
            Sourced::new(file.packages.unwrap_or_default(), Level::User, "packages", Some(&users)),
            Sourced::new(
                project.trusted_package_settings(),
                Level::Project,
                "packages",
                Some(&projects),
            ),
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
                Some(&projects),
            ),
            Sourced::new(json!(file.registries), Level::User, "registries", Some(&users)),
            Sourced::new(
                json!(project.trusted_preferences()),
                Level::Project,
                "prefer",
                Some(&projects),
            ),
            Sourced::new(json!(file.prefer), Level::User, "prefer", Some(&users)),
        ];
        choices.retain(|set| !set.value.is_null() && set.value != json!([]));
        Ok(Self {
            given_registries: options.registries.iter().map(given).collect::<Result<_>>()?,
            registries: file.registries.iter().flatten().map(beside_file).collect(),
            offline: options.offline,
            prefer: file
                .prefer
                .clone()
                .into_iter()
                .flatten()
                .chain(project.trusted_preferences())
                .collect(),
            values,
            shared,
            choices,
        })
    }

    /// All that is set, by the name of its table.
    pub(super) fn listed(&self) -> impl Iterator<Item = Sourced<Value>> {
        self.values.iter().rev().map(|set| set.with(json!(set.value))).chain(self.choices.clone())
    }

    /// A notice for each `[packages.NAME]` that looks like a slip for one of `in_use`.
    pub(crate) fn misspelt_names(&self, in_use: &[&str]) -> Vec<String> {
        let names =
            self.values.iter().flat_map(|layer| layer.value.keys().map(move |name| (layer, name)));
        let unused = names.filter(|(_, name)| !in_use.contains(&name.as_str()));
        let notice = |(layer, name): (&Sourced<_>, &String)| {
            let meant = document::closest(name, in_use.iter().copied())?;
            Some(
                layer
                    .refuse(format_args!(
                        "names {name:?}, which is not in use. Did you mean `{meant}`?"
                    ))
                    .to_string(),
            )
        };
        unused.filter_map(notice).collect()
    }

    /// What is set for a package. Fails on a wrong type or a misspelt key.
    /// Any other key that it lacks may be another version's, and only adds to `notices`.
    pub(crate) fn values_for(
        &self,
        package: &Package,
        notices: &mut Vec<String>,
    ) -> Result<Map<String, Value>> {
        let (name, declared) = (&package.manifest.package.name, &package.manifest.settings);
        let (mut values, mut levels) = (Map::new(), HashMap::new());
        for layer in &self.values {
            for (key, value) in layer.value.get(name.as_str()).into_iter().flatten() {
                let refuse = |problem| layer.refuse(format_args!("sets {name}.{key}, {problem}"));
                let Some(setting) = declared.get(key) else {
                    let known: Vec<_> = declared.keys().map(String::as_str).collect();
                    if let Some(meant) = document::closest(key, known.iter().copied()) {
                        return Err(refuse(format!(
                            "which that package does not have\nDid you mean `{meant}`?"
                        )));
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
                checked
                    .map_err(|expected| refuse(format!("which must be {expected}\nCorrect it.")))?;
                values.insert(key.clone(), value.clone());
                levels.insert(key.as_str(), layer.origin.level);
            }
        }
        for (key, set) in &self.shared {
            let fits =
                declared.get(*key).is_some_and(|it| it.kind.check(&set.value.into()).is_ok());
            if fits && levels.get(key).is_none_or(|own| set.origin.level < *own) {
                values.insert((*key).to_owned(), set.value.into());
            }
        }
        Ok(values)
    }
}
