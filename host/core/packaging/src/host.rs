//! Checks whether a package can run on this harness.

use std::env::consts::{ARCH, OS};

use semver::Version;

use crate::{Package, Range, Release};

/// Other tools' names for architectures and operating systems, each paired with ours.
const ALIASES: [(&str, &str); 4] =
    [("amd64", "x86_64"), ("x64", "x86_64"), ("arm64", "aarch64"), ("darwin", "macos")];

/// The versions of this harness that a package must be compatible with.
#[derive(Debug, Clone)]
pub struct Host {
    pub version: Version,
    /// The newest `harness:tools` that this harness links. It also links older ones with the same
    /// major version.
    pub interface: Version,
}

impl Host {
    /// Returns the reason that `release` cannot run here, or `None` if it can.
    pub fn incompatibility(&self, release: &Release) -> Option<String> {
        self.objection_to(&release.harness, &release.interface, &release.platforms)
    }

    /// Returns the reason that a packed package cannot run here, or `None` if it can.
    pub fn package_incompatibility(&self, package: &Package) -> Option<String> {
        let about = &package.manifest.package;
        self.objection_to(&about.harness, &package.contents.interface, &about.platforms)
    }

    fn objection_to(
        &self,
        harness: &Range,
        interface: &Version,
        platforms: &[String],
    ) -> Option<String> {
        let is_this_one = |name: &String| {
            let name = ALIASES
                .iter()
                .fold(name.to_lowercase(), |name, (alias, ours)| name.replace(alias, ours));
            name == OS || name.split_once('-') == Some((OS, ARCH))
        };
        if !harness.contains(&self.version) {
            Some(format!("needs harness {harness}, and this is {}", self.version))
        } else if interface.major != self.interface.major || *interface > self.interface {
            Some(format!(
                "is built for interface {interface}, and this harness has {}",
                self.interface
            ))
        } else if !platforms.is_empty() && !platforms.iter().any(is_this_one) {
            Some(format!(
                "runs on {}, and this is {OS}-{ARCH}",
                platforms.join(", ").escape_debug()
            ))
        } else {
            None
        }
    }
}
