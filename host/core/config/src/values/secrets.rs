//! Finds API keys by their variable's name: in the environment, in a trusted `.env`, or where
//! `harness setup` stored them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use harness_base::{Error, Result};
use harness_fs::{AtomicFile, lock_folder};
use harness_packaging::document::{self, Format};
use serde::{Deserialize, Serialize};

use super::{Level, McpLogin, Sourced, variables};

const KEYRING: &str = "the keyring";

/// The sources of API keys.
#[derive(Clone)]
pub struct Secrets {
    dotenv: Vec<Sourced<String>>,
    path: PathBuf,
    /// Whether the environment and the stored keys are left out.
    is_isolated: bool,
}

/// The contents of `keys.toml`.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct KeyFile {
    format: Format,
    /// The names of the keys in the keyring, so that it is only asked for keys that it has.
    in_keyring: BTreeSet<String>,
    keys: BTreeMap<String, String>,
}

impl Secrets {
    pub(crate) fn new(path: PathBuf) -> Self {
        Self { dotenv: Vec::new(), path, is_isolated: false }
    }

    /// Returns a source that finds these variables, and no others.
    pub(crate) fn only(&self, variables: Vec<Sourced<String>>) -> Self {
        Self { dotenv: variables, path: self.path.clone(), is_isolated: true }
    }

    pub(crate) fn add(&mut self, variable: Sourced<String>) {
        self.dotenv.push(variable);
    }

    /// Returns the variables that were read from the caller's own `.env`.
    pub fn own_dotenv(&self) -> BTreeMap<&str, &str> {
        let own = self.dotenv.iter().filter(|it| it.origin.level == Level::Environment);
        own.map(|it| (it.origin.name.as_str(), it.value.as_str())).collect()
    }

    /// Returns a copy without the keys from the project's `.env`.
    pub fn without_dotenv(&self) -> Self {
        Self::new(self.path.clone())
    }

    /// Returns the first of these variables that is set in the environment, or else in `.env`.
    pub fn variable(&self, names: &[String]) -> Option<Sourced<String>> {
        let in_file =
            |name: &String| self.dotenv.iter().find(|it| it.origin.name == *name).cloned();
        let found = names.iter().find_map(|name| variables::from_environment(name));
        found.filter(|_| !self.is_isolated).or_else(|| names.iter().find_map(in_file))
    }

    /// Finds where `harness setup` stored the first of these keys. The keyring is not opened, so
    /// the value is `None` for a key that is stored there.
    pub fn stored_at(&self, names: &[String]) -> Result<Option<Sourced<Option<String>>>> {
        let mut file = if self.is_isolated { KeyFile::default() } else { self.read()? };
        Ok(names.iter().find_map(|name| {
            let key = file.keys.remove(name);
            let place = if key.is_some() { &self.path } else { Path::new(KEYRING) };
            let is_stored = key.is_some() || file.in_keyring.contains(name);
            is_stored.then(|| Sourced::new(key, Level::User, name, Some(&place.into())))
        }))
    }

    /// Reads the first of these keys that is stored. Fails if it should be in the keyring and
    /// cannot be read from there.
    pub fn stored(&self, names: &[String]) -> Result<Option<Sourced<String>>> {
        let Some(place) = self.stored_at(names)? else { return Ok(None) };
        match place.value.clone().map_or_else(|| os_keyring::get(&place.origin.name), Ok) {
            Ok(key) => {
                harness_secrets::register(&place.origin.name, &key);
                Ok(Some(place.with(key)))
            }
            Err(error) => Err(place.usage_error(format_args!("cannot be read: {error}")).with_hint("Unlock the keyring, set the key in the environment, or run `harness setup` again.").with_source(error)),
        }
    }

    /// Lists the names of all stored keys. The keyring is not opened.
    pub fn stored_names(&self) -> Result<BTreeSet<String>> {
        let file = if self.is_isolated { KeyFile::default() } else { self.read()? };
        Ok(file.keys.into_keys().chain(file.in_keyring).collect())
    }

