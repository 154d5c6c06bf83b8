//! Converts tool names and schemas to a form that every provider accepts.

use std::borrow::Cow;

use serde_json::{Map, Value};

const MAX_NAME: usize = 64;
/// The most references that are inlined into one schema. Without a limit, a schema whose
/// definitions each use the next one many times would grow exponentially.
const MAX_INLINED: usize = 256;

/// Returns the name unchanged if providers accept it. Otherwise sanitises and truncates it, and
/// appends a checksum so that different names stay different.
pub(crate) fn name(name: &str) -> Cow<'_, str> {
    let is_allowed =
        |character: char| character.is_ascii_alphanumeric() || character == '_' || character == '-';
    if (1..=MAX_NAME).contains(&name.len()) && name.chars().all(is_allowed) {
        return name.into();
    }
    let suffix = format!("_{:08x}", crc32fast::hash(name.as_bytes()));
    let sanitised =
        name.chars().map(|character| if is_allowed(character) { character } else { '_' });
    sanitised.take(MAX_NAME - suffix.len()).chain(suffix.chars()).collect()
}

/// Returns the schema with each `$ref` inlined. A recursive reference becomes a schema that accepts
/// anything. Arguments are still validated against the original schema.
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
    /// The stack of references that are being inlined, which detects recursion.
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
