//! Formats changes as a patch that `git apply` accepts.

use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::time::{Duration, Instant};

use harness_base::ProposedChange;
use similar::{Algorithm, ChangeTag};

use crate::{Change, FilePath, Store, Unkept, Version, large, store};

const CONTEXT_LINES: usize = 3;
/// The time limit for diffing one file. After it the hunks are still correct, but may not be
/// minimal.
const DIFF_TIMEOUT: Duration = Duration::from_secs(1);
const LINK_MODE: &str = "120000";

/// A unified diff in git's format.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Patch {
    /// The diff. It is bytes because a file need not be UTF-8.
    pub text: Vec<u8>,
    /// One line for each file that the patch omits, or for which it includes unrelated changes. Ignored
    /// files share one line.
    pub notes: Vec<String>,
}

/// A file's git mode and content, or `None` if there is no file.
type Side = Option<(&'static str, Vec<u8>)>;

impl Store {
    pub fn patch<'a>(&self, changes: impl IntoIterator<Item = &'a Change>) -> io::Result<Patch> {
        let mut patch = Patch::default();
        let mut ignored = Vec::new();
        for change in changes {
            if matches!(change.unkept(), Some(Unkept::Ignored | Unkept::Rebuildable)) {
                ignored.push(change.path.to_string());
                continue;
            } else if let Some(why) =
                change.unkept().or(is_linked(change).then_some(Unkept::Linked))
            {
                patch.notes.push(format!("{} is left out ({why})", change.path));
                continue;
            }
            let (old, new) = (self.side(change.before)?, self.side(change.after)?);
            let is_link = |side: &Side| side.as_ref().map(|(mode, _)| *mode == LINK_MODE);
            if old.iter().chain(&new).any(|(_, content)| content.contains(&0)) {
                patch.notes.push(format!("{} is left out (binary)", change.path));
            } else if is_link(&old).zip(is_link(&new)).is_some_and(|(old, new)| old != new) {
                write_file(&mut patch.text, &change.path, &old, &None)?;
                write_file(&mut patch.text, &change.path, &None, &new)?;
            } else if old != new {
                write_file(&mut patch.text, &change.path, &old, &new)?;
            }
        }
        if !ignored.is_empty() {
            patch.notes.push(format!("what is ignored is left out: {}", ignored.join(", ")));
        }
        Ok(patch)
    }

    /// Returns the file's text before and after `change`. Returns `None` unless each side is UTF-8
    /// text or absent.
    pub fn texts(&self, change: &Change) -> Option<[Option<String>; 2]> {
        let text = |version| match version {
            _ if is_linked(change) => None,
            None => Some(None),
            Some(Version::File { sha256, .. }) => String::from_utf8(self.get(sha256).ok()?)
                .ok()
                .filter(|it| !it.contains('\0'))
                .map(Some),
            Some(_) => None,
        };
        Some([text(change.before)?, text(change.after)?])
    }

    fn side(&self, version: Option<Version>) -> io::Result<Side> {
        Ok(match version {
            Some(Version::File { sha256, mode }) => {
                Some((if mode & 0o100 == 0 { "100644" } else { "100755" }, self.get(sha256)?))
            }
            Some(Version::Link { sha256 }) => Some((LINK_MODE, self.get(sha256)?)),
            _ => None,
        })
    }
}

impl Patch {
    /// Formats a change that waits for the user's answer.
    pub fn proposed(
        ProposedChange { path, before, after, .. }: &ProposedChange,
    ) -> io::Result<Self> {
        let [old, new] = [before, after].map(|text| Some(("100644", text.clone()?.into_bytes())));
        let mut patch = Self::default();
        write_file(&mut patch.text, &FilePath(path.into()), &old, &new)?;
        Ok(patch)
    }
}

/// Returns whether a side was kept without being read, and so may be of any size.
fn is_linked(change: &Change) -> bool {
    change.before.iter().chain(&change.after).filter_map(store::content_of).any(large::is_id)
}

fn write_file(out: &mut Vec<u8>, path: &FilePath, old: &Side, new: &Side) -> io::Result<()> {
    let (a, b) = (quoted("a/", path), quoted("b/", path));
    writeln!(out, "diff --git {a} {b}")?;
    match (old, new) {
        (None, Some((mode, _))) => writeln!(out, "new file mode {mode}")?,
        (Some((mode, _)), None) => writeln!(out, "deleted file mode {mode}")?,
        (Some((old, _)), Some((new, _))) if old != new => {
            writeln!(out, "old mode {old}\nnew mode {new}")?
        }
        _ => {}
    }
    let [old_lines, new_lines] = [old, new].map(|side| {
        side.iter()
            .flat_map(|(_, content)| content.split_inclusive(|byte| *byte == b'\n'))
            .collect::<Vec<_>>()
    });
    if old_lines == new_lines {
        return Ok(());
    }
    // Git ends a name that contains a space with a tab.
    let named = |side: &Side, name: String| match side {
        None => "/dev/null".to_owned(),
        Some(_) if name.contains(' ') => name + "\t",
        Some(_) => name,
    };
    writeln!(out, "--- {}\n+++ {}", named(old, a), named(new, b))?;

    let deadline = Some(Instant::now() + DIFF_TIMEOUT);
    let edits =
        similar::capture_diff_slices_deadline(Algorithm::Myers, &old_lines, &new_lines, deadline);
    let mut lines_before = [0, 0];
    for hunk in similar::group_diff_ops(edits, CONTEXT_LINES) {
        let lengths = hunk.iter().fold([0, 0], |[old, new], it| {
            [old + it.old_range().len(), new + it.new_range().len()]
        });
        if let Some(first) = hunk.first().filter(|first| first.tag() == similar::DiffTag::Equal) {
            lines_before = [first.old_range().start, first.new_range().start];
        }
        let [old, new] = [0, 1]
            .map(|side| format!("{},{}", lines_before[side] + lengths[side].min(1), lengths[side]));
        writeln!(out, "@@ -{old} +{new} @@")?;
        for line in hunk.iter().flat_map(|edit| edit.iter_changes(&old_lines, &new_lines)) {
            out.push(match line.tag() {
                ChangeTag::Equal => b' ',
                ChangeTag::Delete => b'-',
                ChangeTag::Insert => b'+',
            });
            out.extend(line.value());
            if !line.value().ends_with(b"\n") {
                out.extend(b"\n\\ No newline at end of file\n");
            }
        }
    }
    Ok(())
}

/// Quotes a name that is not plain ASCII, as git does.
fn quoted(prefix: &str, FilePath(path): &FilePath) -> String {
    let is_plain = |byte: &u8| (b' '..=b'~').contains(byte) && !br#""\"#.contains(byte);
    let name = path.as_os_str().as_bytes();
    let letter = |byte: &u8| {
        if is_plain(byte) { char::from(*byte).to_string() } else { format!("\\{byte:03o}") }
    };
    let quote = if name.iter().all(is_plain) { "" } else { "\"" };
    format!("{quote}{prefix}{}{quote}", name.iter().map(letter).collect::<String>())
}
