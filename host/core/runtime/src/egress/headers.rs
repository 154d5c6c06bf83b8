//! Keeps a request for a known URL from carrying the model's text in its headers.

use harness_net::Outgoing;
use http::{HeaderName, HeaderValue, Method, header};

/// Clients send these unasked, and servers answer without them.
const OPTIONAL: [&str; 7] = [
    "accept",
    "accept-encoding",
    "accept-language",
    "cache-control",
    "content-length",
    "host",
    "user-agent",
];
const MAX_RANGES: usize = 4;
const USUAL_MEDIA_TYPES: [&str; 10] = [
    "*/*",
    "application/atom+xml",
    "application/json",
    "application/pdf",
    "application/rss+xml",
    "application/xhtml+xml",
    "application/xml",
    "text/html",
    "text/markdown",
    "text/plain",
];

/// Whether a request only asks for its URL.
pub(super) fn is_plain_get(request: &Outgoing) -> bool {
    [Method::GET, Method::HEAD].contains(&request.method)
        && request.body.is_empty()
        && request.headers.keys().all(|name| OPTIONAL.contains(&name.as_str()))
}

/// Whether a header cannot hold a text, as it is an `Accept` of usual media types.
pub(super) fn is_usual(name: &HeaderName, value: &HeaderValue) -> bool {
    let is_usual_range = |range: &str| {
        let (media_type, weight) = range.split_once(";q=").unwrap_or((range, "1"));
        USUAL_MEDIA_TYPES.contains(&media_type.strip_prefix(' ').unwrap_or(media_type))
            && ["1", "0.9", "0.8", "0.5", "0.1"].contains(&weight)
    };
    let ranges = || value.to_str().unwrap_or_default().split(',');
    name == header::ACCEPT && ranges().count() <= MAX_RANGES && ranges().all(is_usual_range)
}

/// Removes each header of a plain GET that could hold a text.
pub(super) fn remove_free_text(request: &mut Outgoing) {
    let usual = request.headers.iter().find(|(name, value)| is_usual(name, value));
    request.headers =
        usual.map(|(name, value)| (name.clone(), value.clone())).into_iter().collect();
}
