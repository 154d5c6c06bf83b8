//! Which tools there are, and which of them the model is offered. Nothing is compiled for this.

use harness_packaging::{Capabilities, Package, ToolInfo, document};
use serde::Serialize;
use serde_json::{Map, Value};

use crate::packages::this_host;
use crate::settings::Sourced;
use crate::{Error, Packages, Result, Settings};

/// The tools of the installed packages, as the settings select them.
#[derive(Debug)]
pub struct Catalog {
    pub(crate) packages: Vec<Provider>,
    pub(crate) tools: Vec<Tool>,
    notices: Vec<String>,
}

/// An installed package, with what it runs with.
#[derive(Debug)]
pub(crate) struct Provider {
    pub(crate) package: Package,
    pub(crate) capabilities: Capabilities,
    pub(crate) settings: Map<String, Value>,
}

/// A tool of an installed package.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Tool {
    /// What it is called by.
    pub name: String,
    /// The name of its package.
    pub package: String,
    /// What the model is told of it.
    pub description: String,
    /// A JSON Schema.
    pub parameters: Value,
    /// Whether it runs with no right to change anything.
    pub read_only: bool,
    /// Whether the model gets it.
    pub offered: bool,
    /// If it is not offered, how to get it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    #[serde(skip)]
    pub(crate) provider: usize,
    /// False while a setting that it requires is missing.
    #[serde(skip)]
    pub(crate) usable: bool,
}

impl Catalog {
    /// Reads the installed packages, after installing the default ones that the user never had.
    /// Fails if one is damaged, two offer the same name, or the settings name a tool that is not there.
    pub fn load(settings: &Settings) -> Result<Self> {
        let mut catalog = Self { packages: Vec::new(), tools: Vec::new(), notices: Vec::new() };
        let defaults = Packages::new(settings.home.clone()).install_defaults()?;
        if !defaults.is_empty() {
            let labels: Vec<_> = defaults
                .iter()
                .map(|package| format!("{} {}", package.name, package.version))
                .collect();
            catalog.notices.push(format!("Installed the default packages: {}.", labels.join(", ")));
        }

        let inventory = settings.home.inventory();
        let installed = inventory.installed()?;
        for one in &installed {
            let package = inventory.package(one)?;
            if let Some((name, range)) = package.manifest.unmet_dependency(&installed) {
                catalog.notices.push(format!(
                    "{} needs {name} {range}, which is no longer installed.",
                    one.name
                ));
            }
            catalog.add(package, &one.granted, settings)?;
        }
        for names in settings.tools.iter().chain(&settings.extra_tools) {
            catalog.check_chosen(names)?;
        }
        catalog.check_clashes()?;
        Ok(catalog)
    }

    /// Every tool, offered or not, by package.
    pub fn tools(&self) -> &[Tool] {
        &self.tools
    }

    /// What the user should hear of: packages that were just installed, or that are left out.
    pub fn notices(&self) -> &[String] {
        &self.notices
    }

    /// The tool's place in [`Self::tools`]; an offered one wins. Fails with a message that names
    /// the tools there are, or with `offered_only`, those that the model has.
    pub(crate) fn find(&self, name: &str, offered_only: bool) -> Result<usize, String> {
        let candidates =
            || self.tools.iter().enumerate().filter(|(_, tool)| tool.offered || !offered_only);
        if let Some((index, _)) =
            candidates().filter(|(_, tool)| tool.name == name).min_by_key(|(_, tool)| !tool.offered)
        {
            return Ok(index);
        }
        let names: Vec<_> = candidates().map(|(_, tool)| tool.name.as_str()).collect();
        let guess = document::closest(name, names.iter().copied())
            .map(|meant| format!(" Did you mean {meant}?"));
        let known = if names.is_empty() {
            "There are no tools.".to_owned()
        } else {
            format!("The tools are: {}.", names.join(", "))
        };
        Err(format!("There is no tool named {name:?}.{}\n{known}", guess.unwrap_or_default()))
    }

