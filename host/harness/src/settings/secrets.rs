//! Keys, by the name of their variable: from the environment, a trusted `.env`, or where `setup` put them.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::{Path, PathBuf};

use harness_packaging::document::{self, Format};
use serde::{Deserialize, Serialize};

use super::{Level, Sourced, variables};
use crate::{Error, Result};

const KEYRING_SERVICE: &str = "harness";
const KEYRING: &str = "the keyring";

#[derive(Clone)]
pub(crate) struct Secrets {
    dotenv: Vec<Sourced<String>>,
    path: PathBuf,
}

/// `keys.toml`.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct KeyFile {
    format: Format,
    /// Listed here, so that the keyring is asked only for what it has.
    in_keyring: BTreeSet<String>,
    keys: BTreeMap<String, String>,
}

impl Secrets {
    pub(super) fn new(path: PathBuf) -> Self {
        Self { dotenv: Vec::new(), path }
    }

    pub(super) fn add(&mut self, variable: Sourced<String>) {
        self.dotenv.push(variable);
    }

    /// Without what the project gave.
    pub(crate) fn users_own(&self) -> Self {
        Self::new(self.path.clone())
    }

    /// The first of these variables that the environment has, or else that `.env` has.
    pub(crate) fn variable(&self, names: &[String]) -> Option<Sourced<String>> {
        let in_file =
            |name: &String| self.dotenv.iter().find(|it| it.origin.name == *name).cloned();
        let found = names.iter().find_map(|name| variables::from_environment(name));
        found.or_else(|| names.iter().find_map(in_file))
    }

    /// Where `setup` put the first of these. The keyring is not opened.
    pub(crate) fn stored_at(&self, names: &[String]) -> Result<Option<Sourced<Option<String>>>> {
        let mut file = self.read()?;
        Ok(names.iter().find_map(|name| {
            let key = file.keys.remove(name);
            let place = if key.is_some() { &self.path } else { Path::new(KEYRING) };
            let is_stored = key.is_some() || file.in_keyring.contains(name);
            is_stored.then(|| Sourced::new(key, Level::User, name, Some(&place.into())))
        }))
    }

    /// Fails if the keyring should have it, and does not give it.
    pub(crate) fn stored(&self, names: &[String]) -> Result<Option<Sourced<String>>> {
        let Some(place) = self.stored_at(names)? else { return Ok(None) };
        let from_keyring =
            || keyring::Entry::new(KEYRING_SERVICE, &place.origin.name)?.get_password();
        match place.value.clone().map_or_else(from_keyring, Ok) {
            Ok(key) => Ok(Some(place.with(key))),
            Err(error) => Err(place.refuse(format_args!(
                "cannot be read: {error}\nUnlock the keyring, set the key in the environment, or run `harness setup` again."
            ))),
        }
    }

    pub(crate) fn find(&self, names: &[String]) -> Result<Option<Sourced<String>>> {
        self.variable(names).map_or_else(|| self.stored(names), |found| Ok(Some(found)))
    }

    /// Puts a key in the keyring or, if that fails, in a file that only the user can read. Returns where.
    pub(crate) fn store(&self, name: &str, key: &str) -> Result<String> {
        let folder = self.path.parent().unwrap_or(Path::new("."));
        let _sole = document::lock_folder(folder)?;
        let mut file = self.read()?;
        let kept =
            keyring::Entry::new(KEYRING_SERVICE, name).and_then(|entry| entry.set_password(key));
        let place = if kept.is_ok() {
            file.keys.remove(name);
            file.in_keyring.insert(name.to_owned());
            KEYRING.to_owned()
        } else {
            file.in_keyring.remove(name);
            file.keys.insert(name.to_owned(), key.to_owned());
            format!("{}, which only you can read, as no keyring took it", self.path.display())
        };
        // A temporary file has mode 0600 from its first byte.
        let mut staged = tempfile::NamedTempFile::new_in(folder)?;
        staged.write_all(toml::to_string(&file).map_err(Error::failed)?.as_bytes())?;
        staged.as_file().sync_all()?;
        fs_err::rename(staged.path(), &self.path)?;
        Ok(place)
    }

    fn read(&self) -> Result<KeyFile> {
        // The parser's words could quote a key.
        document::read_or_default(&self.path, "").map_err(|_| {
            Error::usage(format_args!(
                "{} cannot be read, or is not a file of keys in format 1\nUpgrade harness, or remove the file and run `harness setup`.",
                self.path.display()
            ))
        })
    }
}

impl std::fmt::Debug for Secrets {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Secrets").finish_non_exhaustive()
    }
}
