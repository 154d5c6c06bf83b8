//! What a server offers at one moment: its tools and its prompts.

use std::sync::Arc;
use std::time::Duration;

use rmcp::ServiceError;
use serde_json::Value;

use crate::connection::Connection;
use crate::pages::{List, Pages};
use crate::{resources, schema};

const MAX_TOOLS: usize = 200;
const MAX_TOOL_KIB: usize = 64;

#[derive(Debug, Default)]
pub struct Listing {
    /// The server's own tools, followed by those that read its resources, if it has any.
    pub tools: Vec<Tool>,
    pub prompts: Vec<Prompt>,
    /// Says what was left out.
    pub notices: Vec<String>,
}

/// A tool that a server offers.
#[derive(Debug, Clone)]
pub struct Tool {
    pub name: String,
    pub description: String,
    /// The JSON Schema of its arguments, in draft 2020-12.
    pub parameters: Arc<Value>,
    pub(crate) action: Action,
}

/// What a call of a tool asks the server for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Action {
    Call,
    ListResources,
    ReadResource,
}

/// A prompt template that a server fills in.
#[derive(Debug, Clone)]
pub struct Prompt {
    pub name: String,
    pub description: String,
    pub arguments: Vec<PromptArgument>,
}

#[derive(Debug, Clone)]
pub struct PromptArgument {
    pub name: String,
    pub is_required: bool,
}

impl Listing {
    /// Lists the tools and prompts within `limit`. Fails only if the tools cannot be listed at all.
    pub(crate) async fn read(
        connection: &Connection,
        limit: Duration,
    ) -> Result<Self, ServiceError> {
        // A change during the listing must not be missed.
        connection.subscribe().await;
        let (peer, capabilities) = (connection.peer(), connection.capabilities());
        let tools = match List::Tools.read(peer, limit).await {
            Err(ServiceError::McpError(_)) if capabilities.tools.is_none() => Pages::default(),
            tools => tools?,
        };
        let prompts = match capabilities.prompts {
            Some(_) => List::Prompts.read(peer, limit).await.unwrap_or_else(|error| Pages {
                items: Vec::new(),
                warning: Some(format!("Its prompts cannot be listed: {error}.")),
            }),
            None => Pages::default(),
        };

        let mut listing = Self::default();
        for entry in tools.items.iter().take(MAX_TOOLS) {
            match Tool::parse(entry) {
                Ok(tool) => listing.tools.push(tool),
                Err(notice) => listing.notices.push(notice),
            }
        }
        let count = tools.items.len();
        if count > MAX_TOOLS {
            listing
                .notices
                .push(format!("Only the first {MAX_TOOLS} of its {count} tools are used."));
        }
        for tool in capabilities.resources.iter().flat_map(|_| resources::tools()) {
            if listing.tool(&tool.name).is_none() {
                listing.tools.push(tool);
            }
        }
        listing.prompts.extend(prompts.items.iter().filter_map(Prompt::parse));
        listing.notices.extend(tools.warning.into_iter().chain(prompts.warning));
        Ok(listing)
    }

    /// The tools that the server itself lists.
    pub fn own_tools(&self) -> impl Iterator<Item = &Tool> {
        self.tools.iter().filter(|tool| tool.action == Action::Call)
    }

    pub(crate) fn tool(&self, name: &str) -> Option<&Tool> {
        self.tools.iter().find(|tool| tool.name == name)
    }
}

impl Tool {
    /// The error is a notice. Any of these flaws could make the provider refuse every request.
    fn parse(entry: &Value) -> Result<Self, String> {
        let name = name_of(entry).ok_or("A tool is left out, as it has no name.")?;
        let description = description_of(entry);
        let parameters = schema::normalized(&entry["inputSchema"]);
        if name.len() + description.len() + parameters.to_string().len() > MAX_TOOL_KIB << 10 {
            Err(format!(
                "{name:.100} is left out, as it takes over {MAX_TOOL_KIB} KiB to describe."
            ))
        } else if parameters["type"] != "object" {
            Err(format!("{name:.100} is left out, as its arguments are no object."))
        } else {
            Ok(Self { name, description, parameters: parameters.into(), action: Action::Call })
        }
    }
}

impl Prompt {
    fn parse(entry: &Value) -> Option<Self> {
        let argument = |it: &Value| {
            Some(PromptArgument { name: name_of(it)?, is_required: it["required"] == true })
        };
        let arguments = entry["arguments"].as_array().into_iter().flatten().filter_map(argument);
        Some(Self {
            name: name_of(entry)?,
            description: description_of(entry),
            arguments: arguments.collect(),
        })
    }
}

fn name_of(entry: &Value) -> Option<String> {
    entry["name"].as_str().filter(|it| !it.is_empty()).map(str::to_owned)
}

pub(crate) fn description_of(entry: &Value) -> String {
    entry["description"].as_str().or(entry["title"].as_str()).unwrap_or_default().to_owned()
}
