//! The main content of a manual, a thread or any other page: all but what is surely around it.

use std::ops::Range;

use super::body::Body;
use super::layout::Layout;
use super::posts;
use crate::element::Role;
use crate::outline::{Kind, Region};

/// With less prose, a page is an index or a notice, and its links are its content.
const LEAST_PROSE: usize = 200;
/// So many links in a row are a menu, and no post's buttons.
const MENU_LINKS: usize = 12;

pub fn choose(layout: &Layout, body: Option<&Body>) -> Vec<bool> {
    let body = body.filter(|body| layout.blocks[body.blocks.start].region != Region::Aside);
    let span = body.map(|body| grow(layout, body));
    let Some(span) = span.filter(|span| layout.tally(span).prose >= LEAST_PROSE) else {
        return vec![true; layout.blocks.len()];
    };
    let mut kept = vec![false; layout.blocks.len()];
    kept[span.clone()].fill(true);
    let is_central = |&at: &usize| layout.blocks[at].region != Region::Aside;
    let first = span.clone().find(is_central).unwrap_or(span.start);
    let last = span.clone().rfind(is_central).unwrap_or(span.end);
    let text = layout.headline.filter(|it| (first..last).contains(it)).unwrap_or(first)..last;
    for (index, part) in layout.parts.iter().enumerate() {
        // A landmark that was never closed holds the rest of the page.
        let holds_text = layout.tally_of(index).central_letters > 0 || layout.holds_headline(index);
        if part.role.is_peripheral() && !holds_text && !is_of_the_text(layout, index, &text) {
            kept[part.blocks.clone()].fill(false);
        }
    }
    kept
}

/// Widens the body to the page's `<main>`, its headline, its replies and the text around them.
fn grow(layout: &Layout, body: &Body) -> Range<usize> {
    let mut span = with_its_sections(layout, body);
    let main = layout.parts.iter().find(|part| part.role == Role::Main && !part.blocks.is_empty());
    main.iter().for_each(|main| cover(&mut span, &main.blocks));
    posts::replies(layout, body).for_each(|reply| cover(&mut span, &layout.parts[reply].blocks));

    // A heading in the site's banner is no part of a page that marks its main content.
    let is_own = |&at: &usize| main.is_none() || layout.blocks[at].region != Region::Aside;
    let headline = layout.headline.filter(is_own);
    let before = match (headline, main) {
        (None, None) => last_text_before_menu(layout, (0..span.start).rev()),
        _ => headline,
    };
    let after = last_text_before_menu(layout, span.end..layout.blocks.len());
    for at in before.into_iter().chain(after) {
        cover(&mut span, &(at..at + 1));
    }
    // The last text may be a post's, with its author in a box beside it.
    let around = layout.lineage(layout.blocks[span.end - 1].container);
    let around = around.take_while(|&part| layout.parts[part].blocks.start > span.start);
    let ends = around.map(|part| layout.parts[part].blocks.end.max(span.end));
    let is_near = |&end: &usize| layout.tally(&(span.end..end)).letters <= posts::BYLINE_LETTERS;
    span.end = ends.take_while(is_near).last().unwrap_or(span.end);
    span
}

/// Goes outwards from the body, and takes in each box that goes on with its text.
fn with_its_sections(layout: &Layout, body: &Body) -> Range<usize> {
    let mut span = layout.parts[body.root].blocks.clone();
    for inner in layout.lineage(body.root) {
        let part = &layout.parts[inner];
        if part.node.has_name("article") {
            cover(&mut span, &part.blocks);
        }
        let Some(outer) = part.parent.filter(|_| part.role != Role::Main) else { break };
        let around = &layout.parts[outer].blocks;
        let siblings = layout.children[outer].iter().filter(|&&sibling| sibling != inner);
        let boxes = siblings.filter(|&&sibling| continues(layout, inner, sibling));
        // Text that stands directly in a box introduces or closes the boxes in it.
        let loose = around
            .clone()
            .filter(|&at| layout.blocks[at].container == outer && layout.blocks[at].prose() > 0);
        let boxes = boxes.map(|&sibling| layout.parts[sibling].blocks.clone());
        let more: Vec<_> = boxes.chain(loose.map(|at| at..at + 1)).collect();
        more.iter().for_each(|blocks| cover(&mut span, blocks));

        let is_subsection = layout.is_section(inner) && !layout.holds_headline(inner);
        // Only the box of the whole page is expected to have a header and a footer.
        let is_page = *around == layout.parts[0].blocks;
        if !is_page && (!more.is_empty() || is_subsection || layout.is_section(outer)) {
            cover(&mut span, around);
        }
    }
    span
}

/// Whether a part goes on with the text of its sibling `inner`.
fn continues(layout: &Layout, inner: usize, part: usize) -> bool {
    let tally = layout.tally_of(part);
    let is_text = tally.prose > 0 && !tally.is_mostly_links();
    let is_passage = is_text && tally.prose >= LEAST_PROSE
        || layout.is_section(part) && (is_text || tally.tables > 0);
    tally.listings > 0
        || layout.parts[part].role == Role::Note
        || layout.are_twin_sections(part, inner)
        || is_text && layout.shapes[part] == layout.shapes[inner]
        || is_passage && !posts::has_teasers(layout, part)
}

/// Reads along `blocks` until a menu, and returns the last one that is text.
fn last_text_before_menu(layout: &Layout, blocks: impl Iterator<Item = usize>) -> Option<usize> {
    let (mut last, mut links) = (None, 0);
    for at in blocks.filter(|&at| layout.blocks[at].region != Region::Aside) {
        let block = &layout.blocks[at];
        if block.is_mostly_links() && block.kind != Kind::Table {
            links += 1;
        } else if block.letters() > 0 && !block.is_heading() {
            (last, links) = (Some(at), 0);
        }
        if links >= MENU_LINKS {
            break;
        }
    }
    last
}

/// Whether navigation or an aside is a piece of the text, such as its table of contents, a note in
/// its margin or the author of a post.
fn is_of_the_text(layout: &Layout, part: usize, text: &Range<usize>) -> bool {
    let is_within = text.contains(&layout.parts[part].blocks.start);
    let is_in_content = layout.lineage(part).any(|outer| {
        let outer = &layout.parts[outer];
        outer.role == Role::Main || outer.node.has_name("article") || outer.node.has_name("section")
    });
    if layout.parts[part].role == Role::Navigation {
        return is_within && is_in_content;
    }
    let tally = layout.tally_of(part);
    let owner = layout.lineage(part).find(|&outer| layout.tally_of(outer).central_letters > 0);
    let is_brief = tally.letters <= posts::BYLINE_LETTERS;
    let is_in_post = owner.is_some_and(|owner| {
        layout.is_in_post[owner]
            || layout.parts[owner].node.has_name("article")
            || is_brief && layout.parts[owner].blocks.start > text.start
            || layout.tally_of(owner).central_letters * 2 < layout.tally(text).central_letters
    });
    is_in_post || (is_brief || !tally.is_mostly_links()) && (is_within || is_in_content)
}

fn cover(span: &mut Range<usize>, more: &Range<usize>) {
    *span = span.start.min(more.start)..span.end.max(more.end);
}
