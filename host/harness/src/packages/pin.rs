//! The commands that change a project's pins, or follow its lock.

use std::collections::BTreeSet;

use harness_packaging::{
    Exact, LOCK_FILE, PROJECT_FILE, PackageName, Pin, Range, Request, Source, State, document,
};

use super::install::Target;
use super::relock::Plan;
use super::solve::registry_of;
use super::{InstallOptions, PackageChange, Packages, listed, parse, parse_all};
use crate::project::{Claim, pin_of};
use crate::{Error, Permissions, Result};

impl Packages {
    /// Pins `NAME[@RANGE]`, or a path in the project, which if it is a bare component gets `grant`. With
    /// no range, a version that is in use stays. A project's first pin also pins all that was in use.
    pub async fn pin(
        &mut self,
        target: &str,
        grant: &[String],
        permissions: &dyn Permissions,
    ) -> Result<Vec<PackageChange>> {
        let _lock = self.reopen_project()?;
        let target =
            self.target(target, &InstallOptions { link: false, grant: grant.to_vec() }).await?;
        let state = if self.project.pins.is_empty() {
            self.installed().await?.0
        } else {
            self.inventory.state()?
        };
        let mut plan = Plan::of(&self.project);
        if self.project.pins.is_empty() {
            plan = Plan::default();
            state
                .installed
                .iter()
                .for_each(|installed| self.adopt(&mut plan, &installed.name, &state));
            let any = Pin::Version { range: Range::default(), registry: None };
            plan.pins
                .extend(Self::missing_defaults(&state).map(|name| (name.clone(), any.clone())));
        }
        match target {
            Target::Named(request) => self.pin_name(&mut plan, request, &state),
            Target::Path(path, _) if !path.starts_with(&self.project.folder) => {
                return Err(Error::usage(format_args!(
                    "{} is outside the project, so other machines would not have it\n\
                     Move it into the project, or publish it and pin its name.",
                    path.display()
                )));
            }
            Target::Path(path, mut grant) => {
                // Pinning a bare component again keeps its grant, and asks if that is a stranger's.
                for pin in plan.pins.values() {
                    if let Pin::Path { path: old, grant: kept } = pin
                        && *old == path
                        && grant.is_empty()
                    {
                        grant = kept.clone();
                    }
                }
                if path.is_dir() {
                    self.reporter.note("Commit its built component too, even if .gitignore names it: other machines need these very bytes.");
                }
                let archive = self.author.pack(&path, &grant).await?;
                let name = archive.package().manifest.package.name.clone();
                plan.pins.insert(name.clone(), Pin::Path { path, grant });
                plan.fresh.insert(name.clone());
                plan.packed.insert(name, archive);
            }
        }
        self.relock(plan, permissions).await
    }

    /// Removes a pin, and from the lock what only it needed.
    pub async fn unpin(
        &mut self,
        name: &str,
        permissions: &dyn Permissions,
    ) -> Result<Vec<PackageChange>> {
        let (_lock, name) = (self.reopen_project()?, parse(name)?);
        let mut plan = Plan::of(&self.project);
        plan.pins.remove(&name).ok_or_else(|| self.not_pinned(&name))?;
        let changes = self.relock(plan, permissions).await?;
        if !self.project.has_pins() {
            self.reporter.note("No pin is left, so the project gets the installed packages.");
        } else if self.project.lock.get(&name).is_some() {
            self.reporter
                .note(format_args!("{name} stays in {LOCK_FILE}, as another package needs it."));
        }
        Ok(changes)
    }

    /// Moves these packages, or with none all, to the newest versions in their ranges: the project's
    /// pins if it has any, and else the installed packages.
    pub async fn update(
        &mut self,
        names: &[String],
        permissions: &dyn Permissions,
    ) -> Result<Vec<PackageChange>> {
        let names: Vec<PackageName> = parse_all(names)?;
        if !self.project.has_pins() {
            return self.update_installed(names, permissions).await;
        }
        let _lock = self.reopen_project()?;
        let mut plan = Plan::of(&self.project);
        let all: BTreeSet<_> = plan.pins.keys().chain(plan.held.keys()).cloned().collect();
        if let Some(name) = names.iter().find(|name| !all.contains(name)) {
            return Err(self.not_pinned(name));
        }
        plan.named = names.into_iter().collect();
        plan.fresh = if plan.named.is_empty() { all } else { plan.named.clone() };
        self.ask_for_trust(|claim| claim.is_for_installing(), permissions).await?;
        self.relock(plan, permissions).await
    }

