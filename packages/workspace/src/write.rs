//! `write_file`.

use harness_sdk::{Output, Result, bail, files, tool};

use crate::brief::with_short_hashes;
use crate::file::{self, TextFile};
use crate::text;

/// Create a file, with its folders, or replace one whole. For a small change use edit_file.
#[tool]
pub fn write_file(
    path: String,
    content: String,
    /// To replace a file: its sha256, from read_file.
    expected_hash: Option<String>,
) -> Result<Output> {
    let lines = text::count(content.lines().count(), "line");
    let Some(expected_hash) = file::given(expected_hash) else {
        if file::find(&path)?.is_some_and(|found| found.kind == files::Kind::File) {
            bail!(
                "{path} already exists. To replace it, read it and pass its sha256 as expected_hash."
            );
        }
        let hash = file::write(&path, content.into_bytes(), None)?;
        return Ok(with_short_hashes(
            format!("Created {path} with {lines}. sha256 {hash}"),
            [&hash],
        ));
    };
    let old_hash = files::hash(&path)?;
    file::check_hash(&path, &old_hash, &expected_hash)?;

    // The model saw no BOM, encoding or CR, so it cannot be expected to write them.
    let old = TextFile::load(&path).ok().map(|old| old.document);
    let (bytes, remark) = match old.map(|old| (old.restyle(&content), old)) {
        // The same text again can only be meant to change those.
        Some((Some((bytes, kept)), old)) if bytes == old.bytes() && !kept.is_empty() => {
            (content.into_bytes(), format!(", no longer in {}", kept.join(" and ")))
        }
        Some((Some((bytes, kept)), _)) if !kept.is_empty() => {
            (bytes, format!(", still in {}", kept.join(" and ")))
        }
        Some((Some((bytes, _)), _)) => (bytes, String::new()),
        Some((None, _)) => (
            content.into_bytes(),
            ", now in UTF-8, since its old encoding cannot hold that".to_owned(),
        ),
        None => (content.into_bytes(), String::new()),
    };
    let hash = file::write(&path, bytes, Some(&old_hash))?;
    Ok(with_short_hashes(format!("Replaced {path} with {lines}{remark}. sha256 {hash}"), [&hash]))
}
