//! Records what the user has installed, granted and trusted.
//!
//! An install adds to the store, then to the grants, and only then replaces `installed.toml`, with
//! one rename. All the old versions are in use until that rename, and all the new ones after it.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use harness_base::{Error, Result};
use harness_fs::{AtomicFile, Digest, lock_folder};
use semver::Version;
use serde::{Deserialize, Serialize};

use crate::cache_file::CacheFile;
use crate::document::{self, Format};
use crate::grants::Grants;
use crate::trust::Trust;
use crate::{
    Archive, Capabilities, DropIns, Leases, Narrowing, Package, PackageName, Range, Source, Store,
    Trusted,
};

const INSTALLED_FILE: &str = "installed.toml";
const GRANTS_FILE: &str = "grants.toml";
const TRUST_FILE: &str = "trust.toml";
const DATA_FOLDER: &str = "data";
const DROP_INS_FOLDER: &str = "drop-ins";
const PROJECTS_FOLDER: &str = "projects";
const CACHE_FILE: &str = "snapshot";
const FIX: &str = "Correct it, or delete it and install the packages again.";
/// How many builds of a linked package are kept. A running session may still need to load the
/// previous build.
const LINKED_BUILDS_KEPT: usize = 2;

/// The folder that holds the user's installed packages, grants and trusted projects.
#[derive(Debug, Clone)]
pub struct Inventory {
    folder: PathBuf,
    store: Store,
    leases: Leases,
}

/// The combined contents of `installed.toml` and `grants.toml`.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct State {
    /// The installed packages, sorted by name.
    pub installed: Vec<Installed>,
    /// The packages that the user uninstalled, so that a default one is not installed again.
    pub uninstalled: BTreeSet<PackageName>,
    pub narrowed: BTreeMap<PackageName, Narrowing>,
}

/// An installed package and its grant.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Installed {
    pub name: PackageName,
    pub entry: Entry,
    /// The capabilities that were granted, before any narrowing.
    pub granted: Capabilities,
}

/// A package's entry in `installed.toml`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    pub version: Version,
    pub sha256: Digest,
    pub source: Source,
    /// The bare component in an OCI registry that the archive was packed from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub component_sha256: Option<Digest>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signer: Option<crate::Signer>,
    /// The range of versions that the user asked for. An update stays within it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub range: Option<Range>,
    /// Whether it was installed only because another package needs it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_dependency: bool,
    /// For a linked package, a digest of its files' sizes and modification times when it was
    /// packed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stamp: Option<Digest>,
    /// For a Python file, what `--grant` added to the capabilities of its comment block.
    #[serde(default, skip_serializing_if = "Capabilities::is_empty")]
    pub added: Capabilities,
}

/// A package to install.
#[derive(Debug)]
pub struct Addition {
    pub archive: Archive,
    pub entry: Entry,
    pub granted: Capabilities,
}

/// The contents of `installed.toml`.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct InstalledFile {
    format: Format,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    uninstalled: BTreeSet<PackageName>,
    #[serde(default)]
    packages: BTreeMap<PackageName, Entry>,
}

impl State {
    pub fn get(&self, name: &PackageName) -> Option<&Installed> {
        self.installed.iter().find(|installed| installed.name == *name)
    }

    /// Returns what is left of a grant after the user's narrowing.
    pub fn narrow(&self, name: &PackageName, granted: Capabilities) -> Capabilities {
        self.narrowed.get(name).map(|narrowing| narrowing.apply(&granted)).unwrap_or(granted)
    }
}

impl Addition {
    /// Creates an addition that is granted every capability that the package declares.
    pub fn new(archive: Archive, source: Source) -> Self {
        let Package { digest, manifest, .. } = archive.package();
        let version = manifest.package.version.clone();
        let entry = Entry {
            version,
            sha256: *digest,
            source,
            component_sha256: None,
            signer: None,
            range: None,
            is_dependency: false,
            stamp: None,
            added: Capabilities::default(),
        };
        Self { granted: manifest.capabilities.clone(), entry, archive }
    }
}

impl Inventory {
    pub fn new(folder: PathBuf) -> Self {
        let leases = Leases { folder: folder.join("leases") };
        Self { store: Store::new(folder.join("store")), leases, folder }
    }

    #[must_use]
    pub fn with_leases(self, leases: Leases) -> Self {
        Self { leases, ..self }
    }

    pub fn leases(&self) -> &Leases {
        &self.leases
    }

