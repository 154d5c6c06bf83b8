//! Stores, lists and removes secrets by the names that the user types.

use std::collections::BTreeSet;

use harness_base::{Error, Result, shell_word};
use harness_config::{Level, Settings};
use harness_manager::{InUse, Packages, Report};
use harness_net::key_host;
use harness_packaging::document;
use serde::Serialize;

use crate::names::{Declared, is_variable, key_name, parse_key, secrets_of};

/// Many variables end alike, so only a name within this many edits of a known one is taken for a typo.
const MAX_TYPOS: usize = 2;

/// Returns a notice for each name in `secret_hosts` that looks like a typo of a secret in use.
pub fn misspelt_bindings(settings: &Settings, in_use: &[InUse]) -> Vec<String> {
    let notice = |(name, _): &(String, String)| {
        let declared =
            in_use.iter().flat_map(|it| secrets_of(it.name().as_str(), &it.capabilities));
        let known = declared.flat_map(|it| [it.full_name()].into_iter().chain(it.secret.env));
        let (typos, meant) = known.map(|it| (strsim::damerau_levenshtein(&it, name), it)).min()?;
        (1..=MAX_TYPOS).contains(&typos).then(|| {
            format!(
                "secret_hosts names {name:?}, which no package here has. Did you mean `{meant}`?"
            )
        })
    };
    settings.network.secret_hosts.iter().filter_map(notice).collect()
}

/// The user's stored secrets, and the packages that use them.
#[derive(Debug)]
pub struct SecretStore {
    settings: Settings,
    /// The secrets of the packages in use come first, and then those of other packages.
    declared: Vec<Declared>,
    in_use: usize,
}

/// Where a value is to be stored.
#[derive(Debug)]
pub struct Target {
    variable: String,
    host: Option<String>,
    /// What to call the value when asking for it.
    pub label: String,
}

/// A secret for one host. It never holds the value.
#[derive(Debug, Serialize)]
pub struct ListedSecret {
    /// The variable's name.
    pub name: String,
    /// This and `secret` are `None` for a stored key that no package in use asks for.
    pub package: Option<String>,
    pub secret: Option<String>,
    pub host: Option<String>,
    /// Where the value is, or `None` if it is missing.
    pub source: Option<String>,
}

impl SecretStore {
    /// Finds the secrets that packages declare. What a project asks for counts only once it is trusted.
    pub async fn open(
        settings: Settings,
        warn: impl Fn(&str) + Send + Sync + 'static,
    ) -> Result<Self> {
        let packages = Packages::new(&settings, move |report| {
            if let Report::Warning(warning) = report {
                warn(warning);
            }
        });
        let mut declared = Vec::new();
        for package in packages.list().await? {
            declared.extend(secrets_of(&package.name, &package.capabilities));
        }
        let in_use = declared.len();
        for installed in settings.home.inventory().state()?.installed {
            declared.extend(secrets_of(installed.name.as_str(), &installed.granted));
        }
        for release in &harness_first_party::INDEX.releases {
            declared.extend(secrets_of(release.name.as_str(), &release.capabilities));
        }
        Ok(Self { settings, declared, in_use })
    }

    /// Works out where the secret `name` is stored. Fails on a name that looks like a typo, unless
    /// it `is_meant`.
    pub fn target(&self, name: &str, host: Option<&str>, is_meant: bool) -> Result<Target> {
        let mut host = host.map(parse_host).transpose()?;
        let Some(declared) = self.declared.iter().find(|it| it.is_called(name)) else {
            let guess = self.guess(name, &BTreeSet::new());
            let mut variables = self.declared.iter().flat_map(|it| &it.secret.env);
            let is_typo = variables.any(|it| strsim::damerau_levenshtein(it, name) <= MAX_TYPOS);
            let is_usual = is_variable(name) && name == name.to_uppercase();
            if !is_variable(name) || !(is_meant || is_usual && !is_typo) {
                let force = if is_variable(name) { " --force stores it all the same." } else { "" };
                return Err(Error::usage("no package here has a secret of that name").with_hint(
                    format_args!(
                        "{}`harness secret list` lists them.{force}",
                        guess.unwrap_or_default()
                    ),
                ));
            }
            return Ok(Target { variable: name.to_owned(), host, label: name.to_owned() });
        };
        host.take_if(|host| *host == declared.secret.host);
        let names = declared.stored_names();
        // Of a secret's variables the first that is stored wins, so that one is replaced.
        let stored = self.settings.secrets.stored_names()?;
        let is_stored = |it: &&String| stored.contains(&key_name(it, host.as_deref()));
        let typed = names.iter().find(|it| *it == name);
        let variable =
            names.iter().find(is_stored).or(typed).or(names.first()).ok_or_else(|| {
                Error::usage(format_args!("{name} has no variable under which it could be stored"))
                    .with_hint("Its manifest must name one of letters, digits and `_` in `env`.")
            })?;
        let label = format!("{variable}, for {}", host.as_ref().unwrap_or(&declared.secret.host));
        Ok(Target { variable: variable.clone(), host, label })
    }

