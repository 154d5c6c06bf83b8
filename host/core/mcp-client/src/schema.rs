//! Rewrites a tool's JSON Schema in draft 2020-12, which MCP and the providers expect.
//!
//! Many servers generate theirs from OpenAPI, or with a library of drafts 3 to 7, and few declare
//! which. The older forms are recognised by their shape, since none of them is valid today.

use serde_json::{Map, Value, json};

type Schema = Map<String, Value>;

const TYPES: [&str; 7] = ["array", "boolean", "integer", "null", "number", "object", "string"];
/// The keywords whose value is a schema, or a list of schemas.
const HOLD_SCHEMAS: [&str; 14] = [
    "additionalProperties",
    "allOf",
    "anyOf",
    "contains",
    "else",
    "if",
    "items",
    "not",
    "oneOf",
    "prefixItems",
    "propertyNames",
    "then",
    "unevaluatedItems",
    "unevaluatedProperties",
];
/// The keywords whose value maps names to schemas.
const MAP_TO_SCHEMAS: [&str; 5] =
    ["$defs", "definitions", "dependentSchemas", "patternProperties", "properties"];

/// Returns the schema of a tool's arguments. One that names no type is that of an object.
pub(crate) fn normalized(schema: &Value) -> Value {
    let mut schema = if schema.is_object() { schema.clone() } else { json!({}) };
    normalize(&mut schema);
    let kind = &mut schema["type"];
    if kind.is_null() || kind.as_array().is_some_and(|kinds| kinds.contains(&json!("object"))) {
        *kind = "object".into();
    }
    schema
}

fn normalize(value: &mut Value) {
    let schema = match value {
        Value::Object(schema) => schema,
        Value::Array(schemas) => return schemas.iter_mut().for_each(normalize),
        _ => return,
    };
    // A generator writes null for a keyword that it means to leave out.
    schema.retain(|keyword, value| match keyword.as_str() {
        "$schema" | "id" => false,
        "const" | "default" => true,
        _ => !value.is_null(),
    });
    update_bounds(schema);
    update_tuple(schema);
    update_dependencies(schema);
    update_required(schema);
    update_type(schema);
    for (keyword, value) in schema {
        if HOLD_SCHEMAS.contains(&keyword.as_str()) {
            normalize(value);
        } else if MAP_TO_SCHEMAS.contains(&keyword.as_str()) {
            // PHP writes an empty map as `[]`.
            if !value.is_object() {
                *value = json!({});
            }
            value.as_object_mut().into_iter().flat_map(Map::values_mut).for_each(normalize);
        }
    }
}

/// In draft 4, `exclusiveMinimum` is a flag that changes the meaning of `minimum`.
fn update_bounds(schema: &mut Schema) {
    for (exclusive, inclusive) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")]
    {
        if let Some(is_exclusive) = schema.get(exclusive).and_then(Value::as_bool) {
            schema.shift_remove(exclusive);
            if is_exclusive {
                rename(schema, inclusive, exclusive);
            }
        }
    }
}

/// Up to draft 2019-09, a list under `items` describes a tuple.
fn update_tuple(schema: &mut Schema) {
    if schema.get("items").is_some_and(Value::is_array) {
        rename(schema, "items", "prefixItems");
        rename(schema, "additionalItems", "items");
    }
}

/// Draft 2019-09 split `dependencies` in two.
fn update_dependencies(schema: &mut Schema) {
    let Some(Value::Object(dependencies)) = schema.shift_remove("dependencies") else { return };
    for (name, dependency) in dependencies {
        let (keyword, dependency) = match dependency {
            Value::String(_) => ("dependentRequired", json!([dependency])),
            Value::Array(_) => ("dependentRequired", dependency),
            _ => ("dependentSchemas", dependency),
        };
        if let Value::Object(all) = schema.entry(keyword).or_insert_with(|| json!({})) {
            all.insert(name, dependency);
        }
    }
}

/// In draft 3, each property says for itself whether it is required.
fn update_required(schema: &mut Schema) {
    let mut required =
        schema.get("required").and_then(Value::as_array).cloned().unwrap_or_default();
    let properties = schema.get("properties").and_then(Value::as_object).into_iter().flatten();
    for (name, _) in properties.filter(|(_, property)| property["required"] == true) {
        if !required.iter().any(|it| it == name) {
            required.push(name.as_str().into());
        }
    }
    if required.is_empty() {
        schema.shift_remove("required");
    } else {
        schema.insert("required".to_owned(), required.into());
    }
}

/// OpenAPI 3.0 has `nullable`, and draft 3 has the type `any`. The server checks an unknown type.
fn update_type(schema: &mut Schema) {
    let is_nullable = schema.shift_remove("nullable").is_some_and(|it| it == true);
    let mut kinds = match schema.get("type") {
        Some(Value::Array(kinds)) => kinds.clone(),
        Some(kind) => vec![kind.clone()],
        None => return,
    };
    if kinds.is_empty() || kinds.iter().any(|kind| TYPES.iter().all(|known| kind != known)) {
        schema.shift_remove("type");
    } else if is_nullable && !kinds.contains(&json!("null")) {
        kinds.push("null".into());
        schema.insert("type".to_owned(), kinds.into());
    }
}

fn rename(schema: &mut Schema, old: &str, new: &str) {
    if let Some(value) = schema.shift_remove(old) {
        schema.insert(new.to_owned(), value);
    }
}

#[cfg(test)]
mod tests {
    use harness_tool::ArgumentCheck;

    use super::*;

    #[test]
    fn older_forms_are_rewritten_and_names_and_values_are_not() {
        let old = json!({
            "$schema": "http://json-schema.org/draft-04/schema#", "id": "#old", "required": ["id"],
            "dependencies": {"id": ["pair"], "pair": {"required": ["count"]}},
            "properties": {
                "id": {"type": "string", "nullable": true, "description": null},
                "count": {"minimum": 0, "exclusiveMinimum": true, "maximum": 9, "exclusiveMaximum": false, "required": true},
                "pair": {"items": [{"type": "any"}, {"properties": []}], "additionalItems": false},
                "nullable": {"default": {"id": null}, "required": false},
            },
        });
        let new = json!({
            "type": "object", "required": ["id", "count"],
            "dependentRequired": {"id": ["pair"]}, "dependentSchemas": {"pair": {"required": ["count"]}},
            "properties": {
                "id": {"type": ["string", "null"]},
                "count": {"exclusiveMinimum": 0, "maximum": 9},
                "pair": {"prefixItems": [{}, {"properties": {}}], "items": false},
                "nullable": {"default": {"id": null}},
            },
        });
        assert_eq!(normalized(&old), new);
        assert_eq!(normalized(&new), new);
        ArgumentCheck::new(&new).unwrap();
    }
}
