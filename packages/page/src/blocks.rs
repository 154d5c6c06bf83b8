//! Walks a page's tree, and writes its paragraphs, headings, code and tables as Markdown.

use std::collections::HashSet;
use std::{iter, mem};

use dom_query::{Document, NodeId, NodeRef};
use url::Url;

use crate::element::{self, Role};
use crate::inline::{self, Anchor, Inline};
use crate::outline::{Block, Kind, Outline, Part, Region};
use crate::{code, table};

pub fn outline<'a>(document: &'a Document, base: &'a Url) -> Outline<'a> {
    let root = document.root();
    let is_block = |node: &NodeRef| node.node_name().is_some_and(|name| element::is_block(&name));
    let mut holders = HashSet::new();
    for block in root.descendants_it().filter(is_block) {
        // Stops at the first ancestor that is known.
        block.ancestors_it(None).all(|ancestor| holders.insert(ancestor.id));
    }
    let mut writer = Writer {
        base,
        holders,
        blocks: Vec::new(),
        parts: vec![Part { node: root, role: Role::Container, parent: None, blocks: 0..0 }],
        pending: Inline::default(),
        waiting_anchors: Vec::new(),
        place: Place {
            part: 0,
            container: 0,
            region: Region::Unmarked,
            indent: String::new(),
            link: None,
        },
        marker: None,
    };
    writer.children(&root);
    writer.parts[0].blocks.end = writer.blocks.len();
    Outline { blocks: writer.blocks, parts: writer.parts }
}

/// What the elements around a block make of it.
#[derive(Clone)]
struct Place {
    part: usize,
    container: usize,
    region: Region,
    indent: String,
    /// Of a link around whole blocks, such as a card in a listing.
    link: Option<String>,
}

struct Writer<'a> {
    base: &'a Url,
    /// The elements with a block somewhere beneath them.
    holders: HashSet<NodeId>,
    blocks: Vec<Block>,
    parts: Vec<Part<'a>>,
    pending: Inline,
    /// Anchors that had no text beside them, and so belong to the next block.
    waiting_anchors: Vec<Anchor>,
    place: Place,
    /// What stands for the indent on the first line of a list's item.
    marker: Option<String>,
}

impl<'a> Writer<'a> {
    fn children(&mut self, node: &NodeRef<'a>) {
        let step = if node.has_attr("reversed") { -1 } else { 1 };
        let items =
            || node.children_it(false).filter(|child| child.has_name("li")).map(|_| 1).sum();
        let mut number =
            integer(node, "start").unwrap_or_else(|| if step < 0 { items() } else { 1 });
        for child in node.children_it(false) {
            let name = child.node_name().unwrap_or_default();
            if element::is_unseen(&child, &name) {
                continue;
            }
            if !element::is_block(&name) && !self.holders.contains(&child.id) {
                self.pending.push(&child, self.base);
                continue;
            }
            self.end_paragraph();
            let outer = self.place.clone();
            if &*name == "li" {
                number = integer(&child, "value").unwrap_or(number);
                let marker = if node.has_name("ol") { format!("{number}. ") } else { "- ".into() };
                number = number.saturating_add(step);
                self.marker = Some(format!("{}{marker}", outer.indent));
                self.place.indent.push_str(&" ".repeat(marker.len()));
            }
            self.enter(&child, Role::of(&child, &name));
            self.element(&child, &name);
            self.parts[self.place.part].blocks.end = self.blocks.len();
            self.marker.take_if(|_| &*name == "li");
            self.place = outer;
        }
        self.end_paragraph();
    }

    fn enter(&mut self, node: &NodeRef<'a>, role: Role) {
        let parent = Some(mem::replace(&mut self.place.part, self.parts.len()));
        let start = self.blocks.len();
        self.parts.push(Part { node: *node, role, parent, blocks: start..start });
        if role == Role::Main {
            self.place.region = Region::Main;
        } else if role.is_peripheral() {
            self.place.region = Region::Aside;
        }
        if role != Role::Text {
            self.place.container = self.place.part;
        }
    }

    fn element(&mut self, node: &NodeRef<'a>, name: &str) {
        if let Some(level) = element::heading_level(name) {
            return self.add(Kind::Heading { level }, Inline::line(node, self.base));
        }
        match name {
            "pre" => {
                return code::listings(node).into_iter().for_each(|it| self.add(Kind::Code, it));
            }
            "table" => {
                if let Some(table) = table::render(node, self.base) {
                    return self.table(node, table);
                }
            }
            "a" => self.place.link = inline::target(node, "href", self.base),
            "blockquote" => self.place.indent.push_str("> "),
            _ => {}
        }
        self.children(node);
    }

    fn table(&mut self, node: &NodeRef<'a>, table: Inline) {
        // A table of data is a piece of the text around it.
        let part = &mut self.parts[self.place.part];
        part.role = Role::Text;
        let mut around = iter::successors(part.parent, |&outer| self.parts[outer].parent);
        self.place.container = around.find(|&it| self.parts[it].role != Role::Text).unwrap_or(0);
        if let Some(caption) = node.children_it(false).find(|child| child.has_name("caption")) {
            self.add(Kind::Paragraph, Inline::line(&caption, self.base));
        }
        self.add(Kind::Table, table);
    }

    fn end_paragraph(&mut self) {
        let mut content = mem::take(&mut self.pending);
        content.markdown = content.markdown.trim().replace(" \n", "\n");
        self.add(if self.marker.is_some() { Kind::Item } else { Kind::Paragraph }, content);
    }

    fn add(&mut self, kind: Kind, mut content: Inline) {
        self.waiting_anchors.append(&mut content.anchors);
        if content.markdown.is_empty() {
            return;
        }
        content.anchors = mem::take(&mut self.waiting_anchors);
        let Place { container, region, indent, link, .. } = &self.place;
        if let Some(link) = link.as_ref().filter(|_| !matches!(kind, Kind::Code | Kind::Table)) {
            content.markdown = format!("[{}]({link})", content.markdown);
            content.linked = content.letters.len();
        }
        let mut opening = self.marker.take().unwrap_or_else(|| indent.clone());
        if let Kind::Heading { level } = kind {
            opening += &format!("{} ", "#".repeat(level));
        }
        content.markdown = opening + &content.markdown.replace('\n', &format!("\n{indent}"));
        self.blocks.push(Block { kind, content, container: *container, region: *region });
    }
}

fn integer(node: &NodeRef, attribute: &str) -> Option<i64> {
    node.attr(attribute)?.trim().parse().ok()
}
