//! The values from every source of settings, in order of precedence.

use std::path::Path;
use std::sync::Arc;

use harness_base::{Error, ErrorKind, Result};
use harness_jail::CommandLimits;
use harness_packaging::document;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::keys::{Key, KeyInfo, SettingsFile};
use super::{Level, Sourced};

const DEFAULTS: &str = include_str!("../../defaults.toml");
const FIX: &str = "Correct it; docs/settings.md describes each key.";

/// The value that one source gives to one key.
#[derive(Clone)]
pub struct Entry {
    pub key: &'static str,
    pub set: Sourced<Value>,
}

/// The entries of all sources, sorted with the highest precedence first.
#[derive(Clone, Default)]
pub struct Layers(Vec<Entry>);

impl Layers {
    pub(crate) fn defaults() -> Result<Self> {
        let processes = CommandLimits::default().processes;
        let text = format!("max_command_processes = {processes}\n{DEFAULTS}");
        let values = toml::from_str(&text).map_err(Error::from_source)?;
        Ok(Self(entries(values, Level::Default, None)))
    }

    /// Adds entries. They take precedence over existing entries of the same level.
    pub fn add(&mut self, entries: impl IntoIterator<Item = Entry>) {
        self.0.splice(..0, entries);
        self.0.sort_by_key(|entry| entry.set.origin.level);
    }

    pub fn retain(&mut self, keep: impl FnMut(&Entry) -> bool) {
        self.0.retain(keep);
    }

    /// Fails on a value that is out of its range.
    pub(crate) fn check(&self) -> Result<()> {
        let mut own = self.entries().filter(|entry| entry.set.origin.level != Level::Default);
        own.try_for_each(|Entry { key, set }| check(key, set))
    }

    /// Returns all entries, with the highest precedence first.
    pub fn entries(&self) -> impl DoubleEndedIterator<Item = &Entry> {
        self.0.iter()
    }

    pub fn values_of(&self, key: &str) -> impl DoubleEndedIterator<Item = &Sourced<Value>> {
        self.entries().filter(move |entry| entry.key == key).map(|entry| &entry.set)
    }

    pub fn get<T: DeserializeOwned>(&self, key: &Key<T>) -> Result<Option<Sourced<T>>> {
        self.values_of(key.name).next().map(typed).transpose()
    }

    /// Returns the effective value of a key that has a default.
    pub fn value<T: DeserializeOwned>(&self, key: &Key<T>) -> Result<Sourced<T>> {
        self.get(key)?.ok_or_else(|| Error::failed(format_args!("`{}` has no default", key.name)))
    }

    /// Returns every value of a key whose values accumulate, with the lowest precedence first.
    pub fn all<T: DeserializeOwned>(&self, key: &Key<T>) -> Result<Vec<Sourced<T>>> {
        self.values_of(key.name).rev().map(typed).collect()
    }
}

impl Entry {
    pub fn flag<T>(key: &Key<T>, flag: &str, value: Option<impl Into<Value>>) -> Option<Self> {
        Some(Self { key: key.name, set: Sourced::new(value?.into(), Level::Flag, flag, None) })
    }
}

/// Reads a settings file. Returns `None` if it does not exist.
pub(crate) fn read_file(path: &Path, level: Level) -> Result<Option<(SettingsFile, Vec<Entry>)>> {
    let Some(bytes) = document::read_at_most(path, document::MAX_CONFIG_MIB).map_err(as_usage)?
    else {
        return Ok(None);
    };
    let file = document::parse(&bytes, path.display(), FIX).map_err(as_usage)?;
    let values = document::parse(&bytes, path.display(), FIX).map_err(as_usage)?;
    Ok(Some((file, entries(values, level, Some(&path.into())))))
}

/// A mistake in a settings file is the user's to fix.
fn as_usage(error: Error) -> Error {
    error.with_kind(ErrorKind::Usage)
}

fn entries(values: Map<String, Value>, level: Level, file: Option<&Arc<Path>>) -> Vec<Entry> {
    let entry = |(name, value): (String, Value)| {
        Some(Entry { key: KeyInfo::of(&name)?.name, set: Sourced::new(value, level, &name, file) })
    };
    values.into_iter().filter_map(entry).collect()
}

pub fn check(key: &str, set: &Sourced<Value>) -> Result<()> {
    let checked = KeyInfo::of(key).map_or(Ok(()), |info| (info.check)(&set.value));
    checked.map_err(|cause| {
        set.usage_error(format_args!("is wrong: {cause}")).with_hint("Correct it.")
    })
}

pub fn typed<T: DeserializeOwned>(set: &Sourced<Value>) -> Result<Sourced<T>> {
    match T::deserialize(&set.value) {
        Ok(value) => Ok(set.with(value)),
        Err(error) => Err(set
            .usage_error(format_args!("is wrong: {error}"))
            .with_hint("Correct it.")
            .with_source(error)),
    }
}

/// Omits the values, because some are API keys.
impl std::fmt::Debug for Entry {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}", self.set.origin)
    }
}

impl std::fmt::Debug for Layers {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_list().entries(&self.0).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_defaults_are_a_sound_settings_file() {
        toml::from_str::<SettingsFile>(DEFAULTS).map(drop).unwrap();
    }
}
