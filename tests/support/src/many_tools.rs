//! A remote MCP server with as many tools as a test wants, each of the size that real ones have.

use serde_json::{Value, json};

use crate::{ModelServer, Response};

const VERBS: [&str; 10] =
    ["create", "get", "list", "update", "delete", "search", "archive", "assign", "export", "watch"];
const NOUNS: [&str; 15] = [
    "issue",
    "pull_request",
    "pull_request_review",
    "branch",
    "release",
    "workflow_run",
    "project_item",
    "label",
    "milestone",
    "discussion_comment",
    "code_scanning_alert",
    "team",
    "deployment",
    "repository_file",
    "notification",
];

/// Serves 150 tools, such as `create_issue`. Each answers with its name and its arguments.
pub fn mcp_server_with_150_tools() -> ModelServer {
    ModelServer::unchecked(|request| {
        let message = request.body();
        let (id, parameters) = (&message["id"], &message["params"]);
        let result = match message["method"].as_str() {
            None => return Response::raw(405, ""),
            Some(_) if id.is_null() => return Response::raw(202, ""),
            Some("initialize") => json!({
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "many", "version": "1"},
            }),
            Some("tools/list") => {
                let tools = NOUNS.iter().flat_map(|noun| VERBS.map(|verb| tool(verb, noun)));
                json!({"tools": tools.collect::<Vec<_>>()})
            }
            Some("tools/call") => {
                let text = format!("{} {}", parameters["name"], parameters["arguments"]);
                json!({"content": [{"type": "text", "text": text}]})
            }
            Some(_) => {
                let error = json!({"code": -32601, "message": "Method not found"});
                return reply(json!({"jsonrpc": "2.0", "id": id, "error": error}));
            }
        };
        reply(json!({"jsonrpc": "2.0", "id": id, "result": result}))
    })
}

fn reply(message: Value) -> Response {
    Response::raw(200, message.to_string()).header("content-type", "application/json")
}

fn tool(verb: &str, noun: &str) -> Value {
    let words = noun.replace('_', " ");
    json!({
        "name": format!("{verb}_{noun}"),
        "description": format!(
            "Use this to {verb} a {words} in a repository that the token can reach. \
             Long results come in pages, and an unknown number is an error."
        ),
        "inputSchema": {
            "type": "object",
            "properties": {
                "owner": {"type": "string", "description": "The account that owns the repository."},
                "repo": {"type": "string", "description": "The name of the repository."},
                "number": {"type": "integer", "description": format!("The number of the {words}.")},
                "state": {"type": "string", "enum": ["open", "closed", "all"]},
                "per_page": {"type": "integer", "minimum": 1, "maximum": 100},
            },
            "required": ["owner", "repo"],
        },
    })
}
