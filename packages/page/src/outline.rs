//! A page as a flat list of blocks, with the tree of elements that holds them.

use std::iter;
use std::ops::Range;

use dom_query::NodeRef;

use crate::element::Role;
use crate::inline::Inline;

/// A block with so many bytes of letters outside links is prose.
const SENTENCE: usize = 60;

pub struct Outline<'a> {
    pub blocks: Vec<Block>,
    /// In the page's order, so the document is first and a parent comes before its children.
    pub parts: Vec<Part<'a>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Paragraph,
    Item,
    Heading { level: usize },
    Code,
    Table,
}

/// A paragraph, a heading or the like, already as Markdown.
#[derive(Debug)]
pub struct Block {
    pub kind: Kind,
    pub content: Inline,
    /// The innermost part around it that is no piece of the text's own structure.
    pub container: usize,
    pub region: Region,
}

/// What the page's landmarks say of a block.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Region {
    Unmarked,
    Main,
    /// Navigation, a sidebar or a footer.
    Aside,
}

/// An element that is a block or holds one.
pub struct Part<'a> {
    pub node: NodeRef<'a>,
    pub role: Role,
    pub parent: Option<usize>,
    /// The blocks anywhere beneath it. There may be none.
    pub blocks: Range<usize>,
}

impl Block {
    pub fn letters(&self) -> usize {
        self.content.letters.len()
    }

    pub fn unlinked(&self) -> usize {
        self.letters() - self.content.linked
    }

    pub fn is_mostly_links(&self) -> bool {
        self.content.linked > self.unlinked()
    }

    pub fn is_heading(&self) -> bool {
        matches!(self.kind, Kind::Heading { .. })
    }

    /// Its letters outside links, if it is code or at least a sentence.
    pub fn prose(&self) -> usize {
        let is_prose = self.unlinked() >= SENTENCE && !self.is_heading() || self.kind == Kind::Code;
        if is_prose { self.unlinked() } else { 0 }
    }
}

impl Outline<'_> {
    /// A part, and then each one around it.
    pub fn lineage(&self, part: usize) -> impl Iterator<Item = usize> {
        iter::successors(Some(part), |&part| self.parts[part].parent)
    }

    pub fn blocks_of(&self, part: usize) -> &[Block] {
        &self.blocks[self.parts[part].blocks.clone()]
    }
}
