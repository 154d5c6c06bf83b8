//! The JSON Schema that an answer must match: reading it, describing it to a model, and checking
//! answers against it.
//!
//! Internal to `harness`: this API may change in any release.

mod extract;
mod violations;

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use harness_base::{Error, Result};
use harness_packaging::document;
use jsonschema::error::ValidationErrorKind;
use jsonschema::{ValidationError, Validator};
use serde_json::Value;

pub use self::violations::Violations;

/// The largest schema. The model gets all of it.
pub const MAX_SCHEMA_KIB: u64 = 256;

const INSTRUCTIONS: &str = include_str!("../prompts/instructions.md");
const EXAMPLE: &str =
    r#"{"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}"#;
/// An object with none of these keywords is most likely an example of an answer, and not a schema.
const ROOT_KEYWORDS: [&str; 16] = [
    "$ref",
    "$schema",
    "additionalProperties",
    "allOf",
    "anyOf",
    "const",
    "enum",
    "if",
    "items",
    "not",
    "oneOf",
    "patternProperties",
    "prefixItems",
    "properties",
    "required",
    "type",
];

/// A compiled JSON Schema. It is cheap to clone.
#[derive(Debug, Clone)]
pub struct OutputSchema {
    json: Arc<Value>,
    validator: Arc<Validator>,
}

impl OutputSchema {
    /// Compiles a schema of any draft from 4 on. Fails if it is invalid, or has a `$ref` that points
    /// outside it, because no file or URL is ever fetched for one.
    pub fn new(json: Value) -> Result<Self> {
        refuse_lookalike(&json)?;
        let options = jsonschema::options().offline().should_validate_formats(true);
        let validator = options.build(&json).map_err(|error| explain(&error))?;
        Ok(Self { json: Arc::new(json), validator: Arc::new(validator) })
    }

    /// Reads a schema from a file or a pipe. Fails as [`Self::new`] does, or if it cannot be read.
    pub fn read(path: &Path) -> Result<Self> {
        let read = || {
            let text = File::open(path).and_then(|it| document::read_text(it, MAX_SCHEMA_KIB));
            let text = text.map_err(|error| {
                Error::usage(format_args!("it cannot be read: {error}"))
                    .with_hint("Name a file that holds a JSON Schema, in UTF-8.")
                    .with_source(error)
            })?;
            if text.trim().is_empty() {
                return Err(no_schema("it is empty"));
            }
            Self::new(serde_json::from_str(&text).map_err(|error| {
                Error::usage(format_args!("it is not JSON: {error}")).with_hint(
                    "JSON has straight double quotes, and no comments, trailing commas or code fence.",
                )
            })?)
        };
        read().map_err(|error| error.context(format_args!("the schema {}", path.display())))
    }

    pub fn json(&self) -> &Value {
        &self.json
    }

    /// Returns the text that asks a model for such an answer.
    pub fn instructions(&self) -> String {
        format!("{INSTRUCTIONS}{}", self.json)
    }

    /// Returns the JSON in an answer as the model wrote it, without any code fence or prose around
    /// it. Fails unless there is exactly one value, and that matches the schema.
    pub fn check<'a>(&self, answer: &'a str) -> Result<&'a str, Violations> {
        let (text, value) = extract::only_value(answer).map_err(Violations::from)?;
        Violations::among(self.validator.iter_errors(&value)).map_or(Ok(text), Err)
    }
}

/// Refuses JSON that would be taken as a schema which accepts every answer, or none.
fn refuse_lookalike(json: &Value) -> Result<()> {
    let fields = match json {
        Value::Object(fields) => fields,
        Value::Bool(true) => return Ok(()),
        _ => return Err(no_schema("it is not a JSON object")),
    };
    if let Some(field) = ["json_schema", "schema"].into_iter().find(|it| json[it].is_object()) {
        return Err(Error::usage(format_args!("it wraps the schema in a field `{field}`"))
            .with_hint("Give only the schema itself."));
    }
    if !fields.is_empty() && !ROOT_KEYWORDS.iter().any(|keyword| fields.contains_key(*keyword)) {
        return Err(no_schema("it has no `type` or `properties`, so any answer would match it"));
    }
    Ok(())
}

fn no_schema(cause: &str) -> Error {
    Error::usage(cause).with_hint(format_args!("A JSON Schema is like {EXAMPLE}."))
}

fn explain(error: &ValidationError<'_>) -> Error {
    match error.kind() {
        ValidationErrorKind::Referencing(cause) => {
            Error::usage(format_args!("it has a reference that cannot be followed: {cause}")).with_hint(
                "No file or URL is fetched. Put the definition under `$defs`, and refer to it as `#/$defs/NAME`.",
            )
        }
        _ => no_schema(&format!("it is not a valid JSON Schema: {}", violations::describe(error))),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn faults(schema: Value, answer: &str) -> String {
        OutputSchema::new(schema).unwrap().check(answer).unwrap_err().to_string()
    }

    #[test]
    fn each_fault_has_its_path() {
        let item = json!({"properties": {"n": {"type": "integer"}, "on": {"format": "date"}}});
        let schema = json!({"required": ["name"], "properties": {"items": {"items": item}}});
        let faults = faults(schema, r#"{"items": [{"n": 1}, {"n": "2", "on": "Monday"}]}"#);
        for fault in [
            r#"- at the top level: "name" is a required property"#,
            r#"- at /items/1/n: "2" is not of type "integer""#,
            r#"- at /items/1/on: "Monday" is not a "date""#,
        ] {
            assert!(faults.lines().any(|line| line == fault), "{faults}");
        }
    }

    #[test]
    fn a_fault_inside_an_optional_object_is_named() {
        let object = json!({"type": "object", "properties": {"n": {"type": "integer"}}});
        let faults = faults(json!({"anyOf": [object, {"type": "null"}]}), r#"{"n": "2"}"#);
        assert!(faults.contains(r#"at /n: "2" is not of type "integer""#), "{faults}");
    }

    #[test]
    fn a_long_list_of_faults_is_cut_and_quotes_no_long_value() {
        let answer = json!(vec!["a".repeat(1000); 25]).to_string();
        let faults = faults(json!({"items": {"type": "integer"}}), &answer);
        assert!(faults.starts_with("- at /0: the value is not of type \"integer\"\n"), "{faults}");
        assert!(faults.ends_with("- and 5 more"), "{faults}");
    }

    #[test]
    fn each_draft_is_understood() {
        for draft in [
            "http://json-schema.org/schema#",
            "http://json-schema.org/draft-04/schema#",
            "http://json-schema.org/draft-07/schema#",
            "https://json-schema.org/draft-07/schema",
            "https://json-schema.org/draft/2020-12/schema",
        ] {
            let faults = faults(json!({"$schema": draft, "type": "object"}), "[]");
            assert!(faults.contains("is not of type \"object\""), "{draft}: {faults}");
        }
    }

    #[test]
    fn a_schema_that_only_refers_to_itself_ends() {
        let schema = json!({"type": "object", "allOf": [{"$ref": "#"}]});
        assert_eq!(OutputSchema::new(schema).unwrap().check("{}").ok(), Some("{}"));
    }
}
