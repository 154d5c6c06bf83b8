//! The main content of a news article or a blog's post: its text, less the boxes set into it.

use std::collections::{HashMap, HashSet};

use dom_query::NodeRef;

use super::body::Body;
use super::layout::Layout;
use super::pointers::Site;
use super::{gallery, posts};
use crate::element::{self, Role};
use crate::outline::{Block, Kind};

/// So much prose is more than a caption or a notice.
pub const PASSAGE: usize = 400;
/// A text with so many headings may be a reference, whose lists of links are content.
const MANY_SUBHEADINGS: usize = 3;
/// A button has about so many letters at most.
const BUTTON_LETTERS: usize = 12;

pub fn choose(layout: &Layout, body: &Body) -> Vec<bool> {
    let mut story = Story::new(layout, body);
    story.keep(body.root);
    for inner in layout.lineage(body.root) {
        let Some(outer) = layout.parts[inner].parent else { break };
        story.keep_beside(inner, outer);
        if layout.holds_headline(outer) {
            break;
        }
    }
    if let Some(next) = next_headline(layout).filter(|&next| next >= body.blocks.end) {
        story.kept[next..].fill(false);
    }
    story.drop_copies();
    story.drop_pointers();
    story.trim();
    story.kept
}

/// Where another story starts, on a page that goes on to the next as its reader scrolls.
pub fn next_headline(layout: &Layout) -> Option<usize> {
    let first = layout.headline?;
    let headline = &layout.blocks[first];
    let is_article = |&part: &usize| layout.parts[part].node.has_name("article");
    let article = layout.lineage(headline.container).filter(is_article).last()?;
    let is_next = |&at: &usize| {
        let block = &layout.blocks[at];
        block.kind == Kind::Heading { level: 1 }
            && block.kind == headline.kind
            && layout.path_of(block) == layout.path_of(headline)
            // A reply repeats the subject of its thread.
            && !block.content.letters.contains(&headline.content.letters)
    };
    let rest = layout.parts[article].blocks.end..layout.blocks.len();
    rest.into_iter().find(is_next).filter(|_| layout.tally_of(article).prose >= PASSAGE)
}

struct Story<'a> {
    layout: &'a Layout<'a>,
    body: &'a Body,
    /// How often each short text stands on the page.
    repeats: HashMap<&'a str, usize>,
    /// The templates of the headings that divide the body, if there are many.
    subheadings: HashSet<u64>,
    kept: Vec<bool>,
}

impl<'a> Story<'a> {
    fn new(layout: &'a Layout, body: &'a Body) -> Self {
        let mut repeats = HashMap::new();
        for block in layout.blocks.iter().filter(|block| block.prose() == 0) {
            *repeats.entry(block.content.letters.as_str()).or_default() += 1;
        }
        let heads_body = |&at: &usize| {
            let text = layout.blocks[at + 1..].iter().take(3).find(|block| block.prose() > 0);
            layout.blocks[at].is_heading() && text.is_some_and(|text| body.has(layout, text))
        };
        let headings: Vec<_> = body.blocks.clone().filter(heads_body).collect();
        let headings = headings.iter().filter(|_| headings.len() >= MANY_SUBHEADINGS);
        let subheadings = headings.map(|&at| layout.path_of(&layout.blocks[at])).collect();
        Self { layout, body, repeats, subheadings, kept: vec![false; layout.blocks.len()] }
    }

    /// Keeps a part, less the clutter in it.
    fn keep(&mut self, part: usize) {
        self.kept[self.layout.parts[part].blocks.clone()].fill(true);
        self.drop_clutter(part);
    }

    fn drop_clutter(&mut self, part: usize) {
        for &child in &self.layout.children[part] {
            if self.is_clutter(child) {
                self.kept[self.layout.parts[child].blocks.clone()].fill(false);
            } else if self.layout.parts[child].role != Role::Note {
                self.drop_clutter(child);
            }
        }
    }

    /// Keeps what goes on with the text of `inner`, among the other parts of `outer`.
    fn keep_beside(&mut self, inner: usize, outer: usize) {
        let layout = self.layout;
        let siblings = layout.children[outer].iter().copied().filter(|&part| part != inner);
        // What holds the headline and the body is the whole story, unless it is a first section.
        let is_in_story = |part: usize| {
            let start = layout.parts[part].blocks.start;
            !layout.holds_headline(inner) && layout.headline.is_none_or(|headline| headline < start)
        };
        let is_loose = |part: usize| layout.parts[part].role == Role::Text && is_in_story(part);
        let has_loose_prose =
            siblings.clone().any(|it| is_loose(it) && layout.tally_of(it).prose > 0);
        for part in siblings {
            let is_other_story = layout.parts[part].node.has_name("article");
            if layout.parts[part].role == Role::Note
                || layout.are_twin_sections(part, inner) && !is_other_story
                || is_loose(part) && has_loose_prose
                || is_in_story(part) && self.is_more_text(part, inner)
            {
                self.keep(part);
            }
        }
    }

