//! Chooses which files of a package's folder are its source.
//!
//! Only `.py` files are taken unasked, since publishing a stray file cannot be undone.

use std::collections::BTreeSet;
use std::path::Path;

use harness_base::Result;

use super::{is_script, normalized, tidy};
use crate::archive::{MAX_FILES, with_lf_line_endings};
use crate::code::Files;
use crate::{EXTRAS, MANIFEST_FILE, Manifest, invalid_file, read_bytes};

/// At the top of the folder, these are for the author. The interpreter has its own `harness_sdk`.
const AUTHORS_FOLDERS: [&str; 5] = ["build", "dist", "harness_sdk", "node_modules", "tests"];
const NATIVE_EXTENSIONS: [&str; 4] = ["dll", "dylib", "pyd", "so"];

pub(super) fn read(folder: &Path, manifest: &Manifest) -> Result<Files> {
    let read = |name: String| {
        let path = folder.join(&name);
        let content = read_bytes(&path)?;
        Ok((
            name,
            if is_script(&path) { normalized(content) } else { with_lf_line_endings(content) },
        ))
    };
    list(folder, manifest)?.into_iter().map(read).collect()
}

/// Returns the paths relative to `folder`.
pub(super) fn list(folder: &Path, manifest: &Manifest) -> Result<BTreeSet<String>> {
    let mut listing = Listing { folder, paths: BTreeSet::new() };
    listing.add_folder("", Take::Modules)?;
    let included = manifest.python.iter().flat_map(|it| &it.include).map(String::as_str);
    for name in included.chain([manifest.main_file()]).map(tidy) {
        if !folder.join(name).exists() {
            let fix = format_args!("Create it, or correct its name in {MANIFEST_FILE}.");
            return Err(invalid_file(folder.join(name).display(), "there is no such file", fix));
        }
        listing.add(name.to_owned(), Take::All)?;
    }
    Ok(listing.paths)
}

pub(super) fn is_native(path: &Path) -> bool {
    path.extension().is_some_and(|it| NATIVE_EXTENSIONS.iter().any(|native| it == *native))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Take {
    Modules,
    All,
}

struct Listing<'a> {
    folder: &'a Path,
    paths: BTreeSet<String>,
}

impl Listing<'_> {
    fn add_folder(&mut self, prefix: &str, take: Take) -> Result<()> {
        for entry in fs_err::read_dir(self.folder.join(prefix))? {
            let entry = entry?;
            let name = entry.file_name().display().to_string();
            let is_for_author = if entry.file_type()?.is_dir() {
                let is_at_top = prefix.is_empty();
                (is_at_top && AUTHORS_FOLDERS.iter().chain(&EXTRAS).any(|it| *it == name))
                    || entry.path().join("pyvenv.cfg").exists()
            } else {
                !is_script(name.as_ref()) || is_test(&name)
            };
            let is_hidden = name.starts_with('.') || name == "__pycache__";
            if !is_hidden && (take == Take::All || !is_for_author) {
                self.add(format!("{prefix}{name}"), take)?;
            }
        }
        Ok(())
    }

    fn add(&mut self, name: String, take: Take) -> Result<()> {
        let path = self.folder.join(&name);
        let refuse = |cause: &str, fix| Err(invalid_file(path.display(), cause, fix));
        // A named path may lead through a symlink, and so out of the folder.
        let is_symlink = |inner: &Path| self.folder.join(inner).is_symlink();
        if Path::new(&name).ancestors().any(|it| it != "" && is_symlink(it)) {
            refuse("a package holds only plain files", "Put a copy in place of the symlink.")
        } else if path.is_dir() {
            self.add_folder(&format!("{name}/"), take)
        } else if is_native(&path) {
            refuse("it is native code, which cannot run in the sandbox", "Use pure Python.")
        } else if self.paths.len() >= MAX_FILES {
            refuse("a package cannot hold this many files", "Give the package a folder of its own.")
        } else {
            self.paths.insert(name);
            Ok(())
        }
    }
}

/// Whether pytest would take the file for its own.
fn is_test(name: &str) -> bool {
    name == "conftest.py" || name.starts_with("test_") || name.ends_with("_test.py")
}
