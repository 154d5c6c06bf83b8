//! Reads registries. A folder is read directly, and a URL has a cached copy of its index to fall
//! back on.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use harness_base::{Error, Result};
use harness_config::Settings;
use harness_fs::{AtomicFile, Digest};
use harness_packaging::{INDEX_FILE, Index, Location, PackageName, Release, Source, document};

use super::download::{Failure, download};
use super::{Packages, Reporter, listed};

const OFFLINE: &str = "it is not downloaded with --offline";
const OWNERS_FIX: &str = "Get a fresh copy of the registry, or tell its owner.";

/// The releases of an index, grouped by package name.
pub(super) type Listing = BTreeMap<PackageName, Arc<Vec<Release>>>;

pub(super) struct Registries {
    /// The registries from `--registry`.
    pub(super) given: Vec<Location>,
    /// The registries from the user's settings.
    pub(super) configured: Vec<Location>,
    pub(super) offline: bool,
    index_cache: PathBuf,
    /// Each index is read once, even if that fails.
    read: Vec<(Location, Result<Arc<Listing>>)>,
    reporter: Reporter,
}

impl Registries {
    pub(super) fn new(settings: &Settings, reporter: Reporter) -> Self {
        Self {
            given: settings.packages.given_registries.clone(),
            configured: settings.packages.registries.clone(),
            offline: settings.packages.offline,
            index_cache: settings.home.indexes(),
            read: Vec::new(),
            reporter,
        }
    }

    pub(super) async fn listing(&mut self, root: &Location) -> Result<Arc<Listing>> {
        if let Some((_, listing)) = self.read.iter().find(|(known, _)| known == root) {
            return listing.clone();
        }
        let listing = self.index(root).await.map(|index| Arc::new(by_name(index)));
        self.read.push((root.clone(), listing.clone()));
        listing
    }

    async fn index(&self, root: &Location) -> Result<Index> {
        let parse = |bytes: &[u8]| Index::parse(bytes, root.name_of(INDEX_FILE), OWNERS_FIX);
        let copy =
            self.index_cache.join(format!("{}.toml", Digest::of(root.to_string().as_bytes())));
        let failure = match self.file(root, INDEX_FILE, document::MAX_INDEX_MIB).await {
            Ok(bytes) => {
                let index = parse(&bytes)?;
                if matches!(root, Location::Url(_)) {
                    // If the write fails, only offline use is affected.
                    let _ = AtomicFile::new(&copy).write(&bytes);
                }
                return Ok(index);
            }
            Err(failure) => failure,
        };
        if let Failure::Unreachable(cause, _) = &failure
            && let Ok(Ok(index)) = std::fs::read(copy).map(|bytes| parse(&bytes))
        {
            self.reporter.warn(format_args!(
                "{root}: {cause}\nThe stored copy of its index is used, which may be out of date."
            ));
            return Ok(index);
        }
        Err(read_error(root, INDEX_FILE, failure))
    }

    pub(super) async fn file(
        &self,
        root: &Location,
        path: &str,
        max_mib: u64,
    ) -> Result<Vec<u8>, Failure> {
        match root {
            Location::Folder(root) => document::read_at_most(&root.join(path), max_mib)
                .map_err(|error| Failure::Refused(error.to_string()))?
                .ok_or(Failure::Missing),
            Location::Url(_) if self.offline => Err(Failure::Unreachable(OFFLINE.to_owned(), None)),
            Location::Url(root) => {
                let url = root.join(path).map_err(|error| Failure::Refused(error.to_string()))?;
                download(&url, max_mib, &self.reporter).await
            }
        }
    }
}

impl Packages {
    /// Lists the registries in the order in which they are searched.
    pub(super) fn known_registries(&self) -> Vec<Location> {
        let Registries { given, configured, .. } = &self.registries;
        given.iter().chain(self.project.trusted_registries()).chain(configured).cloned().collect()
    }

    /// Returns the releases of `name` in the first of `places` that has it. A later registry is
    /// never tried in place of one that fails, or it could take over a name whenever the first is
    /// down.
    pub(super) async fn releases(
        &mut self,
        name: &PackageName,
        places: &[Location],
    ) -> Result<Option<(Source, Arc<Vec<Release>>)>> {
        if harness_first_party::has(name) {
            let genuine: Vec<_> = harness_first_party::INDEX.releases_of(name).cloned().collect();
            for root in self.registries.given.clone() {
                let listing = self.registries.listing(&root).await?;
                let is_genuine = |it: &Release| genuine.iter().any(|own| own.sha256 == it.sha256);
                if !listing.get(name).is_none_or(|theirs| theirs.iter().all(is_genuine)) {
                    self.reporter.warn(format_args!(
                        "{root} has its own `{name}`, which is passed over\n\
                         That is a first-party package, and no other registry can stand in for it."
                    ));
                }
            }
            return Ok(Some((Source::FirstParty, genuine.into())));
        }
        for root in places {
            if let Some(releases) = self.registries.listing(root).await?.get(name) {
                return Ok(Some((Source::Registry(root.clone()), Arc::clone(releases))));
            }
        }
        Ok(None)
    }

    /// Creates the error for a name that [`Self::releases`] did not find in `places`.
    pub(super) fn unknown(&self, name: &PackageName, places: &[Location]) -> Error {
        let read = self.registries.read.iter().flat_map(|(_, listing)| listing);
        let names = read.flat_map(|listing| listing.keys());
        let names =
            names.chain(harness_first_party::INDEX.releases.iter().map(|release| &release.name));
        let fix = match document::closest(name.as_str(), names.map(PackageName::as_str)) {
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

pub(super) fn by_name(index: Index) -> Listing {
    let mut listing = Listing::new();
    for release in index.releases {
        Arc::make_mut(listing.entry(release.name.clone()).or_default()).push(release);
    }
    listing
}

pub(super) fn read_error(root: &Location, path: &str, failure: Failure) -> Error {
    let (cause, fix) = match failure {
        Failure::Missing if path == INDEX_FILE => (
            "there is no such file".to_owned(),
            "A registry is a folder, or a URL that starts with http, with an index.toml that `harness publish` makes.",
        ),
        Failure::Missing => ("there is no such file".to_owned(), OWNERS_FIX),
        Failure::Unreachable(cause, _) if cause == OFFLINE => (cause, "Leave out that flag."),
        Failure::Unreachable(cause, _) => {
            (cause, "Check the address and the network, and try again.")
        }
        Failure::Refused(cause) => (cause, "Check the address, or tell the registry's owner."),
    };
    Error::failed(format_args!("{}: {cause}", root.name_of(path))).with_hint(fix)
}
