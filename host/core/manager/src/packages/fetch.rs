//! Gets the archive with a given sha256: from the store if it is there, and else from its source.

use harness_base::{Error, Result, lock};
use harness_fs::LOCK_FILE;
use harness_packaging::{Archive, Location, LockedPackage, Source};
use harness_registries::concurrently;

use super::solve::with_moved_hint;
use super::{Packages, this_host};
use crate::author::Style;

impl Packages {
    /// Fetches several packages at a time. Fails if any of them fails.
    pub(super) async fn fetch_all(&self, packages: &[&LockedPackage]) -> Result<Vec<Archive>> {
        concurrently(packages.iter().map(|package| self.fetch(package)).collect()).await
    }

    /// Returns the package's archive, without storing it. Fails unless it matches all of `package`, its
    /// signer included.
    pub(super) async fn fetch(&self, package: &LockedPackage) -> Result<Archive> {
        harness_first_party::check(package)?;
        let listed_in = match &package.source {
            Source::Registry(root) if !self.project.lock.packages().contains(package) => {
                root.name_of_listing(&package.name)
            }
            _ => LOCK_FILE.to_owned(),
        };
        let store = self.inventory.store();
        let stored = || store.has_checked(package).then(|| store.archive(package.sha256).ok())?;
        let just_packed = lock(&self.packed_components).remove(&package.sha256);
        let archive = match (just_packed.or_else(stored), &package.source) {
            (Some(archive), _) => package.check(archive.package(), &listed_in).map(|()| archive),
            (None, Source::FirstParty) => harness_first_party::archive(package),
            (None, Source::Path(_) | Source::Link(_)) => self.repack(package).await,
            (None, Source::Registry(own)) => self.fetch_published(own, package, &listed_in).await,
        };
        Ok(archive?.checked_for(package.signer))
    }

    async fn fetch_published(
        &self,
        own: &Location,
        package: &LockedPackage,
        listed_in: &str,
    ) -> Result<Archive> {
        let (root, bytes) = match listed_in {
            LOCK_FILE => self.download_from_any(own, package).await?,
            _ => (own.clone(), self.download_checked(own, package, listed_in).await?),
        };
        let archive = match package.component_sha256 {
            Some(_) => self.archive_of_component(&root, package, bytes).await?,
            None => Archive::open(bytes, root.name_of_archive(&package.name, &package.version))?,
        };
        package.check(archive.package(), listed_in).map(|()| archive)
    }

    /// A lock vouches for the bytes, so any registry may stand in as a mirror. Other bytes in the package's
    /// own registry are an error all the same.
    async fn download_from_any(
        &self,
        own: &Location,
        package: &LockedPackage,
    ) -> Result<(Location, Vec<u8>)> {
        let roots =
            [&self.given_registries[..], std::slice::from_ref(own), &self.known_registries()]
                .concat();
        let mut failure = Error::failed("no registry has it");
        for (_, root) in roots.iter().enumerate().filter(|(at, it)| !roots[..*at].contains(it)) {
            match self.download(root, package).await {
                Ok(bytes) => match self.check_download(root, package, &bytes, LOCK_FILE).await {
                    Ok(()) => return Ok((root.clone(), bytes)),
                    Err(error) if root == own => return Err(error),
                    Err(error) => self
                        .reporter
                        .warn(format_args!("a mirror is passed over: {}", error.message())),
                },
                Err(error) if root == own => failure = error,
                Err(_) => {}
            }
        }
        Err(with_moved_hint(failure, &package.name))
    }

    pub(super) async fn download_checked(
        &self,
        root: &Location,
        package: &LockedPackage,
        listed_in: &str,
    ) -> Result<Vec<u8>> {
        let bytes = self.download(root, package).await?;
        self.check_download(root, package, &bytes, listed_in).await.map(|()| bytes)
    }

    async fn download(&self, root: &Location, package: &LockedPackage) -> Result<Vec<u8>> {
        let LockedPackage { name, version, .. } = package;
        self.registries.download(root, name, version, package.published_sha256()).await
    }

    /// Checks the sha256 and the signature of a download, before a byte of it is parsed.
    async fn check_download(
        &self,
        root: &Location,
        package: &LockedPackage,
        bytes: &[u8],
        listed_in: &str,
    ) -> Result<()> {
        package.check_bytes(
            bytes,
            &root.name_of_archive(&package.name, &package.version),
            listed_in,
        )?;
        self.registries.check_signature(root, package, bytes, listed_in).await
    }

    /// Packs a locked package from its path again. Fails if that has changed.
    pub(super) async fn repack(&self, package: &LockedPackage) -> Result<Archive> {
        let (Source::Path(path) | Source::Link(path)) = &package.source else {
            return Err(Error::failed(format_args!("{package} has no path")));
        };
        let expected = package.sha256;
        let is_expected = |archive: &Archive| archive.package().digest == expected;
        let mut packed = self.author.pack(path, &package.capabilities).await;
        if !packed.as_ref().is_ok_and(is_expected) {
            let older = self.author.pack_in_style(path, &package.capabilities, Style::FirstRelease);
            packed = older.await.ok().filter(is_expected).map_or(packed, Ok);
        }
        let archive = packed?;
        let actual = archive.package().digest;
        if actual != expected {
            return Err(Error::failed(format_args!(
                "{} has changed: it packs to the sha256 {actual}, but {LOCK_FILE} lists {expected}",
                path.display()
            ))
            .with_hint(format_args!(
                "If the change is wanted, run `harness update {}`. Or else restore it.",
                package.name
            )));
        }
        package.check(archive.package(), LOCK_FILE)?;
        Ok(archive)
    }
}

/// Fails if the archive cannot run on this host. The archive itself is checked, because an index
/// may be wrong and a path has no index.
pub(super) fn check_fit(archive: &Archive, source: &Source) -> Result<()> {
    let Some(incompatibility) = this_host().package_incompatibility(archive.package()) else {
        return Ok(());
    };
    Err(Error::failed(format_args!(
        "{source}: {} {incompatibility}",
        LockedPackage::of(archive.package(), source.clone())
    ))
    .with_hint("Use a version of the package that fits, or another harness."))
}
