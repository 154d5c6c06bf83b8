//! The format of `grants.toml`, which records what the user allowed each package.
//!
//! A grant is tied to one archive's sha256, so another archive with the same name inherits nothing.
//! A narrowing is tied to the name, so neither an update nor a project's pin can bypass it.

use std::collections::BTreeMap;

use harness_fs::Digest;
use serde::{Deserialize, Serialize};

use crate::document::Format;
use crate::{Capabilities, Narrowing, Package, PackageName};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Grants {
    format: Format,
    /// The grants, oldest first.
    #[serde(default, rename = "grant", skip_serializing_if = "Vec::is_empty")]
    grants: Vec<Grant>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) narrowed: BTreeMap<PackageName, Narrowing>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Grant {
    package: PackageName,
    sha256: Digest,
    #[serde(default)]
    capabilities: Capabilities,
}

impl Grants {
    pub(crate) fn of(&self, digest: Digest) -> Capabilities {
        let grant = self.grants.iter().find(|grant| grant.sha256 == digest);
        grant.map(|grant| grant.capabilities.clone()).unwrap_or_default()
    }

    pub(crate) fn allow(&mut self, package: &Package, capabilities: Capabilities) {
        self.grants.retain(|grant| grant.sha256 != package.digest);
        let name = package.manifest.package.name.clone();
        self.grants.push(Grant { package: name, sha256: package.digest, capabilities });
    }

    /// Forgets all but the `keep` latest grants of a package, and returns their digests.
    pub(crate) fn forget(&mut self, name: &PackageName, keep: usize) -> Vec<Digest> {
        let is_its = |grant: &Grant| grant.package == *name;
        let count = self.grants.iter().filter(|grant| is_its(grant)).count().saturating_sub(keep);
        let forgotten = self.grants.extract_if(.., |grant| is_its(grant)).take(count);
        forgotten.map(|grant| grant.sha256).collect()
    }
}
