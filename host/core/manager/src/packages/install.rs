//! Installs and removes the user's own packages, which every project without pins gets.

use harness_base::{Error, Permissions, Result, shell_word};
use harness_packaging::{
    Addition, Archive, Installed, LockedPackage, Need, PackageName, Range, Request, Source, State,
};
use serde::Serialize;

use super::solve::Problem;
use super::target::{Named, Target};
use super::{PackageChange, Packages, Summary, consent, fetch, link, listed};
use crate::input::parse;

/// How to install a path.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct InstallOptions {
    /// Link the path, so that the package is updated whenever it is rebuilt.
    pub link: bool,
    /// The rights that a bare component or a Python file gets, such as `mount=read`.
    pub grant: Vec<String>,
}

/// What an install did.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Installation {
    /// The package now installed.
    #[serde(flatten)]
    pub package: Summary,
    /// False if the identical archive was already installed and undamaged.
    pub changed: bool,
    /// The dependencies that were added or changed with it.
    pub dependencies: Vec<PackageChange>,
}

impl Packages {
    /// Installs `NAME[@RANGE]`, or the package folder, Python file, archive or bare component at a
    /// path, with its dependencies. A third-party package needs the user's consent. No package code runs
    /// outside the sandbox, and a failure installs nothing.
    pub async fn install(
        &mut self,
        target: &str,
        options: &InstallOptions,
        permissions: &dyn Permissions,
    ) -> Result<Installation> {
        let mut packed = None;
        let Named { request, grant, has_digest } = match self.target(target, options).await? {
            Target::Named(named) => named,
            Target::Path(path, grant) => {
                let addition = if options.link {
                    link::pack(&self.author, &path, &grant).await?
                } else {
                    let archive = self.author.pack(&path, &grant).await?;
                    link::noting_grant(
                        Addition::new(archive, Source::Path(path.clone())),
                        &path,
                        &grant,
                    )
                };
                let name = packed.insert(addition).archive.package().manifest.package.name.clone();
                Named { request: Request { name, range: None }, grant: None, has_digest: false }
            }
        };
        let Request { name, range } = request;
        let state = self.current_state(Some(&name)).await?;
        let mut problem = self.problem_of(&state, Some(&name));
        let exact = packed
            .as_ref()
            .map(|it| LockedPackage::of(it.archive.package(), it.entry.source.clone()));
        let wanted = exact.as_ref().map(|it| Range::exactly(&it.version)).or(range.clone());
        problem.needs.insert(
            0,
            Need { name: name.clone(), range: wanted.unwrap_or_default(), by: "you asked for" },
        );
        problem.fresh.insert(name.clone());
        problem.named.insert(name.clone());
        problem.grants.extend(grant.map(|grant| (name.clone(), grant)));
        problem.by_digest = has_digest.then(|| name.clone());
        exact.into_iter().for_each(|exact| problem.fix(exact));

        let mut changes = self
            .solve_and_install(&state, &problem, packed, Some((&name, range)), permissions)
            .await?;
        let own = changes.iter().position(|change| change.name == name.as_str());
        let changed = own.map(|place| changes.remove(place)).is_some();
        let state = self.inventory.state()?;
        let installed = state.get(&name).ok_or_else(|| harness_packaging::not_installed(&name))?;
        if self.project.has_pins() {
            self.reporter.warn(format_args!(
                "this project has pins, and gets only those\nTo use it here too, run `harness pin {}`.", shell_word(target)
            ));
        }
        let package = Summary::of(&self.in_use_as_installed(
            installed,
            self.inventory.package(installed)?,
            &state,
        ));
        Ok(Installation { package, changed, dependencies: changes })
    }

    /// Removes an installed package and its grants, and returns its version. Fails if it is not installed.
    pub fn uninstall(&self, name: &str) -> Result<String> {
        let name = parse(name)?;
        let removed = self.inventory.uninstall(&name);
        if self.project.lock.get(&name).is_some() {
            self.reporter
                .warn(format_args!("{name} is pinned here\n`harness unpin {name}` removes that."));
        }
        let file = self.home.tools().join(format!("{name}.py"));
        let version = removed.map_err(|error| match file.exists() {
            true => error.with_hint(format_args!(
                "To remove the tools of {}, move that file away.",
                file.display()
            )),
            false => error,
        })?;
        let state = self.inventory.state()?;
        let needs_it = |other: &&Installed| self.held(other).dependencies.contains_key(&name);
        for Installed { name: other, .. } in state.installed.iter().filter(needs_it) {
            self.reporter
                .warn(format_args!("{other} needs {name}\nUninstall it too, or install it again."));
        }
        Ok(version.to_string())
    }

