//! Publishes and yanks packages in a registry that is a local folder.
//!
//! A registry is static files: an index, and the archives that it lists. The index is edited as
//! text, which preserves whatever a newer release or a person wrote in it.

use std::path::Path;

use harness_base::Result;
use harness_fs::{AtomicFile, lock_folder};
use semver::Version;
use serde::Serialize;
use toml_edit::DocumentMut;

use crate::{Archive, INDEX_FILE, Index, PackageName, Release, archive, document, invalid_file};

const FIX: &str = "Correct it, or restore it from a copy.";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Publication {
    Added,
    /// The index already lists this exact archive. If the file was lost or damaged, it was
    /// restored.
    Unchanged,
}

/// Adds an archive to the registry in `root`, and creates the registry if needed. Fails if the
/// version is already published with other content.
pub fn publish(root: &Path, archive: &Archive) -> Result<Publication> {
    #[derive(Serialize)]
    struct Entry<'a> {
        package: [&'a Release; 1],
    }

    let _lock = lock_folder(root)?;
    let index_path = root.join(INDEX_FILE);
    let index: Index = document::read_or_default(&index_path, FIX)?;
    let today = jiff::Timestamp::now().strftime("%Y-%m-%d").to_string();
    let release = Release { date: today, ..Release::of(archive) };
    let path = root.join(archive::path_in_registry(&release.name, &release.version));

    // A range cannot tell apart versions that differ only in build metadata (after a `+`).
    let is_same = |other: &&Release| other.version.cmp_precedence(&release.version).is_eq();
    let published = index.releases_of(&release.name).find(is_same);
    if let Some(other) = published.filter(|other| other.sha256 != release.sha256) {
        let cause =
            format!("{} {} is already published, with other content", other.name, other.version);
        return Err(invalid_file(index_path.display(), cause, "Raise `version` in package.toml."));
    }
    // Write the archive first, so that the index never lists a missing file.
    if archive::read_bytes(&path).ok().as_deref() != Some(archive.bytes()) {
        AtomicFile::new(&path).write(archive.bytes())?;
    }
    if published.is_some() {
        return Ok(Publication::Unchanged);
    }
    document::edit(&index_path, |text| {
        let start = if text.is_empty() { document::to_text(&Index::default())? } else { text };
        let entry = document::to_text(&Entry { package: [&release] })?;
        let text = format!("{}\n\n{entry}", start.trim_end());
        document::parse::<Index>(text.as_bytes(), index_path.display(), FIX).map(|_| text)
    })?;
    Ok(Publication::Added)
}

/// Marks a version as yanked, so that it is not newly chosen, or removes that mark. Its archive
/// stays.
pub fn set_yanked(root: &Path, name: &PackageName, version: &Version, yanked: bool) -> Result<()> {
    let path = root.join(INDEX_FILE);
    let missing = || {
        let cause = format_args!("it does not list {name} {version}");
        invalid_file(path.display(), cause, format_args!("`harness info {name}` shows what is."))
    };
    if !path.exists() {
        return Err(invalid_file(path.display(), "there is no such file", "Name a registry."));
    }
    let _lock = lock_folder(root)?;
    let index: Index = document::read_or_default(&path, FIX)?;
    let position = index.releases.iter().position(|it| it.name == *name && it.version == *version);
    document::edit(&path, |text| {
        let mut index: DocumentMut =
            text.parse().map_err(|error| invalid_file(path.display(), error, FIX))?;
        let release =
            position.and_then(|position| index["package"].get_mut(position)?.as_table_like_mut());
        let release = release.ok_or_else(missing)?;
        if yanked {
            release.insert("yanked", true.into())
        } else {
            release.remove("yanked")
        };
        Ok(index.to_string())
    })
}