    fn add(&mut self, package: Package, granted: &Capabilities, settings: &Settings) -> Result<()> {
        let about = &package.manifest.package;
        if let Some(objection) = this_host().objection_to_package(&package) {
            self.notices.push(format!(
                "{} {} is left out: it {objection}. Install a version that fits.",
                about.name, about.version
            ));
            return Ok(());
        }
        let capabilities = package.manifest.capabilities.within(granted);
        let provider = Provider {
            capabilities: if settings.read_only {
                // The jail holds its commands to that.
                Capabilities { process: capabilities.process, ..capabilities.read_only() }
            } else {
                capabilities
            },
            settings: package_settings(&package, settings)?,
            package,
        };
        self.tools.extend(
            provider
                .package
                .contents
                .tools
                .iter()
                .map(|info| provider.tool(info, self.packages.len(), settings)),
        );
        self.packages.push(provider);
        Ok(())
    }

    fn check_chosen(&self, names: &Sourced<Vec<String>>) -> Result<()> {
        for name in &names.value {
            let tool = &self.tools[self
                .find(name, false)
                .map_err(|problem| names.refuse(format_args!("is wrong. {problem}")))?];
            if let (false, Some(note)) = (tool.usable, &tool.note) {
                return Err(names.refuse(format_args!("names {name}, which {note}")));
            }
        }
        Ok(())
    }

    fn check_clashes(&self) -> Result<()> {
        let mut packages = std::collections::HashMap::new();
        for Tool { name, package, .. } in self.tools.iter().filter(|tool| tool.offered) {
            if let Some(other) = packages.insert(name, package) {
                return Err(Error::usage(format_args!(
                    "both {other} and {package} have a tool named {name}\nUninstall one of them."
                )));
            }
        }
        Ok(())
    }
}

impl Provider {
    fn tool(&self, info: &ToolInfo, index: usize, settings: &Settings) -> Tool {
        let package = self.package.manifest.package.name.to_string();
        let required = self
            .package
            .manifest
            .tools
            .get(&info.name)
            .map_or(&[][..], |rules| &rules.requires_any);
        let usable =
            required.is_empty() || required.iter().any(|name| self.settings.contains_key(name));
        let is_named = |names: &Sourced<Vec<String>>| names.value.contains(&info.name);
        let note = if !usable {
            Some(format!(
                "needs {} under [packages.{package}] in config.toml",
                required.join(" or ")
            ))
        } else if settings.tools.iter().chain(&settings.extra_tools).any(is_named) {
            None
        } else if settings.tools.is_some() {
            Some("is not among --tools".to_owned())
        } else {
            (info.is_opt_in() && !settings.opt_in_to_all)
                .then(|| format!("needs --extra-tool {}", info.name))
        };
        Tool {
            name: info.name.clone(),
            description: info.description.clone(),
            parameters: info.parameters.clone(),
            read_only: info.is_read_only(),
            offered: note.is_none(),
            provider: index,
            package,
            note,
            usable,
        }
    }
}

/// The manifest's defaults, with the user's values over them.
fn package_settings(package: &Package, settings: &Settings) -> Result<Map<String, Value>> {
    let (name, declared) = (&package.manifest.package.name, &package.manifest.settings);
    let mut values: Map<_, _> = declared
        .iter()
        .filter_map(|(key, setting)| Some((key.clone(), setting.default.clone()?)))
        .collect();
    for (key, value) in settings.packages.value.get(name.as_str()).into_iter().flatten() {
        let refuse = |problem: String| {
            settings.packages.refuse(format_args!("sets {name}.{key}, {problem}"))
        };
        let setting = declared.get(key).ok_or_else(|| {
            let known: Vec<_> = declared.keys().map(String::as_str).collect();
            refuse(format!(
                "which that package does not have\nIts settings are: {}.",
                if known.is_empty() { "none".to_owned() } else { known.join(", ") }
            ))
        })?;
        setting
            .kind
            .check(value)
            .map_err(|expected| refuse(format!("which must be {expected}\nCorrect it.")))?;
        values.insert(key.clone(), value.clone());
    }
    Ok(values)
}