    /// Updates these installed packages, or all if `names` is empty, to the newest versions in
    /// their ranges.
    pub(super) async fn update_installed(
        &mut self,
        names: Vec<PackageName>,
        permissions: &dyn Permissions,
    ) -> Result<Vec<PackageChange>> {
        let state = self.current_state(None).await?;
        let problem = self.update_problem(&state, names)?;
        self.solve_and_install(&state, &problem, None, None, permissions).await
    }

    pub(super) fn update_problem(&self, state: &State, names: Vec<PackageName>) -> Result<Problem> {
        let mut problem = self.problem_of(state, None);
        let has_registry =
            |it: &&Installed| matches!(it.entry.source, Source::FirstParty | Source::Registry(_));
        for name in &names {
            let installed =
                state.get(name).ok_or_else(|| harness_packaging::not_installed(name))?;
            if !has_registry(&installed) {
                return Err(Error::usage(format_args!(
                    "{name} is from {}, and not from a registry",
                    installed.entry.source
                ))
                .with_hint("Install that path again."));
            } else if installed.entry.is_dependency
                && !problem.held.values().any(|it| it.dependencies.contains_key(name))
            {
                problem.needs.push(Need {
                    name: name.clone(),
                    range: Range::default(),
                    by: "you asked for",
                });
            }
        }
        let all = state.installed.iter().filter(has_registry).map(|it| it.name.clone());
        problem.named = names.into_iter().collect();
        problem.fresh =
            if problem.named.is_empty() { all.collect() } else { problem.named.clone() };
        Ok(problem)
    }

    /// Returns the state after updating every linked package, except the one about to be
    /// `replaced`.
    async fn current_state(&self, replaced: Option<&PackageName>) -> Result<State> {
        let mut others = self.inventory.state()?;
        others.installed.retain(|it| Some(&it.name) != replaced);
        self.follow_links(&others).await;
        self.inventory.state()
    }

    /// Builds a problem that keeps each installed package, except `asked_for`, within the range
    /// that it was installed with.
    fn problem_of(&self, state: &State, asked_for: Option<&PackageName>) -> Problem {
        let mut problem = Problem::default();
        for installed @ Installed { name, entry, .. } in &state.installed {
            let mut package = self.held(installed);
            // A dependency that the user removed is not reinstalled for an existing package.
            package.dependencies.retain(|name, range| {
                asked_for == Some(name)
                    || state.get(name).is_some_and(|it| range.contains(&it.entry.version))
            });
            problem.held.insert(name.clone(), package);
            if asked_for != Some(name) && !entry.is_dependency {
                let range = entry.range.clone().unwrap_or_else(|| Range::any_with(&entry.version));
                problem.needs.push(Need { name: name.clone(), range, by: "you installed" });
            }
        }
        problem
    }

    /// Describes an installed package, with its grant as its capabilities. A damaged package gets
    /// no dependencies, so that it does not block other installs.
    pub(super) fn held(&self, installed: &Installed) -> LockedPackage {
        let Installed { name, entry, granted } = installed.clone();
        let package = self.inventory.store().package(entry.sha256).ok();
        let described = package.map(|package| LockedPackage::of(&package, entry.source.clone()));
        LockedPackage {
            name,
            version: entry.version,
            source: entry.source,
            sha256: entry.sha256,
            component_sha256: entry.component_sha256,
            signer: entry.signer,
            skills: described.as_ref().map(|it| it.skills.clone()).unwrap_or_default(),
            dependencies: described.map(|it| it.dependencies).unwrap_or_default(),
            capabilities: granted,
        }
    }