    /// Whether a box is the lead before `inner`, or another passage of the story.
    fn is_more_text(&self, part: usize, inner: usize) -> bool {
        let layout = self.layout;
        let tally = layout.tally_of(part);
        let is_lead = layout.headline.is_some() && part < inner && layout.images_in(part) == 0;
        let is_twin = layout.paths[part] == layout.paths[inner];
        let is_passage =
            tally.prose >= PASSAGE || !self.subheadings.is_empty() && layout.is_section(part);
        tally.prose > 0
            && (is_twin || (is_lead || is_passage) && tally.linked * 8 < tally.letters)
            && !posts::has_comments(layout, part)
            && (part < inner || !layout.blocks_of(part).iter().any(posts::is_timestamp))
            && !self.is_clutter(part)
    }

    fn is_clutter(&self, index: usize) -> bool {
        let layout = self.layout;
        let (part, tally) = (&layout.parts[index], layout.tally_of(index));
        let blocks = layout.blocks_of(index);
        let is_within = self.body.blocks.contains(&part.blocks.start);
        // An aside with no link is a box of facts or a warning.
        let is_remark = part.node.has_name("aside") && tally.linked * 8 < tally.letters;
        if matches!(part.role, Role::Text | Role::Note)
            || blocks.iter().any(|block| self.body.has(layout, block))
        {
            false
        } else if part.role.is_peripheral() && !is_remark || element::is_hidden(&part.node) {
            true
        } else if tally.tables + tally.listings > 0 || is_within && blocks.iter().any(is_quotation)
        {
            false
        } else if self.is_picture(index)
            || self.is_slideshow(index)
            || posts::is_teaser(layout, index) && !is_within && tally.prose < PASSAGE
        {
            true
        } else if self.is_section(index) {
            false
        } else {
            tally.is_mostly_links()
                || self.is_form(index)
                || !is_within && (posts::is_comment(layout, index) || self.is_appendage(index))
                || blocks.iter().all(|block| self.is_label(block, is_within))
        }
    }

    /// Whether a part is a slideshow beside a text that can stand without it.
    fn is_slideshow(&self, part: usize) -> bool {
        let text = self.layout.blocks[self.body.blocks.clone()].iter();
        let text = text.filter(|block| self.body.has(self.layout, block));
        gallery::is_slideshow(self.layout, part)
            && text.map(Block::prose).sum::<usize>() >= 2 * PASSAGE
    }

    /// Whether a part asks for something, such as an address for a newsletter.
    fn is_form(&self, part: usize) -> bool {
        let is_field = |node: NodeRef| node.has_name("input") || node.has_name("textarea");
        self.layout.tally_of(part).prose < 2 * PASSAGE
            && self.layout.parts[part].node.descendants_it().any(is_field)
    }

    /// Whether a box before or after the text is a row of buttons, or a note on its author.
    fn is_appendage(&self, part: usize) -> bool {
        let layout = self.layout;
        let (tally, blocks) = (layout.tally_of(part), layout.blocks_of(part));
        let is_after = layout.parts[part].blocks.start >= self.body.blocks.end;
        let is_buttons = blocks.len() > 2 && tally.letters < BUTTON_LETTERS * blocks.len();
        let is_profile = is_after && layout.images_in(part) > 0 && tally.prose < PASSAGE;
        (is_buttons && tally.prose == 0 || is_profile) && !blocks.iter().any(is_quotation)
    }

    /// Whether a part is a section of the text, or stands directly under one of its headings.
    fn is_section(&self, part: usize) -> bool {
        let layout = self.layout;
        let start = layout.parts[part].blocks.start;
        let is_subheading =
            |block: &Block| block.is_heading() && self.subheadings.contains(&layout.path_of(block));
        let own = layout.blocks[self.body.blocks.start].container;
        layout.parts[own].node.has_name("section") && layout.are_twin_sections(part, own)
            || layout.blocks[start.saturating_sub(1)..=start].iter().any(is_subheading)
    }

    /// Whether a part is photographs or a video, with captions. A numbered figure is one that the
    /// text needs.
    fn is_picture(&self, part: usize) -> bool {
        let (tally, blocks) = (self.layout.tally_of(part), self.layout.blocks_of(part));
        let is_figure = self.layout.parts[part].role == Role::Figure;
        let images = self.layout.images_in(part);
        let has_video =
            self.layout.parts[part].node.descendants_it().any(|it| it.has_name("video"));
        let is_brief = tally.prose < PASSAGE * images.max((is_figure || has_video).into());
        (is_brief || is_figure && images > 0)
            && (is_figure && is_brief || !blocks.iter().any(Block::is_heading))
            && !blocks.iter().any(|block| is_quotation(block) || is_numbered(block))
            && !self.has_diagram(part)
    }

