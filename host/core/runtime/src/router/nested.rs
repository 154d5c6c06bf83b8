//! Serves the `tools` capability: one call's requests for the session's other tools.

use std::borrow::Cow;

use harness_sandbox::{DeclaredTool, Part, ToolRequest};
use harness_session::{Caller, Tools as _};
use harness_tool::ToolCall;
use tokio::sync::mpsc::UnboundedReceiver;

use crate::Tool;

/// The tools that one call is allowed to call.
pub(super) struct ToolAllowlist<'a> {
    /// All the session's tools, as they were when the call began.
    pub(super) tools: Vec<Cow<'a, Tool>>,
    pub(super) names: &'a [String],
    pub(super) is_read_only: bool,
}

impl ToolAllowlist<'_> {
    /// Answers the guest's requests. Returns once the guest has stopped and none of its calls is
    /// running.
    pub(super) async fn serve(
        &self,
        call: &ToolCall,
        caller: Caller<'_>,
        mut requests: UnboundedReceiver<ToolRequest>,
    ) {
        let allows = |name: &str| self.find(name).is_some_and(|tool| self.allows(tool));
        let Some(nested) = caller.nested_calls(call, &allows) else { return };
        while let Some(request) = requests.recv().await {
            match request {
                ToolRequest::List(reply) => {
                    let is_there = |tool: &&Tool| is_in_use(tool) && nested.offers(&tool.name);
                    let tools = self.tools.iter().map(Cow::as_ref).filter(is_there);
                    let _ = reply.send(tools.map(declared).collect());
                }
                ToolRequest::Call { name, arguments, reply } => {
                    let result = nested.make_call(name, arguments).await.map(|parts| {
                        let parts = parts.into_iter();
                        parts.map(|it| Part { media_type: it.media_type, data: it.data }).collect()
                    });
                    let _ = reply.send(result);
                }
            }
        }
    }

    fn find(&self, name: &str) -> Option<&Tool> {
        self.tools.iter().map(Cow::as_ref).find(|tool| tool.name == name && is_in_use(tool))
    }

    /// Whether `tool` may be called. A sub-agent could use any tool, so only a grant of `*` covers
    /// the agent's own tools.
    fn allows(&self, tool: &Tool) -> bool {
        let covers =
            |name: &String| name == "*" || (*name == tool.name && !tool.is_about_conversation());
        self.names.iter().any(covers) && (tool.read_only || !self.is_read_only)
    }
}

/// The agent's own tools always count, because the turn decides whether they are offered.
fn is_in_use(tool: &Tool) -> bool {
    tool.takes_calls() || tool.is_about_conversation()
}

fn declared(tool: &Tool) -> DeclaredTool {
    DeclaredTool {
        name: tool.name.clone(),
        description: tool.description.clone(),
        parameters: tool.parameters.to_string(),
        hints: Vec::from_iter(tool.read_only.then(|| "read-only".to_owned())),
    }
}
