//! Names changed files in one short line.

use std::fmt;

const MAX_NAMED: usize = 8;
/// More ignored files than this are most likely a cache, which would drown the files that matter.
const MAX_IGNORED_NAMED: usize = 2;

/// Displays as the first few names, and a count of the rest.
#[derive(Debug)]
pub struct ChangedNames {
    plain: Vec<String>,
    ignored: Vec<String>,
    unlisted: usize,
}

impl ChangedNames {
    pub fn new(plain: Vec<String>, ignored: Vec<String>) -> Self {
        Self { plain, ignored, unlisted: 0 }
    }

    /// Adds files that come after the listed ones, and whose names are not known.
    pub fn and_more(self, unlisted: usize) -> Self {
        Self { unlisted, ..self }
    }
}

impl fmt::Display for ChangedNames {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { plain, ignored, unlisted } = self;
        let (names, counted) = match ignored.len() > MAX_IGNORED_NAMED {
            true => (plain.clone(), ignored.len() + unlisted),
            false => ([&plain[..], ignored].concat(), 0),
        };
        let mut parts = names[..names.len().min(MAX_NAMED)].to_vec();
        let more = plain.len() + ignored.len() + unlisted - parts.len() - counted;
        parts.extend((more > 0).then(|| format!("and {more} more")));
        parts.extend((counted > 0).then(|| format!("{counted} ignored files")));
        formatter.write_str(&if parts.is_empty() { "no file".to_owned() } else { parts.join(", ") })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_few_ignored_files_are_named_and_many_are_counted() {
        let names = |text: &str| text.chars().map(String::from).collect();
        for (plain, ignored, unlisted, line) in [
            ("", "", 0, "no file"),
            ("a", "xy", 0, "a, x, y"),
            ("a", "xyz", 2, "a, 5 ignored files"),
            ("abcdefghi", "", 2, "a, b, c, d, e, f, g, h, and 3 more"),
            ("abcdefghi", "xyz", 0, "a, b, c, d, e, f, g, h, and 1 more, 3 ignored files"),
        ] {
            let shown = ChangedNames::new(names(plain), names(ignored)).and_more(unlisted);
            assert_eq!(shown.to_string(), line);
        }
    }
}
