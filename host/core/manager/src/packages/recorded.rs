//! Recovers the packages that a stored session used.

use harness_base::{Error, Result};
use harness_first_party::INDEX;
use harness_fs::Digest;
use harness_packaging::{Archive, Package, PackageName, Source, State, path_in_registry, python};
use harness_session::PackageUsed;
use semver::Version;

use super::{InUse, Packages};
use crate::input::parse;

impl Packages {
    /// Returns the exact packages that a session used, each with the current grant for its name.
    pub async fn as_recorded(&self, recorded: &[PackageUsed]) -> Result<Vec<InUse>> {
        let mut current = self.prepare().await?;
        let state = self.inventory.state()?;
        self.add_for_run(&used_without_install(recorded, &state), &state, &mut current)?;
        let mut packages = Vec::new();
        let command = if self.project.has_pins() { "pin" } else { "install" };
        for PackageUsed { name, version, sha256, source } in recorded {
            let unavailable = |cause: &str| {
                Error::failed(format_args!(
                    "the session had {name} {version}, with the sha256 {sha256}, which {cause}"
                ))
                .with_hint(match source.strip_prefix("link+").filter(|it| python::is_script(it.as_ref())) {
                    Some(file) => format!("Restore {file}, and have it in use again."),
                    None => format!("Install it again, from {source}: `harness {command} {name}@={version}`."),
                })
            };
            let at = current.iter().position(|it| it.name().as_str() == name);
            let mut in_use =
                current.swap_remove(at.ok_or_else(|| unavailable("is no longer in use"))?);
            let digest = sha256.parse().map_err(|_| unavailable("is no sha256"))?;
            if in_use.package.digest != digest {
                let source = parse(source).unwrap_or(in_use.source.clone());
                let version = version.parse().map_err(Error::from_source)?;
                let stored = match in_use.store.package(digest) {
                    Ok(package) => Some(package),
                    Err(_) => self.recover(&in_use.package, version, digest, &source).await,
                };
                in_use.package =
                    stored.ok_or_else(|| unavailable("is not stored and cannot be fetched"))?;
                in_use.package.manifest.package.name = parse(name)?;
                in_use.capabilities =
                    in_use.package.manifest.capabilities.within(&in_use.capabilities);
            }
            packages.push(in_use);
        }
        Ok(packages)
    }

    /// Gets another version of `current` from the store, or else from its source.
    async fn recover(
        &self,
        current: &Package,
        version: Version,
        sha256: Digest,
        source: &Source,
    ) -> Option<Package> {
        let name = &current.manifest.package.name;
        if !self.inventory.store().has(sha256) {
            let path = path_in_registry(name, &version);
            let bytes = match source {
                Source::FirstParty => harness_first_party::file(&path)?.to_vec(),
                Source::Registry(root) => {
                    self.registries.download(root, name, &version, sha256).await.ok()?
                }
                Source::Path(_) | Source::Link(_) => return None,
            };
            let bytes = Some(bytes).filter(|bytes| Digest::of(bytes) == sha256)?;
            self.inventory.keep([&Archive::open(bytes, path).ok()?]).ok()?;
        }
        self.inventory.store().package(sha256).ok()
    }
}

/// Names the first-party packages that the session may have used without installing them.
fn used_without_install(recorded: &[PackageUsed], state: &State) -> Vec<String> {
    let is_available = |name: PackageName| {
        harness_first_party::has(&name)
            && !INDEX.default.contains(&name)
            && !state.uninstalled.contains(&name)
    };
    let first_party = recorded.iter().filter(|it| it.source == Source::FirstParty.to_string());
    first_party.map(|it| it.name.clone()).filter(|it| it.parse().is_ok_and(is_available)).collect()
}