    /// Returns the folder, whose lock is held for each change.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Returns a package's private folder. All its versions share the folder, but a package with
    /// the same name from another source gets its own.
    pub fn data_folder(&self, name: &PackageName, source: &Source) -> PathBuf {
        let source = Digest::of(source.to_string().as_bytes()).to_string();
        self.folder.join(DATA_FOLDER).join(name.as_str()).join(&source[..32])
    }

    /// Returns the record of the Python files in a `tools` folder, or of the failures of a linked path.
    pub fn drop_ins(&self, tools: &Path) -> DropIns {
        let key = Digest::of_path(tools).to_string();
        DropIns::new(self.folder.join(DROP_INS_FOLDER).join(&key[..32]))
    }

    pub fn all_drop_ins(&self) -> Vec<DropIns> {
        let entries = self.folder.join(DROP_INS_FOLDER).read_dir().into_iter().flatten().flatten();
        let folders = entries.filter(|entry| entry.file_type().is_ok_and(|it| it.is_dir()));
        folders.map(|entry| DropIns::new(entry.path())).collect()
    }

    /// Records that a project's lock file is in use, so that `harness gc` keeps what it names. A
    /// failure is ignored, as those packages can be fetched again.
    pub fn record_project(&self, project: &Path) {
        let path = project.as_os_str().as_encoded_bytes();
        let record = self.folder.join(PROJECTS_FOLDER).join(&Digest::of(path).to_string()[..32]);
        if !record.exists() {
            let _ = AtomicFile::new(&record).write(path);
        }
    }

    /// Lists the projects that were recorded or trusted. They need not exist any more.
    pub fn projects(&self) -> Result<BTreeSet<PathBuf>> {
        let mut projects: BTreeSet<_> =
            self.trust()?.projects.into_keys().map(PathBuf::from).collect();
        let records = self.folder.join(PROJECTS_FOLDER);
        if records.try_exists()? {
            for record in fs_err::read_dir(records)? {
                projects.insert(OsString::from_vec(fs_err::read(record?.path())?).into());
            }
        }
        Ok(projects)
    }

    pub fn state(&self) -> Result<State> {
        self.parse_state(&self.state_files()?)
    }

    /// Returns the state, and each installed package's description in the same order. The
    /// descriptions come from one cache file, unless the state has changed since that was written.
    pub fn described(&self) -> Result<(State, Vec<Package>)> {
        let files = self.state_files()?;
        let cache = CacheFile::new(self.folder.join(CACHE_FILE), files.iter().flatten());
        if let Some(described) = cache.read() {
            return Ok(described);
        }
        let state = self.parse_state(&files)?;
        let packages = state.installed.iter().map(|it| self.package(it)).collect::<Result<_>>()?;
        let described = (state, packages);
        if !described.0.installed.is_empty() {
            cache.write(&described);
        }
        Ok(described)
    }

    /// Reads an installed package's description. An error names the package, since paths in the
    /// store do not.
    pub fn package(&self, installed: &Installed) -> Result<Package> {
        let Installed { name, entry, .. } = installed;
        let package = self.store.package(entry.sha256);
        package.map_err(|error| error.context(format_args!("{name} {}", entry.version)))
    }

    /// Installs all of `additions` or none, each in place of any other version.
    ///
    /// `relied_on` has the installed digests that the additions were resolved against. Fails if one
    /// of them has changed since.
    pub fn install(
        &self,
        additions: &[Addition],
        relied_on: &[(&PackageName, Option<Digest>)],
    ) -> Result<()> {
        let _lock = lock_folder(&self.folder)?;
        let mut record = self.record()?;
        let mut grants = self.grants()?;
        let now = |name| record.packages.get(name).map(|entry| entry.sha256);
        if let Some((name, _)) = relied_on.iter().find(|(name, digest)| now(*name) != *digest) {
            return Err(Error::failed(format_args!("another command changed {name} meanwhile"))
                .with_hint("Run this one again."));
        }
        self.store.add(&additions.iter().map(|it| &it.archive).collect::<Vec<_>>())?;
        let mut outdated = Vec::new();
        for Addition { archive, entry, granted } in additions {
            let name = &archive.package().manifest.package.name;
            grants.allow(archive.package(), granted.clone());
            record.uninstalled.remove(name);
            record.packages.insert(name.clone(), entry.clone());
            if matches!(entry.source, Source::Link(_)) {
                outdated.extend(grants.forget(name, LINKED_BUILDS_KEPT));
            }
        }
        document::write(&self.folder.join(GRANTS_FILE), &grants)?;
        document::write(&self.folder.join(INSTALLED_FILE), &record)?;
        self.discard(outdated)
    }

