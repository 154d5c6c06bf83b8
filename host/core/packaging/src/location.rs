//! Where a registry is: in a folder, on a web server, in a git repository or in an OCI registry.
//!
//! An address goes into lock files and messages, so none may hold a password. For the same reason, no
//! error here quotes what was typed.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use semver::Version;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::document::stored_as_string;
use crate::source::{plain_path, resolved_against};
use crate::{PackageName, path_in_registry};

const HAS_SECRET: &str = "a registry's URL goes into lock files, so it may have no user, password or \
                          query. `harness login` stores a credential";

/// The root of a registry.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Location {
    Folder(PathBuf),
    /// An HTTP or HTTPS URL, which ends in a slash.
    Url(Url),
    Git(GitRemote),
    Oci(OciNamespace),
}

/// A git repository that has a registry's files at its top.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct GitRemote {
    /// The repository's address, as git takes it.
    pub url: String,
    /// The branch or tag. The default is the repository's `HEAD`.
    pub branch: Option<String>,
}

/// The part of an OCI registry in which each repository is one package.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct OciNamespace {
    /// The host, with its port if it has one.
    pub host: String,
    /// What comes before a package's name in that of its repository. It is empty, or ends in a slash.
    pub prefix: String,
}

impl Location {
    /// Parses a flag's value. Docker writes an address with no scheme, which must not be taken for a folder
    /// that `publish` would then make.
    pub fn from_argument(text: &str) -> Result<Self, String> {
        let location = text.parse()?;
        let (first, rest) = text.split_once('/').unwrap_or((text, ""));
        let is_domain = first.contains('.') && !first.starts_with('.') && !rest.is_empty();
        let is_host = (is_domain || first.contains(':')) && !Path::new(first).exists();
        if is_host && matches!(location, Self::Folder(_)) {
            return Err(
                "it looks like a server's address. Start it with oci:// or https://, or start a \
                        folder with ./"
                    .to_owned(),
            );
        }
        Ok(location)
    }

    #[must_use]
    pub fn resolved_against(&self, base: &Path) -> Self {
        self.map_path(|path| resolved_against(path, base))
    }

    /// Returns the full path or URL of the file at `path` below the root, for use in messages.
    pub fn name_of(&self, path: &str) -> String {
        match self {
            Self::Folder(root) => root.join(path).display().to_string(),
            _ => format!("{self}/{path}"),
        }
    }

    /// Names what lists the versions of a package, for use in messages.
    pub fn name_of_listing(&self, name: &PackageName) -> String {
        self.name_of(if matches!(self, Self::Oci(_)) { name.as_str() } else { crate::INDEX_FILE })
    }

    /// Names the archive of a version, for use in messages.
    pub fn name_of_archive(&self, name: &PackageName, version: &Version) -> String {
        match self {
            Self::Oci(_) => format!("{self}/{name}:{version}"),
            _ => self.name_of(&path_in_registry(name, version)),
        }
    }

    /// Returns the URL to which this registry's credential goes, if it is reached over HTTP.
    pub fn server(&self) -> Option<Url> {
        let url = match self {
            Self::Folder(_) => return None,
            Self::Url(url) => url.clone(),
            Self::Git(remote) => remote.url.parse().ok()?,
            Self::Oci(namespace) => format!("https://{}", namespace.host).parse().ok()?,
        };
        matches!(url.scheme(), "http" | "https").then_some(url)
    }

    pub(crate) fn map_path(&self, change: impl FnOnce(&Path) -> PathBuf) -> Self {
        match self {
            Self::Folder(path) => Self::Folder(change(path)),
            other => other.clone(),
        }
    }
}

impl FromStr for Location {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.strip_suffix("/index.toml").unwrap_or(text);
        if let Some(remote) = GitRemote::parse(text) {
            return remote.map(Self::Git);
        } else if !text.contains("://") {
            return plain_path(text).map(Self::Folder);
        }
        let mut url = parse_url(text)?;
        match (url.scheme(), url.to_file_path()) {
            ("file", Ok(path)) => plain_path(&path.to_string_lossy()).map(Self::Folder),
            _ if !url.username().is_empty() => Err(HAS_SECRET.to_owned()),
            ("oci", _) => OciNamespace::parse(&url).map(Self::Oci),
            ("http" | "https", _) => {
                url.set_fragment(None);
                url.set_path(&format!("{}/", url.path().trim_end_matches('/')));
                Ok(Self::Url(url))
            }
            _ => Err("a registry is a folder, an http or https URL, a git URL, or \
                      oci://HOST/NAMESPACE"
                .to_owned()),
        }
    }
}

fn parse_url(text: &str) -> Result<Url, String> {
    let url = Url::parse(text).map_err(|error| format!("it is not a URL: {error}"))?;
    match url.password().or(url.query()) {
        Some(_) => Err(HAS_SECRET.to_owned()),
        None => Ok(url),
    }
}

