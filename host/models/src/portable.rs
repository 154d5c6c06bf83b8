//! Maps a tool's name and schema to what every provider accepts.

use std::borrow::Cow;

use serde_json::{Map, Value};

const MAX_NAME: usize = 64;
/// Bounds a schema whose definitions each use the next one many times.
const MAX_INLINED: usize = 256;

/// The name as it is, if providers take it. Otherwise a likeness, with a checksum to keep it apart.
pub(crate) fn name(name: &str) -> Cow<'_, str> {
    let is_allowed =
        |letter: char| letter.is_ascii_alphanumeric() || letter == '_' || letter == '-';
    if (1..=MAX_NAME).contains(&name.len()) && name.chars().all(is_allowed) {
        return name.into();
    }
    let suffix = format!("_{:08x}", crc32fast::hash(name.as_bytes()));
    let likeness = name.chars().map(|letter| if is_allowed(letter) { letter } else { '_' });
    likeness.take(MAX_NAME - suffix.len()).chain(suffix.chars()).collect()
}

/// The schema with each `$ref` replaced by what it names, or by "anything" where it is recursive.
/// Arguments are still checked against the original.
pub(crate) fn schema(root: &Value) -> Cow<'_, Value> {
    if root.get("type").and(root.get("properties")).is_some() && is_plain(root) {
        return Cow::Borrowed(root);
    }
    let mut body = root.as_object().cloned().unwrap_or_default();
    body.retain(|keyword, _| !matches!(keyword.as_str(), "$defs" | "definitions" | "$schema"));
    let mut schema = Inliner { root, open: Vec::new(), budget: MAX_INLINED }.object(&body);
    schema.entry("type").or_insert_with(|| "object".into());
    schema.entry("properties").or_insert_with(|| Map::new().into());
    Cow::Owned(schema.into())
}

fn is_plain(value: &Value) -> bool {
    match value {
        Value::Object(object) => object
            .iter()
            .all(|(key, value)| !key.starts_with('$') && key != "definitions" && is_plain(value)),
        Value::Array(items) => items.iter().all(is_plain),
        _ => true,
    }
}

struct Inliner<'a> {
    root: &'a Value,
    /// The references being inlined.
    open: Vec<String>,
    budget: usize,
}

impl Inliner<'_> {
    fn value(&mut self, value: &Value) -> Value {
        match value {
            Value::Object(object) => self.object(object).into(),
            Value::Array(items) => items.iter().map(|item| self.value(item)).collect(),
            other => other.clone(),
        }
    }

    fn object(&mut self, object: &Map<String, Value>) -> Map<String, Value> {
        let reference = object.get("$ref").and_then(Value::as_str);
        let mut inlined =
            reference.and_then(|reference| self.follow(reference)).unwrap_or_default();
        for (key, value) in object.iter().filter(|(key, _)| reference.is_none() || *key != "$ref") {
            inlined.insert(key.clone(), self.value(value));
        }
        inlined
    }

    fn follow(&mut self, reference: &str) -> Option<Map<String, Value>> {
        let pointer = reference.strip_prefix('#').filter(|pointer| !pointer.is_empty())?;
        if self.open.len() == 16 || self.open.iter().any(|open| open == reference) {
            return None;
        }
        self.budget = self.budget.checked_sub(1)?;
        let target = self.root.pointer(pointer)?.as_object()?;
        self.open.push(reference.to_owned());
        let inlined = self.object(target);
        self.open.pop();
        Some(inlined)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn odd_names_become_distinct_plain_ones() {
        assert_eq!(name("read_file"), "read_file");
        assert!(name("git.log").starts_with("git_log_"));
        let (first, second) = ("a".repeat(100) + "1", "a".repeat(100) + "2");
        assert_eq!(name(&first).len(), 64);
        assert_ne!(name(&first), name(&second));
    }

    #[test]
    fn references_are_inlined_and_recursion_ends() {
        let tree = json!({"type": "object", "properties": {"next": {"$ref": "#/$defs/Node"}}});
        let original = json!({"properties": {"root": {"$ref": "#/$defs/Node", "description": "Top"}}, "$defs": {"Node": tree}});
        let root = json!({"type": "object", "properties": {"next": {}}, "description": "Top"});
        assert_eq!(*schema(&original), json!({"type": "object", "properties": {"root": root}}));
    }
}
