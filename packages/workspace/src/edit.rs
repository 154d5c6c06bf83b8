//! `edit_file`.

use std::ops::Range;

use harness_sdk::{Output, Result, bail, tool};

use crate::brief::with_short_hashes;
use crate::file::{self, NewContent, TextFile};
use crate::notebook::{Notebook, View};
use crate::text::{self, Splice, loose};

const LISTED_LINES: usize = 20;

/// Replace exact text in a file. old_str must occur only once, and have no line numbers.
#[tool]
pub fn edit_file(
    path: String,
    old_str: String,
    new_str: String,
    replace_all: Option<bool>,
    /// Edit only if the file has this sha256.
    expected_hash: Option<String>,
    raw: Option<bool>,
    encoding: Option<String>,
) -> Result<Output> {
    let file =
        TextFile::load_as(&path, file::given(encoding).as_deref())?.read_to_match(&old_str)?;
    if let Some(expected) = file::given(expected_hash) {
        file::check_hash(&path, &file.hash, &expected)?;
    }
    let all = replace_all.unwrap_or(false);
    let edit = match raw {
        Some(true) => replace_in_text(&file, &old_str, &new_str, all)?,
        _ => replace(&file, &old_str, &new_str, all)?,
    };
    let (report, hash) = edit.write(&file)?;
    Ok(with_short_hashes(report, [&hash]))
}

/// A change that is ready to be written.
pub struct Edit {
    content: NewContent,
    /// Such as "1 change at line 3."
    summary: String,
}

impl Edit {
    /// `splices` are of the file's own text.
    pub fn of_text(file: &TextFile, splices: &[Splice]) -> Result<Self> {
        Ok(Self {
            content: file.spliced(splices)?,
            summary: summary(file.document.text(), splices),
        })
    }

    /// `splices` are of the view of the notebook that the file holds.
    pub fn of_cells(file: &TextFile, view: &View, splices: &[Splice]) -> Result<Self> {
        let (in_json, remark) = view.to_json(splices)?;
        Ok(Self {
            content: file.spliced(&in_json)?,
            summary: summary(&view.text, splices) + &remark,
        })
    }

    fn remarking(mut self, remark: &str) -> Self {
        self.summary += remark;
        self
    }

    /// Returns the report and the file's new hash.
    pub fn write(self, file: &TextFile) -> Result<(String, String)> {
        let (hash, remarks) = self.content.write(&file.path, Some(&file.hash))?;
        Ok((format!("Edited {}: {}{remarks} sha256 {hash}", file.path, self.summary), hash))
    }
}

/// In a notebook, `old` is text of a cell's source. If it is in none but is in the JSON, it is JSON.
pub fn replace(file: &TextFile, old: &str, new: &str, all: bool) -> Result<Edit> {
    let Some(notebook) = Notebook::of_file(&file.path, file.document.text()) else {
        return replace_in_text(file, old, new, all);
    };
    let view = View::new(&notebook);
    let is_editable = |range: &Range<usize>| view.cell_at(range).is_some();
    let cells = Target { path: &file.path, text: &view.text, is_editable: &is_editable };
    let wanted = text::with_lf(old);
    if cells.places(&wanted, 1).next().is_none() {
        if file.document.text().contains(&*wanted) {
            let remark = " old_str is in no cell's source, so this changed the notebook's JSON.";
            return Ok(replace_in_text(file, old, new, all)?.remarking(remark));
        } else if view.text.contains(&*wanted) {
            bail!(
                "old_str must lie within one cell's source, without headings or outputs. To add, replace or delete a cell, use edit_notebook."
            );
        }
    }
    let (splices, mut remark) = replacements(&cells, old, new, all)?;
    if breaks_json_line(new) && !breaks_json_line(old) {
        let edit = replace_in_text(file, old, new, all).map_err(|why| {
            format!(
                "new_str looks like the notebook's JSON. Give it as plain text, with no JSON quotes or escapes, or use edit_notebook. As JSON it fails: {}",
                why.message()
            )
        })?;
        return Ok(edit.remarking(" new_str is JSON, so this changed the notebook's JSON."));
    } else if has_json_escapes(new) && !old.contains('\\') {
        remark += " The backslashes in new_str were written as they are. If they were JSON escapes, correct the source.";
    }
    Ok(Edit::of_cells(file, &view, &splices)?.remarking(&remark))
}

/// Whether `text` ends one string in a JSON list of lines and starts the next, as in `a\n", "b`.
/// Source code can have that too, but it starts outside a string, so its quotes pair the other way.
fn breaks_json_line(text: &str) -> bool {
    let as_lines = serde_json::from_str::<Vec<String>>(&format!("[\"{text}\"]"));
    as_lines.is_ok_and(|lines| {
        lines.len() > 1 && lines.iter().rev().skip(1).all(|line| line.ends_with('\n'))
    })
}

