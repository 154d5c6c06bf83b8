//! Tells the user when a registry no longer stands behind a locked version.

use harness_packaging::{LockedPackage, Release};
use harness_registries::concurrently;

use super::solve::registry_of;
use super::{PackageChange, Packages};

impl Packages {
    /// Warns of each locked package that was yanked, or replaced by other bytes. A server is asked only
    /// about those in `fetched`, so an install with nothing to do needs no network.
    pub(super) async fn warn_of_withdrawn(&self, fetched: &[PackageChange]) {
        let packages = self.project.lock.packages();
        let look_up = |package| async move { Ok::<_, ()>(self.release_of(package, fetched).await) };
        let releases =
            concurrently(packages.iter().map(look_up).collect()).await.unwrap_or_default();
        for (package, release) in packages.iter().zip(releases) {
            let Some(release) = release else { continue };
            if release.sha256 != package.published_sha256() {
                self.reporter
                    .warn(format_args!("{}\nThe locked one is used.", replaced(package, &release)));
            } else if let Some(notice) = release.yank_notice() {
                self.reporter.warn(format_args!(
                    "{package} {notice}\n`harness update {}` moves off it.",
                    package.name
                ));
            }
        }
    }

    async fn release_of(
        &self,
        package: &LockedPackage,
        fetched: &[PackageChange],
    ) -> Option<Release> {
        let LockedPackage { name, version, .. } = package;
        let root = registry_of(package)?;
        if fetched.iter().any(|change| change.name == name.as_str()) {
            return self.registries.release(root, name, version).await;
        }
        self.registries.last_known(root, name)?.iter().find(|it| it.version == *version).cloned()
    }
}

/// Says that the registry has other bytes under the version that is in use.
pub(super) fn replaced(held: &LockedPackage, release: &Release) -> String {
    let difference = format!(
        "the sha256 {}, but the one in use has {}",
        release.sha256,
        held.published_sha256()
    );
    match registry_of(held) {
        Some(root @ harness_packaging::Location::Oci(_)) => {
            format!("the tag of {held} in {root} has moved: it names {difference}")
        }
        _ => format!("{} lists {held} with {difference}", held.source),
    }
}
