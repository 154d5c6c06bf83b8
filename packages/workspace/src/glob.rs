//! `glob`.

use harness_sdk::files::{self, Kind, Walk, WalkOptions};
use harness_sdk::{Result, tool};

use crate::file;
use crate::skipped::Skipped;

const DEFAULT_RESULTS: usize = 500;

/// Find files by name, skipping what .gitignore covers. `*.rs` matches at any depth,
/// `src/**/*.{js,ts}` below src, `./*` only at the top.
#[tool(read_only)]
pub fn glob(
    pattern: String,
    /// A folder.
    path: Option<String>,
    #[schemars(range(min = 1))] max_results: Option<usize>,
) -> Result<String> {
    let is_folder = |it: files::Metadata| it.kind == Kind::Folder;
    let named = format!("{}/{pattern}", file::given(path.clone()).as_deref().unwrap_or("."));
    let hint = format!(
        "No files match. That is a folder: {}/** lists its files.\n",
        pattern.trim_end_matches('/')
    );
    let (folder, pattern) = locate(file::given(path), &pattern)?;
    let limit = max_results.unwrap_or(DEFAULT_RESULTS);
    let mut walk =
        Walk::start(&folder, &WalkOptions { globs: vec![pattern], ..WalkOptions::default() })?;
    let (mut listing, is_cut) = list(&mut walk, limit);
    if is_cut {
        listing += &format!(
            "[Stopped at {limit} files; there are more. Narrow the pattern, or raise max_results.]\n"
        );
    } else if listing.is_empty() && files::stat(&named).is_ok_and(is_folder) {
        return Ok(hint);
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

/// The folder to walk, and the pattern relative to it. Folders that the pattern spells out are
/// entered like a `path`, so they may be ignored, linked, or have `[` in their name.
pub fn locate(folder: Option<String>, pattern: &str) -> Result<(String, String)> {
    let folder = files::stat(folder.as_deref().unwrap_or("."))?.path;
    if pattern.starts_with('!') {
        return Ok((folder, pattern.trim_end_matches('/').to_owned()));
    }
    let pattern = if pattern.ends_with('/') { format!("{pattern}**") } else { pattern.to_owned() };
    for (slash, _) in pattern.rmatch_indices('/') {
        let (spelt, rest) = (&pattern[..=slash], &pattern[slash..]);
        // Models also write a pattern that is absolute, or that repeats the folder.
        let below = (!spelt.starts_with('/')).then(|| format!("{folder}/{spelt}"));
        let whole = (below.is_none()
            || spelt.trim_start_matches("./").starts_with(&format!("{folder}/")))
        .then(|| spelt.to_owned());
        for candidate in below.into_iter().chain(whole) {
            if let Some(found) = file::find(&candidate)?.filter(|found| found.kind == Kind::Folder)
            {
                return Ok((found.path, format!(".{rest}")));
            }
        }
    }
    Ok((folder, pattern))
}
