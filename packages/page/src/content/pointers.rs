//! Recognises the lines in a story that only send its reader to the site's other stories.

use std::collections::HashMap;

use super::body::Body;
use super::layout::Layout;
use super::posts;
use crate::outline::{Block, Kind};

/// A host is the site's own if so many links around the text lead to it.
const OWN_LINKS: usize = 10;
/// A label such as "Read more:" has at most so many letters.
const LABEL_LETTERS: usize = 16;

/// How many links around a story's text lead to each host.
pub struct Site<'a>(HashMap<&'a str, usize>);

impl<'a> Site<'a> {
    pub fn of(layout: &'a Layout, body: &Body) -> Self {
        let (before, after) = (..body.blocks.start, body.blocks.end..);
        let mut links = HashMap::new();
        for host in layout.blocks[before].iter().chain(&layout.blocks[after]).flat_map(hosts) {
            *links.entry(host).or_default() += 1;
        }
        Self(links)
    }

    /// Whether a block is the linked title of another of the site's pages, with at most a label.
    /// One that ends in a full stop is a sentence of the text.
    pub fn is_pointer(&self, block: &Block) -> bool {
        let is_own = |host| self.0.get(host).is_some_and(|&links| links >= OWN_LINKS);
        !matches!(block.kind, Kind::Code | Kind::Table)
            && !block.content.markdown.starts_with('>')
            && !block.content.markdown.ends_with('.')
            && posts::is_linked_title(block)
            && block.unlinked() <= LABEL_LETTERS
            && hosts(block).all(is_own)
    }
}

fn hosts(block: &Block) -> impl Iterator<Item = &str> {
    let targets = block.content.markdown.split("](").skip(1);
    targets.map(|target| target.split(['/', ')']).nth(2).unwrap_or_default())
}
