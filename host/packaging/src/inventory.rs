//! What the user has installed.
//!
//! An install adds to the store, then to the grants, and only then rewrites `installed.toml`, by
//! one rename. Until that rename the old version is in force, whole; after it, the new one.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;

use semver::Version;
use serde::{Deserialize, Serialize};

use crate::document::{self, Format};
use crate::grants::Grants;
use crate::{Archive, Capabilities, Digest, Error, Package, PackageName, Result, Store};

const INSTALLED_FILE: &str = "installed.toml";
const GRANTS_FILE: &str = "grants.toml";
const FIX: &str = "Correct it, or delete it and install the packages again.";

#[derive(Debug, Clone)]
pub struct Inventory {
    folder: PathBuf,
    store: Store,
}

/// An installed package.
#[derive(Debug, Clone, Serialize)]
pub struct Installed {
    pub name: PackageName,
    pub version: Version,
    pub sha256: Digest,
    pub source: Source,
    pub granted: Capabilities,
}

/// Where a package came from.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Source {
    FirstParty,
    Registry(PathBuf),
    /// A package folder or an archive.
    Path(PathBuf),
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Record {
    format: Format,
    /// Remembered so that a default package does not come back by itself.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    uninstalled: BTreeSet<PackageName>,
    #[serde(default)]
    packages: BTreeMap<PackageName, Entry>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    version: Version,
    sha256: Digest,
    source: Source,
}

impl Inventory {
    pub fn new(folder: PathBuf) -> Self {
        Self { store: Store::new(folder.join("store")), folder }
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Sorted by name.
    pub fn installed(&self) -> Result<Vec<Installed>> {
        // In the reverse of the order of writing, so that no lock is needed.
        let (record, grants) = (self.record()?, self.grants()?);
        let join = |(name, Entry { version, sha256, source })| Installed {
            name,
            version,
            sha256,
            source,
            granted: grants.of(sha256),
        };
        Ok(record.packages.into_iter().map(join).collect())
    }

    /// An installed package's description. A failure names the package, as the store's paths do not.
    pub fn package(&self, installed: &Installed) -> Result<Package> {
        self.store.package(installed.sha256).map_err(|error| match error {
            Error::Invalid { file, cause, fix } => Error::invalid(
                format_args!("{} {}: {file}", installed.name, installed.version),
                cause,
                fix,
            ),
            other => other,
        })
    }

    /// Those of `names` that were never installed, and so never uninstalled either.
    pub fn never_installed(&self, names: &[PackageName]) -> Result<Vec<PackageName>> {
        let record = self.record()?;
        let is_new = |name: &&PackageName| {
            !record.packages.contains_key(name) && !record.uninstalled.contains(name)
        };
        Ok(names.iter().filter(is_new).cloned().collect())
    }

    /// Installs a package in place of any other version, and grants what it declares.
    pub fn install(&self, archive: &Archive, source: Source) -> Result<()> {
        let _lock = document::lock_folder(&self.folder)?;
        let (mut record, mut grants) = (self.record()?, self.grants()?);
        let package = archive.package();
        let about = &package.manifest.package;

        self.store.add(archive)?;
        grants.allow(package);
        document::write(&self.folder.join(GRANTS_FILE), &grants)?;
        record.uninstalled.remove(&about.name);
        let entry = Entry { version: about.version.clone(), sha256: package.digest, source };
        record.packages.insert(about.name.clone(), entry);
        document::write(&self.folder.join(INSTALLED_FILE), &record)
    }

    /// Removes every stored version of a package, with its grants. Returns the one that was in use.
    pub fn uninstall(&self, name: &PackageName) -> Result<Version> {
        let not_installed = || Error::NotInstalled(name.clone());
        if !self.folder.exists() {
            return Err(not_installed());
        }
        let _lock = document::lock_folder(&self.folder)?;
        let (mut record, mut grants) = (self.record()?, self.grants()?);
        let entry = record.packages.remove(name).ok_or_else(not_installed)?;

        record.uninstalled.insert(name.clone());
        document::write(&self.folder.join(INSTALLED_FILE), &record)?;
        let stored = grants.revoke(name);
        document::write(&self.folder.join(GRANTS_FILE), &grants)?;
        for digest in stored.into_iter().chain([entry.sha256]) {
            self.store.remove(digest)?;
        }
        Ok(entry.version)
    }

    fn record(&self) -> Result<Record> {
        document::read_or_default(&self.folder.join(INSTALLED_FILE), FIX)
    }

    fn grants(&self) -> Result<Grants> {
        document::read_or_default(&self.folder.join(GRANTS_FILE), FIX)
    }
}

impl fmt::Display for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::FirstParty => formatter.write_str("first-party"),
            Self::Registry(root) => write!(formatter, "registry+{}", root.display()),
            Self::Path(path) => write!(formatter, "path+{}", path.display()),
        }
    }
}

impl std::str::FromStr for Source {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once('+') {
            None if text == "first-party" => Ok(Self::FirstParty),
            Some(("registry", root)) => Ok(Self::Registry(root.into())),
            Some(("path", path)) => Ok(Self::Path(path.into())),
            _ => Err(format!("{text:?} is not a source of packages")),
        }
    }
}

document::stored_as_string!(Source);