    fn has_diagram(&self, part: usize) -> bool {
        self.body.blocks.contains(&self.layout.parts[part].blocks.start)
            && self.layout.blocks_of(part).iter().any(is_diagram)
    }

    /// Whether a block that has a box to itself is a button, a date or the mark of an advertisement.
    fn is_label(&self, block: &Block, is_within: bool) -> bool {
        let is_repeated = self.repeats.get(block.content.letters.as_str()) > Some(&1);
        let is_phrase = block.content.markdown.contains(' ') && block.content.linked == 0;
        let is_text = is_within && (block.letters() == 0 || is_phrase && !is_repeated);
        block.kind == Kind::Paragraph && block.prose() == 0 && !is_quotation(block) && !is_text
    }

    /// Drops what a box says a second time, as for a screen of another size.
    fn drop_copies(&mut self) {
        let mut paths = HashMap::new();
        let mut blocks: Vec<_> = self.layout.blocks.iter().zip(&mut self.kept).collect();
        blocks.sort_by_key(|(block, _)| !self.body.has(self.layout, block));
        for (block, kept) in blocks.into_iter().filter(|(it, kept)| **kept && it.prose() > 0) {
            let path = self.layout.path_of(block);
            let first = *paths.entry(block.content.markdown.as_str()).or_insert(path);
            *kept = first == path || block.kind != Kind::Paragraph;
        }
    }

    /// Drops the links to the site's other stories that close the text.
    fn drop_pointers(&mut self) {
        let site = Site::of(self.layout, self.body);
        let kept = self.layout.blocks.iter().zip(&mut self.kept).filter(|(_, kept)| **kept);
        let mut kept: Vec<_> = kept.collect();
        let pointers = kept.iter().filter(|(block, _)| site.is_pointer(block)).count();
        let paragraphs = kept.iter().filter(|(block, _)| block.prose() > 0).count();
        // Such links are the content of a digest, and may be that of a reference.
        if pointers > paragraphs || !self.subheadings.is_empty() {
            return;
        }
        let is_text = |block: &Block| block.prose() > 0 && !is_promotion(block);
        let last = kept.iter().rposition(|(block, _)| is_text(block)).unwrap_or(kept.len());
        for (block, kept) in kept.iter_mut().skip(last + 1) {
            **kept = !site.is_pointer(block);
        }
    }

    /// Drops the photographs among the paragraphs, and what trails the text.
    fn trim(&mut self) {
        let kept = self.layout.blocks.iter().zip(&mut self.kept).filter(|(_, kept)| **kept);
        let mut kept: Vec<_> = kept.collect();
        let linked: usize = kept.iter().map(|(block, _)| block.content.linked).sum();
        let unlinked: usize = kept.iter().map(|(block, _)| block.unlinked()).sum();
        let is_reference = !self.subheadings.is_empty() || linked > unlinked;
        let is_trailer = |block: &Block| block.is_heading() || !is_reference && is_promotion(block);
        let first = kept.iter().position(|(block, _)| block.letters() > 0).unwrap_or(0);
        let last = kept.iter().rposition(|(block, _)| block.letters() > 0 && !is_trailer(block));
        for (at, (block, kept)) in kept.iter_mut().enumerate() {
            let is_image = block.letters() == 0 && block.content.markdown.contains("![");
            let is_after = last.is_some_and(|last| at > last);
            **kept =
                at >= first && !(is_after && is_trailer(block)) && (!is_image || is_diagram(block));
        }
    }
}

/// Diagrams and screenshots are rarely stored as photographs are.
fn is_diagram(block: &Block) -> bool {
    [".svg)", ".png)"].iter().any(|ending| block.content.markdown.contains(ending))
}

/// Whether a paragraph is a link, or a line in italics with one, such as "Follow us on…".
fn is_promotion(block: &Block) -> bool {
    let opening = block.content.markdown.trim_start_matches('[');
    let is_italic = opening.starts_with('*') && !opening.starts_with("**");
    block.kind == Kind::Paragraph
        && !is_quotation(block)
        && (block.is_mostly_links() || is_italic && block.content.linked > 0)
}

fn is_quotation(block: &Block) -> bool {
    block.content.markdown.starts_with('>')
}

/// Whether it starts like "Figure 2:", in any language.
fn is_numbered(block: &Block) -> bool {
    let word = block.content.markdown.split_whitespace().nth(1).unwrap_or_default();
    let number = word.trim_end_matches('*').strip_suffix([':', '.']).unwrap_or_default();
    number.len() < 4 && number.starts_with(|first: char| first.is_ascii_digit())
}
