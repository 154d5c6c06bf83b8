//! Single capabilities as the user types them (`mount=read`, `hosts=api.example.com`, `process`),
//! and the restrictions that the user builds from them.

use std::collections::BTreeSet;
use std::fmt;
use std::path::Path;
use std::str::FromStr;

use harness_fs::{Access, Paths};
use serde::{Deserialize, Serialize};

use crate::{Capabilities, document};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Files,
    Mount,
    Hosts,
    Process,
    Data,
    Tools,
    Secrets,
    Paths,
}

const KINDS: [(&str, Kind); 8] = [
    ("files", Kind::Files),
    ("mount", Kind::Mount),
    ("hosts", Kind::Hosts),
    ("process", Kind::Process),
    ("data", Kind::Data),
    ("tools", Kind::Tools),
    ("secrets", Kind::Secrets),
    ("paths", Kind::Paths),
];

/// One capability, or one value of it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Right {
    kind: Kind,
    value: Option<String>,
}

/// The user's restrictions on a package. They apply to every version, and only to the kinds of
/// capability that they name.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Narrowing {
    /// The kinds of capability that are restricted.
    of: BTreeSet<Kind>,
    /// The most that is allowed of those kinds.
    #[serde(default)]
    to: Capabilities,
}

impl Right {
    /// Returns every capability, with no value. `paths` is none, as it only restricts the others.
    pub fn all() -> Vec<Self> {
        let kinds = KINDS.iter().map(|&(_, kind)| kind).filter(|&kind| kind != Kind::Paths);
        kinds.map(|kind| Self { kind, value: None }).collect()
    }

    pub fn is_path(&self) -> bool {
        self.kind == Kind::Paths
    }

    pub(crate) fn is_files(&self) -> bool {
        self.kind == Kind::Files
    }

    pub(crate) fn is_like(&self, other: &Self) -> bool {
        self.kind == other.kind
    }

    pub(crate) fn has_value(&self) -> bool {
        self.value.is_some()
    }

    /// Fails if this is only the name of a capability that has values.
    pub(crate) fn check_has_value(&self) -> Result<(), String> {
        match self.kind {
            _ if self.has_value() => Ok(()),
            Kind::Process | Kind::Data => Ok(()),
            Kind::Files | Kind::Mount => Err(format!("say {self}=read or {self}=write")),
            Kind::Paths => Err("say which, as paths=docs/".to_owned()),
            _ => Err(format!("say which, as {self}=NAME")),
        }
    }

    fn paths(&self) -> Result<Paths, String> {
        Vec::from_iter(self.value.clone()).try_into()
    }

    fn access(&self) -> Option<Access> {
        match self.value.as_deref()? {
            "read" => Some(Access::Read),
            "write" => Some(Access::Write),
            _ => None,
        }
    }

    /// Adds this right to `capabilities`. Only a manifest can define a secret, so a secret must be
    /// in `known`.
    fn add_to(&self, capabilities: &mut Capabilities, known: &Capabilities) -> Result<(), String> {
        match (self.kind, &self.value) {
            (Kind::Process, _) => capabilities.process = true,
            (Kind::Data, _) => capabilities.data = true,
            (_, None) => return self.check_has_value(),
            (Kind::Paths, _) => {
                let all = capabilities.paths.take().unwrap_or_default().union(&self.paths()?);
                // Converting them again checks their number.
                capabilities.paths = Some(Vec::from(all).try_into()?);
            }
            (Kind::Files, _) => capabilities.files = capabilities.files.max(self.access()),
            (Kind::Mount, _) => capabilities.mount = capabilities.mount.max(self.access()),
            (Kind::Hosts, Some(host)) => capabilities.hosts.push(host.clone()),
            (Kind::Tools, Some(tool)) => capabilities.tools.push(tool.clone()),
            (Kind::Secrets, Some(name)) => {
                let secret = known.secrets.get(name);
                let secret = secret.ok_or_else(|| format!("it has no secret named {name}"))?;
                capabilities.secrets.insert(name.clone(), secret.clone());
            }
        }
        Ok(())
    }

    fn remove_from(&self, capabilities: &mut Capabilities) {
        let left = (self.access() == Some(Access::Write)).then_some(Access::Read);
        let stays = |name: &String| self.value.as_ref().is_some_and(|value| value != name);
        match self.kind {
            Kind::Files => capabilities.files = capabilities.files.min(left),
            Kind::Mount => capabilities.mount = capabilities.mount.min(left),
            Kind::Hosts => capabilities.hosts.retain(stays),
            Kind::Process => capabilities.process = false,
            Kind::Data => capabilities.data = false,
            Kind::Tools => capabilities.tools.retain(stays),
            Kind::Secrets => capabilities.secrets.retain(|name, _| stays(name)),
            Kind::Paths if self.value.is_none() => capabilities.paths = Some(Paths::default()),
            Kind::Paths => {
                let taken = self.paths().unwrap_or_default();
                capabilities.paths = capabilities.paths.take().map(|it| it.without(&taken));
            }
        }
    }
}

