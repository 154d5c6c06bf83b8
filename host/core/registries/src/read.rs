//! Reads what a registry has: its releases, their files and their signatures.
//!
//! The last listing from a server is kept, and stands in when the server cannot be reached.

use std::collections::BTreeMap;
use std::sync::Arc;

use harness_base::{Error, Result, lock};
use harness_fs::{AtomicFile, Digest};
use harness_packaging::{
    INDEX_FILE, Index, Location, LockedPackage, MAX_ARCHIVE_MIB, PackageName, Release, document,
    path_in_registry,
};
use semver::Version;

use crate::failure::{Failure, OWNERS_FIX};
use crate::signature::{self, Signature};
use crate::{Client, Files, Registries, Selector, concurrently};

/// Releases, grouped by package name.
#[derive(Debug, Default)]
pub struct Listing(pub BTreeMap<PackageName, Arc<Vec<Release>>>);

impl From<Index> for Listing {
    fn from(index: Index) -> Self {
        let mut listing = Self::default();
        for release in index.releases {
            Arc::make_mut(listing.0.entry(release.name.clone()).or_default()).push(release);
        }
        listing
    }
}

impl Registries {
    /// Returns the releases of a package, or `None` if the registry does not have that name.
    pub async fn releases(
        &self,
        root: &Location,
        name: &PackageName,
    ) -> Result<Option<Arc<Vec<Release>>>> {
        Ok(self.listing(root, scope(root, name)).await?.0.get(name).cloned())
    }

    /// Returns one release, if it can be read. An OCI registry is asked for no other.
    pub async fn release(
        &self,
        root: &Location,
        name: &PackageName,
        version: &Version,
    ) -> Option<Release> {
        if let Client::Oci(oci) = &*self.client(root) {
            return oci.release_of_version(name, version).await.ok();
        }
        self.releases(root, name).await.ok()??.iter().find(|it| it.version == *version).cloned()
    }

    /// Returns the releases of every package. Fails for an OCI registry that has no catalogue.
    pub async fn everything(&self, root: &Location) -> Result<Arc<Listing>> {
        let client = self.client(root);
        let Client::Oci(oci) = &*client else { return self.listing(root, None).await };
        let names = oci.names().await.map_err(|failure| failure.about(root))?;
        // Other repositories in the namespace may hold anything, such as container images.
        let read =
            |name| async move { Ok::<_, Error>(self.releases(root, name).await.ok().flatten()) };
        let releases = concurrently(names.iter().map(read).collect()).await?;
        let found = names.iter().zip(releases).filter_map(|(name, it)| Some((name.clone(), it?)));
        Ok(Arc::new(Listing(found.collect())))
    }

    /// Returns the release that a tag or a digest names. From then on, it is that package's only one.
    pub async fn select(
        &self,
        root: &Location,
        name: &PackageName,
        selector: &Selector,
    ) -> Result<Release> {
        let client = self.client(root);
        let Client::Oci(oci) = &*client else {
            return Err(Error::usage(format_args!("{root} has no tags or digests")));
        };
        let release = oci.release(name, selector).await.map_err(|failure| {
            let fix = format!("`harness info {name} --registry {root}` lists its versions.");
            failure
                .if_missing("the registry does not have it", fix)
                .about(format_args!("{root}/{name}{selector}"))
        })?;
        let listing = Listing([(name.clone(), Arc::new(vec![release.clone()]))].into());
        let key = (root.clone(), Some(name.clone()));
        lock(&self.listings).insert(key, Arc::new(Ok(Arc::new(listing)).into()));
        Ok(release)
    }

    /// Returns the names in the listings that were read so far.
    pub fn names_seen(&self) -> Vec<PackageName> {
        let listings = lock(&self.listings);
        let read = listings.values().filter_map(|cell| cell.get()?.as_ref().ok());
        read.flat_map(|listing| listing.0.keys().cloned()).collect()
    }

    /// Downloads the file of a version: its archive, or else its bare component. The caller checks it
    /// against `sha256`, by which an OCI registry finds it.
    pub async fn download(
        &self,
        root: &Location,
        name: &PackageName,
        version: &Version,
        sha256: Digest,
    ) -> Result<Vec<u8>> {
        let file = root.name_of_archive(name, version);
        let bytes = match &*self.client(root) {
            Client::Files(files) => {
                files.read(&path_in_registry(name, version), MAX_ARCHIVE_MIB).await
            }
            Client::Oci(oci) => oci.blob(name, sha256, &file, MAX_ARCHIVE_MIB).await,
        };
        bytes.map_err(|failure| failure.about(file))
    }

