//! Picks the newest version that this host can run, or says why there is none.

use std::cmp::Reverse;
use std::env::consts::{ARCH, OS};
use std::fmt::Write;

use semver::Version;

use crate::{Error, Index, Package, Range, Release, Request, Result, document};

const MAX_LISTED: usize = 8;

/// What a package must fit.
#[derive(Debug, Clone)]
pub struct Host {
    pub version: Version,
    /// The newest `harness:tools` that it links. Older ones of the same major version link too.
    pub interface: Version,
}

impl Host {
    /// Why `release` cannot run here, if it cannot.
    pub fn objection(&self, release: &Release) -> Option<String> {
        self.objection_to(&release.harness, Some(&release.interface), &release.platforms)
    }

    /// The same for a package that is packed.
    pub fn objection_to_package(&self, package: &Package) -> Option<String> {
        let about = &package.manifest.package;
        self.objection_to(&about.harness, Some(&package.contents.interface), &about.platforms)
    }

    /// The same for a package whose interface is known only once it is packed.
    pub fn objection_to(
        &self,
        harness: &Range,
        interface: Option<&Version>,
        platforms: &[String],
    ) -> Option<String> {
        let platform = format!("{OS}-{ARCH}");
        let is_foreign = |interface: &&Version| {
            interface.major != self.interface.major || **interface > self.interface
        };
        if !harness.contains(&self.version) {
            Some(format!("needs harness {harness}, and this is {}", self.version))
        } else if let Some(interface) = interface.filter(is_foreign) {
            Some(format!(
                "is built for interface {interface}, and this harness has {}",
                self.interface
            ))
        } else if !platforms.is_empty()
            && !platforms.iter().any(|name| name == OS || *name == platform)
        {
            Some(format!("runs on {}, and this is {platform}", platforms.join(", ")))
        } else {
            None
        }
    }

    /// The newest fitting release in the range. `file` names the index in an error.
    pub fn resolve<'a>(
        &self,
        index: &'a Index,
        file: &str,
        request: &Request,
    ) -> Result<&'a Release> {
        let Request { name, range } = request;
        let mut releases: Vec<_> = index.releases_of(name).collect();
        if releases.is_empty() {
            let fix = match document::closest(name.as_str(), index.releases.iter().map(|other| other.name.as_str())) {
                Some(meant) => format!("Did you mean `{meant}`?"),
                None => "Name its registry with --registry, or give the path of its folder, such as ./NAME.".to_owned(),
            };
            return Err(Error::UnknownPackage { index: file.to_owned(), name: name.clone(), fix });
        }
        releases.sort_by_key(|release| Reverse(&release.version));
        let (fitting, unfit): (Vec<_>, Vec<_>) =
            releases.into_iter().partition(|release| self.objection(release).is_none());
        if let Some(release) = fitting.iter().find(|release| range.contains(&release.version)) {
            return Ok(release);
        }

        let mut cause = format!("no version of `{name}` in the range {range} fits this harness");
        for release in
            unfit.iter().filter(|release| range.contains(&release.version)).take(MAX_LISTED)
        {
            let _ = write!(
                cause,
                "\n  {} {}",
                release.version,
                self.objection(release).unwrap_or_default()
            );
        }
        let versions: Vec<_> =
            fitting.iter().take(MAX_LISTED).map(|release| release.version.to_string()).collect();
        let fix = match versions.first() {
            Some(newest) => format!("These would fit: {}. Try `harness install {name}@{newest}`.", versions.join(", ")),
            None => "No other version fits. Use a harness that one of these names, or ask for a new build.".to_owned(),
        };
        Err(Error::invalid(file, cause, fix))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolve(request: &str) -> Result<String, String> {
        let releases = [
            ("0.9.0", ">=0.1", "1.0.0", ""),
            ("0.10.0", ">=0.1,<2", "1.1.0", &format!("'{OS}'")),
            ("1.0.0-rc.1", ">=0.1", "1.0.0", ""),
            ("1.0.0", ">=3", "1.0.0", ""),
            ("1.1.0", ">=0.1", "1.2.0", ""),
            ("1.2.0", ">=0.1", "2.0.0", ""),
            ("1.3.0", ">=0.1", "1.0.0", "'plan9'"),
        ];
        let mut text = "format = 1\n".to_owned();
        for (version, harness, interface, platforms) in releases {
            text += &format!(
                "[[package]]\nname='notes'\nversion='{version}'\ndescription=''\nharness='{harness}'\n\
                 interface='{interface}'\nplatforms=[{platforms}]\nsize=1\nsha256='{}'\n",
                "0".repeat(64)
            );
        }
        let index = toml::from_str(&text).unwrap();
        let host = Host { version: Version::new(0, 4, 0), interface: Version::new(1, 1, 0) };
        let release = host.resolve(&index, "index.toml", &request.parse().unwrap());
        release.map(|release| release.version.to_string()).map_err(|error| error.to_string())
    }

    #[test]
    fn the_newest_version_that_fits_wins() {
        assert_eq!(resolve("notes").unwrap(), "0.10.0");
        assert_eq!(resolve("notes@<0.10").unwrap(), "0.9.0");
        assert_eq!(resolve("notes@0.9.0").unwrap(), "0.9.0");
        assert_eq!(resolve("notes@1.0.0-rc.1").unwrap(), "1.0.0-rc.1");
    }

    #[test]
    fn a_refusal_gives_each_reason_and_the_versions_that_fit() {
        let message = resolve("notes@^1").unwrap_err();
        for expected in [
            "1.0.0 needs harness >=3, and this is 0.4.0",
            "1.1.0 is built for interface 1.2.0",
            "1.2.0 is built for interface 2.0.0",
            "1.3.0 runs on plan9",
            "These would fit: 1.0.0-rc.1, 0.10.0, 0.9.0.",
        ] {
            assert!(message.contains(expected), "{message}");
        }
        assert!(resolve("ntoes").unwrap_err().contains("Did you mean `notes`?"));
    }
}
