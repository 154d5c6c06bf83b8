//! `index.toml`: every version that a registry holds.

use std::collections::BTreeMap;
use std::fmt::Display;

use semver::Version;
use serde::{Deserialize, Deserializer, Serialize};

use crate::document::{self, Format};
use crate::{Archive, Capabilities, Digest, Exact, Package, PackageName, Range, Result, Source};

pub const INDEX_FILE: &str = "index.toml";
const ENTRIES_FOR_A_THREAD: usize = 500;

/// Unknown keys are let through, so that the format can gain some without a new version.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Index {
    pub format: Format,
    /// What the first task installs. Only the first-party registry's counts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub default: Vec<PackageName>,
    #[serde(default, rename = "package", skip_serializing_if = "Vec::is_empty")]
    pub releases: Vec<Release>,
}

/// One version of a package.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Release {
    pub name: PackageName,
    pub version: Version,
    pub description: String,
    /// The host versions that can run it.
    pub harness: Range,
    /// The version of `harness:tools` that it was built against.
    pub interface: Version,
    #[serde(default)]
    pub platforms: Vec<String>,
    /// Of the archive, in bytes.
    pub size: u64,
    pub sha256: Digest,
    /// When it was published, as `YYYY-MM-DD` in UTC.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub date: String,
    /// Withdrawn: a lock file may still name it, but nothing chooses it anew.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub yanked: bool,
    /// The names of its tools, for a search.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skills: Vec<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub dependencies: BTreeMap<PackageName, Range>,
    #[serde(
        default,
        deserialize_with = "if_known",
        skip_serializing_if = "Capabilities::is_empty"
    )]
    pub capabilities: Capabilities,
}

/// One package for a newer harness must not close the registry to this one. Nothing is granted by
/// this: an archive that differs from its entry is refused.
fn if_known<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Capabilities, D::Error> {
    Ok(Capabilities::deserialize(deserializer).unwrap_or_default())
}

impl Index {
    /// `fix` ends the message of a failure.
    pub fn parse(bytes: &[u8], file: impl Display, fix: &str) -> Result<Self> {
        let quick = str::from_utf8(bytes).ok().and_then(Self::parse_by_entry);
        quick.map_or_else(|| document::parse(bytes, file, fix), Ok)
    }

    /// A whole document's tree takes many times its size in memory, and most of the time. A cut inside
    /// a string does not parse, and like any other failure is left to the whole parse.
    fn parse_by_entry(text: &str) -> Option<Self> {
        #[derive(Deserialize)]
        struct Piece {
            package: [Release; 1],
        }

        let starts: Vec<_> = text.match_indices("\n[[package]]").map(|(start, _)| start).collect();
        let head: Self = toml::from_str(&text[..*starts.first()?]).ok()?;
        let ends = starts[1..].iter().copied().chain([text.len()]);
        let pieces: Vec<_> =
            starts.iter().zip(ends).map(|(start, end)| text[*start..end].trim_end()).collect();
        let parse = |pieces: &[&str]| -> Option<Vec<_>> {
            pieces
                .iter()
                .map(|piece| toml::from_str(piece).ok().map(|Piece { package: [release] }| release))
                .collect()
        };
        let releases = if pieces.len() < ENTRIES_FOR_A_THREAD {
            parse(&pieces)?
        } else {
            let (first, second) = pieces.split_at(pieces.len() / 2);
            let halves = std::thread::scope(|scope| {
                let other = scope.spawn(|| parse(second));
                parse(first).zip(other.join().ok()?)
            });
            halves.map(|(mut first, second)| {
                first.extend(second);
                first
            })?
        };
        head.releases.is_empty().then_some(Self { releases, ..head })
    }

    pub fn releases_of<'a>(&'a self, name: &PackageName) -> impl Iterator<Item = &'a Release> {
        self.releases.iter().filter(move |release| release.name == *name)
    }
}

impl Release {
    /// The entry that an index would have for `archive`, without a date.
    pub fn of(archive: &Archive) -> Self {
        let Package { digest, manifest, contents } = archive.package();
        Self {
            name: manifest.package.name.clone(),
            version: manifest.package.version.clone(),
            description: manifest.package.description.clone(),
            harness: manifest.package.harness.clone(),
            interface: contents.interface.clone(),
            platforms: manifest.package.platforms.clone(),
            size: archive.bytes().len() as u64,
            sha256: *digest,
            date: String::new(),
            yanked: false,
            tools: archive.package().tool_names(),
            skills: archive.package().skill_names(),
            dependencies: manifest.dependencies.clone(),
            capabilities: manifest.capabilities.clone(),
        }
    }

    /// This release, as the registry at `source` has it.
    pub fn exact(&self, source: Source) -> Exact {
        Exact {
            name: self.name.clone(),
            version: self.version.clone(),
            source,
            sha256: self.sha256,
            skills: self.skills.clone(),
            dependencies: self.dependencies.clone(),
            capabilities: self.capabilities.clone(),
        }
    }
}
