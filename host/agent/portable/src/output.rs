//! Converts the schema of an answer to the subset that providers can enforce as the model writes.
//!
//! A limit that a provider does not take, such as `maxLength`, is dropped: the answer is still checked
//! against the original. But a schema whose shape cannot be expressed has no strict form at all,
//! since the model would then be kept from writing the right answer.

use serde_json::{Value, json};

use crate::subschema::{self, Schema};

/// OpenAI's limit on the levels of nesting.
const MAX_DEPTH: usize = 10;
/// The keywords that can add to an answer's shape, and that no strict form has.
const UNSUPPORTED: [&str; 9] = [
    "allOf",
    "dependencies",
    "dependentRequired",
    "dependentSchemas",
    "if",
    "minProperties",
    "patternProperties",
    "prefixItems",
    "unevaluatedProperties",
];
const FORMATS: [&str; 9] =
    ["date", "date-time", "duration", "email", "hostname", "ipv4", "ipv6", "time", "uuid"];

/// Whose rules a strict schema follows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StrictRules {
    /// The root is an object, and every property is required.
    OpenAi,
    /// Numbers and the lengths of lists have no bounds.
    Anthropic,
}

/// Returns the strict form of an answer's schema, if it has one.
pub fn strict_schema(original: &Value, rules: StrictRules) -> Option<Value> {
    let root = Value::Object(subschema::translate(original));
    if rules == StrictRules::OpenAi && root["type"] != "object" {
        return None;
    }
    convert(&root, rules, 1)
}

fn convert(schema: &Value, rules: StrictRules, depth: usize) -> Option<Value> {
    let keywords = schema.as_object()?;
    if depth > MAX_DEPTH || UNSUPPORTED.iter().any(|it| keywords.contains_key(*it)) {
        return None;
    }
    let is_kept = |(keyword, value): &(&String, &Value)| is_enforced(keyword, value, rules);
    let kept = keywords.iter().filter(is_kept).map(|(name, value)| (name.clone(), value.clone()));
    let mut strict = Value::Object(kept.collect::<Schema>());

    if let Some(branches) = keywords.get("anyOf").or(keywords.get("oneOf")) {
        if keywords.contains_key("type") || keywords.contains_key("properties") {
            return None;
        }
        let branches = branches.as_array()?.iter().map(|it| convert(it, rules, depth));
        return Some(json!({"anyOf": branches.collect::<Option<Value>>()?}));
    }
    match schema["type"].as_str().or_else(|| type_of_choices(schema))? {
        "array" => strict["items"] = convert(&schema["items"], rules, depth + 1)?,
        "object" => close_object(&mut strict, schema, rules, depth)?,
        scalar => strict["type"] = scalar.into(),
    }
    Some(strict)
}

/// Adds an object's properties to its strict form, and forbids all others. Fails if the answer is
/// meant to have others, or the rules do not allow an optional one.
fn close_object(
    strict: &mut Value,
    schema: &Value,
    rules: StrictRules,
    depth: usize,
) -> Option<()> {
    let properties = schema["properties"].as_object().filter(|it| !it.is_empty())?;
    let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
    let is_listed = |name: &Value| name.as_str().is_some_and(|it| properties.contains_key(it));
    let is_closed = schema.get("additionalProperties").is_none_or(|others| others == false);
    let has_optional = required.len() < properties.len();
    if !is_closed || !required.iter().all(is_listed) || has_optional && rules == StrictRules::OpenAi
    {
        return None;
    }
    let converted =
        properties.iter().map(|(name, it)| Some((name, convert(it, rules, depth + 1)?)));
    strict["properties"] = converted.collect::<Option<Value>>()?;
    strict["required"] = required.into();
    strict["additionalProperties"] = false.into();
    Some(())
}

/// Whether a keyword that holds no schema is sent.
fn is_enforced(keyword: &str, value: &Value, rules: StrictRules) -> bool {
    let is_scalar = |value: &Value| !value.is_object() && !value.is_array();
    match keyword {
        "type" | "description" => true,
        "const" => is_scalar(value),
        "enum" => value.as_array().is_some_and(|choices| choices.iter().all(is_scalar)),
        "format" => FORMATS.iter().any(|known| value == known),
        "pattern" => value.as_str().is_some_and(|pattern| {
            !["(?", r"\b", r"\B", r"\1"].iter().any(|syntax| pattern.contains(syntax))
        }),
        "minItems" if value == 0 || value == 1 => true,
        "minItems" | "maxItems" | "minimum" | "maximum" | "exclusiveMinimum"
        | "exclusiveMaximum" | "multipleOf" => rules == StrictRules::OpenAi,
        _ => false,
    }
}

/// Returns the type of an `enum` or a `const` that states none, if all its values are strings.
fn type_of_choices(schema: &Value) -> Option<&'static str> {
    let has_strings = schema["enum"].as_array().is_some_and(|it| it.iter().all(Value::is_string));
    (has_strings || schema["const"].is_string()).then_some("string")
}

#[cfg(test)]
mod tests {
    use super::StrictRules::{Anthropic, OpenAi};
    use super::*;

    fn object_of(property: Value) -> Value {
        json!({"type": "object", "properties": {"a": property}, "required": ["a"]})
    }

    #[test]
    fn each_provider_gets_the_limits_that_it_takes() {
        let number = json!({"type": "integer", "minimum": 1, "default": 2});
        let mut schema = object_of(json!({"$ref": "#/$defs/n"}));
        schema["$defs"] = json!({"n": number});
        for (rules, sent) in [
            (OpenAi, json!({"type": "integer", "minimum": 1})),
            (Anthropic, json!({"type": "integer"})),
        ] {
            let mut expected = object_of(sent);
            expected["additionalProperties"] = false.into();
            assert_eq!(strict_schema(&schema, rules), Some(expected));
        }
    }

    #[test]
    fn only_anthropic_takes_an_optional_property_or_a_list_at_the_root() {
        let optional = json!({"type": "object", "properties": {"a": {"type": "string"}}});
        for schema in [optional, json!({"type": "array", "items": {"enum": ["a"]}})] {
            assert_eq!(strict_schema(&schema, OpenAi), None);
            assert!(strict_schema(&schema, Anthropic).is_some());
        }
    }

    #[test]
    fn a_shape_that_would_lose_answers_has_no_strict_form() {
        let text = json!({"type": "string"});
        for property in [
            json!({}),
            json!({"$ref": "#"}),
            json!({"type": "object"}),
            json!({"type": "array"}),
            json!({"type": "object", "properties": {"b": text}, "additionalProperties": text}),
            json!({"type": "object", "properties": {"b": text}, "required": ["c"]}),
            json!({"type": "array", "prefixItems": [text], "items": {"type": "integer"}}),
        ] {
            assert_eq!(strict_schema(&object_of(property.clone()), Anthropic), None, "{property}");
        }
    }
}
