//! Who signed a package, and the `[signers]` tables that say who must have.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD};
use harness_base::{Error, Result};
use harness_fs::Digest;
use serde::{Deserialize, Serialize};

use crate::document::stored_as_string;
use crate::{Location, PackageName, Source};

const FINGERPRINT_PREFIX: &str = "SHA256:";

/// An SSH key, known by its fingerprint as `ssh-keygen -l` prints it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Signer(pub(crate) Digest);

/// A `[signers]` table: for each registry or name, the keys of which one must have signed.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct SignersTable(BTreeMap<Subject, Keys>);

/// One line of a `[signers]` table.
#[derive(Debug, Clone)]
pub struct SignerRule {
    subject: Subject,
    keys: Vec<Signer>,
    file: PathBuf,
}

/// The text of a table's key, which is known to be `*`, a package's name or a registry.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
struct Subject(String);

/// One key, or a list of them.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "toml::Value")]
struct Keys(Vec<Signer>);

impl SignersTable {
    /// Returns the rules of this table, which stands in `file`.
    pub fn rules(&self, file: &Path) -> Vec<SignerRule> {
        let rule = |(subject, Keys(keys)): (&Subject, &Keys)| SignerRule {
            subject: subject.clone(),
            keys: keys.clone(),
            file: file.to_owned(),
        };
        self.0.iter().map(rule).collect()
    }
}

impl SignerRule {
    /// Fails if the rule concerns this package, and `signer` is not one of its keys. The error follows
    /// the package's name and version.
    pub fn check(&self, name: &PackageName, source: &Source, signer: Option<Signer>) -> Result<()> {
        if signer.is_some_and(|it| self.keys.contains(&it)) || !self.concerns(name, source) {
            return Ok(());
        }
        let Self { subject: Subject(subject), keys, file } = self;
        let keys: Vec<_> = keys.iter().map(Signer::to_string).collect();
        let fix = match (source, signer) {
            (Source::Path(_) | Source::Link(_), _) => {
                "A path has no signature, so take the package from its registry."
            }
            (_, None) => {
                "Take a signed version, or have it published with `harness publish --sign`."
            }
            (_, Some(_)) => "If its publisher confirms that key, add it there.",
        };
        Err(Error::failed(format_args!(
            "it is {}, but [signers] in {} requires {} for {subject}",
            signed_by(signer),
            file.display(),
            keys.join(" or ")
        ))
        .with_hint(fix))
    }

    fn concerns(&self, name: &PackageName, source: &Source) -> bool {
        let Subject(subject) = &self.subject;
        match source {
            Source::FirstParty => false,
            _ if subject.parse::<PackageName>().is_ok() => subject == name.as_str(),
            Source::Registry(_) if subject == "*" => true,
            Source::Registry(root) => subject.parse().is_ok_and(|own: Location| {
                let own = own.resolved_against(self.file.parent().unwrap_or(&self.file));
                place_of(root).join(name.as_str()).starts_with(place_of(&own))
            }),
            Source::Path(_) | Source::Link(_) => false,
        }
    }
}

/// Reduces a registry to a path that other ways of writing it share: with another scheme, user, branch
/// or case, or through a symlink.
fn place_of(root: &Location) -> PathBuf {
    let address = match root {
        Location::Folder(folder) => return folder.canonicalize().unwrap_or(folder.clone()),
        Location::Git(remote) if !remote.url.contains("://") => remote.url.replacen(':', "/", 1),
        Location::Git(remote) => remote.url.clone(),
        other => other.to_string(),
    };
    let address = address.split_once("://").map_or(&*address, |(_, rest)| rest);
    let (authority, path) = address.split_once('/').unwrap_or((address, ""));
    let host = authority.rsplit('@').next().unwrap_or(authority).trim_end_matches('.');
    format!("{host}/{}", path.trim_end_matches(".git")).to_lowercase().into()
}

/// Returns `signed by FINGERPRINT`, or `not signed`.
pub fn signed_by(signer: Option<Signer>) -> String {
    signer.map_or_else(|| "not signed".to_owned(), |signer| format!("signed by {signer}"))
}

/// Takes a fingerprint, or a line that has a public key: that of a `.pub` or an allowed-signers file.
impl FromStr for Signer {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let words: Vec<_> = text.split_whitespace().collect();
        let from_fingerprint = words.iter().find_map(|word| {
            let hash =
                BASE64_STANDARD_NO_PAD.decode(word.strip_prefix(FINGERPRINT_PREFIX)?).ok()?;
            <[u8; 32]>::try_from(hash).ok().map(Digest::from)
        });
        // An encoded key starts with the length of its type's name, and then that name.
        let from_key = words.windows(2).find_map(|pair| {
            let key = BASE64_STANDARD.decode(pair[1]).ok()?;
            key.get(4..)?.starts_with(pair[0].as_bytes()).then(|| Digest::of(&key))
        });
        // The text is not quoted, since it may be a private key.
        from_key.or(from_fingerprint).map(Self).ok_or_else(|| {
            "a signer is the line in an SSH key's .pub file, or its fingerprint, SHA256:…"
                .to_owned()
        })
    }
}

impl fmt::Display for Signer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{FINGERPRINT_PREFIX}{}", BASE64_STANDARD_NO_PAD.encode(self.0))
    }
}

stored_as_string!(Signer);

impl TryFrom<String> for Subject {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let is_plain = text == "*" || text.parse::<PackageName>().is_ok();
        // A host without its scheme would be taken for a folder, and then require nothing.
        if !is_plain
            && matches!(text.parse()?, Location::Folder(_))
            && !text.starts_with(['.', '/'])
        {
            return Err(format!(
                "{text:?} is no package's name, and no whole address of a registry. Start a URL \
                 with its scheme, and a folder with ./"
            ));
        }
        Ok(Self(text))
    }
}

impl TryFrom<toml::Value> for Keys {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        let values = value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice);
        if values.is_empty() {
            return Err("a list of signers needs at least one key".to_owned());
        }
        let keys = values.iter().map(|value| value.as_str().unwrap_or_default().parse());
        keys.collect::<Result<_, _>>().map(Self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_for_a_registry_holds_however_that_is_written() {
        let key = Signer(Digest::of(b"key"));
        let concerns = |subject: &str, registry: &str| {
            let table: SignersTable = toml::from_str(&format!("'{subject}' = '{key}'")).unwrap();
            let source = Source::Registry(registry.parse().unwrap());
            let rule = table.rules(Path::new("/team/config.toml")).remove(0);
            assert!(rule.check(&"notes".parse().unwrap(), &source, Some(key)).is_ok());
            rule.check(&"notes".parse().unwrap(), &source, None).is_err()
        };
        assert!(concerns("https://example.com/tools", "http://example.com./Tools//"));
        assert!(concerns("oci://example.com", "oci://example.com/team/tools"));
        assert!(concerns("https://example.com/a.git", "git@example.com:a.git#next"));
        assert!(concerns("oci://example.com/team/notes", "oci://example.com/team"));
        assert!(concerns("./registry", "/team/registry"));
        assert!(concerns("*", "/anywhere") && concerns("notes", "/anywhere"));
        assert!(!concerns("https://example.com/tools", "https://example.com/tools2"));
        assert!(!concerns("todo", "/team/todo"));
    }
}
