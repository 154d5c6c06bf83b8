//! The pieces of a page that stand side by side.

use crate::page::Page;
use crate::tags::{Role, Tag};
use crate::text::{Piece, Style};

/// The distance from one baseline to the next, in ems, beyond which a new paragraph begins.
const PARAGRAPH_GAP: f64 = 1.75;

/// A line of text, or one figure or table.
pub struct Line<'p> {
    /// There is at least one.
    pub pieces: &'p [Piece],
    pub text: String,
    pub tag: Option<&'p Tag>,
}

impl<'p> Line<'p> {
    pub fn all_of(page: &'p Page) -> Vec<Self> {
        let is_beside = |piece: &Piece, next: &Piece| {
            piece.is_text()
                && next.is_text()
                && piece.direction == next.direction
                && piece.is_level_with(next)
        };
        let lines = page.pieces.chunk_by(is_beside).map(|pieces| Self {
            pieces,
            text: pieces.iter().map(|piece| piece.text.as_str()).collect::<Vec<_>>().join(" "),
            tag: pieces.iter().find_map(|piece| page.tags.get(&piece.content_id?)),
        });
        lines.collect()
    }

    pub fn first(&self) -> &'p Piece {
        &self.pieces[0]
    }

    pub fn last(&self) -> &'p Piece {
        &self.pieces[self.pieces.len() - 1]
    }

    pub fn role(&self) -> Role {
        self.tag.map(|tag| tag.role).unwrap_or_default()
    }

    /// Returns the style of its longest piece.
    pub fn style(&self) -> Style {
        self.pieces.iter().max_by_key(|piece| piece.text.len()).unwrap_or(self.first()).style
    }

    /// Returns whether the tags put both lines in one block, if both have a tag.
    pub fn shares_block_with(&self, other: &Self) -> Option<bool> {
        Some(self.tag?.block == other.tag?.block)
    }

    /// Returns whether a blank line belongs between `above` and this line.
    pub fn begins_paragraph(&self, above: &Self) -> bool {
        let (end, start) = (above.last(), self.first());
        if !end.is_text() || !start.is_text() {
            return false;
        }
        let is_apart = start.baseline - end.baseline > PARAGRAPH_GAP * end.size
            || self.shares_block_with(above) == Some(false);
        // Widely spaced lines are no paragraphs, and some programs tag each line as one.
        let goes_on = start.text.starts_with(char::is_lowercase) && end.is_prose();
        start.direction != end.direction || is_apart && !goes_on
    }
}
