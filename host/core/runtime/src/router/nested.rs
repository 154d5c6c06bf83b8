//! Serves the `tools` capability: one call's requests for the session's other tools.

use std::borrow::Cow;

use harness_config::Settings;
use harness_fs::PathLimit;
use harness_packaging::Capabilities;
use harness_sandbox::{DeclaredTool, Part, ToolRequest};
use harness_session::{Caller, Tools as _};
use harness_tool::ToolCall;
use tokio::sync::mpsc::UnboundedReceiver;

use crate::catalog::Origin;
use crate::{Catalog, Tool};

/// The tools that one call is allowed to call.
pub(super) struct ToolAllowlist<'a> {
    /// As they were when the call began.
    tools: Vec<Cow<'a, Tool>>,
    is_wrapper: bool,
    catalog: &'a Catalog,
}

/// How a wrapper's last call ended. It is the default for any other tool.
#[derive(Default)]
pub(super) struct WrappedCall {
    pub(super) has_failed: bool,
    pub(super) error: Option<String>,
}

impl<'a> ToolAllowlist<'a> {
    pub(super) fn new(
        caller: &Tool,
        granted: &Capabilities,
        catalog: &'a Catalog,
        settings: &Settings,
    ) -> Self {
        let is_wrapper = !caller.rules.uses.is_empty();
        let mut tools =
            if granted.tools.is_empty() { Vec::new() } else { catalog.current_tools(settings) };
        // The agent's own tools always count, because the turn decides whether they are offered.
        tools.retain(|tool| tool.takes_calls() || tool.is_about_conversation());
        if is_wrapper {
            let used = |name: &String| match catalog.find_used(name, settings) {
                Some(at) => Some(Cow::Borrowed(&catalog.tools[at])),
                None => tools.iter().find(|tool| tool.name == *name).cloned(),
            };
            tools = caller.rules.uses.iter().filter_map(used).collect();
        } else if !granted.tools.iter().any(|name| name == "*") {
            // A sub-agent could use any tool, so only a grant of `*` covers the agent's own tools.
            tools.retain(|tool| !tool.is_about_conversation());
        }
        tools.retain(|tool| granted.may_call(&tool.name) && (tool.read_only || !caller.read_only));
        Self { tools, is_wrapper, catalog }
    }

    /// Whether the host could not hold a tool to a caller's paths.
    fn escapes_paths(&self, tool: &Tool) -> bool {
        match tool.origin {
            Origin::Package(_) => false,
            Origin::Mcp(server, _) => self.catalog.servers[server].is_local,
            // A wrapper can ask the user, but it cannot start a sub-agent.
            Origin::Agent => !self.is_wrapper,
            Origin::Function(_) => true,
        }
    }

    /// Answers the guest's requests. Returns once the guest has stopped and none of its calls is
    /// running.
    pub(super) async fn serve(
        &self,
        call: &ToolCall,
        caller: Caller<'_>,
        paths: Option<&PathLimit>,
        mut requests: UnboundedReceiver<ToolRequest>,
    ) -> WrappedCall {
        let mut last = WrappedCall::default();
        let find = |name: &str| self.tools.iter().find(|tool| tool.name == name);
        let limit_on = |tool: &Tool| paths.filter(|_| self.escapes_paths(tool));
        let allows = |name: &str| find(name).is_some_and(|tool| limit_on(tool).is_none());
        let Some(nested) = caller.nested_calls(call, &allows) else { return last };
        let nested = nested.by_wrapper(self.is_wrapper).within(paths);
        while let Some(request) = requests.recv().await {
            match request {
                ToolRequest::List(reply) => {
                    let is_there = |tool: &&Tool| nested.offers(&tool.name);
                    let tools = self.tools.iter().map(Cow::as_ref).filter(is_there);
                    let _ = reply.send(tools.map(declared).collect());
                }
                ToolRequest::Call { name, arguments, reply } => {
                    let limit = find(&name).and_then(|tool| limit_on(tool));
                    let result = nested.make_call(name, arguments).await;
                    let result = result.map_err(|error| match limit.map(PathLimit::explanation) {
                        Some(why) => format!("{error} It cannot be held to paths. {why}"),
                        None => error,
                    });
                    let result = result.map(|parts| {
                        let parts = parts.into_iter();
                        parts.map(|it| Part { media_type: it.media_type, data: it.data }).collect()
                    });
                    if self.is_wrapper {
                        last.has_failed = nested.has_last_failed();
                        last.error = result.as_ref().err().cloned();
                    }
                    let _ = reply.send(result);
                }
            }
        }
        last
    }
}

fn declared(tool: &Tool) -> DeclaredTool {
    DeclaredTool {
        name: tool.name.clone(),
        description: tool.description.clone(),
        parameters: tool.parameters.to_string(),
        hints: Vec::from_iter(tool.read_only.then(|| "read-only".to_owned())),
    }
}
