//! Reads and writes `harness.lock`, which lists the exact packages that a project's pins resolved
//! to.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::path::Path;

use harness_base::{Error, Result};
use harness_fs::{Digest, LOCK_FILE, PROJECT_FILE};
use semver::Version;
use serde::{Deserialize, Serialize};

use crate::document::{self, Format};
use crate::{
    Archive, Capabilities, Package, PackageName, Pins, Range, Signer, Source, invalid_file,
};

const HEADER: &str = "# Made by harness from the pins in harness.toml. Commit both.\n";
const FIX: &str = "Restore it from version control, or delete it and run `harness install`.";

/// The contents of a project's `harness.lock`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lock {
    format: Format,
    /// The packages, sorted by name. In memory, every path is absolute.
    #[serde(default, rename = "package", skip_serializing_if = "Vec::is_empty")]
    packages: Vec<LockedPackage>,
}

/// Identifies one archive, with everything needed to fetch it, check it and ask the user about it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LockedPackage {
    pub name: PackageName,
    pub version: Version,
    pub source: Source,
    pub sha256: Digest,
    /// The bare component in an OCI registry that the archive is packed from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub component_sha256: Option<Digest>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signer: Option<Signer>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skills: Vec<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub dependencies: BTreeMap<PackageName, Range>,
    #[serde(default, skip_serializing_if = "Capabilities::is_empty")]
    pub capabilities: Capabilities,
}

impl LockedPackage {
    pub fn of(package: &Package, source: Source) -> Self {
        let manifest = &package.manifest;
        Self {
            name: manifest.package.name.clone(),
            version: manifest.package.version.clone(),
            source,
            sha256: package.digest,
            component_sha256: None,
            signer: None,
            skills: package.skill_names(),
            dependencies: manifest.dependencies.clone(),
            capabilities: manifest.capabilities.clone(),
        }
    }

    /// Returns the sha256 of the file that its registry has.
    pub fn published_sha256(&self) -> Digest {
        self.component_sha256.unwrap_or(self.sha256)
    }

    /// Fails unless `bytes` are the file that was published.
    pub fn check_bytes(&self, bytes: &[u8], file: &str, listed_in: &str) -> Result<()> {
        let (actual, expected) = (Digest::of(bytes), self.published_sha256());
        if actual != expected {
            let cause = format!("{file} has the sha256 {actual}, but {listed_in} lists {expected}");
            return Err(Error::failed(cause).with_hint(
                "The archive is damaged or was changed. Get a fresh copy of the registry, or tell \
                 its owner.",
            ));
        }
        Ok(())
    }

    /// Opens `bytes` as this archive. The sha256 is checked before a byte is parsed.
    pub fn open(&self, bytes: Vec<u8>, file: String, listed_in: &str) -> Result<Archive> {
        self.check_bytes(&bytes, &file, listed_in)?;
        let archive = Archive::open(bytes, file)?;
        self.check(archive.package(), listed_in)?;
        Ok(archive)
    }

    /// Fails if the package with this sha256 is not what the rest of the entry says.
    pub fn check(&self, package: &Package, listed_in: &str) -> Result<()> {
        let actual = Self {
            component_sha256: self.component_sha256.and(Some(package.contents.component_sha256)),
            signer: self.signer,
            ..Self::of(package, self.source.clone())
        };
        if actual == *self {
            return Ok(());
        }
        let cause = match actual.sha256 == self.sha256 {
            true => format!(
                "its name, version, skills, dependencies or capabilities differ from what {listed_in} lists"
            ),
            false => format!(
                "it packs to the sha256 {}, but {listed_in} lists {}",
                actual.sha256, self.sha256
            ),
        };
        Err(invalid_file(self, cause, "Restore that file, or tell its owner."))
    }
}

impl Display for LockedPackage {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{} {}", self.name, self.version)
    }
}

impl Lock {
    pub fn new(mut packages: Vec<LockedPackage>) -> Self {
        packages.sort_by(|a, b| a.name.cmp(&b.name));
        Self { format: Format, packages }
    }

    /// Reads the lock of the project in `folder`. Returns an empty lock if there is no such file.
    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(LOCK_FILE);
        let bytes = document::read_at_most(&path, document::MAX_CONFIG_MIB)?;
        let Self { mut packages, .. } = document::parse_or_default(bytes.as_deref(), &path, FIX)?;
        let mut names = BTreeSet::new();
        for package in &mut packages {
            let refuse = |cause| invalid_file(path.display(), cause, FIX);
            if !names.insert(package.name.clone()) {
                return Err(refuse(format!("it lists {} twice", package.name)));
            } else if matches!(package.source, Source::Link(_)) {
                return Err(refuse(format!("{package} is a link, which cannot be locked")));
            } else if !matches!(package.source, Source::Registry(_))
                && (package.signer.is_some() || package.component_sha256.is_some())
            {
                return Err(refuse(format!(
                    "{package} has keys that only one from a registry has"
                )));
            }
            package.capabilities.check().map_err(refuse)?;
            package.source = package.source.resolved_against(folder);
        }
        Ok(Self::new(packages))
    }

    /// Writes the lock file in `folder`, or deletes it if the lock is empty.
    pub fn write(&self, folder: &Path) -> Result<()> {
        let path = folder.join(LOCK_FILE);
        if self.packages.is_empty() {
            return if path.exists() { Ok(fs_err::remove_file(path)?) } else { Ok(()) };
        }
        let mut portable = self.clone();
        portable.packages.iter_mut().for_each(|it| it.source = it.source.relative(folder));
        let text = HEADER.to_owned() + &document::to_text(&portable)?;
        document::edit(&document::in_project(folder, LOCK_FILE)?, |_| Ok(text))
    }

    pub fn packages(&self) -> &[LockedPackage] {
        &self.packages
    }

    pub fn get(&self, name: &PackageName) -> Option<&LockedPackage> {
        self.packages.iter().find(|package| package.name == *name)
    }

    /// Describes each way in which this lock does not match `pins`.
    pub fn drift(&self, pins: &Pins) -> Vec<String> {
        let mut drift = Vec::new();
        for (name, pin) in pins {
            match self.get(name) {
                None => drift.push(format!("{name} is pinned, but not locked")),
                Some(locked) if !pin.allows(locked) => drift.push(format!(
                    "{name} is pinned to {pin}, but locked at {} from {}",
                    locked.version, locked.source
                )),
                Some(_) => {}
            }
        }
        let mut needed = BTreeSet::from_iter(pins.keys());
        let mut pending = Vec::from_iter(pins.keys());
        while let Some(name) = pending.pop() {
            for (other, range) in self.get(name).iter().flat_map(|locked| &locked.dependencies) {
                if !self.get(other).is_some_and(|locked| range.contains(&locked.version)) {
                    drift.push(format!("{name} needs {other} {range}, which is not locked"));
                }
                pending.extend(needed.insert(other).then_some(other));
            }
        }
        // Only a pin can say that a package comes from a path.
        let is_wanted = |it: &LockedPackage| match it.source {
            Source::Path(_) => pins.contains_key(&it.name),
            _ => needed.contains(&it.name),
        };
        let extra = self.packages.iter().filter(|locked| !is_wanted(locked));
        drift.extend(extra.map(|locked| format!("{locked} is locked, but not in {PROJECT_FILE}")));
        drift
    }
}