    /// Fails unless the registry has a good signature of `content` by the package's signer, if it has
    /// one. `listed_in` names what gave that signer.
    pub async fn check_signature(
        &self,
        root: &Location,
        package: &LockedPackage,
        content: &[u8],
        listed_in: &str,
    ) -> Result<()> {
        let LockedPackage { name, version, signer: Some(expected), .. } = package else {
            return Ok(());
        };
        let file = root.name_of_archive(name, version);
        let path = path_in_registry(name, version) + signature::SUFFIX;
        let bytes = match &*self.client(root) {
            Client::Files(files) => files.read(&path, signature::MAX_MIB).await,
            Client::Oci(oci) => oci.signature(name, version, package.published_sha256()).await,
        };
        let mismatch = |found: String| {
            Error::failed(format_args!("{found}, but {listed_in} says that {expected} signed it"))
                .with_hint("A published signature must never change, so tell the registry's owner.")
        };
        let bytes = bytes.map_err(|failure| match failure {
            Failure::Missing => mismatch(format!("{file} has no signature")),
            other => other.about(format_args!("the signature of {file}")),
        })?;
        let signature = Signature::check(&self.context.programs, bytes, content).await;
        match signature.map_err(|error| error.context(&file))?.signer {
            signer if signer == *expected => Ok(()),
            other => Err(mismatch(format!("{file} is signed by {other}"))),
        }
    }

    async fn listing(&self, root: &Location, name: Option<&PackageName>) -> Result<Arc<Listing>> {
        let cell =
            Arc::clone(lock(&self.listings).entry((root.clone(), name.cloned())).or_default());
        let read = || async { self.index(root, name).await.map(|index| Arc::new(index.into())) };
        cell.get_or_init(read).await.clone()
    }

    /// Returns what was last known of a package's releases, without asking any server.
    pub fn last_known(&self, root: &Location, name: &PackageName) -> Option<Arc<Vec<Release>>> {
        let name_in_key = scope(root, name);
        let key = (root.clone(), name_in_key.cloned());
        let mut known = lock(&self.last_known);
        let read = || {
            let file = match root {
                Location::Folder(folder) => folder.join(INDEX_FILE),
                _ => self.context.copy_of_listing(&address(root, name_in_key)),
            };
            let bytes = document::read_at_most(&file, document::MAX_INDEX_MIB).ok().flatten();
            bytes.and_then(|it| Index::parse(&it, "", "").ok()).unwrap_or_default().into()
        };
        known.entry(key).or_insert_with(read).0.get(name).cloned()
    }

    async fn index(&self, root: &Location, name: Option<&PackageName>) -> Result<Index> {
        let file = root.name_of(name.map_or(INDEX_FILE, PackageName::as_str));
        let parse = |bytes: &[u8]| Index::parse(bytes, &file, OWNERS_FIX);
        let copy = self.context.copy_of_listing(&address(root, name));
        let read = match (&*self.client(root), name) {
            (Client::Files(files), _) => files.read(INDEX_FILE, document::MAX_INDEX_MIB).await,
            (Client::Oci(oci), Some(name)) => oci.index(name).await,
            (Client::Oci(_), None) => Err(Failure::Missing),
        };
        let failure = match read {
            Ok(bytes) => {
                let index = parse(&bytes)?;
                if !matches!(root, Location::Folder(_)) {
                    // If the write fails, only offline use is affected.
                    let _ = AtomicFile::new(&copy).unsynced().write(&bytes);
                }
                return Ok(index);
            }
            Err(Failure::Missing) => Failure::with_fix(
                "there is no such file",
                "A registry is a folder, a URL or a git repository with the index.toml that `harness \
                 publish` makes. Some servers hide a private one until you run `harness login`.",
            ),
            Err(failure) => failure,
        };
        if failure.is_temporary()
            && let Ok(Ok(index)) = std::fs::read(copy).map(|bytes| parse(&bytes))
        {
            self.context.reporter.warn(format_args!(
                "{}\nThe stored copy of its index is used, which may be out of date.",
                failure.about(address(root, name)).message()
            ));
            return Ok(index);
        }
        Err(failure.about(file))
    }
}

impl Files {
    pub(crate) async fn read(&self, path: &str, max_mib: u64) -> Result<Vec<u8>, Failure> {
        match self {
            Self::Folder(root) => {
                document::read_at_most(&root.join(path), max_mib)?.ok_or(Failure::Missing)
            }
            Self::Web(web) => web.file(path, max_mib).await,
            Self::Git(git) => git.file(path, max_mib).await,
        }
    }
}

/// Returns the name if the registry lists each package by itself, and `None` if it has one index.
fn scope<'a>(root: &Location, name: &'a PackageName) -> Option<&'a PackageName> {
    matches!(root, Location::Oci(_)).then_some(name)
}

fn address(root: &Location, name: Option<&PackageName>) -> String {
    name.map_or_else(|| root.to_string(), |name| format!("{root}/{name}"))
}
