//! Searches the registries, and gathers the information about one package.

use std::collections::BTreeMap;
use std::sync::Arc;

use harness_base::{Error, Result};
use harness_packaging::{Archive, Capabilities, Release, Request, Setting, Skill, Source};
use harness_registries::Listing;
use serde::Serialize;

use super::{Packages, Summary, this_host};
use crate::input::parse;

/// A package that a search found.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Found {
    /// The version that an install would choose, or else the closest to that.
    #[serde(flatten)]
    pub available: Available,
    /// Its registry: `first-party`, `registry+FOLDER` or `registry+URL`.
    pub source: String,
}

/// All that is known of a package.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Info {
    /// Its name.
    pub name: String,
    /// The version in use, if any.
    pub installed: Option<Summary>,
    /// The registry that has it, if any.
    pub source: Option<String>,
    /// The versions in that registry, newest first.
    pub versions: Vec<Available>,
    /// The details of the version in use, or else of the best one, if its archive is available.
    #[serde(flatten)]
    pub details: Option<Details>,
}

/// A version in a registry.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Available {
    /// Its entry in the index.
    #[serde(flatten)]
    release: Release,
    /// Why it cannot run here, if it cannot.
    pub unfit: Option<String>,
}

/// What one version's archive holds.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Details {
    /// The version that these details describe.
    pub version: String,
    /// The author's one-line description.
    pub description: String,
    /// The license that its manifest gives.
    pub license: Option<String>,
    /// The capabilities that it asks for.
    pub capabilities: Capabilities,
    /// The version range of each dependency, by name.
    pub dependencies: BTreeMap<String, String>,
    /// The description of each tool, by name.
    pub tools: BTreeMap<String, String>,
    /// Each export of a bare component that cannot be a tool, with the reason.
    pub left_out: Vec<String>,
    /// The settings that the user can set under `[packages.NAME]`.
    settings: BTreeMap<String, Setting>,
    /// The instructions that it ships.
    skills: Vec<Skill>,
    /// Its `CHANGELOG.md`.
    pub changelog: Option<String>,
}

/// Returns a version's entry in the index. Like `settings_of` and `skills_of`, this is not a
/// method, because the public API exposes the value only as JSON.
pub fn release_of(available: &Available) -> &Release {
    &available.release
}

pub fn settings_of(details: &Details) -> &BTreeMap<String, Setting> {
    &details.settings
}

pub fn skills_of(details: &Details) -> &[Skill] {
    &details.skills
}

impl Packages {
    /// Finds the packages that have every word in their name, description or tools, sorted by name.
    /// If two registries have the same name, the first one wins, as it does for an install.
    pub async fn search(&mut self, words: &[String]) -> Result<Vec<Found>> {
        let mut listings =
            vec![(Source::FirstParty, Arc::new(Listing::from(harness_first_party::INDEX.clone())))];
        for root in self.known_registries() {
            match self.registries.everything(&root).await {
                Ok(listing) => listings.push((Source::Registry(root), listing)),
                Err(error) if self.given_registries.contains(&root) => return Err(error),
                Err(error) => {
                    self.reporter.warn(format_args!("a registry was not searched: {error}"))
                }
            }
        }
        let mut found = BTreeMap::new();
        for (source, listing) in &listings {
            for (name, releases) in &listing.0 {
                let best = best(&available(releases)).cloned();
                found.entry(name).or_insert(
                    best.map(|available| Found { available, source: source.to_string() }),
                );
            }
        }
        let query = words.join(" ").to_lowercase();
        let matches = |found: &Found| {
            let Release { name, description, tools, .. } = &found.available.release;
            let text = format!("{name} {description} {}", tools.join(" ")).to_lowercase();
            query.split_whitespace().all(|word| text.contains(word))
        };
        Ok(found.into_values().flatten().filter(matches).collect())
    }

    /// Describes the package `NAME[@RANGE]`. This may download an archive, but does not store it.
    /// Fails if the package is neither in use nor in a registry.
    pub async fn info(&mut self, request: &str) -> Result<Info> {
        let Request { name, range } = parse(request)?;
        let is_wanted = |version| range.as_ref().is_none_or(|range| range.contains(version));
        let in_use = self.find_package(&name).await.ok();
        let mut places = self.known_registries();
        if let Some(Source::Registry(own)) = in_use.as_ref().map(|it| &it.source) {
            places.insert(self.given_registries.len(), own.clone());
        }
        let found = match self.releases(&name, &places).await {
            Ok(None) if in_use.is_none() => return Err(self.unknown(&name, &places)),
            Err(error) if in_use.is_some() => {
                self.reporter.warn(format_args!("its other versions are not known: {error}"));
                None
            }
            found => found?,
        };
        let mut versions =
            found.as_ref().map(|(_, releases)| available(releases)).unwrap_or_default();
        versions
            .retain(|it| range.as_ref().is_none_or(|range| range.contains(&it.release.version)));

        if versions.is_empty()
            && !in_use.as_ref().is_some_and(|it| is_wanted(&it.package.manifest.package.version))
        {
            return Err(Error::failed(format_args!("no version of {name} is in that range"))
                .with_hint(format_args!("`harness info {name}` lists them all.")));
        }
        let archive = match (
            in_use.as_ref().filter(|it| is_wanted(&it.package.manifest.package.version)),
            &found,
            best(&versions),
        ) {
            (Some(in_use), ..) => Some(self.inventory.store().archive(in_use.package.digest)),
            (None, Some((source, _)), Some(best)) => {
                let mut package = best.release.locked(source.clone());
                Some(match self.pack_component(&mut package, Capabilities::default(), None).await {
                    Ok(()) => self.fetch(&package).await,
                    Err(error) => Err(error),
                })
            }
            _ => None,
        };
        let warn = |error| {
            self.reporter.warn(format_args!("its tools and changelog are not known: {error}"))
        };
        Ok(Info {
            name: name.to_string(),
            installed: in_use.as_ref().map(Summary::of),
            source: found.map(|(source, _)| source.to_string()),
            details: archive
                .and_then(|archive| archive.map_err(warn).ok())
                .as_ref()
                .map(Details::of),
            versions,
        })
    }
}

impl Details {
    fn of(archive: &Archive) -> Self {
        let harness_packaging::Package { manifest, contents, .. } = archive.package().clone();
        Self {
            version: manifest.package.version.to_string(),
            description: manifest.package.description,
            license: manifest.package.license,
            capabilities: manifest.capabilities,
            dependencies: manifest
                .dependencies
                .into_iter()
                .map(|(a, b)| (a.into(), b.into()))
                .collect(),
            tools: contents.tools.into_iter().map(|tool| (tool.name, tool.description)).collect(),
            left_out: contents.left_out,
            settings: manifest.settings,
            skills: contents.skills,
            changelog: archive.changelog(),
        }
    }
}

/// Checks whether each release can run here, and sorts them newest first.
fn available(releases: &[Release]) -> Vec<Available> {
    let host = this_host();
    let judge = |release: &Release| Available {
        unfit: host.incompatibility(release),
        release: release.clone(),
    };
    let mut versions: Vec<_> = releases.iter().map(judge).collect();
    versions.sort_by(|a, b| b.release.version.cmp(&a.release.version));
    versions
}

/// Returns the version that an install with no range would choose, or else the closest to that.
fn best(newest_first: &[Available]) -> Option<&Available> {
    newest_first.iter().min_by_key(|it| {
        (it.release.yanked, it.unfit.is_some(), !it.release.version.pre.is_empty())
    })
}
