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
use crate::file::{self, NewContent, Remarks, TextFile};
use crate::file_encoding::Choice;
use crate::notebook::{Notebook, View};

/// Apply a unified diff or a `*** Begin Patch` patch to any files, all or nothing. Line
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
    let lines = reports.into_iter().zip(&hashes).map(|(report, hash)| report.line(hash.as_deref()));
    Ok(with_short_hashes(lines.collect(), hashes.iter().flatten()))
}

/// What is said of one file.
struct Report {
    path: String,
    sentence: String,
    remarks: Remarks,
}

impl Report {
    fn new(path: &str, sentence: String, remarks: Remarks) -> Self {
        Self { path: path.to_owned(), sentence, remarks }
    }

    /// `hash` is that of the file after the commit, unless it is gone.
    fn line(self, hash: Option<&str>) -> String {
        let Self { path, sentence, remarks } = self;
        match hash {
            Some(hash) => {
                format!("{sentence}{} sha256 {hash}\n", remarks.after_commit(&path, hash))
            }
            None => format!("{sentence}\n"),
        }
    }
}

/// The change to one file, and what to say of it.
fn plan(patch: &FilePatch) -> Result<(Change, Report)> {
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
fn replace(path: &str, patch: &FilePatch) -> Result<(Change, Report)> {
    let content = new_content(path, patch)?;
    let file = TextFile::load(path)?;
    let encoding = file.document.encoding();
    let NewContent { bytes, remarks } = file.replaced(&content, None)?;
    let kept = encoding.legacy().map_or(String::new(), |it| format!(", still in {}", it.name()));
    let write = Write {
        path: path.to_owned(),
        content: bytes,
        expected_hash: Some(file.hash),
        executable: None,
    };
    Ok((Change::Write(write), Report::new(path, format!("Replaced {path}{kept}."), remarks)))
}

fn create(path: &str, patch: &FilePatch) -> Result<(Change, Report)> {
    let NewContent { bytes, remarks } =
        NewContent::of_new_file(path, &new_content(path, patch)?, Choice::or_utf8(None))?;
    let write = Write {
        path: path.to_owned(),
        content: bytes,
        expected_hash: None,
        executable: patch.executable,
    };
    Ok((Change::Write(write), Report::new(path, format!("Created {path}."), remarks)))
}

fn remove(path: &str, patch: &FilePatch) -> Result<(Change, Report)> {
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
        Report::new(path, format!("Deleted {path}."), Remarks::default()),
    ))
}

fn rename(old: &str, new: &str, patch: &FilePatch) -> Result<(Change, Report)> {
    let (expected_hash, content, places, remarks) = if patch.hunks.is_empty() {
        (files::hash(old)?, None, String::new(), Remarks::default())
    } else {
        let file = TextFile::load(old)?;
        let (NewContent { bytes, remarks }, places) = patched(old, &file, patch)?;
        (file.hash, Some(bytes), places, remarks)
    };
    let mode = if patch.executable.is_some() {
        " Its mode is as it was; change that in a patch of its own."
    } else {
        ""
    };
    let rename =
        Rename { source: old.to_owned(), destination: new.to_owned(), expected_hash, content };
    let sentence = format!("Renamed {old} to {new}{places}.{mode}");
    Ok((Change::Rename(rename), Report::new(new, sentence, remarks)))
}

fn modify(path: &str, patch: &FilePatch) -> Result<(Change, Report)> {
    let (hash, content, places, remarks) = match (patch.hunks.is_empty(), patch.executable) {
        (true, None) => {
            bail!("The patch has no hunk for {path}. Each starts with a line like @@ -1,3 +1,4 @@.")
        }
        (true, Some(_)) => {
            (files::hash(path)?, files::read(path)?, String::new(), Remarks::default())
        }
        (false, _) => {
            let file = TextFile::load(path)?;
            let (NewContent { bytes, remarks }, places) = patched(path, &file, patch)?;
            (file.hash, bytes, places, remarks)
        }
    };
    let write = Write {
        path: path.to_owned(),
        content,
        expected_hash: Some(hash),
        executable: patch.executable,
    };
    Ok((Change::Write(write), Report::new(path, format!("Patched {path}{places}."), remarks)))
}

/// Returns the file's content after the hunks, and remarks on where they went. Hunks for a notebook
/// may be of its JSON, or of its cells as `read_file` shows them.
fn patched(path: &str, file: &TextFile, patch: &FilePatch) -> Result<(NewContent, String)> {
    let text = file.document.text();
    let in_text = hunks::locate(path, text, &patch.hunks);
    let fits_text = in_text.is_ok();
    let in_text = in_text.and_then(|it| Ok((file.spliced(&it.splices)?, it.remarks)));
    let (content, places) = match (in_text, Notebook::of_file(&file.path, text)) {
        (Err(error), Some(notebook)) => patched_cells(path, file, &notebook, patch)
            .map_err(|in_cells| if fits_text { error } else { in_cells })?,
        (in_text, _) => in_text?,
    };
    if content.bytes == file.document.bytes() {
        bail!(
            "The hunks for {path} change nothing. Line endings follow the file's; write_file can change them."
        );
    }
    Ok((content, places))
}

fn patched_cells(
    path: &str,
    file: &TextFile,
    notebook: &Notebook,
    patch: &FilePatch,
) -> Result<(NewContent, String)> {
    let view = View::new(notebook);
    let located = hunks::locate(path, &view.text, &patch.hunks)?;
    let (splices, remark) = view.to_json(&located.splices)?;
    let mut content = file.spliced(&splices)?;
    content.remarks.sentences += &remark;
    Ok((content, located.remarks))
}
