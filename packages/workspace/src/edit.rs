//! `edit_file`.

use harness_sdk::{Output, Result, bail, tool};

use crate::brief::with_short_hashes;
use crate::file::{self, TextFile};
use crate::text::{self, Splice, loose};

const LISTED_LINES: usize = 20;

/// Replace exact text in a file. Give old_str without line numbers, and with enough around it to
/// stand only once.
#[tool]
pub fn edit_file(
    path: String,
    old_str: String,
    new_str: String,
    replace_all: Option<bool>,
    /// Edit only if the file still has this sha256.
    expected_hash: Option<String>,
) -> Result<Output> {
    let file = TextFile::load(&path)?;
    if let Some(expected) = file::given(expected_hash) {
        file::check_hash(&path, &file.hash, &expected)?;
    }
    let edit = replacements(&file, &old_str, &new_str, replace_all.unwrap_or(false))?;
    let hash = file.splice(&edit.splices)?;
    Ok(with_short_hashes(report(&file, &edit, &hash), [&hash]))
}

/// The changes to make in a file.
pub struct Edit {
    pub splices: Vec<Splice>,
    /// What differed, if the old text matched only loosely.
    pub loose_in: Option<&'static str>,
}

/// Fails if there is nothing to replace, or more than one place and `all` is not set.
pub fn replacements(file: &TextFile, old: &str, new: &str, all: bool) -> Result<Edit> {
    let (path, text) = (&file.path, file.document.text());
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
    let mut starts: Vec<_> = memchr::memmem::find_iter(text.as_bytes(), old.as_bytes()).collect();
    if let (&[only], false) = (starts.as_slice(), all) {
        // A second place may overlap the first, as "aa" does in "aaa".
        let next = text.ceil_char_boundary(only + 1);
        starts
            .extend(text[next..].find(&*old).map(|at| next + at).filter(|&second| second != only));
    }
    match starts.len() {
        0 => loose_replacement(file, &old, &new),
        times @ 2.. if !all => bail!(
            "old_str stands {times} times in {path}, at {}. Add the text around the one you mean, or set replace_all in edit_file.",
            line_numbers(text, starts.into_iter())
        ),
        _ => {
            let splice = |start| Splice { range: start..start + old.len(), new: new.to_string() };
            Ok(Edit { splices: starts.into_iter().map(splice).collect(), loose_in: None })
        }
    }
}

/// Replaces the one place that differs from `old` only in quotes and tabs.
fn loose_replacement(file: &TextFile, old: &str, new: &str) -> Result<Edit> {
    let (path, text) = (&file.path, file.document.text());
    match loose::find(text, old).take(LISTED_LINES + 1).collect::<Vec<_>>().as_slice() {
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
            Ok(Edit { splices: vec![splice], loose_in: Some(differences) })
        }
        several => bail!(
            "old_str is not in {path}, but with other quotes or tabs it stands at {}. Copy it exactly, with the text around the one you mean.",
            line_numbers(text, several.iter().map(|it| it.range.start))
        ),
    }
}

pub fn report(file: &TextFile, Edit { splices, loose_in }: &Edit, hash: &str) -> String {
    let lines = line_numbers(file.document.text(), splices.iter().map(|splice| splice.range.start));
    let remark = loose_in.map(|differences| {
        format!(" old_str differed from the file in its {differences}, so the change follows the file's style.")
    });
    format!(
        "Edited {}: {} at {lines}.{} sha256 {hash}",
        file.path,
        text::count(splices.len(), "change"),
        remark.unwrap_or_default()
    )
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
