//! A page as a flat list of paragraphs, headings, code and tables, each one already Markdown.

use std::collections::HashSet;
use std::mem;
use std::ops::Range;

use dom_query::{Document, NodeId, NodeRef};
use url::Url;

use crate::inline::{self, Inline};
use crate::{math, table};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Paragraph,
    Item,
    Heading,
    Code,
    Table,
}

#[derive(Debug)]
pub struct Block {
    pub kind: Kind,
    pub content: Inline,
    /// The nearest element around it that is no part of the text's own structure.
    pub container: NodeId,
    pub region: Region,
}

/// What the page's own markup says of a block.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Region {
    Unmarked,
    Main,
    /// Navigation, a sidebar or a footer.
    Aside,
}

/// A container, and the blocks anywhere beneath it.
pub struct Part<'a> {
    pub node: NodeRef<'a>,
    pub blocks: Range<usize>,
}

/// The page's blocks, and its parts with the inner ones first.
pub fn of<'a>(document: &'a Document, base: &'a Url) -> (Vec<Block>, Vec<Part<'a>>) {
    let root = document.root();
    let mut holders = HashSet::new();
    for block in root.descendants_it().filter(|node| node.node_name().is_some_and(|n| is_block(&n)))
    {
        // Stops at the first ancestor that is known.
        block.ancestors_it(None).all(|ancestor| holders.insert(ancestor.id));
    }
    let mut writer = Writer {
        base,
        holders,
        blocks: Vec::new(),
        parts: Vec::new(),
        pending: Inline::default(),
        place: Place {
            container: root.id,
            region: Region::Unmarked,
            indent: String::new(),
            link: None,
        },
        marker: None,
    };
    writer.children(&root);
    (writer.blocks, writer.parts)
}

pub fn join<'a>(blocks: impl IntoIterator<Item = &'a Block>) -> String {
    let (mut markdown, mut previous) = (String::new(), None);
    for block in blocks {
        markdown.push_str(match (previous.replace(block.kind), block.kind) {
            (None, _) => "",
            (Some(Kind::Item), Kind::Item) => "\n",
            _ => "\n\n",
        });
        markdown.push_str(&block.content.markdown);
    }
    markdown
}

#[rustfmt::skip]
pub fn is_block(name: &str) -> bool {
    matches!(
        name,
        "address" | "article" | "aside" | "blockquote" | "body" | "caption" | "center" | "dd"
            | "details" | "dialog" | "div" | "dl" | "dt" | "fieldset" | "figcaption" | "figure"
            | "footer" | "form" | "h1" | "h2" | "h3" | "h4" | "h5" | "h6" | "header" | "hr"
            | "legend" | "li" | "main" | "menu" | "nav" | "ol" | "p" | "pre" | "section"
            | "summary" | "table" | "td" | "th" | "tr" | "ul"
    )
}

/// What is never text to read. Hidden elements are read, as scripts often show them.
#[rustfmt::skip]
pub fn is_unseen(node: &NodeRef, name: &str) -> bool {
    match name {
        "head" | "title" | "style" | "template" | "svg" | "iframe" | "noembed"
            | "noframes" | "select" | "datalist" | "audio" | "video" | "canvas" => true,
        "script" => !math::is_tex_script(node),
        "span" => math::is_drawing(node),
        // A short one only asks for scripts; a long one is the content for those without.
        "noscript" => node.normalized_char_count() < 500,
        _ => false,
    }
}

/// A warning, a footnote or the like, which belongs to the text even as an `<aside>`.
pub fn is_note(node: &NodeRef) -> bool {
    const CLASSES: &str = "admonition callout caution danger important note tip warning \
        footnote footnotes footnote-list references";
    const ROLES: &str = "note doc-notice doc-tip doc-footnote doc-endnotes doc-bibliography";
    let has = |attribute, known: &str| {
        let words = node.attr(attribute).unwrap_or_default();
        words.split_whitespace().any(|word| known.split(' ').any(|known| known == word))
    };
    has("class", CLASSES) || has("role", ROLES)
}

