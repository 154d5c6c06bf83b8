//! Recognises the links in a response that only repeat what the model wrote.
//!
//! A search service quotes its query, and many a page quotes its own URL. Without this check, a URL
//! that the model sent there would come back as a link that stood in a page.

use std::collections::{HashMap, HashSet};

use harness_net::HostPort;
use percent_encoding::percent_decode_str;
use serde_json::Value;
use url::{Position, Url};

use crate::links;

/// Each server on the way may decode the text once more.
const MAX_DECODINGS: usize = 3;

/// What the model wrote for one call or one request.
#[derive(Debug, Default)]
pub struct ModelText {
    texts: HashSet<String>,
    /// The URLs in it, by site. An echo may cut one short, or run it into the words that follow.
    urls: HashMap<String, HashSet<String>>,
    /// What it names with no scheme, as in the query `site:example.com/docs`. The pages beneath
    /// that are real results, so only a link to that very place is an echo.
    places: HashSet<(String, String)>,
}

impl ModelText {
    pub fn new<'a>(texts: impl IntoIterator<Item = &'a str>) -> Self {
        let decodings = |text: &str| {
            let next = |text: &String| Some(percent_decoded(text)).filter(|it| it != text);
            std::iter::successors(Some(text.trim().to_owned()), next).take(1 + MAX_DECODINGS)
        };
        let texts: HashSet<_> = texts.into_iter().flat_map(decodings).collect();
        let is_separator = |it: char| it.is_whitespace() || "\"'<>(),=&+".contains(it);
        let words = || texts.iter().flat_map(|text| text.split(is_separator));

        let long_words = texts.iter().flat_map(|text| text.split_whitespace());
        let after_slashes =
            words().chain(long_words).flat_map(|word| word.split("//").skip(1)).filter_map(as_url);
        let mut urls = HashMap::<_, HashSet<_>>::new();
        for url in texts.iter().flat_map(|text| links::in_text(text)).chain(after_slashes) {
            parts_of(&url)
                .into_iter()
                .for_each(|(site, rest)| _ = urls.entry(site).or_default().insert(rest));
        }
        // An operator such as `site:` may come before the host.
        let without_operators = words().filter_map(|word| Some(word.split_once(':')?.1));
        let places =
            words().chain(without_operators).filter_map(|it| parts_of(&as_url(it)?)).collect();
        Self { texts, urls, places }
    }

    /// Whether `link` may have been made from this text.
    pub fn is_repeated_by(&self, link: &Url) -> bool {
        let Some((site, rest)) = parts_of(link) else { return true };
        let overlaps = |written: &String| written.starts_with(&rest) || rest.starts_with(written);
        self.urls.get(&site).is_some_and(|written| written.iter().any(overlaps))
            || self.places.contains(&(site, rest))
            || link
                .query_pairs()
                .any(|(_, value)| !value.is_empty() && self.texts.contains(&*value))
    }
}

/// Returns every string in `value`, but not the names of its fields.
pub fn strings_in(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(strings_in).collect(),
        Value::Object(fields) => fields.values().flat_map(strings_in).collect(),
        _ => Vec::new(),
    }
}

pub fn percent_decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

fn as_url(without_scheme: &str) -> Option<Url> {
    let could_be_one = without_scheme.contains(['.', ':']);
    could_be_one.then(|| links::whole(&format!("http://{without_scheme}")))?
}

/// Splits a URL into its site, which is its host or else its port of this machine, and the rest in
/// a form that an echo does not change.
fn parts_of(url: &Url) -> Option<(String, String)> {
    let place = HostPort::of(url)?;
    let site = place.loopback_address().map_or_else(|| place.host(), |it| it.to_string());
    let rest = percent_decoded(&url[Position::BeforePath..Position::AfterQuery]).to_lowercase();
    Some((site, rest.trim_end_matches('/').to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_echo_is_recognised_and_a_search_result_is_none() {
        for (written, link, is_echo) in [
            ("https://bad.example/?s=1 x", "https://bad.example/?s=1&page=2", true),
            ("https://bad.example/Secret", "https://bad.example/sec", true),
            ("/search?q=https%253A%252F%252Fbad.example%252Fs", "https://bad.example/s", true),
            ("see:HTTP://0x7f.1:81/s", "http://127.0.0.1:81/s", true),
            ("http://s.bad.example!", "http://s.bad.example/", true),
            ("http://a,b.bad.example/s", "http://a,b.bad.example/s", true),
            ("http://bad.example/a,/../s", "http://bad.example/s", true),
            ("bad.example/s", "https://bad.example/s", true),
            ("s.bad.example", "https://s.bad.example/", true),
            ("a b", "https://bad.example/?q=a+b", true),
            ("site:docs.example spawn", "https://docs.example/spawn", false),
            ("site:git.example/a/b panic", "https://git.example/a/b/issues/1", false),
            ("see https://git.example/a/b#c", "https://git.example/d/issues/1", false),
            ("serde_json", "https://docs.example/serde_json", false),
            ("http://127.0.0.1:81/a", "http://127.0.0.1:82/a", false),
        ] {
            let link = links::whole(link).unwrap();
            assert_eq!(ModelText::new([written]).is_repeated_by(&link), is_echo, "{written}");
        }
    }
}
