//! What each package may use, and how the user gives it less.

use harness_packaging::{Capabilities, Narrowing, PackageName, Right};
use serde::Serialize;

use super::{InUse, Packages, parse, parse_all};
use crate::{Error, Result};

/// What a package may use.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Grant {
    /// The package's name.
    pub name: String,
    /// Its version.
    pub version: String,
    /// What its calls get.
    pub capabilities: Capabilities,
    /// What it declares, and does not get.
    pub withheld: Capabilities,
}

impl Packages {
    /// Of one package, or of all that are in use here.
    pub async fn grants(&self, name: Option<&str>) -> Result<Vec<Grant>> {
        let packages = match name {
            Some(name) => vec![self.one(&parse(name)?).await?],
            None => self.in_use().await?,
        };
        let grant = |InUse { package, capabilities, .. }| Grant {
            name: package.manifest.package.name.to_string(),
            version: package.manifest.package.version.to_string(),
            withheld: package.manifest.capabilities.beyond(&capabilities),
            capabilities,
        };
        Ok(packages.into_iter().map(grant).collect())
    }

    /// Cuts each capability that `rights` name down to them, such as `files=read`, in every version
    /// and project. Fails if that would be more than the package has.
    pub async fn narrow(&self, name: &str, rights: &[String]) -> Result<()> {
        self.take(name, rights, Narrowing::keep_only).await
    }

    /// Takes these away, such as `process` or `files=write`, or with none, everything.
    pub async fn revoke(&self, name: &str, rights: &[String]) -> Result<()> {
        self.take(name, rights, Narrowing::revoke).await
    }

    /// Gives back all that was narrowed or revoked.
    pub fn reset_grant(&self, name: &str) -> Result<()> {
        self.inventory.narrow(&parse(name)?, |narrowing| {
            *narrowing = Narrowing::default();
            Ok(())
        })
    }

    async fn take(
        &self,
        name: &str,
        rights: &[String],
        change: fn(&mut Narrowing, &[Right], &Capabilities) -> Result<(), String>,
    ) -> Result<()> {
        let (name, rights) = (parse(name)?, parse_all(rights)?);
        let now = self.one(&name).await?.capabilities;
        self.inventory.narrow(&name, |narrowing| {
            change(narrowing, &rights, &narrowing.apply(&now)).map_err(|cause| {
                Error::usage(format_args!(
                    "the grant of {name} was not changed: {cause}\n\
                     It has: {}. `harness grants reset {name}` gives back what you took.",
                    now.in_short()
                ))
            })
        })
    }

    /// The version in use here, or else the one that is installed.
    pub(super) async fn one(&self, name: &PackageName) -> Result<InUse> {
        let pinned =
            if self.project.lock.get(name).is_some() { self.in_use().await? } else { Vec::new() };
        if let Some(package) = pinned.into_iter().find(|it| it.name() == name) {
            return Ok(package);
        }
        let installed = self.installed().await?.1.into_iter().find(|it| it.name() == name);
        installed.ok_or_else(|| harness_packaging::Error::NotInstalled(name.clone()).into())
    }
}
