//! JSON values that know their place in the file, so that one can be replaced and the rest left as it is.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;

use serde::de::{Deserialize, Deserializer, Visitor};
use serde_json::value::RawValue;

pub type Members<'a> = BTreeMap<String, Json<'a>>;

/// The text of one valid JSON value, as a slice of the file's text.
#[derive(Debug, Clone, Copy)]
pub struct Json<'a>(pub &'a str);

impl<'a> Deserialize<'a> for Json<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        <&RawValue>::deserialize(deserializer).map(|value| Self(value.get()))
    }
}

impl<'a> Json<'a> {
    pub fn members(self) -> Option<Members<'a>> {
        serde_json::from_str(self.0).ok()
    }

    pub fn items(self) -> Option<Vec<Self>> {
        serde_json::from_str(self.0).ok()
    }

    pub fn number(self) -> Option<u64> {
        self.0.parse().ok()
    }

    /// Python writes unpaired surrogates, which a `String` cannot hold. They become U+FFFD.
    pub fn string(self) -> Option<String> {
        let mut deserializer = serde_json::Deserializer::from_str(self.0);
        deserializer.deserialize_bytes(LossyString).ok()
    }

    /// A notebook stores a text as one string or as a list of its lines.
    pub fn text(self) -> Option<String> {
        self.string().or_else(|| self.items()?.into_iter().map(Self::string).collect())
    }

    /// Where this value stands in `outer`, of which it must be a part.
    pub fn range_in(self, outer: &str) -> Range<usize> {
        let start = self.0.as_ptr().addr() - outer.as_ptr().addr();
        start..start + self.0.len()
    }

    /// The white space after the opening bracket of this list or object, and before its closing one.
    pub fn padding(self) -> (&'a str, &'a str) {
        let inside = &self.0[1..self.0.len() - 1];
        (&inside[..inside.len() - inside.trim_start().len()], &inside[inside.trim_end().len()..])
    }
}

struct LossyString;

impl Visitor<'_> for LossyString {
    type Value = String;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
        Ok(String::from_utf8_lossy(bytes).into_owned())
    }
}

pub fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// Writes lists and objects with the indentation of the file that they go into.
#[derive(Debug, Clone, Copy)]
pub struct Layout<'a> {
    /// One step of indentation, or `None` if the file is all on one line.
    step: Option<&'a str>,
}

impl<'a> Layout<'a> {
    pub fn of(root: Json<'a>) -> Self {
        Self { step: root.padding().0.rsplit_once('\n').map(|(_, step)| step) }
    }

    /// What stands before an item that is inside this many brackets.
    pub fn line_break(self, depth: usize) -> String {
        self.step.map_or(String::new(), |step| format!("\n{}", step.repeat(depth)))
    }

    /// Returns a list that is inside `depth` brackets.
    pub fn list(self, items: &[String], depth: usize) -> String {
        format!("[{}]", self.joined(items, depth))
    }

    /// Returns an object that is inside `depth` brackets.
    pub fn object(self, members: &[(&str, &str)], depth: usize) -> String {
        let member = |(name, value): &(&str, &str)| format!("{}: {value}", quoted(name));
        format!("{{{}}}", self.joined(&members.iter().map(member).collect::<Vec<_>>(), depth))
    }

    fn joined(self, items: &[String], depth: usize) -> String {
        if items.is_empty() {
            return String::new();
        }
        let inner = self.line_break(depth + 1);
        format!("{inner}{}{}", items.join(&format!(",{inner}")), self.line_break(depth))
    }
}
