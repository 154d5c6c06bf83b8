//! Gets the archive with a given sha256: from the store if it is there, and else from its source.

use harness_packaging::{
    Archive, Exact, INDEX_FILE, LOCK_FILE, MAX_ARCHIVE_MIB, Source, path_in_registry,
};

use super::download::Failure;
use super::registries::unread;
use super::solve::if_moved;
use super::{Packages, first_party, this_host};
use crate::{Error, Result};

impl Packages {
    /// Fails unless it is all that `package` says. Nothing is stored.
    pub(super) async fn fetch(&self, package: &Exact) -> Result<Archive> {
        first_party::check(package)?;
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
            Source::FirstParty => first_party::archive(package),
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
                            return Ok(package.open(bytes, root.name_of(&path), &listed_in)?);
                        }
                        Err(cause) if root == own => failure = cause,
                        Err(_) => {}
                    }
                }
                let moved = if is_locked {
                    format!("\n{}", if_moved(&package.name))
                } else {
                    String::new()
                };
                Err(Error::failed(format_args!("{}{moved}", unread(own, &path, failure))))
            }
        }
    }

    /// Packs a locked package from its path again. Fails if that has changed.
    pub(super) async fn repack(&self, package: &Exact) -> Result<Archive> {
        let (Source::Path(path) | Source::Link(path)) = &package.source else {
            return Err(Error::failed(format_args!("{package} has no path")));
        };
        let archive = self.author.pack(path, &package.capabilities).await?;
        let (actual, expected) = (archive.package().digest, package.sha256);
        if actual != expected {
            return Err(Error::failed(format_args!(
                "{} has changed: it packs to the sha256 {actual}, but {LOCK_FILE} lists {expected}\n\
                 If the change is wanted, run `harness update {}`. Or else restore it.",
                path.display(),
                package.name
            )));
        }
        package.check(archive.package(), LOCK_FILE)?;
        Ok(archive)
    }
}

/// An index may be wrong about what fits, and a path has none.
pub(super) fn check_fit(archive: &Archive, source: &Source) -> Result<()> {
    let Some(objection) = this_host().objection_to_package(archive.package()) else {
        return Ok(());
    };
    Err(Error::failed(format_args!(
        "{source}: {} {objection}\nUse a version of the package that fits, or another harness.",
        Exact::of(archive.package(), source.clone())
    )))
}
