//! Which packages this harness can run.

use harness_packaging::{Host, PackageName, Range, Release};
use semver::Version;

/// Returns the harness and interface versions that a package must be compatible with.
pub fn this_host() -> Host {
    // Cargo has validated the version. A pre-release runs the same packages as its release.
    let version = Version::parse(env!("CARGO_PKG_VERSION")).unwrap_or(Version::new(0, 0, 0));
    Host {
        version: Version::new(version.major, version.minor, version.patch),
        interface: harness_sandbox::INTERFACE_VERSION,
    }
}

/// Returns the newest first-party release of `name` that can run here, and is in all of `ranges`.
pub(crate) fn newest_release(name: &PackageName, ranges: &[&Range]) -> Option<&'static Release> {
    let host = this_host();
    let fits = |release: &&Release| {
        !release.yanked
            && host.incompatibility(release).is_none()
            && ranges.iter().all(|range| range.contains(&release.version))
    };
    harness_first_party::INDEX.releases_of(name).filter(fits).max_by_key(|it| &it.version)
}
