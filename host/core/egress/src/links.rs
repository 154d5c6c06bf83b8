//! Finds the http and https URLs in a message, a result or a response.

use linkify::{LinkFinder, LinkKind};
use serde_json::Value;
use url::Url;

use crate::strings_in;

/// Only the start of a larger response is searched.
const MAX_BODY_BYTES: usize = 8 << 20;
const MAX_URL_BYTES: usize = 8 << 10;
/// These two limit the URLs that are taken from one text.
const MAX_URLS: usize = 30_000;
const MAX_TOTAL_BYTES: usize = 4 << 20;

/// Parses a text that is one http or https URL.
pub fn whole(text: &str) -> Option<Url> {
    Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

/// Finds the URLs in prose. Where one ends is often unclear, so each likely reading is returned.
pub fn in_text(text: &str) -> Vec<Url> {
    bounded(readings_in(text))
}

fn readings_in(text: &str) -> impl Iterator<Item = Url> {
    let links = LinkFinder::new().kinds(&[LinkKind::Url]).links(text).take(MAX_URLS);
    links.flat_map(|link| {
        let rest = &text[link.start()..];
        let rest = &rest[..rest.floor_char_boundary(MAX_URL_BYTES)];
        let word = rest.split(|it: char| it.is_whitespace() || "<>\"".contains(it)).next();
        let word = word.unwrap_or_default();
        // Chinese and Japanese put no space after a URL.
        let ascii = link.as_str().split(|it: char| !it.is_ascii()).next().unwrap_or_default();
        let in_markdown = word.rsplit_once(')').map_or(word, |(inside, _)| inside);
        let mut readings = vec![ascii, link.as_str(), in_markdown, word];
        readings.dedup();
        readings.into_iter().filter_map(whole)
    })
}

/// Collects the first URLs. A small page can make many long ones, as each relative link repeats the page's own.
fn bounded(urls: impl Iterator<Item = Url>) -> Vec<Url> {
    let mut bytes = 0;
    let fits = |url: &Url| {
        bytes += url.as_str().len();
        bytes <= MAX_TOTAL_BYTES
    };
    urls.take(MAX_URLS).take_while(fits).collect()
}

/// Like [`in_text`], but people also leave out the scheme, as in `example.com/docs`.
pub(crate) fn in_message(text: &str) -> Vec<Url> {
    let mut finder = LinkFinder::new();
    let links = finder.kinds(&[LinkKind::Url]).url_must_have_scheme(false).links(text);
    let bare = links.filter(|link| !link.as_str().contains("://"));
    let completed =
        bare.flat_map(|it| ["http", "https"].map(|to| format!("{to}://{}", it.as_str())));
    in_text(text).into_iter().chain(completed.flat_map(|it| in_text(&it))).collect()
}

/// Finds the URLs in the body of `page`, whether that is JSON, HTML or plain text.
pub fn in_body(page: &Url, body: &[u8]) -> Vec<Url> {
    let body = &body[..body.len().min(MAX_BODY_BYTES)];
    if let Ok(json) = serde_json::from_slice::<Value>(body) {
        return bounded(strings_in(&json).into_iter().flat_map(readings_in));
    }
    let text = String::from_utf8_lossy(body).replace("&amp;", "&");
    let relative = text.split("href=").skip(1).filter_map(attribute_value);
    let relative = relative.filter(|it| it.len() <= MAX_URL_BYTES).flat_map(|it| page.join(it));
    [bounded(relative), in_text(&text)].concat()
}

/// Returns the value of the HTML attribute whose `=` came just before `rest`.
fn attribute_value(rest: &str) -> Option<&str> {
    match rest.chars().next()? {
        quote @ ('"' | '\'') => rest[1..].split(quote).next(),
        _ => rest.split(|it: char| it.is_whitespace() || it == '>').next(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_finds(found: &[Url], expected: &str) {
        assert!(found.contains(&whole(expected).unwrap()), "no {expected} in {found:?}");
    }

    #[test]
    fn a_url_is_found_however_people_write_around_it() {
        for (text, expected) in [
            ("See https://a.example/b?c=1&d.", "https://a.example/b?c=1&d"),
            ("(https://a.example/Rust_(language))", "https://a.example/Rust_(language)"),
            ("[Acme](https://a.example/Acme_Inc.), and", "https://a.example/Acme_Inc."),
            ("<https://a.example/css?family=A|B>", "https://a.example/css?family=A|B"),
            ("`https://a.example/b`", "https://a.example/b"),
            ("“https://a.example/b”", "https://a.example/b"),
            ("请看https://a.example/b。谢谢", "https://a.example/b"),
            ("https://a.example/wiki/Zürich\r\n", "https://a.example/wiki/Z%C3%BCrich"),
            ("HTTP://A.example:80", "http://a.example/"),
            ("Open http://localhost:3000/a, please", "http://localhost:3000/a"),
            ("Read a.example/docs first", "https://a.example/docs"),
        ] {
            assert_finds(&in_message(text), expected);
        }
    }

    #[test]
    fn a_small_page_cannot_fill_the_memory_with_links() {
        let page = whole(&format!("https://a.example/{}/", "a".repeat(8000))).unwrap();
        for piece in ["href=a ", "http://a.example/|"] {
            let found = in_body(&page, piece.repeat(100_000).as_bytes());
            let bytes: usize = found.iter().map(|url| url.as_str().len()).sum();
            assert!((1..=MAX_TOTAL_BYTES).contains(&bytes), "{piece}");
        }
    }

    #[test]
    fn a_body_gives_its_links_as_a_client_would_follow_them() {
        let page = whole("https://a.example/docs/page").unwrap();
        for (body, expected) in [
            (r#"<a href="../b?c=1&amp;d=2">"#, "https://a.example/b?c=1&d=2"),
            ("<a href='//b.example/'>", "https://b.example/"),
            ("<a href=next>", "https://a.example/docs/next"),
            (r#"{"items": [{"url": "https:\/\/b.example\/?a\u0026b"}]}"#, "https://b.example/?a&b"),
        ] {
            assert_finds(&in_body(&page, body.as_bytes()), expected);
        }
    }
}
