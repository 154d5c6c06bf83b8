//! The commands that change a project's pins, or follow its lock.

use std::collections::BTreeSet;

use harness_base::{Error, Permissions, Result};
use harness_config::{Claim, pin_of};
use harness_fs::{LOCK_FILE, PROJECT_FILE, lock_folder};
use harness_packaging::{
    Installed, LockedPackage, Manifest, PackageName, Pin, Range, Request, Source, State,
};

use super::relock::Plan;
use super::target::{Named, Target};
use super::{InstallOptions, PackageChange, Packages, listed};
use crate::input::{parse, parse_all};

impl Packages {
    /// Pins `NAME[@RANGE]`, or a path in the project. A bare component or Python file at that path gets
    /// the rights in `grant`. With no range, a version that is in use is kept. A project's first pin also pins
    /// every package that was in use.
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
            if let files @ [_, ..] = self.unpinned_drop_ins().as_slice() {
                self.reporter.warn(format_args!(
                    "a project with pins does not get your own tool files: {}\nTo use one here, copy it to .harness/tools.",
                    files.join(", ")
                ));
            }
            self.adopt_all(&mut plan, &state);
            let any = Pin::Version { range: Range::default(), registry: None };
            plan.pins
                .extend(Self::missing_defaults(&state).map(|name| (name.clone(), any.clone())));
        }
        match target {
            Target::Named(named) => self.pin_name(&mut plan, named, &state),
            Target::Path(path, _) if !path.starts_with(&self.project.pins_folder) => {
                return Err(Error::usage(format_args!(
                    "{} is outside the project, so other machines would not have it",
                    path.display()
                ))
                .with_hint("Move it into the project, or publish it and pin its name."));
            }
            Target::Path(path, mut grant) => {
                // Pinning a bare component again keeps its grant. If that grant is not trusted, the
                // user is asked.
                for pin in plan.pins.values() {
                    if let Pin::Path { path: old, grant: kept } = pin
                        && *old == path
                        && grant.is_empty()
                    {
                        grant = kept.clone();
                    }
                }
                if Manifest::read(&path).is_ok_and(|it| it.package.runtime.interpreter().is_none())
                {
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

    /// Removes a pin, and removes from the lock the packages that only it needed.
    pub async fn unpin(
        &mut self,
        name: &str,
        permissions: &dyn Permissions,
    ) -> Result<Vec<PackageChange>> {
        let _lock = self.reopen_project()?;
        let name = parse(name)?;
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

    /// Updates these packages, or all if `names` is empty, to the newest versions in their ranges.
    /// This acts on the project's pins if it has any, and otherwise on the installed packages.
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
        let plan = self.update_plan(names)?;
        self.ask_for_trust(|claim, project| claim.is_for_installing(project), permissions).await?;
        self.relock(plan, permissions).await
    }

    pub(super) fn update_plan(&self, names: Vec<PackageName>) -> Result<Plan> {
        let mut plan = Plan::of(&self.project);
        let all: BTreeSet<_> = plan.pins.keys().chain(plan.held.keys()).cloned().collect();
        if let Some(name) = names.iter().find(|name| !all.contains(name)) {
            return Err(self.not_pinned(name));
        }
        plan.named = names.into_iter().collect();
        plan.fresh = if plan.named.is_empty() { all } else { plan.named.clone() };
        Ok(plan)
    }

    /// Installs exactly what the lock file names. If the pins have changed, the lock is updated
    /// first, with as few changes as possible. With `locked`, any mismatch is an error instead.
    pub async fn install_locked(
        &mut self,
        locked: bool,
        permissions: &dyn Permissions,
    ) -> Result<Vec<PackageChange>> {
        let _lock = self.reopen_project()?;
        if !self.project.has_pins() {
            return Err(Error::usage(format_args!(
                "{} has no {LOCK_FILE}, and no pins in a {PROJECT_FILE}",
                self.project.pins_folder.display()
            ))
            .with_hint("Name a package to install, or pin one with `harness pin NAME`."));
        } else if locked {
            self.check_lock()?;
        }
        self.ask_for_trust(|claim, project| claim.is_for_installing(project), permissions).await?;

        // Repack these, since the stored copy would hide that a path's contents have changed.
        let is_stored_path = |it: &&LockedPackage| {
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
        let plan = Plan { is_frozen: locked, checks_every_signer: true, ..Plan::of(&self.project) };
        let changes = self.relock(plan, permissions).await?;
        self.warn_of_withdrawn(&changes).await;
        Ok(changes)
    }

    /// Takes an exclusive lock on the project's folder, and reads its files again.
    fn reopen_project(&mut self) -> Result<std::fs::File> {
        let lock = lock_folder(&self.project.pins_folder)?;
        self.project.reopen(&self.home)?;
        if self.project.pins_folder != self.project.folder {
            let above = self.project.pins_folder.display();
            self.reporter.note(format_args!("Using the pins of {above}."));
        }
        Ok(lock)
    }

    fn pin_name(&self, plan: &mut Plan, named: Named, state: &State) {
        let Named { request: Request { name, range }, grant, has_digest } = named;
        // The user named only the package, so an untrusted source in the project is not adopted.
        let is_untrusted = |claim: &Claim<'_>| match claim {
            Claim::Package(LockedPackage { name: other, .. }) | &Claim::Pin(other, _) => {
                *other == name && !self.project.trusts(claim)
            }
            _ => false,
        };
        if self.project.claims(state).iter().any(is_untrusted) {
            plan.held.remove(&name);
            plan.pins.remove(&name);
        }
        if !plan.held.contains_key(&name) && !plan.pins.contains_key(&name) {
            self.adopt(plan, &name, state);
        }
        let is_as_it_stands = range.is_none() && self.given_registries.is_empty();
        let old = plan.pins.get(&name);
        let pin = match (old, plan.held.get(&name)) {
            (Some(old), _) if is_as_it_stands => old.clone(),
            (None, Some(held)) if is_as_it_stands => pin_of(held, Range::any_with(&held.version)),
            _ => {
                let registry = match old {
                    Some(Pin::Version { registry, .. }) if self.given_registries.is_empty() => {
                        registry.clone()
                    }
                    _ => None,
                };
                plan.fresh.insert(name.clone());
                Pin::Version { range: range.unwrap_or_default(), registry }
            }
        };
        if let Some(grant) = grant {
            plan.fresh.insert(name.clone());
            plan.grants.insert(name.clone(), grant);
        }
        plan.by_digest = has_digest.then(|| name.clone());
        plan.named.insert(name.clone());
        plan.pins.insert(name, pin);
    }

    /// Pins all that is installed, except what is linked from outside the project. That is the user's own
    /// work in progress, which a teammate would not have.
    fn adopt_all(&self, plan: &mut Plan, state: &State) {
        let is_unrelated = |it: &&Installed| match &it.entry.source {
            Source::Link(path) => !path.starts_with(&self.project.pins_folder),
            _ => false,
        };
        let (unrelated, shared): (Vec<_>, Vec<_>) = state.installed.iter().partition(is_unrelated);
        shared.iter().for_each(|installed| self.adopt(plan, &installed.name, state));
        if !unrelated.is_empty() {
            self.reporter.warn(format_args!(
                "these are linked from outside the project, and are not pinned: {}\nTo use one here, move it into the project or publish it, and pin it.",
                listed(unrelated.iter().map(|it| &it.name), ", ")
            ));
        }
    }

    /// Pins a package at its installed version and source, if it is installed.
    fn adopt(&self, plan: &mut Plan, name: &PackageName, state: &State) {
        let Some(installed) = state.get(name) else { return };
        let Ok(package) = self.inventory.package(installed) else { return };
        let package = LockedPackage {
            component_sha256: installed.entry.component_sha256,
            signer: installed.entry.signer,
            ..LockedPackage::of(&package, unlinked(&installed.entry.source))
        };
        let range =
            installed.entry.range.clone().unwrap_or_else(|| Range::any_with(&package.version));
        let mut pin = pin_of(&package, range);
        if let Pin::Path { grant, .. } = &mut pin {
            *grant = grant.with(&installed.entry.added);
        }
        plan.pins.insert(name.clone(), pin);
        plan.held.insert(name.clone(), package);
    }

    fn not_pinned(&self, name: &PackageName) -> Error {
        let pins = listed(self.project.pins.keys(), ", ");
        let pins = if pins.is_empty() { "none" } else { &pins };
        Error::failed(format_args!("`{name}` is not pinned in this project"))
            .with_hint(format_args!("Its pins are: {pins}."))
    }
}

/// Turns a linked source into a plain path. A lock pins exact bytes, so it cannot follow rebuilds.
pub(super) fn unlinked(source: &Source) -> Source {
    match source {
        Source::Link(path) => Source::Path(path.clone()),
        other => other.clone(),
    }
}
