//! Reads a unified diff. The counts in a hunk's header are often wrong, so a hunk ends where the
//! next thing starts. A line that fits nowhere is an error: to pass over it could drop a change.

use harness_sdk::{Error, Result, bail};

use super::header;

#[derive(Debug, Default)]
pub struct FilePatch {
    /// `None` for a file that is created.
    pub old: Option<String>,
    /// `None` for a file that is deleted.
    pub new: Option<String>,
    pub is_rename: bool,
    /// Whether the hunks are the whole new content of a file that exists.
    pub replaces_whole: bool,
    pub executable: Option<bool>,
    pub hunks: Vec<Hunk>,
}

#[derive(Debug, Default)]
pub struct Hunk {
    /// The first old line, as the header has it.
    pub stated_line: Option<usize>,
    /// Lines that come before the hunk, in order.
    pub anchors: Vec<String>,
    /// Whether the hunk is said to end where the file does.
    pub is_at_end: bool,
    pub lines: Vec<Line>,
}

#[derive(Debug)]
pub struct Line {
    pub role: Role,
    pub text: String,
    /// Whether "\ No newline at end of file" follows it.
    pub is_unterminated: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Context,
    Removed,
    Added,
}

impl Hunk {
    /// Takes note of a line such as "\ No newline at end of file".
    pub fn mark_unterminated(&mut self) {
        self.lines.last_mut().into_iter().for_each(|last| last.is_unterminated = true);
    }
}

impl Line {
    /// Returns `None` for what is no line of a hunk.
    pub fn parse(line: &str) -> Option<Self> {
        let (role, text) = match line.split_at_checked(1) {
            Some(("-", text)) => (Role::Removed, text),
            Some(("+", text)) => (Role::Added, text),
            Some((" ", text)) => (Role::Context, text),
            // An editor has trimmed the space of an empty line.
            _ if line.trim_end_matches('\r').is_empty() => (Role::Context, ""),
            _ => return None,
        };
        Some(Self { role, text: text.to_owned(), is_unterminated: false })
    }
}

/// Returns the first old line that a hunk's header states.
pub fn stated_line(header: &str) -> Option<usize> {
    range(header, '-').map(|(start, _)| start)
}

/// Returns the start and the count of the range with this sign in a hunk's header.
fn range(header: &str, sign: char) -> Option<(usize, isize)> {
    let range = header.split_whitespace().take(2).find_map(|word| word.strip_prefix(sign))?;
    let (start, count) = range.split_once(',').unwrap_or((range, "1"));
    Some((start.parse().ok()?, count.parse().ok()?))
}

impl FilePatch {
    /// Whether it is a creation in all but its old name.
    pub fn only_adds_to_nothing(&self) -> bool {
        matches!(self.hunks.as_slice(), [hunk] if hunk.stated_line == Some(0) && hunk.lines.iter().all(|line| line.role == Role::Added))
    }
}

pub fn parse(patch: &str) -> Result<Vec<FilePatch>> {
    // A CR is part of the content only if the diff's own lines have none.
    let is_crlf = patch
        .split('\n')
        .any(|line| (line.starts_with("@@") || line.starts_with("--- ")) && line.ends_with('\r'));
    let lines = patch.trim_start_matches('\u{FEFF}').split_terminator('\n');
    let mut parser = Parser {
        lines: lines
            .map(|line| if is_crlf { line.strip_suffix('\r').unwrap_or(line) } else { line })
            .collect(),
        at: 0,
    };

    parser.skip_prose()?;
    let mut files = Vec::<FilePatch>::new();
    while let Some(file) = parser.file()? {
        match files.iter_mut().find(|earlier| {
            file.old == file.new && earlier.old == file.old && earlier.new == file.new
        }) {
            Some(earlier) => earlier.hunks.extend(file.hunks),
            None => files.push(file),
        }
    }
    if files.is_empty() {
        bail!("This is not a unified diff. {SHAPE}");
    }
    Ok(files)
}

const SHAPE: &str = "Start each file with `--- a/PATH` and `+++ b/PATH`, each hunk with `@@ -1,3 +1,4 @@`, and each of its lines with a space, - or +.";

struct Parser<'a> {
    lines: Vec<&'a str>,
    at: usize,
}

