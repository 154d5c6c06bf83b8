//! `grep`, on ripgrep's matcher and searcher. The host walks and reads ahead meanwhile.

mod decoding;
mod literals;
mod report;
mod search;
mod spellings;

use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, SearcherBuilder};
use harness_sdk::files::{self, Kind, Walk, WalkOptions};
use harness_sdk::{Output, Result, bail, tool};
use schemars::JsonSchema;
use serde::Deserialize;

use self::report::{Report, Shown};
use self::search::Search;
use crate::{file, file_encoding};

const DEFAULT_RESULTS: usize = 200;
/// The longest line that can be searched.
const MAX_LINE_MIB: usize = 256;

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OutputMode {
    Content,
    FilesWithMatches,
}

/// Search files by regex, skipping what .gitignore covers.
#[tool(read_only)]
#[expect(clippy::too_many_arguments, reason = "the last ones are unlisted")]
pub fn grep(
    pattern: String,
    /// A file or folder.
    path: Option<String>,
    /// Only files like this, such as `*.{c,h}`.
    glob: Option<String>,
    ignore_case: Option<bool>,
    /// Lines around each match.
    context: Option<u16>,
    #[schemars(range(min = 1))] max_results: Option<usize>,
    before: Option<u16>,
    after: Option<u16>,
    line_numbers: Option<bool>,
    multiline: Option<bool>,
    case_sensitive: Option<bool>,
    output_mode: Option<OutputMode>,
    raw: Option<bool>,
) -> Result<Output> {
    // Lines are always numbered.
    let _ = line_numbers;
    if multiline == Some(true) {
        bail!("A pattern matches within one line. Search for one line, with context.");
    } else if ignore_case.is_some() && ignore_case == case_sensitive {
        bail!("ignore_case and case_sensitive disagree. Give only one.");
    }
    let ignore_case = ignore_case.unwrap_or(case_sensitive == Some(false));
    let lists_files = output_mode == Some(OutputMode::FilesWithMatches);
    let [before, after] =
        [before, after].map(|it| it.or(context).filter(|_| !lists_files).map_or(0, usize::from));
    let shown = match before + after {
        _ if lists_files => Shown::Paths,
        0 => Shown::Matches,
        _ => Shown::Context,
    };
    let (path, globs) = match (file::given(path), file::given(glob)) {
        (path, Some(glob)) => {
            let (folder, glob) = crate::glob::locate(path, &glob)?;
            (folder, vec![glob])
        }
        (path, None) => (path.unwrap_or_else(|| ".".to_owned()), Vec::new()),
    };
    let target = files::stat(&path)?;
    // Started first, so that it runs while the pattern compiles.
    let options = WalkOptions {
        contents: true,
        globs,
        containing: literals::in_any_file(&pattern, ignore_case, file_encoding::all_remembered),
        ..WalkOptions::default()
    };
    let walk = (target.kind == Kind::Folder).then(|| Walk::start(&path, &options)).transpose()?;

    let matcher = matcher(&pattern, ignore_case)?;
    let searcher = SearcherBuilder::new()
        // A file that is named is searched whatever it holds.
        .binary_detection(if walk.is_some() {
            BinaryDetection::quit(0)
        } else {
            BinaryDetection::none()
        })
        .before_context(before)
        .after_context(after)
        .heap_limit(Some(MAX_LINE_MIB << 20))
        .build();
    let report = Report::new(&matcher, max_results.unwrap_or(DEFAULT_RESULTS), shown);
    let mut search = Search { matcher: &matcher, searcher, report, raw: raw == Some(true) };
    match walk {
        Some(walk) => search.all(walk),
        None => search.file(target.path)?,
    }
    Ok(search.report.finish())
}

fn matcher(pattern: &str, ignore_case: bool) -> Result<RegexMatcher> {
    let mut builder = RegexMatcherBuilder::new();
    // In this order, so that `$` matches before a CRLF while lines still end at LF.
    builder.multi_line(true).crlf(true).line_terminator(Some(b'\n')).case_insensitive(ignore_case);
    builder.build(pattern).map_err(|error| {
        // Its own message shows the pattern inside a group that the caller did not write.
        let plain = regex_syntax::ast::parse::Parser::new().parse(pattern).err();
        let error = plain.map_or_else(|| error.to_string(), |it| it.to_string());
        format!("The pattern is not valid: {error}\nIt matches within one line. Put a backslash before any of ()[]{{}}.*+?|^$ that you mean as text.").into()
    })
}
