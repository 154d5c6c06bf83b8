//! The package's private folder, which lasts across sessions and is shared by calls side by side.

use std::path::{Path, PathBuf};

use harness_sdk::context;

/// A folder of that name in it. None if `data` was not granted, or the folder cannot be made.
pub fn folder(name: &str) -> Option<PathBuf> {
    let folder = Path::new("/data").join(name);
    let is_granted = context::granted().iter().any(|grant| grant == "data");
    (is_granted && std::fs::create_dir_all(&folder).is_ok()).then_some(folder)
}

/// A file name that no other call chooses.
pub fn unique_name() -> String {
    use std::hash::{BuildHasher, RandomState};
    format!("{:016x}", RandomState::new().hash_one(()))
}
