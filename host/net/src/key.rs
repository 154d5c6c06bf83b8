//! A secret's value, which goes to one host and never back to the package.

use std::fmt;

use bytes::Bytes;
use harness_packaging::Secret;
use http::{HeaderMap, HeaderName, HeaderValue, header};

use crate::Place;

const REDACTED: &[u8] = b"[secret]";

#[derive(Clone)]
pub struct Key {
    pub name: String,
    host: String,
    header: (HeaderName, HeaderValue),
    value: String,
}

impl Key {
    /// `None` if no header can hold it.
    pub fn new(name: &str, secret: &Secret, value: String) -> Option<Self> {
        let mut sent = HeaderValue::try_from(format!("{}{value}", secret.prefix)).ok()?;
        sent.set_sensitive(true);
        let header = (HeaderName::try_from(&secret.header).ok()?, sent);
        Some(Self { name: name.to_owned(), host: secret.host.clone(), header, value })
    }

    /// With no port of its own it goes to that of https, or to a place that the user opened. It goes
    /// in the clear only to such a place.
    pub(crate) fn is_for(&self, place: &Place, is_https: bool, is_opened: bool) -> bool {
        let has_port = self.host.parse::<Place>().is_ok();
        place.is(&self.host) && (is_opened || (is_https && (has_port || place.port == 443)))
    }

    pub(crate) fn add_to(&self, request: &mut HeaderMap) {
        // A server that quotes the key could be asked for its answer a byte at a time.
        request.remove(header::RANGE);
        request.insert(self.header.0.clone(), self.header.1.clone());
    }

    /// Servers quote the key that they refuse, and some echo every header.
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
        let (mut clean, mut rest) = (Vec::new(), 0);
        for start in memchr::memmem::find_iter(text, &self.value) {
            clean.extend_from_slice(&text[rest..start]);
            clean.extend_from_slice(REDACTED);
            rest = start + self.value.len();
        }
        (rest > 0).then(|| [&clean, &text[rest..]].concat().into())
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Key").field("name", &self.name).finish_non_exhaustive()
    }
}
