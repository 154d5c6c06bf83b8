//! Shows what newer versions there are and what they would bring, and changes nothing.

use harness_base::{Error, Result, pluralize};
use harness_packaging::{Capabilities, LockedPackage, PackageName, Release, Source};
use harness_registries::concurrently;
use serde::Serialize;

use super::solve::Problem;
use super::{PackageChange, Packages, changelog, this_host};
use crate::input::parse_all;

/// A change that an update would make.
#[derive(Debug, Serialize)]
pub struct PlannedChange {
    #[serde(flatten)]
    pub change: PackageChange,
    #[serde(flatten)]
    pub news: News,
}

/// A package that has a newer version, or whose own was yanked.
#[derive(Debug, Serialize)]
pub struct Outdated {
    pub name: String,
    pub current: String,
    /// The version that an update would choose.
    pub wanted: String,
    /// The newest version that can run here, in any range.
    pub latest: String,
    /// Why the current version was yanked, if it was. The reason may be empty.
    pub yanked: Option<String>,
    /// What the latest version brings.
    #[serde(flatten)]
    pub news: News,
}

/// What a version brings, compared with the one in use.
#[derive(Debug, Default, Serialize)]
pub struct News {
    pub new_capabilities: Capabilities,
    /// The sections of its changelog since the version in use.
    pub changelog: Option<String>,
    /// Why an update to it would be refused, if it would.
    pub refusal: Option<String>,
}

impl Packages {
    /// Returns the changes that [`Self::update`] would make. Fails if the project is not trusted.
    pub async fn preview_update(&self, names: &[String]) -> Result<Vec<PlannedChange>> {
        let (before, problem) = self.update_without_asking(parse_all(names)?).await?;
        let after = self.solve(&problem).await?;
        let mut planned = Vec::new();
        for new in after.iter().filter(|new| !before.contains(new)) {
            let old = before.iter().find(|old| old.name == new.name);
            let news = self.news(old, new).await;
            planned.extend(
                PackageChange::between(old, Some(new)).map(|change| PlannedChange { change, news }),
            );
        }
        // Only a lock drops what nothing needs any more.
        let is_dropped = |old: &&LockedPackage| {
            self.project.has_pins() && after.iter().all(|new| new.name != old.name)
        };
        let dropped = before
            .iter()
            .filter(is_dropped)
            .filter_map(|old| PackageChange::between(Some(old), None));
        planned.extend(dropped.map(|change| PlannedChange { change, news: News::default() }));
        Ok(planned)
    }

    /// Lists the packages in use that have a newer version or were yanked. Fails if one of their
    /// registries cannot be read.
    pub async fn outdated(&self) -> Result<Vec<Outdated>> {
        let (before, problem) = self.update_without_asking(Vec::new()).await?;
        let after = self.solve(&Problem { is_survey: true, ..problem }).await?;
        let compared =
            concurrently(before.iter().map(|it| self.compare(it, &after)).collect()).await?;
        Ok(compared.into_iter().flatten().collect())
    }

    async fn compare(
        &self,
        current: &LockedPackage,
        after: &[LockedPackage],
    ) -> Result<Option<Outdated>> {
        let releases = self.releases_beside(current).await?;
        let wanted = &after.iter().find(|it| it.name == current.name).unwrap_or(current).version;
        let host = this_host();
        let is_offered = |it: &&Release| {
            !it.yanked
                && host.incompatibility(it).is_none()
                && (it.version.pre.is_empty() || it.version == *wanted)
        };
        let latest = releases.iter().filter(is_offered).max_by_key(|it| &it.version);
        let newer = latest.filter(|it| it.version > current.version);
        let yanked = releases.iter().find(|it| it.version == current.version && it.yanked);
        let news = match (newer, yanked) {
            (Some(newer), _) => {
                self.news(Some(current), &newer.locked(current.source.clone())).await
            }
            (None, Some(_)) => News::default(),
            (None, None) => return Ok(None),
        };
        Ok(Some(Outdated {
            name: current.name.to_string(),
            current: current.version.to_string(),
            wanted: wanted.to_string(),
            latest: latest.map_or(&current.version, |it| &it.version).to_string(),
            yanked: yanked.map(|it| it.yank_reason.clone()),
            news,
        }))
    }

    /// Returns the packages in use, and what an update of `names` would have to solve.
    async fn update_without_asking(
        &self,
        names: Vec<PackageName>,
    ) -> Result<(Vec<LockedPackage>, Problem)> {
        let state = self.inventory.state()?;
        if !self.project.has_pins() {
            let before = state.installed.iter().map(|installed| self.held(installed)).collect();
            return Ok((before, self.update_problem(&state, names)?));
        }
        let locked = self.project.lock.packages();
        if let count @ 1.. = locked.iter().filter(|it| !self.project.allows(it, &state)).count() {
            return Err(Error::failed(format_args!(
                "you have not trusted {} of this project, so no registry was asked",
                pluralize(count, "package")
            ))
            .with_hint("Run `harness install` first, or pass --trust."));
        }
        Ok((locked.to_vec(), self.problem_for(&mut self.update_plan(names)?, &state).await?))
    }

    async fn news(&self, old: Option<&LockedPackage>, new: &LockedPackage) -> News {
        let had = old.map(|old| old.capabilities.clone()).unwrap_or_default();
        let mut news = News { new_capabilities: new.capabilities.beyond(&had), ..News::default() };
        news.refusal = self.policy.check_change(old, new).err().map(|error| error.to_string());
        // A bare component has no changelog, and a path was just packed.
        if new.component_sha256.is_some() || matches!(new.source, Source::Path(_)) {
            return news;
        }
        match self.fetch(new).await {
            Ok(archive) => {
                let since = |(text, old): (String, &LockedPackage)| {
                    changelog::between(&text, &old.version, &new.version)
                };
                news.changelog =
                    archive.changelog().zip(old).map(since).filter(|it| !it.is_empty());
            }
            Err(error) => _ = news.refusal.get_or_insert(error.to_string()),
        }
        news
    }
}
