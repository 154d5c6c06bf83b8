//! Tells a story, which is one text among teasers and advertisements, from any other page.

use dom_query::{Document, NodeRef};

use super::body::Body;
use super::layout::Layout;
use super::{posts, story};
use crate::embedded::Data;
use crate::outline::{Block, Region};

/// schema.org's types of pages where more than one text matters, or every word does.
const DOCUMENT_TYPES: [&str; 5] =
    ["DiscussionForumPosting", "QAPage", "TechArticle", "APIReference", "ScholarlyArticle"];
const ARTICLE_MARKS: &str = "meta[property='og:type'][content*='article' i], \
    meta[name='og:type'][content*='article' i], meta[property='article:published_time'], \
    meta[property='og:type'][content='blog' i], meta[property='article:author'], \
    meta[property='article:section'], meta[name='news_keywords' i], meta[name='pubdate' i], \
    [itemprop~='articleBody'], .hentry, .h-entry";
/// So many of a thing on a page are a pattern.
const SEVERAL: usize = 3;
const MANY: usize = 6;
/// A text starts within so many blocks of its headline, and so does its first reply of its end.
const REACH: usize = 40;
/// With less prose, a page that calls itself an article is an index or a gallery.
const LEAST_PROSE: usize = 150;
/// A legal notice or a signature has less prose than this.
const NOTICE_PROSE: usize = 1200;

/// What a page says that it is, in the metadata that it has for search engines.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Genre {
    News,
    /// Manuals and forums say this of themselves too.
    Article,
    /// A thread, a manual or a paper.
    Document,
    Unknown,
}

impl Genre {
    pub fn of(document: &Document, data: &Data) -> Self {
        let items = document.select("[itemtype]");
        let item_types: Vec<_> =
            items.nodes().iter().filter_map(|it| it.attr("itemtype")).collect();
        let item_types = item_types.iter().filter_map(|url| url.trim().rsplit('/').next());
        let types: Vec<_> = item_types.chain(data.types()).collect();
        let has_type = |ending| types.iter().any(|name| name.ends_with(ending));
        if has_type("NewsArticle") {
            Self::News
        } else if DOCUMENT_TYPES.into_iter().any(has_type) {
            Self::Document
        } else if has_type("Article")
            || has_type("BlogPosting")
            || document.select_single(ARTICLE_MARKS).exists()
        {
            Self::Article
        } else {
            Self::Unknown
        }
    }

    /// Whether the page's form bears out that it is a story. In doubt it is none, as that keeps more.
    pub(super) fn is_story(self, layout: &Layout, body: &Body) -> bool {
        let region = layout.blocks[body.blocks.start].region;
        let own = layout.lineage(body.root).find(|&part| layout.holds_headline(part));
        let own = own.unwrap_or(body.root);
        let prose = layout.tally_of(body.root).prose;
        let headings = || layout.blocks_of(own).iter().filter(|block| block.is_heading()).count();
        let is_claimed = match self {
            Self::News => true,
            Self::Article => {
                !is_like_a_manual(layout, own)
                    && (layout.images_in(0) >= SEVERAL || headings() < SEVERAL)
                    && !is_afterthought(layout, body)
                    && !posts::has_answers(layout, body)
            }
            Self::Unknown => {
                prose >= story::PASSAGE
                    && (is_amid_teasers(layout, body) || is_dated_once(layout, body))
                    && !is_like_a_manual(layout, own)
                    && !has_replies(layout, body)
            }
            Self::Document => false,
        };
        // A page with a video or a few words has no body, and what was found is a sidebar's.
        let is_far = layout.headline.is_some_and(|at| at + REACH < body.blocks.start);
        is_claimed
            && region != Region::Aside
            && prose >= if is_far { story::PASSAGE } else { LEAST_PROSE }
            && layout.tally_of(body.root).listings == 0
            && !posts::is_thread(layout, body)
    }
}

/// Whether a part has code, or headings that link to themselves so that they can be cited.
fn is_like_a_manual(layout: &Layout, part: usize) -> bool {
    let is_permalink = |node: &NodeRef| {
        let is_heading = |outer: NodeRef| outer.has_name("h2") || outer.has_name("h3");
        node.attr("href").is_some_and(|href| href.len() > 1 && href.starts_with('#'))
            && node.parent().is_some_and(is_heading)
    };
    // A blog's form for comments lists the tags that it allows, as code.
    let has_code = |block: &&Block| {
        block.content.markdown.contains('`') && !block.content.markdown.contains("`<")
    };
    // Some writers type backticks for quotation marks.
    let is_code = |node: NodeRef| ["code", "tt", "kbd", "samp"].iter().any(|it| node.has_name(it));
    let nodes = || layout.parts[part].node.descendants_it();
    layout.tally_of(part).listings > 0
        || layout.blocks_of(part).iter().filter(has_code).count() > 1 && nodes().any(is_code)
        || nodes().filter(is_permalink).count() > 1
}

/// Whether the body is a short text after much else, as a notice under a listing or a thread is.
fn is_afterthought(layout: &Layout, body: &Body) -> bool {
    let start = layout.headline.unwrap_or(0).min(body.blocks.start);
    let before = layout.blocks[start..body.blocks.start].iter();
    let before = before.filter(|block| block.region != Region::Aside);
    let prose = layout.tally_of(body.root).prose;
    prose < NOTICE_PROSE && before.map(Block::unlinked).sum::<usize>() > 2 * prose
}

/// A manual's table of contents has linked titles too, but its pictures are in its text.
fn is_amid_teasers(layout: &Layout, body: &Body) -> bool {
    let root = &layout.parts[body.root].blocks;
    let outside = layout.blocks[..root.start].iter().chain(&layout.blocks[root.end..]);
    outside.filter(|block| posts::is_linked_title(block)).count() >= MANY
        && layout.images_in(0) - layout.images_in(body.root) >= MANY
}

/// Whether an illustrated page has a date by its headline, and none after its text that could sign
/// a reply. A manual's date is at its end.
fn is_dated_once(layout: &Layout, body: &Body) -> bool {
    let Some(headline) = layout.headline else { return false };
    let head = headline.saturating_sub(SEVERAL)..body.blocks.start.min(headline + REACH);
    let after = layout.blocks[body.blocks.end..].iter().take(REACH);
    head.into_iter().any(|at| at != headline && posts::is_date(&layout.blocks[at]))
        && !after.filter(|block| block.region != Region::Aside).any(posts::is_date)
        && layout.images_in(0) - layout.images_in(body.root) >= SEVERAL
}

fn has_replies(layout: &Layout, body: &Body) -> bool {
    let is_near = |reply: usize| layout.parts[reply].blocks.start < body.blocks.end + REACH;
    // A box of other stories can have the form of a post.
    let lists_stories = |reply: usize| {
        let titles = layout.blocks_of(reply).iter().filter(|it| posts::is_linked_title(it));
        layout.tally_of(reply).is_mostly_links() && titles.count() >= SEVERAL
    };
    posts::replies(layout, body).any(|reply| is_near(reply) && !lists_stories(reply))
}
