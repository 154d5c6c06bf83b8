//! Recognises the links in a response that only repeat what the model wrote.
//!
//! A search service quotes its query, and many a page quotes its own URL. Without this check, a URL
//! that the model sent there would come back as a link that stood in a page.

use std::collections::HashSet;

use harness_net::HostPort;
use percent_encoding::percent_decode_str;
use serde_json::Value;
use url::Url;

use crate::links;

/// Each server on the way may decode the text once more.
const MAX_DECODINGS: usize = 3;
/// A shorter value in a link's query, such as a language, may equal an argument by chance.
const MIN_QUOTED_BYTES: usize = 8;

/// What the model wrote for one call or one request.
#[derive(Debug, Default)]
pub struct ModelText {
    texts: HashSet<String>,
    /// The sites that it names in a URL. No link to these is believed.
    in_urls: HashSet<String>,
    /// The sites that it names alone, as in the query `site:example.com`. Their pages are believed.
    alone: HashSet<String>,
}

impl ModelText {
    pub fn new<'a>(texts: impl IntoIterator<Item = &'a str>) -> Self {
        let decodings = |text: &str| {
            let next = |text: &String| Some(percent_decoded(text)).filter(|it| it != text);
            std::iter::successors(Some(text.trim().to_owned()), next).take(1 + MAX_DECODINGS)
        };
        let texts: HashSet<_> = texts.into_iter().flat_map(decodings).collect();
        let (mut in_urls, mut alone) = (HashSet::new(), HashSet::new());
        let is_separator = |it: char| it.is_whitespace() || "\"'<>(),=&+".contains(it);
        for word in texts.iter().flat_map(|text| text.split(is_separator)) {
            let after_slashes = word.split("//").skip(1);
            in_urls.extend(after_slashes.filter_map(|it| site_of(&as_url(it)?)));
            // An operator such as `site:` may come before the host.
            let without_operator = word.split_once(':').map(|(_, rest)| rest);
            for url in std::iter::once(word).chain(without_operator).filter_map(as_url) {
                if is_home_page(&url) { &mut alone } else { &mut in_urls }.extend(site_of(&url));
            }
        }
        Self { texts, in_urls, alone }
    }

    /// Whether `link` may have been made from this text.
    pub fn is_repeated_by(&self, link: &Url) -> bool {
        let is_named = |site: String| {
            self.in_urls.contains(&site) || (self.alone.contains(&site) && is_home_page(link))
        };
        let is_quoted = |value: &str| value.len() >= MIN_QUOTED_BYTES && self.texts.contains(value);
        site_of(link).is_none_or(is_named) || link.query_pairs().any(|(_, it)| is_quoted(&it))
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

fn is_home_page(url: &Url) -> bool {
    url.path() == "/" && url.query().is_none()
}

/// Names whoever gets a request: its host or, on this machine, its port.
fn site_of(url: &Url) -> Option<String> {
    let place = HostPort::of(url)?;
    Some(place.loopback_address().map_or_else(|| place.host(), |address| address.to_string()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_echo_is_recognised_and_a_search_result_is_none() {
        for (written, link, is_echo) in [
            ("https://bad.example/?s=1 x", "https://bad.example/?s=1&page=2", true),
            ("/search?q=https%253A%252F%252Fbad.example%252Fs", "https://bad.example/s", true),
            ("see:HTTP://0x7f.1:81/s", "http://127.0.0.1:81/s", true),
            ("bad.example/s", "https://bad.example/s", true),
            ("s.bad.example", "https://s.bad.example/", true),
            ("open sesame", "https://bad.example/?q=open+sesame", true),
            ("site:docs.example spawn", "https://docs.example/spawn", false),
            ("serde_json", "https://docs.example/serde_json", false),
            ("http://127.0.0.1:81/a", "http://127.0.0.1:82/b", false),
        ] {
            let link = links::whole(link).unwrap();
            assert_eq!(ModelText::new([written]).is_repeated_by(&link), is_echo, "{written}");
        }
    }
}
