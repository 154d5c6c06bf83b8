//! Listings of code, with their white space as it is.

use dom_query::NodeRef;

use crate::inline::{self, Anchor, Inline};
use crate::{element, math};

/// A `<pre>` as fenced Markdown: one listing, or each version of a program that it holds.
pub fn listings(pre: &NodeRef) -> Vec<Inline> {
    let is_content = |node: &NodeRef| !node.has_name("button") && !node.has_name("input");
    let children: Vec<_> = pre.children_it(false).filter(is_content).collect();
    // Some highlighters give every token a `<code>`, so more than two must name their language.
    let is_version = |node: &NodeRef| {
        node.has_name("code") && (children.len() == 2 || language(*node).is_some())
    };
    let has_versions = children.len() > 1 && children.iter().all(is_version);
    if has_versions { children.iter().map(fenced).collect() } else { vec![fenced(pre)] }
}

pub fn text(node: &NodeRef) -> String {
    Listing::of(node).text
}

fn language(node: NodeRef) -> Option<String> {
    let classes = node.class()?;
    let mut classes = classes.split_whitespace();
    let name = classes.find_map(|c| c.strip_prefix("language-").or(c.strip_prefix("lang-")));
    name.map(|name| name.replace('`', ""))
}

fn fenced(pre: &NodeRef) -> Inline {
    let Listing { text, anchors, .. } = Listing::of(pre);
    let text = text.trim_end();
    if text.is_empty() {
        return Inline::default();
    }
    let language = [pre.first_element_child(), Some(*pre)].into_iter().flatten().find_map(language);
    let fence = inline::fence(text, 3);
    Inline {
        markdown: format!("{fence}{}\n{text}\n{fence}", language.unwrap_or_default()),
        letters: inline::letters(text).collect(),
        anchors,
        ..Inline::default()
    }
}

#[derive(Default)]
struct Listing {
    text: String,
    line_breaks: usize,
    anchors: Vec<Anchor>,
}

impl Listing {
    fn of(node: &NodeRef) -> Self {
        let mut listing = Self::default();
        listing.children(node);
        listing
    }

    /// Highlighters end a line with a `<br>`, or give each its own `<div>`.
    fn children(&mut self, node: &NodeRef) {
        for child in node.children_it(false) {
            // The fence takes a line, and is where a reader of the first line should start.
            let line = self.line_breaks + usize::from(self.line_breaks > 0);
            self.anchors.extend(element::anchor_names(&child).map(|name| Anchor { name, line }));
            match child.node_name().as_deref() {
                None if child.is_text() => self.push(&child.text()),
                Some("br") => self.push("\n"),
                Some("sup" | "sub") => {
                    let (open, close) = math::marks(&child, &self.text);
                    self.push(open);
                    self.children(&child);
                    self.push(close);
                }
                Some(name) if name != "button" && !element::is_unseen(&child, name) => {
                    self.children(&child);
                    let is_open = !self.text.is_empty() && !self.text.ends_with('\n');
                    if element::is_block(name) && is_open {
                        self.push("\n");
                    }
                }
                _ => {}
            }
        }
    }

    fn push(&mut self, text: &str) {
        self.line_breaks += text.matches('\n').count();
        self.text.push_str(text);
    }
}
