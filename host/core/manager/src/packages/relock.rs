//! Updates a project's lock to satisfy a new set of pins.

use std::collections::{BTreeMap, BTreeSet};

use harness_base::{Error, Permissions, Result};
use harness_config::{Claim, Project};
use harness_fs::{LOCK_FILE, PROJECT_FILE};
use harness_packaging::{
    Archive, Capabilities, Location, Lock, LockedPackage, Need, PackageName, Pin, Pins, Range,
    Source, State, document, write_pins,
};

use super::pin::unlinked;
use super::solve::{Problem, registry_of};
use super::{PackageChange, Packages, consent, fetch};

/// The pins that a project should have, and which packages may change to satisfy them.
#[derive(Debug, Default)]
pub(super) struct Plan {
    pub(super) pins: Pins,
    /// The current versions, which are kept if the pins allow it.
    pub(super) held: BTreeMap<PackageName, LockedPackage>,
    /// The packages that are resolved again even if their current version would do.
    pub(super) fresh: BTreeSet<PackageName>,
    /// The packages that the user named. Each needs consent even if an untrusted lock has it
    /// already.
    pub(super) named: BTreeSet<PackageName>,
    /// The archives of paths that were just packed.
    pub(super) packed: BTreeMap<PackageName, Archive>,
    /// What the user gave to bare components in registries.
    pub(super) grants: BTreeMap<PackageName, Capabilities>,
    /// The package that the user named by digest.
    pub(super) by_digest: Option<PackageName>,
    /// Whether a change to the lock is an error.
    pub(super) is_frozen: bool,
    /// Whether `[signers]` must allow the packages that stay, too.
    pub(super) checks_every_signer: bool,
}

impl Plan {
    /// Returns a plan that changes nothing.
    pub(super) fn of(project: &Project) -> Self {
        let held = project.lock.packages().iter().map(|it| (it.name.clone(), it.clone())).collect();
        Self { pins: project.pins.clone(), held, ..Self::default() }
    }
}

impl Packages {
    /// Applies the plan. Writes the store, the trust, the lock and the pins in that order, so that
    /// `harness install` can repair an interrupted run. An untrusted package stays in the lock as
    /// it is, and is not fetched.
    pub(super) async fn relock(
        &mut self,
        mut plan: Plan,
        permissions: &dyn Permissions,
    ) -> Result<Vec<PackageChange>> {
        let state = self.inventory.state()?;
        plan.named.extend(plan.packed.keys().cloned());
        let problem = self.problem_for(&mut plan, &state).await?;
        let lock = Lock::new(self.solve(&problem).await?);
        let old = self.project.lock.clone();

        if plan.is_frozen && lock != old {
            return Err(Error::failed(format_args!("{LOCK_FILE} would have to change"))
                .with_hint("Run `harness install`, and commit it."));
        }
        let installed = state
            .installed
            .iter()
            .map(|it| LockedPackage { source: unlinked(&it.entry.source), ..self.held(it) });
        let before: Vec<_> =
            self.project.trusted.packages.iter().cloned().chain(installed).collect();
        let is_new =
            |it: &LockedPackage| old.get(&it.name) != Some(it) || plan.named.contains(&it.name);
        let mut usable: Vec<_> = lock.packages().iter().collect();
        usable.retain(|it| is_new(it) || self.project.allows(it, &state));
        for package in usable.iter().filter(|it| is_new(it) || plan.checks_every_signer) {
            let earlier = || before.iter().find(|it| it.name == package.name);
            self.policy.check_change(old.get(&package.name).or_else(earlier), package)?;
        }
        let missing: Vec<_> =
            usable.iter().copied().filter(|it| !plan.packed.contains_key(&it.name)).collect();
        let fetched = self.fetch_all(&missing).await?;
        plan.packed.extend(missing.iter().map(|it| it.name.clone()).zip(fetched));

        let mut new = Vec::new();
        let mut unchanged = Vec::new();
        let mut changes = Vec::new();
        for package in usable {
            let previous = old.get(&package.name);
            let Some(archive) = plan.packed.remove(&package.name) else { continue };
            if previous != Some(package) {
                fetch::check_fit(&archive, &package.source)?;
                changes.extend(PackageChange::between(previous, Some(package)));
            } else if self.inventory.store().verify(package.sha256).is_err() {
                changes.extend(PackageChange::between(None, Some(package)));
            }
            if is_new(package) { &mut new } else { &mut unchanged }.push((package, archive));
        }
        let gone = old.packages().iter().filter(|package| lock.get(&package.name).is_none());
        changes.extend(gone.filter_map(|package| PackageChange::between(Some(package), None)));

        if lock != old || plan.pins != self.project.pins {
            // Check that both files are in the project before anything is asked or stored.
            document::in_project(&self.project.pins_folder, PROJECT_FILE)?;
            document::in_project(&self.project.pins_folder, LOCK_FILE)?;
        }
        let wanted: Vec<_> = new.iter().map(|(package, _)| *package).collect();
        let is_removed = |name: &&PackageName| {
            !plan.named.contains(*name)
                && !old.get(name).is_some_and(|it| self.project.allows(it, &state))
        };
        let removed: Vec<_> = state.uninstalled.iter().filter(is_removed).collect();
        consent::ask("Pin", &wanted, &before, &removed, permissions).await?;

        self.inventory.keep(new.iter().chain(&unchanged).map(|(_, archive)| archive))?;
        let mut trusted = self.project.trusted.clone();
        new.iter().for_each(|(package, _)| Claim::Package(package).add_to(&mut trusted));
        self.save_trust(trusted, &lock)?;
        self.write(plan.pins, &lock)?;
        self.inventory.record_project(&self.project.pins_folder);

        let all: Vec<_> = lock.packages().iter().map(|package| package.sha256).collect();
        for (package, archive) in &new {
            self.warn_about_new_package(archive, &state, &all);
            if let Source::Path(path) | Source::Registry(Location::Folder(path)) = &package.source
                && !path.starts_with(&self.project.pins_folder)
                && old.get(&package.name).is_none_or(|old| old.source != package.source)
            {
                self.reporter.warn(format_args!(
                    "{package} is locked to {}, which other machines may not have\n\
                     Move that into the project, or put a registry behind a URL, and pin it again.",
                    path.display()
                ));
            }
        }
        Ok(changes)
    }

