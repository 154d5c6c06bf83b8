//! Reads a package of Python source, from a folder or from a single file. None of it runs here.

mod folder;
mod script;
mod vendor;

use std::path::{Path, PathBuf};

use harness_base::Result;

pub use self::script::Script;
pub use self::vendor::{Vendor, Wheel};
pub use crate::python_keys::{Requirement, is_script, tidy};
use crate::{Manifest, SourceTree, document};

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

/// Returns a file as UTF-8 with LF line endings, so that it packs the same however it was saved.
/// Other bytes stay as they are, since Python reads a declared encoding, or names the line.
fn normalized(source: Vec<u8>) -> Vec<u8> {
    match document::decode(&source) {
        Some(text) => document::without_crlf(&text).replace('\r', "\n").into_bytes(),
        None => source,
    }
}
