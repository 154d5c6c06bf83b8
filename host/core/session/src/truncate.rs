//! Truncates tool results for the model. The full output is saved to a file, and the model is told
//! its path.

use std::io;
use std::path::PathBuf;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use harness_base::pluralize;
use harness_tool::{Content, Part};

use crate::Session;

const MAX_IMAGES: usize = 8;
/// In base64, an image of this size reaches the 5 MB limit of the strictest provider.
const MAX_IMAGE_BYTES: usize = 3_750_000;
const MAX_SAVED_PARTS: usize = 64;
const WRAP_BYTES: usize = 400;
/// The characters reserved for the truncation note, not counting the path in it.
const NOTE_CHARS: usize = 200;

/// Converts a result to what the model gets: one text of at most `max_chars`, then the images. If
/// the text was truncated, also returns the path of the file that has all of it.
pub(crate) fn for_model(
    parts: &[Part],
    max_chars: usize,
    session: &Session,
) -> (Vec<Content>, Option<String>) {
    let mut texts = Vec::new();
    let mut images = Vec::new();
    let mut others = 0;
    for part in parts {
        let image_type = image_type(part).filter(|_| images.len() < MAX_IMAGES);
        if part.is_text() {
            texts.push(String::from_utf8_lossy(&part.data));
        } else if let Some(media_type) = image_type {
            images.push(Content::Image {
                media_type: media_type.to_owned(),
                data: STANDARD.encode(&part.data),
            });
        } else {
            others += 1;
            if others <= MAX_SAVED_PARTS {
                let extension = part.media_type.rsplit('/').next().unwrap_or_default();
                let saved = save_and_describe(session, &format!("output.{extension}"), &part.data);
                texts.push(
                    format!(
                        "[{} of {} cannot be shown. It {saved}]",
                        pluralize(part.data.len(), "byte"),
                        part.media_type
                    )
                    .into(),
                );
            }
        }
    }
    if others > MAX_SAVED_PARTS {
        let dropped = pluralize(others - MAX_SAVED_PARTS, "more part");
        texts.push(format!("[Dropped: {dropped}.]").into());
    }
    if texts.is_empty() {
        return (images, None);
    }
    let (text, saved) = to_chars(texts.join("\n"), max_chars, session);
    (std::iter::once(Content::text(text)).chain(images).collect(), saved)
}

/// Converts a result to what the model would get if there were no size limit.
pub fn whole_result(parts: &[Part], session: &Session) -> Vec<Content> {
    for_model(parts, usize::MAX, session).0
}

/// Truncates `text` to its head and tail if it has more than `max_chars`. In that case, also
/// returns the path where the full text was saved, unless saving failed.
pub fn to_chars(text: String, max_chars: usize, session: &Session) -> (String, Option<String>) {
    if text.len() <= max_chars || text.chars().nth(max_chars).is_none() {
        return (text, None);
    }
    let saved = session.save_output("result.txt", text.as_bytes());
    let mut location = describe_saved(&saved);
    // Tools read files by line, so the model could not reach the middle of a line this long.
    if text.lines().any(|line| line.len() > max_chars / 2) {
        let broken = save_and_describe(session, "wrapped.txt", wrapped(&text).as_bytes());
        location += &format!(" and, with long lines broken, {broken}");
    }
    (head_and_tail(&text, max_chars, &location), saved.ok().map(|path| path.display().to_string()))
}

/// Truncates `text` to `max_bytes`. This is for text that the conversation already had in full, so
/// it fails rather than truncate text that could not be saved.
pub fn to_bytes(text: &str, max_bytes: usize, session: &Session) -> io::Result<String> {
    if text.len() <= max_bytes {
        return Ok(text.to_owned());
    }
    let is_long = |line: &str| line.len() > max_bytes / 2;
    let readable = if text.lines().any(is_long) { wrapped(text) } else { text.to_owned() };
    let location = describe_saved(&Ok(session.save_output("text.txt", readable.as_bytes())?));
    let mut chars = max_bytes;
    loop {
        let cut = head_and_tail(&readable, chars.min(readable.chars().count()), &location);
        if cut.len() <= max_bytes || chars == 0 {
            return Ok(cut);
        }
        chars = chars * 3 / 4;
    }
}

fn save_and_describe(session: &Session, name: &str, data: &[u8]) -> String {
    describe_saved(&session.save_output(name, data))
}

fn describe_saved(saved: &io::Result<PathBuf>) -> String {
    match saved {
        Ok(path) => format!("is saved in {}", path.display()),
        Err(error) => format!("could not be saved: {error}"),
    }
}

fn wrapped(text: &str) -> String {
    let mut wrapped = String::with_capacity(text.len() + text.len() / WRAP_BYTES);
    for mut line in text.split_inclusive('\n') {
        while line.len() > WRAP_BYTES {
            let (start, rest) = line.split_at(line.floor_char_boundary(WRAP_BYTES));
            wrapped.extend([start, "\n"]);
            line = rest;
        }
        wrapped.push_str(line);
    }
    wrapped
}

/// Detects the image type from the bytes, because one wrong media type would make the provider
/// reject every later request. Returns `None` if the part cannot be sent as an image.
fn image_type(part: &Part) -> Option<&'static str> {
    if !part.media_type.starts_with("image/") || part.data.len() > MAX_IMAGE_BYTES {
        return None;
    }
    harness_tool::image_type(&part.data)
}

fn head_and_tail(text: &str, max_chars: usize, location: &str) -> String {
    let room = max_chars.saturating_sub(NOTE_CHARS + location.chars().count());
    let head = &text[..text.char_indices().nth(room - room / 3).map_or(text.len(), |(at, _)| at)];
    let tail =
        &text[text.char_indices().rev().take(room / 3).last().map_or(text.len(), |(at, _)| at)..];
    // Cut at line breaks, unless that would lose more than half of the head or the tail.
    let head =
        head.rfind('\n').filter(|&end| end >= head.len() / 2).map_or(head, |end| &head[..=end]);
    let tail =
        tail.find('\n').filter(|&end| end <= tail.len() / 2).map_or(tail, |end| &tail[end + 1..]);

    let middle = &text[head.len()..text.len() - tail.len()];
    let first = head.matches('\n').count() + 1;
    let last = first + middle.lines().count().saturating_sub(1);
    let chars = middle.chars().count();
    let head = head.strip_suffix('\n').unwrap_or(head);
    format!(
        "{head}\n[{chars} characters are left out here: lines {first} to {last} of the whole result, which {location} ]\n{tail}"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_note_names_the_lines_that_are_missing() {
        let text: String = (1..=1000).map(|line| format!("line {line:04}\n")).collect();
        let cut = head_and_tail(&text, 1000, "is saved in /x");
        assert!(
            cut.contains("line 0052\n[9220 characters are left out here: lines 53 to 974 of"),
            "{cut}"
        );
        assert!(cut.contains("/x ]\nline 0975\n") && cut.ends_with("line 1000\n"));
    }

    #[test]
    fn a_cut_fits_the_limit_and_splits_no_character() {
        for limit in 300..400 {
            let cut = head_and_tail(&"é漢🦀".repeat(500), limit, "is saved in /x");
            assert!(cut.chars().count() <= limit && cut.starts_with('é') && cut.ends_with('🦀'));
        }
    }
}
