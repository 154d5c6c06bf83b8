//! Detects that files have changed, without reading their contents.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use harness_fs::{Digest, Hasher};

/// Hashes the size and modification time of each of these files, and of all beneath these folders.
pub(crate) fn stamp_of(paths: &[PathBuf]) -> Digest {
    let mut hasher = Hasher::default();
    for path in paths {
        // A file that cannot be read adds nothing, which is a change like any other.
        let _ = add(path, &mut hasher);
    }
    hasher.finish()
}

fn add(path: &Path, hasher: &mut Hasher) -> io::Result<()> {
    let metadata = path.metadata()?;
    writeln!(hasher, "{path:?} {} {:?}", metadata.len(), metadata.modified()?)?;
    if metadata.is_dir() && !path.is_symlink() {
        let mut entries =
            path.read_dir()?.map(|it| Ok(it?.path())).collect::<io::Result<Vec<_>>>()?;
        entries.sort();
        entries.iter().try_for_each(|entry| add(entry, hasher))?;
    }
    Ok(())
}
