//! `apply_patch`: turns a patch into one commit.

mod anchors;
mod envelope;
mod header;
mod hunks;
mod lines;
mod parse;

use harness_sdk::files::{self, Change, Removal, Rename, Write};
use harness_sdk::{Output, Result, bail, tool};

use self::parse::FilePatch;
use crate::brief::with_short_hashes;
use crate::file::{self, TextFile};

/// Apply a unified diff or a `*** Begin Patch` patch to one or more files, all or nothing. Line
/// numbers may be wrong; the lines must match. In a diff, /dev/null creates or deletes a file.
#[tool]
pub fn apply_patch(patch: String) -> Result<Output> {
    apply(&patch).map_err(|error| format!("No file was changed. {}", error.message()).into())
}

fn apply(patch: &str) -> Result<Output> {
    let parse = if envelope::is_envelope(patch) { envelope::parse } else { parse::parse };
    let (changes, reports): (Vec<_>, Vec<_>) =
        parse(patch)?.iter().map(plan).collect::<Result<_>>()?;
    let hashes = files::commit(&changes)?;
    let lines = reports.into_iter().zip(&hashes).map(|(report, hash)| match hash {
        Some(hash) => format!("{report} sha256 {hash}\n"),
        None => format!("{report}\n"),
    });
    Ok(with_short_hashes(lines.collect(), hashes.iter().flatten()))
}

/// The change to one file, and what to say of it.
fn plan(patch: &FilePatch) -> Result<(Change, String)> {
    match (&patch.old, &patch.new) {
        (None, None) => bail!("A file's old and new name are both /dev/null."),
        (None, Some(path)) => create(path, patch),
        (Some(path), None) => remove(path, patch),
        (Some(_), Some(path)) if patch.replaces_whole => replace(path, patch),
        (Some(old), Some(new)) if patch.is_rename => rename(old, new, patch),
        (Some(old), Some(new))
            if old != new && file::find(new)?.is_none() && file::find(old)?.is_some() =>
        {
            modify(old, patch)
        }
        (Some(_), Some(path)) if patch.only_adds_to_nothing() && file::find(path)?.is_none() => {
            create(path, patch)
        }
        (Some(_), Some(path)) => modify(path, patch),
    }
}

fn new_content(path: &str, patch: &FilePatch) -> Result<String> {
    hunks::new_file(&patch.hunks)
        .ok_or_else(|| format!("{path} is new, so each of its lines must start with +.").into())
}

/// Like `write_file`, this keeps the file's encoding and line endings.
fn replace(path: &str, patch: &FilePatch) -> Result<(Change, String)> {
    let content = new_content(path, patch)?;
    let file = TextFile::load(path)?;
    let restyled = file.document.restyle(&content).map(|(bytes, _)| bytes);
    let write = Write {
        path: path.to_owned(),
        content: restyled.unwrap_or_else(|| content.into_bytes()),
        expected_hash: Some(file.hash),
        executable: None,
    };
    Ok((Change::Write(write), format!("Replaced {path}.")))
}

fn create(path: &str, patch: &FilePatch) -> Result<(Change, String)> {
    let write = Write {
        path: path.to_owned(),
        content: new_content(path, patch)?.into_bytes(),
        expected_hash: None,
        executable: patch.executable,
    };
    Ok((Change::Write(write), format!("Created {path}.")))
}

fn remove(path: &str, patch: &FilePatch) -> Result<(Change, String)> {
    let expected_hash = if patch.hunks.is_empty() {
        files::hash(path)?
    } else {
        let file = TextFile::load(path)?;
        let splices = hunks::locate(path, file.document.text(), &patch.hunks)?.splices;
        if splices.iter().map(|splice| splice.range.len()).sum::<usize>()
            < file.document.text().trim_end().len()
        {
            bail!(
                "The patch deletes {path}, but that has lines which the patch does not list. Read it again."
            );
        }
        file.hash
    };
    Ok((
        Change::Remove(Removal { path: path.to_owned(), expected_hash }),
        format!("Deleted {path}."),
    ))
}

fn rename(old: &str, new: &str, patch: &FilePatch) -> Result<(Change, String)> {
    let (expected_hash, content, remarks) = if patch.hunks.is_empty() {
        (files::hash(old)?, None, String::new())
    } else {
        patched(old, patch).map(|(hash, content, remarks)| (hash, Some(content), remarks))?
    };
    let mode = if patch.executable.is_some() {
        " Its mode is as it was; change that in a patch of its own."
    } else {
        ""
    };
    let rename =
        Rename { source: old.to_owned(), destination: new.to_owned(), expected_hash, content };
    Ok((Change::Rename(rename), format!("Renamed {old} to {new}{remarks}.{mode}")))
}

fn modify(path: &str, patch: &FilePatch) -> Result<(Change, String)> {
    let (hash, content, remarks) = match (patch.hunks.is_empty(), patch.executable) {
        (true, None) => {
            bail!("The patch has no hunk for {path}. Each starts with a line like @@ -1,3 +1,4 @@.")
        }
        (true, Some(_)) => (files::hash(path)?, files::read(path)?, String::new()),
        (false, _) => patched(path, patch)?,
    };
    let write = Write {
        path: path.to_owned(),
        content,
        expected_hash: Some(hash),
        executable: patch.executable,
    };
    Ok((Change::Write(write), format!("Patched {path}{remarks}.")))
}

/// The file's hash, its content after the hunks, and remarks on where they went.
fn patched(path: &str, patch: &FilePatch) -> Result<(String, Vec<u8>, String)> {
    let file = TextFile::load(path)?;
    let located = hunks::locate(path, file.document.text(), &patch.hunks)?;
    let content = file.document.spliced(&located.splices)?;
    if content == file.document.bytes() {
        bail!(
            "The hunks for {path} change nothing. Line endings follow the file's; write_file can change them."
        );
    }
    Ok((file.hash, content, located.remarks))
}
