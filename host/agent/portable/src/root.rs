//! Makes the root of a schema one plain object. Anthropic and OpenAI refuse the whole request if
//! one tool has `anyOf`, `oneOf` or `allOf` there.

use serde_json::{Value, json};

use super::parameter_name;
use super::subschema::{Schema, require};

/// Merges the root's branches into it. The result has `type` and `properties`.
pub(super) fn flatten(mut root: Schema) -> Schema {
    root.retain(|keyword, _| !matches!(keyword.as_str(), "enum" | "const" | "not"));
    root.insert("type".to_owned(), "object".into());
    root.entry("properties").or_insert_with(|| json!({}));
    for part in take_branches(&mut root, "allOf") {
        add_properties(&mut root, std::slice::from_ref(&part));
        require(&mut root, required(&part).cloned());
        describe(&mut root, part.get("description").and_then(Value::as_str));
    }
    for keyword in ["anyOf", "oneOf"] {
        let alternatives = take_branches(&mut root, keyword);
        let Some(first) = alternatives.first() else { continue };
        add_properties(&mut root, &alternatives);
        let is_common =
            |name: &&Value| alternatives.iter().all(|it| required(it).any(|own| own == *name));
        require(&mut root, required(first).filter(is_common).cloned());
        describe(&mut root, choice(&alternatives).as_deref());
    }
    root
}

/// Renames the parameters whose names Anthropic refuses. Each keeps its own name as its title.
pub(super) fn rename_parameters(root: &mut Schema) {
    let renamed = properties(root).map(|(name, schema)| {
        let mut schema = schema.clone();
        if parameter_name(name) != *name {
            schema["title"] = name.as_str().into();
        }
        (parameter_name(name), schema)
    });
    root["properties"] = renamed.collect();
    for name in root.get_mut("required").and_then(Value::as_array_mut).into_iter().flatten() {
        *name = parameter_name(name.as_str().unwrap_or_default()).into();
    }
}

/// Removes a keyword, and returns those of its branches that an object can match, each flattened.
fn take_branches(root: &mut Schema, keyword: &str) -> Vec<Schema> {
    let Some(Value::Array(branches)) = root.shift_remove(keyword) else { return Vec::new() };
    let schemas = branches.iter().filter_map(Value::as_object);
    let objects = schemas.filter(|it| it.get("type").is_none_or(|name| name == "object"));
    objects.cloned().map(flatten).collect()
}

/// Adds the branches' properties that the root lacks. One on which they differ may be any of them.
fn add_properties(root: &mut Schema, branches: &[Schema]) {
    for (name, _) in branches.iter().flat_map(properties) {
        if root["properties"].get(name).is_some() {
            continue;
        }
        let mut forms = Vec::new();
        for form in branches.iter().filter_map(|branch| branch["properties"].get(name)) {
            if !forms.contains(&form) {
                forms.push(form);
            }
        }
        root["properties"][name] = match forms[..] {
            [form] => form.clone(),
            _ => json!({"anyOf": forms}),
        };
    }
}

/// Says in words what the merged schema no longer does: which parameters go together.
fn choice(alternatives: &[Schema]) -> Option<String> {
    let set = |alternative: &Schema| {
        let parameter = |name: &str| match alternative["properties"][name].get("const") {
            Some(value) => format!("{} = {value}", parameter_name(name)),
            None => parameter_name(name).into_owned(),
        };
        let names: Vec<_> =
            required(alternative).filter_map(Value::as_str).map(parameter).collect();
        (!names.is_empty()).then(|| format!("({})", names.join(", ")))
    };
    let sets: Vec<_> = alternatives.iter().map(set).collect::<Option<_>>()?;
    (sets.len() > 1).then(|| format!("Give one of these sets of parameters: {}.", sets.join(", ")))
}

fn describe(root: &mut Schema, more: Option<&str>) {
    let own = root.get("description").and_then(Value::as_str);
    if let Some(more) = more {
        let description = own.map_or(more.to_owned(), |own| format!("{own} {more}"));
        root.insert("description".to_owned(), description.into());
    }
}

fn properties(schema: &Schema) -> impl Iterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flatten()
}

fn required(schema: &Schema) -> impl Iterator<Item = &Value> {
    schema.get("required").and_then(Value::as_array).into_iter().flatten()
}
