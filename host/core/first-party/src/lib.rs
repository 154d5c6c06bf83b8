//! The first-party registry, which is embedded in the program. No other registry can provide a
//! package with one of its names.
//!
//! Internal to `harness`: this API may change in any release.

use std::sync::LazyLock;

use harness_base::{Error, Result};
use harness_packaging::{
    Archive, INDEX_FILE, Index, LockedPackage, PackageName, Secret, Source, path_in_registry,
};

/// The path and the content of each file in `registry/`.
static FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/registry.rs"));

/// The parsed `index.toml`. A parse error would leave it empty, but a test checks that it parses.
pub static INDEX: LazyLock<Index> = LazyLock::new(|| {
    Index::parse(file(INDEX_FILE).unwrap_or_default(), INDEX_FILE, "").unwrap_or_default()
});

/// Returns whether `name` is a first-party package.
pub fn has(name: &PackageName) -> bool {
    INDEX.releases_of(name).next().is_some()
}

/// Returns the API keys that first-party packages can use, without duplicates.
pub fn secrets() -> impl Iterator<Item = (&'static PackageName, &'static Secret)> {
    let all = INDEX
        .releases
        .iter()
        .flat_map(|it| it.capabilities.secrets.values().map(|secret| (&it.name, secret)));
    let mut seen = std::collections::HashSet::new();
    all.filter(move |(_, secret)| seen.insert(&secret.env))
}

/// Checks a lock file's entry. Fails if it claims that an unknown archive is first-party, which
/// would let it run without the user's trust, or if it takes a first-party name from another
/// registry.
pub fn check(package: &LockedPackage) -> Result<()> {
    let is_listed = || INDEX.releases.iter().any(|it| it.locked(Source::FirstParty) == *package);
    let name = &package.name;
    let sha256 = package.sha256;
    let cause = match &package.source {
        Source::FirstParty if !is_listed() => {
            format!(
                "{package} with the sha256 {sha256} is not a first-party package of this harness"
            )
        }
        Source::Registry(root) if has(name) => {
            format!("{name} is a first-party package, which cannot come from {root}")
        }
        _ => return Ok(()),
    };
    Err(Error::failed(cause).with_hint(format_args!(
        "If a newer harness locked it, upgrade. Or else run `harness pin '{name}@*'`."
    )))
}

/// Opens a package's embedded archive. Fails if there is none that matches `package`.
pub fn archive(package: &LockedPackage) -> Result<Archive> {
    let path = path_in_registry(&package.name, &package.version);
    let bytes = file(&path).unwrap_or_default().to_vec();
    package.open(bytes, format!("the built-in {path}"), INDEX_FILE)
}

/// Returns the content of the file at `path`, relative to the registry's root.
pub fn file(path: &str) -> Option<&'static [u8]> {
    FILES.iter().find(|(name, _)| *name == path).map(|(_, bytes)| *bytes)
}