/// Whether `text` could be the inside of a JSON string, with an escaped line break or quote.
fn has_json_escapes(text: &str) -> bool {
    serde_json::from_str::<String>(&format!("\"{text}\"")).is_ok_and(|it| it.contains(['\n', '"']))
}

fn replace_in_text(file: &TextFile, old: &str, new: &str, all: bool) -> Result<Edit> {
    let target = Target { path: &file.path, text: file.document.text(), is_editable: &|_| true };
    let (splices, remark) = replacements(&target, old, new, all)?;
    Ok(Edit::of_text(file, &splices)?.remarking(&remark))
}

/// The text in which `old_str` is looked for.
struct Target<'a> {
    path: &'a str,
    text: &'a str,
    is_editable: &'a dyn Fn(&Range<usize>) -> bool,
}

impl Target<'_> {
    /// Returns the offsets at which `old` can be replaced, each at least `step` after the last.
    fn places(&self, old: &str, step: usize) -> impl Iterator<Item = usize> {
        let finder = memchr::memmem::Finder::new(old);
        let mut from = 0;
        std::iter::from_fn(move || {
            loop {
                let rest = self.text.as_bytes().get(from..)?;
                let start = from + finder.find(rest)?;
                if (self.is_editable)(&(start..start + old.len())) {
                    from = start + step;
                    return Some(start);
                }
                from = start + 1;
            }
        })
    }
}

/// Returns the splices, and a remark if `old` matched only loosely. Fails if there is nothing to
/// replace, or more than one place and `all` is not set.
fn replacements(target: &Target, old: &str, new: &str, all: bool) -> Result<(Vec<Splice>, String)> {
    let Target { path, text, .. } = *target;
    let (old, new) = (text::with_lf(old), text::with_lf(new));
    if old == new {
        bail!(
            "old_str and new_str are equal, so there is nothing to change. Line endings follow the file's."
        );
    } else if old.is_empty() && !text.is_empty() {
        bail!(
            "old_str is empty. To insert, give the text beside that place in both old_str and new_str."
        );
    }
    let mut starts: Vec<_> = target.places(&old, old.len().max(1)).collect();
    if starts.len() == 1 && !all {
        // A second place may overlap the first, as "aa" does in "aaa".
        starts = target.places(&old, 1).take(2).collect();
    }
    match starts.len() {
        0 => loose_replacement(target, &old, &new),
        times @ 2.. if !all => bail!(
            "old_str stands {times} times in {path}, at {}. Add the text around the one you mean, or set replace_all in edit_file.",
            line_numbers(text, starts.into_iter())
        ),
        _ => {
            let splice = |start| Splice { range: start..start + old.len(), new: new.to_string() };
            Ok((starts.into_iter().map(splice).collect(), String::new()))
        }
    }
}

/// Replaces the one place that differs from `old` only in quotes and tabs.
fn loose_replacement(target: &Target, old: &str, new: &str) -> Result<(Vec<Splice>, String)> {
    let Target { path, text, is_editable } = *target;
    let places = loose::find(text, old).filter(|place| is_editable(&place.range));
    match places.take(LISTED_LINES + 1).collect::<Vec<_>>().as_slice() {
        [] => bail!(
            "old_str is not in {path}. {}",
            text::nearest(text, &old.lines().collect::<Vec<_>>())
        ),
        [only] => {
            let differences = only.differences();
            let changes_it = |splice: &Splice| splice.new != text[splice.range.clone()];
            let Some(splice) = only.splice(new, path).filter(changes_it) else {
                bail!(
                    "old_str differs from {path} in its {differences}, so it is unclear what new_str is to change. Copy it exactly. {}",
                    text::nearest(text, &old.lines().collect::<Vec<_>>())
                );
            };
            let remark = format!(
                " old_str differed from the file in its {differences}, so the change follows the file's style."
            );
            Ok((vec![splice], remark))
        }
        several => bail!(
            "old_str is not in {path}, but with other quotes or tabs it stands at {}. Copy it exactly, with the text around the one you mean.",
            line_numbers(text, several.iter().map(|it| it.range.start))
        ),
    }
}

fn summary(text: &str, splices: &[Splice]) -> String {
    let lines = line_numbers(text, splices.iter().map(|splice| splice.range.start));
    format!("{} at {lines}.", text::count(splices.len(), "change"))
}

/// Such as "line 3" or "lines 3, 9", for offsets in ascending order.
fn line_numbers(text: &str, offsets: impl Iterator<Item = usize>) -> String {
    let (mut numbers, mut line, mut counted) = (Vec::new(), 1, 0);
    for offset in offsets {
        line += memchr::memchr_iter(b'\n', &text.as_bytes()[counted..offset]).count();
        counted = offset;
        if numbers.last() != Some(&line) {
            numbers.push(line);
        }
    }
    let listed: Vec<_> = numbers.iter().take(LISTED_LINES).map(usize::to_string).collect();
    let more = if numbers.len() > LISTED_LINES { " and more" } else { "" };
    format!("line{} {}{more}", if numbers.len() == 1 { "" } else { "s" }, listed.join(", "))
}
