//! Reads a package of Python source, from a folder or from a single file. None of it runs here.

mod folder;
mod script;
mod vendor;

use std::path::{Path, PathBuf};

use harness_base::Result;
use serde::{Deserialize, Serialize};

pub use self::script::Script;
pub use self::vendor::{Requirement, Vendor, Wheel};
use crate::{Manifest, SourceTree, document};

/// The `[python]` table of a manifest.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PythonTable {
    /// The pure-Python distributions that are vendored.
    pub dependencies: Vec<Requirement>,
    /// The files and folders that are packed besides the `.py` files.
    pub include: Vec<String>,
}

/// Returns whether `path` names a Python file.
pub fn is_script(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("py"))
}

/// Reads the source of the package in `folder`, with its vendored dependencies.
pub fn read_folder(folder: &Path, manifest: &Manifest) -> Result<SourceTree> {
    let mut files = folder::read(folder, manifest)?;
    let vendor = Vendor::of_folder(folder, manifest)?;
    files.extend(vendor.unpack()?);
    Ok(SourceTree(files))
}

/// Lists the files whose change would change what [`read_folder`] returns.
pub fn inputs_of_folder(folder: &Path, manifest: &Manifest) -> Vec<PathBuf> {
    let own = folder::list(folder, manifest).unwrap_or_default();
    let own = own.iter().map(|path| folder.join(path));
    own.chain([vendor::lock_of_folder(folder)]).collect()
}

/// Drops the `./` and the last `/` that people write around a path.
pub fn tidy(path: &str) -> &str {
    path.trim_start_matches("./").trim_end_matches('/')
}

/// Returns a file as UTF-8 with LF line endings, so that it packs the same however it was saved.
/// Other bytes stay as they are, since Python reads a declared encoding, or names the line.
fn normalized(source: Vec<u8>) -> Vec<u8> {
    match document::decode(&source) {
        Some(text) => document::without_crlf(&text).replace('\r', "\n").into_bytes(),
        None => source,
    }
}
