//! Finds the packages that a task in this project gets: exactly its pins or, if it has none, the
//! installed packages.

use harness_base::{Error, ErrorKind, Result};
use harness_fs::{Digest, LOCK_FILE, PROJECT_FILE, PathLimit};
use harness_packaging::{
    Addition, Capabilities, Installed, LockedPackage, Narrowing, Package, PackageName, Source,
    State, Store,
};
use rayon::prelude::*;
use semver::Version;

use super::narrower::Narrower;
use super::{Packages, listed, this_host};
use crate::Stored;

const INSTALLED: &str = "Installed the";

/// Returns whether a notice only says that missing packages were installed, and so needs no lasting place.
pub fn is_install_notice(notice: &str) -> bool {
    notice.starts_with(INSTALLED)
}

/// A package that a task gets, with its effective capabilities.
#[derive(Debug, Clone)]
pub struct InUse {
    pub package: Package,
    /// The store that has its files.
    pub store: Store,
    pub source: Source,
    /// The capabilities that it declares, limited to what the user granted, less what they or the project took.
    pub capabilities: Capabilities,
    /// The same before anything was taken.
    pub(super) granted: Capabilities,
    /// Who took something, each with whether that includes paths.
    pub(super) narrowers: Vec<(Narrower, bool)>,
    /// The hosts that each narrowing of them leaves. These also limit the URLs in its settings.
    pub host_ceilings: Vec<Vec<String>>,
    /// Whether a pin has put names of its own choice in the place of a `*` among its hosts.
    pub has_hosts_of_project: bool,
    pub is_pinned: bool,
    /// This is 0 unless it is a drop-in file, whose tools replace those of the same name with a lower one.
    pub precedence: usize,
}

/// A package that should be in the store. Unlike [`InUse`], this is known even if it is damaged.
#[derive(Debug, PartialEq, Eq)]
pub struct StoredPackage {
    pub name: PackageName,
    pub version: Version,
    pub sha256: Digest,
}

impl InUse {
    /// Gives a package all that it declares, less what the user took from its name.
    pub fn declared(stored: Stored, source: Source, state: &State) -> Self {
        let declared = stored.package.manifest.capabilities.clone();
        Self::new(stored, source, declared, state)
    }

    pub(super) fn new(
        Stored { package, store }: Stored,
        source: Source,
        granted: Capabilities,
        state: &State,
    ) -> Self {
        let mut in_use = Self {
            capabilities: granted.clone(),
            granted,
            narrowers: Vec::new(),
            host_ceilings: Vec::new(),
            has_hosts_of_project: false,
            package,
            store,
            source,
            is_pinned: false,
            precedence: 0,
        };
        if let Some(narrowing) = state.narrowed.get(in_use.name()) {
            in_use.narrow(narrowing, Narrower::User);
        }
        in_use
    }

    pub(super) fn narrow(&mut self, narrowing: &Narrowing, by: Narrower) {
        let left = narrowing.apply(&self.capabilities);
        let names_a_host = left.hosts.iter().any(|host| !self.capabilities.hosts.contains(host));
        self.has_hosts_of_project |= names_a_host && by != Narrower::User;
        self.host_ceilings.extend(narrowing.hosts().map(<[_]>::to_vec));
        self.narrowers.push((by, narrowing.has_paths()));
        self.capabilities = left;
    }

    /// Returns the paths that its calls are limited to, with how the user can lift each limit.
    pub fn path_limit(&self) -> Option<PathLimit> {
        let paths = self.capabilities.paths.clone()?;
        let name = self.name();
        let narrowers = self.narrowers.iter().filter(|(_, has_paths)| *has_paths);
        let mut advice: Vec<_> = narrowers.map(|(by, _)| by.advice(name)).collect();
        match &self.package.manifest.capabilities.paths {
            Some(declared) if paths.covers(declared) => {
                advice = vec![format!("The package {name} asks for no more.")];
            }
            _ if advice.is_empty() => {
                advice.push(format!(
                    "The user can install {name} again, to grant what it now asks for."
                ));
            }
            _ => {}
        }
        Some(PathLimit { paths, advice: advice.join(" ") })
    }

