//! A range of a text's lines, within a number of characters.

use std::ops::Range;

use harness_sdk::{Result, bail};

/// A longer line counts as several, so that every part of it has a number. The pieces are joined
/// again as they were.
const MAX_LINE_CHARS: usize = 2000;

pub struct Excerpt<'a> {
    pub text: &'a str,
    /// What was left out, and how to get it.
    pub note: Option<String>,
}

impl<'a> Excerpt<'a> {
    pub fn take(text: &'a str, first: usize, last: usize, max_chars: usize) -> Result<Self> {
        let total = lines(text).count();
        if total == 0 && first == 1 {
            return Ok(Self { text, note: Some("[The page has no text.]".to_owned()) });
        }
        if first > total {
            bail!("The page ends at line {total}, so it has no line {first}.");
        }
        let before = first.saturating_sub(1);
        let rest = &text[lines(text).take(before).map(str::len).sum()..];
        let room = first_chars(rest, max_chars).len();
        let (mut bytes, mut end) = (0, before);
        for line in lines(rest).take(last - before) {
            if bytes + line.len() > room {
                break;
            }
            (bytes, end) = (bytes + line.len(), end + 1);
        }
        let note = if end == before {
            bytes = room;
            let needed = lines(rest).next().unwrap_or_default().chars().count();
            Some(format!(
                "[Cut inside line {first} of {total}. Go on with start_line {first} and a \
                 max_chars of {needed} or more.]"
            ))
        } else if end < total {
            Some(format!("[Lines {first}-{end} of {total}. Go on with start_line {}.]", end + 1))
        } else {
            (first > 1).then(|| format!("[Lines {first}-{end} of {total}.]"))
        };
        let text = &rest[..bytes];
        Ok(Self { text: text.strip_suffix('\n').unwrap_or(text), note })
    }
}

/// The numbers of the first and the last line that have any of these bytes.
pub fn lines_of(text: &str, bytes: &Range<usize>) -> (usize, usize) {
    let line_at = |offset| {
        let ends = lines(text).scan(0, |end, line| {
            *end += line.len();
            Some(*end)
        });
        1 + ends.take_while(|&end| end <= offset).count()
    };
    (line_at(bytes.start), line_at(bytes.end.saturating_sub(1).max(bytes.start)))
}

fn first_chars(text: &str, count: usize) -> &str {
    text.char_indices().nth(count).map_or(text, |(end, _)| &text[..end])
}

/// Each with its ending.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.split_inclusive('\n').flat_map(|mut rest| {
        std::iter::from_fn(move || {
            let most = first_chars(rest, MAX_LINE_CHARS);
            let space =
                most.rfind(' ').filter(|&at| most.len() < rest.len() && at > most.len() / 2);
            let piece;
            (piece, rest) = rest.split_at(space.map_or(most.len(), |at| at + 1));
            (!piece.is_empty()).then_some(piece)
        })
    })
}
