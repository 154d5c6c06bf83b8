//! Converts a reply's Markdown to a tree. Only the elements and attributes named here or in `math`
//! can appear in it.
//!
//! HTML is shown as text, an image becomes a link, and a link shows its URL.

use harness_chat::{Highlighter, Markdown, Token};
use pulldown_cmark::{Alignment, CodeBlockKind, Event, HeadingLevel, Tag};
use serde::Serialize;
use serde_json::json;
use url::Url;

use crate::math;

/// Elements nested deeper than this are flattened to text.
const MAX_DEPTH: usize = 24;

#[derive(Debug, Serialize)]
#[serde(untagged)]
pub(crate) enum Node {
    Text(String),
    /// An element's name, attributes and children.
    Element(&'static str, Vec<(&'static str, String)>, Vec<Node>),
}

struct Reader<'a, Events> {
    events: Events,
    highlighter: &'a mut Highlighter,
    /// The column alignments of the current table.
    alignments: Vec<Alignment>,
    column: usize,
    is_in_head: bool,
}

pub(crate) fn render(text: &str, highlighter: &mut Highlighter) -> Vec<Node> {
    let markdown = Markdown::new(text);
    Reader {
        events: markdown.events(),
        highlighter,
        alignments: Vec::new(),
        column: 0,
        is_in_head: false,
    }
    .children(0)
}

impl<'a, Events: Iterator<Item = Event<'a>>> Reader<'_, Events> {
    /// Reads nodes up to the end of the current element.
    fn children(&mut self, depth: usize) -> Vec<Node> {
        let mut nodes = Vec::new();
        while let Some(event) = self.events.next() {
            nodes.push(match event {
                Event::End(_) => break,
                Event::Start(_) if depth == MAX_DEPTH => Node::Text(self.text()),
                Event::Start(tag) => self.element(tag, depth + 1),
                Event::Code(code) => element("code", [Node::Text(code.into_string())]),
                Event::InlineMath(source) => formula(&source, "$"),
                Event::DisplayMath(source) => formula(&source, "$$"),
                Event::SoftBreak | Event::HardBreak => element("br", []),
                Event::Rule => element("hr", []),
                Event::TaskListMarker(is_done) => {
                    Node::Text(if is_done { "☑ " } else { "☐ " }.to_owned())
                }
                Event::Text(text)
                | Event::Html(text)
                | Event::InlineHtml(text)
                | Event::FootnoteReference(text) => Node::Text(text.into_string()),
            });
        }
        nodes
    }

    /// Reads up to the end of the current element, and returns only its text.
    fn text(&mut self) -> String {
        let mut all = String::new();
        let mut open = 1;
        while let Some(event) = (open > 0).then(|| self.events.next()).flatten() {
            match event {
                Event::Start(_) => open += 1,
                Event::End(_) => open -= 1,
                Event::Text(text)
                | Event::Code(text)
                | Event::Html(text)
                | Event::InlineHtml(text)
                | Event::InlineMath(text)
                | Event::DisplayMath(text) => all += &text,
                _ => all.push(' '),
            }
        }
        all
    }

    fn element(&mut self, tag: Tag<'a>, depth: usize) -> Node {
        let (name, attribute) = match tag {
            Tag::CodeBlock(kind) => return self.code(&kind),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                return link(self.text(), &dest_url);
            }
            Tag::HtmlBlock => ("p", Some(("class", "verbatim".to_owned()))),
            Tag::Paragraph => ("p", None),
            Tag::Heading { level: HeadingLevel::H1, .. } => ("h2", None),
            Tag::Heading { level: HeadingLevel::H2, .. } => ("h3", None),
            Tag::Heading { .. } => ("h4", None),
            Tag::BlockQuote(_) => ("blockquote", None),
            Tag::List(Some(first)) => ("ol", Some(("start", first.to_string()))),
            Tag::List(None) => ("ul", None),
            Tag::Item => ("li", None),
            Tag::Emphasis => ("em", None),
            Tag::Strong => ("strong", None),
            Tag::Strikethrough => ("del", None),
            Tag::Table(alignments) => {
                self.alignments = alignments;
                ("table", None)
            }
            Tag::TableHead | Tag::TableRow => {
                (self.column, self.is_in_head) = (0, tag == Tag::TableHead);
                ("tr", None)
            }
            Tag::TableCell => {
                self.column += 1;
                let alignment = match self.alignments.get(self.column - 1) {
                    Some(Alignment::Right) => Some("right"),
                    Some(Alignment::Center) => Some("center"),
                    _ => None,
                };
                (
                    if self.is_in_head { "th" } else { "td" },
                    alignment.map(|it| ("class", it.to_owned())),
                )
            }
            _ => ("span", None),
        };
        Node::Element(name, attribute.into_iter().collect(), self.children(depth))
    }

    fn code(&mut self, kind: &CodeBlockKind<'_>) -> Node {
        let code = self.text();
        let info = if let CodeBlockKind::Fenced(info) = kind { &**info } else { "" };
        let piece = |(token, text): (Token, &str)| match (token, Node::Text(text.to_owned())) {
            (Token::Plain, text) => text,
            (_, text) => Node::Element(
                "span",
                vec![("class", json!(token).as_str().unwrap_or_default().to_owned())],
                vec![text],
            ),
        };
        element(
            "pre",
            [element("code", self.highlighter.pieces(info, &code).into_iter().map(piece))],
        )
    }
}

fn element(name: &'static str, children: impl IntoIterator<Item = Node>) -> Node {
    Node::Element(name, Vec::new(), children.into_iter().collect())
}

/// Builds a link whose clickable text is the URL itself, normalised as a browser would read it.
fn link(words: String, address: &str) -> Node {
    let target =
        match Url::parse(address).ok().filter(|url| matches!(url.scheme(), "http" | "https")) {
            Some(url) => {
                let attributes =
                    [("href", url.as_str()), ("target", "_blank"), ("rel", "noopener noreferrer")];
                Node::Element(
                    "a",
                    attributes.map(|(name, it)| (name, it.to_owned())).into(),
                    vec![Node::Text(url.into())],
                )
            }
            None => Node::Text(address.to_owned()),
        };
    if words.is_empty() || words == address {
        return target;
    }
    element("span", [Node::Text(format!("{words} (")), target, Node::Text(")".to_owned())])
}

/// Converts a formula to MathML, or shows its source if that fails.
fn formula(source: &str, dollars: &str) -> Node {
    math::to_mathml(source, dollars == "$$")
        .unwrap_or_else(|| Node::Text(format!("{dollars}{source}{dollars}")))
}
