//! Turns a web page into Markdown. It calls no host, so any package can use it.
//!
//! The whole page is rendered as a list of blocks. rs-trafilatura then only chooses among them,
//! since its own output loses links, code and characters.

mod article;
mod blocks;
mod charset;
mod flat;
mod inline;
mod obstacle;
mod parse;
mod table;

pub use charset::decode;
use dom_query::Document;
pub use flat::bare_text;
pub use obstacle::Obstacle;
use url::Url;

/// What a page says. A stranger wrote `title` and `markdown`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Page {
    pub title: Option<String>,
    pub markdown: String,
    /// Why this may not be the content that was wanted.
    pub obstacle: Option<Obstacle>,
}

/// The main content of the page at `url`, or all of it where there is no article. A page that is
/// too large or too deep for that is given in a simpler form, and its first line says so.
pub fn extract(html: &str, url: &Url) -> Page {
    let document = match parse::bounded(html) {
        Ok(document) => document,
        Err(excess) => return flat::page(html, excess),
    };
    let base = document.select_single("base[href]").attr("href");
    let base = base.and_then(|href| url.join(&href).ok()).unwrap_or_else(|| url.clone());
    let blocks = blocks::of(&document, &base);
    let markdown = if article::is_affordable(&document) {
        article::find(html, url, &blocks).unwrap_or_else(|| blocks::join(&blocks))
    } else {
        format!("[Too large to pick out an article: the whole page.]\n\n{}", blocks::join(&blocks))
    };
    let obstacle = obstacle::find(&document, &blocks, &markdown);
    Page { title: title(&document), markdown, obstacle }
}

fn title(document: &Document) -> Option<String> {
    // A page's title for sharing is its headline, without the site's name.
    let shared = document.select_single("meta[property='og:title']").attr("content");
    let own = inline::fold(&document.select_single("title:not(svg *)").text());
    let headline = shared.map(|title| inline::fold(&title)).filter(|title| {
        own.is_empty() || own.starts_with(title.as_str()) && title.len() * 2 > own.len()
    });
    [headline.unwrap_or(own), inline::fold(&document.select_single("h1").text())]
        .into_iter()
        .find(|title| !title.is_empty())
}