    /// Stores a value as it was typed or pasted. Returns a report, and perhaps a warning.
    pub fn set(&self, target: &Target, value: &str) -> Result<(String, Option<String>)> {
        let Target { variable, host, label } = target;
        let is_padding = |it: char| it.is_whitespace() || ['\u{FEFF}', '\u{200B}'].contains(&it);
        let value = value.trim_matches(is_padding);
        if value.is_empty() {
            return Err(Error::usage("the value is empty, so nothing was stored")
                .with_hint("Type it at the prompt in a terminal, or send it on stdin."));
        } else if value.contains(char::is_control) {
            return Err(Error::usage(
                "the value has a line break or a control character, so nothing was stored",
            )
            .with_hint("It is sent in an HTTP header, so it must be one line."));
        }
        let secrets = &self.settings.secrets;
        let place = secrets.store(&key_name(variable, host.as_deref()), value)?;
        let warning = match self.declared.iter().find(|it| it.is_called(variable)) {
            None => Some(format!("no package here asks for {variable} yet")),
            Some(declared) => {
                secrets.variable(&declared.secret.env).filter(|_| host.is_none()).map(|set| {
                    format!("{} is set, and wins over the stored value\nUnset it.", set.origin)
                })
            }
        };
        Ok((format!("Stored {label}. It is in {place}."), warning))
    }

    /// Removes the values of a secret: all of them, or that for `host`. Returns their names in the key store.
    pub fn remove(&self, name: &str, host: Option<&str>) -> Result<Vec<String>> {
        let host = host.map(parse_host).transpose()?;
        let declared = self.declared.iter().find(|it| it.is_called(name));
        let own_host = declared.map(|it| it.secret.host.as_str());
        let is_meant = |(variable, bound): (&str, Option<&str>)| {
            (variable == name || declared.is_some_and(|it| it.is_called(variable)))
                && (host.is_none() || host.as_deref() == bound.or(own_host))
        };
        let stored = self.settings.secrets.stored_names()?;
        let keys = stored.iter().filter(|key| parse_key(key).is_some_and(is_meant));
        let keys: Vec<_> = keys.cloned().collect();
        if keys.is_empty() {
            let at = host.map(|host| format!(" at {host}")).unwrap_or_default();
            let guess = self.guess(name, &stored).unwrap_or_default();
            return Err(Error::usage(format_args!(
                "no value is stored for {}{at}",
                shell_word(name)
            ))
            .with_hint(format_args!("{guess}`harness secret list` shows where each is set.")));
        }
        keys.iter().try_for_each(|key| self.settings.secrets.remove(key))?;
        Ok(keys)
    }

    /// Lists the secrets of the packages in use, and then the other stored keys. The keyring is not opened.
    pub fn list(&self) -> Result<Vec<ListedSecret>> {
        let secrets = &self.settings.secrets;
        let stored = secrets.stored_names()?;
        let place_of = |key: &String| -> Result<_> {
            let place = secrets.stored_at(std::slice::from_ref(key))?;
            Ok(place.and_then(|it| it.origin.file).map(|file| file.display().to_string()))
        };
        let in_use = &self.declared[..self.in_use];
        let mut rows = Vec::new();
        for declared in in_use {
            let row = |name: &str, host: &str, source| ListedSecret {
                name: name.to_owned(),
                package: Some(declared.package.clone()),
                secret: Some(declared.name.clone()),
                host: Some(host.to_owned()),
                source,
            };
            let in_store = declared.stored_names().into_iter().find(|it| stored.contains(it));
            let (name, source) = match (secrets.variable(&declared.secret.env), in_store) {
                (Some(set), _) if set.origin.level == Level::DotEnv => {
                    (set.origin.name, Some(".env".to_owned()))
                }
                (Some(set), _) => (set.origin.name, Some("the environment".to_owned())),
                (None, Some(name)) => (name.clone(), place_of(&name)?),
                (None, None) => (declared.variable(), None),
            };
            rows.extend(
                declared.hosts(&self.settings).iter().map(|it| row(&name, it, source.clone())),
            );
            for (key, host) in declared.for_other_hosts(&stored) {
                rows.push(row(parse_key(key).map_or(key, |it| it.0), host, place_of(key)?));
            }
        }
        for key in &stored {
            let is_unused =
                |it: &(&str, _)| !in_use.iter().any(|declared| declared.is_called(it.0));
            if let Some((name, host)) = parse_key(key).filter(is_unused) {
                rows.push(ListedSecret {
                    name: name.to_owned(),
                    package: None,
                    secret: None,
                    host: host.map(str::to_owned),
                    source: place_of(key)?,
                });
            }
        }
        Ok(rows)
    }

    /// Suggests a declared or stored name that `name` may be a typo of, as a sentence.
    fn guess(&self, name: &str, stored: &BTreeSet<String>) -> Option<String> {
        let declared = self
            .declared
            .iter()
            .flat_map(|it| it.stored_names().into_iter().chain([it.full_name()]));
        let stored = stored.iter().filter_map(|key| Some(parse_key(key)?.0.to_owned()));
        let names: Vec<_> = declared.chain(stored).collect();
        let closest = |word: &str| document::closest(word, names.iter().map(String::as_str));
        let by_part = self.declared.iter().find(|it| it.name == name || it.package == name);
        let meant = by_part.map(Declared::full_name);
        let meant = meant.as_deref().or(closest(name)).or(closest(&name.to_uppercase()))?;
        (meant != name).then(|| format!("Did you mean {meant}? "))
    }
}

impl ListedSecret {
    /// Returns the cells of its row in a table.
    pub fn cells(self) -> [String; 4] {
        let full_name =
            self.package.zip(self.secret).map(|(package, name)| format!("{package}.{name}"));
        let missing = || format!("missing: run `harness secret set {}`", shell_word(&self.name));
        let source = self.source.map_or_else(missing, |source| format!("in {source}"));
        [self.name, full_name.unwrap_or("-".into()), self.host.unwrap_or("-".into()), source]
    }
}

fn parse_host(text: &str) -> Result<String> {
    key_host(text).ok_or_else(|| {
        Error::usage("--host is not a HOST or a HOST:PORT")
            .with_hint("Name one host with no `*`, such as staging.example.com.")
    })
}
