//! Finds the values of one package's secrets, and the places at which it would lack them.

use std::collections::BTreeSet;
use std::sync::Mutex;

use harness_base::{Result, lock, shell_word};
use harness_config::{Settings, Sourced};
use harness_manager::InUse;
use harness_net::{HostPort, Key};
use harness_packaging::{Manifest, Setting, SettingType};

use crate::names::{Declared, secrets_of};

/// The secrets that one package was granted.
#[derive(Debug, Default)]
pub struct PackageSecrets {
    /// What is added to its requests. Of two that fit a request, the later wins.
    pub keys: Vec<Key>,
    pub(crate) secrets: Vec<Resolved>,
    /// The notices that the user has had.
    told: Mutex<BTreeSet<String>>,
}

/// What is known of one secret, without its value.
#[derive(Debug)]
pub(crate) struct Resolved {
    pub(crate) declared: Declared,
    /// Whether it has a value for its own host.
    pub(crate) is_set: bool,
    /// The hosts that get that value.
    pub(crate) hosts: Vec<String>,
    /// The hosts that have a stored value of their own.
    pub(crate) other_hosts: Vec<String>,
    /// Where the user pointed the `url` settings that replace the secret's host.
    pub(crate) replacements: Vec<HostPort>,
    /// The same for those that may replace it, or may be for another service.
    pub(crate) possible_replacements: Vec<HostPort>,
}

impl PackageSecrets {
    /// Reads the values, and has them masked. `urls` has the key and the place of each `url` setting
    /// that the user set. A value that cannot be read or sent adds to `notices`.
    pub fn find(
        in_use: &InUse,
        urls: &[(&String, HostPort)],
        settings: &Settings,
        notices: &mut Vec<String>,
    ) -> Self {
        let mut found = Self::default();
        if in_use.capabilities.secrets.is_empty() {
            return found;
        }
        // If the key store is damaged, reading a value from it reports that.
        let stored = settings.secrets.stored_names().unwrap_or_default();
        for declared in secrets_of(in_use.name().as_str(), &in_use.capabilities) {
            let hosts = declared.hosts(settings);
            let is_set = found.add(&declared, declared.find(&settings.secrets), &hosts, notices);
            let mut other_hosts = Vec::new();
            for (key, host) in declared.for_other_hosts(&stored) {
                let value = settings.secrets.stored(std::slice::from_ref(key));
                if found.add(&declared, value, &[host.to_owned()], notices) {
                    other_hosts.push(host.to_owned());
                }
            }
            let places = |wanted| {
                let is_wanted =
                    |key| relation(&in_use.package.manifest, key, &declared.secret.host) == wanted;
                urls.iter().filter(|it| is_wanted(it.0)).map(|it| it.1.clone()).collect()
            };
            found.secrets.push(Resolved {
                replacements: places(Relation::Replaces),
                possible_replacements: places(Relation::Unknown),
                declared,
                is_set,
                hosts,
                other_hosts,
            });
        }
        // The requests of a test case are answered by a stub, and its results must not vary.
        if settings.network.stub.is_some() {
            found.secrets.clear();
        }
        found
    }

    /// Returns the command that stores the secret of this name.
    pub fn set_command(&self, name: &str) -> Option<String> {
        let mut all = self.secrets.iter().map(|it| &it.declared);
        all.find(|it| it.name == name).map(Declared::set_command)
    }

    /// Says which secrets are not set, or do not go where a `url` setting points, each with its fix.
    pub fn missing(&self) -> Vec<String> {
        let mut notes = Vec::new();
        for secret in &self.secrets {
            let Declared { package, name, .. } = &secret.declared;
            let unbound = secret.replacements.iter().filter(|it| !secret.is_bound_to(it));
            let before = notes.len();
            notes.extend(unbound.map(|place| {
                format!(
                    "{package}'s secret {name} is not sent to {place}. {}",
                    secret.fix_for(place)
                )
            }));
            if notes.len() == before && !secret.is_set && secret.other_hosts.is_empty() {
                notes.push(format!(
                    "{package}'s secret {name}, for {}, is not set. To set it, run `{}`.",
                    secret.declared.secret.host,
                    secret.declared.set_command()
                ));
            }
        }
        notes
    }

    /// Returns whether the user has not had this notice yet.
    pub(crate) fn is_news(&self, notice: &str) -> bool {
        lock(&self.told).insert(notice.to_owned())
    }

    /// Adds a key for each of `hosts`. Returns whether there was a value that can be sent.
    fn add(
        &mut self,
        Declared { name, secret, .. }: &Declared,
        value: Result<Option<Sourced<String>>>,
        hosts: &[String],
        notices: &mut Vec<String>,
    ) -> bool {
        let value = value.inspect_err(|error| notices.push(error.to_string()));
        let Ok(Some(Sourced { value, origin })) = value else { return false };
        harness_secrets::register(&origin.name, &value);
        let key =
            |host: &String| Key::new(name, host, &secret.header, &secret.prefix, value.clone());
        let Some(keys) = hosts.iter().map(key).collect::<Option<Vec<_>>>() else {
            notices.push(format!(
                "{origin} is not used, as no header can hold it. Copy the key again."
            ));
            return false;
        };
        self.keys.extend(keys);
        true
    }
}

impl Resolved {
    /// Whether the manifest or the user means it for this place.
    pub(crate) fn is_bound_to(&self, place: &HostPort) -> bool {
        self.hosts.iter().chain(&self.other_hosts).any(|host| place.matches(host))
    }

    /// Says how the user has it sent to a place that it is not bound to.
    pub(crate) fn fix_for(&self, place: &HostPort) -> String {
        let has_usual_port = [80, 443].contains(&place.port());
        let host = if has_usual_port { place.host() } else { place.to_string() };
        let store = format!("`{} --host {}`", self.declared.set_command(), shell_word(&host));
        let flag = shell_word(&format!("{}={host}", self.declared.variable()));
        match self.is_set {
            true => format!(
                "It is for {}. To store a value for this host, run {store}; to send the same one, pass `--secret-host {flag}`.",
                self.declared.secret.host
            ),
            false => format!("To store a value for this host, run {store}."),
        }
    }
}

/// What a `url` setting has to do with a secret's host.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Relation {
    Replaces,
    Unknown,
    Unrelated,
}

/// A setting replaces the host of its default. One with no default is taken to replace `host` if
/// the package has no other URL.
fn relation(manifest: &Manifest, key: &str, host: &str) -> Relation {
    let place_of = |it: &Setting| HostPort::of(&it.default.as_ref()?.as_str()?.parse().ok()?);
    let urls = manifest.settings.values().filter(|it| it.kind == SettingType::Url);
    match manifest.settings.get(key).and_then(place_of) {
        Some(default) if default.matches(host) => Relation::Replaces,
        Some(_) => Relation::Unrelated,
        None if urls.count() == 1 => Relation::Replaces,
        None => Relation::Unknown,
    }
}
