//! Turns a web page into Markdown. It calls no host, so any package can use it.
//!
//! The whole page is rendered as a list of blocks, and the main content is a choice among them. So
//! a block reads the same in both, and what was left out can be counted.

mod blocks;
mod charset;
mod code;
mod content;
mod element;
mod embedded;
mod flat;
mod inline;
mod line_numbers;
mod math;
mod obstacle;
mod onward;
mod outline;
mod parse;
mod table;
mod text;
mod view;

pub use charset::decode;
use content::{Choice, Genre};
use dom_query::Document;
pub use flat::bare_text;
pub use obstacle::Obstacle;
use serde::{Deserialize, Serialize};
use text::Text;
use url::Url;
pub use view::View;

/// What a page says. A stranger wrote its title and its text.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Page {
    pub title: Option<String>,
    /// Why this may not be the content that was wanted.
    #[serde(skip)]
    pub obstacle: Option<Obstacle>,
    /// Where the page says that it is also to be had as Markdown.
    #[serde(skip)]
    pub markdown_url: Option<Url>,
    main: Text,
    /// All of the page, if that is more than `main`.
    full: Option<Text>,
    /// The percentage of the text that `main` lacks, if that is notable.
    left_out: Option<u64>,
}

impl Page {
    /// A text with no sections.
    pub fn plain(text: String) -> Self {
        Self { main: Text::plain(text), ..Self::default() }
    }

    /// A text that is Markdown already.
    pub fn of_markdown(markdown: String) -> Self {
        Self { main: Text::of_markdown(markdown), ..Self::default() }
    }

    /// The main content, as Markdown.
    pub fn main_content(&self) -> &str {
        &self.main.markdown
    }

    /// Whether this has nine tenths of the words of `other`'s main content, as the same text in
    /// another form would.
    pub fn covers(&self, other: &Self) -> bool {
        let (own, wanted) = (self.main.words(), other.main.words());
        own.intersection(&wanted).count() * 10 >= wanted.len() * 9
    }
}

/// Reads the page at `url`. One that is too large or too deep for a tree is given in a simpler
/// form, and its first line says so.
pub fn extract(html: &str, url: &Url) -> Page {
    let document = match parse::bounded(html) {
        Ok(document) => document,
        Err(excess) => return flat::page(html, excess),
    };
    let base = document.select_single("base[href]").attr("href");
    let base = base.and_then(|href| url.join(&href).ok()).unwrap_or_else(|| url.clone());
    line_numbers::remove(&document);
    let title = title(&document);
    let data = embedded::Data::of(&document);
    let mut outline = blocks::outline(&document, &base);
    let genre = Genre::of(&document, &data);
    let mut choice = Choice::of(&outline, title.as_deref(), genre);

    let wants_posts = !choice.is_story || genre == Genre::Unknown;
    outline.blocks.extend(data.unshown_blocks(&outline.blocks, wants_posts, &base));
    choice.kept.resize(outline.blocks.len(), true);
    let kept = &choice.kept;
    let mut main = Text::of_blocks(&outline, kept);
    let obstacle = obstacle::find(&document, &outline.blocks, &main.markdown);
    let onward = onward::links(&document, &base, &main.markdown);
    // With somewhere to go next, the reader needs no script.
    let obstacle = obstacle.filter(|&it| it != Obstacle::NeedsScript || onward.is_empty());
    if !onward.is_empty() {
        let parts = onward.into_iter().chain([main.markdown]).filter(|text| !text.is_empty());
        main = Text::of_markdown(parts.collect::<Vec<_>>().join("\n\n"));
    }
    Page {
        title,
        obstacle,
        markdown_url: markdown_url(&document, &base),
        main,
        full: kept.contains(&false).then(|| Text::of_blocks(&outline, &vec![true; kept.len()])),
        left_out: choice.notable_loss(&outline.blocks),
    }
}

fn markdown_url(document: &Document, base: &Url) -> Option<Url> {
    let link = document.select_single("head link[rel~='alternate' i][type^='text/markdown' i]");
    base.join(&link.attr("href")?).ok()
}

/// The `<title>`, less the site's name where a headline shows what that is.
fn title(document: &Document) -> Option<String> {
    let own = inline::fold(&document.select_single("title:not(svg *)").text());
    let shared = document.select_single("meta[property='og:title']").attr("content");
    let headlines = [document.select_single("h1").text(), shared.unwrap_or_default()];
    let site = document.select_single("meta[property='og:site_name']").attr("content");
    let site = inline::fold(&site.unwrap_or_default());
    let is_title = |headline: &String| {
        own.is_empty()
            || own == site && *headline != site
            || own.starts_with(headline.as_str()) && headline.len() * 2 > own.len()
    };
    let headlines = headlines.iter().map(|headline| inline::fold(headline)).filter(is_title);
    headlines.chain([own.clone()]).find(|title| !title.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_that_spans_without_end_costs_no_memory() {
        let html = "<table><tr><th>a<th>b<tr><td colspan=4000000000>text<td>c</table>";
        assert!(
            extract(html, &Url::parse("https://example.com/").unwrap())
                .main
                .markdown
                .contains("text")
        );
    }

    #[test]
    fn fuzz_any_page_gives_text_in_proportion() {
        let samples = [
            "<meta charset=latin1><title>é</title><base href=/b/><article><h1>T</h1><p>Some <b>long</b> <a href='../x y'>text</a>, <code>`</code><img src=i alt=a></p>\
             <ol start=3><li value=9>a<ul><li><blockquote><pre class=language-c>```</pre></blockquote></ul></ol></article><a rel=next href=?p=2>Next</a>",
            "<meta http-equiv=refresh content='0; url=/x'><table><caption>c<tr><th colspan=2>a|<tr><td rowspan=3>b<td><table><td>c</table></table>\
             <math><mfrac><mi>x<mn>2</mfrac><msup><mi>y</msup><annotation encoding=application/x-tex>x</math><dl><dt>a<dd>b</dl><script type=application/ld+json>{}</script>",
        ];
        let url = Url::parse("https://example.com/a").unwrap();
        harness_fuzz::fuzz_bytes(300, &samples, |bytes| {
            let page = extract(&decode(bytes, Some("text/html"), &url), &url);
            assert!(page.main.markdown.len() < 10_000 + 100 * bytes.len());
        });
    }
}
