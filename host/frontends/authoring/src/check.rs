//! Compares what came of a call with what its case expects.

use std::collections::BTreeMap;
use std::path::Path;

use harness_base::Result;
use harness_fs::Digest;
use harness_tool::Part;
use serde_json::Value;

use crate::case::{Case, Expectation, ExpectedFile};

const QUOTED_CHARS: usize = 2000;

/// The contents of a project's files, by relative path.
pub(crate) type Files = BTreeMap<String, Vec<u8>>;

/// What came of a call.
#[derive(Debug)]
pub(crate) struct Actual {
    pub(crate) result: Result<String, String>,
    pub(crate) files_before: Files,
    pub(crate) files: Files,
}

/// Reads every plain file beneath `project`. No symlink is followed, since a tool may have made it.
pub(crate) fn files_in(project: &Path) -> Result<Files> {
    let mut files = Files::new();
    for entry in walkdir::WalkDir::new(project) {
        let entry = entry.map_err(std::io::Error::from)?;
        if let (true, Ok(path)) = (entry.file_type().is_file(), entry.path().strip_prefix(project))
        {
            files.insert(path.display().to_string(), fs_err::read(entry.path())?);
        }
    }
    Ok(files)
}

/// Returns a result as text, in which a binary part is a line with its type and its sha256.
pub(crate) fn text_of(parts: &[Part]) -> String {
    let text = |part: &Part| match part.is_text() {
        true => String::from_utf8_lossy(&part.data).into_owned(),
        false => format!("[{}, sha256 {}]", part.media_type, Digest::of(&part.data)),
    };
    parts.iter().map(text).collect::<Vec<_>>().join("\n")
}

/// Describes how the result or the error differs from the expected one, if it does.
pub(crate) fn result_problem(
    expected: &Expectation,
    actual: &Result<String, String>,
) -> Option<String> {
    let differs = |what: &str, wanted: &str, got: &str| {
        Some(format!("Expected {what}:\n{}\nGot:\n{}", quoted(wanted), quoted(got)))
    };
    let text = match (actual, &expected.error) {
        (Ok(text), None) => text,
        (Ok(text), Some(_)) => {
            return Some(format!("Expected an error, and got:\n{}", quoted(text)));
        }
        (Err(error), None) => return Some(format!("It failed:\n{}", quoted(error))),
        (Err(error), Some(part)) if error.contains(part) => return None,
        (Err(error), Some(part)) => return differs("an error with", part, error),
    };
    let is_same_text = |wanted: &str| wanted.trim_end_matches('\n') == text.trim_end_matches('\n');
    match (&expected.result, &expected.contains) {
        (Some(Value::String(wanted)), _) if !is_same_text(wanted) => {
            differs("the result", wanted, text)
        }
        (Some(wanted), _)
            if !wanted.is_string() && serde_json::from_str(text).ok().as_ref() != Some(wanted) =>
        {
            differs("the JSON", &wanted.to_string(), text)
        }
        (_, Some(part)) if !text.contains(part) => differs("a result with", part, text),
        _ => None,
    }
}

/// Describes how a file differs from the expected one, if it does.
pub(crate) fn file_problem(
    case: &Case,
    path: &str,
    expected: &ExpectedFile,
    actual: &Files,
) -> Result<Option<String>> {
    Ok(match (expected, actual.get(path)) {
        (ExpectedFile::Exists(false), None) | (ExpectedFile::Exists(true), Some(_)) => None,
        (ExpectedFile::Exists(false), Some(_)) => Some(format!("{path} exists, and should not.")),
        (_, None) => Some(format!("{path} does not exist.")),
        (ExpectedFile::Hash { sha256 }, Some(content)) => {
            let found = Digest::of(content);
            (found != *sha256).then(|| format!("{path} has the sha256 {found}, and not {sha256}."))
        }
        (ExpectedFile::Content(wanted), Some(content)) => {
            let wanted = case.read(wanted)?;
            let show = |bytes: &[u8]| quoted(&String::from_utf8_lossy(bytes));
            (wanted != *content)
                .then(|| format!("Expected in {path}:\n{}\nGot:\n{}", show(&wanted), show(content)))
        }
    })
}

/// Indents a text, and escapes what would not show, such as a tab or a CR.
pub(crate) fn quoted(text: &str) -> String {
    let shown = &text[..text.floor_char_boundary(QUOTED_CHARS)];
    let line =
        |line: &str| format!("  {}", line.escape_debug()).replace("\\\"", "\"").replace("\\'", "'");
    let mut lines: Vec<_> = shown.split('\n').map(line).collect();
    lines.extend(
        (shown.len() < text.len()).then(|| format!("  [{} more bytes]", text.len() - shown.len())),
    );
    lines.join("\n")
}
