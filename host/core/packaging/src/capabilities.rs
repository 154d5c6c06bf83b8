//! The capabilities that a package requests and that the user grants.

use std::collections::BTreeMap;

use harness_fs::{Access, Paths};
use serde::{Deserialize, Serialize};

/// A set of things that a package may do. Each capability is off unless it is named. Only `paths`
/// works the other way: it restricts the others.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Capabilities {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub files: Option<Access>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mount: Option<Access>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hosts: Vec<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub process: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub data: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub secrets: BTreeMap<String, Secret>,
    /// The only parts of the project that `files`, `mount`, `process` and `tools` reach. With `None`
    /// they reach all the granted folders, and with an empty list nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub paths: Option<Paths>,
}

/// An API key that the harness adds to a package's requests to one host.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Secret {
    pub env: Vec<String>,
    pub host: String,
    pub header: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub prefix: String,
}

impl Capabilities {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Whether there is a capability that `paths` can restrict.
    pub(crate) fn reaches_files(&self) -> bool {
        self.files.is_some() || self.mount.is_some() || self.process || !self.tools.is_empty()
    }

    /// Whether `paths` includes something that `other` does not.
    pub(crate) fn has_paths_beyond(&self, other: &Self) -> bool {
        let covers = |theirs: &Paths| self.paths.as_ref().is_some_and(|ours| theirs.covers(ours));
        !other.paths.as_ref().is_none_or(covers)
    }

    /// Sets `paths`, unless there is nothing for it to restrict.
    fn restricted_to(self, paths: Option<Paths>) -> Self {
        Self { paths: paths.filter(|_| self.reaches_files()), ..self }
    }

    /// Returns these capabilities, restricted to what `granted` allows.
    #[must_use]
    pub fn within(&self, granted: &Self) -> Self {
        let mut secrets = self.secrets.clone();
        secrets.retain(|name, secret| granted.secrets.get(name) == Some(secret));
        let paths = match (&self.paths, &granted.paths) {
            (Some(ours), Some(theirs)) => Some(ours.intersection(theirs)),
            (ours, theirs) => ours.as_ref().or(theirs.as_ref()).cloned(),
        };
        Self {
            files: self.files.min(granted.files),
            mount: self.mount.min(granted.mount),
            hosts: common_names(&self.hosts, &granted.hosts),
            process: self.process && granted.process,
            data: self.data && granted.data,
            tools: common_names(&self.tools, &granted.tools),
            secrets,
            paths: None,
        }
        .restricted_to(paths)
    }

    /// Returns these capabilities, and those of `more` too. If `more` has `paths`, they replace these.
    #[must_use]
    pub fn with(&self, more: &Self) -> Self {
        let Self { files, mount, hosts, process, data, tools, secrets, paths: _ } =
            more.beyond_ignoring_paths(self);
        Self {
            files: self.files.max(files),
            mount: self.mount.max(mount),
            hosts: [self.hosts.clone(), hosts].concat(),
            process: self.process || process,
            data: self.data || data,
            tools: [self.tools.clone(), tools].concat(),
            secrets: self.secrets.clone().into_iter().chain(secrets).collect(),
            paths: more.paths.as_ref().or(self.paths.as_ref()).cloned(),
        }
    }

    /// Returns the part of these capabilities that `granted` does not cover. If these reach a path
    /// that `granted` does not, that is every capability that reaches files.
    #[must_use]
    pub fn beyond(&self, granted: &Self) -> Self {
        let mut covered = granted.clone();
        if self.has_paths_beyond(granted) {
            (covered.files, covered.mount) = (None, None);
            (covered.process, covered.tools) = (false, Vec::new());
        }
        self.beyond_ignoring_paths(&covered).restricted_to(self.paths.clone())
    }

    /// Returns the capabilities among these that `granted` lacks on every path.
    #[must_use]
    pub fn beyond_ignoring_paths(&self, granted: &Self) -> Self {
        let missing = |wanted: &[String], granted: &[String]| {
            wanted.iter().filter(|name| !granted.contains(name)).cloned().collect()
        };
        let mut secrets = self.secrets.clone();
        secrets.retain(|name, secret| granted.secrets.get(name) != Some(secret));
        Self {
            files: self.files.filter(|_| self.files > granted.files),
            mount: self.mount.filter(|_| self.mount > granted.mount),
            hosts: missing(&self.hosts, &granted.hosts),
            process: self.process && !granted.process,
            data: self.data && !granted.data,
            tools: missing(&self.tools, &granted.tools),
            secrets,
            paths: None,
        }
    }

    /// Whether `tools` covers the tool of this name.
    pub fn may_call(&self, tool: &str) -> bool {
        self.tools.iter().any(|name| name == "*" || name == tool)
    }

    /// Returns what is left for a call that may not change the project or start a process.
    #[must_use]
    pub fn read_only(&self) -> Self {
        // Every field is named, so that a new capability does not compile until it is handled here.
        let Self { files, mount, hosts, process: _, data, tools, secrets, paths } = self.clone();
        Self {
            files: files.min(Some(Access::Read)),
            mount: mount.min(Some(Access::Read)),
            process: false,
            // These cannot change the project: `data` is the package's own folder, and a read-only
            // call may use only those of its `tools` that are read-only too.
            hosts,
            data,
            tools,
            secrets,
            paths,
        }
    }

