//! What `--trust` covers in a process that loads a project more than once.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use harness_base::lock;
use harness_fs::Digest;

/// The fingerprints of the values that each project had when it was first loaded. Clones share them.
#[derive(Debug, Clone, Default)]
pub(crate) struct RunTrust(Arc<Mutex<HashMap<PathBuf, BTreeSet<Digest>>>>);

impl RunTrust {
    /// Returns the fingerprints that are trusted in `project`: those that were `present` on the
    /// first call for it.
    pub(super) fn cover(&self, project: &Path, present: BTreeSet<Digest>) -> BTreeSet<Digest> {
        lock(&self.0).entry(project.to_owned()).or_insert(present).clone()
    }
}
