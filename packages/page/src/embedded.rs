//! Text that a page holds only as JSON, for search engines or for its scripts to show.

use std::collections::HashSet;

use dom_query::Document;
use serde_json::{Map, Value};
use url::Url;

use crate::inline::{self, Inline};
use crate::outline::{Block, Kind, Region};
use crate::{blocks, line_numbers, parse};

/// So many bytes of letters are not the same in two places by chance.
const FINGERPRINT: usize = 48;

type Object = Map<String, Value>;

/// The JSON of a page's scripts.
pub struct Data(Vec<Value>);

impl Data {
    pub fn of(document: &Document) -> Self {
        let scripts = document.select("script[type$='json' i]");
        let texts = scripts.nodes().iter().map(|script| script.text());
        // Most of a page's JSON is settings, which are not worth parsing.
        let texts = texts.filter(|text| text.contains("\"@type\"") || text.contains("\"author\""));
        Self(texts.filter_map(|text| serde_json::from_str(&text).ok()).collect())
    }

    /// The schema.org types that it names.
    pub fn types(&self) -> impl Iterator<Item = &str> {
        let types = self.objects().filter_map(|object| object.get("@type"));
        let each =
            types.flat_map(|it| it.as_array().map_or(std::slice::from_ref(it), Vec::as_slice));
        each.filter_map(Value::as_str)
    }

    /// The article or the posts that are not among the blocks that the page shows.
    pub fn unshown_blocks(&self, shown: &[Block], with_posts: bool, base: &Url) -> Vec<Block> {
        let prose: usize = shown.iter().map(Block::prose).sum();
        let mut known = Openings::of(shown);
        let mut unshown = Vec::new();
        for object in self.objects() {
            if let Some(article) = string(object, &["articleBody"]) {
                let article = render(article, base);
                if article.iter().map(Block::prose).sum::<usize>() > 2 * prose
                    && known.add(&article)
                {
                    unshown.extend(article);
                }
            } else if with_posts
                && let Some((byline, body)) = post(object, base)
                && known.add(&body)
            {
                unshown.push(paragraph(&byline));
                unshown.extend(body);
            }
        }
        unshown
    }

    /// Every object, at any depth, in the order of the text.
    fn objects(&self) -> impl Iterator<Item = &Object> {
        let mut pending: Vec<_> = self.0.iter().rev().collect();
        std::iter::from_fn(move || {
            loop {
                match pending.pop()? {
                    Value::Array(items) => pending.extend(items.iter().rev()),
                    Value::Object(object) => {
                        pending.extend(object.values().rev());
                        return Some(object);
                    }
                    _ => {}
                }
            }
        })
    }
}

/// The byline and the body, if the object is a post: a text with an author.
fn post(object: &Object, base: &Url) -> Option<(String, Vec<Block>)> {
    let author = match object.get("author")? {
        Value::Object(author) => string(author, &["login", "username", "name"])?,
        Value::String(name) => name,
        // The account was deleted.
        _ => "Unknown",
    };
    let body = match string(object, &["bodyHTML", "bodyHtml", "body_html", "text"]) {
        Some(markup) => render(markup, base),
        None => vec![paragraph(string(object, &["body"])?)],
    };
    let date = string(object, &["createdAt", "created_at", "dateCreated", "datePublished"]);
    let byline = inline::fold(&format!("**{}** {}", author.trim(), date.unwrap_or_default()));
    Some((byline, body))
}

fn string<'a>(object: &'a Object, keys: &[&str]) -> Option<&'a str> {
    keys.iter().find_map(|&key| object.get(key)?.as_str().filter(|text| !text.trim().is_empty()))
}

/// A text may be HTML or plain.
fn render(text: &str, base: &Url) -> Vec<Block> {
    let Some(Ok(document)) = text.contains("</").then(|| parse::bounded(text)) else {
        return vec![paragraph(text)];
    };
    line_numbers::remove(&document);
    let blocks = blocks::outline(&document, base).blocks;
    blocks.into_iter().map(|block| Block { container: 0, ..block }).collect()
}

fn paragraph(text: &str) -> Block {
    let markdown = text.trim().replace("\r\n", "\n");
    let content =
        Inline { markdown, letters: inline::letters(text).collect(), ..Inline::default() };
    Block { kind: Kind::Paragraph, content, container: 0, region: Region::Main }
}

/// The first letters of the texts that are known, by which one is recognised in another form.
struct Openings(HashSet<String>);

impl Openings {
    fn of(blocks: &[Block]) -> Self {
        let with_next = (0..blocks.len()).map(|at| opening(&blocks[at..]));
        Self(with_next.chain(blocks.chunks(1).map(opening)).collect())
    }

    /// Returns whether the text was new.
    fn add(&mut self, text: &[Block]) -> bool {
        !text.is_empty() && self.0.insert(opening(text))
    }
}

fn opening(blocks: &[Block]) -> String {
    let letters = blocks.iter().take(FINGERPRINT).flat_map(|block| block.content.letters.chars());
    letters.take(FINGERPRINT).collect()
}
