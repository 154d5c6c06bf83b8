//! One thing that a project's files say, which takes effect only once the user trusts it.

use std::fmt;
use std::path::Path;

use harness_fs::Digest;
use harness_packaging::python::Script;
use harness_packaging::{Location, LockedPackage, PackageName, Pin, Trusted};
use serde_json::{Value, json};

use crate::values::{Entry, KEYS, Sourced, masked, mcp_variables};

#[derive(Clone, Copy)]
#[allow(missing_debug_implementations, reason = "a value may be a key, which only `Display` masks")]
pub enum Claim<'a> {
    Package(&'a LockedPackage),
    /// A pin that is not in the lock yet.
    Pin(&'a PackageName, &'a Pin),
    Registry(&'a Location),
    Setting {
        package: &'a str,
        key: &'a str,
        value: &'a Value,
    },
    /// A setting of the harness, or an API key.
    Value(&'a Entry),
    Preference {
        tool: &'a str,
        package: &'a PackageName,
    },
    /// A Python file in `.harness/tools`, as it is now.
    ToolFile(&'a Script),
    /// The files in this folder take the place of those further up in the repository.
    Shadowing(&'a Path),
}

impl Claim<'_> {
    /// Whether it says which of the project's tools to have, from where, or how they are set up. The
    /// settings of the harness itself, and those of a package that the project does not bring, do not.
    pub fn is_for_installing(&self, project: &super::Project) -> bool {
        let is_brought = |name: &str| {
            let locked = project.lock.packages().iter().map(|package| &package.name);
            locked.chain(project.pins.keys()).any(|it| it.as_str() == name)
        };
        match self {
            Self::Package(_) | Self::Pin(..) | Self::Registry(_) | Self::ToolFile(_) => true,
            Self::Setting { package, .. } => is_brought(package),
            Self::Preference { package, .. } => is_brought(package.as_str()),
            Self::Value(_) | Self::Shadowing(_) => false,
        }
    }

    pub fn is_in(&self, trusted: &Trusted) -> bool {
        match self {
            Self::Package(package) => trusted.packages.contains(package),
            _ => trusted.values.contains(&self.digest()),
        }
    }

    pub fn add_to(&self, trusted: &mut Trusted) {
        match self {
            Self::Package(package) => {
                trusted.packages.retain(|older| older.name != package.name);
                trusted.packages.push((*package).clone());
            }
            _ => _ = trusted.values.insert(self.digest()),
        }
    }

    /// Hashes the claim. The hash is stored, so it must not depend on the text that the user is
    /// shown.
    pub fn digest(&self) -> Digest {
        let parts = match self {
            Self::Package(package) => json!(["package", package]),
            Self::Pin(name, pin) => json!(["pin", name, pin.source()]),
            Self::Registry(root) => json!(["registry", root]),
            Self::Setting { package, key, value } => json!(["setting", package, key, value]),
            Self::Value(Entry { set, .. }) => json!(["value", set.origin.name, set.value]),
            Self::Preference { tool, package } => json!(["prefer", tool, package]),
            Self::ToolFile(it) => json!(["tool file", it.path.to_string_lossy(), it.digest]),
            Self::Shadowing(folder) => json!(["shadowing", folder.to_string_lossy()]),
        };
        Digest::of(parts.to_string().as_bytes())
    }
}

/// Displays the claim on one line, even if the project's text has line breaks.
impl fmt::Display for Claim<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Package(package) => write!(formatter, "the package {package}"),
            Self::Pin(name, pin) => write!(formatter, "the pin of {name} to {pin}"),
            Self::Registry(root) => write!(formatter, "the registry {root}"),
            Self::Setting { package, key, value } => {
                write!(
                    formatter,
                    "the setting {}.{} = {}",
                    package.escape_debug(),
                    key.escape_debug(),
                    masked(key, value)
                )
            }
            Self::Value(Entry { key, set: Sourced { value, origin } }) => {
                let file =
                    origin.file.as_deref().and_then(|file| file.file_name()).unwrap_or_default();
                write!(
                    formatter,
                    "{} = {} in {}",
                    origin.name,
                    masked(key, value),
                    file.display()
                )?;
                if *key != KEYS.mcp_servers.name {
                    return Ok(());
                }
                // The masking can hide that a server gets the user's variables, and where it is.
                let names = mcp_variables::variables_of(value);
                if !names.is_empty() {
                    write!(formatter, ", which get your variables {names:?}")?;
                }
                match mcp_variables::origins_of(value) {
                    origins if origins.is_empty() => Ok(()),
                    origins => write!(formatter, " and connect to {origins:?}"),
                }
            }
            Self::Preference { tool, package } => {
                write!(formatter, "the choice of {package} for the tool {}", tool.escape_debug())
            }
            Self::ToolFile(script) => write!(formatter, "the tools in {:?}", script.path),
            Self::Shadowing(folder) => {
                write!(
                    formatter,
                    "the use of the pins and settings in {folder:?} instead of those above it"
                )
            }
        }
    }
}
