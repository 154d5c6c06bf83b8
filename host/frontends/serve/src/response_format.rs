//! Reads a request's `response_format` as the schema that the answer must match.

use harness_schema::OutputSchema;
use serde_json::{Value, json};

use crate::error::ApiError;

/// Returns `None` for plain text. Fails on an unknown type, or a schema that is missing or invalid.
pub(crate) fn output_schema(format: &Value) -> Result<Option<OutputSchema>, ApiError> {
    let schema = match format["type"].as_str() {
        Some("text") => return Ok(None),
        Some("json_object") => json!({"type": "object"}),
        Some("json_schema") => described_schema(&format["json_schema"])?,
        _ => {
            return Err(ApiError::invalid(
                r#"response_format.type must be "text", "json_object" or "json_schema"."#,
            ));
        }
    };
    let compiled = OutputSchema::new(schema).map_err(|error| {
        ApiError::invalid(error.context("response_format.json_schema.schema is wrong"))
    })?;
    Ok(Some(compiled))
}

/// Returns the schema, with the description that is beside it, so that the model gets that too.
fn described_schema(given: &Value) -> Result<Value, ApiError> {
    let mut schema = given["schema"].as_object().cloned().ok_or_else(|| {
        ApiError::invalid("response_format.json_schema.schema must be an object: a JSON Schema.")
    })?;
    if let Some(description) = given["description"].as_str().filter(|_| !schema.is_empty()) {
        let own = schema.get("description").and_then(Value::as_str).unwrap_or_default();
        schema.insert("description".to_owned(), format!("{description}\n{own}").trim().into());
    }
    Ok(schema.into())
}
