//! Whether a package can run on this harness.

use std::env::consts::{ARCH, OS};

use semver::Version;

use crate::{Package, Range, Release};

/// What other tools call our platforms.
const ALIASES: [(&str, &str); 4] =
    [("amd64", "x86_64"), ("x64", "x86_64"), ("arm64", "aarch64"), ("darwin", "macos")];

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
        self.objection_to(&release.harness, &release.interface, &release.platforms)
    }

    /// The same for a package that is packed.
    pub fn objection_to_package(&self, package: &Package) -> Option<String> {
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
