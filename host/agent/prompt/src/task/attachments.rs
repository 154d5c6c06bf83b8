//! Attaches the files that a message mentions as `@path`. They are read under the same access
//! checks as a tool's reads.

use harness_base::{Result, pluralize};
use harness_config::Settings;
use harness_fs::{Contents, Folders};
use harness_models::{ImageLimits, is_image};
use harness_packaging::document;
use harness_tool::Content;

use super::picture;

const MAX_ATTACHMENTS: usize = 32;
/// A pasted log can have any number of words with an `@`.
const MAX_MENTIONS: usize = 1000;
const MAX_TEXT_BYTES: usize = 100_000;

pub(super) fn of(
    text: &str,
    settings: &Settings,
    folders: &Folders,
    notices: &mut Vec<String>,
) -> Result<Vec<Content>> {
    let limits = picture::limits(settings)?;
    let mut attached = Vec::new();
    let mut paths = Vec::new();
    for mention in mentions(text).take(MAX_MENTIONS) {
        // Punctuation may directly follow the path.
        let bare = mention.trim_end_matches(|it| ".,;:!?)]}'\"`".contains(it));
        let mut spellings = [mention, bare].into_iter().filter(|path| !path.is_empty());
        if paths.contains(&mention) || paths.contains(&bare) {
            continue;
        } else if paths.len() == MAX_ATTACHMENTS {
            notices.push(format!("A message has at most {MAX_ATTACHMENTS} attachments, so there is none from @{bare} on."));
            break;
        }
        match spellings.find_map(|path| {
            Some((path, folders.read(path, picture::MAX_FILE_BYTES + 1).transpose()?))
        }) {
            Some((path, Ok(contents))) => {
                attached.extend(attach(path, contents, limits, notices));
                paths.push(path);
            }
            Some((path, Err(cause))) => {
                notices.push(format!("@{bare} is not attached: {cause}."));
                paths.push(path);
            }
            // Warn only about what looks like a path, rather than a decorator or a username.
            None if bare.contains('/') || has_extension(bare) => {
                notices.push(format!(
                    "@{bare} is not attached, as there is no such file in the project."
                ));
                paths.push(bare);
            }
            None => {}
        }
    }
    Ok(attached)
}

/// Returns the word or quoted text after each `@` that starts a word.
fn mentions(text: &str) -> impl Iterator<Item = &str> {
    text.match_indices('@').filter_map(|(at, _)| {
        let starts_word =
            text[..at].chars().next_back().is_none_or(|it| it.is_whitespace() || "([".contains(it));
        let rest = starts_word.then(|| &text[at + 1..])?;
        let quoted = rest.strip_prefix('"').and_then(|it| it.lines().next()?.split_once('"'));
        quoted.map(|(path, _)| path).or_else(|| rest.split(char::is_whitespace).next())
    })
}

fn has_extension(word: &str) -> bool {
    word.rsplit_once('.').is_some_and(|(_, it)| {
        (1..=4).contains(&it.len()) && it.bytes().all(|it| it.is_ascii_alphanumeric())
    })
}

/// Builds an attachment. Its first line names the file, and is the only line that a summary keeps.
fn attach(
    path: &str,
    contents: Contents,
    limits: ImageLimits,
    notices: &mut Vec<String>,
) -> Vec<Content> {
    let (kind, mut text) = match contents {
        Contents::Folder { names } => ("folder", names.join("\n")),
        Contents::File { start, .. } if is_image(&start) => {
            match picture::for_model(&start, limits) {
                Ok(picture) => {
                    return vec![Content::text(format!("Attached picture: {path}")), picture];
                }
                Err(cause) => {
                    notices.push(format!("@{path} is not attached, as it {cause}."));
                    return Vec::new();
                }
            }
        }
        Contents::File { start, size } => {
            match document::decode_lossy(&start[..start.len().min(4 * MAX_TEXT_BYTES)]) {
                text if text.contains('\0') || text.starts_with("%PDF-") => {
                    notices.push(format!("@{path} is not text, so the model gets only its name."));
                    return vec![Content::text(format!(
                        "Attached file: {path} ({}, not text; use a tool that reads it)",
                        pluralize(size, "byte")
                    ))];
                }
                text => ("file", text),
            }
        }
    };
    if text.len() > MAX_TEXT_BYTES {
        text.truncate(text.floor_char_boundary(MAX_TEXT_BYTES));
        text += &format!(
            "\n[It is cut here, in line {}. Read the rest with a tool.]",
            text.lines().count()
        );
        notices.push(format!("Only the first {MAX_TEXT_BYTES} bytes of @{path} are attached. The model can read the rest."));
    }
    vec![Content::text(format!("Attached {kind}: {path}\n{text}"))]
}
