//! The settings for packages: where they come from, and what they are given.

use std::path::Path;

use harness_packaging::{Location, PROJECT_FILE, Package, document};
use serde_json::{Map, Value};

use super::file::ConfigFile;
use super::{Options, Sourced};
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
}

impl PackagingSettings {
    pub(super) fn resolve(
        options: &Options,
        file: &ConfigFile,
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
        let values = [
            Sourced::file(path, "packages", file.packages.clone()),
            Sourced::file(
                &project.folder.join(PROJECT_FILE),
                "packages",
                Some(project.trusted_package_settings()),
            ),
        ];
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
            values: values.into_iter().flatten().collect(),
        })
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
        let mut values = Map::new();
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
            }
        }
        Ok(values)
    }
}
