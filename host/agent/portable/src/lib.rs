//! Converts tool names and schemas to a form that every provider accepts.
//!
//! Internal to `harness`: this API may change in any release.

mod output;
mod root;
mod subschema;

use std::borrow::Cow;

use serde_json::{Map, Value};

pub use self::output::{StrictRules, strict_schema};

const MAX_NAME: usize = 64;

/// Returns a tool's name unchanged if providers accept it, and otherwise a substitute.
pub fn name(name: &str) -> Cow<'_, str> {
    restricted(name, "_-")
}

/// Returns a parameter's name unchanged if providers accept it, and otherwise a substitute.
fn parameter_name(name: &str) -> Cow<'_, str> {
    restricted(name, "_-.")
}

/// Limits a name to letters, digits and `punctuation`. A name that has to change gets a checksum,
/// so that different names stay different.
fn restricted<'a>(name: &'a str, punctuation: &str) -> Cow<'a, str> {
    let is_allowed =
        |character: char| character.is_ascii_alphanumeric() || punctuation.contains(character);
    if (1..=MAX_NAME).contains(&name.len()) && name.chars().all(is_allowed) {
        return name.into();
    }
    let suffix = format!("_{:08x}", crc32fast::hash(name.as_bytes()));
    let sanitised =
        name.chars().map(|character| if is_allowed(character) { character } else { '_' });
    sanitised.take(MAX_NAME - suffix.len()).chain(suffix.chars()).collect()
}

/// Returns the schema of a tool's arguments as it is sent. It may accept more than the original,
/// against which the arguments are still validated.
pub fn schema(original: &Value) -> Cow<'_, Value> {
    if is_plain(original) {
        return Cow::Borrowed(original);
    }
    let mut schema = root::flatten(subschema::translate(original));
    root::rename_parameters(&mut schema);
    Cow::Owned(schema.into())
}

/// Whether the schema uses only the keywords that every provider knows, and so is sent as it is.
pub fn is_plain(schema: &Value) -> bool {
    let has_plain_names =
        |parameters: &Map<_, _>| parameters.keys().all(|it: &String| parameter_name(it) == *it);
    schema["type"] == "object"
        && schema["properties"].as_object().is_some_and(has_plain_names)
        && schema.get("enum").is_none()
        && subschema::is_plain(schema)
}

/// Gives back their own names to the arguments that [`schema`] renamed.
pub fn restore_names(arguments: Map<String, Value>, original: &Value) -> Map<String, Value> {
    if is_plain(original) {
        return arguments;
    }
    let schema = root::flatten(subschema::translate(original));
    let own_name = |sent: String| {
        let mut names = schema["properties"].as_object().into_iter().flat_map(Map::keys);
        names.find(|own| parameter_name(own) == sent).cloned().unwrap_or(sent)
    };
    arguments.into_iter().map(|(sent, value)| (own_name(sent), value)).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Translates the schema of one parameter.
    fn parameter(original: Value) -> Value {
        schema(&json!({"properties": {"it": original}}))["properties"]["it"].clone()
    }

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

    #[test]
    fn a_list_of_types_becomes_one_alternative_for_each() {
        assert_eq!(parameter(json!({"type": ["string"]})), json!({"type": "string"}));
        assert_eq!(
            parameter(json!({"type": ["array", "integer"], "minimum": 1, "description": "Pages"})),
            json!({"description": "Pages", "anyOf": [{"type": "array", "items": {}}, {"type": "integer", "minimum": 1}]})
        );
        assert_eq!(
            parameter(json!({"type": ["string", "null"], "enum": ["a", null]})),
            json!({"anyOf": [{"type": "string", "enum": ["a"]}, {"type": "null"}]})
        );
    }

    #[test]
    fn older_drafts_and_slips_become_draft_2020() {
        for (original, expected) in [
            (json!({"minimum": 0, "exclusiveMinimum": true}), json!({"exclusiveMinimum": 0})),
            (json!({"maximum": 9, "exclusiveMaximum": false}), json!({"maximum": 9})),
            (json!({"items": [{"type": "int"}]}), json!({"prefixItems": [{}], "items": {}})),
            (json!({"description": null, "default": null}), json!({"default": null})),
            (json!({"pattern": r"^\p{L}+$"}), json!({})),
            (json!({"pattern": "(?<!a)b"}), json!({"pattern": "(?<!a)b"})),
            (json!(true), json!({})),
            (
                json!({"properties": {"a": {"required": true}, "b": {"required": false}}}),
                json!({"properties": {"a": {}, "b": {}}, "required": ["a"]}),
            ),
        ] {
            assert_eq!(parameter(original), expected);
        }
    }

    #[test]
    fn data_and_parameters_that_look_like_keywords_are_left_alone() {
        let data = json!({"type": ["a", "b"], "$ref": "#/x"});
        let original = json!({"properties": {"type": {"default": data}, "anyOf": {"const": data}}});
        assert_eq!(parameter(original.clone()), original);
    }

    #[test]
    fn alternatives_at_the_root_become_one_object() {
        let case = |kind, field: &str| json!({"properties": {"kind": {"const": kind}, field: {"type": "string"}}, "required": ["kind", field]});
        let original = json!({
            "allOf": [{"$ref": "#/$defs/Common"}],
            "oneOf": [case("file", "path"), case("page", "url")],
            "not": {"required": ["path", "url"]},
            "$defs": {"Common": {"properties": {"limit": {"type": "integer"}}, "required": ["limit"]}},
        });
        let expected = json!({
            "type": "object",
            "description": r#"Give one of these sets of parameters: (kind = "file", path), (kind = "page", url)."#,
            "properties": {
                "limit": {"type": "integer"},
                "kind": {"anyOf": [{"const": "file"}, {"const": "page"}]},
                "path": {"type": "string"},
                "url": {"type": "string"},
            },
            "required": ["limit", "kind"],
        });
        assert_eq!(*schema(&original), expected);
    }

    #[test]
    fn an_odd_parameter_is_renamed_there_and_back() {
        let original = json!({"type": "object", "properties": {"$top": {}}, "required": ["$top"]});
        let sent = schema(&original);
        let name = sent["required"][0].as_str().unwrap();
        assert!(name.starts_with("_top_") && sent["properties"][name]["title"] == "$top");
        let arguments = Map::from_iter([(name.to_owned(), json!(1))]);
        assert_eq!(Value::from(restore_names(arguments, &original)), json!({"$top": 1}));
    }

    #[test]
    fn fuzz_any_schema_becomes_an_object_with_no_alternatives_at_its_root() {
        let sample = r##"{"type": ["object", "null"], "required": ["a"], "anyOf": [{"$ref": "#/$defs/a"}, {"properties": {"$b": true}}],
            "$defs": {"a": {"allOf": [{"properties": {"a": {"type": ["array", "null"], "items": [{"required": true}]}}}]}}}"##;
        harness_fuzz::fuzz(3000, &[sample], |text| {
            let Ok(original) = serde_json::from_str(text) else { return };
            let sent = schema(&original);
            assert!(sent["type"] == "object" && sent["properties"].is_object(), "{sent}");
            assert!(["anyOf", "oneOf", "allOf"].iter().all(|it| sent.get(it).is_none()), "{sent}");
        });
    }
}
