//! Pages that were read lately, so that paging is quick and its line numbers hold.
//!
//! A cache that fails only costs another fetch, so its errors are dropped.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use harness_sdk::context;
use sha2::{Digest, Sha256};
use url::Url;

use super::{Document, Source};
use crate::data;

const LIFETIME: Duration = Duration::from_secs(15 * 60);
/// Half of the folder's quota, which leaves room for calls side by side.
const MAX_BYTES: u64 = 128 << 20;

/// The place of one URL's page, if there is a cache.
pub struct Slot(Option<PathBuf>);

impl Slot {
    pub fn of(url: &Url, source: Source) -> Self {
        // A page that was read under one grant must not be served without it.
        let mut grants = context::granted();
        grants.sort();
        let key = format!("{} {url} {source:?} {grants:?}", env!("CARGO_PKG_VERSION"));
        Self(data::folder("pages").map(|folder| folder.join(hex::encode(Sha256::digest(key)))))
    }

    pub fn read(&self) -> Option<Document> {
        let path = self.0.as_ref()?;
        fresh_age(&fs::metadata(path).ok()?)?;
        serde_json::from_slice(&fs::read(path).ok()?).ok()
    }

    pub fn write(&self, document: &Document) {
        let (Some(path), Ok(bytes)) = (&self.0, serde_json::to_vec(document)) else { return };
        let Some(folder) = path.parent() else { return };
        prune(folder, MAX_BYTES.saturating_sub(bytes.len() as u64));
        let draft = folder.join(data::unique_name());
        if fs::write(&draft, bytes).and_then(|()| fs::rename(&draft, path)).is_err() {
            let _ = fs::remove_file(draft);
        }
    }
}

fn fresh_age(file: &fs::Metadata) -> Option<Duration> {
    file.modified().ok()?.elapsed().ok().filter(|&age| age < LIFETIME)
}

/// Removes what is stale, and the oldest of the rest beyond `room` bytes.
fn prune(folder: &Path, room: u64) {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut files: Vec<_> = entries
        .filter_map(|entry| Some((entry.metadata().ok()?, entry.path())))
        .map(|(file, path)| (fresh_age(&file).unwrap_or(LIFETIME), file.len(), path))
        .collect();
    files.sort();
    let mut total = 0;
    for (age, bytes, path) in files {
        total += bytes;
        if age == LIFETIME || total > room {
            let _ = fs::remove_file(path);
        }
    }
}
