//! Writes the web pages of a registry: `index.html`, and `NAME/index.html` for each package.
//!
//! They are made from the index and the archives alone, so the same registry gives the same pages.

mod html;
mod overview;
mod package;

use std::path::{Path, PathBuf};

use harness_base::Result;
use harness_fs::{AtomicFile, lock_folder};
use harness_packaging::{
    Archive, INDEX_FILE, Index, PackageName, Release, document, path_in_registry,
};

use crate::failure::OWNERS_FIX;
use crate::{Listing, Reporter};

const PAGE_FILE: &str = "index.html";

/// Whether a package has a page that was written here.
pub(crate) fn exist(root: &Path, name: &PackageName) -> bool {
    is_ours(&page_of(root, name))
}

/// Writes the overview, the page of the package that `changed`, and each page that is missing.
pub(crate) fn write(root: &Path, changed: &PackageName, reporter: &Reporter) -> Result<()> {
    let _lock = lock_folder(root)?;
    let index: Index = document::read_or_default(&root.join(INDEX_FILE), OWNERS_FIX)?;
    let listing = Listing::from(index);
    let save = |path: PathBuf, page: String| {
        if path.exists() && !is_ours(&path) {
            reporter.note(format_args!(
                "{} was not made by harness, and stays as it is.",
                path.display()
            ));
            return Ok(());
        }
        AtomicFile::new(&path).unsynced().write(page.as_bytes())
    };
    let mut featured = Vec::new();
    for (name, releases) in &listing.0 {
        let Some(release) = most_likely(releases) else { continue };
        featured.push(release);
        if name == changed || !page_of(root, name).exists() {
            let archive = Archive::read(&root.join(path_in_registry(name, &release.version))).ok();
            let archive = archive.filter(|it| it.package().digest == release.sha256);
            save(page_of(root, name), package::page(release, archive.as_ref(), releases))?;
        }
    }
    Ok(save(root.join(PAGE_FILE), overview::page(&featured))?)
}

/// Returns the version that an install with no range would most likely choose.
fn most_likely(releases: &[Release]) -> Option<&Release> {
    releases.iter().max_by_key(|it| (!it.yanked, it.version.pre.is_empty(), &it.version))
}

fn page_of(root: &Path, name: &PackageName) -> PathBuf {
    root.join(name.as_str()).join(PAGE_FILE)
}

fn is_ours(page: &Path) -> bool {
    std::fs::read_to_string(page).is_ok_and(|text| text.contains(html::GENERATOR))
}