    /// Describes each capability in one plain sentence, for the user who is asked to grant it.
    pub fn in_words(&self) -> Vec<String> {
        // Every field is named, so that no new capability can be granted without being shown.
        let Self { files, mount, hosts, process, data, tools, secrets, paths } = self;
        let place =
            paths.as_ref().map_or_else(|| "the granted folders".to_owned(), Paths::to_string);
        let for_tools =
            if paths.is_some() { format!(", limited to {place}") } else { String::new() };
        let verb = |access| if access == Access::Write { "read and change" } else { "read" };
        let listed = |names: &[String], all: &str| {
            (!names.is_empty()).then(|| {
                if names.iter().any(|name| name == "*") { all.to_owned() } else { names.join(", ") }
            })
        };
        let sentences = [
            files.map(|access| {
                format!(
                    "files: {} files in {place}, except hidden ones such as .env and keys",
                    verb(access)
                )
            }),
            mount.map(|access| {
                format!(
                    "mount: {} everything in {place}, including .env, keys and .git",
                    verb(access)
                )
            }),
            listed(hosts, "any public address")
                .map(|hosts| format!("hosts: send web requests to {hosts}")),
            process.then(|| {
                format!("process: run commands in the jail, where they can read and change {place}")
            }),
            data.then(|| "data: keep a private folder for caches".to_owned()),
            listed(tools, "every other tool")
                .map(|tools| format!("tools: call {tools}{for_tools}")),
        ];
        let secrets = secrets.values().map(|secret| {
            format!(
                "secrets: have the value of {} sent to {}, without seeing it",
                secret.env.join(" or "),
                secret.host
            )
        });
        sentences.into_iter().flatten().chain(secrets).collect()
    }

    /// Returns the `[capabilities]` table of a manifest, or nothing if there are none.
    pub(crate) fn to_table(&self) -> harness_base::Result<String> {
        match self.is_empty() {
            true => Ok(String::new()),
            false => crate::document::to_text(&BTreeMap::from([("capabilities", self)])),
        }
    }

    /// Checks every name that an author chose here, as they all end up in the consent prompt.
    pub(crate) fn check(&self) -> Result<(), String> {
        if self.paths.as_ref().is_some_and(Paths::is_empty) {
            return Err("`paths` is empty. Name some, or leave it out for all".to_owned());
        } else if self.paths.is_some() && !self.reaches_files() {
            return Err(
                "`paths` grants nothing by itself. Add the `files`, `mount`, `process` or `tools` that it restricts".to_owned(),
            );
        }
        let secrets = self.secrets.iter().flat_map(|(name, secret)| {
            secret.env.iter().chain([name, &secret.host, &secret.header])
        });
        match self.hosts.iter().chain(&self.tools).chain(secrets).find(|name| !is_word(name)) {
            Some(name) => Err(format!("{name:?} in [capabilities] must be one word of ASCII")),
            None => Ok(()),
        }
    }
}

pub(crate) fn is_word(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_graphic())
}

/// Returns the names that both lists allow. A granted `*` matches only a wanted `*`. For hosts it
/// means public addresses, so it must not admit a name that the user never saw.
fn common_names(wanted: &[String], granted: &[String]) -> Vec<String> {
    let everything_wanted = wanted.iter().any(|name| name == "*");
    let narrowed = granted.iter().filter(|name| everything_wanted && !wanted.contains(name));
    wanted.iter().filter(|name| granted.contains(name)).chain(narrowed).cloned().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Capabilities {
        toml::from_str(text).unwrap()
    }

    #[test]
    fn a_call_gets_only_what_is_both_declared_and_granted() {
        let declared =
            parse("files='write'\nmount='read'\nhosts=['a','b']\nprocess=true\ntools=['*']");
        let granted = parse("files='read'\nhosts=['b','c']\ndata=true\ntools=['grep']");
        assert_eq!(declared.within(&granted), parse("files='read'\nhosts=['b']\ntools=['grep']"));
        assert_eq!(declared.within(&declared), declared);
    }

    #[test]
    fn a_secret_that_moves_to_another_host_is_not_granted() {
        let secret = |host| parse(&format!("secrets.key={{env=['KEY'],host='{host}',header='X'}}"));
        assert!(secret("b.example").within(&secret("a.example")).is_empty());
    }

    #[test]
    fn paths_restrict_so_that_fewer_need_no_consent_and_more_do() {
        let all = parse("files='read'\nhosts=['a']");
        let with_paths = |paths| parse(&format!("files='read'\nhosts=['a']\npaths={paths}"));
        let (docs, api) = (with_paths("['docs/']"), with_paths("['docs/api']"));
        assert!(docs.beyond(&all).is_empty() && api.beyond(&docs).is_empty());
        assert_eq!(all.beyond(&docs), parse("files='read'"));
        assert_eq!(docs.beyond(&api), parse("files='read'\npaths=['docs/']"));
        assert_eq!([all.within(&docs), docs.within(&all)], [docs.clone(), docs.clone()]);
        assert_eq!(docs.within(&with_paths("['src']")), with_paths("[]"));
        assert!(docs.within(&Capabilities::default()).is_empty());
        assert_eq!(docs.with(&parse("files='write'")).paths, docs.paths);
    }

    #[test]
    fn read_only_drops_writing_and_processes() {
        let all = parse("files='write'\nmount='write'\nprocess=true\ndata=true");
        assert_eq!(all.read_only(), parse("files='read'\nmount='read'\ndata=true"));
    }
}
