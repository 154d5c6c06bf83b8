//! Attaches the files that a message mentions as `@path`. They are read under the same access
//! checks as a tool's reads.

use harness_base::{Result, pluralize};
use harness_config::Settings;
use harness_fs::{Contents, Folders};
use harness_models::{ImageLimits, is_image};
use harness_packaging::document;
use harness_tool::Content;

use super::{mentions, picture};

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
    for mention in mentions::all_in(text).take(MAX_MENTIONS) {
        let bare = mention.likeliest();
        if paths.contains(&bare) {
            continue;
        } else if paths.len() == MAX_ATTACHMENTS {
            notices.push(format!("A message has at most {MAX_ATTACHMENTS} attachments, so there is none from @{bare} on."));
            break;
        }
        match mention.paths().find_map(|path| {
            Some((path, folders.read(path, picture::MAX_FILE_BYTES + 1).transpose()?))
        }) {
            Some((path, _)) if paths.contains(&path) => {}
            Some((path, Ok(contents))) => {
                attached.extend(attach(path, contents, limits, notices));
                paths.push(path);
            }
            Some((path, Err(cause))) => {
                notices.push(format!("@{bare} is not attached: {cause}."));
                paths.push(path);
            }
            None if mention.looks_like_path() => {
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
