//! Makes packages of the bare components in OCI registries.
//!
//! Such a component has no archive, so each machine packs one, as it does for a file in the project. The
//! lock has the sha256 of both.

use harness_base::{Error, Result, lock};
use harness_packaging::{Archive, Capabilities, Location, LockedPackage, Source};

use super::Packages;
use super::solve::Problem;

impl Packages {
    /// Packs each chosen release that is still only a component. It gets the grant that the user gave,
    /// or else that of the version in use.
    pub(super) async fn pack_components(
        &self,
        problem: &Problem,
        chosen: &mut [LockedPackage],
    ) -> Result<()> {
        for package in chosen {
            let given = problem.grants.get(&package.name);
            if given.is_some() && package.component_sha256.is_none() {
                return Err(grant_refused());
            }
            let held = problem.held.get(&package.name);
            let held =
                held.filter(|it| it.component_sha256.is_some() && it.source == package.source);
            let grant = given.or(held.map(|it| &it.capabilities)).cloned().unwrap_or_default();
            self.pack_component(package, grant, held).await?;
        }
        Ok(())
    }

    /// Completes the entry of a component that was not packed yet, and keeps its archive for `fetch`.
    pub(super) async fn pack_component(
        &self,
        package: &mut LockedPackage,
        grant: Capabilities,
        held: Option<&LockedPackage>,
    ) -> Result<()> {
        let Source::Registry(root) = package.source.clone() else { return Ok(()) };
        if package.component_sha256 != Some(package.sha256) {
            return Ok(());
        }
        package.capabilities = grant;
        if let Some(held) =
            held.filter(|it| **it == LockedPackage { sha256: it.sha256, ..package.clone() })
        {
            package.sha256 = held.sha256;
            return Ok(());
        }
        let wasm =
            self.download_checked(&root, package, &root.name_of_listing(&package.name)).await?;
        let archive = self.archive_of_component(&root, package, wasm).await?;
        package.sha256 = archive.package().digest;
        lock(&self.packed_components).insert(package.sha256, archive);
        Ok(())
    }

    pub(super) async fn archive_of_component(
        &self,
        root: &Location,
        package: &LockedPackage,
        wasm: Vec<u8>,
    ) -> Result<Archive> {
        let file = root.name_of_archive(&package.name, &package.version);
        self.author.pack_download(package, &file, wasm).await
    }
}

/// The error for `--grant` with a package that has a manifest.
pub(super) fn grant_refused() -> Error {
    Error::usage("--grant is for a bare component, FILE.wasm, or for FILE.py")
        .with_hint("Any other package says what it needs. `harness grants narrow` gives it less.")
}
