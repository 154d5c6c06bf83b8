//! Listing and verifying the packages that are here.

use harness_base::Result;
use harness_packaging::Capabilities;
use serde::Serialize;

use super::{InUse, Packages, StoredPackage, listed};
use crate::input::parse;

/// A package that is in use.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// Its name.
    pub name: String,
    /// Its version.
    pub version: String,
    /// The author's one-line description.
    pub description: String,
    /// The SHA-256 of its archive.
    pub sha256: String,
    /// Its source: `first-party`, `registry+FOLDER`, `registry+URL`, `path+PATH` or `link+PATH`.
    pub source: String,
    /// Whether it is in use because the project's lock names it.
    pub pinned: bool,
    /// The capabilities that it declares, limited to what the user granted.
    pub capabilities: Capabilities,
    /// The names of its tools.
    pub tools: Vec<String>,
}

/// The result of checking a stored package against its SHA-256.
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
    pub(super) fn of(InUse { package, source, capabilities, is_pinned, .. }: &InUse) -> Self {
        let about = &package.manifest.package;
        Self {
            name: about.name.to_string(),
            version: about.version.to_string(),
            description: about.description.clone(),
            sha256: package.digest.to_string(),
            source: source.to_string(),
            pinned: *is_pinned,
            capabilities: capabilities.clone(),
            tools: package.tool_names(),
        }
    }
}

impl Packages {
    /// Lists the packages in use in this project, sorted by name. Fails if one cannot be read.
    pub async fn list(&self) -> Result<Vec<Summary>> {
        let packages = self.in_use().await?;
        if self.project.has_pins() {
            let mut others = self.inventory.state()?.installed;
            others.retain(|installed| self.project.lock.get(&installed.name).is_none());
            let installed = others.iter().map(|installed| installed.name.to_string());
            let names = listed(installed.chain(self.unpinned_drop_ins()), ", ");
            if !names.is_empty() {
                self.reporter
                    .note(format_args!("Installed, but not pinned in this project: {names}."));
            }
        }
        Ok(packages.iter().map(Summary::of).collect())
    }

    /// Checks every stored byte of one package, or of all that are installed or pinned here.
    pub fn verify(&self, name: Option<&str>) -> Result<Vec<Verdict>> {
        let mut packages = self.stored_here()?;
        for installed in self.inventory.state()?.installed.iter().map(StoredPackage::installed) {
            if !packages.contains(&installed) {
                packages.push(installed);
            }
        }
        if let Some(name) = name.map(parse).transpose()? {
            packages.retain(|package| package.name == name);
            if packages.is_empty() {
                return Err(harness_packaging::not_installed(&name));
            }
        }
        let judge = |StoredPackage { name, version, sha256 }| Verdict {
            name: name.to_string(),
            version: version.to_string(),
            sha256: sha256.to_string(),
            problem: self.inventory.store().verify(sha256).err().map(|it| it.to_string()),
        };
        Ok(packages.into_iter().map(judge).collect())
    }
}
