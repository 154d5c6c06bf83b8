//! A package in use, with the capabilities and settings that its calls get.

use std::path::Path;
use std::sync::Arc;

use harness_base::Result;
use harness_config::Settings;
use harness_fs::{Access, PathLimit};
use harness_manager::{InUse, Stored};
use harness_net::{HostPort, Network, Permit};
use harness_package_secrets::PackageSecrets;
use harness_packaging::{Capabilities, Check, Package, SettingType, Source, Store, ToolInfo};
use harness_sandbox::DataFolder;
use harness_session::PackageUsed;
use serde_json::{Map, Value};

#[derive(Debug)]
pub struct LoadedPackage {
    pub package: Package,
    store: Store,
    pub(crate) source: Source,
    /// See [`InUse::precedence`].
    pub(super) precedence: usize,
    pub capabilities: Capabilities,
    pub(crate) paths: Option<PathLimit>,
    pub(crate) settings: Map<String, Value>,
    /// Its access to the web, or `None` if it may reach no host.
    pub(crate) permit: Option<Arc<Permit>>,
    pub secrets: Arc<PackageSecrets>,
    pub(crate) data: Option<DataFolder>,
}

impl LoadedPackage {
    /// Resolves the package's settings and access. Fails on a bad value among those settings.
    pub(crate) fn new(
        in_use: InUse,
        settings: &Settings,
        network: &Arc<Network>,
        notices: &mut Vec<String>,
    ) -> Result<Self> {
        let mut values = settings.packages.values_for(&in_use.package, notices)?;
        let (permit, secrets) = web_access(&in_use, &values, network, settings, notices);
        let data = in_use.capabilities.data.then(|| DataFolder {
            path: match &settings.isolated_data {
                Some(own) => own.path().join(in_use.name().as_str()),
                None => settings.home.inventory().data_folder(in_use.name(), &in_use.source),
            },
            quota_mib: settings.max_data_mib,
        });
        let paths = in_use.path_limit();
        let InUse { package, store, source, precedence, mut capabilities, .. } = in_use;
        for (key, setting) in &package.manifest.settings {
            if let Some(default) = setting.default.as_ref().filter(|_| !values.contains_key(key)) {
                values.insert(key.clone(), default.clone());
            }
        }
        if settings.read_only {
            // The package may still run commands, because the jail keeps them read-only.
            let process = capabilities.process;
            capabilities = capabilities.read_only();
            capabilities.process = process;
        }
        Ok(Self {
            package,
            store,
            source,
            precedence,
            capabilities,
            paths,
            settings: values,
            permit,
            secrets: secrets.into(),
            data,
        })
    }

    pub fn name(&self) -> &str {
        self.package.manifest.package.name.as_str()
    }

    pub fn is_drop_in(&self) -> bool {
        self.precedence > 0
    }

    /// Returns the file or folder that it came from, unless that was a registry.
    pub fn path(&self) -> Option<&Path> {
        match &self.source {
            Source::Path(path) | Source::Link(path) => Some(path),
            Source::FirstParty | Source::Registry(_) => None,
        }
    }

    pub(crate) fn stored(&self) -> Stored {
        Stored { package: self.package.clone(), store: self.store.clone() }
    }

    /// Whether the secret of this name is set, and is added to its requests.
    pub fn has_secret(&self, name: &str) -> bool {
        self.permit.iter().flat_map(|permit| &permit.keys).any(|key| key.name == name)
    }

    /// Whether its results depend on more than the granted folders.
    pub fn reaches_outside(&self) -> bool {
        let declared = &self.package.manifest.capabilities;
        declared.process
            || !declared.hosts.is_empty()
            || self.permit.is_some()
            || self.calls_tools()
    }

    /// Returns the hosts that the user chose for it, or agreed to by name. `*` names none.
    pub(crate) fn own_hosts(&self) -> Vec<String> {
        let named = self.package.manifest.capabilities.hosts.iter().filter(|host| *host != "*");
        let configured = self.permit.iter().flat_map(|permit| &permit.own);
        // A service at an http URL often redirects to https.
        let secured =
            configured.clone().filter(|it| it.port() == 80).map(|it| format!("{}:443", it.host()));
        named.cloned().chain(configured.map(HostPort::to_string)).chain(secured).collect()
    }