    pub fn find(&self, names: &[String]) -> Result<Option<Sourced<String>>> {
        self.variable(names).map_or_else(|| self.stored(names), |found| Ok(Some(found)))
    }

    /// Has the keys in `.env` and in the file masked.
    pub(crate) fn register_all(&self) {
        self.dotenv
            .iter()
            .for_each(|it| harness_secrets::register_variable(&it.origin.name, &it.value));
        for (name, key) in self.read().map(|file| file.keys).unwrap_or_default() {
            if McpLogin::parse_and_register(&key).is_none() {
                harness_secrets::register(&name, &key);
            }
        }
    }

    /// Stores a key in the keyring or, if that fails, in a file that only the user can read.
    /// Returns a description of where it went.
    pub fn store(&self, name: &str, key: &str) -> Result<String> {
        let _lock = lock_folder(self.folder())?;
        let mut file = self.read()?;
        let place = if os_keyring::set(name, key).is_ok() {
            file.keys.remove(name);
            file.in_keyring.insert(name.to_owned());
            KEYRING.to_owned()
        } else {
            file.in_keyring.remove(name);
            file.keys.insert(name.to_owned(), key.to_owned());
            format!("{}, which only you can read, as no keyring took it", self.path.display())
        };
        self.write(&file)?;
        Ok(place)
    }

    /// Removes a stored key. Fails if it is in the keyring and cannot be removed from there.
    pub fn remove(&self, name: &str) -> Result<()> {
        let _lock = lock_folder(self.folder())?;
        let mut file = self.read()?;
        file.keys.remove(name);
        if file.in_keyring.remove(name) {
            os_keyring::remove(name).map_err(|error| {
                Error::failed(format_args!("the keyring keeps the key: {error}"))
                    .with_hint("Unlock the keyring, and try again.")
            })?;
        }
        self.write(&file)
    }

    pub(super) fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new("."))
    }

    fn write(&self, file: &KeyFile) -> Result<()> {
        let text = toml::to_string(file).map_err(Error::from_source)?;
        Ok(AtomicFile::new(&self.path).private().write(text.as_bytes())?)
    }

    fn read(&self) -> Result<KeyFile> {
        // The parser's error is dropped, because it could quote an API key.
        document::read_or_default(&self.path, "").map_err(|_| {
            Error::usage(format_args!(
                "{} cannot be read, or is not a file of keys in format 1",
                self.path.display()
            ))
            .with_hint("Upgrade harness, or remove the file and run `harness setup`.")
        })
    }
}

impl std::fmt::Debug for Secrets {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Secrets").finish_non_exhaustive()
    }
}

#[cfg(feature = "keyring")]
mod os_keyring {
    const SERVICE: &str = "harness";

    pub(crate) fn get(name: &str) -> keyring::Result<String> {
        keyring::Entry::new(SERVICE, name)?.get_password()
    }

    pub(crate) fn set(name: &str, key: &str) -> keyring::Result<()> {
        keyring::Entry::new(SERVICE, name)?.set_password(key)
    }

    pub(crate) fn remove(name: &str) -> keyring::Result<()> {
        match keyring::Entry::new(SERVICE, name)?.delete_credential() {
            Err(keyring::Error::NoEntry) => Ok(()),
            outcome => outcome,
        }
    }
}

/// Without a keyring, keys are stored in the file.
#[cfg(not(feature = "keyring"))]
mod os_keyring {
    use std::io;

    const LEFT_OUT: &str = "this build was made without the cargo feature `keyring`";

    pub(crate) fn get(_name: &str) -> io::Result<String> {
        Err(io::Error::other(LEFT_OUT))
    }

    pub(crate) fn set(_name: &str, _key: &str) -> io::Result<()> {
        Err(io::Error::other(LEFT_OUT))
    }

    pub(crate) fn remove(_name: &str) -> io::Result<()> {
        Err(io::Error::other(LEFT_OUT))
    }
}
