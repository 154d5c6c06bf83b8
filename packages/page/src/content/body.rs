//! Finds the body: the text that a page is most likely about.

use std::collections::BTreeMap;
use std::ops::Range;

use super::gallery;
use super::layout::Layout;
use crate::element::{self, Role};
use crate::outline::{Block, Region};

/// A shorter block is a label.
const LEAST_LETTERS: usize = 25;
/// Text counts a quarter once so much prose has passed since the headline. So an article outweighs
/// its readers' comments, however many there are.
const FADING_LETTERS: f64 = 2000.0;

/// The containers that one template made. A site may cut a text into many.
pub struct Body {
    path: u64,
    /// From the first of their blocks to the last.
    pub blocks: Range<usize>,
    /// The innermost part that holds them all.
    pub root: usize,
}

impl Body {
    /// Looks among the blocks before `end`.
    pub fn find(layout: &Layout, end: usize) -> Option<Self> {
        let trust = trust(layout);
        let mut weights: BTreeMap<u64, f64> = BTreeMap::new();
        for (index, block) in layout.blocks[..end].iter().enumerate() {
            if block.unlinked() < LEAST_LETTERS || block.is_heading() || block.is_mostly_links() {
                continue;
            }
            let nearness = match layout.headline {
                None => 1.0,
                Some(headline) if index < headline => 0.2,
                Some(headline) => {
                    let passed = layout.tally(&(headline..index)).prose + block.prose() / 2;
                    (1.0 + passed as f64 / FADING_LETTERS).powi(-2).max(0.05)
                }
            };
            let landmark = match block.region {
                Region::Main => 2.0,
                Region::Unmarked => 1.0,
                Region::Aside => 0.05,
            };
            let weight = block.unlinked() as f64 * nearness * landmark * trust[block.container];
            *weights.entry(layout.path_of(block)).or_default() += weight;
        }
        let (path, _) = weights.into_iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
        let is_own = |&index: &usize| layout.path_of(&layout.blocks[index]) == path;
        let first = (0..end).find(is_own)?;
        let last = (0..end).rfind(is_own)?;
        let mut around = layout.lineage(layout.blocks[first].container);
        let root = around.find(|&part| layout.parts[part].blocks.contains(&last))?;
        Some(Self { path, blocks: first..last + 1, root })
    }

    pub fn has(&self, layout: &Layout, block: &Block) -> bool {
        layout.path_of(block) == self.path
    }
}

/// For each part, how much its markup speaks for or against the text in it.
fn trust(layout: &Layout) -> Vec<f64> {
    let is_slide = gallery::slides(layout);
    let mut trust: Vec<f64> = Vec::new();
    for (index, part) in layout.parts.iter().enumerate() {
        let outer = part.parent.map_or(1.0, |parent| trust[parent]);
        let is_marked = part.node.attr("itemprop").is_some_and(|it| it.contains("articleBody"));
        trust.push(if is_marked {
            3.0
        } else if part.role == Role::Figure || is_slide[index] || element::is_hidden(&part.node) {
            outer.min(0.2)
        } else if layout.is_in_post[index] {
            outer.min(0.5)
        } else {
            outer
        });
    }
    trust
}