impl Capabilities {
    pub fn from_rights(rights: &[Right]) -> Result<Self, String> {
        let mut capabilities = Self::default();
        rights.iter().try_for_each(|right| right.add_to(&mut capabilities, &Self::default()))?;
        Ok(capabilities)
    }

    pub fn rights(&self) -> Vec<Right> {
        let valued = |kind, value: &str| Right { kind, value: Some(value.to_owned()) };
        let word = |access| if access == Access::Write { "write" } else { "read" };
        let mut rights = Vec::new();
        rights.extend(self.files.map(|access| valued(Kind::Files, word(access))));
        rights.extend(self.mount.map(|access| valued(Kind::Mount, word(access))));
        rights.extend(self.hosts.iter().map(|host| valued(Kind::Hosts, host)));
        rights.extend(self.process.then_some(Right { kind: Kind::Process, value: None }));
        rights.extend(self.data.then_some(Right { kind: Kind::Data, value: None }));
        rights.extend(self.tools.iter().map(|tool| valued(Kind::Tools, tool)));
        rights.extend(self.secrets.keys().map(|name| valued(Kind::Secrets, name)));
        let paths = self.paths.iter().flat_map(Paths::iter);
        rights.extend(paths.map(|path| valued(Kind::Paths, path)));
        rights
    }

    /// Formats the capabilities on one line, such as `files=read process`.
    pub fn in_short(&self) -> String {
        let quoted = |it: String| if it.contains(' ') { format!("\"{it}\"") } else { it };
        let mut rights: Vec<_> = self.rights().iter().map(Right::to_string).map(quoted).collect();
        rights.extend(self.paths.iter().filter(|it| it.is_empty()).map(|_| "(no path)".to_owned()));
        if rights.is_empty() { "none".to_owned() } else { rights.join(" ") }
    }

    /// Says on one line what these have and `fewer` lacks, or returns `None` if that is nothing.
    pub fn surplus_in_short(&self, fewer: &Self) -> Option<String> {
        let whole = Some(self.beyond_ignoring_paths(fewer)).filter(|it| !it.is_empty());
        let has_more_paths = self.reaches_files() && self.has_paths_beyond(fewer);
        let paths = fewer.paths.as_ref().filter(|_| has_more_paths).map(|it| match it.is_empty() {
            true => "every path".to_owned(),
            false => format!("paths outside {it}"),
        });
        whole.map(|it| it.in_short()).into_iter().chain(paths).reduce(|a, b| format!("{a}, {b}"))
    }

    fn copy(&mut self, kind: Kind, other: &Self) {
        match kind {
            Kind::Files => self.files = other.files,
            Kind::Mount => self.mount = other.mount,
            Kind::Hosts => self.hosts.clone_from(&other.hosts),
            Kind::Process => self.process = other.process,
            Kind::Data => self.data = other.data,
            Kind::Tools => self.tools.clone_from(&other.tools),
            Kind::Secrets => self.secrets.clone_from(&other.secrets),
            Kind::Paths => self.paths.clone_from(&other.paths),
        }
    }
}

impl Narrowing {
    /// Builds a narrowing from a project's words, which must suit any version of the package. So they
    /// may name more than it has `now`.
    pub(crate) fn lenient(kept: &[Right], revoked: &[Right], now: &Capabilities) -> Self {
        let mut narrowing = Self::default();
        for right in kept {
            narrowing.of.insert(right.kind);
            // What cannot be added is not kept, such as a secret that this version does not have.
            if right.add_to(&mut narrowing.to, now).is_err() && right.is_path() {
                narrowing.to.paths.get_or_insert_default();
            }
        }
        for right in revoked {
            narrowing.of.insert(right.kind);
            right.remove_from(&mut narrowing.to);
        }
        narrowing
    }

    /// Renames the paths for a project that is a subfolder of the one in which they were named.
    pub(crate) fn seen_from(mut self, subfolder: &Path) -> Self {
        self.to.paths = self.to.paths.map(|paths| paths.seen_from(subfolder));
        self
    }

    /// Whether it restricts the paths.
    pub fn has_paths(&self) -> bool {
        self.of.contains(&Kind::Paths)
    }

    pub fn apply(&self, granted: &Capabilities) -> Capabilities {
        let mut ceiling = granted.clone();
        self.of.iter().for_each(|&kind| ceiling.copy(kind, &self.to));
        granted.within(&ceiling)
    }

    /// Returns the hosts that are still allowed, or `None` if the user did not restrict hosts.
    pub fn hosts(&self) -> Option<&[String]> {
        self.of.contains(&Kind::Hosts).then_some(&self.to.hosts)
    }

