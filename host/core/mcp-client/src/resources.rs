//! Two tools through which the model reaches a server's resources. Being tools of that server,
//! they pass the same guards as its own.

use std::time::Duration;

use harness_tool::Part;
use rmcp::model::ReadResourceRequestParams;
use rmcp::{Peer, RoleClient, ServiceError};
use serde_json::{Value, json};

use crate::content::resource_part;
use crate::listing::{Action, Tool, description_of};
use crate::pages::List;

pub(crate) fn tools() -> [Tool; 2] {
    let tool = |name: &str, description: &str, parameters: Value, action| Tool {
        name: name.to_owned(),
        description: description.to_owned(),
        parameters: parameters.into(),
        action,
    };
    [
        tool(
            "list_resources",
            "List this server's resources and URI templates.",
            json!({"type": "object", "properties": {}}),
            Action::ListResources,
        ),
        tool(
            "read_resource",
            "Read one of this server's resources, by its URI or a filled-in template.",
            json!({"type": "object", "properties": {"uri": {"type": "string"}}, "required": ["uri"]}),
            Action::ReadResource,
        ),
    ]
}

/// Lists the resources and the templates, one a line.
pub(crate) async fn list(
    peer: &Peer<RoleClient>,
    limit: Duration,
) -> Result<Vec<Part>, ServiceError> {
    let (resources, templates) =
        tokio::join!(List::Resources.read(peer, limit), List::ResourceTemplates.read(peer, limit));
    // Many servers have only one of the two lists, and refuse to give the other.
    let (resources, templates) = match (resources, templates) {
        (Err(error), Err(_)) => return Err(error),
        (resources, templates) => (resources.unwrap_or_default(), templates.unwrap_or_default()),
    };
    let mut lines = Vec::new();
    for (heading, pages) in [("Resources:", resources), ("Templates:", templates)] {
        lines.extend((!pages.items.is_empty()).then(|| heading.to_owned()));
        lines.extend(pages.items.iter().filter_map(describe).chain(pages.warning));
    }
    let text =
        if lines.is_empty() { "It lists no resources.".to_owned() } else { lines.join("\n") };
    Ok(vec![Part::text(text)])
}

pub(crate) async fn read(peer: &Peer<RoleClient>, uri: &str) -> Result<Vec<Part>, ServiceError> {
    let contents = peer.read_resource(ReadResourceRequestParams::new(uri)).await?.contents;
    Ok(match contents.is_empty() {
        true => vec![Part::text("The resource is empty.".to_owned())],
        false => contents.into_iter().map(resource_part).collect(),
    })
}

fn describe(entry: &Value) -> Option<String> {
    let uri = entry["uri"].as_str().or(entry["uriTemplate"].as_str())?;
    let description = description_of(entry).replace('\n', " ");
    let details = [entry["name"].as_str(), entry["mimeType"].as_str(), Some(&description)];
    let details = details.into_iter().flatten().filter(|it| !it.is_empty() && *it != uri);
    Some([uri].into_iter().chain(details).collect::<Vec<_>>().join(" | "))
}
