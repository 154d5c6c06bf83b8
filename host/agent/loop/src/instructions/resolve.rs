//! Turns a call as the model wrote it into the call that it means. Permissions, the log's events
//! and every front end see only the latter.

use harness_tool::{ToolCall, ToolSpec};
use serde_json::{Map, Value};

use super::{CALL_TOOL, Instructions, LOAD_TOOLS};

/// Other harnesses and chat templates put these before a tool's name.
const NAMESPACES: [&str; 3] = ["functions.", "default_api.", "mcp__"];

impl Instructions {
    /// Returns the call inside a `call_tool`, or else the call itself, with its tool's exact name.
    pub(crate) fn resolve(&self, call: &ToolCall) -> ToolCall {
        let mut call = call.clone();
        let names = |name: &&str| is_alike(name, &call.name) && !self.on_demand.is_empty();
        if !self.has_tool(&call.name)
            && let Some(name) = [LOAD_TOOLS, CALL_TOOL].into_iter().find(names)
        {
            name.clone_into(&mut call.name);
            call = unwrapped(&call).unwrap_or(call);
        }
        if let Some(tool) = self.meant_by(&call.name) {
            call.name.clone_from(&tool.name);
        }
        call
    }

    /// Finds the tool of this name, or else the only one whose name differs just in case,
    /// punctuation or namespace, as `WebFetch` does from `web_fetch`.
    pub(super) fn meant_by(&self, name: &str) -> Option<&ToolSpec> {
        self.tools().find(|tool| tool.name == name).or_else(|| {
            let mut alike = self.tools().filter(|tool| is_alike(&tool.name, name));
            alike.next().filter(|_| alike.next().is_none())
        })
    }
}

fn is_alike(name: &str, written: &str) -> bool {
    let bare = NAMESPACES.iter().find_map(|it| written.strip_prefix(it)).unwrap_or(written);
    letters(name).eq(letters(bare))
}

fn letters(name: &str) -> impl Iterator<Item = char> {
    name.chars().filter(|it| it.is_alphanumeric()).map(|it| it.to_ascii_lowercase())
}

/// Returns the call inside a valid call of `call_tool`. Its arguments may also be JSON in a string,
/// or stand beside the name.
fn unwrapped(call: &ToolCall) -> Option<ToolCall> {
    if call.name != CALL_TOOL {
        return None;
    }
    let mut beside = call.arguments.clone();
    let name = beside.shift_remove("name")?;
    let is_wrapper =
        |key: &&str| beside.get(*key).is_some_and(Value::is_object) && beside.len() == 1;
    let key = ["args", "parameters"].into_iter().find(is_wrapper).unwrap_or("arguments");
    let arguments: Map<_, _> = match beside.shift_remove(key) {
        None | Some(Value::Null) => beside,
        Some(Value::String(json)) if json.trim().is_empty() => beside,
        Some(Value::Object(arguments)) if beside.is_empty() => arguments,
        Some(Value::String(json)) if beside.is_empty() => serde_json::from_str(&json).ok()?,
        Some(_) => return None,
    };
    Some(ToolCall::new(&call.id, name.as_str()?, arguments))
}
