//! What publishing a version may change, in any kind of registry.

use harness_base::{Error, Result};
use harness_packaging::Release;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Publication {
    Added,
    /// The registry had this exact archive, and now has its signature too.
    Signed,
    /// The registry already lists this exact archive. If a folder had lost the file, it was restored.
    Unchanged,
}

impl Publication {
    /// Returns what it means to publish `release` where its version is already `published`, if it is.
    /// Fails if that would change what lock files have recorded.
    pub(crate) fn of(release: &Release, published: Option<&Release>) -> Result<Self> {
        let Some(other) = published else { return Ok(Self::Added) };
        let refuse = |difference: String| {
            let Release { name, version, .. } = other;
            Err(Error::failed(format_args!("{name} {version} is already published, {difference}"))
                .with_hint("Raise `version` in package.toml."))
        };
        match (other.signer, release.signer) {
            _ if other.sha256 != release.sha256 => refuse("with other content".to_owned()),
            (Some(old), Some(new)) if old != new => refuse(format!("signed by {old}")),
            (None, Some(_)) => Ok(Self::Signed),
            _ => Ok(Self::Unchanged),
        }
    }
}
