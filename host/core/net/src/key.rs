//! Secrets that are added to requests for one host, and redacted from what the package gets back.

use std::fmt;

use bytes::Bytes;

use http::{HeaderMap, HeaderName, HeaderValue, header};
use url::Url;

use crate::HostPort;

const REDACTED: &[u8] = b"[secret]";

/// A secret, such as an API key, with the host and the header that it is sent in.
#[derive(Clone)]
pub struct Key {
    pub name: String,
    host: String,
    header: (HeaderName, HeaderValue),
    value: String,
}

impl Key {
    /// Creates a key that is sent to `host` in the header `header`, after `prefix`. Returns `None`
    /// if the header's name or value is invalid.
    pub fn new(name: &str, host: &str, header: &str, prefix: &str, value: String) -> Option<Self> {
        let mut sent = HeaderValue::try_from(format!("{prefix}{value}")).ok()?;
        sent.set_sensitive(true);
        let header = (HeaderName::try_from(header).ok()?, sent);
        Some(Self { name: name.to_owned(), host: host.to_owned(), header, value })
    }

    /// Whether the key may be sent to `place`. The host must match. Unless the user has explicitly
    /// allowed the place, the request must also use https, on the key's port or else on 443.
    pub(crate) fn is_for(&self, place: &HostPort, is_https: bool, is_allowlisted: bool) -> bool {
        let has_port = self.host.parse::<HostPort>().is_ok();
        place.is(&self.host) && (is_allowlisted || (is_https && (has_port || place.port == 443)))
    }

    pub(crate) fn add_to(&self, request: &mut HeaderMap) {
        // With range requests, a package could read an echoed key in pieces, and evade redaction.
        request.remove(header::RANGE);
        request.insert(self.header.0.clone(), self.header.1.clone());
    }

    /// Removes the key from a response. Servers quote a key that they refuse, and some echo every
    /// header.
    pub(crate) fn redact(&self, response: &mut HeaderMap, body: &mut Bytes) {
        for value in response.values_mut() {
            if let Some(clean) = self.without_value(value.as_bytes()) {
                *value =
                    HeaderValue::from_maybe_shared(clean).unwrap_or(HeaderValue::from_static(""));
            }
        }
        if let Some(clean) = self.without_value(body) {
            *body = clean;
        }
    }

    fn without_value(&self, text: &[u8]) -> Option<Bytes> {
        let mut clean = Vec::new();
        let mut rest = 0;
        for start in memchr::memmem::find_iter(text, &self.value) {
            clean.extend_from_slice(&text[rest..start]);
            clean.extend_from_slice(REDACTED);
            rest = start + self.value.len();
        }
        (rest > 0).then(|| [&clean, &text[rest..]].concat().into())
    }
}

/// Reads the `HOST`, `HOST:PORT` or URL to which a user binds a key, and returns it as `HOST` or
/// `HOST:PORT`. Returns `None` unless it names exactly one host.
pub fn key_host(text: &str) -> Option<String> {
    let text = text.trim();
    let scheme = if text.contains("://") { "" } else { "https://" };
    let url = Url::parse(&format!("{scheme}{text}")).ok().filter(|_| !text.contains(['*', '@']))?;
    let place = HostPort::of(&url)?;
    Some(if url.port().is_some() { place.to_string() } else { place.host() })
}

impl fmt::Debug for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Key").field("name", &self.name).finish_non_exhaustive()
    }
}
