//! An MCP server on HTTP, with the schemas and images that real ones have been refused for.

use std::io::Cursor;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use harness_test_support::{ModelServer, Response};
use image::{GrayImage, ImageFormat};
use serde_json::{Value, json};

/// The tools `filler0` and so on are more than some providers take in one request.
pub const FILLERS: usize = 130;

pub fn start() -> ModelServer {
    ModelServer::reacting(|request| {
        let message = request.body();
        let (field, outcome) = match message["method"].as_str() {
            None => return Response::raw(405, ""),
            _ if message["id"].is_null() => return Response::raw(202, ""),
            Some("initialize") => {
                let about = json!({"name": "lab", "version": "1"});
                (
                    "result",
                    json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}),
                )
            }
            Some("tools/list") => ("result", json!({"tools": tools()})),
            Some("tools/call") => ("result", json!({"content": content(&message["params"])})),
            Some(_) => ("error", json!({"code": -32601, "message": "Method not found"})),
        };
        let reply = json!({"jsonrpc": "2.0", "id": message["id"], field: outcome});
        Response::raw(200, reply.to_string()).header("content-type", "application/json")
    })
}

fn tools() -> Value {
    let object = |properties: Value| json!({"type": "object", "properties": properties});
    let with = |name: &str| json!({"properties": {name: {"type": "string"}}, "required": [name]});
    let mut draft_4 = object(json!({
        "above": {"type": "number", "minimum": 0, "exclusiveMinimum": true},
        "pair": {"type": "array", "items": [{"type": "string"}, {"type": "integer"}]},
    }));
    draft_4["$schema"] = "http://json-schema.org/draft-04/schema#".into();
    let schemas = [
        ("any", json!({"type": "object", "anyOf": [with("path"), with("url")]})),
        ("one", json!({"type": "object", "oneOf": [with("path"), with("url")]})),
        (
            "all",
            json!({"type": "object", "allOf": [{"$ref": "#/$defs/a"}], "$defs": {"a": with("path")}}),
        ),
        ("draft4", draft_4),
        ("loose", object(json!({"tags": {"type": "array"}, "when": {"type": ["string", "null"]}}))),
        ("odata", object(json!({"$top": {"type": "integer"}, "name": {"pattern": r"^\p{L}+$"}}))),
        ("dotted.name", object(json!({}))),
        ("images", object(json!({"widths": {"type": "array", "items": {"type": "integer"}}}))),
        // No translation can tell what these two mean.
        ("broken", object(json!({"size": {"type": "integer", "minimum": "one"}}))),
        ("broken_too", object(json!({"size": {"type": "string", "maxLength": -1}}))),
    ];
    let schemas = schemas.map(|(name, schema)| (name.to_owned(), schema));
    let fillers = (0..FILLERS).map(|number| (format!("filler{number}"), object(json!({}))));
    let tool =
        |(name, schema)| json!({"name": name, "description": "A test.", "inputSchema": schema});
    schemas.into_iter().chain(fillers).map(tool).collect()
}

/// Answers with images, or else with the arguments that it got.
fn content(call: &Value) -> Value {
    let Some(widths) = call["arguments"]["widths"].as_array() else {
        return json!([{"type": "text", "text": format!("Got {}", call["arguments"])}]);
    };
    let image = |width: &Value| json!({"type": "image", "mimeType": "image/png", "data": png(width.as_u64().unwrap() as u32)});
    widths.iter().map(image).collect()
}

/// Returns an image in base64. That of width 0 has a good header, and ends inside its pixels.
pub fn png(width: u32) -> String {
    let mut bytes = Vec::new();
    GrayImage::new(width.max(1), 2)
        .write_to(&mut Cursor::new(&mut bytes), ImageFormat::Png)
        .unwrap();
    if width == 0 {
        bytes.truncate(44);
    }
    STANDARD.encode(bytes)
}
