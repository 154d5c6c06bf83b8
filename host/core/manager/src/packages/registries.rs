//! Decides which registry a name comes from.

use std::sync::Arc;

use harness_base::{Error, Result};
use harness_packaging::{Location, LockedPackage, PackageName, Release, Source, document};

use super::{Packages, listed};

impl Packages {
    /// Lists the registries in the order in which they are searched.
    pub(super) fn known_registries(&self) -> Vec<Location> {
        let given = self.given_registries.iter();
        given
            .chain(self.project.trusted_registries())
            .chain(&self.users_registries)
            .cloned()
            .collect()
    }

    /// Returns the releases of `name` in the first of `places` that has it. A later registry is
    /// never tried in place of one that fails, or it could take over a name whenever the first is
    /// down.
    pub(super) async fn releases(
        &self,
        name: &PackageName,
        places: &[Location],
    ) -> Result<Option<(Source, Arc<Vec<Release>>)>> {
        if harness_first_party::has(name) {
            let genuine: Vec<_> = harness_first_party::INDEX.releases_of(name).cloned().collect();
            for root in &self.given_registries {
                let theirs = match self.registries.releases(root, name).await {
                    // Many OCI registries answer a name that they do not have with a refusal.
                    Err(_) if matches!(root, Location::Oci(_)) => None,
                    theirs => theirs?,
                };
                let is_genuine = |it: &Release| genuine.iter().any(|own| own.sha256 == it.sha256);
                if !theirs.is_none_or(|theirs| theirs.iter().all(is_genuine)) {
                    self.reporter.warn(format_args!(
                        "{root} has its own `{name}`, which is passed over\n\
                         That is a first-party package, and no other registry can stand in for it."
                    ));
                }
            }
            return Ok(Some((Source::FirstParty, genuine.into())));
        }
        for root in places {
            if let Some(releases) = self.registries.releases(root, name).await? {
                return Ok(Some((Source::Registry(root.clone()), releases)));
            }
        }
        Ok(None)
    }

    /// Returns all releases in the registry that a package came from, and none for a path.
    pub(super) async fn releases_beside(&self, package: &LockedPackage) -> Result<Vec<Release>> {
        Ok(match &package.source {
            Source::FirstParty => {
                harness_first_party::INDEX.releases_of(&package.name).cloned().collect()
            }
            Source::Registry(root) => {
                self.registries.releases(root, &package.name).await?.unwrap_or_default().to_vec()
            }
            Source::Path(_) | Source::Link(_) => Vec::new(),
        })
    }

    /// Creates the error for a name that [`Self::releases`] did not find in `places`.
    pub(super) fn unknown(&self, name: &PackageName, places: &[Location]) -> Error {
        let seen = self.registries.names_seen();
        let first_party = harness_first_party::INDEX.releases.iter().map(|release| &release.name);
        let names = seen.iter().chain(first_party).map(PackageName::as_str);
        let fix = match document::closest(name.as_str(), names) {
            Some(meant) => format!("Did you mean `{meant}`?"),
            None if self.project.trusted_registries().count()
                < self.project.file.registries.len() =>
            {
                "The project names a registry that is not trusted yet. Run `harness trust`."
                    .to_owned()
            }
            None => format!("Name its registry with --registry, or give a path such as ./{name}."),
        };
        let mut places: Vec<_> = places.iter().map(Location::to_string).collect();
        places.insert(0, "the built-in registry".to_owned());
        places.dedup();
        Error::failed(format_args!(
            "there is no package named `{name}` in {}",
            listed(places, " or ")
        ))
        .with_hint(fix)
    }
}
