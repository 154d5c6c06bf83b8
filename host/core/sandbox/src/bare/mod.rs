//! Supports bare components, which do not export `harness:tools/provider`. Each function that such
//! a component exports becomes a tool.

mod docs;
mod schema;
mod value;

use serde_json::Value;
use wasmtime::component::types::{ComponentFunc, ComponentItem, Type};
use wasmtime::component::{Component, ComponentExportIndex, Val};

pub use self::docs::Docs;
use crate::bindings::{DeclaredTool, Part, RUN_INTERFACE};
use crate::media_type;

/// A bare component's exports, divided into those that can be tools and those that cannot.
#[derive(Debug, Default)]
pub(crate) struct Exports {
    pub(crate) functions: Vec<Function>,
    /// The exports that cannot be tools, each with the reason.
    pub(crate) left_out: Vec<String>,
}

#[derive(Debug, Clone)]
pub(crate) struct Function {
    /// The tool's name. Stored packages rely on it, so the rule that derives it must not change.
    pub(crate) tool: String,
    pub(crate) index: ComponentExportIndex,
    /// The export's full name, such as `docs:adder/math@0.1.0#add`.
    path: String,
    signature: ComponentFunc,
    parameters: Value,
}

impl Exports {
    pub(crate) fn of(component: &Component) -> Self {
        let mut exports = Self::default();
        for (name, export) in component.component_type().exports(component.engine()) {
            exports.add(component, None, name, export.ty);
        }
        exports.disambiguate(|path| {
            let (interface, function) = path.rsplit_once('#')?;
            Some(format!("{}.{function}", interface.rsplit('/').next()?.split('@').next()?))
        });
        exports.disambiguate(|path| Some(path.replace([':', '/', '@', '#', '+'], ".")));
        exports
    }

    fn add(
        &mut self,
        component: &Component,
        parent: Option<(&str, &ComponentExportIndex)>,
        name: &str,
        item: ComponentItem,
    ) {
        let path = parent.map_or(name.to_owned(), |(parent, _)| format!("{parent}#{name}"));
        let Some(index) = component.get_export_index(parent.map(|(_, index)| index), name) else {
            return;
        };
        let reason = match item {
            ComponentItem::ComponentInstance(interface) if parent.is_none() => {
                for (name, export) in interface.exports(component.engine()) {
                    self.add(component, Some((&path, &index)), name, export.ty);
                }
                return;
            }
            ComponentItem::Type(_) | ComponentItem::Resource(_) => return,
            ComponentItem::ComponentFunc(_) if name.starts_with('[') => "belongs to a resource",
            ComponentItem::ComponentFunc(signature) => match schema::of_function(&signature) {
                Ok(parameters) => {
                    let tool = name.to_owned();
                    return self.functions.push(Function {
                        tool,
                        index,
                        path,
                        signature,
                        parameters,
                    });
                }
                Err(reason) => reason,
            },
            _ => "is not a function",
        };
        self.left_out.push(format!("{path}: it {reason}"));
    }

    /// Gives a longer name to each function that shares its name with another.
    fn disambiguate(&mut self, longer: impl Fn(&str) -> Option<String>) {
        let mut counts = std::collections::HashMap::<_, usize>::new();
        self.functions.iter().for_each(|it| *counts.entry(it.tool.clone()).or_default() += 1);
        for function in self.functions.iter_mut().filter(|it| counts[&it.tool] > 1) {
            if let Some(name) = longer(&function.path) {
                function.tool = name;
            }
        }
    }
}

impl Function {
    pub(crate) fn declared(&self, docs: &Docs) -> DeclaredTool {
        let returned = self.signature.results().next();
        let returned = returned.map_or("nothing".to_owned(), |kind| schema::to_wit(&kind));
        let generated = || format!("Calls the function {}, which returns {returned}.", self.path);
        DeclaredTool {
            name: self.tool.clone(),
            description: docs.of_function(&self.path).map_or_else(generated, str::to_owned),
            parameters: self.parameters.to_string(),
            hints: Vec::new(),
        }
    }

    /// Whether it is the function that runs a WASI command.
    pub(crate) fn is_main(&self) -> bool {
        self.path.starts_with(RUN_INTERFACE)
    }

    /// Converts a JSON object to the function's arguments, in the order of its parameters.
    pub(crate) fn arguments(&self, json: &str) -> Result<Vec<Val>, String> {
        let object: Value = serde_json::from_str(json).map_err(|error| error.to_string())?;
        let argument = |(name, kind): (&str, Type)| {
            value::from_json(&object[name], &kind).ok_or_else(|| {
                format!("Invalid arguments: {name} must be a {}.", schema::to_wit(&kind))
            })
        };
        self.signature.params().map(argument).collect()
    }

    /// Returns placeholder values for wasmtime to overwrite with the function's results.
    pub(crate) fn results(&self) -> Vec<Val> {
        vec![Val::Bool(false); self.signature.results().len()]
    }

    /// Converts what the function returned to a tool's result.
    pub(crate) fn output(&self, returned: Option<Val>) -> Result<Part, String> {
        output(returned.zip(self.signature.results().next()))
    }
}

/// A string becomes text, a `list<u8>` a binary part, the error of a `result` the tool's error, and
/// anything else JSON.
fn output(returned: Option<(Val, Type)>) -> Result<Part, String> {
    let part =
        |media_type: &str, data: String| Part { media_type: media_type.into(), data: data.into() };
    match returned {
        None => Ok(part("text/plain", "Done.".to_owned())),
        Some((Val::String(text), _)) => Ok(part("text/plain", text)),
        Some((Val::List(items), Type::List(list))) if list.ty() == Type::U8 => {
            let byte = |item| if let Val::U8(byte) = item { Some(byte) } else { None };
            let data: Vec<_> = items.into_iter().filter_map(byte).collect();
            Ok(Part { media_type: media_type::of_binary(&data).to_owned(), data })
        }
        Some((Val::Result(Ok(value)), Type::Result(result))) => {
            output(value.map(|value| *value).zip(result.ok()))
        }
        Some((Val::Result(Err(error)), _)) => Err(match error.map(|error| *error) {
            None => "The function failed, and gave no reason.".to_owned(),
            Some(Val::String(message)) => message,
            Some(error) => format!("The function failed with {}", value::to_json(error)),
        }),
        Some((value, _)) => Ok(part("application/json", value::to_json(value).to_string())),
    }
}
