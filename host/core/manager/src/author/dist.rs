//! A package's `dist/` folder, which has its last archive and a note of the files it was built from.
//!
//! Some toolchains never build the same bytes twice. The note lets `publish` take the bytes that the
//! author tried.

use std::path::{Path, PathBuf};

use harness_base::Result;
use harness_fs::{AtomicFile, Digest};
use harness_packaging::Archive;

use crate::stamp::stamp_of;

const FOLDER: &str = "dist";
const NOTE_FILE: &str = ".built";
/// Nothing in these goes into a build, or they are too large to look through.
const NOT_SOURCE: [&str; 5] = [FOLDER, "__pycache__", "node_modules", "target", "tests"];

/// Writes the archive of the package at `package`. Returns its path, and whether it is new.
pub(super) fn save(package: &Path, archive: &Archive) -> Result<(PathBuf, bool)> {
    let beside = if package.is_dir() { package } else { package.parent().unwrap_or(package) };
    let path = beside.join(FOLDER).join(archive.file_name());
    let is_new = std::fs::read(&path).ok().as_deref() != Some(archive.bytes());
    AtomicFile::new(&path).write(archive.bytes())?;
    let manifest = &archive.package().manifest;
    if manifest.build.is_some() && manifest.package.runtime.interpreter().is_none() {
        let note = format!("{} {}", stamp(package, archive.package().digest), archive.file_name());
        AtomicFile::new(&path.with_file_name(NOTE_FILE)).write(note.as_bytes())?;
    }
    Ok((path, is_new))
}

/// Returns the last archive of a package folder with its path, unless a file has changed since.
pub(super) fn unchanged(folder: &Path) -> Option<(PathBuf, Archive)> {
    let note = std::fs::read_to_string(folder.join(FOLDER).join(NOTE_FILE)).ok()?;
    let (noted, name) = note.split_once(' ')?;
    let path = folder.join(FOLDER).join(name);
    let archive = Archive::read(&path).ok()?;
    (stamp(folder, archive.package().digest).to_string() == noted).then_some((path, archive))
}

fn stamp(folder: &Path, archive: Digest) -> Digest {
    let is_source = |path: &Path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        !name.starts_with('.') && !NOT_SOURCE.contains(&&*name)
    };
    let folder = folder.canonicalize().unwrap_or(folder.to_owned());
    let entries = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let mut files: Vec<_> = entries.filter(|path| is_source(path)).collect();
    files.sort();
    Digest::of(format!("{} {archive}", stamp_of(&files)).as_bytes())
}
