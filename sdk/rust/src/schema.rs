//! Derives a tool's JSON Schema. It goes out with every request, so it holds only what helps the
//! model, in the plain form that every provider accepts.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

pub fn schema_of<T: JsonSchema>() -> String {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.meta_schema = None;
        settings.inline_subschemas = true;
    });
    let generator = settings.with_transform(RecursiveTransform(simplify)).into_generator();
    let mut schema = generator.into_root_schema_for::<T>();
    schema.remove("title");
    schema.ensure_object().entry("properties").or_insert_with(|| json!({}));
    schema.as_value().to_string()
}

fn simplify(schema: &mut Schema) {
    let Some(keywords) = schema.as_object_mut() else { return };
    // An optional parameter is left out rather than null.
    if let Some(Value::Array(types)) = keywords.get("type")
        && let [only, null] = types.as_slice()
        && null == "null"
    {
        keywords.insert("type".to_owned(), only.clone());
        if let Some(Value::Array(choices)) = keywords.get_mut("enum") {
            choices.retain(|choice| !choice.is_null());
        }
    }
    // "uint32" and the like are Rust's words, not JSON Schema's.
    if keywords.get("type").is_some_and(|name| name == "integer" || name == "number") {
        keywords.retain(|keyword, _| keyword != "format");
    }
    if let Some(Value::String(description)) = keywords.get_mut("description") {
        *description = unwrap_lines(description);
    }
}

/// Joins the lines of each paragraph of a doc comment. List items keep their own lines.
pub(crate) fn unwrap_lines(comment: &str) -> String {
    let mut text = String::new();
    for line in comment.trim().lines().map(str::trim) {
        if line.is_empty() || line.starts_with("- ") {
            text.push('\n');
        } else if !text.is_empty() && !text.ends_with('\n') {
            text.push(' ');
        }
        text.push_str(line);
    }
    text
}
