//! What a model is told before any message: the system prompt and the tools.
//!
//! Only some tools are defined in each request. The others are on demand: the system prompt has an
//! index of them, `load_tools` returns their definitions, and `call_tool` runs them. Definitions
//! thus arrive at the end of the conversation and the list of tools never changes, which keeps the
//! provider's prompt cache valid. `call_tool` exists because most servers let a model call only
//! the tools in that list.

mod changes;
mod index;
mod loading;
mod resolve;

use std::sync::LazyLock;

use harness_tool::ToolSpec;
use serde_json::Value;

pub(crate) use self::changes::describe as describe_changes;
pub(crate) use self::loading::WithLoadTools;
use crate::template::fill;

const LOAD_TOOLS: &str = "load_tools";
const CALL_TOOL: &str = "call_tool";
const TOOL_INDEX: &str = include_str!("../../prompts/tool-index.md");

/// The definitions of `load_tools` and `call_tool`. A test checks that the file parses.
static ON_DEMAND_TOOLS: LazyLock<Vec<ToolSpec>> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../prompts/on-demand-tools.json")).unwrap_or_default()
});

/// The system prompt and the tools that a model is given.
#[derive(Debug, Clone)]
pub struct Instructions {
    /// The system prompt without the index of tools.
    pub system_prompt: String,
    loaded: Vec<ToolSpec>,
    on_demand: Vec<ToolSpec>,
}

impl Instructions {
    /// If a tool is itself named `load_tools` or `call_tool`, it keeps its name, and so every tool
    /// is loaded.
    pub fn new(
        system_prompt: String,
        mut loaded: Vec<ToolSpec>,
        mut on_demand: Vec<ToolSpec>,
    ) -> Self {
        if loaded.iter().chain(&on_demand).any(|it| [LOAD_TOOLS, CALL_TOOL].contains(&&*it.name)) {
            loaded.append(&mut on_demand);
        }
        Self { system_prompt, loaded, on_demand }
    }

    /// Returns the system prompt as it is sent, with the index of on-demand tools.
    pub fn sent_system_prompt(&self) -> String {
        if self.on_demand.is_empty() {
            return self.system_prompt.clone();
        }
        let index = fill(TOOL_INDEX, &[("index", &index::of(&self.on_demand))]);
        // It is the first section, so that the user's instructions have the last word.
        let first_section = self.system_prompt.find("\n\n# ").unwrap_or(self.system_prompt.len());
        let (start, sections) = self.system_prompt.split_at(first_section);
        format!("{start}\n\n{index}{sections}")
    }

    /// Returns the tools that each request defines.
    pub fn sent_tools(&self) -> Vec<ToolSpec> {
        let for_on_demand = ON_DEMAND_TOOLS.iter().filter(|_| !self.on_demand.is_empty());
        self.loaded.iter().chain(for_on_demand).map(without_implied_rule).collect()
    }

    /// The tools that are only in the index.
    pub fn on_demand(&self) -> &[ToolSpec] {
        &self.on_demand
    }

    /// Every tool of the agent, loaded or not.
    pub(crate) fn tools(&self) -> impl Iterator<Item = &ToolSpec> {
        self.loaded.iter().chain(&self.on_demand)
    }

    pub(crate) fn has_tool(&self, name: &str) -> bool {
        self.tools().any(|tool| tool.name == name)
    }

    /// Returns the instructions of a sub-agent that has this role and the tools in `names`. With
    /// `loads_all`, none of them is on demand.
    pub(crate) fn for_sub_agent(&self, role: &str, names: &[String], loads_all: bool) -> Self {
        let given = |tools: &[ToolSpec]| -> Vec<_> {
            tools.iter().filter(|tool| names.contains(&tool.name)).cloned().collect()
        };
        let (mut loaded, mut on_demand) = (given(&self.loaded), given(&self.on_demand));
        if loads_all {
            loaded.append(&mut on_demand);
        }
        Self::new(format!("{}\n\n{role}", self.system_prompt), loaded, on_demand)
    }
}

/// Leaves out the rule that there are no other parameters, which a model assumes anyway. A call's
/// arguments are still checked against it.
fn without_implied_rule(tool: &ToolSpec) -> ToolSpec {
    let mut schema = Value::clone(&tool.parameters);
    if let Some(rules) = schema.as_object_mut() {
        rules.retain(|rule, value| rule != "additionalProperties" || *value != false);
    }
    ToolSpec { parameters: schema.into(), ..tool.clone() }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    pub(super) fn tool(name: &str, description: &str) -> ToolSpec {
        let parameters = json!({"properties": {"id": {}, "note": {}}, "required": ["id"]});
        ToolSpec {
            name: name.into(),
            description: description.into(),
            parameters: parameters.into(),
        }
    }

    fn sent_names(on_demand: &str) -> Vec<String> {
        let instructions =
            Instructions::new(String::new(), vec![tool("read", "")], vec![tool(on_demand, "")]);
        instructions.sent_tools().into_iter().map(|it| it.name).collect()
    }

    #[test]
    fn on_demand_tools_are_reached_through_two_others() {
        assert_eq!(sent_names("rare"), ["read", LOAD_TOOLS, CALL_TOOL]);
    }

    #[test]
    fn a_tool_with_one_of_those_names_keeps_it() {
        assert_eq!(sent_names(CALL_TOOL), ["read", CALL_TOOL]);
    }
}
