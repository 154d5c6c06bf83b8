//! Remembers what the Python files of one `tools` folder were packed to, so that a start runs none of
//! them, and a file that breaks keeps its last good version.

use std::collections::BTreeMap;
use std::path::PathBuf;

use harness_base::Result;
use harness_fs::{Digest, lock_folder};
use serde::{Deserialize, Serialize};

use crate::cache_file::CacheFile;
use crate::{Archive, Package, Store};

/// The record of one folder, and the store of its packages.
#[derive(Debug)]
pub struct DropIns {
    folder: PathBuf,
    store: Store,
}

/// What is known of one file.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct DropIn {
    /// The digest of the script that was last tried.
    pub tried: Option<Digest>,
    /// Why that one could not be packed.
    pub problem: Option<String>,
    /// The last version that worked.
    pub package: Option<Package>,
    /// The version before that, which a running session may still load.
    previous: Option<Digest>,
}

impl DropIn {
    /// Returns what was `known`, with a problem that is not recorded, since it may pass.
    pub fn failed(known: Self, problem: &impl ToString) -> Self {
        Self { problem: Some(problem.to_string()), ..known }
    }
}

impl DropIns {
    pub(crate) fn new(folder: PathBuf) -> Self {
        Self { store: Store::new(folder.join("store")), folder }
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Returns what is known, by file name. A record that is missing or damaged is empty.
    pub fn read(&self) -> BTreeMap<String, DropIn> {
        self.file().read().unwrap_or_default()
    }

    /// Records what came of packing a file, and returns what is then known of it.
    pub fn record(
        &self,
        name: &str,
        tried: Digest,
        packed: Result<&Archive, String>,
    ) -> Result<DropIn> {
        self.change(|files| {
            let known = files.entry(name.to_owned()).or_default();
            (known.tried, known.problem) = (Some(tried), packed.as_ref().err().cloned());
            if let Ok(archive) = packed {
                self.store.add(archive)?;
                let replaced = known.package.replace(archive.package().clone()).map(|it| it.digest);
                known.previous =
                    replaced.filter(|it| *it != archive.package().digest).or(known.previous);
            }
            Ok(known.clone())
        })
    }

    /// Forgets the files that are gone.
    pub fn retain(&self, exists: impl Fn(&str) -> bool) -> Result<()> {
        self.change(|files| {
            files.retain(|name, _| exists(name));
            Ok(())
        })
    }

    /// Changes the record under a lock, and removes the archives that it no longer names.
    fn change<T>(
        &self,
        change: impl FnOnce(&mut BTreeMap<String, DropIn>) -> Result<T>,
    ) -> Result<T> {
        let digests = |files: &BTreeMap<String, DropIn>| -> Vec<Digest> {
            let both =
                |it: &DropIn| [it.package.as_ref().map(|package| package.digest), it.previous];
            files.values().flat_map(both).flatten().collect()
        };
        let _lock = lock_folder(&self.folder)?;
        let mut files = self.read();
        let before = digests(&files);
        let outcome = change(&mut files)?;
        self.file().write(&files);
        let after = digests(&files);
        before
            .into_iter()
            .filter(|it| !after.contains(it))
            .try_for_each(|it| self.store.remove(it))?;
        Ok(outcome)
    }

    fn file(&self) -> CacheFile {
        CacheFile::new(self.folder.join("snapshot"), [].iter())
    }
}
