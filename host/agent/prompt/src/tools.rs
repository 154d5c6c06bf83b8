//! The tools that a model is offered: those of the catalog, and the agent's own.

use std::sync::Arc;

use harness_base::Result;
use harness_config::Settings;
use harness_loop::agent_tools::{self, ASK_USER};
use harness_runtime::{AgentTool, Catalog, Tool};
use harness_tool::ToolSpec;

const NOBODY_TO_ASK: &str = "needs someone to answer, as in the chat";

/// Loads the catalog for a conversation. It fails as [`Catalog::load`] does.
pub async fn load_catalog(settings: &Settings) -> Result<Catalog> {
    Catalog::load(settings, &agent_tools(settings)).await
}

/// Lists the built-in agent tools. A tool that is not offered has a note that says why.
pub fn agent_tools(settings: &Settings) -> Vec<AgentTool> {
    let tool = |spec: &ToolSpec| {
        let note = match spec.name.as_str() {
            ASK_USER => Some(NOBODY_TO_ASK),
            _ => (settings.budget.workers == 0).then_some("needs `workers` to be 1 or more"),
        };
        AgentTool {
            spec: spec.clone(),
            is_core: spec.name == ASK_USER,
            note: note.map(str::to_owned),
        }
    };
    agent_tools::specs().iter().map(tool).collect()
}

/// Whether the tool is offered as soon as there is someone to answer the model's questions.
pub fn needs_only_interactive_user(tool: &Tool) -> bool {
    tool.note.as_deref() == Some(NOBODY_TO_ASK)
}

/// Describes the offered tools for the model: those that are loaded from the start, and those that
/// are on demand. `can_ask` says whether someone can answer its questions.
pub fn offered_tools(catalog: &Catalog, can_ask: bool) -> (Vec<ToolSpec>, Vec<ToolSpec>) {
    let is_offered = |tool: &&Tool| tool.offered || (can_ask && needs_only_interactive_user(tool));
    let spec = |tool: &Tool| ToolSpec {
        name: tool.name.clone(),
        description: tool.description.clone(),
        parameters: Arc::clone(&tool.parameters),
    };
    let specs = |on_demand: bool| {
        let offered = catalog.tools().iter().filter(is_offered);
        offered.filter(|tool| tool.on_demand == on_demand).map(spec).collect()
    };
    (specs(false), specs(true))
}
