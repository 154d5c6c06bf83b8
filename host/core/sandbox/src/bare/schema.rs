//! Describes WIT types as JSON Schemas and as WIT text.

use serde_json::{Map, Value, json};
use wasmtime::component::types::{ComponentFunc, Type};

/// The most types in one function's schema. A schema is sent with every request to the model, and a
/// type that uses another twice doubles in size at each level.
const MAX_TYPES: usize = 2000;
const MAX_DEPTH: usize = 16;

/// Why a function cannot be a tool, as a phrase that follows "it", such as "is async".
type Reason = &'static str;

/// Returns the schema of a function's parameters. Fails if they, or the result, cannot be
/// represented in JSON.
pub(super) fn of_function(function: &ComponentFunc) -> Result<Value, Reason> {
    if function.async_() {
        return Err("is async, which WASI 0.2 does not have");
    }
    let mut schemas = Schemas { budget: MAX_TYPES };
    function.results().try_for_each(|kind| schemas.of(&kind, 0).map(drop))?;
    schemas.object(function.params(), 0)
}

struct Schemas {
    budget: usize,
}

impl Schemas {
    fn of(&mut self, kind: &Type, depth: usize) -> Result<Value, Reason> {
        let left = self.budget.checked_sub(1).filter(|_| depth < MAX_DEPTH);
        self.budget = left.ok_or("has a type that is too large to describe")?;
        let depth = depth + 1;
        let integer =
            |least: i64, most: u64| json!({"type": "integer", "minimum": least, "maximum": most});
        let signed = |least: i64| integer(least, least.unsigned_abs() - 1);
        Ok(match kind {
            Type::Bool => json!({"type": "boolean"}),
            Type::S8 => signed(i8::MIN.into()),
            Type::S16 => signed(i16::MIN.into()),
            Type::S32 => signed(i32::MIN.into()),
            Type::S64 => signed(i64::MIN),
            Type::U8 => integer(0, u8::MAX.into()),
            Type::U16 => integer(0, u16::MAX.into()),
            Type::U32 => integer(0, u32::MAX.into()),
            Type::U64 => integer(0, u64::MAX),
            Type::Float32 | Type::Float64 => json!({"type": "number"}),
            Type::Char => json!({"type": "string", "minLength": 1, "maxLength": 1}),
            Type::String => json!({"type": "string"}),
            Type::List(list) => json!({"type": "array", "items": self.of(&list.ty(), depth)?}),
            Type::Record(record) => {
                self.object(record.fields().map(|it| (it.name, it.ty)), depth)?
            }
            Type::Tuple(tuple) => {
                let items = tuple.types().map(|kind| self.of(&kind, depth));
                let items = items.collect::<Result<Vec<_>, _>>()?;
                let length = tuple.types().len();
                // Some providers refuse an array with no `items`.
                json!({"type": "array", "prefixItems": items, "items": {}, "minItems": length, "maxItems": length})
            }
            Type::Enum(names) => one_of(names.names()),
            Type::Flags(flags) => {
                json!({"type": "array", "items": one_of(flags.names()), "uniqueItems": true})
            }
            Type::Option(option) => {
                json!({"anyOf": [self.of(&option.ty(), depth)?, {"type": "null"}]})
            }
            Type::Variant(variant) => {
                self.cases(variant.cases().map(|it| (it.name, it.ty)), depth)?
            }
            Type::Result(result) => {
                self.cases([("ok", result.ok()), ("err", result.err())], depth)?
            }
            Type::Own(_) | Type::Borrow(_) => return Err("takes or returns a resource"),
            _ => return Err("has a type that WASI 0.2 does not have"),
        })
    }

    /// Returns the schema of an object. A field of type `option` is not required.
    fn object<'a>(
        &mut self,
        fields: impl Iterator<Item = (&'a str, Type)>,
        depth: usize,
    ) -> Result<Value, Reason> {
        let mut properties = Map::new();
        let mut required = Vec::new();
        for (name, kind) in fields {
            let kind = match kind {
                Type::Option(option) => option.ty(),
                kind => {
                    required.push(name);
                    kind
                }
            };
            properties.insert(name.to_owned(), self.of(&kind, depth)?);
        }
        Ok(closed_object(properties, &required))
    }

    /// Returns the schema of a variant. A case with no value is written as its name, and a case
    /// with a value as `{"name": value}`.
    fn cases<'a>(
        &mut self,
        cases: impl IntoIterator<Item = (&'a str, Option<Type>)>,
        depth: usize,
    ) -> Result<Value, Reason> {
        let mut forms = Vec::new();
        let mut plain = Vec::new();
        for (name, kind) in cases {
            match kind {
                None => plain.push(name),
                Some(kind) => {
                    let value = (name.to_owned(), self.of(&kind, depth)?);
                    forms.push(closed_object(Map::from_iter([value]), &[name]));
                }
            }
        }
        forms.extend((!plain.is_empty()).then(|| one_of(plain.into_iter())));
        Ok(json!({"anyOf": forms}))
    }
}

fn closed_object(properties: Map<String, Value>, required: &[&str]) -> Value {
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

fn one_of<'a>(names: impl Iterator<Item = &'a str>) -> Value {
    json!({"type": "string", "enum": names.collect::<Vec<_>>()})
}

/// Formats a type as WIT, such as `list<record { x: s32 }>`. The type must have passed
/// [`of_function`], which ensures that it is small.
pub(super) fn to_wit(kind: &Type) -> String {
    fn joined<T: Into<String>>(parts: impl Iterator<Item = T>) -> String {
        parts.map(Into::into).collect::<Vec<_>>().join(", ")
    }
    let or_blank = |kind: Option<Type>| kind.map_or("_".to_owned(), |kind| to_wit(&kind));
    match kind {
        Type::Float32 => "f32".to_owned(),
        Type::Float64 => "f64".to_owned(),
        Type::List(list) => format!("list<{}>", to_wit(&list.ty())),
        Type::Option(option) => format!("option<{}>", to_wit(&option.ty())),
        Type::Result(it) => format!("result<{}, {}>", or_blank(it.ok()), or_blank(it.err())),
        Type::Tuple(tuple) => format!("tuple<{}>", joined(tuple.types().map(|it| to_wit(&it)))),
        Type::Enum(names) => format!("enum {{ {} }}", joined(names.names())),
        Type::Flags(flags) => format!("flags {{ {} }}", joined(flags.names())),
        Type::Record(record) => {
            let fields = record.fields().map(|it| format!("{}: {}", it.name, to_wit(&it.ty)));
            format!("record {{ {} }}", joined(fields))
        }
        Type::Variant(variant) => {
            let cases = variant.cases().map(|it| format!("{}({})", it.name, or_blank(it.ty)));
            format!("variant {{ {} }}", joined(cases))
        }
        plain => format!("{plain:?}").to_lowercase(),
    }
}
