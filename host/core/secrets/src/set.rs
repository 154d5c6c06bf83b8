//! Finds secrets in bytes, and replaces them.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

/// What stands in place of a secret.
pub const MASK: &str = "[masked]";
/// The characters that are escaped in a part of a URL.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Some secrets, ready to be searched for.
#[derive(Default)]
pub struct SecretSet {
    /// Each text to search for, with the name of its secret.
    patterns: Vec<(String, String)>,
    /// This is `None` if there is no pattern.
    searcher: Option<AhoCorasick>,
}

impl SecretSet {
    /// Takes names and values, and finds each value also in the encodings that programs apply unasked.
    pub(crate) fn in_all_encodings<'a>(secrets: impl Iterator<Item = (&'a str, &'a str)>) -> Self {
        Self::new(secrets.flat_map(|(name, value)| encodings_of(value).map(move |it| (it, name))))
    }

    pub(crate) fn verbatim<'a>(values: impl Iterator<Item = &'a str>) -> Self {
        Self::new(values.map(|value| (value.to_owned(), "")))
    }

    fn new<'a>(patterns: impl Iterator<Item = (String, &'a str)>) -> Self {
        let distinct: BTreeMap<_, _> = patterns.map(|(it, name)| (it, name.to_owned())).collect();
        let patterns = Vec::from_iter(distinct);
        // A DFA would search no faster, as a prefilter does most of that, and is slow to build.
        let mut builder = AhoCorasick::builder();
        builder.kind(Some(AhoCorasickKind::ContiguousNFA)).match_kind(MatchKind::LeftmostLongest);
        #[allow(clippy::expect_used, reason = "it fails only on gigabytes of patterns")]
        let build = || builder.build(patterns.iter().map(|(it, _)| it)).expect("few patterns");
        Self { searcher: (!patterns.is_empty()).then(build), patterns }
    }

    /// Returns the name of the first secret in `bytes`.
    pub fn name_in(&self, bytes: &[u8]) -> Option<&str> {
        Some(&self.patterns[self.searcher.as_ref()?.find(bytes)?.pattern()].1)
    }

    pub fn mask<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        match self.searcher.as_ref().filter(|searcher| searcher.is_match(bytes)) {
            Some(searcher) => {
                searcher.replace_all_bytes(bytes, &vec![MASK; self.patterns.len()]).into()
            }
            None => bytes.into(),
        }
    }

    pub fn mask_text(&self, text: &mut String) {
        if let Cow::Owned(masked) = self.mask(text.as_bytes()) {
            *text = String::from_utf8_lossy(&masked).into_owned();
        }
    }

    /// Masks every string in `value`.
    pub fn mask_json(&self, value: &mut Value) {
        match value {
            Value::String(text) => self.mask_text(text),
            Value::Array(items) => items.iter_mut().for_each(|it| self.mask_json(it)),
            Value::Object(fields) => fields.values_mut().for_each(|it| self.mask_json(it)),
            _ => {}
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.patterns.is_empty()
    }

    pub(crate) fn find_all<'a>(&'a self, bytes: &'a [u8]) -> impl Iterator<Item = Range<usize>> {
        self.searcher.iter().flat_map(move |it| it.find_iter(bytes)).map(|it| it.range())
    }

    /// Returns each position from which the rest of `bytes` is the start of a secret, but not all of it.
    pub(crate) fn unfinished_in(&self, bytes: &[u8]) -> Vec<usize> {
        let mut starts = Vec::new();
        for (pattern, _) in &self.patterns {
            let tail = bytes.len().saturating_sub(pattern.len() - 1)..bytes.len();
            starts.extend(tail.filter(|at| pattern.as_bytes().starts_with(&bytes[*at..])));
        }
        starts
    }
}

/// Returns a value as it is, and as it stands in JSON, a URL, a host name, hexadecimal and base64.
fn encodings_of(value: &str) -> impl Iterator<Item = String> + use<> {
    let quoted = Value::from(value).to_string();
    // Base64 encodes groups of three bytes, so what it gives depends on where the value starts in one.
    let base64 = [0, 1, 2].map(|skipped| {
        let rest = &value.as_bytes()[skipped..];
        STANDARD_NO_PAD.encode(&rest[..rest.len() / 3 * 3])
    });
    let others = [
        value.to_owned(),
        quoted[1..quoted.len() - 1].to_owned(),
        utf8_percent_encode(value, RESERVED).to_string(),
        hex::encode(value),
        hex::encode_upper(value),
        // A URL's host is made lower case.
        value.to_ascii_lowercase(),
    ];
    others.into_iter().chain(base64)
}

/// Omits the secrets.
impl std::fmt::Debug for SecretSet {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("SecretSet").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_found_in_each_encoding_and_at_each_offset_of_base64() {
        let value = r#"a/b"c+d=efgh"#;
        let set = SecretSet::in_all_encodings([("KEY", value)].into_iter());
        let base64 = ["", "u:", "x"].map(|user| STANDARD_NO_PAD.encode(format!("{user}{value}\n")));
        let others = [value, r#"a/b\"c+d=efgh"#, "a%2Fb%22c%2Bd%3Defgh", &hex::encode(value)];
        for text in base64.iter().map(String::as_str).chain(others) {
            assert_eq!(set.name_in(format!("<{text}>").as_bytes()), Some("KEY"), "{text}");
        }
        assert_eq!(set.name_in(&value.as_bytes()[1..]), None);
        assert_eq!(&*set.mask(format!("<{value}>").as_bytes()), b"<[masked]>");
    }
}
