//! The address of one package in an OCI registry, as other tools print it.

use std::fmt;

use harness_base::{Error, Result};
use harness_fs::Digest;
use harness_packaging::{Location, Request};

/// `oci://HOST/NAMESPACE/NAME`, and then `:TAG`, `@sha256:DIGEST`, `@RANGE` or nothing.
#[derive(Debug)]
pub struct Reference {
    pub root: Location,
    pub request: Request,
    pub selector: Option<Selector>,
}

/// Names one manifest of a repository.
#[derive(Debug, Clone)]
pub enum Selector {
    Tag(String),
    Digest(Digest),
}

impl Reference {
    /// Returns `None` if `text` is no `oci://` address, and fails if it is a wrong one.
    pub fn parse(text: &str) -> Result<Option<Self>> {
        let Some(address) = text.strip_prefix("oci://") else { return Ok(None) };
        let wrong = |cause: String| {
            Error::usage(cause).with_hint(
                "Write oci://HOST/NAMESPACE/NAME, and then :TAG or @sha256:DIGEST if you want one.",
            )
        };
        let (root, package) =
            address.rsplit_once('/').ok_or_else(|| wrong("the address names no package".into()))?;
        let root = format!("oci://{root}").parse().map_err(wrong)?;
        let (package, digest) = match package.split_once("@sha256:") {
            Some((package, digest)) => (
                package,
                Some(
                    digest
                        .parse()
                        .map_err(|_| wrong("a digest has 64 hexadecimal digits".into()))?,
                ),
            ),
            None => (package, None),
        };
        let (request, tag) =
            package.split_once(':').map_or((package, None), |(it, tag)| (it, Some(tag)));
        let is_in_tag = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
        if let Some(tag) = tag.filter(|tag| tag.is_empty() || !tag.bytes().all(is_in_tag)) {
            return Err(wrong(format!("{tag:?} is not a tag")));
        }
        let selector =
            digest.map(Selector::Digest).or(tag.map(|tag| Selector::Tag(tag.to_owned())));
        Ok(Some(Self { root, request: request.parse().map_err(wrong)?, selector }))
    }
}

/// Displays what follows a repository's name in a reference.
impl fmt::Display for Selector {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tag(tag) => write!(formatter, ":{tag}"),
            Self::Digest(digest) => write!(formatter, "@sha256:{digest}"),
        }
    }
}
