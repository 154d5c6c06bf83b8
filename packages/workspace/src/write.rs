//! `write_file`.

use harness_sdk::files::{self, Reader};
use harness_sdk::{Output, Result, bail, tool};

use crate::brief::with_short_hashes;
use crate::file::{self, NewContent, TextFile};
use crate::file_encoding::{self, Choice};
use crate::text::{self, Encoding};

/// Create a file and its folders, or replace one. For a small change use edit_file.
#[tool]
pub fn write_file(
    path: String,
    content: String,
    /// To replace a file: its sha256, from read_file.
    expected_hash: Option<String>,
    encoding: Option<String>,
) -> Result<Output> {
    let lines = text::count(content.lines().count(), "line");
    let encoding = file::given(encoding).as_deref().map(Encoding::named).transpose()?;
    let old_hash = hash_to_replace(&path, expected_hash)?;
    let (new, style) = match old_hash.as_ref().and_then(|_| TextFile::load(&path).ok()) {
        Some(old) => replacement(&old, &content, encoding)?,
        None => {
            let encoding = match encoding {
                None if old_hash.is_some() => legacy_encoding(&path)?,
                named => named,
            };
            (
                NewContent::of_new_file(&path, &content, Choice::or_utf8(encoding))?,
                encoding.map_or(String::new(), |it| format!(", in {}", it.name())),
            )
        }
    };
    let (hash, remarks) = new.write(&path, old_hash.as_deref())?;
    let done = if old_hash.is_some() { "Replaced" } else { "Created" };
    let report = format!("{done} {path} with {lines}{style}.{remarks} sha256 {hash}");
    Ok(with_short_hashes(report, [&hash]))
}

/// Returns the hash of the file that is to be replaced, or `None` if one is to be created.
fn hash_to_replace(path: &str, expected: Option<String>) -> Result<Option<String>> {
    let Some(expected) = file::given(expected) else {
        if file::find(path)?.is_some_and(|found| found.kind == files::Kind::File) {
            bail!(
                "{path} already exists. To replace it, read it and pass its sha256 as expected_hash."
            );
        }
        return Ok(None);
    };
    let hash = files::hash(path)?;
    file::check_hash(path, &hash, &expected)?;
    Ok(Some(hash))
}

/// A file that is too large to load keeps its legacy encoding all the same.
fn legacy_encoding(path: &str) -> Result<Option<Encoding>> {
    let encoding = file_encoding::of(&files::stat(path)?.path, Reader::new(path, 0))?;
    Ok(encoding.legacy().map(Encoding::Legacy))
}

/// Returns the file's new content, and a clause on its encoding and line endings. The model saw no
/// BOM, encoding or CR, so it cannot be expected to write them.
fn replacement(
    old: &TextFile,
    content: &str,
    named: Option<Encoding>,
) -> Result<(NewContent, String)> {
    let encoding = old.document.encoding();
    if let Some(named) = named.filter(|&named| named != encoding) {
        return Ok((old.replaced(content, Some(named))?, format!(", now in {}", named.name())));
    }
    let kept = [
        (encoding != Encoding::Utf8).then(|| encoding.name()),
        old.keeps_crlf(content).then_some("CRLF"),
    ];
    let kept = kept.into_iter().flatten().collect::<Vec<_>>().join(" and ");
    if kept.is_empty() {
        Ok((old.replaced(content, named)?, String::new()))
    } else if named.is_none() && content == old.document.text() {
        // The same text again can only be meant to change those.
        let plain = NewContent::of_new_file(&old.path, content, Choice::or_utf8(None))?;
        Ok((plain, format!(", no longer in {kept}")))
    } else {
        Ok((old.replaced(content, named)?, format!(", still in {kept}")))
    }
}