impl<'a> Parser<'a> {
    fn peek(&self) -> Option<&'a str> {
        self.lines.get(self.at).copied()
    }

    fn take(&mut self, prefix: &str) -> Option<&'a str> {
        self.peek()?.strip_prefix(prefix).inspect(|_| self.at += 1)
    }

    /// The names, if the next two lines are a file's header.
    fn names(&self) -> Option<(Option<String>, Option<String>)> {
        Some(header::names(
            self.peek()?.strip_prefix("--- ")?,
            self.lines.get(self.at + 1)?.strip_prefix("+++ ")?,
        ))
    }

    /// What comes before a commit's first file, such as its message, is not part of the diff.
    fn skip_prose(&mut self) -> Result<()> {
        while let Some(line) = self.peek().filter(|line| {
            !line.starts_with("diff --git ") && !line.starts_with("@@") && self.names().is_none()
        }) {
            if line.starts_with("*** ") && line.contains(" File: ") {
                return Err(self.unexpected(line));
            }
            self.at += 1;
        }
        Ok(())
    }

    fn unexpected(&self, line: &str) -> Error {
        format!(
            "Line {} of the patch, {line:?}, is not part of a unified diff. {SHAPE}",
            self.at + 1
        )
        .into()
    }

    fn file(&mut self) -> Result<Option<FilePatch>> {
        while self.peek().is_some_and(|line| {
            line.trim().is_empty() || is_between_files(line) && !line.starts_with("diff --git ")
        }) {
            self.at += 1;
        }
        if self.is_at_signature() {
            self.skip_prose()?;
        }
        let Some(line) = self.peek() else { return Ok(None) };
        let mut file = match self.take("diff --git ") {
            Some(both) => self.git_header(both)?,
            None if self.names().is_some() => FilePatch::default(),
            None => return Err(self.unexpected(line)),
        };
        // After a git header that is a whole change by itself, other names start the next file.
        let is_whole =
            file.is_rename || file.executable.is_some() || file.old.is_some() != file.new.is_some();
        if let Some((old, new)) =
            self.names().filter(|(old, new)| !is_whole || (old, new) == (&file.old, &file.new))
        {
            file.is_rename |= header::is_move(self.lines[self.at], self.lines[self.at + 1]);
            (file.old, file.new) = (old, new);
            self.at += 2;
        }
        while let Some(ranges) = self.take("@@") {
            file.hunks.push(self.hunk(ranges));
        }
        Ok(Some(file))
    }

    fn git_header(&mut self, both: &str) -> Result<FilePatch> {
        let name = header::git_name(both);
        let mut file = FilePatch { old: name.clone(), new: name, ..FilePatch::default() };
        let is_executable = |mode: &str| match mode.trim() {
            "100644" => Ok(false),
            "100755" => Ok(true),
            _ => Err(format!(
                "The patch for {both} has the mode {mode}. Only regular files can be patched."
            )),
        };
        loop {
            if let Some(mode) = self.take("new file mode ") {
                (file.old, file.executable) = (None, Some(is_executable(mode)?));
            } else if let Some(mode) = self.take("new mode ") {
                file.executable = Some(is_executable(mode)?);
            } else if self.take("deleted file mode ").is_some() {
                file.new = None;
            } else if let Some(old) = self.take("rename from ") {
                (file.old, file.is_rename) = (Some(header::name(old)), true);
            } else if let Some(new) = self.take("rename to ") {
                file.new = Some(header::name(new));
            } else if ["Binary files ", "GIT binary patch", "copy from "]
                .iter()
                .any(|prefix| self.take(prefix).is_some())
            {
                bail!(
                    "The patch for {both} is binary, or a copy. Only changes to text can be applied."
                );
            } else if !["index ", "old mode ", "similarity index ", "dissimilarity index "]
                .iter()
                .any(|prefix| self.take(prefix).is_some())
            {
                return Ok(file);
            }
        }
    }

    fn hunk(&mut self, ranges: &str) -> Hunk {
        let mut hunk = Hunk { stated_line: stated_line(ranges), ..Hunk::default() };
        let count = |sign| range(ranges, sign).map_or(0, |(_, count)| count);
        let mut left = (count('-'), count('+'));
        while let Some(text) = self.peek().filter(|_| !self.ends_hunk(left)) {
            match Line::parse(text) {
                Some(line) => {
                    left.0 -= isize::from(line.role != Role::Added);
                    left.1 -= isize::from(line.role != Role::Removed);
                    hunk.lines.push(line);
                }
                None if text.starts_with('\\') => hunk.mark_unterminated(),
                None => break,
            }
            self.at += 1;
        }
        // Empty lines at its end only set the hunk apart, unless its counts add up with them.
        let empty = self.lines[..self.at]
            .iter()
            .rev()
            .take_while(|line| line.trim_end_matches('\r').is_empty())
            .count();
        let uncounted =
            usize::try_from(-left.0).ok().filter(|&beyond| left.0 == left.1 && beyond <= empty);
        hunk.lines.truncate(hunk.lines.len() - uncounted.unwrap_or(empty));
        hunk
    }

    /// To remove "-- a" and add "++ b" looks like a header. The counts and the names tell which it is.
    fn ends_hunk(&self, left: (isize, isize)) -> bool {
        let Some((old, new)) = self.names() else { return left.0 <= 0 && self.is_at_signature() };
        let hunk_follows = self.lines.get(self.at + 2).is_some_and(|line| line.starts_with("@@"));
        old == new || old.is_none() || new.is_none() || (hunk_follows && left != (1, 1))
    }

    /// `git format-patch` ends in "-- " and its own version.
    fn is_at_signature(&self) -> bool {
        self.peek() == Some("-- ")
            && self
                .lines
                .get(self.at + 1)
                .is_some_and(|line| line.starts_with(|first: char| first.is_ascii_digit()))
    }
}

fn is_between_files(line: &str) -> bool {
    ["```", "diff ", "Index: ", "====="].iter().any(|prefix| line.starts_with(prefix))
}
