//! Publishes and yanks packages in a registry that is a local folder.
//!
//! A registry is static files: an index, and the archives that it lists. The index is edited as
//! text, which preserves whatever a newer release or a person wrote in it.

use std::path::Path;

use harness_base::Result;
use harness_fs::{AtomicFile, lock_folder};
use harness_packaging::{
    Archive, INDEX_FILE, Index, PackageName, Release, document, invalid_file, path_in_registry,
    read_bytes,
};
use semver::Version;
use serde::Serialize;
use toml_edit::{DocumentMut, TableLike};

use crate::{Publication, signature};

const FIX: &str = "Correct it, or restore it from a copy.";

/// Adds an archive and its signature to the registry in `root`, and creates the registry if needed.
/// `release` is their entry in the index.
pub(crate) fn publish(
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
    let path = path_in_registry(name, version);
    let signature = signature.map(|bytes| (path.clone() + signature::SUFFIX, bytes));
    for (path, bytes) in [(path, archive.bytes())].into_iter().chain(signature) {
        if read_bytes(&root.join(&path)).ok().as_deref() != Some(bytes) {
            AtomicFile::new(&root.join(path)).write(bytes)?;
        }
    }
    match (publication, signer) {
        (Publication::Added, _) => document::edit(&index_path, |text| {
            let start = if text.is_empty() { document::to_text(&Index::default())? } else { text };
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
pub(crate) fn set_yanked(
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