    pub fn is_drop_in(&self) -> bool {
        self.precedence > 0
    }

    pub fn name(&self) -> &PackageName {
        &self.package.manifest.package.name
    }
}

impl StoredPackage {
    pub(super) fn installed(Installed { name, entry, .. }: &Installed) -> Self {
        Self { name: name.clone(), version: entry.version.clone(), sha256: entry.sha256 }
    }
}

impl Packages {
    /// Returns the packages for a task. First fetches any missing locked or default package, and
    /// brings the installed first-party ones up to date. Warns of packages that are left out. Fails if
    /// the lock does not match the pins, or the options name an unknown first-party package.
    pub async fn prepare(&self) -> Result<Vec<InUse>> {
        let (state, mut packages) = if self.project.has_pins() {
            self.check_lock().map_err(|error| error.with_kind(ErrorKind::Usage))?;
            let state = self.inventory.state()?;
            self.fetch_locked(&state).await?;
            let packages = self.pinned(&state)?;
            (state, packages)
        } else {
            self.mention_pins_above();
            let (state, packages) = self.installed().await?;
            let has_upgraded = self.follow_program(&state, &packages);
            let has_changed = self.install_defaults(&state)? || has_upgraded;
            if has_changed { self.installed().await? } else { (state, packages) }
        };
        self.warn_of_untrusted(&state);
        self.leave_out_unsigned(&state, &mut packages);
        self.add_for_run(&self.for_run, &state, &mut packages)?;
        self.add_drop_ins(&state, &mut packages).await;
        packages.iter_mut().for_each(|package| self.apply_pin_limits(package));

        let host = this_host();
        packages.retain(|InUse { package, .. }| {
            let about = &package.manifest.package;
            let incompatibility = host.package_incompatibility(package);
            if let Some(incompatibility) = &incompatibility {
                self.reporter.warn(format_args!(
                    "{} {} is left out: it {incompatibility}. Install a version that fits.",
                    about.name, about.version
                ));
            }
            incompatibility.is_none()
        });
        for one in &packages {
            for (name, range) in &one.package.manifest.dependencies {
                let meets = |it: &InUse| {
                    it.name() == name && range.contains(&it.package.manifest.package.version)
                };
                if !packages.iter().any(meets) {
                    self.reporter.warn(format_args!(
                        "{} needs {name} {range}, which is not in use. Install or pin a version in that range.",
                        one.name()
                    ));
                }
            }
        }
        Ok(packages)
    }

    /// Returns the packages in use as they are, without fetching any.
    pub(super) async fn in_use(&self) -> Result<Vec<InUse>> {
        let (state, mut packages) = if self.project.has_pins() {
            let state = self.inventory.state()?;
            self.check_lock().unwrap_or_else(|drift| self.reporter.warn(drift));
            let packages = self.pinned(&state)?;
            (state, packages)
        } else {
            self.mention_pins_above();
            self.installed().await?
        };
        if self.project.has_pins()
            || self.project.tool_files.iter().any(|it| !it.scripts.is_empty())
        {
            self.warn_of_untrusted(&state);
        }
        self.add_drop_ins(&state, &mut packages).await;
        packages.iter_mut().for_each(|package| self.apply_pin_limits(package));
        packages.sort_by(|a, b| a.name().cmp(b.name()));
        Ok(packages)
    }

    pub(super) fn in_use_as_installed(
        &self,
        installed: &Installed,
        package: Package,
        state: &State,
    ) -> InUse {
        let granted = package.manifest.capabilities.within(&installed.granted);
        InUse::new(self.stored(package), installed.entry.source.clone(), granted, state)
    }

    pub(super) fn stored(&self, package: Package) -> Stored {
        Stored { package, store: self.inventory.store().clone() }
    }

    pub fn stored_here(&self) -> Result<Vec<StoredPackage>> {
        let state = self.inventory.state()?;
        let stored = |it: &LockedPackage| StoredPackage {
            name: it.name.clone(),
            version: it.version.clone(),
            sha256: it.sha256,
        };
        Ok(if self.project.has_pins() {
            self.allowed(&state).map(stored).collect()
        } else {
            state.installed.iter().map(StoredPackage::installed).collect()
        })
    }

