//! The settings for packages: where they come from, and what they are given.

use std::path::Path;

use harness_packaging::{Location, PROJECT_FILE, Package};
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
        let given = |text: &String| match text.parse() {
            Ok(Location::Folder(root)) => {
                Ok(Location::Folder(root.canonicalize().or_else(|_| std::path::absolute(root))?))
            }
            Ok(url) => Ok(url),
            Err(cause) => Err(Error::usage(format_args!("--registry is wrong: {cause}"))),
        };
        let beside_file = |root: &Location| root.anchored(path.parent().unwrap_or(path));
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

    /// The manifest's defaults, with what is set over them. Fails on a key or a type that it does not have.
    pub(crate) fn values_for(&self, package: &Package) -> Result<Map<String, Value>> {
        let (name, declared) = (&package.manifest.package.name, &package.manifest.settings);
        let defaults =
            declared.iter().filter_map(|(key, it)| Some((key.clone(), it.default.clone()?)));
        let mut values: Map<_, _> = defaults.collect();
        for layer in &self.values {
            for (key, value) in layer.value.get(name.as_str()).into_iter().flatten() {
                let refuse = |problem| layer.refuse(format_args!("sets {name}.{key}, {problem}"));
                let setting = declared.get(key).ok_or_else(|| {
                    let known: Vec<_> = declared.keys().map(String::as_str).collect();
                    let guess = harness_packaging::document::closest(key, known.iter().copied());
                    let guess =
                        guess.map(|meant| format!("Did you mean `{meant}`? ")).unwrap_or_default();
                    let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
                    refuse(format!(
                        "which that package does not have\n{guess}Its settings are: {known}."
                    ))
                })?;
                let checked = setting.kind.check(value);
                checked
                    .map_err(|expected| refuse(format!("which must be {expected}\nCorrect it.")))?;
                values.insert(key.clone(), value.clone());
            }
        }
        Ok(values)
    }
}
