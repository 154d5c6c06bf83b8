//! Lists what each package may use, and lets the user restrict that.

use harness_base::{Error, Result};
use harness_packaging::{Capabilities, Narrowing, PackageName, Right};
use serde::Serialize;

use super::{InUse, Packages};
use crate::input::{parse, parse_all};

/// What a package may use.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Grant {
    /// The package's name.
    pub name: String,
    /// Its version.
    pub version: String,
    /// The capabilities that its calls get.
    pub capabilities: Capabilities,
    /// The capabilities that it declares but does not get on any path.
    pub withheld: Capabilities,
    /// Who narrowed it: `user`, and the path of each `harness.toml` whose pin does.
    pub narrowed_by: Vec<String>,
    /// What it declares but does not get, paths included, on one line.
    #[serde(skip)]
    pub withheld_in_short: Option<String>,
}

impl Packages {
    /// Returns the grant of one package or, with `None`, of every package in use here.
    pub async fn grants(&self, name: Option<&str>) -> Result<Vec<Grant>> {
        let packages = match name {
            Some(name) => vec![self.find_package(&parse(name)?).await?],
            None => self.in_use().await?,
        };
        let grant = |InUse { package, capabilities, narrowers, .. }| Grant {
            name: package.manifest.package.name.to_string(),
            version: package.manifest.package.version.to_string(),
            withheld: package.manifest.capabilities.beyond_ignoring_paths(&capabilities),
            withheld_in_short: package.manifest.capabilities.surplus_in_short(&capabilities),
            narrowed_by: narrowers.iter().map(|(by, _)| by.name()).collect(),
            capabilities,
        };
        Ok(packages.into_iter().map(grant).collect())
    }

    /// Restricts each capability that `rights` name to those rights, such as `files=read`. This
    /// applies to every version of the package, in every project. Fails if that would be more than
    /// the package has.
    pub async fn narrow(&self, name: &str, rights: &[String]) -> Result<()> {
        self.restrict(name, rights, Narrowing::keep_only).await?;
        self.warn_of_useless_paths(&parse_all(rights)?);
        Ok(())
    }

    /// Revokes `rights`, such as `process` or `files=write`, or all rights if the list is empty.
    pub async fn revoke(&self, name: &str, rights: &[String]) -> Result<()> {
        self.restrict(name, rights, Narrowing::revoke).await
    }

    /// Restores every right that was narrowed or revoked.
    pub fn reset_grant(&self, name: &str) -> Result<()> {
        self.inventory.narrow(&parse(name)?, |narrowing| {
            *narrowing = Narrowing::default();
            Ok(())
        })
    }

    async fn restrict(
        &self,
        name: &str,
        rights: &[String],
        change: fn(&mut Narrowing, &[Right], &Capabilities) -> Result<(), String>,
    ) -> Result<()> {
        let name = parse(name)?;
        let rights = parse_all(rights)?;
        // This holds in every project, so what this one's pins take does not count.
        let granted = self.find_package(&name).await?.granted;
        self.inventory.narrow(&name, |narrowing| {
            let now = narrowing.apply(&granted);
            change(narrowing, &rights, &now).map_err(|cause| {
                Error::usage(format_args!("the grant of {name} was not changed: {cause}"))
                    .with_hint(format_args!(
                        "It has: {}. `harness grants reset {name}` gives back what you took.",
                        now.in_short()
                    ))
            })
        })
    }

    /// Warns of each path among `rights` that gives nothing in this project, as after a typo.
    pub(super) fn warn_of_useless_paths(&self, rights: &[Right]) {
        let paths: Vec<_> = rights.iter().filter(|right| right.is_path()).cloned().collect();
        let paths = Capabilities::from_rights(&paths).ok().and_then(|it| it.paths);
        for path in paths.unwrap_or_default().iter() {
            let named = self.project.folder.join(path);
            match named.canonicalize() {
                Ok(real) if real == named => {}
                Ok(real) => self.reporter.warn(format_args!(
                    "{path} goes through a symlink, so it grants nothing here\nName where it leads: {}",
                    real.strip_prefix(&self.project.folder).unwrap_or(&real).display()
                )),
                Err(_) => self.reporter.warn(format_args!("{path} does not exist in this project")),
            }
        }
    }

    /// Returns the package's version that is in use here, or else the one that is installed.
    pub(super) async fn find_package(&self, name: &PackageName) -> Result<InUse> {
        let pinned =
            if self.project.lock.get(name).is_some() { self.in_use().await? } else { Vec::new() };
        if let Some(package) = pinned.into_iter().find(|it| it.name() == name) {
            return Ok(package);
        }
        let (state, mut installed) = self.installed().await?;
        if state.get(name).is_none() {
            self.add_drop_ins(&state, &mut installed).await;
        }
        let package = installed.into_iter().find(|it| it.name() == name);
        let mut package = package.ok_or_else(|| harness_packaging::not_installed(name))?;
        self.apply_pin_limits(&mut package);
        Ok(package)
    }
}
