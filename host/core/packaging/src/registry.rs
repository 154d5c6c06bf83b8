//! Publishes and yanks packages in a registry that is a local folder.
//!
//! A registry is static files: an index, and the archives that it lists. The index is edited as
//! text, which preserves whatever a newer release or a person wrote in it.

use std::path::Path;

use harness_base::{Error, Result};
use harness_fs::{AtomicFile, lock_folder};
use semver::Version;
use serde::Serialize;
use toml_edit::{DocumentMut, TableLike};

use crate::{Archive, INDEX_FILE, Index, PackageName, Release, archive, document, invalid_file};

/// What follows an archive's name in that of its signature.
pub const SIGNATURE_SUFFIX: &str = ".sig";
const FIX: &str = "Correct it, or restore it from a copy.";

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
    pub fn of(release: &Release, published: Option<&Release>) -> Result<Self> {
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

/// Adds an archive and its signature to the registry in `root`, and creates the registry if needed.
/// `release` is their entry in the index.
pub fn publish(
    root: &Path,
    release: &Release,
    archive: &Archive,
    signature: Option<&[u8]>,
) -> Result<Publication> {
    #[derive(Serialize)]
    struct Entry<'a> {
        package: [&'a Release; 1],
    }

    let _lock = lock_folder(root)?;
    let index_path = root.join(INDEX_FILE);
    let index: Index = document::read_or_default(&index_path, FIX)?;
    let Release { name, version, signer, .. } = release;

    // A range cannot tell apart versions that differ only in build metadata (after a `+`).
    let is_same = |other: &&Release| other.version.cmp_precedence(version).is_eq();
    let publication = Publication::of(release, index.releases_of(name).find(is_same))
        .map_err(|error| error.context(index_path.display()))?;

    // Write the files first, so that the index never lists a missing one.
    let path = archive::path_in_registry(name, version);
    let signature = signature.map(|bytes| (path.clone() + SIGNATURE_SUFFIX, bytes));
    for (path, bytes) in [(path, archive.bytes())].into_iter().chain(signature) {
        if archive::read_bytes(&root.join(&path)).ok().as_deref() != Some(bytes) {
            AtomicFile::new(&root.join(path)).write(bytes)?;
        }
    }
    match (publication, signer) {
        (Publication::Added, _) => document::edit(&index_path, |text| {
            let start = if text.is_empty() { Index::default().to_text()? } else { text };
            let entry = document::to_text(&Entry { package: [release] })?;
            let text = format!("{}\n\n{entry}", start.trim_end());
            document::parse::<Index>(text.as_bytes(), index_path.display(), FIX).map(|_| text)
        })?,
        (Publication::Signed, Some(signer)) => edit_entry(&index_path, name, version, |entry| {
            entry.insert("signer", signer.to_string().into());
        })?,
        _ => {}
    }
    Ok(publication)
}

/// Marks a version as yanked for a reason, which may be empty, so that it is not newly chosen. With
/// `None`, removes that mark. Its archive stays.
pub fn set_yanked(
    root: &Path,
    name: &PackageName,
    version: &Version,
    reason: Option<&str>,
) -> Result<()> {
    let path = root.join(INDEX_FILE);
    if !path.exists() {
        return Err(invalid_file(path.display(), "there is no such file", "Name a registry."));
    }
    let _lock = lock_folder(root)?;
    edit_entry(&path, name, version, |entry| {
        entry.remove("yanked");
        entry.remove("yank_reason");
        if let Some(reason) = reason {
            entry.insert("yanked", true.into());
            if !reason.is_empty() {
                entry.insert("yank_reason", reason.into());
            }
        }
    })
}

/// Changes a version's entry in the index at `path`. The caller holds the registry's lock.
fn edit_entry(
    path: &Path,
    name: &PackageName,
    version: &Version,
    change: impl FnOnce(&mut dyn TableLike),
) -> Result<()> {
    let missing = || {
        let cause = format_args!("it does not list {name} {version}");
        invalid_file(path.display(), cause, format_args!("`harness info {name}` shows what is."))
    };
    let index: Index = document::read_or_default(path, FIX)?;
    let position = index.releases.iter().position(|it| it.name == *name && it.version == *version);
    document::edit(path, |text| {
        let mut index: DocumentMut =
            text.parse().map_err(|error| invalid_file(path.display(), error, FIX))?;
        let entry =
            position.and_then(|position| index["package"].get_mut(position)?.as_table_like_mut());
        change(entry.ok_or_else(missing)?);
        Ok(index.to_string())
    })
}