    /// Restricts each kind of capability in `rights` to the values given there. Fails if that is
    /// more than the package has `now`.
    pub fn keep_only(&mut self, rights: &[Right], now: &Capabilities) -> Result<(), String> {
        let mut kept = Capabilities::default();
        rights.iter().try_for_each(|right| right.add_to(&mut kept, now))?;
        let mut more = kept.beyond_ignoring_paths(&now.within(&kept));
        let wider = kept.paths.as_ref().zip(now.paths.as_ref()).map(|(new, old)| new.without(old));
        more.paths = wider.filter(|paths| !paths.is_empty());
        if kept.paths.is_some() && !now.reaches_files() {
            return Err("it has no files, mount, process or tools for paths to restrict".to_owned());
        } else if !more.is_empty() {
            return Err(format!("{} is more than it has", more.in_short()));
        }
        rights.iter().for_each(|right| self.limit(right.kind, &kept));
        Ok(())
    }

    /// Revokes `rights`, or everything if `rights` is empty. Fails if one of them is not in `now`.
    pub fn revoke(&mut self, rights: &[Right], now: &Capabilities) -> Result<(), String> {
        if rights.is_empty() {
            Right::all().iter().for_each(|right| self.limit(right.kind, &Capabilities::default()));
        }
        let mut left = now.clone();
        for right in rights {
            let before = left.clone();
            right.remove_from(&mut left);
            if left == before && right.is_path() {
                return Err(format!("{right} is not one of its paths. Narrow it to those to keep"));
            } else if left == before {
                return Err(format!(
                    "it does not have {right}. To cut a `*` down, narrow it to the names to keep"
                ));
            }
            self.limit(right.kind, &left);
        }
        Ok(())
    }

    fn limit(&mut self, kind: Kind, to: &Capabilities) {
        self.of.insert(kind);
        self.to.copy(kind, to);
    }
}

impl FromStr for Right {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (word, value) = text.split_once('=').map_or((text, None), |(a, b)| (a, Some(b)));
        let Some(&(_, kind)) = KINDS.iter().find(|(name, _)| *name == word) else {
            let names = KINDS.map(|(name, _)| name);
            return Err(match document::closest(word, names) {
                Some(meant) => format!("{word:?} is no capability. Did you mean `{meant}`?"),
                None => format!("{word:?} is no capability. They are: {}", names.join(", ")),
            });
        };
        let right = Self { kind, value: value.map(str::to_owned) };
        match (kind, value) {
            (_, None) => Ok(right),
            (Kind::Process | Kind::Data, Some("true")) => Ok(Self { kind, value: None }),
            (Kind::Process | Kind::Data, _) => {
                Err(format!("`{word}` takes no value. To take it away, revoke it"))
            }
            (Kind::Paths, Some(path)) if path.contains(',') => {
                Err("give one path, as paths=docs/, and repeat that for more".to_owned())
            }
            (Kind::Paths, _) => Ok(Self { kind, value: Vec::from(right.paths()?).pop() }),
            (Kind::Files | Kind::Mount, _) if right.access().is_none() => {
                Err(format!("say {word}=read or {word}=write"))
            }
            (_, Some(name)) if !crate::capabilities::is_word(name) || name.contains(',') => {
                Err(format!("give one name, as {word}=NAME, and repeat that for more"))
            }
            _ => Ok(right),
        }
    }
}

impl fmt::Display for Right {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let word = KINDS.iter().find(|(_, kind)| *kind == self.kind).map_or("", |(word, _)| word);
        formatter.write_str(word)?;
        self.value.iter().try_for_each(|value| write!(formatter, "={value}"))
    }
}

document::stored_as_string!(Right);

#[cfg(test)]
mod tests {
    use super::*;

    fn rights(text: &str) -> Vec<Right> {
        text.split_whitespace().map(|right| right.parse().unwrap()).collect()
    }

    fn capabilities(text: &str) -> Capabilities {
        Capabilities::from_rights(&rights(text)).unwrap()
    }

    #[test]
    fn a_narrowing_touches_only_what_it_names_in_any_version() {
        let now = capabilities("files=write hosts=* process tools=a tools=b");
        let mut narrowing = Narrowing::default();
        narrowing.keep_only(&rights("files=read hosts=example.com"), &now).unwrap();
        narrowing.revoke(&rights("tools=a"), &narrowing.apply(&now)).unwrap();
        assert_eq!(
            narrowing.apply(&now).in_short(),
            "files=read hosts=example.com process tools=b"
        );
        assert_eq!(
            narrowing.apply(&capabilities("files=write data")).in_short(),
            "files=read data"
        );

        narrowing.revoke(&[], &now).unwrap();
        assert_eq!(narrowing.apply(&capabilities("mount=read data")).in_short(), "none");
    }

    #[test]
    fn narrowing_cannot_widen() {
        let now = capabilities("files=read hosts=a");
        for wider in ["files=write", "hosts=*", "hosts=b", "process", "secrets=key"] {
            assert!(Narrowing::default().keep_only(&rights(wider), &now).is_err(), "{wider}");
        }
    }
}
