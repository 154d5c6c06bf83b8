//! The points in a turn at which the loop consults the rest of the host.

use futures_util::future::BoxFuture;
use harness_base::{Error, Result};
use harness_models::Transcript;
use harness_tool::Content;
use tokio_util::sync::CancellationToken;

/// What the model should know about its surroundings. The loop sends it only if the conversation does
/// not hold that already: if it is new, has changed, or was lost to a summary.
#[derive(Debug, Clone)]
pub struct Briefing {
    pub topic: String,
    pub text: String,
}

/// Callbacks from the loop, which do nothing by default. Where a method takes `sub_agent`, `None`
/// stands for the main agent.
#[async_trait::async_trait]
pub trait TurnHooks: Send + Sync {
    /// Called before each step. Returns new messages from whoever gave this agent its task.
    fn take_messages(&self) -> Vec<Vec<Content>> {
        Vec::new()
    }

    /// Called before each step. Returns updates for the model about its background work.
    fn take_updates(&self, _sub_agent: Option<&str>) -> Vec<String> {
        Vec::new()
    }

    /// Called before a turn's message, and before each step. Returns what this agent should know now.
    fn take_briefings(&self, _sub_agent: Option<&str>) -> Vec<Briefing> {
        Vec::new()
    }

    /// Returns a future that completes when some of this agent's background work ends, or `None` if
    /// it has no such work.
    fn next_update(&self, _sub_agent: Option<&str>) -> Option<BoxFuture<'_, ()>> {
        None
    }

    /// Called when a sub-agent has ended. Updates on its background work then go to the main agent.
    fn sub_agent_ended(&self, _sub_agent: &str) {}

    /// Called when the model answers. Waits for work that must finish before the turn ends, and
    /// returns whether there are results that the model has not seen.
    async fn wait_for_pending(&self) -> bool {
        false
    }

    /// Called before an answer is accepted. Returns what to tell the model if the answer is
    /// refused.
    async fn check_answer(
        &self,
        _answer: &str,
        _transcript: &Transcript,
        _cancel: &CancellationToken,
    ) -> Result<Option<String>> {
        Ok(None)
    }

    /// Called after each step's calls. Returns why the turn cannot go on, if it cannot.
    fn failure(&self) -> Option<Error> {
        None
    }

    /// Called when everything in the turn has stopped, before its result is emitted.
    async fn end_turn(&self) {}
}
