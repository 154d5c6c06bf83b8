//! Checks a call's arguments against its tool's JSON Schema.

use std::collections::BTreeMap;

use jsonschema::Validator;
use serde_json::{Map, Value};

use crate::coerce::{coerce, write_whole_floats_as_integers};

const MAX_PROBLEMS: usize = 5;

/// A compiled JSON Schema for one tool's arguments.
#[derive(Debug)]
pub struct ArgumentCheck {
    validator: Validator,
    /// The names of the parameters, in the schema's order.
    parameters: Vec<String>,
    /// Maps other names of a parameter to its own.
    aliases: BTreeMap<String, String>,
}

impl ArgumentCheck {
    /// Compiles `schema`. Fails on a `$ref` that points outside it, because no file or URL is ever
    /// fetched for one.
    pub fn new(schema: &Value) -> Result<Self, String> {
        let validator = jsonschema::validator_for(schema).map_err(|error| error.to_string())?;
        let names = schema["properties"].as_object().into_iter().flat_map(Map::keys);
        let aliases = names.clone().map(|name| (snake_case(name), name.clone())).collect();
        Ok(Self { validator, parameters: names.cloned().collect(), aliases })
    }

    /// Also accepts these other names, which are listed by parameter.
    #[must_use]
    pub fn with_aliases(mut self, aliases: &BTreeMap<String, Vec<String>>) -> Self {
        for (parameter, names) in aliases {
            self.aliases.extend(names.iter().map(|name| (name.clone(), parameter.clone())));
        }
        self
    }

    /// Validates the arguments, and returns them in the schema's order. Arguments that are invalid
    /// but can mean only one thing are corrected. The error lists what is wrong.
    pub fn apply(&self, arguments: Map<String, Value>) -> Result<Map<String, Value>, String> {
        let mut arguments = Value::Object(self.renamed(arguments)?);
        coerce(&self.validator, &mut arguments);
        // Models send null for a parameter that they mean to leave out.
        if !self.validator.is_valid(&arguments) {
            drop_nulls(&mut arguments);
        }
        write_whole_floats_as_integers(&self.validator, &mut arguments);
        let describe = |error: jsonschema::ValidationError<'_>| match error
            .instance_path()
            .as_str()
            .strip_prefix('/')
        {
            Some(parameter) => error.masked_with(parameter).to_string(),
            None => error.masked_with("the arguments").to_string(),
        };
        let problems: Vec<_> =
            self.validator.iter_errors(&arguments).take(MAX_PROBLEMS).map(describe).collect();
        match arguments {
            Value::Object(arguments) if problems.is_empty() => Ok(arguments),
            _ => Err(problems.join("; ")),
        }
    }

    /// Gives each argument its parameter's own name. Fails if two names of one parameter have
    /// different values.
    fn renamed(&self, arguments: Map<String, Value>) -> Result<Map<String, Value>, String> {
        let mut renamed = Map::new();
        for (name, value) in arguments {
            let own = self.parameters.contains(&name).then_some(&name);
            let alias = || self.aliases.get(&name).or_else(|| self.aliases.get(&snake_case(&name)));
            let parameter = own.or_else(alias).unwrap_or(&name);
            match renamed.get(parameter) {
                None | Some(Value::Null) => _ = renamed.insert(parameter.clone(), value),
                Some(earlier) if *earlier == value || value.is_null() => {}
                Some(_) => return Err(format!("{parameter} is given twice, under two names")),
            }
        }
        let known = self.parameters.iter().filter_map(|name| renamed.shift_remove_entry(name));
        let mut ordered: Map<_, _> = known.collect();
        ordered.append(&mut renamed);
        Ok(ordered)
    }
}

