//! `Grep`.

use harness_sdk::{Result, bail, tool};
use serde_json::json;

use crate::DEFAULT_MAX_CHARS;
use crate::call::{Target, tagged, target};
use crate::pattern::anchored;
use crate::report::Report;
use crate::text::{Listing, given};

const GREP: Target = target("workspace", "grep");
const DEFAULT_RESULTS: usize = 100;
const EVERY_FILE: &str = "**/*";

/// Search text files with a regular expression, skipping what .gitignore covers.
#[tool(read_only)]
pub fn Grep(
    pattern: String,
    /// A file or folder. By default the project.
    path: Option<String>,
    /// Which files of a folder: `*.md` only at the top, `**/*.md` at any depth.
    glob: Option<String>,
    /// Default false.
    case_sensitive: Option<bool>,
    /// Default 100.
    #[schemars(range(min = 1))]
    max_results: Option<usize>,
    /// Default 16384.
    #[schemars(range(min = 1))]
    max_chars: Option<usize>,
) -> Result<String> {
    tagged("Grep", || {
        let pattern = pattern.trim();
        if pattern.is_empty() {
            bail!("The pattern is empty. Give a regular expression.");
        }
        let root = given(path).unwrap_or_else(|| ".".to_owned());
        let glob = given(glob).map_or_else(|| EVERY_FILE.to_owned(), |it| it.trim().to_owned());
        let case_sensitive = case_sensitive.unwrap_or(false);
        let search = |glob: Option<String>| {
            GREP.text(json!({
                "pattern": pattern,
                "path": root,
                "glob": glob,
                "ignore_case": !case_sensitive,
                "max_results": max_results.unwrap_or(DEFAULT_RESULTS),
            }))
        };
        let result = match search((glob != EVERY_FILE).then(|| anchored(&glob))) {
            // A file that is named is searched whatever the glob says.
            Err(error) if is_about_a_file(error.message()) => search(None),
            result => result,
        }?;

        let Listing { lines, notes, has_more } = Listing::parse(&result);
        let matches = fitting(&lines, max_chars.unwrap_or(DEFAULT_MAX_CHARS));
        let left_out = lines.len() - matches.len();
        let advice =
            format!("Matches that do not fit: {left_out}. Narrow the search, or raise max_chars.");
        Ok(Report::default()
            .field("root", &root)
            .field("pattern", pattern)
            .field("glob", &glob)
            .field("case_sensitive", case_sensitive)
            .field("match_count", matches.len())
            .field("truncated", has_more || left_out > 0)
            .notes(notes)
            .notes((left_out > 0).then_some(advice))
            .with_body("results", &matches.join("\n")))
    })
}

fn is_about_a_file(error: &str) -> bool {
    ["not a folder", "not a directory"].iter().any(|it| error.to_lowercase().contains(it))
}

/// Returns the first lines that fit in `max_chars`, each as `path:number: text`.
fn fitting(lines: &[&str], max_chars: usize) -> Vec<String> {
    let mut used = 0;
    let fits = |line: &String| {
        used += line.chars().count() + 1;
        used - 1 <= max_chars
    };
    lines.iter().map(|line| with_space_after_number(line)).take_while(fits).collect()
}

fn with_space_after_number(line: &str) -> String {
    let number_ends = |(colon, _): (usize, &str)| {
        let (number, _) = line[colon + 1..].split_once(':')?;
        number.parse::<u64>().ok().map(|_| colon + number.len() + 2)
    };
    match line.match_indices(':').find_map(number_ends) {
        Some(end) => format!("{} {}", &line[..end], &line[end..]),
        None => line.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_matches_are_kept() {
        let lines = ["a:b:12:x:3:", "c:1:"];
        assert_eq!(fitting(&lines, 18), ["a:b:12: x:3:", "c:1: "]);
        assert_eq!(fitting(&lines, 17), ["a:b:12: x:3:"]);
    }
}
