//! Package management: what is installed, and how it gets there.

mod author;
mod inspect;
mod install;

use std::path::{Path, PathBuf};

use harness_packaging::{EmbeddedFiles, Host, Inventory, PackageName, Registry};
use semver::Version;

pub use self::author::Built;
pub use self::inspect::{Available, Info, Summary, Verdict};
pub use self::install::Installation;
use crate::{Error, Home, Result};

static FIRST_PARTY: EmbeddedFiles = include!(concat!(env!("OUT_DIR"), "/registry.rs"));

/// The user's packages. A method that fails has changed none of them.
#[derive(Debug)]
pub struct Packages {
    home: Home,
    inventory: Inventory,
    /// Looked in before the first-party one.
    registry: Option<PathBuf>,
}

impl Packages {
    /// Reads nothing yet.
    pub fn new(home: Home) -> Self {
        Self { inventory: home.inventory(), home, registry: None }
    }

    /// Also looks for names in the registry in this folder. Fails on a URL.
    pub fn with_registry(self, folder: &Path) -> Result<Self> {
        Ok(Self { registry: Some(registry_folder(folder)?), ..self })
    }

    /// Removes a package and its grants, and returns its version. Fails if it is not installed.
    pub fn uninstall(&self, name: &str) -> Result<String> {
        Ok(self.inventory.uninstall(&parse_name(name)?)?.to_string())
    }
}

/// What a package must fit to run here.
pub(crate) fn this_host() -> Host {
    // Cargo has checked the version, and a pre-release runs what its release will.
    let version = Version::parse(env!("CARGO_PKG_VERSION")).unwrap_or(Version::new(0, 0, 0));
    Host {
        version: Version::new(version.major, version.minor, version.patch),
        interface: harness_sandbox::INTERFACE_VERSION,
    }
}

fn first_party() -> Registry {
    Registry::Embedded(FIRST_PARTY)
}

fn parse_name(name: &str) -> Result<PackageName> {
    name.parse().map_err(Error::usage)
}

fn registry_folder(folder: &Path) -> Result<PathBuf> {
    if folder.to_string_lossy().contains("://") {
        return Err(Error::usage(
            "this release reads a registry only from a folder\nDownload or clone it, and name that folder.",
        ));
    }
    Ok(std::path::absolute(folder)?)
}
