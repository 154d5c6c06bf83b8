//! The registry inside the binary. It alone answers for its names.

use std::sync::LazyLock;

use harness_packaging::{
    Archive, Exact, INDEX_FILE, Index, PackageName, Secret, Source, path_in_registry,
};

use crate::{Error, Result, embedded};

/// A test shows that it parses.
pub(super) static INDEX: LazyLock<Index> = LazyLock::new(|| {
    Index::parse(file(INDEX_FILE).unwrap_or_default(), INDEX_FILE, "").unwrap_or_default()
});

pub(crate) fn has(name: &PackageName) -> bool {
    INDEX.releases_of(name).next().is_some()
}

/// The keys that these packages can use, each once.
pub(crate) fn secrets() -> impl Iterator<Item = (&'static PackageName, &'static Secret)> {
    let all = INDEX
        .releases
        .iter()
        .flat_map(|it| it.capabilities.secrets.values().map(|secret| (&it.name, secret)));
    let mut seen = std::collections::HashSet::new();
    all.filter(move |(_, secret)| seen.insert(&secret.env))
}

/// Fails if a lock file calls other bytes first-party, which need no trust, or takes a first-party
/// name from another registry.
pub(super) fn check(package: &Exact) -> Result<()> {
    let is_listed = || INDEX.releases.iter().any(|it| it.exact(Source::FirstParty) == *package);
    let (name, sha256) = (&package.name, package.sha256);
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
    Err(Error::failed(format_args!(
        "{cause}\nIf a newer harness locked it, upgrade. Or else run `harness pin '{name}@*'`."
    )))
}

pub(super) fn archive(package: &Exact) -> Result<Archive> {
    let path = path_in_registry(&package.name, &package.version);
    let bytes = file(&path).unwrap_or_default().to_vec();
    Ok(package.open(bytes, format!("the built-in {path}"), INDEX_FILE)?)
}

pub(super) fn file(path: &str) -> Option<&'static [u8]> {
    embedded::REGISTRY.iter().find(|(name, _)| *name == path).map(|(_, bytes)| *bytes)
}