/// What the elements around a block make of it.
#[derive(Clone)]
struct Place {
    container: NodeId,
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
            if is_unseen(&child, &name) {
                continue;
            }
            if !is_block(&name) && !self.holders.contains(&child.id) {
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
            let start = self.blocks.len();
            self.element(&child, &name);
            if self.place.container == child.id && start < self.blocks.len() {
                self.parts.push(Part { node: child, blocks: start..self.blocks.len() });
            }
            self.marker.take_if(|_| &*name == "li");
            self.place = outer;
        }
        self.end_paragraph();
    }

    fn element(&mut self, node: &NodeRef<'a>, name: &str) {
        match name {
            "pre" => {
                return listings(node).iter().for_each(|it| self.add(Kind::Code, code(it), ""));
            }
            "h1" | "h2" | "h3" | "h4" | "h5" | "h6" => {
                let marks = format!("{} ", "#".repeat(name[1..].parse().unwrap_or(1)));
                return self.add(Kind::Heading, Inline::line(node, self.base), &marks);
            }
            "table" => {
                if let Some(table) = table::render(node, self.base) {
                    if let Some(caption) = node.children_it(false).find(|n| n.has_name("caption")) {
                        self.add(Kind::Paragraph, Inline::line(&caption, self.base), "");
                    }
                    return self.add(Kind::Table, table, "");
                }
            }
            "a" => self.place.link = inline::target(node, "href", self.base),
            "blockquote" => self.place.indent.push_str("> "),
            "p" | "ul" | "ol" | "li" | "dl" | "dt" | "dd" => {}
            _ => {
                self.place.container = node.id;
                if name == "main" || node.attr("role").is_some_and(|role| &*role == "main") {
                    self.place.region = Region::Main;
                } else if matches!(name, "nav" | "aside" | "footer") && !is_note(node) {
                    self.place.region = Region::Aside;
                }
            }
        }
        self.children(node);
    }

    fn end_paragraph(&mut self) {
        let mut content = mem::take(&mut self.pending);
        content.markdown = content.markdown.trim().replace(" \n", "\n");
        self.add(if self.marker.is_some() { Kind::Item } else { Kind::Paragraph }, content, "");
    }

    fn add(&mut self, kind: Kind, mut content: Inline, marks: &str) {
        if content.markdown.is_empty() {
            return;
        }
        let Place { container, region, indent, link } = &self.place;
        if let Some(link) = link.as_ref().filter(|_| !matches!(kind, Kind::Code | Kind::Table)) {
            content.markdown = format!("[{}]({link})", content.markdown);
            content.linked = content.letters.len();
        }
        let first = self.marker.take().unwrap_or_else(|| indent.clone());
        let lines = content.markdown.replace('\n', &format!("\n{indent}"));
        content.markdown = format!("{first}{marks}{lines}");
        self.blocks.push(Block { kind, content, container: *container, region: *region });
    }
}

fn integer(node: &NodeRef, attribute: &str) -> Option<i64> {
    node.attr(attribute)?.trim().parse().ok()
}

/// The `<pre>`, or each version of a program that it holds. Some highlighters give every token a
/// `<code>`, so more than two must name their language.
fn listings<'a>(pre: &NodeRef<'a>) -> Vec<NodeRef<'a>> {
    let is_content = |node: &NodeRef| !node.has_name("button") && !node.has_name("input");
    let children: Vec<_> = pre.children_it(false).filter(is_content).collect();
    let is_version = |node: &NodeRef| {
        node.has_name("code") && (children.len() == 2 || language(*node).is_some())
    };
    if children.len() > 1 && children.iter().all(is_version) { children } else { vec![*pre] }
}

fn language(node: NodeRef) -> Option<String> {
    let classes = node.class()?;
    let mut classes = classes.split_whitespace();
    let name = classes.find_map(|c| c.strip_prefix("language-").or(c.strip_prefix("lang-")));
    name.map(|name| name.replace('`', ""))
}

pub fn code_text(node: &NodeRef) -> String {
    let mut text = String::new();
    push_code(node, &mut text);
    text
}

fn code(pre: &NodeRef) -> Inline {
    let text = code_text(pre);
    let text = text.trim_end();
    if text.is_empty() {
        return Inline::default();
    }
    let language = [pre.first_element_child(), Some(*pre)].into_iter().flatten().find_map(language);
    let fence = inline::fence(text, 3);
    Inline {
        markdown: format!("{fence}{}\n{text}\n{fence}", language.unwrap_or_default()),
        letters: inline::letters(text).collect(),
        linked: 0,
    }
}

/// Highlighters end a line with a `<br>`, or give each its own `<div>`.
fn push_code(node: &NodeRef, text: &mut String) {
    for child in node.children_it(false) {
        match child.node_name().as_deref() {
            None if child.is_text() => text.push_str(&child.text()),
            Some("br") => text.push('\n'),
            Some("sup" | "sub") => {
                let (open, close) = math::marks(&child, text);
                text.push_str(open);
                push_code(&child, text);
                text.push_str(close);
            }
            Some(name) if name != "button" && !is_unseen(&child, name) => {
                push_code(&child, text);
                if is_block(name) && !text.is_empty() && !text.ends_with('\n') {
                    text.push('\n');
                }
            }
            _ => {}
        }
    }
}
