//! Checks a call's arguments against its tool's JSON Schema.

use jsonschema::Validator;
use serde_json::{Map, Value};

const MAX_PROBLEMS: usize = 5;

/// A compiled JSON Schema for one tool's arguments.
#[derive(Debug)]
pub struct ArgumentCheck(Validator);

impl ArgumentCheck {
    /// Compiles `schema`. Fails on a `$ref` that points outside it, because no file or URL is ever
    /// fetched for one.
    pub fn new(schema: &Value) -> Result<Self, String> {
        jsonschema::validator_for(schema).map(Self).map_err(|error| error.to_string())
    }

    /// Validates the arguments and returns them as JSON text. The error lists what is wrong.
    pub fn apply(&self, arguments: Map<String, Value>) -> Result<String, String> {
        let mut arguments = Value::Object(arguments);
        // Models send null for a parameter that they mean to leave out.
        if !self.0.is_valid(&arguments) {
            drop_nulls(&mut arguments);
        }
        let describe = |error: jsonschema::ValidationError<'_>| match error
            .instance_path()
            .as_str()
            .strip_prefix('/')
        {
            Some(parameter) => error.masked_with(parameter).to_string(),
            None => error.masked_with("the arguments").to_string(),
        };
        let problems: Vec<_> =
            self.0.iter_errors(&arguments).take(MAX_PROBLEMS).map(describe).collect();
        if problems.is_empty() { Ok(arguments.to_string()) } else { Err(problems.join("; ")) }
    }
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, value| !value.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// Returns a usage line, such as `Use: read_file(path: string, start_line?: integer)`.
pub fn usage(tool: &str, schema: &Value) -> String {
    let describe = |(name, property): (&String, &Value)| {
        let is_required = schema["required"]
            .as_array()
            .is_some_and(|required| required.iter().any(|other| other == name));
        let kind = property["type"].as_str().map(|kind| format!(": {kind}")).unwrap_or_default();
        format!("{name}{}{kind}", if is_required { "" } else { "?" })
    };
    let parameters: Vec<_> =
        schema["properties"].as_object().into_iter().flatten().map(describe).collect();
    format!("Use: {tool}({})", parameters.join(", "))
}
