//! The packages that a stored session had.

use harness_agent::PackageUsed;
use harness_packaging::{Archive, Digest, MAX_ARCHIVE_MIB, Package, Source, path_in_registry};
use semver::Version;

use super::{InUse, Packages, first_party, parse};
use crate::{Error, Result};

impl Packages {
    /// The very packages that a session had, each with what is granted to that name today.
    pub(crate) async fn as_recorded(&self, recorded: &[PackageUsed]) -> Result<Vec<InUse>> {
        let (mut today, mut packages) = (self.prepare().await?, Vec::new());
        let command = if self.project.has_pins() { "pin" } else { "install" };
        for PackageUsed { name, version, sha256, source } in recorded {
            let lack = |cause: &str| {
                Error::failed(format_args!(
                    "the session had {name} {version}, with the sha256 {sha256}, which {cause}\n\
                     Install it again, from {source}: `harness {command} {name}@={version}`."
                ))
            };
            let at = today.iter().position(|it| it.name().as_str() == name);
            let mut in_use = today.swap_remove(at.ok_or_else(|| lack("is no longer in use"))?);
            let digest = parse(sha256)?;
            if in_use.package.digest != digest {
                let source = parse(source).unwrap_or(in_use.source.clone());
                let version = version.parse().map_err(Error::failed)?;
                let stored = self.recover(&in_use.package, version, digest, &source).await;
                in_use.package =
                    stored.ok_or_else(|| lack("is not stored and cannot be fetched"))?;
                in_use.capabilities =
                    in_use.package.manifest.capabilities.within(&in_use.capabilities);
            }
            packages.push(in_use);
        }
        Ok(packages)
    }

    /// Another version of `today`, from the store or else its source.
    async fn recover(
        &self,
        today: &Package,
        version: Version,
        sha256: Digest,
        source: &Source,
    ) -> Option<Package> {
        let name = &today.manifest.package.name;
        if !self.inventory.store().has(sha256) {
            let path = path_in_registry(name, &version);
            let bytes = match source {
                Source::FirstParty => first_party::file(&path)?.to_vec(),
                Source::Registry(root) => {
                    self.registries.file(root, &path, MAX_ARCHIVE_MIB).await.ok()?
                }
                Source::Path(_) | Source::Link(_) => return None,
            };
            let bytes = Some(bytes).filter(|bytes| Digest::of(bytes) == sha256)?;
            self.inventory.keep([&Archive::open(bytes, path).ok()?]).ok()?;
        }
        self.inventory.store().package(sha256).ok()
    }
}
