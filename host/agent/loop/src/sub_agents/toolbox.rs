//! A sub-agent's toolbox: only the tools that it was given, and the main agent's messages.

use harness_session::{Caller, CheckedArguments, Outcome, Tools};
use harness_tool::{Content, ToolCall};

use super::SubAgents;
use crate::{Briefing, Instructions, TurnHooks};

pub(super) struct SubAgentToolbox<'a> {
    pub(super) tools: &'a dyn Tools,
    pub(super) hooks: &'a dyn TurnHooks,
    /// The tools that this sub-agent may call.
    pub(super) given: &'a Instructions,
    pub(super) sub_agents: &'a SubAgents,
    pub(super) id: &'a str,
}

#[async_trait::async_trait]
impl Tools for SubAgentToolbox<'_> {
    fn offers(&self, tool: &str) -> bool {
        self.given.has_tool(tool)
    }

    fn is_read_only(&self, tool: &str) -> bool {
        self.tools.is_read_only(tool)
    }

    async fn check_arguments(
        &self,
        call: &ToolCall,
        caller: Caller<'_>,
    ) -> Option<CheckedArguments> {
        match caller.is_wrapper() || self.offers(&call.name) {
            true => self.tools.check_arguments(call, caller).await,
            false => None,
        }
    }

    async fn call(&self, call: &ToolCall, caller: Caller<'_>) -> Outcome {
        if caller.is_wrapper() || self.offers(&call.name) {
            return self.tools.call(call, caller).await;
        }
        let names: Vec<_> = self.given.tools().map(|tool| tool.name.as_str()).collect();
        let known = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
        Err(format!("You have no tool named {:?}. Your tools are: {known}.", call.name)).into()
    }
}

#[async_trait::async_trait]
impl TurnHooks for SubAgentToolbox<'_> {
    fn take_updates(&self, agent: Option<&str>) -> Vec<String> {
        self.hooks.take_updates(agent)
    }

    fn take_briefings(&self, agent: Option<&str>) -> Vec<Briefing> {
        self.hooks.take_briefings(agent)
    }

    fn failure(&self) -> Option<harness_base::Error> {
        self.hooks.failure()
    }

    fn take_messages(&self) -> Vec<Vec<Content>> {
        self.sub_agents
            .with_sub_agent(self.id, |sub_agent| sub_agent.mailbox.inbox.drain(..).collect())
            .unwrap_or_default()
    }
}
