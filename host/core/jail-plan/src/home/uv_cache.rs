//! Mirrors the part of uv's cache that a project needs. The whole is often too large, as it holds
//! every file of every wheel, and uv downloads again any wheel that it finds missing.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::Mirror;
use crate::files::{entries, read_text};

/// Mirrors the indexes' pages, and the wheels of each package that one of the `manifests` names.
pub(super) fn mirror_named(theirs: &Path, ours: &Path, mirror: &Mirror, manifests: &[OsString]) {
    let text: String = manifests.iter().filter_map(|path| read_text(Path::new(path))).collect();
    let text = text.to_ascii_lowercase().replace(['_', '.'], "-");
    let names: HashSet<_> = text.split(|it: char| !it.is_alphanumeric() && it != '-').collect();
    let add = |folder: &Path| {
        folder
            .strip_prefix(theirs)
            .iter()
            .for_each(|inside| mirror.make(folder, &ours.join(inside)));
    };
    let buckets = |start: &'static str| {
        let all =
            entries(theirs).filter(move |it| it.file_name().to_string_lossy().starts_with(start));
        all.map(|bucket| bucket.path())
    };
    let children = |folder: PathBuf| entries(&folder).map(|entry| entry.path());

    buckets("simple-v").for_each(|pages| add(&pages));
    let indexes = buckets("wheels-v")
        .flat_map(|wheels| children(wheels.join("index")).chain([wheels.join("pypi")]));
    for package in indexes.flat_map(children) {
        if package.file_name().and_then(|name| name.to_str()).is_some_and(|it| names.contains(it)) {
            add(&package);
            // Each wheel is a symlink to the folder of its files.
            let wheels = children(package).filter(|wheel| wheel.is_symlink());
            wheels.flat_map(|wheel| wheel.canonicalize()).for_each(|files| add(&files));
        }
    }
}
