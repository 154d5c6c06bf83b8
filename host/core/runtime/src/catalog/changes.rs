//! The tools of MCP servers as they are now. The catalog's own list stays as it was at the start.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::Arc;

use harness_config::Settings;
use harness_session::ToolChanges;
use harness_tool::ToolSpec;

use super::{Catalog, Origin, Tool};

impl Catalog {
    /// Lists every tool, with those of the MCP servers as they last listed them.
    pub(crate) fn current_tools(&self, settings: &Settings) -> Vec<Cow<'_, Tool>> {
        let fixed = self.tools.iter().filter(|tool| !tool.is_of_server());
        let mut tools: Vec<_> = fixed.map(Cow::Borrowed).collect();
        let mut names: HashSet<_> = tools.iter().map(|it| it.name.clone()).collect();
        let of_servers =
            self.servers.iter().enumerate().flat_map(|it| Tool::all_of_server(it, settings));
        tools.extend(of_servers.filter(|tool| names.insert(tool.name.clone())).map(Cow::Owned));
        tools
    }

    /// Finds the tool that takes a call of `name`. The error is a message for the model.
    pub(crate) async fn find_current(
        &self,
        name: &str,
        settings: &Settings,
    ) -> Result<Cow<'_, Tool>, String> {
        let at_start =
            self.find(name, true).map(|index| &self.tools[index]).map_err(|it| it.to_string());
        let configured = match &at_start {
            Ok(Tool { origin: Origin::Mcp(server, _), .. }) => self.servers.get(*server),
            Ok(_) => None,
            Err(_) => self.server_of(name),
        };
        let Some((configured, server)) = configured.and_then(|it| Some((it, it.running().ok()?)))
        else {
            return at_start.map(Cow::Borrowed);
        };
        let find =
            || self.current_tools(settings).into_iter().find(|it| it.name == name && it.offered);
        server.refresh().await;
        let mut found = find();
        if found.is_none() {
            // Not every server reports its changes.
            server.expect_changes();
            server.refresh().await;
            found = find();
        }
        match (found, at_start) {
            (Some(tool), _) => Ok(tool),
            (None, Ok(Tool { origin: Origin::Mcp(_, own_name), .. })) => Err(format!(
                "The MCP server {} no longer has the tool {own_name}.",
                configured.name
            )),
            (None, at_start) => at_start.map(Cow::Borrowed),
        }
    }

    /// Asks the servers whose tools may have changed, and compares those with the start.
    pub(crate) async fn changes(&self, settings: &Settings) -> ToolChanges {
        let running = self.servers.iter().flat_map(|it| &it.outcome);
        futures_util::future::join_all(running.map(|server| server.refresh())).await;
        if !self.servers.iter().any(|server| server.was_listed_again()) {
            return ToolChanges::default();
        }
        let before: Vec<_> = self.tools.iter().filter_map(offered_by_server).collect();
        let now = self.current_tools(settings);
        let now: Vec<_> = now.iter().filter_map(|tool| offered_by_server(tool)).collect();
        let is_in =
            |tools: &[ToolSpec], tool: &ToolSpec| tools.iter().any(|it| it.name == tool.name);
        let removed =
            before.iter().filter(|it| !is_in(&now, it)).map(|it| it.name.clone()).collect();
        let different = now.into_iter().filter(|tool| !before.contains(tool));
        let (changed, added) = different.partition(|tool| is_in(&before, tool));
        ToolChanges { added, changed, removed }
    }
}

fn offered_by_server(tool: &Tool) -> Option<ToolSpec> {
    (tool.offered && tool.is_of_server()).then(|| ToolSpec {
        name: tool.name.clone(),
        description: tool.description.clone(),
        parameters: Arc::clone(&tool.parameters),
    })
}
