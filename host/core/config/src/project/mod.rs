//! The project's `harness.toml`, `harness.lock`, `.env` and tool files. A stranger or a tool may have
//! written them, so what they say takes effect only as far as the user trusts it.

mod claim;
mod nearest;
mod run_trust;
mod tool_files;
mod tool_writes;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use harness_base::{Error, ErrorKind, Result};
use harness_fs::{Digest, FoldersError, LOCK_FILE, PROJECT_FILE};
use harness_packaging::{
    Location, Lock, LockedPackage, PackageName, Pin, PinLimits, Pins, Range, SignersTable, Source,
    State, Trusted,
};
use serde_json::json;

pub use self::claim::Claim;
pub(crate) use self::run_trust::RunTrust;
pub use self::tool_files::{TOOLS_FOLDER, ToolFiles, may_be_tool_written};
pub(crate) use self::tool_writes::ToolWrites;
pub use self::tool_writes::WriteWindow;
use crate::HomePaths;
use crate::values::{
    DOTENV_FILE, DotEnv, Entry, KEYS, Level, PackageSettings, Preferences, Sourced, read_dotenv,
    read_file,
};

/// What a project's files say, and how much of that the user trusts.
#[derive(Debug, Clone)]
pub struct Project {
    /// The project's canonical path. Its `.env` is there.
    pub folder: PathBuf,
    /// Where `harness.toml` and `harness.lock` are: in `folder`, or above it in its repository.
    /// Relative paths in the other fields are resolved against this.
    pub pins_folder: PathBuf,
    /// The folders whose files would take the place of those above, but may be a tool's work.
    shadowing: Vec<PathBuf>,
    /// The `hide` patterns of the files above `pins_folder`, which hold although their other
    /// settings do not.
    pub(crate) hidden_above: Vec<String>,
    /// The pins of `harness.toml` or, if there is no such file, one for each entry of the lock.
    pub pins: Pins,
    /// What the pins take from packages, by the folder of their file. This needs no trust, and those
    /// above `pins_folder` hold too.
    pub pin_limits: BTreeMap<PathBuf, BTreeMap<PackageName, PinLimits>>,
    pub lock: Lock,
    pub file: ProjectFile,
    /// Every setting in `harness.toml`, whether or not it is in force.
    pub settings: Vec<Entry>,
    pub dotenv: DotEnv,
    /// The tool files of `folder` and of each folder above it in its repository, nearest first.
    pub tool_files: Vec<ToolFiles>,
    /// What the user should know about how `.env` was read.
    pub notices: Vec<String>,
    /// The settings and API keys that need trust, including those of `.env`.
    pub requests: Vec<Entry>,
    /// What the user accepted before in `pins_folder`.
    pub trusted: Trusted,
    /// The same for `folder`, if that is another. See [`Self::is_local`].
    pub trusted_locally: Trusted,
    /// The fingerprints of the values that `--trust` covers.
    trusted_for_run: BTreeSet<Digest>,
    /// The fingerprints of the values that a tool or a command may have written.
    tool_written: BTreeSet<Digest>,
}

/// The parts of `harness.toml` that concern packages.
#[derive(Debug, Clone)]
pub struct ProjectFile {
    pub pins: Pins,
    pub registries: Vec<Location>,
    /// These only add requirements, so they need no trust.
    pub(crate) signers: SignersTable,
    packages: PackageSettings,
    prefer: Preferences,
}

impl Project {
    /// Reads the project's files and finds out which of their values are trusted.
    fn open(
        folder: &Path,
        pins_folder: &Path,
        tool_files: Vec<ToolFiles>,
        home: &HomePaths,
        run_trust: Option<&RunTrust>,
    ) -> Result<Self> {
        let mut project = Self::read(pins_folder)?;
        let records = ToolWrites::new(home.tool_writes());
        if folder != pins_folder {
            (project.folder, project.notices) = (folder.to_owned(), Vec::new());
            project.dotenv = read_dotenv(folder, &mut project.notices);
            project.trusted_locally = home.inventory().trusted(folder)?;
            // The `folder` setting says where to work when started beside that file.
            project.settings.retain(|entry| entry.key != KEYS.folder.name);
        }
        let [in_file, in_lock, in_dotenv] = project.fingerprints_by_file().map(|(_, it)| it);
        let mut present: BTreeSet<_> = [in_file, in_lock].concat().into_iter().collect();
        let in_dotenv = BTreeSet::from_iter(in_dotenv);
        let (beside_pins, elsewhere): (Vec<_>, Vec<_>) =
            tool_files.iter().partition(|files| files.owner == pins_folder);
        present.extend(beside_pins.iter().flat_map(|files| files.fingerprints()));
        if folder == pins_folder {
            present.extend(in_dotenv);
            project.tool_written = records.among(&present, folder)?;
        } else {
            project.tool_written =
                &records.among(&present, pins_folder)? | &records.among(&in_dotenv, folder)?;
            present.extend(in_dotenv);
        }
        for files in elsewhere.iter().filter(|files| !files.scripts.is_empty()) {
            let fingerprints = BTreeSet::from_iter(files.fingerprints());
            project.tool_written.extend(records.among(&fingerprints, &files.owner)?);
            present.extend(fingerprints);
        }
        project.tool_files = tool_files;
        if !present.is_empty() {
            project.trusted = home.inventory().trusted(pins_folder)?;
        }
        if let Some(run_trust) = run_trust {
            project.trusted_for_run =
                run_trust.cover(&project.folder, &present - &project.tool_written);
        }
        Ok(project)
    }

