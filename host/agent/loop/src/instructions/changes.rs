//! Follows tools that appear, change or vanish during a conversation, as an MCP server's may.

use harness_session::ToolChanges;
use harness_tool::ToolSpec;

use super::{Instructions, index};
use crate::template::fill;

const TOOLS_CHANGED: &str = include_str!("../../prompts/tools-changed.md");
const TOOLS_RESTORED: &str = "Your tools are as they were at the start again.";

impl Instructions {
    /// Returns the instructions with the tools as they are now.
    pub(crate) fn with_changes(&self, changes: &ToolChanges) -> Self {
        let current = |tools: &[ToolSpec]| -> Vec<_> {
            let kept = tools.iter().filter(|tool| !changes.removed.contains(&tool.name));
            kept.map(|old| changes.changed.iter().find(|it| it.name == old.name).unwrap_or(old))
                .cloned()
                .collect()
        };
        let (mut loaded, mut on_demand) = (current(&self.loaded), current(&self.on_demand));
        let home = if self.on_demand.is_empty() { &mut loaded } else { &mut on_demand };
        home.extend_from_slice(&changes.added);
        Self { system_prompt: self.system_prompt.clone(), loaded, on_demand }
    }
}

/// Tells the model how its tools differ from those in its system prompt.
pub(crate) fn describe(changes: &ToolChanges) -> String {
    if changes.is_empty() {
        return TOOLS_RESTORED.to_owned();
    }
    let ToolChanges { added, changed, removed } = changes;
    let changed: Vec<_> = changed.iter().map(|tool| tool.name.as_str()).collect();
    let parts = [
        ("New:\n", index::of(added)),
        ("Changed: ", changed.join(", ")),
        ("Removed: ", removed.join(", ")),
    ];
    let parts = parts.into_iter().filter(|(_, names)| !names.is_empty());
    parts.fold(fill(TOOLS_CHANGED, &[]), |note, (label, names)| format!("{note}\n{label}{names}"))
}
