//! `grants.toml`: what the user allowed each package.
//!
//! A grant belongs to one archive's sha256, so other bytes under the same name inherit nothing.

use serde::{Deserialize, Serialize};

use crate::document::Format;
use crate::{Capabilities, Digest, Package, PackageName};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Grants {
    format: Format,
    #[serde(default, rename = "grant", skip_serializing_if = "Vec::is_empty")]
    grants: Vec<Grant>,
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

    /// Grants all that the package declares.
    pub(crate) fn allow(&mut self, package: &Package) {
        self.grants.retain(|grant| grant.sha256 != package.digest);
        self.grants.push(Grant {
            package: package.manifest.package.name.clone(),
            sha256: package.digest,
            capabilities: package.manifest.capabilities.clone(),
        });
    }

    /// Revokes the grants of every version of a package, and returns their digests.
    pub(crate) fn revoke(&mut self, name: &PackageName) -> Vec<Digest> {
        self.grants
            .extract_if(.., |grant| grant.package == *name)
            .map(|grant| grant.sha256)
            .collect()
    }
}
