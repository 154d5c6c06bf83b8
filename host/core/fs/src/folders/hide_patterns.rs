//! The `hide` setting, whose patterns hide more files or, with `!`, unhide some.

use std::path::Path;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::FoldersError;
use super::pattern_budget::PatternBudget;

#[derive(Debug)]
pub(super) struct HidePatterns {
    lines: Vec<String>,
    matcher: Gitignore,
}

impl HidePatterns {
    pub(super) fn new(lines: &[String]) -> Result<Self, FoldersError> {
        let patterns = lines.iter().map(String::as_str);
        PatternBudget::ignoring_case().spend(patterns).map_err(FoldersError::HideTooLarge)?;
        let mut matcher = GitignoreBuilder::new("");
        matcher.case_insensitive(true)?.allow_unclosed_class(false);
        for line in lines {
            matcher.add_line(None, line)?;
        }
        Ok(Self { lines: lines.to_vec(), matcher: matcher.build()? })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.matcher.is_empty()
    }

    /// Returns whether the patterns hide a file, or `None` if none matches. `names` are the file's
    /// paths relative to each folder that the patterns apply in. As in git, the last match decides.
    pub(super) fn hides<'a>(&self, names: impl Iterator<Item = &'a Path>) -> Option<bool> {
        let matches = names.filter_map(|name| self.matcher.matched(name, true).inner().copied());
        let position = |pattern: &str| self.lines.iter().rposition(|it| it.trim_end() == pattern);
        matches.max_by_key(|glob| position(glob.original())).map(|glob| !glob.is_whitelist())
    }
}
