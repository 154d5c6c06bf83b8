//! `Glob`.

use std::collections::BTreeSet;

use harness_sdk::{Result, bail, tool};
use serde_json::json;

use crate::call::{Target, tagged, target};
use crate::pattern::{self, anchored};
use crate::report::Report;
use crate::text::{Listing, given};

const GLOB: Target = target("workspace", "glob");
const DEFAULT_RESULTS: usize = 200;
/// Folders are found through at most this many of the files in them.
const MAX_FILES_FOR_FOLDERS: usize = 100_000;
const EMPTY_FOLDERS: &str = "A folder is listed only if it holds a file that is not skipped.";

/// Find files by a glob pattern, skipping what .gitignore covers.
#[tool(read_only)]
pub fn Glob(
    /// `*.md` matches only at the top, and `**/*.md` at any depth.
    pattern: String,
    /// The folder to search. By default the project.
    path: Option<String>,
    /// List folders too. Default false.
    include_dirs: Option<bool>,
    /// Default 200.
    #[schemars(range(min = 1))]
    max_results: Option<usize>,
) -> Result<String> {
    tagged("Glob", || {
        let pattern = pattern.trim();
        if pattern.is_empty() {
            bail!("The pattern is empty. Give one such as **/*.py.");
        }
        let root = given(path).unwrap_or_else(|| ".".to_owned());
        let include_dirs = include_dirs.unwrap_or(false);
        let limit = max_results.unwrap_or(DEFAULT_RESULTS);
        let folders =
            if include_dirs { Folders::matching(&root, pattern) } else { Folders::default() };

        let result = find(&root, &anchored(pattern), limit)?;
        // A pattern that ends in a slash matches only folders. The search has still checked it.
        let result = if pattern.ends_with('/') { "" } else { &result };
        let Listing { lines: mut paths, mut notes, has_more } = Listing::parse(result);
        paths.extend(folders.paths.iter().map(String::as_str));
        paths.sort_by(|a, b| a.split('/').cmp(b.split('/')));
        let is_truncated = has_more || folders.has_more || paths.len() > limit;
        if is_truncated && !has_more {
            notes.push("There may be more. Narrow the pattern, or raise max_results.");
        }
        paths.truncate(limit);
        Ok(Report::default()
            .field("root", &root)
            .field("pattern", pattern)
            .field("include_dirs", include_dirs)
            .field("match_count", paths.len())
            .field("truncated", is_truncated)
            .notes(notes)
            .notes(include_dirs.then_some(EMPTY_FOLDERS))
            .with_body("results", &paths.join("\n")))
    })
}

fn find(folder: &str, pattern: &str, limit: usize) -> Result<String> {
    GLOB.text(json!({"pattern": pattern, "path": folder, "max_results": limit}))
}

/// The folders that match a pattern. `glob` lists only files, so they are taken from those paths.
#[derive(Default)]
struct Folders {
    paths: BTreeSet<String>,
    has_more: bool,
}

impl Folders {
    fn matching(root: &str, pattern: &str) -> Self {
        let (literal, pattern) = pattern::split_literal_folders(pattern.trim_end_matches('/'));
        let root =
            if literal.starts_with('/') { literal.to_owned() } else { format!("{root}/{literal}") };
        // A folder that is not there has no matches. The search for files reports any other error.
        let result =
            find(&root, &format!("./{pattern}/**"), MAX_FILES_FOR_FOLDERS).unwrap_or_default();
        let Listing { lines: files, has_more, .. } = Listing::parse(&result);
        let start = files.first().map_or(0, |file| length_of_root(&root, file));
        let folders =
            files.iter().flat_map(|file| file.match_indices('/').map(|(at, _)| &file[..at]));
        let folders: BTreeSet<_> = folders.collect();
        let is_match = |it: &&str| it.get(start..).is_some_and(|it| pattern::matches(pattern, it));
        Self { paths: folders.into_iter().filter(is_match).map(str::to_owned).collect(), has_more }
    }
}

/// Returns how many bytes of `file` name `root`. `glob` resolves symlinks and shortens paths in the
/// project, so this looks for the end of `file` that leads from `root` to it.
fn length_of_root(root: &str, file: &str) -> usize {
    let leads_to_file = |start: &usize| {
        let found = find(root, &format!("./{}", pattern::escaped(&file[*start..])), 1);
        found.is_ok_and(|found| Listing::parse(&found).lines == [file])
    };
    let mut starts = file.rmatch_indices('/').map(|(at, _)| at + 1);
    if root == "./" { 0 } else { starts.find(leads_to_file).unwrap_or(0) }
}
