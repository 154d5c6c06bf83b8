//! Each package's small key-value store.

use std::collections::{BTreeMap, HashMap};

const MAX_PACKAGE_MIB: usize = 4;

#[derive(Debug, Default)]
pub(crate) struct State(HashMap<String, Entries>);

#[derive(Debug, Default)]
struct Entries {
    values: BTreeMap<String, String>,
    bytes: usize,
}

impl State {
    pub(crate) fn get(&self, package: &str, key: &str) -> Option<String> {
        self.0.get(package)?.values.get(key).cloned()
    }

    pub(crate) fn keys(&self, package: &str) -> Vec<String> {
        self.0
            .get(package)
            .map(|entries| entries.values.keys().cloned().collect())
            .unwrap_or_default()
    }

    pub(crate) fn check_quota(
        &self,
        package: &str,
        key: &str,
        value: Option<&str>,
    ) -> Result<(), String> {
        if self.0.get(package).unwrap_or(&Entries::default()).bytes_with(key, value)
            > MAX_PACKAGE_MIB << 20
        {
            return Err(format!(
                "The package's state would pass its limit of {MAX_PACKAGE_MIB} MiB."
            ));
        }
        Ok(())
    }

    pub(crate) fn set(&mut self, package: String, key: String, value: Option<String>) {
        let entries = self.0.entry(package).or_default();
        entries.bytes = entries.bytes_with(&key, value.as_deref());
        match value {
            Some(value) => entries.values.insert(key, value),
            None => entries.values.remove(&key),
        };
    }
}

impl Entries {
    /// Returns the size that the entries would have if `key` had this value.
    fn bytes_with(&self, key: &str, value: Option<&str>) -> usize {
        let size = |value: Option<&str>| value.map_or(0, |value| key.len() + value.len());
        self.bytes - size(self.values.get(key).map(String::as_str)) + size(value)
    }
}
