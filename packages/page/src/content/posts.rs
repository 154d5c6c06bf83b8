//! Recognises posts and teasers by their form: a text with a byline, among others like it.

use std::collections::HashMap;

use super::body::Body;
use super::layout::Layout;
use crate::element::Role;
use crate::outline::{Block, Kind, Region};

/// A byline has at most so many letters.
pub const BYLINE_LETTERS: usize = 120;
/// A byline is among so many blocks at either end of its post.
const BYLINE_REACH: usize = 4;
/// A link with so many letters is a title, and no name or date.
const TITLE_LETTERS: usize = 25;
/// A box with more blocks than this is not taken for a single post.
const MAX_POST_BLOCKS: usize = 32;

/// Returns for each part whether it is one of several posts or teasers, or is in one.
pub fn find(layout: &Layout) -> Vec<bool> {
    let mut is_in_post = vec![false; layout.parts.len()];
    for (parent, children) in layout.children.iter().enumerate() {
        // For each shape, how many children have it, and how many of those are signed.
        let mut counts: HashMap<u64, (usize, usize)> = HashMap::new();
        for &child in children {
            let (all, signed) = counts.entry(layout.shapes[child]).or_default();
            *all += 1;
            *signed += usize::from(is_signed(layout, child));
        }
        for &child in children {
            let (all, signed) = counts[&layout.shapes[child]];
            // The rows of a page's grid are alike too.
            let is_page = layout.holds_headline(child)
                || layout.tally_of(child).letters * 2 > layout.tally_of(0).letters;
            let is_post = signed > 1 && signed * 4 >= all * 3 && !is_page;
            is_in_post[child] = is_in_post[parent] || is_post;
        }
    }
    is_in_post
}

/// Whether the body is spread over posts, each of which says who wrote it before its text starts.
pub fn is_thread(layout: &Layout, body: &Body) -> bool {
    let bylines = |part: usize| {
        let head = layout.blocks_of(part).iter().take_while(|block| block.prose() == 0);
        head.filter(|block| is_byline(block))
    };
    let opens_with_byline =
        |&part: &usize| is_signed(layout, part) && bylines(part).next().is_some();
    let holds_body = |&part: &usize| layout.blocks_of(part).iter().any(|it| body.has(layout, it));
    let pieces: Vec<_> = layout.children[body.root].iter().copied().filter(holds_body).collect();
    // The modules of a news page open with links and dates too, but each in a way of its own.
    let mut first_pieces = HashMap::new();
    let mut shares_a_template = |piece: usize| {
        let mut paths = bylines(piece).map(|block| layout.path_of(block));
        paths.any(|path| *first_pieces.entry(path).or_insert(piece) != piece)
    };
    pieces.iter().all(opens_with_byline) && pieces.iter().any(|&piece| shares_a_template(piece))
}

/// The posts that follow the body.
pub fn replies<'a>(layout: &'a Layout, body: &'a Body) -> impl Iterator<Item = usize> + 'a {
    let own = layout.blocks[body.blocks.start].container;
    let has_class = layout.parts[own].node.has_attr("class");
    let is_sentence = |block: &Block| {
        let has_full_stop = block.content.markdown.ends_with(['.', '!', '?', '。']);
        block.region != Region::Aside
            && (block.prose() > 0 || has_full_stop && !block.is_mostly_links())
    };
    (0..layout.parts.len()).filter(move |&index| {
        let part = &layout.parts[index];
        let is_reply = || {
            if part.parent.is_some_and(|parent| layout.is_in_post[parent]) {
                false
            } else if layout.is_in_post[index] || is_lone_post(layout, index) {
                !is_teaser(layout, index)
            } else {
                has_class && layout.shapes[index] == layout.shapes[own]
            }
        };
        part.blocks.start >= body.blocks.end
            && is_reply()
            && layout.blocks_of(index).iter().any(is_sentence)
    })
}

/// Whether a reply has a listing of code, as answers do and comments on a story do not.
pub fn has_answers(layout: &Layout, body: &Body) -> bool {
    let has_listing = |part: usize| layout.tally_of(part).listings > 0;
    replies(layout, body).any(has_listing)
}

