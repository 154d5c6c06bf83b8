//! The project's `harness.toml` and `harness.lock`. Both may be a stranger's, so what they say takes
//! effect only as far as the user trusts it.

mod claim;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use harness_packaging::{
    Exact, Inventory, Location, Lock, PROJECT_FILE, PackageName, Pin, Pins, Range, Source, State,
    Trusted,
};
use serde_json::{Map, Value};

pub(crate) use self::claim::Claim;
use crate::packages::first_party;
use crate::settings::{Entry, Level, read_file};
use crate::{Error, Result};

/// By package, the values of its settings.
pub(crate) type PackageSettings = BTreeMap<String, Map<String, Value>>;
/// By tool, the package whose tool of that name is offered.
pub(crate) type Preferences = BTreeMap<String, PackageName>;

#[derive(Debug, Clone)]
pub(crate) struct Project {
    /// A real path, as is the start of every path below.
    pub(crate) folder: PathBuf,
    /// Those of `harness.toml`, or with no such file, each entry of the lock.
    pub(crate) pins: Pins,
    pub(crate) lock: Lock,
    pub(crate) file: ProjectFile,
    /// The settings in `harness.toml`, until they are sorted into those in force and those below.
    pub(crate) settings: Vec<Entry>,
    /// The settings and keys, also of `.env`, that need trust.
    pub(crate) requests: Vec<Entry>,
    /// What the user accepted before.
    pub(crate) trusted: Trusted,
    /// All is trusted for this run.
    pub(crate) trust_all: bool,
}

#[derive(Debug, Clone)]
pub(crate) struct ProjectFile {
    pub(crate) pins: Pins,
    pub(crate) registries: Vec<Location>,
    packages: PackageSettings,
    prefer: Preferences,
}

impl Project {
    /// Fails if a file is wrong. A folder with neither is a project with no pins.
    pub(crate) fn open(
        folder: &Path,
        inventory: &Inventory,
        trust_all: bool,
        has_dotenv: bool,
    ) -> Result<Self> {
        let folder = folder.canonicalize().map_err(|source| {
            Error::usage(harness_sandbox::FoldersError::Open { path: folder.to_owned(), source })
        })?;
        let read = read_file(&folder.join(PROJECT_FILE), Level::Project)?;
        let lock = Lock::read(&folder).map_err(Error::usage)?;

        let (has_file, (file, settings)) = (read.is_some(), read.unwrap_or_default());
        let mut file = ProjectFile {
            pins: file.pins.unwrap_or_default(),
            registries: file.registries.unwrap_or_default(),
            packages: file.packages.unwrap_or_default(),
            prefer: file.prefer.unwrap_or_default(),
        };
        file.pins.values_mut().for_each(|pin| *pin = pin.anchored(&folder));
        file.registries.iter_mut().for_each(|registry| *registry = registry.anchored(&folder));
        let exactly = |it: &Exact| (it.name.clone(), pin_of(it, Range::exactly(&it.version)));
        let pins = if has_file {
            file.pins.clone()
        } else {
            lock.packages().iter().map(exactly).collect()
        };
        let is_blank = !has_file && !has_dotenv && pins.is_empty();
        let trusted = if is_blank { Trusted::default() } else { inventory.trusted(&folder)? };
        Ok(Self { folder, pins, lock, file, settings, requests: Vec::new(), trusted, trust_all })
    }

    /// Reads the pins, the lock and the user's trust again. The settings stay as they were resolved.
    pub(crate) fn reopen(&mut self, inventory: &Inventory) -> Result<()> {
        let fresh = Self::open(&self.folder, inventory, self.trust_all, !self.requests.is_empty())?;
        *self = Self { requests: std::mem::take(&mut self.requests), ..fresh };
        Ok(())
    }

    /// A lock that has lost its pins counts, so that it is not passed over in silence.
    pub(crate) fn has_pins(&self) -> bool {
        !self.pins.is_empty() || !self.lock.packages().is_empty()
    }

    pub(crate) fn trusts(&self, claim: &Claim<'_>) -> bool {
        self.trust_all || claim.is_in(&self.trusted)
    }

    /// Whether an entry of the lock may be fetched and run.
    pub(crate) fn allows(&self, package: &Exact, state: &State) -> bool {
        !needs_trust(package, state) || self.trusts(&Claim::Package(package))
    }

    /// All that the project says and that needs the user's trust, whether or not it has it.
    pub(crate) fn claims(&self, state: &State) -> Vec<Claim<'_>> {
        let locked = self.lock.packages().iter().filter(|package| needs_trust(package, state));
        let is_claim = |(name, pin): &(&PackageName, &Pin)| {
            let is_locked = self.lock.get(name).is_some_and(|it| {
                pin.is_from(&it.source)
                    && (it.source != Source::FirstParty || first_party::has(name))
            });
            let is_ours = matches!(pin, Pin::Version { .. }) && first_party::has(name);
            !is_locked && (!is_ours || state.uninstalled.contains(name))
        };
        let settings = self.file.packages.iter().flat_map(|(package, values)| {
            values.iter().map(|(key, value)| Claim::Setting { package, key, value })
        });
        locked
            .map(Claim::Package)
            .chain(self.pins.iter().filter(is_claim).map(|(name, pin)| Claim::Pin(name, pin)))
            .chain(self.file.registries.iter().map(Claim::Registry))
            .chain(settings)
            .chain(self.requests.iter().map(Claim::Value))
            .chain(
                self.file.prefer.iter().map(|(tool, package)| Claim::Preference { tool, package }),
            )
            .collect()
    }

    pub(crate) fn untrusted_requests(&self) -> impl Iterator<Item = &Entry> {
        self.requests.iter().filter(|request| !self.trusts(&Claim::Value(request)))
    }

    pub(crate) fn trusted_registries(&self) -> impl Iterator<Item = &Location> {
        self.file.registries.iter().filter(|registry| self.trusts(&Claim::Registry(registry)))
    }

    pub(crate) fn trusted_package_settings(&self) -> PackageSettings {
        let mut settings = self.file.packages.clone();
        for (package, values) in &mut settings {
            values.retain(|key, value| self.trusts(&Claim::Setting { package, key, value }));
        }
        settings
    }

    pub(crate) fn trusted_preferences(&self) -> Preferences {
        let mut preferences = self.file.prefer.clone();
        preferences.retain(|tool, package| self.trusts(&Claim::Preference { tool, package }));
        preferences
    }
}

/// A pin that `package` meets, from where that came.
pub(crate) fn pin_of(package: &Exact, range: Range) -> Pin {
    match &package.source {
        Source::FirstParty => Pin::Version { range, registry: None },
        Source::Registry(root) => Pin::Version { range, registry: Some(root.clone()) },
        Source::Path(path) | Source::Link(path) => {
            let is_bare = harness_packaging::is_component_file(path);
            let grant = if is_bare { package.capabilities.clone() } else { Default::default() };
            Pin::Path { path: path.clone(), grant }
        }
    }
}

/// A project cannot bring back a first-party package that the user removed.
fn needs_trust(package: &Exact, state: &State) -> bool {
    package.source != Source::FirstParty
        || !first_party::has(&package.name)
        || state.uninstalled.contains(&package.name)
}