    /// Gets exactly what the lock file names. If the pins have changed it is brought up to date first,
    /// moving as little as it can; with `locked`, any drift fails instead.
    pub async fn install_locked(
        &mut self,
        locked: bool,
        permissions: &dyn Permissions,
    ) -> Result<Vec<PackageChange>> {
        let _lock = self.reopen_project()?;
        if !self.project.has_pins() {
            return Err(Error::usage(format_args!(
                "{} has no {LOCK_FILE}, and no pins in a {PROJECT_FILE}\n\
                 Name a package to install, or pin one with `harness pin NAME`.",
                self.project.folder.display()
            )));
        } else if locked {
            self.check_lock().map_err(Error::failed)?;
        }
        self.ask_for_trust(|claim| claim.is_for_installing(), permissions).await?;

        // The store would hide that a path has changed.
        let is_stored_path = |it: &&Exact| {
            let is_pinned = self.project.pins.get(&it.name).is_some_and(|pin| pin.allows(it));
            matches!(it.source, Source::Path(_))
                && is_pinned
                && self.inventory.store().has(it.sha256)
        };
        for package in self.project.lock.packages().iter().filter(is_stored_path) {
            match self.repack(package).await {
                Err(drift) if locked => return Err(drift),
                Err(drift) => {
                    self.reporter.warn(format_args!("{package} stays as it was locked: {drift}"))
                }
                Ok(_) => {}
            }
        }
        let changes =
            self.relock(Plan { is_frozen: locked, ..Plan::of(&self.project) }, permissions).await?;
        for package in self.project.lock.packages().to_vec() {
            if changes.iter().any(|change| change.name == package.name.as_str()) {
                self.warn_if_yanked(&package).await;
            }
        }
        Ok(changes)
    }

    /// Waits for the sole right to change the project's files, and reads them again.
    fn reopen_project(&mut self) -> Result<std::fs::File> {
        let lock = document::lock_folder(&self.project.folder)?;
        self.project.reopen(&self.home)?;
        Ok(lock)
    }

    fn pin_name(&self, plan: &mut Plan, Request { name, range }: Request, state: &State) {
        // The user named only the package, so a source that a stranger chose is not taken over.
        let is_strangers = |claim: &Claim<'_>| match claim {
            Claim::Package(Exact { name: other, .. }) | &Claim::Pin(other, _) => {
                *other == name && !self.project.trusts(claim)
            }
            _ => false,
        };
        if self.project.claims(state).iter().any(is_strangers) {
            plan.held.remove(&name);
            plan.pins.remove(&name);
        }
        if !plan.held.contains_key(&name) && !plan.pins.contains_key(&name) {
            self.adopt(plan, &name, state);
        }
        let is_as_it_stands = range.is_none() && self.registries.given.is_empty();
        let old = plan.pins.get(&name);
        let pin = match (old, plan.held.get(&name)) {
            (Some(old), _) if is_as_it_stands => old.clone(),
            (None, Some(held)) if is_as_it_stands => pin_of(held, Range::any_with(&held.version)),
            _ => {
                let registry = match old {
                    Some(Pin::Version { registry, .. }) if self.registries.given.is_empty() => {
                        registry.clone()
                    }
                    _ => None,
                };
                plan.fresh.insert(name.clone());
                Pin::Version { range: range.unwrap_or_default(), registry }
            }
        };
        plan.named.insert(name.clone());
        plan.pins.insert(name, pin);
    }

    /// Pins a package as it is installed, if it is.
    fn adopt(&self, plan: &mut Plan, name: &PackageName, state: &State) {
        let Some(installed) = state.get(name) else { return };
        let Ok(package) = self.inventory.package(installed) else { return };
        let package = Exact::of(&package, unlinked(&installed.entry.source));
        let range =
            installed.entry.range.clone().unwrap_or_else(|| Range::any_with(&package.version));
        plan.pins.insert(name.clone(), pin_of(&package, range));
        plan.held.insert(name.clone(), package);
    }

    async fn warn_if_yanked(&mut self, package: &Exact) {
        let Some(root) = registry_of(package) else { return };
        let Ok(listing) = self.registries.listing(root).await else { return };
        if listing
            .get(&package.name)
            .is_some_and(|all| all.iter().any(|it| it.sha256 == package.sha256 && it.yanked))
        {
            self.reporter.warn(format_args!(
                "{package} was yanked\n`harness update {}` moves off it.",
                package.name
            ));
        }
    }

    fn not_pinned(&self, name: &PackageName) -> Error {
        let pins = listed(self.project.pins.keys(), ", ");
        let pins = if pins.is_empty() { "none" } else { &pins };
        Error::failed(format_args!("`{name}` is not pinned in this project\nIts pins are: {pins}."))
    }
}

/// A lock holds bytes, and so cannot follow rebuilds.
pub(super) fn unlinked(source: &Source) -> Source {
    match source {
        Source::Link(path) => Source::Path(path.clone()),
        other => other.clone(),
    }
}
