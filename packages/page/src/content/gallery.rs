//! Recognises galleries of photographs, whose captions can outweigh the text that they go with.

use std::collections::HashMap;

use super::layout::Layout;
use super::story::PASSAGE;
use crate::outline::{Block, Kind};

/// A gallery has at least so many slides.
const LEAST_SLIDES: usize = 4;
/// Where a script is to load the images, it takes so many to tell slides from the steps of a guide.
const LEAST_BARE_SLIDES: usize = 15;
/// A slide has at most so many blocks: an image, a counter, a title, a caption and a credit.
const MAX_SLIDE_BLOCKS: usize = 6;

/// Returns for each part whether it is an image with a caption, in a row of nothing else.
pub fn slides(layout: &Layout) -> Vec<bool> {
    let mut is_slide = vec![false; layout.parts.len()];
    let is_captioned_image = |&part: &usize| {
        let blocks = layout.blocks_of(part);
        blocks.len() <= MAX_SLIDE_BLOCKS
            && blocks.iter().filter(|block| block.prose() > 0).count() <= 1
            && !blocks.iter().any(|it| it.is_heading() || it.kind == Kind::Code)
            && layout.tally_of(part).prose < 2 * PASSAGE
            && !layout.is_in_post[part]
            && layout.images_in(part) > 0
    };
    for children in layout.children.iter().filter(|children| children.len() >= LEAST_SLIDES) {
        let slides: Vec<_> = children.iter().copied().filter(is_captioned_image).collect();
        if slides.len() >= LEAST_SLIDES && slides.len() * 4 >= children.len() * 3 {
            slides.into_iter().for_each(|slide| is_slide[slide] = true);
        }
    }
    is_slide
}

/// Whether a part has slides that are counted off, as in "1/12" and "2 of 12".
pub fn is_slideshow(layout: &Layout, part: usize) -> bool {
    // For each total, the last position that was counted in order.
    let mut counted: HashMap<usize, usize> = HashMap::new();
    for (position, total) in layout.blocks_of(part).iter().filter_map(counter) {
        let last = counted.entry(total).or_default();
        *last += usize::from(position == *last + 1);
    }
    let least = if layout.images_in(part) > 0 { LEAST_SLIDES } else { LEAST_BARE_SLIDES };
    let is_complete = |(&total, &last): (&usize, &usize)| total >= least && last == total;
    counted.iter().any(is_complete)
}

/// The two numbers that open a block, with at most a short word between them.
fn counter(block: &Block) -> Option<(usize, usize)> {
    let words = block.content.markdown.split(|it: char| !it.is_alphanumeric());
    let mut words = words.filter(|word| !word.is_empty());
    let position = words.next()?.parse().ok()?;
    let total = words.take(2).take_while(|it| it.len() <= 3).find_map(|it| it.parse().ok())?;
    Some((position, total))
}
