//! Rewrites every level of a schema as JSON Schema 2020-12, without references or lists of types.

use serde_json::{Map, Value, json};

pub(super) type Schema = Map<String, Value>;

/// The most references that are inlined into one schema. Without a limit, a schema whose
/// definitions each use the next one many times would grow exponentially.
const MAX_INLINED: usize = 256;
const MAX_NESTED_REFERENCES: usize = 16;

const TYPES: [&str; 7] = ["array", "boolean", "integer", "null", "number", "object", "string"];

/// Whether [`translate`] can be skipped. It errs on the side of false.
pub(super) fn is_plain(schema: &Value) -> bool {
    let is_plain_keyword = |(keyword, value): (&String, &Value)| match (keyword.as_str(), value) {
        ("type", Value::String(name)) if name == "array" => schema.get("items").is_some(),
        ("type", Value::String(name)) => TYPES.contains(&name.as_str()),
        ("properties", Value::Object(properties)) => properties.values().all(is_plain),
        ("items", items) => is_plain(items),
        ("additionalProperties", other) => other.is_boolean() || is_plain(other),
        ("required" | "enum", Value::Array(_))
        | ("description" | "title" | "format", Value::String(_))
        | ("minimum" | "maximum" | "minItems" | "maxItems", Value::Number(_))
        | ("minLength" | "maxLength", Value::Number(_))
        | ("default", _) => true,
        _ => false,
    };
    schema.as_object().is_some_and(|schema| schema.iter().all(is_plain_keyword))
}

/// Translates a whole schema. A recursive reference becomes a schema that accepts anything.
pub(super) fn translate(root: &Value) -> Schema {
    Translator { root, open: Vec::new(), budget: MAX_INLINED }.schema(root)
}

struct Translator<'a> {
    root: &'a Value,
    /// The stack of references that are being inlined, which detects recursion.
    open: Vec<String>,
    budget: usize,
}

impl Translator<'_> {
    fn schema(&mut self, original: &Value) -> Schema {
        let mut schema = self.inlined(original);
        upgrade_draft_4(&mut schema, original);
        schema.retain(|keyword, value| is_understood(keyword, value));
        split_types(&mut schema);
        add_missing_items(&mut schema);
        schema
    }

    /// Returns the keywords of a schema and of what it refers to, with their subschemas translated.
    fn inlined(&mut self, original: &Value) -> Schema {
        let target = original["$ref"].as_str().and_then(|reference| self.follow(reference));
        let mut schema = target.unwrap_or_default();
        for (keyword, value) in original.as_object().into_iter().flatten() {
            if !keyword.starts_with('$') && keyword != "definitions" {
                schema.insert(keyword.clone(), self.keyword(keyword, value));
            }
        }
        schema
    }

    /// Translates the schemas in a keyword's value. Any other value is data, and is only copied.
    fn keyword(&mut self, keyword: &str, value: &Value) -> Value {
        match (keyword, value) {
            ("anyOf" | "oneOf" | "allOf" | "items" | "prefixItems", Value::Array(schemas)) => {
                schemas.iter().map(|it| self.schema(it)).collect()
            }
            ("properties" | "patternProperties" | "dependentSchemas", Value::Object(schemas)) => {
                let allowed = schemas.iter().filter(|(_, it)| **it != false);
                allowed.map(|(name, it)| (name, self.schema(it))).collect()
            }
            (
                "items"
                | "contains"
                | "additionalProperties"
                | "unevaluatedProperties"
                | "propertyNames"
                | "not"
                | "if"
                | "then"
                | "else",
                Value::Object(_),
            ) => self.schema(value).into(),
            _ => value.clone(),
        }
    }

    fn follow(&mut self, reference: &str) -> Option<Schema> {
        let pointer = reference.strip_prefix('#').filter(|pointer| !pointer.is_empty())?;
        let is_recursive = self.open.iter().any(|open| open == reference);
        if is_recursive || self.open.len() == MAX_NESTED_REFERENCES {
            return None;
        }
        self.budget = self.budget.checked_sub(1)?;
        let target = self.root.pointer(pointer)?;
        self.open.push(reference.to_owned());
        let inlined = self.inlined(target);
        self.open.pop();
        Some(inlined)
    }
}

