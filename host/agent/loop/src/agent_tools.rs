//! The built-in tools that act on the conversation, and so come from no package.

use std::sync::LazyLock;

use harness_session::{Caller, CheckedArguments};
use harness_tool::{ArgumentCheck, ToolCall, ToolSpec, invalid_arguments};
use serde::de::DeserializeOwned;

pub const ASK_USER: &str = "ask_user";
pub(crate) const SPAWN_AGENT: &str = "spawn_agent";
pub(crate) const SEND_AGENT: &str = "send_agent";

/// Describes these tools for the model.
pub fn specs() -> &'static [ToolSpec] {
    // A test checks that the file parses.
    static TOOLS: LazyLock<Vec<ToolSpec>> = LazyLock::new(|| {
        serde_json::from_str(include_str!("../prompts/tools.json")).unwrap_or_default()
    });
    &TOOLS
}

pub(crate) fn is_agent_tool(tool: &str) -> bool {
    [ASK_USER, SPAWN_AGENT, SEND_AGENT].contains(&tool)
}

/// Checks the arguments of a call of one of `tools`, and forgives what a package's tool would.
pub(crate) fn check_arguments(call: &ToolCall, tools: &[ToolSpec]) -> CheckedArguments {
    let name = &call.name;
    let tool = tools.iter().find(|tool| tool.name == *name);
    let schema = &tool.ok_or_else(|| format!("There is no tool named {name:?}."))?.parameters;
    let checked = ArgumentCheck::new(schema)?.apply(call.arguments.clone());
    checked.map_err(|problems| invalid_arguments(name, schema, &problems))
}

/// Reads a call's arguments. They are checked here unless they already were.
pub(crate) fn parse_arguments<T: DeserializeOwned>(
    call: &ToolCall,
    caller: Caller<'_>,
    tools: &[ToolSpec],
) -> Result<T, String> {
    let checked = caller.checked_arguments().cloned();
    T::deserialize(checked.unwrap_or_else(|| check_arguments(call, tools))?)
        .map_err(|error| error.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_agent_tool_is_described() {
        let names: Vec<_> = specs().iter().map(|tool| tool.name.as_str()).collect();
        assert_eq!(names, [ASK_USER, SPAWN_AGENT, SEND_AGENT]);
    }
}
