//! `str_replace_editor`, for models that were trained on a tool of that name.

use harness_sdk::files::{self, Change, Kind, Removal, Walk, WalkOptions};
use harness_sdk::{Output, Result, bail, context, tool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::brief::with_short_hashes;
use crate::edit::Edit;
use crate::file::{self, NewContent, TextFile};
use crate::file_encoding::Choice;
use crate::notebook::{Notebook, View};
use crate::read::Request;
use crate::skipped::Skipped;
use crate::text::{self, Splice};
use crate::{edit, glob, read};

const UNDO_DEPTH: usize = 20;
const LISTED_ENTRIES: usize = 1000;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Command {
    View,
    Create,
    StrReplace,
    Insert,
    UndoEdit,
}

/// An edit that can be undone. Each file's are kept in the session's state.
#[derive(Serialize, Deserialize)]
struct Revision {
    /// The artifact that holds what the file was, unless the edit created it.
    before: Option<String>,
    hash_after: String,
}

/// View a file or a folder, create a file, replace text that stands once, insert lines, or undo this
/// tool's last edit of a file.
#[tool(opt_in)]
#[expect(clippy::too_many_arguments, reason = "the parameters that models know this tool by")]
pub fn str_replace_editor(
    command: Command,
    path: String,
    /// For create.
    file_text: Option<String>,
    /// For str_replace.
    old_str: Option<String>,
    /// For str_replace and insert.
    new_str: Option<String>,
    /// For insert: the line to insert after, or 0 for the top.
    insert_line: Option<usize>,
    /// For insert, in place of new_str.
    insert_text: Option<String>,
    /// For view: the first and last line, with -1 for the end.
    view_range: Option<[i32; 2]>,
) -> Result<Output> {
    match command {
        Command::View => view(path, view_range),
        Command::Create => create(&path, &file_text.ok_or("create needs file_text.")?),
        Command::StrReplace => {
            let (old, file) =
                (old_str.ok_or("str_replace needs old_str.")?, TextFile::load(&path)?);
            change(&file, edit::replace(&file, &old, &new_str.unwrap_or_default(), false)?)
        }
        Command::Insert => {
            let after = insert_line.ok_or("insert needs insert_line.")?;
            let (new, file) =
                (insert_text.or(new_str).ok_or("insert needs new_str.")?, TextFile::load(&path)?);
            change(&file, insert(&file, after, &new)?)
        }
        Command::UndoEdit => undo(&path),
    }
}

fn view(path: String, range: Option<[i32; 2]>) -> Result<Output> {
    if files::stat(&path)?.kind == Kind::Folder {
        let mut walk = Walk::start(
            &path,
            &WalkOptions { folders: true, max_depth: Some(2), ..WalkOptions::default() },
        )?;
        let (listing, is_cut) = glob::list(&mut walk, LISTED_ENTRIES);
        let cut = if is_cut {
            format!("[Stopped at {LISTED_ENTRIES} entries. View a folder inside.]\n")
        } else {
            String::new()
        };
        let skipped = Skipped::by(&walk).note();
        return Ok(Output::text(format!("{path}, two levels deep:\n{listing}{cut}{skipped}")));
    }
    match range {
        None => read::read(&Request::lines(path, 1, usize::MAX)),
        Some([first @ (1..), last @ (-1 | 1..)]) => {
            let last = last.try_into().unwrap_or(usize::MAX);
            read::read(&Request::lines(path, first.try_into()?, last))
        }
        Some(_) => bail!("view_range counts lines from 1, as in [1, 20] or [100, -1]."),
    }
}

fn create(path: &str, content: &str) -> Result<Output> {
    if file::find(path)?.is_some() {
        bail!("{path} already exists, and create does not overwrite. Use str_replace or insert.");
    }
    let (hash, remarks) =
        NewContent::of_new_file(path, content, Choice::or_utf8(None))?.write(path, None)?;
    let remark =
        remember(&files::stat(path)?.path, Revision { before: None, hash_after: hash.clone() });
    Ok(with_short_hashes(format!("Created {path}.{remarks} sha256 {hash}{remark}"), [&hash]))
}

/// A notebook's lines are those that `view` shows, unless `new` is JSON that fits at that line of the file.
fn insert(file: &TextFile, after: usize, new: &str) -> Result<Edit> {
    let text = file.document.text();
    let in_text = insertion(&file.path, text, after, new).and_then(|it| Edit::of_text(file, &[it]));
    match Notebook::of_file(&file.path, text) {
        Some(notebook) if in_text.is_err() || new.trim().is_empty() => {
            let view = View::new(&notebook);
            Edit::of_cells(file, &view, &[insertion(&file.path, &view.text, after, new)?])
        }
        _ => in_text,
    }
}

fn insertion(path: &str, text: &str, after: usize, new: &str) -> Result<Splice> {
    let new = text::with_lf(new);
    let lines = text.lines().count();
    if after > lines {
        bail!(
            "{path} has {}, so insert_line must be from 0 to {lines}.",
            text::count(lines, "line")
        );
    }
    let at = text.split_inclusive('\n').take(after).map(str::len).sum();
    let new = match (at > 0 && !text[..at].ends_with('\n'), new.ends_with('\n')) {
        (true, _) => format!("\n{new}"),
        (false, true) => new.into_owned(),
        (false, false) => format!("{new}\n"),
    };
    Ok(Splice { range: at..at, new })
}

fn change(file: &TextFile, edit: Edit) -> Result<Output> {
    let before = context::save_artifact("before-edit", &file.document.bytes())?;
    let (report, hash) = edit.write(file)?;
    let remark = remember(&file.path, Revision { before: Some(before), hash_after: hash.clone() });
    Ok(with_short_hashes(report + &remark, [&hash]))
}

/// The edit is made by now, so a failure here is only remarked on.
fn remember(path: &str, revision: Revision) -> String {
    let stored = revisions(path).and_then(|mut revisions| {
        revisions.push(revision);
        context::set_state(path, &&revisions[revisions.len().saturating_sub(UNDO_DEPTH)..])
    });
    stored
        .err()
        .map(|error| format!("\nThis edit cannot be undone: {}", error.message()))
        .unwrap_or_default()
}

fn revisions(path: &str) -> Result<Vec<Revision>> {
    Ok(context::state(path)?.unwrap_or_default())
}

fn undo(path: &str) -> Result<Output> {
    let path = files::stat(path)?.path;
    let mut revisions = revisions(&path)?;
    let Some(Revision { before, hash_after }) = revisions.pop() else {
        bail!("This tool has no edit of {path} to undo in this session.");
    };
    if files::hash(&path)? != hash_after {
        bail!(
            "{path} has changed since this tool's last edit, and undoing would lose that. Edit it instead."
        );
    }
    let report = match before {
        Some(artifact) => {
            let hash = file::write(&path, files::read(&artifact)?, Some(&hash_after))?;
            with_short_hashes(format!("Undid the last edit of {path}. sha256 {hash}"), [&hash])
        }
        None => {
            files::commit(&[Change::Remove(Removal {
                path: path.clone(),
                expected_hash: hash_after,
            })])?;
            Output::text(format!("Undid the creation of {path}."))
        }
    };
    context::set_state(&path, &revisions)?;
    Ok(report)
}
