//! Gathers the versions that there are to choose from, and has the resolver choose.

use std::collections::{BTreeMap, BTreeSet};

use harness_packaging::{
    Candidate, Candidates, Exact, Location, Need, PackageName, Release, Source, Standing, resolve,
};

use semver::Version;

use super::{Packages, this_host};
use crate::{Error, Result};

#[derive(Debug, Default)]
pub(super) struct Problem {
    pub(super) needs: Vec<Need>,
    /// What is in use. Each stays unless it is fresh, or something fresh needs another version.
    pub(super) held: BTreeMap<PackageName, Exact>,
    /// What is to get its newest version.
    pub(super) fresh: BTreeSet<PackageName>,
    /// Fresh, and named by the user, so it may also move to another registry.
    pub(super) named: BTreeSet<PackageName>,
    /// Held, and no registry is asked about it.
    pub(super) fixed: BTreeSet<PackageName>,
    /// The one registry that a name may come from.
    pub(super) homes: BTreeMap<PackageName, Location>,
}

impl Problem {
    fn excludes(&self, name: &PackageName, version: &Version) -> Option<&Need> {
        self.needs.iter().find(|need| need.name == *name && !need.range.contains(version))
    }

    /// Needs exactly this package, which was just packed from a path.
    pub(super) fn fix(&mut self, package: Exact) {
        self.fresh.insert(package.name.clone());
        self.fixed.insert(package.name.clone());
        self.held.insert(package.name.clone(), package);
    }
}

impl Packages {
    /// A registry is read only for what is fresh or missing, and for what those may depend on.
    pub(super) async fn solve(&mut self, problem: &Problem) -> Result<Vec<Exact>> {
        let wanted = problem.needs.iter().map(|need| &need.name);
        let wanted = wanted.chain(problem.held.values().flat_map(|it| it.dependencies.keys()));
        let missing = wanted.filter(|name| !problem.held.contains_key(name));
        let mut seen: BTreeSet<_> = problem.fresh.iter().chain(missing).cloned().collect();
        let mut open: Vec<_> = seen.iter().map(|name| (name.clone(), None)).collect();

        let mut candidates = Candidates::new();
        while let Some((name, beside)) = open.pop() {
            let found = self.candidates(problem, &name, beside).await?;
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

    fn explain_choice(&self, problem: &Problem, chosen: &Exact, candidates: &[Candidate]) {
        for Candidate { package: yanked, .. } in
            candidates.iter().filter(|it| it.standing == Standing::LastResort)
        {
            let so = if yanked == chosen { ", and no other version fits" } else { "" };
            self.reporter.warn(format_args!("{yanked} was yanked{so}"));
        }
        let is_newer = |it: &&Candidate| {
            it.package.version.pre.is_empty() && it.package.version > chosen.version
        };
        let newer =
            candidates.iter().filter(is_newer).filter(|it| it.standing != Standing::LastResort);
        if let Some(Candidate { package: newest, standing }) =
            newer.max_by_key(|it| &it.package.version)
        {
            let why = match (standing, problem.excludes(&newest.name, &newest.version)) {
                (Standing::Unfit(why), _) => format!("it {why}"),
                (_, Some(Need { by, name, range })) => format!("{by} {name} {range}"),
                _ => "it does not fit the other packages".to_owned(),
            };
            self.reporter.note(format_args!("{newest} is newer, but {why}."));
        }
    }

    /// `beside` is the registry of the package that needs this one.
    async fn candidates(
        &mut self,
        problem: &Problem,
        name: &PackageName,
        beside: Option<Location>,
    ) -> Result<Vec<Candidate>> {
        let (held, is_fresh) = (problem.held.get(name), problem.fresh.contains(name));
        let only_held = || held.map(kept).into_iter().collect();
        let is_local =
            held.is_some_and(|it| matches!(it.source, Source::Path(_) | Source::Link(_)));
        if problem.fixed.contains(name) || (is_local && !is_fresh) {
            return Ok(only_held());
        }
        let (own, is_named) = (held.and_then(registry_of), problem.named.contains(name));
        let places: Vec<_> = match problem.homes.get(name).or(own.filter(|_| !is_named)) {
            Some(home) => vec![home.clone()],
            None => {
                let first = self.registries.given.iter().filter(|_| is_named).chain(own).cloned();
                first.chain(beside).chain(self.known_registries()).collect()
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
                let error = format!("{error}\n{}", if_moved(name));
                if is_named || held.is_some_and(|it| problem.excludes(name, &it.version).is_some())
                {
                    return Err(Error::failed(error));
                }
                self.reporter.warn(format_args!("{name} stays as it is, since {error}"));
                Ok(only_held())
            }
            Err(error) => Err(error),
        }
    }
}

/// A registry's releases, with the version that is in use among them.
fn merge(
    source: &Source,
    releases: &[Release],
    held: Option<&Exact>,
    is_fresh: bool,
) -> Result<Vec<Candidate>> {
    let host = this_host();
    let held = held.filter(|held| !is_fresh || held.source == *source);
    let mut candidates = Vec::from_iter(held.filter(|_| !is_fresh).map(kept));
    for release in releases {
        let twin = held.filter(|held| held.version == release.version);
        let standing = match (host.objection(release), twin) {
            (_, Some(_)) if !is_fresh => continue,
            (_, Some(held)) if held.sha256 != release.sha256 && *source != Source::FirstParty => {
                return Err(Error::failed(format_args!(
                    "{source} lists {held} with the sha256 {}, but the one in use has {}\n\
                     A published version must never change, so tell the registry's owner. To take \
                     the new bytes all the same, uninstall or unpin the package first.",
                    release.sha256, held.sha256
                )));
            }
            (Some(objection), _) => Standing::Unfit(objection),
            (None, Some(_)) if release.yanked => Standing::LastResort,
            (None, None) if release.yanked => Standing::Unfit("was yanked".to_owned()),
            (None, _) => Standing::Open,
        };
        candidates.push(Candidate { package: release.exact(source.clone()), standing });
    }
    // An old copy of the index is no reason to go back.
    let is_unlisted =
        |held: &&Exact| candidates.iter().all(|it| it.package.version != held.version);
    if let Some(held) = held.filter(is_unlisted).filter(|_| *source != Source::FirstParty) {
        candidates.push(Candidate { package: held.clone(), standing: Standing::Open });
    }
    Ok(candidates)
}

pub(super) fn if_moved(name: &PackageName) -> String {
    format!("If {name} has moved, pin or install it again with its new --registry.")
}

fn kept(package: &Exact) -> Candidate {
    Candidate { package: package.clone(), standing: Standing::Kept }
}

pub(super) fn registry_of(package: &Exact) -> Option<&Location> {
    match &package.source {
        Source::Registry(root) => Some(root),
        _ => None,
    }
}
