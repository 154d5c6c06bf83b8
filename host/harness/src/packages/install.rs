//! Installing: find the package, check that it fits, ask the user, and only then write.

use std::path::Path;

use harness_packaging::{
    Archive, Index, Installed, MANIFEST_FILE, Manifest, Registry, Request, Source,
};
use semver::Version;
use serde::Serialize;

use super::{Packages, Summary, first_party, this_host};
use crate::{Error, PermissionRequest, Permissions, Result};

/// What an install did.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Installation {
    /// The package now in use.
    #[serde(flatten)]
    pub package: Summary,
    /// False if these very bytes were installed already, and whole.
    pub changed: bool,
    /// What the user should know of it.
    pub warnings: Vec<String>,
}

impl Packages {
    /// Installs `NAME[@RANGE]`, or the package folder or archive at a path. Any but a first-party
    /// package needs the user's consent. No code of the package runs outside the sandbox.
    pub async fn install(
        &self,
        target: &str,
        permissions: &dyn Permissions,
    ) -> Result<Installation> {
        let path = Path::new(target);
        let (archive, source) = if !self.is_path(target)? {
            self.fetch(&target.parse().map_err(Error::usage)?)?
        } else if path.is_file() {
            (Archive::read(path)?, Source::Path(fs_err::canonicalize(path)?))
        } else {
            let (manifest, source) =
                (Manifest::read(path)?, Source::Path(fs_err::canonicalize(path)?));
            self.admit(
                &manifest,
                None,
                &source,
                &path.join(MANIFEST_FILE).display().to_string(),
                permissions,
            )
            .await?;
            return self.add(&self.pack(path, &manifest).await?, source);
        };
        let package = archive.package();
        self.admit(
            &package.manifest,
            Some(&package.contents.interface),
            &source,
            target,
            permissions,
        )
        .await?;
        self.add(&archive, source)
    }

    /// Installs the default packages that the user never had, and returns them.
    pub(crate) fn install_defaults(&self) -> Result<Vec<Summary>> {
        let missing = self.inventory.never_installed(&first_party().index()?.default)?;
        let install = |name| {
            let (archive, source) = self.fetch(&Request { name, range: Default::default() })?;
            Ok(self.add(&archive, source)?.package)
        };
        missing.into_iter().map(install).collect()
    }

    /// The registry that answers for a request, with the part of its index that counts.
    pub(super) fn registry_for(&self, request: &Request) -> Result<(Registry, Index)> {
        let (own, name) = (first_party().index()?, &request.name);
        let Some(registry) = self.registry.clone().map(Registry::Folder) else {
            return Ok((first_party(), own));
        };
        let mut index = registry.index()?;
        if own.releases_of(name).next().is_none() {
            return Ok((registry, index));
        } else if index.releases_of(name).next().is_none() {
            return Ok((first_party(), own));
        }
        // Another registry may mirror a first-party package, but not put its own bytes under that name.
        index.releases.retain(|release| {
            own.releases_of(name).any(|genuine| genuine.sha256 == release.sha256)
        });
        if index.releases_of(name).next().is_none() {
            return Err(Error::failed(format_args!(
                "{}: it lists `{name}`, a first-party package, with a sha256 that no first-party release has\n\
                 Leave out --registry to get the real one.",
                registry.index_name()
            )));
        }
        Ok((registry, index))
    }

    /// A bare word is a name if a registry has it, even where a folder of that name is at hand.
    fn is_path(&self, target: &str) -> Result<bool> {
        let Ok(request) = target.parse::<Request>() else {
            return Ok(target.contains('/') || Path::new(target).exists());
        };
        Ok(Path::new(target).join(MANIFEST_FILE).exists()
            && self.registry_for(&request)?.1.releases_of(&request.name).next().is_none())
    }

    fn fetch(&self, request: &Request) -> Result<(Archive, Source)> {
        let (registry, index) = self.registry_for(request)?;
        let release = this_host().resolve(&index, &registry.index_name(), request)?;
        let is_first_party =
            first_party().index()?.releases.iter().any(|own| own.sha256 == release.sha256);
        Ok((
            registry.fetch(release)?,
            if is_first_party { Source::FirstParty } else { registry.source() },
        ))
    }

    /// Checks that a package can run here, and that the user allows it.
    async fn admit(
        &self,
        manifest: &Manifest,
        interface: Option<&Version>,
        source: &Source,
        file: &str,
        permissions: &dyn Permissions,
    ) -> Result<()> {
        let about = &manifest.package;
        let label = format!("{} {}", about.name, about.version);
        if let Some(objection) =
            this_host().objection_to(&about.harness, interface, &about.platforms)
        {
            return Err(Error::failed(format_args!(
                "{file}: {label} {objection}\nUse a version of the package that fits, or another harness."
            )));
        }
        let installed = self.inventory.installed()?;
        if let Some((name, range)) = manifest.unmet_dependency(&installed) {
            return Err(Error::failed(format_args!(
                "{file}: {label} needs {name} {range}\nRun `harness install '{name}@{range}'` first."
            )));
        }

        let wanted = &manifest.capabilities;
        let already_allowed = installed.iter().any(|old| {
            old.name == about.name
                && old.source == *source
                && wanted.within(&old.granted) == *wanted
        });
        if *source == Source::FirstParty || already_allowed {
            return Ok(());
        }
        let details = if wanted.is_empty() {
            vec!["no capabilities: it can only compute".to_owned()]
        } else {
            wanted.in_words()
        };
        if permissions
            .allows(&PermissionRequest {
                question: format!("Install {label} from {source}?"),
                details,
            })
            .await
        {
            return Ok(());
        }
        Err(Error::failed(format_args!(
            "{label} was not installed, as that needs your consent\nAnswer yes in a terminal, or pass --yes."
        )))
    }

    fn add(&self, archive: &Archive, source: Source) -> Result<Installation> {
        let package = archive.package();
        let (installed, wanted) = (self.inventory.installed()?, &package.manifest.capabilities);
        let was_installed =
            installed.iter().any(|old| old.sha256 == package.digest && old.granted == *wanted);
        let changed = !was_installed || self.inventory.store().verify(package.digest).is_err();
        self.inventory.install(archive, source.clone())?;

        let summary = Summary::of(package, &source, wanted);
        let others = installed.iter().filter(|other| other.name.as_str() != summary.name);
        let clash = |other: &Installed| {
            let tool = self
                .inventory
                .package(other)
                .ok()?
                .contents
                .tools
                .into_iter()
                .find(|tool| summary.tools.contains(&tool.name))?;
            Some(format!(
                "{} has a tool named {} too. A task cannot offer both, so uninstall one.",
                other.name, tool.name
            ))
        };
        Ok(Installation { warnings: others.filter_map(clash).collect(), package: summary, changed })
    }
}