    /// Lists the manifest's checks that apply to the secrets and settings in force.
    pub fn checks(&self) -> impl Iterator<Item = &Check> {
        let is_set = move |name: &String| {
            self.settings.get(name).is_some_and(|value| value != false) || self.has_secret(name)
        };
        self.package.manifest.checks.iter().filter(move |check| {
            is_set(&check.of) && check.when.iter().all(is_set) && !check.unless.iter().any(is_set)
        })
    }

    pub fn calls_tools(&self) -> bool {
        !self.package.manifest.capabilities.tools.is_empty()
    }

    /// Whether the package can change anything. Any capability that a read-only call would lose
    /// counts as writing, so new capabilities are covered too.
    pub(crate) fn can_write(&self) -> bool {
        self.capabilities != self.capabilities.read_only()
    }

    /// Whether it asks to write files or run commands, as the tools of almost every step do, and
    /// not for the web.
    pub(crate) fn is_for_files_or_commands(&self) -> bool {
        let declared = &self.package.manifest.capabilities;
        let writes = [declared.files, declared.mount].contains(&Some(Access::Write));
        (writes || declared.process) && declared.hosts.is_empty()
    }

    /// Whether changing files is all that a tool can be for. Its package then reaches nothing but
    /// files, and marks other tools as read-only but not this one.
    pub(crate) fn is_for_writing(&self, tool: &ToolInfo) -> bool {
        let declared = &self.package.manifest.capabilities;
        *declared != declared.read_only()
            && !(self.reaches_outside() || declared.data || tool.is_read_only())
            && self.package.contents.tools.iter().any(ToolInfo::is_read_only)
    }

    pub(crate) fn to_package_used(&self) -> PackageUsed {
        let about = &self.package.manifest.package;
        PackageUsed {
            name: about.name.to_string(),
            version: about.version.to_string(),
            sha256: self.package.digest.to_string(),
            source: self.source.to_string(),
        }
    }

    /// If the tool requires one of some settings or secrets and none is set, says how to set one,
    /// as a phrase that follows "it".
    pub(crate) fn missing_requirement(&self, tool: &ToolInfo) -> Option<String> {
        let manifest = &self.package.manifest;
        let required = &manifest.tools.get(&tool.name)?.requires_any;
        if required.is_empty()
            || required.iter().any(|name| self.settings.contains_key(name) || self.has_secret(name))
        {
            return None;
        }
        let package = &manifest.package.name;
        let way = |name: &String| match manifest.capabilities.secrets.get(name) {
            None => format!("{name} under [packages.{package}] in config.toml"),
            Some(_) if self.permit.is_none() || !self.capabilities.secrets.contains_key(name) => {
                format!("its secret {name}, which `harness grants reset {package}` gives back")
            }
            Some(secret) => format!("{} in the environment", secret.env.join(" or ")),
        };
        let ways = required.iter().map(way).collect::<Vec<_>>().join(", or ");
        Some(match required.iter().find_map(|name| self.secrets.set_command(name)) {
            Some(command) => format!("needs {ways}; `{command}` stores the key"),
            None => format!("needs {ways}"),
        })
    }
}

/// Builds the package's access to the web, which is `None` if it may reach no host. `values` must
/// hold only what the user set: a default URL is the author's choice, and grants nothing.
fn web_access(
    in_use: &InUse,
    values: &Map<String, Value>,
    network: &Arc<Network>,
    settings: &Settings,
    notices: &mut Vec<String>,
) -> (Option<Arc<Permit>>, PackageSecrets) {
    let urls =
        in_use.package.manifest.settings.iter().filter(|(_, it)| it.kind == SettingType::Url);
    let place_of = |key: &String| HostPort::of(&values.get(key)?.as_str()?.parse().ok()?);
    let is_within_ceiling = |place: &HostPort| {
        in_use.host_ceilings.iter().all(|hosts| hosts.iter().any(|it| place.matches(it)))
    };
    let urls: Vec<_> =
        urls.filter_map(|(key, _)| Some((key, place_of(key).filter(is_within_ceiling)?))).collect();
    let hosts = in_use.capabilities.hosts.clone();
    if urls.is_empty() && hosts.is_empty() {
        return Default::default();
    }
    let secrets = PackageSecrets::find(in_use, &urls, settings, notices);
    let own = urls.into_iter().map(|(_, place)| place).collect();
    let has_users_hosts = !in_use.has_hosts_of_project;
    let keys = secrets.keys.clone();
    let permit = Permit { network: Arc::clone(network), hosts, has_users_hosts, own, keys };
    (Some(Arc::new(permit)), secrets)
}
