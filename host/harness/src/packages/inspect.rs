//! Listing, describing and verifying packages.

use harness_packaging::{Capabilities, Installed, Package, Release, Request, Source};
use serde::Serialize;

use super::{Packages, parse_name, this_host};
use crate::{Error, Result};

/// An installed package.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// Its name.
    pub name: String,
    /// Its version.
    pub version: String,
    /// One line, by its author.
    pub description: String,
    /// Of its archive.
    pub sha256: String,
    /// `first-party`, `registry+FOLDER` or `path+PATH`.
    pub source: String,
    /// What it declares, cut down to what the user granted.
    pub capabilities: Capabilities,
    /// The names of its tools.
    pub tools: Vec<String>,
}

/// All that is known of a package.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Info {
    /// Its name.
    pub name: String,
    /// The version in use, if any.
    pub installed: Option<Summary>,
    /// What its registry has, newest first.
    pub versions: Vec<Available>,
}

/// A version in a registry.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Available {
    /// Its entry in the index.
    #[serde(flatten)]
    pub release: Release,
    /// Why it cannot run here, if it cannot.
    pub unfit: Option<String>,
}

/// Whether an installed package still is what its sha256 says.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Verdict {
    /// Its name.
    pub name: String,
    /// Its version.
    pub version: String,
    /// What its archive must hash to.
    pub sha256: String,
    /// What is wrong with it, if anything.
    pub problem: Option<String>,
}

impl Summary {
    pub(super) fn of(package: &Package, source: &Source, granted: &Capabilities) -> Self {
        let about = &package.manifest.package;
        Self {
            name: about.name.to_string(),
            version: about.version.to_string(),
            description: about.description.clone(),
            sha256: package.digest.to_string(),
            source: source.to_string(),
            capabilities: package.manifest.capabilities.within(granted),
            tools: package.contents.tools.iter().map(|tool| tool.name.clone()).collect(),
        }
    }
}

impl Packages {
    /// The installed packages, by name. Fails if one cannot be read.
    pub fn list(&self) -> Result<Vec<Summary>> {
        self.inventory.installed()?.iter().map(|installed| self.summary(installed)).collect()
    }

    /// Fails if the package is neither installed nor in a registry.
    pub fn info(&self, name: &str) -> Result<Info> {
        let request: Request = name.parse().map_err(Error::usage)?;
        let installed = self
            .inventory
            .installed()?
            .into_iter()
            .find(|installed| installed.name == request.name);
        let (registry, index) = self.registry_for(&request)?;
        let host = this_host();
        let describe = |release: &Release| Available {
            unfit: host.objection(release),
            release: release.clone(),
        };
        let mut versions: Vec<_> = index.releases_of(&request.name).map(describe).collect();
        if installed.is_none() && versions.is_empty() {
            // For its message, which suggests a name.
            host.resolve(&index, &registry.index_name(), &request)?;
        }
        versions.sort_by(|a, b| b.release.version.cmp(&a.release.version));
        let installed = installed.map(|installed| self.summary(&installed)).transpose()?;
        Ok(Info { name: request.name.to_string(), installed, versions })
    }

    /// Checks every stored byte of one installed package, or of all.
    pub fn verify(&self, name: Option<&str>) -> Result<Vec<Verdict>> {
        let mut installed = self.inventory.installed()?;
        if let Some(name) = name.map(parse_name).transpose()? {
            installed.retain(|package| package.name == name);
            if installed.is_empty() {
                return Err(harness_packaging::Error::NotInstalled(name).into());
            }
        }
        let judge = |package: Installed| Verdict {
            name: package.name.to_string(),
            version: package.version.to_string(),
            sha256: package.sha256.to_string(),
            problem: self
                .inventory
                .store()
                .verify(package.sha256)
                .err()
                .map(|problem| problem.to_string()),
        };
        Ok(installed.into_iter().map(judge).collect())
    }

    fn summary(&self, installed: &Installed) -> Result<Summary> {
        Ok(Summary::of(&self.inventory.package(installed)?, &installed.source, &installed.granted))
    }
}