    /// Reads the files, and trusts nothing. A folder that has none is a project with no pins.
    fn read(folder: &Path) -> Result<Self> {
        let folder = canonical(folder)?;
        let read = read_file(&folder.join(PROJECT_FILE), Level::Project)?;
        let lock = Lock::read(&folder).map_err(|error| error.with_kind(ErrorKind::Usage))?;

        let has_file = read.is_some();
        let (file, settings) = read.unwrap_or_default();
        let table = file.pins.unwrap_or_default();
        let mut file = ProjectFile {
            pins: table.pins,
            registries: file.registries.unwrap_or_default(),
            signers: file.signers.unwrap_or_default(),
            packages: file.packages.unwrap_or_default(),
            prefer: file.prefer.unwrap_or_default(),
        };
        file.pins.values_mut().for_each(|pin| *pin = pin.resolved_against(&folder));
        file.registries
            .iter_mut()
            .for_each(|registry| *registry = registry.resolved_against(&folder));
        let exactly =
            |it: &LockedPackage| (it.name.clone(), pin_of(it, Range::exactly(&it.version)));
        let pins = if has_file {
            file.pins.clone()
        } else {
            lock.packages().iter().map(exactly).collect()
        };
        let mut notices = Vec::new();
        Ok(Self {
            dotenv: read_dotenv(&folder, &mut notices),
            tool_files: Vec::new(),
            requests: Vec::new(),
            trusted: Trusted::default(),
            trusted_locally: Trusted::default(),
            pins_folder: folder.clone(),
            shadowing: Vec::new(),
            hidden_above: Vec::new(),
            pin_limits: BTreeMap::from([(folder.clone(), table.limits)]),
            trusted_for_run: BTreeSet::new(),
            tool_written: BTreeSet::new(),
            folder,
            pins,
            lock,
            file,
            settings,
            notices,
        })
    }

    /// Reads the pins, the lock and the user's trust again. The settings stay as they were resolved.
    pub fn reopen(&mut self, home: &HomePaths) -> Result<()> {
        let Self { pins, pin_limits, lock, file, trusted, tool_written, .. } =
            Self::open(&self.folder, &self.pins_folder, self.tool_files.clone(), home, None)?;
        (self.pins, self.lock, self.file) = (pins, lock, file);
        self.pin_limits.extend(pin_limits);
        (self.trusted, self.tool_written) = (trusted, tool_written);
        Ok(())
    }

    /// Whether the project pins packages. A lock without pins counts, so that it is not silently
    /// ignored.
    pub fn has_pins(&self) -> bool {
        !self.pins.is_empty() || !self.lock.packages().is_empty()
    }

    pub fn trusts(&self, claim: &Claim<'_>) -> bool {
        claim.is_in(if self.is_local(claim) { &self.trusted_locally } else { &self.trusted })
            || self.trusted_for_run.contains(&self.fingerprint(claim))
    }

    /// Whether the claim concerns only the project's own folder, while its pins come from above.
    /// The trust in it is then kept apart from that in the pins.
    pub fn is_local(&self, claim: &Claim<'_>) -> bool {
        self.folder != self.pins_folder
            && match claim {
                Claim::Value(entry) => entry.set.origin.level == Level::DotEnv,
                Claim::ToolFile(script) => self.tool_files.iter().any(|files| {
                    script.path.starts_with(files.folder())
                        && !self.pins_folder.starts_with(&files.owner)
                }),
                other => matches!(other, Claim::Shadowing(_)),
            }
    }

    /// Whether a tool or a command may have written the claim. `--trust` never covers such a claim.
    pub fn is_tool_written(&self, claim: &Claim<'_>) -> bool {
        matches!(claim, Claim::Shadowing(_))
            || !self.tool_written.is_empty() && self.tool_written.contains(&self.fingerprint(claim))
    }

    /// Whether an entry of the lock may be fetched and run.
    pub fn allows(&self, package: &LockedPackage, state: &State) -> bool {
        !self.needs_trust(package, state) || self.trusts(&Claim::Package(package))
    }

