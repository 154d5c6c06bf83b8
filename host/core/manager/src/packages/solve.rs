//! Gathers the candidate versions of each package, and runs the resolver on them.

use std::collections::{BTreeMap, BTreeSet};

use harness_base::{Error, Result};
use harness_packaging::{
    Candidate, Candidates, Location, LockedPackage, Need, PackageName, Preference, Release, Source,
    resolve,
};
use semver::Version;

use super::{Packages, this_host};

/// The input to dependency resolution.
#[derive(Debug, Default)]
pub(super) struct Problem {
    pub(super) needs: Vec<Need>,
    /// The versions in use. Each is kept unless it is fresh, or a fresh package needs another
    /// version.
    pub(super) held: BTreeMap<PackageName, LockedPackage>,
    /// The packages that should get their newest version.
    pub(super) fresh: BTreeSet<PackageName>,
    /// The fresh packages that the user named. These may also move to another registry.
    pub(super) named: BTreeSet<PackageName>,
    /// The held packages that are not looked up in any registry.
    pub(super) fixed: BTreeSet<PackageName>,
    /// The only registry that each of these packages may come from.
    pub(super) required_registries: BTreeMap<PackageName, Location>,
}

impl Problem {
    fn excludes(&self, name: &PackageName, version: &Version) -> Option<&Need> {
        self.needs.iter().find(|need| need.name == *name && !need.range.contains(version))
    }

    /// Requires exactly this package, which was just packed from a path.
    pub(super) fn fix(&mut self, package: LockedPackage) {
        self.fresh.insert(package.name.clone());
        self.fixed.insert(package.name.clone());
        self.held.insert(package.name.clone(), package);
    }
}

impl Packages {
    /// Chooses a version of each package. Registries are read only for fresh or missing packages,
    /// and for their possible dependencies.
    pub(super) async fn solve(&mut self, problem: &Problem) -> Result<Vec<LockedPackage>> {
        let wanted = problem.needs.iter().map(|need| &need.name);
        let wanted = wanted.chain(problem.held.values().flat_map(|it| it.dependencies.keys()));
        let missing = wanted.filter(|name| !problem.held.contains_key(name));
        let mut seen: BTreeSet<_> = problem.fresh.iter().chain(missing).cloned().collect();
        let mut open: Vec<_> = seen.iter().map(|name| (name.clone(), None)).collect();

        let mut candidates = Candidates::new();
        while let Some((name, parent_registry)) = open.pop() {
            let found = self.candidates(problem, &name, parent_registry).await?;
            let may_be_chosen = |it: &&Candidate| {
                it.is_fit() && problem.excludes(&name, &it.package.version).is_none()
            };
            for Candidate { package, .. } in found.iter().filter(may_be_chosen) {
                for name in package.dependencies.keys() {
                    if !seen.contains(name) {
                        seen.insert(name.clone());
                        open.push((name.clone(), registry_of(package).cloned()));
                    }
                }
            }
            candidates.insert(name, found);
        }
        for (name, package) in &problem.held {
            candidates.entry(name.clone()).or_insert_with(|| vec![kept(package)]);
        }

        let chosen = resolve(&problem.needs, &mut candidates)?;
        for package in chosen.iter().filter(|package| problem.fresh.contains(&package.name)) {
            self.explain_choice(problem, package, &candidates[&package.name]);
        }
        Ok(chosen)
    }

    fn explain_choice(&self, problem: &Problem, chosen: &LockedPackage, candidates: &[Candidate]) {
        for Candidate { package: yanked, .. } in
            candidates.iter().filter(|it| it.preference == Preference::LastResort)
        {
            let so = if yanked == chosen { ", and no other version fits" } else { "" };
            self.reporter.warn(format_args!("{yanked} was yanked{so}"));
        }
        let is_newer = |it: &&Candidate| {
            it.package.version.pre.is_empty() && it.package.version > chosen.version
        };
        let newer =
            candidates.iter().filter(is_newer).filter(|it| it.preference != Preference::LastResort);
        if let Some(Candidate { package: newest, preference }) =
            newer.max_by_key(|it| &it.package.version)
        {
            let why = match (preference, problem.excludes(&newest.name, &newest.version)) {
                // The dependencies of a version that is out of range were never looked up.
                (_, Some(Need { by, name, range })) => format!("{by} {name} {range}"),
                (Preference::Unfit(why), _) => format!("it {why}"),
                _ => "it does not fit the other packages".to_owned(),
            };
            self.reporter.note(format_args!("{newest} is newer, but {why}."));
        }
    }

