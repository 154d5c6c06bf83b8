//! Running text with its links and emphasis. Nothing is escaped: a model reads it, not a renderer,
//! and must be able to quote it.

use dom_query::{NodeData, NodeRef};
use url::Url;

use crate::{code, element, math};

#[derive(Debug, Default)]
pub struct Inline {
    pub markdown: String,
    /// The letters and digits alone, by which text is recognised however it is laid out.
    pub letters: String,
    /// How many bytes of `letters` lead to another page, or are a button's.
    pub linked: usize,
    pub anchors: Vec<Anchor>,
}

/// A place that a URL's fragment can name.
#[derive(Debug)]
pub struct Anchor {
    pub name: String,
    /// Its line within the block, counted from 0.
    pub line: usize,
}

pub fn fold(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

pub fn letters(text: &str) -> impl Iterator<Item = char> {
    text.chars().filter(|character| character.is_alphanumeric())
}

/// More backticks than any run in `code`, and at least `least`.
pub fn fence(code: &str, least: usize) -> String {
    let longest = code.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(least.max(longest + 1))
}

/// Where an attribute leads, as Markdown can hold it. None for a script or inline data.
pub fn target(node: &NodeRef, attribute: &str, base: &Url) -> Option<String> {
    resolve(&node.attr(attribute)?, base)
}

pub fn resolve(reference: &str, base: &Url) -> Option<String> {
    let url = base.join(reference).ok()?;
    let is_place = !matches!(url.scheme(), "javascript" | "data" | "blob" | "about");
    is_place.then(|| url.as_str().replace('(', "%28").replace(')', "%29").replace(' ', "%20"))
}

impl Inline {
    /// All beneath `node`, on one line.
    pub fn line(node: &NodeRef, base: &Url) -> Self {
        let mut inline = Self::default();
        inline.children(node, base);
        Self { markdown: fold(&inline.markdown), ..inline }
    }

    pub fn push(&mut self, node: &NodeRef, base: &Url) {
        let Some(name) = node.node_name() else {
            node.query(|node| {
                if let NodeData::Text { contents } = &node.data {
                    self.text(contents);
                }
            });
            return;
        };
        if element::is_unseen(node, &name) {
            return;
        }
        self.mark_anchors(node);
        match &*name {
            "br" => self.markdown.push('\n'),
            "button" => self.count_as_linked(|inline| inline.children(node, base)),
            // Only a style sheet sets a date apart from the name before it.
            "time" | "relative-time" if self.markdown.ends_with(char::is_alphanumeric) => {
                self.text(" ");
                self.children(node, base);
            }
            "a" => self.link(node, base),
            "img" => self.image(node, base),
            "b" | "strong" => self.wrap(node, base, "**", "**"),
            "i" | "em" => self.wrap(node, base, "*", "*"),
            "s" | "del" | "strike" => self.wrap(node, base, "~~", "~~"),
            "sup" | "sub" => self.script(node, base),
            "code" | "kbd" | "samp" | "tt" => {
                node.descendants_it().for_each(|inner| self.mark_anchors(&inner));
                self.code(&code::text(node));
            }
            "pre" => self.code_lines(&code::text(node)),
            "math" | "script" => {
                let start = self.markdown.len();
                self.text(&math::formula(node));
                self.enclose(start, "$", "$");
            }
            name if element::is_block(name) => {
                self.text(" ");
                self.children(node, base);
                self.text(" ");
            }
            _ => self.children(node, base),
        }
    }

    pub fn mark_anchors(&mut self, node: &NodeRef) {
        self.anchors.extend(element::anchor_names(node).map(|name| Anchor { name, line: 0 }));
    }

    fn children(&mut self, node: &NodeRef, base: &Url) {
        node.children_it(false).for_each(|child| self.push(&child, base));
    }

    fn text(&mut self, text: &str) {
        self.letters.extend(letters(text));
        for character in text.chars() {
            if !character.is_ascii_whitespace() && character != '\u{A0}' {
                self.markdown.push(character);
            } else if !self.markdown.ends_with([' ', '\n']) {
                self.markdown.push(' ');
            }
        }
    }

    fn code(&mut self, code: &str) {
        let (start, fence) = (self.markdown.len(), fence(code, 1));
        let pad = if fence.len() > 1 { " " } else { "" };
        self.text(code);
        self.enclose(start, &format!("{fence}{pad}"), &format!("{pad}{fence}"));
    }

    /// A block of code where there is only one line for it, as in a table's cell.
    fn code_lines(&mut self, code: &str) {
        for (index, line) in code.trim().lines().enumerate() {
            self.markdown.push_str(if index == 0 { " " } else { "<br>" });
            self.code(line);
        }
        self.text(" ");
    }

    /// Without a mark, ten to the third would read as 103.
    fn script(&mut self, node: &NodeRef, base: &Url) {
        let (start, (open, close)) = (self.markdown.len(), math::marks(node, &self.markdown));
        self.children(node, base);
        // A link's brackets are mark enough.
        let has_link = node.descendants_it().any(|node| node.has_name("a"));
        if !(has_link && self.markdown[start..].trim_start().starts_with('[')) {
            self.enclose(start, open, close);
        }
    }

    fn link(&mut self, node: &NodeRef, base: &Url) {
        let href = node.attr("href");
        match (href.as_deref(), target(node, "href", base)) {
            // It is a button, and a script says what it does.
            (Some("#"), _) | (Some(_), None) => self.count_as_linked(|it| it.children(node, base)),
            (Some(href), Some(target)) if !href.starts_with('#') => {
                self.count_as_linked(|it| it.wrap(node, base, "[", &format!("]({target})")));
            }
            _ => self.children(node, base),
        }
    }

    fn count_as_linked(&mut self, write: impl FnOnce(&mut Self)) {
        let (before, linked) = (self.letters.len(), self.linked);
        write(self);
        self.linked = linked + self.letters.len() - before;
    }

    /// An image with no description is decoration.
    fn image(&mut self, node: &NodeRef, base: &Url) {
        let description = fold(&node.attr("alt").unwrap_or_default());
        let source = target(node, "data-src", base).or_else(|| target(node, "src", base));
        if let Some(source) = source.filter(|_| !description.is_empty()) {
            self.markdown.push_str(&format!("![{description}]({source})"));
        }
    }

    fn wrap(&mut self, node: &NodeRef, base: &Url, open: &str, close: &str) {
        let start = self.markdown.len();
        self.children(node, base);
        self.enclose(start, open, close);
    }

    /// Marks the text from `start` on, leaving the white space at its ends outside.
    fn enclose(&mut self, start: usize, open: &str, close: &str) {
        let inner = &self.markdown[start..];
        let (from, to) = (inner.len() - inner.trim_start().len(), inner.trim_end().len());
        if from < to {
            self.markdown.insert_str(start + to, close);
            self.markdown.insert_str(start + from, open);
        }
    }
}
