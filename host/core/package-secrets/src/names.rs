//! The names by which the user and the key store know a secret.
//!
//! A value for a secret's own host is stored under its variable's name, as `harness setup` does it.
//! One for another host is stored as `VARIABLE@HOST`.

use std::collections::BTreeSet;

use harness_base::{Result, shell_word};
use harness_config::{Secrets, Settings, Sourced};
use harness_packaging::{Capabilities, Secret};

/// A secret that a package was granted.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Declared {
    pub(crate) package: String,
    pub(crate) name: String,
    pub(crate) secret: Secret,
}

impl Declared {
    /// Whether `name` is one of its variables, or its `PACKAGE.SECRET`.
    pub(crate) fn is_called(&self, name: &str) -> bool {
        self.secret.env.iter().any(|it| it == name) || name == self.full_name()
    }

    pub(crate) fn full_name(&self) -> String {
        format!("{}.{}", self.package, self.name)
    }

    /// Returns the variables under which a value may be stored. The key store also holds logins to
    /// registries and MCP servers, which no manifest may name.
    pub(crate) fn stored_names(&self) -> Vec<String> {
        self.secret.env.iter().filter(|it| is_variable(it)).cloned().collect()
    }

    /// Returns the name to show to the user.
    pub(crate) fn variable(&self) -> String {
        self.stored_names().into_iter().next().unwrap_or_else(|| self.full_name())
    }

    pub(crate) fn set_command(&self) -> String {
        format!("harness secret set {}", shell_word(&self.variable()))
    }

    /// Reads the value that is for its own host.
    pub(crate) fn find(&self, secrets: &Secrets) -> Result<Option<Sourced<String>>> {
        match secrets.variable(&self.secret.env) {
            None => secrets.stored(&self.stored_names()),
            found => Ok(found),
        }
    }

    /// Lists the hosts that get that value: its own, and those of `secret_hosts`.
    pub(crate) fn hosts(&self, settings: &Settings) -> Vec<String> {
        let bound = settings.network.secret_hosts.iter().filter(|(name, _)| self.is_called(name));
        [&self.secret.host].into_iter().chain(bound.map(|(_, host)| host)).cloned().collect()
    }

    /// Picks from `stored` the keys that are its values for other hosts, each with that host.
    pub(crate) fn for_other_hosts<'a>(
        &self,
        stored: &'a BTreeSet<String>,
    ) -> impl Iterator<Item = (&'a String, &'a str)> {
        stored.iter().filter_map(|key| {
            let (variable, host) = parse_key(key)?;
            self.is_called(variable).then_some((key, host?))
        })
    }
}

pub(crate) fn secrets_of(
    package: &str,
    capabilities: &Capabilities,
) -> impl Iterator<Item = Declared> {
    capabilities.secrets.iter().map(move |(name, secret)| Declared {
        package: package.to_owned(),
        name: name.clone(),
        secret: secret.clone(),
    })
}

pub(crate) fn is_variable(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_')
}

pub(crate) fn key_name(variable: &str, host: Option<&str>) -> String {
    host.map_or_else(|| variable.to_owned(), |host| format!("{variable}@{host}"))
}

/// Splits a stored key's name into its variable and its host. Returns `None` for a login.
pub(crate) fn parse_key(key: &str) -> Option<(&str, Option<&str>)> {
    let (variable, host) = key.split_once('@').map_or((key, None), |it| (it.0, Some(it.1)));
    is_variable(variable).then_some((variable, host))
}