    /// Fails if the lock does not match the pins, and lists each difference.
    pub(super) fn check_lock(&self) -> Result<()> {
        match self.project.lock.drift(&self.project.pins).as_slice() {
            [] => Ok(()),
            drift => Err(Error::failed(format_args!(
                "{LOCK_FILE} does not match {PROJECT_FILE}:\n{}",
                listed(drift, "\n")
            ))
            .with_hint("Run `harness install`, and commit the lock file.")),
        }
    }

    /// The default packages that were never installed, and so never uninstalled either.
    pub(super) fn missing_defaults(state: &State) -> impl Iterator<Item = &'static PackageName> {
        let defaults = harness_first_party::INDEX.default.iter();
        defaults.filter(|name| state.get(name).is_none() && !state.uninstalled.contains(name))
    }

    pub(super) async fn installed(&self) -> Result<(State, Vec<InUse>)> {
        let (mut state, mut packages) = self.inventory.described()?;
        if self.follow_links(&state).await {
            (state, packages) = self.inventory.described()?;
        }
        let join = |(installed, package): (&Installed, Package)| {
            if let Some(more) = package.manifest.capabilities.surplus_in_short(&installed.granted) {
                self.reporter.warn(format_args!(
                    "{} asks for {more}, which you have not granted. Install it again to be asked.",
                    installed.name
                ));
            }
            self.in_use_as_installed(installed, package, &state)
        };
        let packages = state.installed.iter().zip(packages).map(join).collect();
        Ok((state, packages))
    }

    fn mention_pins_above(&self) {
        if let Some(above) =
            self.project.pins_folder.ancestors().skip(1).find(|it| it.join(LOCK_FILE).exists())
        {
            self.reporter.note(format_args!("The pins of {} do not apply in a folder beneath it. Name it with --folder to get them.", above.display()));
        }
    }

    /// Installs the missing default packages, and returns whether there were any.
    fn install_defaults(&self, state: &State) -> Result<bool> {
        let newest =
            |name| harness_first_party::INDEX.releases_of(name).max_by_key(|it| &it.version);
        let missing: Vec<_> = Self::missing_defaults(state)
            .filter_map(newest)
            .map(|it| it.locked(Source::FirstParty))
            .collect();
        if missing.is_empty() {
            return Ok(false);
        }
        let addition =
            |package| Ok(Addition::new(harness_first_party::archive(package)?, Source::FirstParty));
        self.inventory
            .install(&missing.par_iter().map(addition).collect::<Result<Vec<_>>>()?, &[])?;
        self.reporter
            .note(format_args!("{INSTALLED} default packages: {}.", listed(missing, ", ")));
        Ok(true)
    }

    fn allowed<'a>(&'a self, state: &'a State) -> impl Iterator<Item = &'a LockedPackage> {
        self.project.lock.packages().iter().filter(|package| self.project.allows(package, state))
    }

    async fn fetch_locked(&self, state: &State) -> Result<()> {
        let is_missing = |it: &&LockedPackage| !self.inventory.store().has_checked(it);
        let missing: Vec<_> = self.allowed(state).filter(is_missing).collect();
        if !missing.is_empty() {
            self.inventory.keep(&self.fetch_all(&missing).await?)?;
            self.reporter
                .note(format_args!("{INSTALLED} pinned packages: {}.", listed(missing, ", ")));
        }
        Ok(())
    }

    fn pinned(&self, state: &State) -> Result<Vec<InUse>> {
        self.inventory.record_project(&self.project.pins_folder);
        let store = self.inventory.store();
        let mut packages = Vec::new();
        for locked in self.allowed(state) {
            harness_first_party::check(locked)?;
            if !store.has(locked.sha256) {
                self.reporter.warn(format_args!(
                    "{locked} is pinned, but not here yet. Run `harness install`."
                ));
                continue;
            }
            let package = store.package(locked.sha256).map_err(|error| error.context(locked))?;
            locked.check(&package, LOCK_FILE)?;
            let in_use = InUse::new(
                self.stored(package),
                locked.source.clone(),
                locked.capabilities.clone(),
                state,
            );
            packages.push(InUse { is_pinned: true, ..in_use });
        }
        Ok(packages)
    }
}
