//! Gets the archive with a given sha256: from the store if it is there, and else from its source.

use harness_base::{Error, Result};
use harness_fs::LOCK_FILE;
use harness_packaging::{
    Archive, INDEX_FILE, LockedPackage, MAX_ARCHIVE_MIB, Source, path_in_registry,
};

use super::download::Failure;
use super::registries::read_error;
use super::solve::moved_hint;
use super::{Packages, this_host};
use crate::author::Style;

impl Packages {
    /// Returns the package's archive, without storing it. Fails unless it matches all of `package`.
    pub(super) async fn fetch(&self, package: &LockedPackage) -> Result<Archive> {
        harness_first_party::check(package)?;
        let listed_in = match &package.source {
            Source::Registry(root) if !self.project.lock.packages().contains(package) => {
                root.name_of(INDEX_FILE)
            }
            _ => LOCK_FILE.to_owned(),
        };
        if let Ok(archive) = self.inventory.store().archive(package.sha256) {
            package.check(archive.package(), &listed_in)?;
            return Ok(archive);
        }
        match &package.source {
            Source::FirstParty => harness_first_party::archive(package),
            Source::Path(_) | Source::Link(_) => self.repack(package).await,
            Source::Registry(own) => {
                let path = path_in_registry(&package.name, &package.version);
                // A lock vouches for the bytes, so any registry may stand in as a mirror.
                let is_locked = listed_in == LOCK_FILE;
                let mut roots: Vec<_> = self
                    .registries
                    .given
                    .iter()
                    .filter(|_| is_locked)
                    .chain([own])
                    .cloned()
                    .collect();
                roots.extend(self.known_registries().into_iter().filter(|_| is_locked));
                let mut failure = Failure::Missing;
                for (_, root) in
                    roots.iter().enumerate().filter(|(at, root)| !roots[..*at].contains(root))
                {
                    match self.registries.file(root, &path, MAX_ARCHIVE_MIB).await {
                        Ok(bytes) => {
                            return package.open(bytes, root.name_of(&path), &listed_in);
                        }
                        Err(cause) if root == own => failure = cause,
                        Err(_) => {}
                    }
                }
                let error = read_error(own, &path, failure);
                Err(if is_locked { error.with_hint(moved_hint(&package.name)) } else { error })
            }
        }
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
