//! Gathers the candidate versions of each package, and runs the resolver on them.

use std::collections::{BTreeMap, BTreeSet};

use harness_base::{Error, Result};
use harness_packaging::{
    Candidate, Candidates, Capabilities, Location, LockedPackage, Need, PackageName, Preference,
    Release, Source, resolve,
};
use semver::Version;

use super::withdrawn::replaced;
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
    /// What the user gave to bare components with `--grant`.
    pub(super) grants: BTreeMap<PackageName, Capabilities>,
    /// The package that the user named by digest. It may replace other bytes of the same version.
    pub(super) by_digest: Option<PackageName>,
    /// Whether nothing will be installed, so that one changed release need not hide the rest.
    pub(super) is_survey: bool,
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
    pub(super) async fn solve(&self, problem: &Problem) -> Result<Vec<LockedPackage>> {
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

        let mut chosen = resolve(&problem.needs, &mut candidates)?;
        for package in chosen.iter().filter(|package| problem.fresh.contains(&package.name)) {
            self.explain_choice(problem, package, &candidates[&package.name]).await;
        }
        self.pack_components(problem, &mut chosen).await?;
        Ok(chosen)
    }

    async fn explain_choice(
        &self,
        problem: &Problem,
        chosen: &LockedPackage,
        candidates: &[Candidate],
    ) {
        if let Some(Candidate { package: yanked, .. }) =
            candidates.iter().find(|it| it.preference == Preference::LastResort)
        {
            let releases = self.releases_beside(yanked).await.unwrap_or_default();
            let release = releases.iter().find(|it| it.version == yanked.version);
            let notice = release.and_then(Release::yank_notice).unwrap_or_default();
            let so = if yanked == chosen { ", and no other version fits" } else { "" };
            self.reporter.warn(format_args!("{yanked} {notice}{so}"));
        }
        let is_newer = |it: &&Candidate| {
            it.package.version.pre.is_empty() && it.package.version > chosen.version
        };
        let newer =
            candidates.iter().filter(is_newer).filter(|it| it.preference != Preference::LastResort);
        let is_in_range =
            |it: &&Candidate| problem.excludes(&chosen.name, &it.package.version).is_none();
        let (inside, outside): (Vec<_>, Vec<_>) = newer.partition(is_in_range);
        let newest_of_each =
            [inside, outside].map(|all| all.into_iter().max_by_key(|it| &it.package.version));
        for Candidate { package: newest, preference } in newest_of_each.into_iter().flatten() {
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
        &self,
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
                        self.given_registries.iter().filter(|_| is_named).chain(own).cloned();
                    first.chain(parent_registry).chain(self.known_registries()).collect()
                }
            };
        let is_asked_for = problem.needs.iter().any(|need| need.name == *name);
        match self.releases(name, &places).await {
            Ok(Some((source, releases))) => self.merge(problem, name, &source, &releases),
            Ok(None) if is_asked_for && (held.is_none() || is_local) => {
                Err(self.unknown(name, &places))
            }
            Ok(None) => Ok(only_held()),
            Err(error) if own.is_some() => {
                let error = with_moved_hint(error, name);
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

    /// Turns a registry's releases into candidates, and includes the version that is in use.
    fn merge(
        &self,
        problem: &Problem,
        name: &PackageName,
        source: &Source,
        releases: &[Release],
    ) -> Result<Vec<Candidate>> {
        let host = this_host();
        let is_fresh = problem.fresh.contains(name);
        let is_ours = *source == Source::FirstParty;
        let held = problem.held.get(name).filter(|held| !is_fresh || held.source == *source);
        let mut candidates = Vec::from_iter(held.filter(|_| !is_fresh).map(kept));
        for release in releases {
            let mut twin = held.filter(|held| held.version == release.version);
            if twin.is_some() && !is_fresh {
                continue;
            }
            if let Some(held) =
                twin.take_if(|it| it.published_sha256() != release.sha256 && !is_ours)
                && !self.may_replace(problem, held, release)?
            {
                continue;
            }
            let too_new = self.policy.too_new(release).filter(|_| !is_ours);
            let preference = match (host.incompatibility(release), twin) {
                (Some(incompatibility), _) => Preference::Unfit(incompatibility),
                (None, Some(_)) if release.yanked => Preference::LastResort,
                (None, Some(_)) => Preference::Open,
                (None, None) => {
                    release.yank_notice().or(too_new).map_or(Preference::Open, Preference::Unfit)
                }
            };
            candidates.push(Candidate { package: release.locked(source.clone()), preference });
        }
        // Keep an unlisted version as a candidate, so that a stale index causes no downgrade.
        let is_unlisted =
            |held: &&LockedPackage| candidates.iter().all(|it| it.package.version != held.version);
        if let Some(held) = held.filter(is_unlisted).filter(|_| !is_ours) {
            candidates.push(Candidate { package: held.clone(), preference: Preference::Open });
        }
        Ok(candidates)
    }

    /// Decides about a release that has other bytes than the same version in use. That is an error, unless
    /// the user named their digest, or it has no version, as a component that is only tagged `latest`.
    fn may_replace(
        &self,
        problem: &Problem,
        held: &LockedPackage,
        release: &Release,
    ) -> Result<bool> {
        let name = &held.name;
        if problem.by_digest.as_ref() == Some(name) {
            return Ok(true);
        }
        let fix = match registry_of(held).zip(release.manifest_sha256) {
            Some((root, digest)) => format!("name their digest: {root}/{name}@sha256:{digest}"),
            None => "uninstall or unpin the package first.".to_owned(),
        };
        let is_unversioned = release.is_bare_component && release.version == Version::new(0, 0, 0);
        let error = Error::failed(replaced(held, release)).with_hint(match is_unversioned {
            true => format!("To take the new bytes, {fix}"),
            false => format!(
                "A published version must never change, so tell the registry's owner. To take the new \
                 bytes all the same, {fix}"
            ),
        });
        if problem.named.contains(name) || !(is_unversioned || problem.is_survey) {
            return Err(error);
        }
        self.reporter.warn(format_args!("{name} stays as it is, since {error}"));
        Ok(false)
    }
}

pub(super) fn with_moved_hint(error: Error, name: &PackageName) -> Error {
    if harness_registries::is_denial(&error) {
        return error;
    }
    error.with_hint(format_args!(
        "If {name} has moved, pin or install it again with its new --registry."
    ))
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