fn snake_case(camel_case: &str) -> String {
    let mut name = String::new();
    for letter in camel_case.chars() {
        if letter.is_ascii_uppercase() && name.ends_with(|it: char| it.is_ascii_lowercase()) {
            name.push('_');
        }
        name.push(letter);
    }
    name.to_ascii_lowercase()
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

/// Returns the message for a call with these problems. Its last line is like
/// `Use: read_file(path: string, start_line?: integer)`.
pub fn invalid_arguments(tool: &str, schema: &Value, problems: &str) -> String {
    let describe = |(name, property): (&String, &Value)| {
        let is_required = schema["required"]
            .as_array()
            .is_some_and(|required| required.iter().any(|other| other == name));
        let kind = property["type"].as_str().map(|kind| format!(": {kind}")).unwrap_or_default();
        format!("{name}{}{kind}", if is_required { "" } else { "?" })
    };
    let parameters: Vec<_> =
        schema["properties"].as_object().into_iter().flatten().map(describe).collect();
    format!("Invalid arguments for {tool}: {problems}\nUse: {tool}({})", parameters.join(", "))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn apply(arguments: Value) -> Result<Value, String> {
        let schema = json!({
            "additionalProperties": false,
            "properties": {
                "start_line": {"type": "integer"},
                "ratio": {"type": "number"},
                "all": {"type": "boolean"},
                "path": {"type": "string"},
                "names": {"type": "array", "items": {"type": "string"}},
                "limit": {"anyOf": [{"type": "integer"}, {"type": "null"}]},
                "range": {"$ref": "#/$defs/range"},
                "data": {},
                "perPage": {"type": "integer"},
            },
            "$defs": {"range": {"type": "array", "items": {"type": "integer"}}},
        });
        let aliases = BTreeMap::from([("path".to_owned(), vec!["file_path".to_owned()])]);
        let check = ArgumentCheck::new(&schema).unwrap().with_aliases(&aliases);
        check.apply(arguments.as_object().unwrap().clone()).map(Value::Object)
    }

    #[test]
    fn what_has_one_meaning_is_corrected() {
        for (given, meant) in [
            (json!({"start_line": "2", "all": "true"}), json!({"start_line": 2, "all": true})),
            (json!({"start_line": 2.0, "limit": 3.0}), json!({"start_line": 2, "limit": 3})),
            (json!({"start_line": " 2.0", "ratio": "0.5"}), json!({"start_line": 2, "ratio": 0.5})),
            (json!({"start_line": "", "all": "False"}), json!({"all": false})),
            (json!({"limit": "7", "path": 404}), json!({"limit": 7, "path": "404"})),
            (json!({"range": "[\"1\", 2.0]"}), json!({"range": [1, 2]})),
            (json!({"names": "a"}), json!({"names": ["a"]})),
            (json!({"limit": "", "data": {"a": null}}), json!({"data": {"a": null}})),
            (json!({"per_page": 5}), json!({"perPage": 5})),
            (json!({"filePath": "a", "startLine": 1}), json!({"path": "a", "start_line": 1})),
            (json!({"path": "a", "file_path": "a"}), json!({"path": "a"})),
            (json!({"path": null, "file_path": "a"}), json!({"path": "a"})),
        ] {
            assert_eq!(apply(given), Ok(meant));
        }
    }

    #[test]
    fn what_is_valid_is_passed_on_as_it_is() {
        let valid = json!({"path": "2", "ratio": 2.0, "limit": null, "data": ["true", 1.0, ""]});
        assert_eq!(apply(valid.clone()), Ok(valid));
    }

    #[test]
    fn what_is_ambiguous_is_refused() {
        for (given, problem) in [
            (json!({"start_line": "2-5"}), "start_line is not of type \"integer\""),
            (json!({"start_line": 2.5}), "start_line is not of type \"integer\""),
            (json!({"start_line": true}), "start_line is not of type \"integer\""),
            (json!({"all": "yes"}), "all is not of type \"boolean\""),
            (json!({"all": 1}), "all is not of type \"boolean\""),
            (json!({"path": 1.10}), "path is not of type \"string\""),
            (json!({"names": "None"}), "names is not of type \"array\""),
            (json!({"path": ["a"]}), "path is not of type \"string\""),
            (json!({"names": "a, b"}), "names is not of type \"array\""),
            (json!({"path": "a", "file_path": "b"}), "path is given twice, under two names"),
        ] {
            assert_eq!(apply(given), Err(problem.to_owned()));
        }
    }
}
