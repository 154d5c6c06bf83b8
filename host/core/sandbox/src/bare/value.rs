//! Converts WIT values to and from JSON, in the forms that `schema` describes.

use serde_json::{Value, json};
use wasmtime::component::Val;
use wasmtime::component::types::Type;

/// Converts JSON to a value of type `kind`. Returns `None` if it does not fit that type.
pub(super) fn from_json(json: &Value, kind: &Type) -> Option<Val> {
    let text = |json: &Value| json.as_str().map(str::to_owned);
    Some(match kind {
        Type::Bool => Val::Bool(json.as_bool()?),
        Type::S8 => Val::S8(integer(json)?),
        Type::S16 => Val::S16(integer(json)?),
        Type::S32 => Val::S32(integer(json)?),
        Type::S64 => Val::S64(integer(json)?),
        Type::U8 => Val::U8(integer(json)?),
        Type::U16 => Val::U16(integer(json)?),
        Type::U32 => Val::U32(integer(json)?),
        Type::U64 => Val::U64(integer(json)?),
        Type::Float32 => Val::Float32(Some(json.as_f64()? as f32).filter(|it| it.is_finite())?),
        Type::Float64 => Val::Float64(json.as_f64()?),
        Type::Char => Val::Char(json.as_str()?.parse().ok()?),
        Type::String => Val::String(text(json)?),
        Type::List(list) => {
            let kind = list.ty();
            Val::List(
                json.as_array()?.iter().map(|it| from_json(it, &kind)).collect::<Option<_>>()?,
            )
        }
        Type::Record(record) => {
            let fields = record
                .fields()
                .map(|it| Some((it.name.to_owned(), from_json(&json[it.name], &it.ty)?)));
            Val::Record(fields.collect::<Option<_>>()?)
        }
        Type::Tuple(tuple) => {
            let items = tuple.types().enumerate().map(|(at, kind)| from_json(&json[at], &kind));
            Val::Tuple(items.collect::<Option<_>>()?)
        }
        Type::Enum(_) => Val::Enum(text(json)?),
        Type::Flags(_) => Val::Flags(json.as_array()?.iter().map(text).collect::<Option<_>>()?),
        Type::Option(_) if json.is_null() => Val::Option(None),
        Type::Option(option) => Val::Option(payload(json, Some(option.ty()))?),
        Type::Variant(variant) => {
            let (name, json) = case(json)?;
            let kind = variant.cases().find(|case| case.name == name)?.ty;
            Val::Variant(name.to_owned(), payload(json, kind)?)
        }
        Type::Result(result) => Val::Result(match case(json)? {
            ("ok", json) => Ok(payload(json, result.ok())?),
            (_, json) => Err(payload(json, result.err())?),
        }),
        _ => return None,
    })
}

pub(super) fn to_json(value: Val) -> Value {
    let case = |name: &str, payload: Option<Box<Val>>| match payload {
        Some(value) => Value::from_iter([(name, to_json(*value))]),
        None => name.into(),
    };
    // A float is converted through its text, so that 0.1 as an f32 stays 0.1. NaN and infinity
    // become strings, because JSON has no number for them.
    let float = |text: String| match text.parse::<f64>() {
        Ok(number) if number.is_finite() => json!(number),
        _ => text.into(),
    };
    match value {
        Val::Bool(value) => value.into(),
        Val::S8(number) => number.into(),
        Val::S16(number) => number.into(),
        Val::S32(number) => number.into(),
        Val::S64(number) => number.into(),
        Val::U8(number) => number.into(),
        Val::U16(number) => number.into(),
        Val::U32(number) => number.into(),
        Val::U64(number) => number.into(),
        Val::Float32(number) => float(number.to_string()),
        Val::Float64(number) => float(number.to_string()),
        Val::Char(letter) => letter.to_string().into(),
        Val::String(text) | Val::Enum(text) => text.into(),
        Val::List(items) | Val::Tuple(items) => items.into_iter().map(to_json).collect(),
        Val::Record(fields) => fields.into_iter().map(|(name, it)| (name, to_json(it))).collect(),
        Val::Flags(names) => names.into(),
        Val::Option(Some(value)) => to_json(*value),
        Val::Variant(name, payload) => case(&name, payload),
        Val::Result(Ok(payload)) => case("ok", payload),
        Val::Result(Err(payload)) => case("err", payload),
        _ => Value::Null,
    }
}

/// Reads an integer. JSON Schema counts 2.0 as an integer too, so that form is accepted below 2^53,
/// where it cannot have lost digits.
fn integer<T: TryFrom<i128>>(json: &Value) -> Option<T> {
    let whole = json.as_f64().filter(|it| it.fract() == 0.0 && it.abs() < 2_f64.powi(53));
    json.as_number()?.as_i128().or(whole.map(|it| it as i128))?.try_into().ok()
}

fn case(json: &Value) -> Option<(&str, &Value)> {
    match json {
        Value::String(name) => Some((name, &Value::Null)),
        _ => json.as_object()?.iter().next().map(|(name, value)| (name.as_str(), value)),
    }
}

fn payload(json: &Value, kind: Option<Type>) -> Option<Option<Box<Val>>> {
    kind.map_or(Some(None), |kind| from_json(json, &kind).map(|value| Some(Box::new(value))))
}
