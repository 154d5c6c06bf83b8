//! Measures of a page's parts: how much text each has, and which ones are alike.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::ops::{Deref, Range};

use super::posts;
use crate::inline;
use crate::outline::{Block, Kind, Outline, Region};

pub struct Layout<'a> {
    outline: &'a Outline<'a>,
    /// For each block, the sum of those before it. The last is the whole page's.
    tallies: Vec<Tally>,
    /// For each part, those directly in it that have blocks.
    pub children: Vec<Vec<usize>>,
    /// For each part, a hash of its tag and its first class. Parts that a site makes from the same
    /// template share it.
    pub shapes: Vec<u64>,
    /// For each part, a hash of its shape and of those around it.
    pub paths: Vec<u64>,
    /// For each part, whether it is one of several posts or teasers, or is in one.
    pub is_in_post: Vec<bool>,
    /// The block that repeats the page's title.
    pub headline: Option<usize>,
}

/// Sums over blocks. Only `letters` and `linked` count those in navigation and sidebars.
#[derive(Debug, Default, Clone, Copy)]
pub struct Tally {
    pub letters: usize,
    pub linked: usize,
    pub central_letters: usize,
    pub prose: usize,
    pub listings: usize,
    pub tables: usize,
}

impl Tally {
    pub fn is_mostly_links(self) -> bool {
        self.linked * 2 > self.letters
    }

    fn of(block: &Block) -> Self {
        let central = |count| if block.region == Region::Aside { 0 } else { count };
        Self {
            letters: block.letters(),
            linked: block.content.linked,
            central_letters: central(block.letters()),
            prose: central(block.prose()),
            listings: central((block.kind == Kind::Code).into()),
            tables: central((block.kind == Kind::Table).into()),
        }
    }

    fn combine(self, other: Self, operation: fn(usize, usize) -> usize) -> Self {
        Self {
            letters: operation(self.letters, other.letters),
            linked: operation(self.linked, other.linked),
            central_letters: operation(self.central_letters, other.central_letters),
            prose: operation(self.prose, other.prose),
            listings: operation(self.listings, other.listings),
            tables: operation(self.tables, other.tables),
        }
    }
}

impl<'a> Deref for Layout<'a> {
    type Target = Outline<'a>;

    fn deref(&self) -> &Self::Target {
        self.outline
    }
}

impl<'a> Layout<'a> {
    pub fn of(outline: &'a Outline<'a>, title: Option<&str>) -> Self {
        let mut tallies = vec![Tally::default()];
        for (index, block) in outline.blocks.iter().enumerate() {
            tallies.push(tallies[index].combine(Tally::of(block), |a, b| a + b));
        }
        let mut children = vec![Vec::new(); outline.parts.len()];
        let (mut shapes, mut paths) = (Vec::new(), Vec::new());
        for (index, part) in outline.parts.iter().enumerate() {
            let classes = part.node.class().unwrap_or_default();
            let class = classes.split_whitespace().next().unwrap_or_default();
            shapes.push(hash((part.node.node_name().as_deref(), without_digits(class))));
            // Bare `<div>`s all have one shape, so their ids tell an article's from its comments'.
            let id =
                part.node.id_attr().filter(|_| classes.is_empty() && part.node.has_name("div"));
            let id = id.map(|id| without_digits(&id));
            paths.push(hash((shapes[index], id, part.parent.map(|parent| paths[parent]))));
            if let Some(parent) = part.parent.filter(|_| !part.blocks.is_empty()) {
                children[parent].push(index);
            }
        }
        let headline = headline(&outline.blocks, title.unwrap_or_default());
        let mut layout =
            Self { outline, tallies, children, shapes, paths, is_in_post: Vec::new(), headline };
        layout.is_in_post = posts::find(&layout);
        layout
    }

    pub fn tally(&self, blocks: &Range<usize>) -> Tally {
        self.tallies[blocks.end].combine(self.tallies[blocks.start], |a, b| a - b)
    }

    pub fn tally_of(&self, part: usize) -> Tally {
        self.tally(&self.parts[part].blocks)
    }

    /// Whether a heading of its own stands over text.
    pub fn is_section(&self, part: usize) -> bool {
        let [heading, _, ..] = self.blocks_of(part) else { return false };
        heading.is_heading() && !heading.is_mostly_links()
    }

    /// Whether two parts are sections from one template.
    pub fn are_twin_sections(&self, one: usize, other: usize) -> bool {
        self.shapes[one] == self.shapes[other] && self.is_section(one) && self.is_section(other)
    }

    pub fn holds_headline(&self, part: usize) -> bool {
        self.headline.is_some_and(|headline| self.parts[part].blocks.contains(&headline))
    }

    pub fn images_in(&self, part: usize) -> usize {
        self.parts[part].node.descendants_it().filter(|node| node.has_name("img")).count()
    }

    pub fn path_of(&self, block: &Block) -> u64 {
        self.paths[block.container]
    }

    /// A part, and all that are beneath it.
    pub fn subtree(&self, part: usize) -> Range<usize> {
        let last = std::iter::successors(Some(part), |&it| self.children[it].last().copied());
        part..last.last().unwrap_or(part) + 1
    }
}

/// The heading that is most like the title. A title may start or end with the site's name too.
fn headline(blocks: &[Block], title: &str) -> Option<usize> {
    let title = inline::letters(title).collect::<String>().to_lowercase();
    let likeness = |block: &Block| {
        let Kind::Heading { level } = block.kind else { return None };
        let words = block.content.letters.to_lowercase();
        let is_in_title = words.len() * 4 > title.len() && title.contains(&words);
        let opens_title = is_in_title && title.starts_with(&words);
        let is_plain_h1 = level == 1 && !block.is_mostly_links() && !words.is_empty();
        let score =
            2 * usize::from(is_in_title) + usize::from(opens_title) + 2 * usize::from(is_plain_h1);
        (score > 0).then_some((block.region != Region::Aside, score))
    };
    let candidates = blocks.iter().enumerate().rev();
    let scored = candidates.filter_map(|(index, block)| Some((index, likeness(block)?)));
    scored.max_by_key(|(_, likeness)| *likeness).map(|(index, _)| index)
}

/// Digits tell one post from the next, as in `post-17` or `row2`.
fn without_digits(name: &str) -> String {
    name.replace(|character: char| character.is_ascii_digit(), "")
}

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}