    /// Stores archives without installing them, as for a project's pins.
    pub fn keep<'a>(&self, archives: impl IntoIterator<Item = &'a Archive>) -> Result<()> {
        let archives: Vec<_> = archives.into_iter().collect();
        // No lock file may name them yet.
        self.leases.add(archives.iter().map(|archive| archive.package().digest));
        let _lock = lock_folder(&self.folder)?;
        self.store.add(&archives)
    }

    /// Removes a package with its grants and data, and every stored version that no trusted project
    /// has locked. Returns the version that was in use. A narrowing stays, since a project may pin
    /// the name.
    pub fn uninstall(&self, name: &PackageName) -> Result<Version> {
        let not_installed = || crate::not_installed(name);
        if !self.folder.exists() {
            return Err(not_installed());
        }
        let _lock = lock_folder(&self.folder)?;
        let mut record = self.record()?;
        let mut grants = self.grants()?;
        let entry = record.packages.remove(name).ok_or_else(not_installed)?;

        record.uninstalled.insert(name.clone());
        document::write(&self.folder.join(INSTALLED_FILE), &record)?;
        let stored = grants.forget(name, 0);
        document::write(&self.folder.join(GRANTS_FILE), &grants)?;
        self.discard(stored.into_iter().chain([entry.sha256]).collect())?;
        let data = self.data_folder(name, &entry.source);
        if data.exists() {
            fs_err::remove_dir_all(data)?;
        }
        Ok(entry.version)
    }

    /// Changes the user's restrictions on a package. Nothing is written if `change` fails.
    pub fn narrow(
        &self,
        name: &PackageName,
        change: impl FnOnce(&mut Narrowing) -> Result<()>,
    ) -> Result<()> {
        let _lock = lock_folder(&self.folder)?;
        let mut grants = self.grants()?;
        change(grants.narrowed.entry(name.clone()).or_default())?;
        grants.narrowed.retain(|_, narrowing| *narrowing != Narrowing::default());
        document::write(&self.folder.join(GRANTS_FILE), &grants)
    }

    /// Returns what the user trusts in a project. `project` must be a real path.
    pub fn trusted(&self, project: &Path) -> Result<Trusted> {
        Ok(self.trust()?.projects.remove(&*project.to_string_lossy()).unwrap_or_default())
    }

    pub fn set_trusted(&self, project: &Path, trusted: Trusted) -> Result<()> {
        let _lock = lock_folder(&self.folder)?;
        let mut trust = self.trust()?;
        trust.projects.insert(project.to_string_lossy().into_owned(), trusted);
        trust.projects.retain(|_, trusted| *trusted != Trusted::default());
        document::write(&self.folder.join(TRUST_FILE), &trust)
    }

    /// Removes packages from the store, except those that a trusted project has locked.
    fn discard(&self, mut digests: Vec<Digest>) -> Result<()> {
        if !digests.is_empty() {
            let trust = self.trust()?;
            let locked = || trust.projects.values().flat_map(|trusted| &trusted.packages);
            digests.retain(|digest| !locked().any(|package| package.sha256 == *digest));
        }
        digests.into_iter().try_for_each(|digest| self.store.remove(digest))
    }

    /// Reads `installed.toml`, then `grants.toml`. An install writes them in the opposite order, so
    /// no lock is needed.
    fn state_files(&self) -> Result<[Option<Vec<u8>>; 2]> {
        let read = |name| document::read_if_exists(&self.folder.join(name));
        Ok([read(INSTALLED_FILE)?, read(GRANTS_FILE)?])
    }

    fn parse_state(&self, [record, grants]: &[Option<Vec<u8>>; 2]) -> Result<State> {
        let record: InstalledFile =
            document::parse_or_default(record.as_deref(), &self.folder.join(INSTALLED_FILE), FIX)?;
        let grants: Grants =
            document::parse_or_default(grants.as_deref(), &self.folder.join(GRANTS_FILE), FIX)?;
        let join =
            |(name, entry): (_, Entry)| Installed { name, granted: grants.of(entry.sha256), entry };
        Ok(State {
            installed: record.packages.into_iter().map(join).collect(),
            uninstalled: record.uninstalled,
            narrowed: grants.narrowed,
        })
    }

    fn record(&self) -> Result<InstalledFile> {
        document::read_or_default(&self.folder.join(INSTALLED_FILE), FIX)
    }

    fn grants(&self) -> Result<Grants> {
        document::read_or_default(&self.folder.join(GRANTS_FILE), FIX)
    }

    fn trust(&self) -> Result<Trust> {
        let fix = "Correct it, or delete it and run `harness trust` in each project again.";
        document::read_or_default(&self.folder.join(TRUST_FILE), fix)
    }
}
