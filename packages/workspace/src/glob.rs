//! `glob`.

use harness_sdk::files::{Kind, Walk, WalkOptions};
use harness_sdk::{Result, tool};

use crate::file;
use crate::skipped::Skipped;

const DEFAULT_RESULTS: usize = 500;

/// Find files by name, skipping what .gitignore covers. `*.rs` matches at any depth,
/// `src/**/*.{js,ts}` below src, `./*` only at the top.
#[tool(read_only)]
pub fn glob(
    pattern: String,
    /// The folder to search; by default the project.
    path: Option<String>,
    #[schemars(range(min = 1))] max_results: Option<usize>,
) -> Result<String> {
    let (folder, pattern) = locate(file::given(path), &pattern);
    let limit = max_results.unwrap_or(DEFAULT_RESULTS);
    let mut walk =
        Walk::start(&folder, &WalkOptions { globs: vec![pattern], ..WalkOptions::default() })?;
    let (mut listing, is_cut) = list(&mut walk, limit);
    if is_cut {
        listing += &format!(
            "[Stopped at {limit} files; there are more. Narrow the pattern, or raise max_results.]\n"
        );
    } else if listing.is_empty() {
        listing += "No files match.\n";
    }
    Ok(listing + &Skipped::by(&walk).note())
}

/// The first `limit` paths of a walk, one a line, and whether there are more.
pub fn list(walk: &mut Walk, limit: usize) -> (String, bool) {
    let mut listing = String::new();
    for entry in walk.by_ref().take(limit) {
        listing
            .extend([entry.path.as_str(), if entry.kind == Kind::Folder { "/\n" } else { "\n" }]);
    }
    (listing, walk.next().is_some())
}

/// The folder to walk, and the pattern relative to it. Models also write a pattern that is
/// absolute, or that repeats the folder.
pub fn locate(folder: Option<String>, pattern: &str) -> (String, String) {
    let folder = folder.unwrap_or_else(|| ".".to_owned());
    if let Some(below) =
        pattern.strip_prefix(folder.trim_end_matches('/')).and_then(|rest| rest.strip_prefix('/'))
    {
        return (folder, format!("./{below}"));
    }
    let literal = &pattern[..pattern.find(['*', '?', '[', '{']).unwrap_or(pattern.len())];
    match literal.rfind('/') {
        Some(slash) if pattern.starts_with('/') => {
            (pattern[..=slash].to_owned(), format!(".{}", &pattern[slash..]))
        }
        _ => (folder, pattern.to_owned()),
    }
}
