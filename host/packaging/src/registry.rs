//! Changes to a registry in a folder. A registry is static files: an index, and the archives that it
//! lists. The index is edited as text, so what a newer release or a person wrote in it stays.

use std::path::Path;

use semver::Version;
use serde::Serialize;
use toml_edit::DocumentMut;

use crate::{Archive, Error, INDEX_FILE, Index, PackageName, Release, Result, archive, document};

const FIX: &str = "Correct it, or restore it from a copy.";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Publication {
    Added,
    /// The index already lists these very bytes. A lost or damaged archive was put back.
    Unchanged,
}

/// Adds an archive to the registry in `root`, which is made if need be. A version is never replaced.
pub fn publish(root: &Path, archive: &Archive) -> Result<Publication> {
    #[derive(Serialize)]
    struct Entry<'a> {
        package: [&'a Release; 1],
    }

    let _lock = document::lock_folder(root)?;
    let index_path = root.join(INDEX_FILE);
    let index: Index = document::read_or_default(&index_path, FIX)?;
    let today = jiff::Timestamp::now().strftime("%Y-%m-%d").to_string();
    let release = Release { date: today, ..Release::of(archive) };
    let path = root.join(archive::path_in_registry(&release.name, &release.version));

    // Versions that differ only after a `+` are one version to a range.
    let is_same = |other: &&Release| other.version.cmp_precedence(&release.version).is_eq();
    let published = index.releases_of(&release.name).find(is_same);
    if let Some(other) = published.filter(|other| other.sha256 != release.sha256) {
        let cause =
            format!("{} {} is already published, with other content", other.name, other.version);
        return Err(Error::invalid(
            index_path.display(),
            cause,
            "Raise `version` in package.toml.",
        ));
    }
    // The archive goes first, so that the index never lists what is not there.
    if archive::read_bytes(&path).ok().as_deref() != Some(archive.bytes()) {
        document::replace_file(&path, archive.bytes())?;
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

/// Marks a version as one that nobody should newly choose, or takes that back. Its archive stays.
pub fn set_yanked(root: &Path, name: &PackageName, version: &Version, yanked: bool) -> Result<()> {
    let path = root.join(INDEX_FILE);
    let missing = || {
        let cause = format_args!("it does not list {name} {version}");
        Error::invalid(path.display(), cause, format_args!("`harness info {name}` shows what is."))
    };
    if !path.exists() {
        return Err(Error::invalid(path.display(), "there is no such file", "Name a registry."));
    }
    let _lock = document::lock_folder(root)?;
    let index: Index = document::read_or_default(&path, FIX)?;
    let place = index.releases.iter().position(|it| it.name == *name && it.version == *version);
    document::edit(&path, |text| {
        let mut index: DocumentMut =
            text.parse().map_err(|error| Error::invalid(path.display(), error, FIX))?;
        let release = place.and_then(|place| index["package"].get_mut(place)?.as_table_like_mut());
        let release = release.ok_or_else(missing)?;
        if yanked {
            release.insert("yanked", true.into())
        } else {
            release.remove("yanked")
        };
        Ok(index.to_string())
    })
}