    /// Lists everything in the project's files that needs the user's trust, trusted or not.
    pub fn claims(&self, state: &State) -> Vec<Claim<'_>> {
        let locked = self.lock.packages().iter().filter(|package| self.needs_trust(package, state));
        let is_claim = |(name, pin): &(&PackageName, &Pin)| {
            let is_locked = self.lock.get(name).is_some_and(|it| {
                pin.is_from(&it.source)
                    && (it.source != Source::FirstParty || harness_first_party::has(name))
            });
            let is_ours = matches!(pin, Pin::Version { .. }) && harness_first_party::has(name);
            !is_locked && (!is_ours || state.uninstalled.contains(name))
        };
        locked
            .map(Claim::Package)
            .chain(self.pins.iter().filter(is_claim).map(|(name, pin)| Claim::Pin(name, pin)))
            .chain(self.file.registries.iter().map(Claim::Registry))
            .chain(self.package_settings())
            .chain(self.requests.iter().map(Claim::Value))
            .chain(self.preferences())
            .chain(self.tool_files.iter().flat_map(ToolFiles::claims))
            .chain(self.shadowing.iter().map(|folder| Claim::Shadowing(folder)))
            .collect()
    }

    pub fn untrusted_requests(&self) -> impl Iterator<Item = &Entry> {
        self.requests.iter().filter(|request| !self.trusts(&Claim::Value(request)))
    }

    pub fn trusted_registries(&self) -> impl Iterator<Item = &Location> {
        self.file.registries.iter().filter(|registry| self.trusts(&Claim::Registry(registry)))
    }

    pub fn trusted_package_settings(&self) -> PackageSettings {
        let mut settings = self.file.packages.clone();
        for (package, values) in &mut settings {
            values.retain(|key, value| self.trusts(&Claim::Setting { package, key, value }));
        }
        settings
    }

    pub fn trusted_preferences(&self) -> Preferences {
        let mut preferences = self.file.prefer.clone();
        preferences.retain(|tool, package| self.trusts(&Claim::Preference { tool, package }));
        preferences
    }

    fn package_settings(&self) -> impl Iterator<Item = Claim<'_>> {
        self.file.packages.iter().flat_map(|(package, values)| {
            values.iter().map(|(key, value)| Claim::Setting { package, key, value })
        })
    }

    fn preferences(&self) -> impl Iterator<Item = Claim<'_>> {
        self.file.prefer.iter().map(|(tool, package)| Claim::Preference { tool, package })
    }

    /// A first-party package needs no trust, unless the user removed it or a tool pinned it.
    fn needs_trust(&self, package: &LockedPackage, state: &State) -> bool {
        package.source != Source::FirstParty
            || !harness_first_party::has(&package.name)
            || state.uninstalled.contains(&package.name)
            || self.is_tool_written(&Claim::Package(package))
    }

    /// Identifies a claim by what its file says. A variable of `.env` is identified by its raw
    /// text, so that its fingerprint can be taken without knowing which setting it stands for.
    fn fingerprint(&self, claim: &Claim<'_>) -> Digest {
        match claim {
            Claim::Value(Entry { set, .. }) if set.origin.level == Level::DotEnv => {
                self.dotenv.get(&set.origin.name).map_or(claim.digest(), variable_fingerprint)
            }
            _ => claim.digest(),
        }
    }

    /// The fingerprint of every value in each of the project's files.
    fn fingerprints_by_file(&self) -> [(&'static str, Vec<Digest>); 3] {
        let in_project_file = (self.file.pins.iter().map(|(name, pin)| Claim::Pin(name, pin)))
            .chain(self.file.registries.iter().map(Claim::Registry))
            .chain(self.package_settings())
            .chain(self.settings.iter().map(Claim::Value))
            .chain(self.preferences());
        // With no `harness.toml`, the pins come from the lock.
        let implied_pins = self.pins.iter().filter(|_| self.file.pins.is_empty());
        let in_lock = (self.lock.packages().iter().map(Claim::Package))
            .chain(implied_pins.map(|(name, pin)| Claim::Pin(name, pin)));
        let marker = |file| nearest::marker(&self.pins_folder, file);
        [
            (
                PROJECT_FILE,
                in_project_file.map(|it| it.digest()).chain(marker(PROJECT_FILE)).collect(),
            ),
            (LOCK_FILE, in_lock.map(|it| it.digest()).chain(marker(LOCK_FILE)).collect()),
            (DOTENV_FILE, self.dotenv.values().map(variable_fingerprint).collect()),
        ]
    }
}

/// Returns a pin to `range` at the source that `package` came from.
pub fn pin_of(package: &LockedPackage, range: Range) -> Pin {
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

fn canonical(folder: &Path) -> Result<PathBuf> {
    let failed = |source| folders_error(FoldersError::Open { path: folder.to_owned(), source });
    folder.canonicalize().map_err(failed)
}

fn variable_fingerprint(variable: &Sourced<String>) -> Digest {
    Digest::of(json!(["variable", variable.origin.name, variable.value]).to_string().as_bytes())
}

/// A folder that cannot be opened is the user's to fix.
pub fn folders_error(error: FoldersError) -> Error {
    Error::usage(&error).with_hint(error.hint()).with_source(error)
}
