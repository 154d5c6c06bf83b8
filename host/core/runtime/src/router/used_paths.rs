//! Notes which paths each agent's calls use, so that it can be given the instructions for them.

use std::collections::{BTreeSet, HashMap};
use std::sync::Mutex;

use harness_base::lock;

/// These bound the memory of a session in which nobody takes the paths.
const MAX_PATHS: usize = 4096;
const MAX_PATH_BYTES: usize = 4096;

/// The paths by sub-agent, with `None` for the main agent. They are unchecked text from a guest.
#[derive(Default)]
pub(super) struct UsedPaths(Mutex<HashMap<Option<String>, BTreeSet<String>>>);

impl UsedPaths {
    pub(super) fn add(&self, sub_agent: Option<String>, path: &str) {
        let mut all = lock(&self.0);
        let paths = all.entry(sub_agent).or_default();
        if paths.len() < MAX_PATHS && path.len() <= MAX_PATH_BYTES {
            paths.insert(path.to_owned());
        }
    }

    pub(super) fn take(&self, sub_agent: Option<&str>) -> BTreeSet<String> {
        lock(&self.0).remove(&sub_agent.map(str::to_owned)).unwrap_or_default()
    }
}