    async fn solve_and_install(
        &mut self,
        state: &State,
        problem: &Problem,
        mut packed: Option<Addition>,
        asked_for: Option<(&PackageName, Option<Range>)>,
        permissions: &dyn Permissions,
    ) -> Result<Vec<PackageChange>> {
        let before: Vec<_> = state.installed.iter().map(|installed| self.held(installed)).collect();
        let old = |package: &LockedPackage| before.iter().find(|old| old.name == package.name);
        let asked_range =
            |name: &PackageName| asked_for.as_ref().filter(|(asked, _)| *asked == name);
        let is_new = |package: &&LockedPackage| {
            let identity = |it: &LockedPackage| (it.sha256, it.source.clone(), it.signer);
            old(package).map(identity) != Some(identity(package))
                || asked_range(&package.name).is_some()
        };
        let chosen = self.solve(problem).await?;
        let packages: Vec<_> = chosen.iter().filter(is_new).collect();
        packages.iter().try_for_each(|package| self.policy.check_change(old(package), package))?;

        let packed_sha256 = packed.as_ref().map(|it| it.entry.sha256);
        let missing: Vec<_> =
            packages.iter().copied().filter(|it| Some(it.sha256) != packed_sha256).collect();
        let mut fetched = self.fetch_all(&missing).await?.into_iter();
        let mut additions = Vec::new();
        let mut changes = Vec::new();
        for &package in &packages {
            let (old, asked_range) = (old(package), asked_range(&package.name));
            let from_source = || Some(Addition::new(fetched.next()?, package.source.clone()));
            let own = packed.take_if(|it| it.entry.sha256 == package.sha256);
            let Some(mut addition) = own.or_else(from_source) else { continue };
            addition.entry.signer = package.signer;
            addition.entry.component_sha256 = package.component_sha256;
            fetch::check_fit(&addition.archive, &package.source)?;
            (addition.entry.range, addition.entry.is_dependency) =
                match (asked_range, state.get(&package.name)) {
                    (Some((_, range)), _) => (range.clone(), false),
                    (None, Some(Installed { entry, .. })) => {
                        (entry.range.clone(), entry.is_dependency)
                    }
                    (None, None) => (None, package.source != Source::FirstParty),
                };
            if old != Some(package) || self.inventory.store().verify(package.sha256).is_err() {
                changes.extend(PackageChange::between(old, Some(package)));
            }
            additions.push(addition);
        }

        let removed: Vec<_> = state.uninstalled.difference(&problem.named).collect();
        consent::ask("Install", &packages, &before, &removed, permissions).await?;
        if !additions.is_empty() {
            let needed = chosen.iter().flat_map(|package| package.dependencies.keys());
            let relied_on: Vec<_> =
                needed.map(|name| (name, state.get(name).map(|it| it.entry.sha256))).collect();
            self.inventory.install(&additions, &relied_on)?;
        }
        let now =
            self.inventory.state()?.installed.iter().map(|it| it.entry.sha256).collect::<Vec<_>>();
        additions
            .iter()
            .for_each(|addition| self.warn_about_new_package(&addition.archive, state, &now));
        Ok(changes)
    }

    /// Warns of anything unexpected about a newly added package. `all` has the digests of the
    /// packages that are used with it.
    pub(super) fn warn_about_new_package(
        &self,
        archive: &Archive,
        state: &State,
        all: &[harness_fs::Digest],
    ) {
        let package = archive.package();
        let name = &package.manifest.package.name;
        let declared = &package.manifest.capabilities;
        if !package.contents.left_out.is_empty() {
            let exports = listed(&package.contents.left_out, "\n");
            self.reporter.warn(format_args!(
                "these exports of {name} cannot be offered as tools:\n{exports}"
            ));
        }
        if let Some(withheld) = declared.surplus_in_short(&state.narrow(name, declared.clone())) {
            self.reporter.warn(format_args!(
                "you took {withheld} from {name}, and that still holds\n`harness grants reset {name}` gives it back."
            ));
        }
        let tools = package.tool_names();
        let others = all.iter().filter(|it| **it != package.digest);
        for other in others.filter_map(|digest| self.inventory.store().package(*digest).ok()) {
            if let Some(tool) = other.tool_names().iter().find(|tool| tools.contains(tool)) {
                self.reporter.warn(super::tool_clash(
                    tool,
                    other.manifest.package.name.as_str(),
                    name.as_str(),
                ));
            }
        }
    }
}
