//! The built-in tools that act on the conversation, and so come from no package.

use std::sync::LazyLock;

use harness_tool::ToolSpec;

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_agent_tool_is_described() {
        let names: Vec<_> = specs().iter().map(|tool| tool.name.as_str()).collect();
        assert_eq!(names, [ASK_USER, SPAWN_AGENT, SEND_AGENT]);
    }
}
