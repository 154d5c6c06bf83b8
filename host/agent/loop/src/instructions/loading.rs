//! Answers `load_tools`.

use std::cmp::Reverse;

use harness_session::{Caller, CheckedArguments, Outcome, Tools};
use harness_tool::{Part, ToolCall, ToolSpec};
use serde::Deserialize;
use serde_json::json;

use super::{CALL_TOOL, Instructions, LOAD_TOOLS, ON_DEMAND_TOOLS};
use crate::agent_tools::parse_arguments;

const MAX_FOUND: usize = 5;

/// Adds `load_tools` to an agent's tools, if any of them is on demand.
pub(crate) struct WithLoadTools<'a> {
    pub(crate) tools: &'a dyn Tools,
    pub(crate) instructions: &'a Instructions,
}

#[derive(Deserialize)]
struct LoadArguments {
    #[serde(default)]
    names: Vec<String>,
    #[serde(default)]
    query: String,
}

impl WithLoadTools<'_> {
    fn has_on_demand(&self) -> bool {
        !self.instructions.on_demand.is_empty()
    }

    fn load(&self, LoadArguments { names, query }: LoadArguments) -> Result<String, String> {
        if names.is_empty() && query.trim().is_empty() {
            return Err("Give the names of tools, or a query.".to_owned());
        }
        let mut found = Vec::new();
        let mut notes = Vec::new();
        for name in &names {
            match self.instructions.meant_by(name) {
                Some(tool) => found.push(tool),
                None => notes.push(format!("There is no tool named {name:?}. Try a query.")),
            }
        }
        if !query.trim().is_empty() {
            let matches = self.search(&query);
            match matches.len() {
                0 => notes.push(format!("No tool matches {query:?}.")),
                1..=MAX_FOUND => {}
                count => notes.push(format!("These are the best {MAX_FOUND} of {count} matches.")),
            }
            let best = matches.into_iter().take(MAX_FOUND);
            found.extend(best.filter(|tool| !names.contains(&tool.name)));
        }
        let definitions = found.iter().map(|tool| json!(tool).to_string());
        let text = definitions.chain(notes).collect::<Vec<_>>().join("\n");
        if found.is_empty() { Err(text) } else { Ok(text) }
    }

    /// Returns the on-demand tools that contain a word of the query, the best first. A word counts
    /// more in a name than in a description.
    fn search(&self, query: &str) -> Vec<&ToolSpec> {
        if let Some(named) = self.instructions.meant_by(query) {
            return vec![named];
        }
        let query = query.to_lowercase();
        let words: Vec<_> =
            query.split(|it: char| !it.is_alphanumeric()).filter(|it| !it.is_empty()).collect();
        let hits = |text: &str| {
            let text = text.to_lowercase();
            words.iter().filter(|word| text.contains(**word)).count()
        };
        let scored = self.instructions.on_demand.iter();
        let scored = scored.map(|tool| (2 * hits(&tool.name) + hits(&tool.description), tool));
        let mut matches: Vec<_> = scored.filter(|(score, _)| *score > 0).collect();
        matches.sort_by_key(|(score, _)| Reverse(*score));
        matches.into_iter().map(|(_, tool)| tool).collect()
    }
}

#[async_trait::async_trait]
impl Tools for WithLoadTools<'_> {
    fn offers(&self, tool: &str) -> bool {
        self.tools.offers(tool)
    }

    fn is_read_only(&self, tool: &str) -> bool {
        (tool == LOAD_TOOLS && self.has_on_demand()) || self.tools.is_read_only(tool)
    }

    fn can_overlap(&self, first: &str, second: &str) -> bool {
        self.tools.can_overlap(first, second)
    }

    async fn check_arguments(
        &self,
        call: &ToolCall,
        caller: Caller<'_>,
    ) -> Option<CheckedArguments> {
        self.tools.check_arguments(call, caller).await
    }

    async fn call(&self, call: &ToolCall, caller: Caller<'_>) -> Outcome {
        match call.name.as_str() {
            LOAD_TOOLS if self.has_on_demand() => parse_arguments(call, caller, &ON_DEMAND_TOOLS)
                .and_then(|arguments| self.load(arguments))
                .map(|text| vec![Part::text(text)])
                .into(),
            // Any valid call of `call_tool` has been replaced by the call inside it.
            CALL_TOOL if self.has_on_demand() => Err(format!(
                "Give {CALL_TOOL} the tool's `name`, and all its `arguments` as one JSON object."
            ))
            .into(),
            _ => self.tools.call(call, caller).await,
        }
    }
}
