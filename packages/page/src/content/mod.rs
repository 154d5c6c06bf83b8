//! Chooses the blocks that are a page's main content.
//!
//! The choice starts from the body, the largest text near the headline, and grows outwards. It goes
//! by landmarks, metadata, links and repeated structure. Classes are compared with each other, and
//! nothing is dropped for what an id or a class says.

mod body;
mod document;
mod gallery;
mod genre;
mod layout;
mod pointers;
mod posts;
mod story;

use body::Body;
pub use genre::Genre;
use layout::Layout;

use crate::outline::{Block, Outline, Region};

/// A loss is notable if it is this percentage of the text that might matter.
const NOTABLE_PERCENT: u64 = 25;
/// Fewer letters than this are not, however short the page.
const NOTABLE_LETTERS: u64 = 300;
/// Between a post's title and its text stand at most so many blocks.
const MAX_HEAD_BLOCKS: usize = 12;

pub struct Choice {
    /// For each block, whether it is main content.
    pub kept: Vec<bool>,
    /// Whether the page is a news article or a blog's post, whose readers' comments are left out.
    pub is_story: bool,
}

impl Choice {
    pub fn of(outline: &Outline, title: Option<&str>, genre: Genre) -> Self {
        let layout = Layout::of(outline, title);
        let is_claimed = matches!(genre, Genre::News | Genre::Article);
        let end = story::next_headline(&layout).filter(|_| is_claimed);
        let end = end.unwrap_or(layout.blocks.len());
        match Body::find(&layout, end) {
            Some(body) if genre.is_story(&layout, &body) => {
                let mut kept = story::choose(&layout, &body);
                // It may be a post that nobody has answered, and then its byline matters.
                let head = layout.headline.filter(|_| genre == Genre::Unknown);
                let head =
                    head.map(|at| at..body.blocks.start).filter(|it| it.len() <= MAX_HEAD_BLOCKS);
                head.into_iter().flatten().for_each(|at| kept[at] = true);
                Self { kept, is_story: true }
            }
            body => Self { kept: document::choose(&layout, body.as_ref()), is_story: false },
        }
    }

    /// The percentage of the page's text that is not kept, if that is more than menus and labels.
    pub fn notable_loss(&self, blocks: &[Block]) -> Option<u64> {
        let sum = |is_kept, size: &dyn Fn(&Block) -> usize| -> u64 {
            let chosen = blocks.iter().zip(&self.kept).filter(|(_, kept)| **kept == is_kept);
            chosen.map(|(block, _)| size(block) as u64).sum()
        };
        // Around a story, links are teasers. Elsewhere they may be what the reader came for.
        let substance = |block: &Block| {
            if self.is_story || block.region == Region::Aside {
                block.prose()
            } else {
                block.letters()
            }
        };
        let shown = sum(true, &Block::letters);
        let percent = |lost: u64| lost * 100 / (lost + shown).max(1);
        let lost = sum(false, &substance);
        let is_notable = lost >= NOTABLE_LETTERS && percent(lost) >= NOTABLE_PERCENT;
        is_notable.then(|| percent(sum(false, &Block::letters)))
    }
}
