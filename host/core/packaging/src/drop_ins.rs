//! Remembers what the Python files of one `tools` folder were packed to, so that a start runs none of
//! them, and a file that breaks keeps its last good version.
//!
//! Earlier versions stay in the store, since a running session or a replay may need them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use harness_base::Result;
use harness_fs::{AtomicFile, Digest, lock_folder};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::document::Format;
use crate::{Archive, Package, Store};

const RECORD_FILE: &str = "record.json";
/// After this long, a file that failed is tried again, since a busy machine may have been the cause.
const RETRY_AFTER: SignedDuration = SignedDuration::from_mins(10);

/// The record of one folder, and the store of its packages.
#[derive(Debug)]
pub struct DropIns {
    folder: PathBuf,
    store: Store,
}

#[derive(Default, Serialize, Deserialize)]
struct Record {
    format: Format,
    files: BTreeMap<String, DropIn>,
}

/// What is known of one file.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct DropIn {
    /// The last version that worked, with the digest of its script.
    pub working: Option<(Digest, Package)>,
    failed: Option<Failure>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Failure {
    version: Digest,
    problem: String,
    at: Timestamp,
}

impl DropIn {
    /// Returns why this version of the file could not be packed, if that was tried a short while ago.
    pub fn recent_problem(&self, version: Digest) -> Option<&str> {
        let is_recent = |it: &&Failure| Timestamp::now().duration_since(it.at).abs() < RETRY_AFTER;
        self.failed
            .as_ref()
            .filter(|it| it.version == version)
            .filter(is_recent)
            .map(|it| &*it.problem)
    }
}

impl DropIns {
    pub(crate) fn new(folder: PathBuf) -> Self {
        Self { store: Store::new(folder.join("store")), folder }
    }

    /// Returns the folder, whose lock is held for each change.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Returns what is known, by file name. A record that is missing or damaged is empty.
    pub fn read(&self) -> BTreeMap<String, DropIn> {
        let bytes = std::fs::read(self.folder.join(RECORD_FILE)).unwrap_or_default();
        serde_json::from_slice::<Record>(&bytes).unwrap_or_default().files
    }

    pub fn record_success(&self, name: &str, version: Digest, archive: &Archive) -> Result<()> {
        let _lock = lock_folder(&self.folder)?;
        self.store.add(&[archive])?;
        let known = DropIn { working: Some((version, archive.package().clone())), failed: None };
        self.change(|files| _ = files.insert(name.to_owned(), known))
    }

    pub fn record_failure(&self, name: &str, version: Digest, problem: String) -> Result<()> {
        let _lock = lock_folder(&self.folder)?;
        let failure = Failure { version, problem, at: Timestamp::now() };
        self.change(|files| files.entry(name.to_owned()).or_default().failed = Some(failure))
    }

    pub fn forget(&self, names: &[String]) -> Result<()> {
        if names.is_empty() {
            return Ok(());
        }
        let _lock = lock_folder(&self.folder)?;
        self.change(|files| files.retain(|name, _| !names.contains(name)))
    }

    /// The caller holds the folder's lock.
    fn change(&self, change: impl FnOnce(&mut BTreeMap<String, DropIn>)) -> Result<()> {
        let mut record = Record { format: Format, files: self.read() };
        change(&mut record.files);
        let json = serde_json::to_vec(&record).map_err(std::io::Error::from)?;
        Ok(AtomicFile::new(&self.folder.join(RECORD_FILE)).write(&json)?)
    }
}
