//! Converts file changes to numbered diff lines for display.

use harness_base::{ProposedChange, Result};
use harness_display::pluralize;
use harness_history::Sessions;
use harness_snapshots::{Change, Patch, Unkept};
use serde::Serialize;

const MAX_LINES: usize = 2000;
const MAX_LINE_BYTES: usize = 2000;
const MAX_NAMED: usize = 3;
const PATCH_HINT: &str = "`harness sessions export --format patch` has all.";

#[derive(Debug, Clone, Default, Serialize)]
pub struct Diff {
    pub files: Vec<FileDiff>,
    /// Notes that explain what the diff omits.
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct FileDiff {
    pub path: String,
    /// A label such as `new` or `removed`. It is empty for an ordinary edit.
    pub remark: String,
    pub added: usize,
    pub removed: usize,
    pub lines: Vec<DiffLine>,
}

#[derive(Debug, Clone, Serialize)]
pub struct DiffLine {
    pub kind: LineKind,
    /// The line number in the new file or, for a removed line, in the old one.
    pub number: usize,
    pub text: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum LineKind {
    Same,
    Added,
    Removed,
    /// Stands for the lines between two hunks.
    Gap,
}

impl Diff {
    pub(crate) fn of(sessions: &Sessions, changes: &[Change], max_files: usize) -> Self {
        let mut diff = Self::default();
        diff.notes.extend(describe_unkept(changes));
        let mut changes = changes.iter().filter(|it| !it.is_of_folder() && it.unkept().is_none());
        for change in changes.by_ref().take(max_files) {
            match sessions.patch_of(std::slice::from_ref(change)) {
                Ok(patch) if patch.text.is_empty() => diff.notes.extend(patch.notes),
                Ok(patch) => diff.add(change.path.to_string(), &patch.text),
                Err(error) => diff.notes.push(format!("{} is left out ({error})", change.path)),
            }
        }
        if let more @ 1.. = changes.count() {
            diff.notes
                .push(format!("{} changed too. {PATCH_HINT}", pluralize(more as u64, "more file")));
        }
        diff
    }

    /// Builds the diff that the user decides on. None of it is cut, since they must see all that they allow.
    pub(crate) fn proposed(changes: &[ProposedChange]) -> Result<Self> {
        let mut diff = Self::default();
        for change in changes {
            let patch = Patch::proposed(change)?;
            let mut file = FileDiff::parse(change.path.clone(), &patch.text, Limits::NONE);
            let line_ends = |text: &Option<String>| text.as_ref().map(|it| it.contains("\r\n"));
            if line_ends(&change.before).zip(line_ends(&change.after)).is_some_and(|(a, b)| a != b)
            {
                file.remark = "line endings change".to_owned();
            }
            diff.files.push(file);
        }
        Ok(diff)
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && self.notes.is_empty()
    }

    fn add(&mut self, path: String, patch: &[u8]) {
        // One line more than is shown tells that the diff is cut.
        let limits = Limits { lines: MAX_LINES + 1, line_bytes: MAX_LINE_BYTES };
        let mut file = FileDiff::parse(path, patch, limits);
        if file.lines.len() > MAX_LINES {
            file.lines.truncate(MAX_LINES);
            self.notes.push(format!("{} is cut after {MAX_LINES} lines. {PATCH_HINT}", file.path));
        }
        self.files.push(file);
    }
}

/// How much of a file's diff is kept.
#[derive(Clone, Copy)]
struct Limits {
    lines: usize,
    line_bytes: usize,
}

impl Limits {
    const NONE: Self = Self { lines: usize::MAX, line_bytes: usize::MAX };
}

impl FileDiff {
    fn parse(path: String, patch: &[u8], limits: Limits) -> Self {
        let mut file = Self { path, ..Self::default() };
        // Holds the next old and new line numbers, once a hunk has begun.
        let mut numbers = None;
        for line in String::from_utf8_lossy(patch).lines() {
            if let Some(header) = line.strip_prefix("@@ ") {
                if numbers.replace(hunk_starts(header)).is_some() {
                    file.push(LineKind::Gap, 0, "", limits);
                }
            } else if let (Some([old, new]), Some((mark @ (" " | "+" | "-"), text))) =
                (&mut numbers, line.split_at_checked(1))
            {
                match mark {
                    "-" => file.push(LineKind::Removed, *old, text, limits),
                    "+" => file.push(LineKind::Added, *new, text, limits),
                    _ => file.push(LineKind::Same, *new, text, limits),
                }
                (*old, *new) = (*old + usize::from(mark != "+"), *new + usize::from(mark != "-"));
            } else if line.starts_with("new file") {
                file.remark = "new".to_owned();
            } else if line.starts_with("deleted file") {
                file.remark = "removed".to_owned();
            } else if line.starts_with("new mode") {
                file.remark = line.to_owned();
            } else if line.starts_with("diff ") {
                numbers = None;
            }
        }
        file
    }