    /// Lists the versions of `name` to choose from. `parent_registry` is the registry of the package that
    /// depends on it.
    async fn candidates(
        &mut self,
        problem: &Problem,
        name: &PackageName,
        parent_registry: Option<Location>,
    ) -> Result<Vec<Candidate>> {
        let held = problem.held.get(name);
        let is_fresh = problem.fresh.contains(name);
        let only_held = || held.map(kept).into_iter().collect();
        let is_local =
            held.is_some_and(|it| matches!(it.source, Source::Path(_) | Source::Link(_)));
        if problem.fixed.contains(name) || (is_local && !is_fresh) {
            return Ok(only_held());
        }
        let own = held.and_then(registry_of);
        let is_named = problem.named.contains(name);
        let places: Vec<_> =
            match problem.required_registries.get(name).or(own.filter(|_| !is_named)) {
                Some(home) => vec![home.clone()],
                None => {
                    let first =
                        self.registries.given.iter().filter(|_| is_named).chain(own).cloned();
                    first.chain(parent_registry).chain(self.known_registries()).collect()
                }
            };
        let is_asked_for = problem.needs.iter().any(|need| need.name == *name);
        match self.releases(name, &places).await {
            Ok(Some((source, releases))) => merge(&source, &releases, held, is_fresh),
            Ok(None) if is_asked_for && (held.is_none() || is_local) => {
                Err(self.unknown(name, &places))
            }
            Ok(None) => Ok(only_held()),
            Err(error) if own.is_some() => {
                let error = error.with_hint(moved_hint(name));
                if is_named || held.is_some_and(|it| problem.excludes(name, &it.version).is_some())
                {
                    return Err(error);
                }
                self.reporter.warn(format_args!("{name} stays as it is, since {error}"));
                Ok(only_held())
            }
            Err(error) => Err(error),
        }
    }
}

/// Turns a registry's releases into candidates, and includes the version that is in use.
fn merge(
    source: &Source,
    releases: &[Release],
    held: Option<&LockedPackage>,
    is_fresh: bool,
) -> Result<Vec<Candidate>> {
    let host = this_host();
    let held = held.filter(|held| !is_fresh || held.source == *source);
    let mut candidates = Vec::from_iter(held.filter(|_| !is_fresh).map(kept));
    for release in releases {
        let twin = held.filter(|held| held.version == release.version);
        let preference = match (host.incompatibility(release), twin) {
            (_, Some(_)) if !is_fresh => continue,
            (_, Some(held)) if held.sha256 != release.sha256 && *source != Source::FirstParty => {
                return Err(Error::failed(format_args!(
                    "{source} lists {held} with the sha256 {}, but the one in use has {}",
                    release.sha256, held.sha256
                ))
                .with_hint(
                    "A published version must never change, so tell the registry's owner. To take \
                     the new bytes all the same, uninstall or unpin the package first.",
                ));
            }
            (Some(incompatibility), _) => Preference::Unfit(incompatibility),
            (None, Some(_)) if release.yanked => Preference::LastResort,
            (None, None) if release.yanked => Preference::Unfit("was yanked".to_owned()),
            (None, _) => Preference::Open,
        };
        candidates.push(Candidate { package: release.locked(source.clone()), preference });
    }
    // Keep an unlisted version as a candidate, so that a stale index causes no downgrade.
    let is_unlisted =
        |held: &&LockedPackage| candidates.iter().all(|it| it.package.version != held.version);
    if let Some(held) = held.filter(is_unlisted).filter(|_| *source != Source::FirstParty) {
        candidates.push(Candidate { package: held.clone(), preference: Preference::Open });
    }
    Ok(candidates)
}

pub(super) fn moved_hint(name: &PackageName) -> String {
    format!("If {name} has moved, pin or install it again with its new --registry.")
}

fn kept(package: &LockedPackage) -> Candidate {
    Candidate { package: package.clone(), preference: Preference::Kept }
}

pub(super) fn registry_of(package: &LockedPackage) -> Option<&Location> {
    match &package.source {
        Source::Registry(root) => Some(root),
        _ => None,
    }
}