/// Rewrites the forms of drafts 3 to 7 that are errors in 2020-12.
fn upgrade_draft_4(schema: &mut Schema, original: &Value) {
    for (flag, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        if schema.get(flag) == Some(&Value::Bool(true))
            && let Some(bound) = schema.shift_remove(bound)
        {
            schema.insert(flag.to_owned(), bound);
        }
    }
    if let Some(tuple) = schema.get_mut("items").filter(|items| items.is_array()) {
        let tuple = std::mem::replace(tuple, json!({}));
        schema.insert("prefixItems".to_owned(), tuple);
        schema.shift_remove("additionalItems");
    }
    let properties = original["properties"].as_object().into_iter().flatten();
    let flagged = properties.filter(|(_, property)| property["required"] == true);
    require(schema, flagged.map(|(name, _)| name.as_str().into()));
}

/// Adds names to the schema's list of required properties.
pub(super) fn require(schema: &mut Schema, names: impl IntoIterator<Item = Value>) {
    for name in names {
        match schema.get_mut("required") {
            Some(Value::Array(required)) if required.contains(&name) => {}
            Some(Value::Array(required)) => required.push(name),
            _ => drop(schema.insert("required".to_owned(), json!([name]))),
        }
    }
}

fn is_understood(keyword: &str, value: &Value) -> bool {
    match (keyword, value) {
        ("default" | "const", _) => true,
        ("type", Value::Array(names)) => names.iter().all(|it| is_understood("type", it)),
        ("type", name) => TYPES.iter().any(|known| name == known),
        ("properties", value) => value.is_object(),
        ("required" | "examples", value) => value.is_array(),
        ("enum" | "anyOf" | "oneOf" | "allOf" | "prefixItems", value) => {
            value.as_array().is_some_and(|list| !list.is_empty())
        }
        ("exclusiveMinimum" | "exclusiveMaximum", value) => value.is_number(),
        // OpenAI compiles patterns with Python's `re`, which lacks Unicode classes and writes named
        // groups in another way.
        ("pattern", Value::String(pattern)) => {
            let names_group = |rest: &str| !rest.starts_with(['=', '!']);
            let has_class = pattern.contains(r"\p{") || pattern.contains(r"\P{");
            !has_class && !pattern.split("(?<").skip(1).any(names_group)
        }
        (_, value) => !value.is_null(),
    }
}

/// Replaces a list of types, which Gemini refuses, by `anyOf`.
fn split_types(schema: &mut Schema) {
    let Some(Value::Array(names)) = schema.get("type").cloned() else { return };
    if let [name] = &names[..] {
        schema.insert("type".to_owned(), name.clone());
        return;
    }
    schema.shift_remove("type");
    if names.is_empty() || schema.contains_key("anyOf") {
        return;
    }
    let choices = schema.shift_remove("enum");
    let alternative = |name: &Value| {
        let mut alternative = Schema::from_iter([("type".to_owned(), name.clone())]);
        let name = name.as_str()?;
        let own = keywords_of(name).iter().filter_map(|it| schema.shift_remove_entry(*it));
        alternative.extend(own);
        if let Some(Value::Array(choices)) = choices.as_ref().filter(|_| name != "null") {
            let own: Vec<_> = choices.iter().filter(|it| has_type(it, name)).cloned().collect();
            alternative.insert("enum".to_owned(), (!own.is_empty()).then_some(own)?.into());
        }
        add_missing_items(&mut alternative);
        Some(alternative)
    };
    let alternatives: Vec<_> = names.iter().filter_map(alternative).collect();
    if !alternatives.is_empty() {
        schema.insert("anyOf".to_owned(), alternatives.into());
    }
}

/// Returns the keywords that constrain only values of this type.
fn keywords_of(type_name: &str) -> &'static [&'static str] {
    match type_name {
        "array" => &["items", "prefixItems", "minItems", "maxItems", "uniqueItems"],
        "object" => &["properties", "required", "additionalProperties"],
        "string" => &["minLength", "maxLength", "pattern"],
        "integer" | "number" => &["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"],
        _ => &[],
    }
}

fn has_type(value: &Value, type_name: &str) -> bool {
    match value {
        Value::Null => type_name == "null",
        Value::Bool(_) => type_name == "boolean",
        Value::Number(_) => matches!(type_name, "integer" | "number"),
        Value::String(_) => type_name == "string",
        Value::Array(_) => type_name == "array",
        Value::Object(_) => type_name == "object",
    }
}

/// OpenAI and Gemini refuse an array that has no schema for its items.
fn add_missing_items(schema: &mut Schema) {
    let is_array = schema.get("type").is_some_and(|name| name == "array");
    if is_array && !schema.get("items").is_some_and(Value::is_object) {
        schema.insert("items".to_owned(), json!({}));
    }
}