impl GitRemote {
    /// Returns `None` if `text` does not look like the address of a git repository.
    fn parse(text: &str) -> Option<Result<Self, String>> {
        let (address, branch) = text.split_once('#').map_or((text, ""), |parts| parts);
        let url = address.strip_prefix("git+").unwrap_or(address).trim_end_matches('/');
        let is_git = match url.split_once("://") {
            Some((scheme, _)) => {
                address.starts_with("git+")
                    || matches!(scheme, "git" | "ssh")
                    || (scheme != "oci" && url.ends_with(".git"))
            }
            // This is SSH's short form, `USER@HOST:PATH`.
            None => {
                url.split_once(':').is_some_and(|(it, _)| it.contains('@') && !it.contains('/'))
            }
        };
        is_git.then(|| Self::checked(url, branch))
    }

    /// Both parts become arguments of git, so neither may be taken for an option or a refspec.
    fn checked(url: &str, branch: &str) -> Result<Self, String> {
        let is_in_branch = |it: char| it.is_alphanumeric() || "-_./".contains(it);
        if url.starts_with('-') || url.contains(char::is_control) {
            return Err("it is not the address of a git repository".to_owned());
        } else if branch.starts_with('-') || !branch.chars().all(is_in_branch) {
            return Err("after the `#` of a git URL comes the name of a branch or tag".to_owned());
        }
        let branch = (!branch.is_empty()).then(|| branch.to_owned());
        if !url.contains("://") {
            return Ok(Self { url: url.to_owned(), branch });
        }
        let url = parse_url(url)?;
        match url.scheme() {
            "http" | "https" if !url.username().is_empty() => Err(HAS_SECRET.to_owned()),
            "http" | "https" | "ssh" | "git" | "file" => {
                Ok(Self { url: url.as_str().trim_end_matches('/').to_owned(), branch })
            }
            _ => Err("a git URL starts with https, http, ssh, git or file".to_owned()),
        }
    }
}

impl OciNamespace {
    fn parse(url: &Url) -> Result<Self, String> {
        let host = url.host_str().filter(|host| !host.is_empty());
        let host = host.ok_or("an OCI registry is written oci://HOST/NAMESPACE")?.to_lowercase();
        let path = url.path().to_lowercase();
        if !path.bytes().all(|it| it.is_ascii_alphanumeric() || b"._-/".contains(&it)) {
            return Err("an OCI registry is written oci://HOST/NAMESPACE, with no package, tag \
                        or digest"
                .to_owned());
        }
        let parts = path.split('/').filter(|part| !part.is_empty());
        Ok(Self {
            host: match url.port().filter(|port| *port != 443) {
                Some(port) => format!("{host}:{port}"),
                None => host,
            },
            prefix: parts.flat_map(|part| [part, "/"]).collect(),
        })
    }
}

impl fmt::Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Folder(root) => root.display().fmt(formatter),
            Self::Url(root) => formatter.write_str(root.as_str().trim_end_matches('/')),
            Self::Git(GitRemote { url, branch }) => {
                let mark = if url.contains("://") { "git+" } else { "" };
                write!(formatter, "{mark}{url}")?;
                branch.iter().try_for_each(|branch| write!(formatter, "#{branch}"))
            }
            Self::Oci(OciNamespace { host, prefix }) => {
                formatter.write_str(format!("oci://{host}/{prefix}").trim_end_matches('/'))
            }
        }
    }
}

stored_as_string!(Location);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_has_one_form_that_reads_back() {
        for (typed, stored) in [
            ("https://Tools.example.com:443/a/index.toml", "https://tools.example.com/a"),
            ("https://example.com/team/tools.git/", "git+https://example.com/team/tools.git"),
            ("git+https://example.com/tools#release/1", "git+https://example.com/tools#release/1"),
            ("ssh://git@example.com:22/tools", "git+ssh://git@example.com:22/tools"),
            ("git@example.com:team/tools.git", "git@example.com:team/tools.git"),
            ("file:///srv/tools.git", "git+file:///srv/tools.git"),
            ("file:///srv/tools", "/srv/tools"),
            ("team/a@b:c", "team/a@b:c"),
            ("oci://Example.com:443/Team//tools/", "oci://example.com/team/tools"),
            ("oci://[::1]:5000", "oci://[::1]:5000"),
        ] {
            let location: Location = typed.parse().unwrap();
            assert_eq!(location.to_string(), stored);
            assert_eq!(stored.parse(), Ok(location));
        }
    }

    #[test]
    fn an_address_with_a_secret_or_an_option_is_refused_and_not_quoted() {
        for typed in [
            "https://hunter2@example.com",
            "https://hunter2@example.com/tools.git",
            "git+ssh://git:hunter2@example.com/tools",
            "oci://me:hunter2@example.com/tools",
            "oci://example.com/tools?token=hunter2",
            "oci://example.com/tools/hunter2:1.0.0",
            "git+ext://hunter2",
            "-ohunter2@example.com:tools",
            "git+https://example.com/tools#--hunter2",
            "git+https://example.com/tools#a:hunter2",
        ] {
            assert!(!typed.parse::<Location>().unwrap_err().contains("hunter2"), "{typed}");
        }
    }
}
