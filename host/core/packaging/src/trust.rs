//! The format of `trust.toml`, which records what the user accepted in each project's files.

use std::collections::{BTreeMap, BTreeSet};

use harness_fs::Digest;
use serde::{Deserialize, Serialize};

use crate::LockedPackage;
use crate::document::Format;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Trust {
    format: Format,
    /// The projects, keyed by the real path of each one's folder.
    #[serde(default)]
    pub(crate) projects: BTreeMap<String, Trusted>,
}

/// What the user trusts in one project. Each value is trusted separately, so accepting one never
/// covers another, and the user is asked again when one changes.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Trusted {
    /// A hash of each value in `harness.toml`.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub values: BTreeSet<Digest>,
    /// The trusted entries of `harness.lock`. They are kept in full, so that a later change can be
    /// shown as a diff.
    #[serde(rename = "package", skip_serializing_if = "Vec::is_empty")]
    pub packages: Vec<LockedPackage>,
}