pub fn has_comments(layout: &Layout, part: usize) -> bool {
    layout.subtree(part).any(|inner| is_comment(layout, inner))
}

/// Whether it is a short line with a year and a time of day, as signs a reader's comment.
pub fn is_timestamp(block: &Block) -> bool {
    !block.is_mostly_links() && has_year_and(block, 3)
}

/// Whether it is a short line with a year and a day.
pub fn is_date(block: &Block) -> bool {
    !is_linked_title(block) && has_year_and(block, 1)
}

/// Whether it is a short line with a year and at least so many numbers of one or two digits.
fn has_year_and(block: &Block, small_numbers: usize) -> bool {
    let numbers = || block.content.markdown.split(|it: char| !it.is_ascii_digit());
    let is_year = |number: &str| number.len() == 4 && number.starts_with("20");
    block.letters() <= BYLINE_LETTERS
        && block.kind != Kind::Table
        && numbers().any(is_year)
        && numbers().filter(|number| (1..=2).contains(&number.len())).count() >= small_numbers
}

/// Whether a part is a post, and no titled entry of a list or of a live report.
pub fn is_comment(layout: &Layout, part: usize) -> bool {
    let is_title = |block: &Block| {
        // After the heading's marks, a single word is a reader's name.
        let has_words = block.content.markdown.split_whitespace().count() > 2;
        matches!(block.kind, Kind::Heading { level: ..=3 })
            && block.content.linked == 0
            && has_words
    };
    let is_entry = layout.blocks_of(part).iter().take(2).any(is_title) && !is_teaser(layout, part);
    layout.is_in_post[part]
        && layout.parts[part].parent.is_none_or(|parent| !layout.is_in_post[parent])
        && !is_entry
}

pub fn has_teasers(layout: &Layout, part: usize) -> bool {
    layout.subtree(part).any(|inner| layout.is_in_post[inner] && is_teaser(layout, inner))
}

/// Whether a part opens with a link to another page, by that page's title.
pub fn is_teaser(layout: &Layout, part: usize) -> bool {
    let head = layout.blocks_of(part).iter().take(BYLINE_REACH);
    head.take_while(|block| block.prose() == 0).any(is_linked_title)
}

pub fn is_linked_title(block: &Block) -> bool {
    let links = || block.content.markdown.matches("](").count();
    block.is_mostly_links() && block.content.linked >= TITLE_LETTERS && links() <= 2
}

/// Whether its markup makes it a post, even with no other like it.
fn is_lone_post(layout: &Layout, part: usize) -> bool {
    let node = &layout.parts[part].node;
    let is_short = layout.parts[part].blocks.len() <= MAX_POST_BLOCKS;
    let has_time =
        || node.descendants_it().any(|it| it.has_attr("datetime") || it.has_name("time"));
    is_signed(layout, part) && (node.has_name("article") || is_short && has_time())
}

/// Whether it has some text, and a byline at its start or its end.
fn is_signed(layout: &Layout, part: usize) -> bool {
    let blocks = layout.blocks_of(part);
    let mut ends = blocks.iter().take(BYLINE_REACH).chain(blocks.iter().rev().take(BYLINE_REACH));
    // In a plain text, a short line is a paragraph like the others.
    let has_boxes = ends.clone().any(|block| block.container != blocks[0].container);
    let tally = layout.tally_of(part);
    has_boxes
        && layout.parts[part].role != Role::Figure
        && tally.linked < tally.letters
        && ends.any(is_byline)
}

/// Whether it is a short line with a link or a date.
fn is_byline(block: &Block) -> bool {
    let has_digit = || block.content.letters.contains(|it: char| it.is_ascii_digit());
    let is_dated = || !block.is_heading() && block.prose() == 0 && has_digit();
    !matches!(block.kind, Kind::Code | Kind::Table)
        && block.letters() <= BYLINE_LETTERS
        && (block.is_mostly_links() || is_dated())
}
