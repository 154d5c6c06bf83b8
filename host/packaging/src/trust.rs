//! `trust.toml`: what the user accepted of each project's files.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::document::Format;
use crate::{Digest, Exact};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Trust {
    format: Format,
    /// By the real path of the project's folder.
    #[serde(default)]
    pub(crate) projects: BTreeMap<String, Trusted>,
}

/// Each value is trusted by itself, so a yes to one never covers another, and a change asks again.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Trusted {
    /// A hash of each value in `harness.toml`.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub values: BTreeSet<Digest>,
    /// Entries of `harness.lock`, whole, so that a later one can be shown as a difference.
    #[serde(rename = "package", skip_serializing_if = "Vec::is_empty")]
    pub packages: Vec<Exact>,
}
