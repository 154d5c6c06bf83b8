//! Converts a value of the wrong type to the type that the schema asks for, where it can mean only
//! one thing: `"2"` to `2`, for example.
//!
//! The validator's errors say which types are wanted where. So this works for any schema that the
//! validator understands, references and unions included.

use std::collections::BTreeMap;

use jsonschema::error::{TypeKind, ValidationErrorKind};
use jsonschema::{JsonType, ValidationError, Validator};
use serde_json::Value;

/// A string that is parsed as JSON may hold more values to convert, and so on.
const MAX_ROUNDS: usize = 4;
/// Above this, a float is too coarse to tell whether it is a whole number.
const MAX_EXACT_FLOAT: f64 = 1e15;

/// The types that the schema would accept at each JSON pointer where it refuses the value's own.
type WantedTypes = BTreeMap<String, Vec<JsonType>>;

pub(crate) fn coerce(validator: &Validator, arguments: &mut Value) {
    for _ in 0..MAX_ROUNDS {
        let mut has_changed = false;
        for (pointer, types) in wanted_types(validator, arguments) {
            let Some(value) = arguments.pointer_mut(&pointer).filter(|_| !pointer.is_empty())
            else {
                continue;
            };
            if stands_for_nothing(value, &types) {
                has_changed |= remove_field(arguments, &pointer).is_some();
            } else if let Some(new) = converted(value, &types) {
                (*value, has_changed) = (new, true);
            }
        }
        if !has_changed {
            break;
        }
    }
}

/// Writes `2.0` as `2` where the schema asks for an integer. JSON Schema accepts both, but a typed
/// tool does not. To learn where that is, this asks the validator about `2.5`.
pub(crate) fn write_whole_floats_as_integers(validator: &Validator, arguments: &mut Value) {
    if !has_whole_float(arguments) {
        return;
    }
    let mut with_fractions = arguments.clone();
    add_halves(&mut with_fractions);
    for (pointer, types) in wanted_types(validator, &with_fractions) {
        if types.contains(&JsonType::Integer)
            && let Some(value) = arguments.pointer_mut(&pointer)
            && let Some(whole) = whole_float(value)
        {
            *value = Value::from(whole as i64);
        }
    }
}

fn whole_float(value: &Value) -> Option<f64> {
    value.as_f64().filter(|it| value.is_f64() && it.fract() == 0.0 && it.abs() < MAX_EXACT_FLOAT)
}

fn has_whole_float(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(has_whole_float),
        Value::Object(fields) => fields.values().any(has_whole_float),
        _ => whole_float(value).is_some(),
    }
}

fn add_halves(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(add_halves),
        Value::Object(fields) => fields.values_mut().for_each(add_halves),
        _ => whole_float(value).into_iter().for_each(|whole| *value = Value::from(whole + 0.5)),
    }
}

fn wanted_types(validator: &Validator, arguments: &Value) -> WantedTypes {
    let mut wanted = WantedTypes::new();
    validator.iter_errors(arguments).for_each(|error| collect(&error, &mut wanted));
    wanted
}

fn collect(error: &ValidationError<'_>, wanted: &mut WantedTypes) {
    match error.kind() {
        ValidationErrorKind::Type { kind } => {
            let types = wanted.entry(error.instance_path().as_str().to_owned()).or_default();
            match kind {
                TypeKind::Single(only) => types.push(*only),
                TypeKind::Multiple(several) => types.extend(several.iter()),
            }
        }
        ValidationErrorKind::AnyOf { context } | ValidationErrorKind::OneOfNotValid { context } => {
            context.iter().flatten().for_each(|error| collect(error, wanted));
        }
        _ => {}
    }
}

/// Whether the value is text that models write for a parameter that they mean to leave out. It is
/// not made null, which to some tools means "clear this".
fn stands_for_nothing(value: &Value, types: &[JsonType]) -> bool {
    match value.as_str().filter(|_| !types.contains(&JsonType::String)).map(str::trim) {
        Some("") => true,
        Some("null" | "None") => !types.contains(&JsonType::Array),
        _ => false,
    }
}

fn remove_field(arguments: &mut Value, pointer: &str) -> Option<Value> {
    let (parent, name) = pointer.rsplit_once('/')?;
    arguments.pointer_mut(parent)?.as_object_mut()?.shift_remove(name)
}

fn converted(value: &Value, types: &[JsonType]) -> Option<Value> {
    let is_wanted = |value: &Value| types.iter().any(|kind| has_type(value, *kind));
    if is_wanted(value) || value.is_null() {
        return None;
    }
    let same_meaning = match value {
        Value::String(text) => parsed(text),
        // A fraction is not converted, as `1.10` has already become `1.1`.
        Value::Number(number) if !number.is_f64() => Some(number.to_string().into()),
        Value::Bool(flag) => Some(flag.to_string().into()),
        _ => None,
    };
    let is_unclear =
        |text: &str| text.contains([',', '\n', '[']) || ["null", "None"].contains(&text);
    let is_one_item = types.contains(&JsonType::Array) && !value.as_str().is_some_and(is_unclear);
    let same_meaning = same_meaning.filter(|it| !it.is_null() && is_wanted(it));
    same_meaning.or_else(|| is_one_item.then(|| Value::from([value.clone()])))
}

/// Reads JSON in a string, and also Python's spelling of booleans.
fn parsed(text: &str) -> Option<Value> {
    match text.trim() {
        "True" => Some(true.into()),
        "False" => Some(false.into()),
        json => serde_json::from_str(json).ok(),
    }
}

fn has_type(value: &Value, kind: JsonType) -> bool {
    match kind {
        JsonType::Array => value.is_array(),
        JsonType::Boolean => value.is_boolean(),
        JsonType::Integer => value.is_i64() || value.is_u64() || whole_float(value).is_some(),
        JsonType::Null => value.is_null(),
        JsonType::Number => value.is_number(),
        JsonType::Object => value.is_object(),
        JsonType::String => value.is_string(),
    }
}