    fn push(&mut self, kind: LineKind, number: usize, text: &str, limits: Limits) {
        self.added += usize::from(kind == LineKind::Added);
        self.removed += usize::from(kind == LineKind::Removed);
        if self.lines.len() < limits.lines {
            let (start, rest) = text.split_at(text.floor_char_boundary(limits.line_bytes));
            let text = format!("{start}{}", if rest.is_empty() { "" } else { "…" });
            self.lines.push(DiffLine { kind, number, text });
        }
    }
}

/// Names the changed paths that have no diff, in one line however many they are.
fn describe_unkept(changes: &[Change]) -> Option<String> {
    let has_backup = |change: &&Change| {
        matches!(change.unkept(), Some(Unkept::Ignored | Unkept::TooLarge | Unkept::Linked))
    };
    let (covered, uncovered): (Vec<_>, Vec<_>) =
        changes.iter().filter(|it| it.unkept().is_some()).partition(has_backup);
    let sentence = |start: &str, changes: Vec<&Change>| {
        let name = |it: &&Change| Some(format!("{} ({})", it.path, it.unkept()?));
        let mut names: Vec<_> = changes.iter().take(MAX_NAMED).filter_map(name).collect();
        names.extend(
            (changes.len() > MAX_NAMED).then(|| format!("{} more", changes.len() - MAX_NAMED)),
        );
        (!names.is_empty()).then(|| format!("{start}: {}.", names.join(", ")))
    };
    let sentences = [
        sentence("Also changed, and kept for undo with no diff", covered),
        sentence("Also changed, and not covered by undo", uncovered),
    ];
    sentences.into_iter().flatten().reduce(|first, second| format!("{first} {second}"))
}

/// Parses the old and new start lines from a hunk header such as `-3,7 +3,8 @@`.
fn hunk_starts(header: &str) -> [usize; 2] {
    let mut starts = header.split(' ').map(|range| range.get(1..)?.split(',').next()?.parse().ok());
    std::array::from_fn(|_| starts.next().flatten().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_that_look_like_a_header_are_lines() {
        let mut diff = Diff::default();
        let patch = "diff --git a/x b/x\n--- a/x\n+++ b/x\n@@ -4,2 +4,2 @@\n same\n--- old\n+++ new\n@@ -20,0 +21,1 @@\n+end\n\\ No newline at end of file\n";
        diff.add("x".to_owned(), patch.as_bytes());
        let lines: Vec<_> =
            diff.files[0].lines.iter().map(|it| (it.kind, it.number, &*it.text)).collect();
        let expected = [
            (LineKind::Same, 4, "same"),
            (LineKind::Removed, 5, "-- old"),
            (LineKind::Added, 5, "++ new"),
            (LineKind::Gap, 0, ""),
            (LineKind::Added, 21, "end"),
        ];
        assert_eq!(lines, expected);
        assert_eq!((diff.files[0].added, diff.files[0].removed), (2, 1));
    }

    #[test]
    fn only_a_diff_beyond_the_limit_is_said_to_be_cut() {
        for (lines, notes) in [(MAX_LINES, 0), (MAX_LINES + 1, 1)] {
            let mut diff = Diff::default();
            diff.add(
                "x".to_owned(),
                format!("@@ -0,0 +1,{lines} @@\n{}", "+a\n".repeat(lines)).as_bytes(),
            );
            assert_eq!((diff.files[0].lines.len(), diff.notes.len()), (MAX_LINES, notes));
        }
    }
}
