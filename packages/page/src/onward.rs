//! Where the content is, for a page that only refreshes to another or frames others.

use dom_query::Document;
use url::Url;

use crate::inline;

/// A page that says more has content of its own.
const STUB_BYTES: usize = 1000;

pub fn links(document: &Document, base: &Url, markdown: &str) -> Vec<String> {
    if markdown.len() > STUB_BYTES {
        return Vec::new();
    }
    let refresh = document.select_single("meta[http-equiv='refresh' i]:not(noscript *)");
    let refresh =
        refresh.attr("content").and_then(|it| inline::resolve(refresh_target(&it)?, base));
    let frames = document.select("frame");
    let frames = frames.nodes().iter().filter_map(|frame| inline::target(frame, "src", base));
    let refresh = refresh.map(|target| format!("[Refreshes to]({target})"));
    refresh.into_iter().chain(frames.map(|target| format!("[Frame]({target})"))).collect()
}

/// The address in `5; url='ADDRESS'`, where the key and the quotes are optional.
fn refresh_target(content: &str) -> Option<&str> {
    let (_, rest) = content.split_once([';', ','])?;
    let keyed = rest.split_once('=').filter(|(key, _)| key.trim().eq_ignore_ascii_case("url"));
    let target = keyed.map_or(rest, |(_, target)| target).trim().trim_matches(['"', '\'']);
    (!target.is_empty()).then_some(target)
}
