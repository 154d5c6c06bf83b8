//! Publishes and yanks packages.

use std::path::Path;

use harness_base::{Error, Result};
use harness_packaging::{Location, PackageName};
use harness_registries::{Publication, PublishOptions, Registries, check_writable};
use semver::Version;

use super::{Author, Built, dist};
use crate::input::parse;

impl Author {
    /// Builds a package, or reads an archive, and adds it to a registry. A folder is created if needed.
    /// If no two builds are alike, the last one of the same files is taken. Fails if the registry has a
    /// different archive under the same version.
    pub async fn publish(
        &self,
        path: &Path,
        registry: &str,
        options: &PublishOptions,
    ) -> Result<Built> {
        let root = writable_registry(registry)?;
        let archive = match dist::unchanged(path) {
            Some((file, last)) => self.rebuild_or_keep(path, &file, last).await?,
            None => self.build_archive(path).await?,
        };
        let (publication, signer) = self.registries().publish(&root, &archive, options).await?;
        let about = &archive.package().manifest.package;
        let place = root.name_of_archive(&about.name, &about.version);
        let built = Built::of(&archive, place.into(), publication != Publication::Unchanged);
        Ok(Built { signer: signer.map(|it| it.to_string()), ..built })
    }

    /// Withdraws `NAME@VERSION` for a reason, which may be empty. With `None`, restores it. Lock files
    /// that name it keep working.
    pub async fn yank(&self, release: &str, registry: &str, reason: Option<&str>) -> Result<()> {
        let (name, version) = parse_release(release)?;
        self.registries().set_yanked(&writable_registry(registry)?, &name, &version, reason).await
    }

    /// Like [`Self::yank`], with no reason, for a caller that cannot wait. Fails unless the registry is a
    /// folder.
    pub fn set_yanked(&self, release: &str, registry: &str, yanked: bool) -> Result<()> {
        let (name, version) = parse_release(release)?;
        let Location::Folder(folder) = writable_registry(registry)? else {
            return Err(Error::usage("that registry is no folder").with_hint("Use `yank`."));
        };
        self.registries().set_yanked_in_folder(&folder, &name, &version, yanked.then_some(""))
    }

    /// An author's commands run with the author's own rights, so no folder on PATH is left out.
    fn registries(&self) -> Registries {
        Registries::new(&self.home, Vec::new(), false, self.reporter.clone())
    }
}

fn writable_registry(registry: &str) -> Result<Location> {
    let wrong = |cause| Error::usage(format_args!("--registry is wrong: {cause}"));
    match Location::from_argument(registry).map_err(wrong)? {
        Location::Folder(root) => Ok(Location::Folder(std::path::absolute(root)?)),
        root => check_writable(&root).map(|()| root),
    }
}

fn parse_release(release: &str) -> Result<(PackageName, Version)> {
    let (name, version) = release.split_once('@').unwrap_or((release, ""));
    let version = version.parse().map_err(|_| {
        Error::usage(format_args!("{release:?} names no whole version"))
            .with_hint("Write it like notes@1.2.0.")
    })?;
    Ok((parse(name)?, version))
}
