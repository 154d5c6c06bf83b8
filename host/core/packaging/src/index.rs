//! The format of `index.toml`, which lists every version that a registry holds.

use std::collections::BTreeMap;
use std::fmt::Display;

use harness_base::Result;
use harness_fs::Digest;
use semver::Version;
use serde::{Deserialize, Deserializer, Serialize};

use crate::document::{self, Format};
use crate::{Archive, Capabilities, LockedPackage, Package, PackageName, Range, Signer, Source};

pub const INDEX_FILE: &str = "index.toml";
const MIN_ENTRIES_FOR_TWO_THREADS: usize = 500;

/// A registry's index. Unknown keys are ignored, so that the format can gain keys without a new
/// version.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Index {
    pub format: Format,
    /// The packages that the first task installs. Only the first-party registry's list is used.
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
    /// The size of the archive, in bytes.
    pub size: u64,
    pub sha256: Digest,
    /// When it was published, as `YYYY-MM-DD` in UTC.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub date: String,
    /// Whether the version was withdrawn. A lock file may still name it, but it is never newly
    /// chosen.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub yanked: bool,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub yank_reason: String,
    /// The key of the signature that is published beside the archive.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signer: Option<Signer>,
    /// Whether the file is a bare component in an OCI registry, and not an archive.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_bare_component: bool,
    /// In an OCI registry, the digest of its manifest, by which a user can name it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub manifest_sha256: Option<Digest>,
    /// The names of its tools, for a search.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skills: Vec<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub dependencies: BTreeMap<PackageName, Range>,
    #[serde(
        default,
        deserialize_with = "capabilities_or_default",
        skip_serializing_if = "Capabilities::is_empty"
    )]
    pub capabilities: Capabilities,
}

/// Deserializes capabilities, and treats a table that does not parse as empty, so that one package
/// for a newer harness does not make the whole index unreadable. This grants nothing, because an
/// archive that differs from its entry is refused.
fn capabilities_or_default<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Capabilities, D::Error> {
    Ok(Capabilities::deserialize(deserializer).unwrap_or_default())
}

impl Index {
    /// Parses an index. `file` names it in an error, and `fix` is the error's hint.
    pub fn parse(bytes: &[u8], file: impl Display, fix: &str) -> Result<Self> {
        let quick = str::from_utf8(bytes).ok().and_then(Self::parse_by_entry);
        quick.map_or_else(|| document::parse(bytes, file, fix), Ok)
    }

    /// Parses each `[[package]]` separately, because building the whole document's tree takes many
    /// times its size in memory, and most of the time.
    ///
    /// Returns `None` on any failure, such as a split inside a string. The caller then parses the
    /// whole document.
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
        let releases = if pieces.len() < MIN_ENTRIES_FOR_TWO_THREADS {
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
    /// Returns the entry that an index would have for `archive`, without a date.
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
            yank_reason: String::new(),
            signer: None,
            is_bare_component: false,
            manifest_sha256: None,
            tools: archive.package().tool_names(),
            skills: archive.package().skill_names(),
            dependencies: manifest.dependencies.clone(),
            capabilities: manifest.capabilities.clone(),
        }
    }

    /// Returns the entry for a bare component, of which nothing is known until it is packed.
    pub fn of_bare_component(
        name: PackageName,
        version: Version,
        sha256: Digest,
        size: u64,
    ) -> Self {
        Self {
            name,
            version,
            description: "A bare component".to_owned(),
            harness: Range::default(),
            interface: Version::new(1, 0, 0),
            platforms: Vec::new(),
            size,
            sha256,
            date: String::new(),
            yanked: false,
            yank_reason: String::new(),
            signer: None,
            is_bare_component: true,
            manifest_sha256: None,
            tools: Vec::new(),
            skills: Vec::new(),
            dependencies: BTreeMap::new(),
            capabilities: Capabilities::default(),
        }
    }

    /// Says that the version was yanked, and why, in words that follow its name. The reason is the
    /// publisher's text, so it is kept to one line.
    pub fn yank_notice(&self) -> Option<String> {
        let words: Vec<_> = self.yank_reason.split_whitespace().collect();
        self.yanked.then(|| match words.as_slice() {
            [] => "was yanked".to_owned(),
            words => format!("was yanked ({})", words.join(" ")),
        })
    }

    /// Returns the lock file's entry for this release, when it comes from `source`. That of a bare
    /// component has the component's sha256 until it is packed.
    pub fn locked(&self, source: Source) -> LockedPackage {
        LockedPackage {
            name: self.name.clone(),
            version: self.version.clone(),
            source,
            sha256: self.sha256,
            component_sha256: self.is_bare_component.then_some(self.sha256),
            signer: self.signer,
            skills: self.skills.clone(),
            dependencies: self.dependencies.clone(),
            capabilities: self.capabilities.clone(),
        }
    }
}