    pub(super) async fn problem_for(&self, plan: &mut Plan, state: &State) -> Result<Problem> {
        let is_untrusted_pin = |claim: &&Claim<'_>| match claim {
            Claim::Pin(name, _) => {
                plan.pins.contains_key(name)
                    && !plan.named.contains(name)
                    && !self.project.trusts(claim)
            }
            _ => false,
        };
        if let Some(claim) = self.project.claims(state).iter().find(is_untrusted_pin) {
            return Err(Error::failed(format_args!(
                "{PROJECT_FILE} has {claim}, which you have not trusted"
            ))
            .with_hint("Run `harness trust` first."));
        }

        let mut problem = Problem {
            held: plan.held.clone(),
            fresh: plan.fresh.clone(),
            named: plan.named.clone(),
            grants: plan.grants.clone(),
            by_digest: plan.by_digest.clone(),
            ..Problem::default()
        };
        problem
            .held
            .retain(|name, held| plan.pins.get(name).is_none_or(|pin| pin.is_from(&held.source)));
        let is_untrusted = |held: &&LockedPackage| {
            self.project.lock.packages().contains(held)
                && !self.project.allows(held, state)
                && !plan.named.contains(&held.name)
        };
        problem.fixed =
            problem.held.values().filter(is_untrusted).map(|it| it.name.clone()).collect();

        for held in problem.held.values().filter(is_untrusted) {
            if let Some(name) = held.dependencies.keys().find(|it| !problem.held.contains_key(it)) {
                return Err(Error::failed(format_args!(
                    "{held}, which you have not trusted, needs {name}, which is not locked"
                ))
                .with_hint("Run `harness install` first."));
            }
        }

        for (name, pin) in &plan.pins {
            let held = problem.held.get(name);
            let stays = held.filter(|held| {
                problem.fixed.contains(name) || (pin.allows(held) && !problem.fresh.contains(name))
            });
            let range = match (pin, stays) {
                (Pin::Path { .. }, Some(held)) => Range::exactly(&held.version),
                (Pin::Path { path, grant }, None) => {
                    let archive = match plan.packed.remove(name) {
                        Some(archive) => archive,
                        None => self.author.pack(path, grant).await?,
                    };
                    let package = LockedPackage::of(archive.package(), Source::Path(path.clone()));
                    if package.name != *name {
                        return Err(Error::usage(format_args!(
                            "{PROJECT_FILE} pins {name} at {pin}, but the package there is {}",
                            package.name
                        ))
                        .with_hint("Rename the pin."));
                    }
                    plan.packed.insert(name.clone(), archive);
                    let range = Range::exactly(&package.version);
                    problem.fix(package);
                    range
                }
                (Pin::Version { range, registry }, stays) => {
                    if stays.is_none() {
                        problem.fresh.insert(name.clone());
                    }
                    problem
                        .required_registries
                        .extend(registry.clone().map(|root| (name.clone(), root)));
                    range.clone()
                }
            };
            problem.needs.push(Need { name: name.clone(), range, by: "the project pins" });
        }
        // A path that is no longer pinned must not stay on as something's dependency, unchecked.
        problem.held.retain(|name, held| {
            plan.pins.contains_key(name) || !matches!(held.source, Source::Path(_))
        });
        Ok(problem)
    }

    fn write(&mut self, mut pins: Pins, lock: &Lock) -> Result<()> {
        let project = &mut self.project;
        // A new pin names its registry, so that it means the same to a teammate with other settings.
        for (name, pin) in
            pins.iter_mut().filter(|(name, pin)| project.file.pins.get(name) != Some(pin))
        {
            if let Pin::Version { registry, .. } = pin {
                let root = lock.get(name).and_then(registry_of);
                *registry =
                    root.filter(|root| project.file.registries.first() != Some(root)).cloned();
            }
        }
        if *lock != project.lock {
            lock.write(&project.pins_folder)?;
        }
        if pins != project.pins {
            write_pins(&project.pins_folder, &project.file.pins, &pins)?;
        }
        (project.file.pins, project.pins, project.lock) = (pins.clone(), pins, lock.clone());
        Ok(())
    }
}
